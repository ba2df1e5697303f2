"""The difference between what a list should hold and what its ledger says, as files to send."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from segment_pipeline.delivery.attributes import merged_with_other_feeds
from segment_pipeline.delivery.consent import as_last_known, held_until_renewal, with_corrections
from segment_pipeline.delivery.ledger import UNSURE
from segment_pipeline.delivery.manifest import Op
from segment_pipeline.delivery.removals import find_removals, with_strangers
from segment_pipeline.delivery.renewal import NEVER, Renewal
from segment_pipeline.delivery.tracked import TrackedList
from segment_pipeline.members.blocklist import Blocklist
from segment_pipeline.members.members import Members
from segment_pipeline.storage.workspace import parquet

_REMOVALS: tuple[Op, ...] = ("delete", "erase", "remove")


@dataclass(frozen=True)
class Wanted:
    blocklist: Blocklist
    renewal: Renewal
    members: Members | None = None
    mirror: bool = False
    """Remove whoever is not among the members."""
    renew_rest: bool = False
    """Renew the list's other members too."""
    retry_rest: bool = False
    """Send again those of the list's other members whose request failed."""
    is_shared: bool = False
    """Other activations add to the list, and may give the same member another consent."""
    strangers: str | None = None
    """`ids, op, requests` to remove whether or not the ledger knows them."""


@dataclass(frozen=True)
class Step:
    op: Op
    path: Path
    rows: int
    consent: str = "uu"
    from_source: bool = False
    silent: bool = False
    """Only the ledger changes: there is nothing to send."""


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    """By the names that `Result` gives them."""
    due_at: int = NEVER
    suppressed: int = 0
    """Members who are on the list, and go because they are blocked."""
    deleted: str | None = None
    """`request, id, person` for each identifier of a ledger row that a deletion names."""


def make_plan(tracked: TrackedList, wanted: Wanted) -> Plan:
    plan, members = Plan(), wanted.members
    rest = tracked.ledger.last() if tracked.ledger.size else None
    adds: list[Step] = []
    if members is not None:
        if rest and wanted.is_shared:
            is_fresh = f"{wanted.renewal.due_at} > {tracked.now()}"
            relation = held_until_renewal(members.relation, rest, is_fresh)
            members = replace(members, relation=merged_with_other_feeds(tracked, relation, rest, is_fresh))
        adds, rest = _compare(tracked, wanted, members, plan)
    removals, resends = None, None
    needs_look = wanted.mirror or wanted.blocklist or wanted.renew_rest or wanted.retry_rest
    if rest and (needs_look or tracked.manifest.repair_due):
        found = find_removals(
            tracked, rest, wanted.blocklist, members.relation if members else None, wanted.mirror
        )
        removals, plan.suppressed, plan.deleted = found.relation, found.suppressed, found.deleted
        resends = None if wanted.mirror else _resends(tracked, wanted, found.untouched, found.carried, plan)
        if members is not None:
            staying = f"(FROM {found.untouched} ANTI JOIN {removals} USING (key))"
            resends = with_corrections(tracked, resends, staying, members, is_shared=wanted.is_shared)
    if wanted.strangers:
        removals = with_strangers(tracked.workspace, removals, wanted.strangers)
    plan.steps = [*_removal_steps(tracked, removals, plan), *adds, *_resend_steps(tracked, resends, plan)]
    if any(step.op == "add" for step in plan.steps):
        plan.due_at = min(plan.due_at, tracked.now() + wanted.renewal.wait_seconds)
    return plan


