"""Turns sources into members, and does what several lists need only once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from segment_pipeline.config.schema import Config
from segment_pipeline.members.blocklist import Blocklist
from segment_pipeline.members.blocks import Allowances, BlockFinder, unreadable
from segment_pipeline.members.candidates import Candidates
from segment_pipeline.members.columns import ReadColumn
from segment_pipeline.members.denial_record import OF_IDENTITY_TABLE
from segment_pipeline.members.denials import Denials, lift_withheld_denials
from segment_pipeline.members.identity import Identities
from segment_pipeline.members.known_people import KnownPeople, Place
from segment_pipeline.members.members import Members, members_by_account
from segment_pipeline.members.reading import Reading
from segment_pipeline.members.seen_placeholders import remember_placeholders
from segment_pipeline.members.source import OpenSource
from segment_pipeline.members.source_reader import SourceReader
from segment_pipeline.members.suppression import Suppressions
from segment_pipeline.members.verdicts import Policy, judge
from segment_pipeline.model.activation import Activation
from segment_pipeline.model.clock import Clock
from segment_pipeline.model.identifiers import MemberRules
from segment_pipeline.model.problem import Problem, ProblemError, TransientError
from segment_pipeline.model.progress import Progress
from segment_pipeline.model.settings import ListSettings
from segment_pipeline.model.warehouse import Warehouse
from segment_pipeline.storage.documents import fingerprint, slug
from segment_pipeline.storage.state import load_state
from segment_pipeline.storage.store import Store
from segment_pipeline.storage.workspace import Workspace

_FRESH_FOR = timedelta(seconds=60)
"""A long sync looks at the suppression tables again after this."""
_NO_PEOPLE = "(SELECT []::BLOB[] ids, []::BLOB[] aliases, '--' consent WHERE false)"


class Supply:
    def __init__(
        self,
        workspace: Workspace,
        store: Store,
        warehouse: Warehouse,
        config: Config,
        clock: Clock,
        progress: Progress,
        known: Callable[[SourceReader], KnownPeople],
    ) -> None:
        self._workspace, self._store, self._warehouse, self._config = workspace, store, warehouse, config
        self._clock, self._progress = clock, progress
        self.reader = SourceReader(workspace, progress)
        self.known = known(self.reader)
        self.identities = Identities(workspace, store, warehouse, config, progress)
        self.unreadable: list[Problem] = []
        """While there is any, no one may be added anywhere."""
        self._denials: str | None = None
        self._remembered: Denials | None = None
        self._suppressions: tuple[Suppressions, datetime] | None = None
        self._candidates: dict[str, Candidates] = {}
        self._resolved: dict[str, str] = {}
        """For each relation of candidates, the version of the requests that it was last matched against."""
        self._members: dict[str, dict[str, Members]] = {}

    def refresh(
        self, *, force: bool = False, allow_mass: bool = False, allow_lift: bool = False
    ) -> Suppressions:
        """Look at the suppression and identity tables, unless that was just done."""
        now = self._clock.now()
        if self._suppressions and not force and now - self._suppressions[1] < _FRESH_FOR:
            return self._suppressions[0]
        salt, seconds = load_state(self._store).salt, int(now.timestamp())
        if allow_lift:
            lift_withheld_denials(self._workspace, self._store, salt)
        failure = self._read_denials(salt, allow_lift)
        finder = BlockFinder(
            self._workspace, self._warehouse, self._config, self.identities, self.known, salt, seconds
        )
        found = Suppressions(self._store, finder, Allowances(allow_mass, allow_lift))
        self.unreadable = list(dict.fromkeys([*found.unreadable, *failure]))
        self._suppressions = found, self._clock.now()
        return found

    def suppressions(self) -> Suppressions:
        """As last looked at, so that one delivery sees one state of them."""
        return self._suppressions[0] if self._suppressions else self.refresh()

    def blocklist(self, settings: ListSettings) -> Blocklist:
        """Who may not be on a list with these settings."""
        requests = self.suppressions().blocklist(opt_outs=not settings.keeps_opt_outs)
        return requests.including(self._denials).including_hashed(self._withheld_denials)

    @property
    def problems(self) -> list[Problem]:
        """What is wrong with the suppression tables and the identity table's denials, as last looked at."""
        lift = self._remembered.record.problem if self._remembered else None
        return [*self.suppressions().record.problems, *filter(None, [lift]), *self.unreadable]

    @property
    def gone_consent_columns(self) -> list[ReadColumn]:
        """Those of the identity table. They concern every list, since its denials do."""
        return self._remembered.record.gone if self._remembered else []

    def accept_consent_columns(self) -> None:
        """The user says that the identity table is right without the columns that have gone."""
        if self._remembered and self.gone_consent_columns:
            self._remembered.accept_columns()
            self.refresh(force=True)

    def blocked_version(self, settings: ListSettings) -> str | None:
        """The same only while `blocklist` is. None if that cannot be told."""
        version = self.suppressions().record.version
        if self.unreadable:
            return None
        denials = self.identities.version if self._denials else "none"
        withheld = self._remembered.record.version if self._remembered and self._withheld_denials else None
        return denials and fingerprint(version, denials, withheld, settings.keeps_opt_outs)

    def reading(self, activation: Activation, rules: MemberRules) -> Reading:
        # A holdout picks people by an identifier that every platform's rules agree on.
        aliases = bool(self.blocklist(ListSettings()) or activation.settings.holdout)
        aliases = aliases or activation.settings.mode == "remove"
        country = activation.default_country or self._config.identity.default_country
        return Reading(rules, self._config.identity.id_type, country, activation.columns, aliases)

    def candidates(self, source: OpenSource, activation: Activation, rules: MemberRules) -> Candidates:
        reading = self.reading(activation, rules)
        name = fingerprint(source.name, source.version, source.ids, list(source.parts), reading)
        if name not in self._candidates:
            self._candidates[name] = self.reader.candidates(source, reading, self.identities)
        found = self._candidates[name]
        if self._resolved.get(found.relation) != self.suppressions().record.version:
            self.resolve_requests(found)
            self._resolved[found.relation] = self.suppressions().record.version
        return found

    def resolve_requests(self, candidates: Candidates) -> None:
        """Match the requests against a source's people. Call it before taking that source's `policy`."""
        suppressions, placeholders = self.suppressions(), candidates.placeholders
        if placeholders:
            remember_placeholders(self._workspace, self._store, placeholders, suppressions.salt)
        # People from the identity table were matched when the requests were read.
        if not (candidates.is_looked_up or self.unreadable):
            people = f"(SELECT row n, ids, aliases FROM {candidates.relation})"
            suppressions.resolve_in(Place("source", people, placeholders))

    def policy(
        self,
        settings: ListSettings,
        rules: MemberRules,
        accounts: Sequence[str] = ("",),
        routes: bool = False,
    ) -> Policy:
        if settings.upload_mode == "opt_out":
            return Policy(
                tuple(accounts), Blocklist(salt=self.suppressions().salt), consent=None, routes=routes
            )
        if settings.mode == "remove":
            deletions = self.suppressions().blocklist(opt_outs=False)
            return Policy(tuple(accounts), deletions, consent=None, routes=routes)
        stated = (settings.ad_user_data_consent, settings.ad_personalization_consent)
        consent = "".join("g" if each else "u" for each in stated)
        return Policy(
            tuple(accounts), self.blocklist(settings), consent, rules.needs_consent, settings.holdout, routes
        )

    def members(
        self, candidates: Candidates, source: OpenSource, activation: Activation, policy: Policy, account: str
    ) -> Members:
        # Unless rows are routed, every account gets the same members.
        routed = candidates.has_accounts
        policy = policy if routed else replace(policy, accounts=("",), routes=False)
        policy, mass_lift = self.with_withheld_denials(policy, candidates, source, activation)
        if (name := fingerprint(candidates.relation, policy)) not in self._members:
            verdicts = judge(self._workspace, candidates, policy)
            self._members[name] = members_by_account(self._workspace, candidates, verdicts, policy)
            if verdicts.deleted:
                self.suppressions().learn(verdicts.deleted)
        members = replace(self._members[name][account if routed else ""], mass_lift=mass_lift)
        return members if candidates.is_looked_up else self.with_identity_consent(members)

    def with_identity_consent(self, members: Members) -> Members:
        """Count the identity table's consent columns among those that were read, since its denials apply."""
        if self.unreadable or not self.identities.has_consent:
            return members
        columns = self.identities.columns(MemberRules())
        more = [column for column in columns if column.is_consent and column not in members.columns]
        of_parts = tuple((*part, *more) for part in members.columns_of_parts)
        return replace(members, columns=(*members.columns, *more), columns_of_parts=of_parts)

    def with_withheld_denials(
        self, policy: Policy, candidates: Candidates, source: OpenSource, activation: Activation
    ) -> tuple[Policy, Problem | None]:
        """The policy with the denials that the source has suddenly lost, and the problem that says so."""
        # A new file does not replace the earlier ones, so it can lose nothing of theirs.
        if policy.consent is None or source.once or source.ids:
            return policy, None
        name = slug(activation.name, activation.destination)
        denials = Denials(self._workspace, self._store, name, self.suppressions().salt)
        if not (candidates.has_own_consent or denials.record.file):
            return policy, None
        denials.update(source.name, candidates.relation, candidates.placeholders)
        blocklist = policy.blocklist.including_hashed(denials.withheld)
        return replace(policy, blocklist=blocklist), denials.record.problem

    def keep(self) -> None:
        """Store the identities for later runs, without deleted people."""
        if self._suppressions:
            self.identities.keep(self._suppressions[0])

    @property
    def _withheld_denials(self) -> str | None:
        return self._remembered.withheld if self._remembered else None

    def _read_denials(self, salt: str, allow_lift: bool) -> list[Problem]:
        try:
            now = Identities(self._workspace, self._store, self._warehouse, self._config, self._progress)
            if self._suppressions and (self.unreadable or now.version != self.identities.version):
                self.identities, self._candidates = now, {}
            self._denials = self.identities.denials
            self._remembered = self._remember_denials(salt)
            if self._remembered and allow_lift:
                self._remembered.lift()
        except (ProblemError, TransientError) as error:
            return [unreadable(self.identities.name or "", error)]
        return []

    def _remember_denials(self, salt: str) -> Denials | None:
        identities, rules = self.identities, MemberRules()
        denials = Denials(self._workspace, self._store, OF_IDENTITY_TABLE, salt)
        if not (identities.has_consent or denials.record.file or denials.record.columns):
            return None
        if identities.name is None:
            denials.update("The identity table", _NO_PEOPLE, None, keeps_leavers=True)
            return denials
        denials.update(
            identities.name,
            identities.people(rules),
            identities.placeholders(rules),
            version=identities.version,
            columns=[column for column in identities.columns(rules) if column.is_consent],
            keeps_leavers=True,
        )
        return denials
