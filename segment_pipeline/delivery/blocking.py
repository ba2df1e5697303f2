"""What opt-outs, deletions and exclusions ask of one list."""

from dataclasses import replace

from segment_pipeline.delivery import exclusions, holds
from segment_pipeline.delivery.execution import Execution
from segment_pipeline.delivery.plan import Plan, Wanted, make_plan
from segment_pipeline.delivery.proof import proof_rows
from segment_pipeline.delivery.renewal import Renewal
from segment_pipeline.delivery.tracked import TrackedList
from segment_pipeline.members.blocklist import DELETION, UNKNOWN_CONSENT, Blocklist
from segment_pipeline.members.supply import Supply
from segment_pipeline.model.identifier_sql import is_kind
from segment_pipeline.model.identifiers import MemberRules
from segment_pipeline.model.platform import Platform
from segment_pipeline.model.problem import Problem
from segment_pipeline.model.result import Result


class Blocking:
    """Every plan goes through this, with a source or without, so that none can leave a request out."""

    def __init__(
        self, tracked: TrackedList, supply: Supply, platform: Platform | None, *, allow_shrink: bool = False
    ) -> None:
        self._allow_shrink = allow_shrink
        self._hold: Problem | None = None
        self._tracked, self._supply, self._platform = tracked, supply, platform
        self._suppressions, settings = supply.suppressions(), tracked.manifest.spec.settings
        # Being on Yahoo's opt-out list is what such people asked for.
        self._applies = settings.upload_mode != "opt_out"
        self._version = supply.blocked_version(settings)
        self.has_changed = self._version is None or self._version != tracked.manifest.blocked_version
        record = self._suppressions.record
        has_requests = record.opt_outs or record.deletions or tracked.manifest.proof
        self._requests = None
        if self._applies and self.has_changed and has_requests:
            self._requests = self._suppressions.requests(opt_outs=not settings.keeps_opt_outs)
        exclusions.purge(tracked, self._suppressions)

    def wanted(self) -> Wanted:
        """With no source."""
        manifest = self._tracked.manifest
        blocklist = (
            self._supply.blocklist(manifest.spec.settings)
            if self._applies
            else Blocklist(salt=self._suppressions.salt)
        )
        return Wanted(blocklist.including(*exclusions.excluded(self._tracked)), Renewal.of(manifest))

    def unknown_consent_hold(self, blocklist: Blocklist) -> Problem | None:
        """The hold for a list that would lose too many people to consent words that we do not know."""
        if self._hold is None and not self._allow_shrink:
            self._hold = holds.unknown_consent_hold(self._tracked, blocklist)
        return self._hold

    def plan(self, wanted: Wanted) -> Plan:
        if wanted.members is None and self.unknown_consent_hold(wanted.blocklist):
            wanted = replace(wanted, blocklist=wanted.blocklist.where(f"why <> {UNKNOWN_CONSENT}"))
        if strangers := [each for each in (wanted.strangers, self._untold()) if each]:
            merged = f"""(
                SELECT ids, min(op) op, nullif(flatten(list(requests)), []) requests
                FROM ({" UNION ALL ".join(f"FROM {each}" for each in strangers)}) GROUP BY ids
            )"""
            wanted = replace(wanted, strangers=merged if self._requests else wanted.strangers)
        plan = make_plan(self._tracked, wanted)
        if plan.deleted:
            self._learn(plan.deleted, wanted)
        return plan

    def execution(self, result: Result, run: str) -> Execution:
        self._tracked.manifest.blocked_version = self._version
        if self._hold:
            holds.hold(result, self._hold)
        return Execution(
            self._tracked, self._platform, result, run, self._requests, may_add=not self._supply.unreadable
        )

    def _untold(self) -> str | None:
        """Removals for the requests that are new to a list that may hold people whom its ledger does not."""
        manifest, workspace = self._tracked.manifest, self._tracked.workspace
        takes_deletions = bool(self._platform and self._platform.traits.takes_deletions)
        if not self._requests or not manifest.kinds or (manifest.made_here and not takes_deletions):
            return None
        untold = workspace.table(
            "untold",
            f"""SELECT request, why FROM {self._requests}
            ANTI JOIN {proof_rows(self._tracked)} USING (request, why)
            WHERE why = {DELETION} OR {not manifest.made_here}""",
        )
        if not workspace.count(untold):
            return None
        covered = self._suppressions.identifiers(untold, as_crm_ids=manifest.ids_are_crm_ids)
        usable, most = is_kind("id", *manifest.kinds), manifest.max_identifiers
        return f"""(
            SELECT list_sort(list(id)) ids, CASE WHEN why = {DELETION} THEN 'delete' ELSE 'erase' END op,
                [request] requests
            FROM (
                SELECT *, (row_number() OVER (PARTITION BY request ORDER BY id) - 1) // {most} part
                FROM (SELECT DISTINCT request, id FROM {covered} WHERE {usable})
            ) JOIN {untold} USING (request) GROUP BY request, why, part
        )"""

    def _learn(self, deleted: str, wanted: Wanted) -> None:
        """Where the ledger is the last trace of a deleted person, block what it knows of them for good."""
        if not self._tracked.workspace.count(deleted) or self._supply.unreadable:
            return
        identities = self._supply.identities
        known = [identities.people(MemberRules())] if identities.name else []
        known += [wanted.members.relation] if wanted.members else []
        joins = " ".join(f"ANTI JOIN (SELECT ids[-1] person FROM {each}) USING (person)" for each in known)
        self._suppressions.learn(
            self._tracked.workspace.table("last_trace", f"SELECT request, id FROM {deleted} {joins}")
        )