def _compare(
    tracked: TrackedList, wanted: Wanted, members: Members, plan: Plan
) -> tuple[list[Step], str | None]:
    """The members to send, and the ledger's last rows for everyone else."""
    workspace, sending, rest = tracked.workspace, members.relation, None
    consents = Counter(members.consents)
    if not tracked.ledger.size:
        plan.counts["added"] = members.count
    else:
        last = tracked.ledger.last()
        # Only what differs keeps its key, so the usual result is small.
        path, _ = workspace.write(
            "difference",
            f"""
            SELECT CASE WHEN verdict IN ('added', 'resent', 'absent') THEN key END AS key, verdict, consent,
                count(*) AS members, min(due_at) due_at
            FROM (
                SELECT key, due_at, consent,
                    CASE WHEN consent IS NULL THEN 'absent' WHEN is_add IS NOT TRUE THEN 'added'
                    WHEN wanted <> held THEN 'resent' WHEN refused THEN 'refused'
                    WHEN due_at <= {tracked.now()} THEN 'resent' ELSE 'unchanged' END verdict
                FROM (SELECT key, left(payload, 2) consent, hash(payload) wanted FROM {members.relation})
                {"FULL" if wanted.mirror else "LEFT"} JOIN (
                    SELECT key, op = 'add' is_add, hash(payload) held, refused,
                        CASE WHEN void IS NULL THEN {wanted.renewal.due_at} ELSE 0 END due_at
                    FROM {last}
                ) USING (key)
            ) GROUP BY ALL""",
        )
        difference = parquet(path)
        consents.clear()
        for verdict, consent, count, due_at in workspace.rows(
            f"SELECT verdict, consent, sum(members), min(due_at) FROM {difference} GROUP BY ALL"
        ):
            plan.counts[verdict] += count
            consents[consent] += count if verdict in ("added", "resent") else 0
            plan.due_at = min(plan.due_at, due_at) if verdict == "unchanged" else plan.due_at
        sending = f"(FROM {sending} SEMI JOIN (FROM {difference} WHERE verdict <> 'absent') USING (key))"
        if plan.counts.pop("absent", 0):
            absent = f"FROM {last} SEMI JOIN (FROM {difference} WHERE verdict = 'absent') USING (key)"
            rest = parquet(workspace.write("absent", absent)[0])
        elif not wanted.mirror and tracked.ledger.size > members.count - plan.counts["added"]:
            rest = f"(FROM {last} ANTI JOIN {members.relation} USING (key))"
    steps = []
    for consent in sorted(+consents):
        # Once, because every new list of the same members gets the same file.
        path, rows = workspace.write_once("adds", f"FROM {sending} WHERE starts_with(payload, '{consent}')")
        steps.append(Step("add", path, rows, consent, from_source=True))
    return steps, rest


def _resends(tracked: TrackedList, wanted: Wanted, untouched: str, carried: str, plan: Plan) -> str | None:
    """Members whom only the ledger knows, and who must be sent again."""
    now, renewal = tracked.now(), wanted.renewal
    adds = f"(FROM {untouched} WHERE op = 'add' AND NOT refused)"
    in_doubt = f"void IS NOT NULL OR {renewal.before_clear}" if wanted.retry_rest else f"void = {UNSURE}"
    condition = f"(({in_doubt}) AND expires_at > {now})"
    if wanted.renew_rest:
        condition += f" OR {renewal.due_at} <= {now}"
        later = f"SELECT min({renewal.due_at}) FROM {adds} WHERE {renewal.due_at} > {now}"
        plan.due_at = min(plan.due_at, tracked.workspace.value(later) or NEVER)
    query = f"SELECT key, ids, payload FROM {adds} WHERE {condition} UNION ALL FROM {carried}"
    path, plan.counts["repaired"] = tracked.workspace.write("resends", query)
    if not plan.counts["repaired"]:
        return None
    members = wanted.members.relation if wanted.members else None
    return f"FROM {as_last_known(parquet(path), tracked.ledger.last(), members)}"


def _resend_steps(tracked: TrackedList, query: str | None, plan: Plan) -> list[Step]:
    if query is None:
        return []
    workspace = tracked.workspace
    path, plan.counts["repaired"] = workspace.write("resends", query)
    consents = workspace.rows(f"SELECT DISTINCT left(payload, 2) FROM {parquet(path)} ORDER BY 1")
    return [
        Step(
            "add",
            *workspace.write("adds", f"FROM {parquet(path)} WHERE starts_with(payload, '{code}')"),
            code,
        )
        for (code,) in consents
    ]


def _removal_steps(tracked: TrackedList, removals: str | None, plan: Plan) -> list[Step]:
    if removals is None:
        return []
    workspace, steps = tracked.workspace, []
    found = workspace.rows(f"SELECT DISTINCT op, len(sending) = 0 FROM {removals}")
    for op, silent in ((op, silent) for op in _REMOVALS for silent in (False, True) if (op, silent) in found):
        path, rows = workspace.write(
            "removals",
            f"""SELECT key, ids, sending, CASE WHEN {not silent} THEN requests END requests
            FROM {removals} WHERE op = '{op}' AND (len(sending) = 0) = {silent}""",
        )
        steps.append(Step(op, path, rows, silent=silent))
        plan.counts["removed"] += 0 if silent else rows
    return steps
