"""Works out what is blocked from the suppression tables as they are now, and from what was blocked before."""

from dataclasses import dataclass, field

from segment_pipeline.config.schema import Config, RequestTable
from segment_pipeline.members.blocklist import DELETION, OPT_OUT
from segment_pipeline.members.identity import Identities
from segment_pipeline.members.known_people import KnownPeople, Matches, Place
from segment_pipeline.members.lifts import IS_GONE_OPT_OUT, Lifts, lifted_opt_outs
from segment_pipeline.members.request_entries import (
    HELD,
    IDENTITY,
    IS_ID,
    IS_OWN,
    IS_PERSONAL,
    MATCHED,
    NO_ENTRIES,
    WAITING,
    each_request,
    selected,
)
from segment_pipeline.members.requests import read_requests
from segment_pipeline.members.subjects import resolve, wanted_by
from segment_pipeline.model.identifiers import MemberRules
from segment_pipeline.model.problem import Problem, ProblemError, TransientError, problems_of
from segment_pipeline.model.warehouse import Warehouse
from segment_pipeline.storage.workspace import Workspace, parquet

MASS_SHARE, MASS_COUNT = 0.2, 1000


@dataclass(frozen=True)
class Allowances:
    """What the user has said is right, though it looks like a mistake."""

    mass_deletion: bool = False
    mass_lift: bool = False

    def __bool__(self) -> bool:
        return self.mass_deletion or self.mass_lift


@dataclass
class BlockFinder:
    workspace: Workspace
    warehouse: Warehouse
    config: Config
    identities: Identities
    known: KnownPeople
    salt: str
    now: int
    problems: list[Problem] = field(default_factory=list)
    unreadable: list[Problem] = field(default_factory=list)

    def find(self, old: str, allowed: Allowances) -> str:
        """A query of entries. What cannot be read stays as it was."""
        tables = self.config.suppression
        opt_outs, deletions = self.read(tables.opt_outs, OPT_OUT), self.read(tables.deletions, HELD)
        entries, new = self._merged(old, opt_outs, deletions)
        matches = Matches(self.workspace, wanted_by(entries), self.salt, self.known.placeholders())
        can_resolve = not self.workspace.count(entries) or self._match(entries, new, matches)
        entries = resolve(self.workspace, self._waiting(entries, new, can_resolve), matches, self.salt)
        # A deletion that waited, and whose row has gone meanwhile, may only now turn out to have a problem.
        entries = f"(FROM {entries} WHERE NOT (why = {HELD} AND row IS NULL AND problem IS NOT NULL))"

        is_ready = f"why = {HELD} AND problem IS NULL"
        if allowed.mass_deletion or not self._is_mass(f"(FROM {entries} WHERE {is_ready})"):
            why = f"CASE WHEN {is_ready} THEN {DELETION} ELSE why END"
            entries = f"(SELECT {selected(why=why)} FROM {entries})"
        return f"FROM {self._without_lifted(entries, old, opt_outs, matches, allowed)}"

    def read(self, table: RequestTable | None, why: str) -> str | None:
        """A table's own entries. None if it cannot be read."""
        if table is None:
            return NO_ENTRIES
        try:
            rows = self.warehouse.table(table.table)
            found = read_requests(self.workspace, rows, table, why, self.config.identity, self.salt, self.now)
        except (ProblemError, TransientError) as error:
            self.unreadable.append(unreadable(table.table, error))
            return None
        self.problems += found.problems
        return found.entries

    def _merged(self, old: str, opt_outs: str | None, deletions: str | None) -> tuple[str, str]:
        """The old entries with today's rows, and a relation that describes each request that is new."""
        fresh = f"(FROM {opt_outs or NO_ENTRIES} UNION ALL FROM {deletions or NO_ENTRIES})"
        was_read = f"CASE WHEN known.why = {OPT_OUT} THEN {bool(opt_outs)} ELSE {bool(deletions)} END"
        of_old = {name: f"known.{name}" for name in ("why", "seen_at", "problem")}
        moved = selected(
            **of_old,
            request_id="CASE WHEN now.row IS NULL THEN known.request_id ELSE now.request_id END",
            row=f"CASE WHEN {was_read} THEN now.row ELSE known.row END",
            # Unblocking one of an email's holders leaves it naming no one, until its row comes again.
            direct=f"direct OR coalesce(now.row IS NOT NULL AND {IS_PERSONAL} AND state = {MATCHED}, false)",
        )
        # A request that is known gains entries when a release learns another way to read its values.
        inherited = {name: f"coalesce(known.{name}, now.{name})" for name in of_old}
        added = self._written(f"""
            SELECT {selected(**inherited, request_id="now.request_id", row="now.row")}
            FROM (FROM {fresh} ANTI JOIN (FROM {old} WHERE {IS_OWN}) USING (request, keyed)) now
            LEFT JOIN {each_request(old)} known USING (request)
            WHERE keyed IS NOT NULL OR known.why IS NULL""")
        entries = self._written(f"""
            FROM (SELECT {moved} FROM {old} known LEFT JOIN {each_request(fresh)} now USING (request))
            WHERE why <> {HELD} OR row IS NOT NULL
            UNION ALL FROM {added}""")
        new = self._written(f"""
            SELECT request, min(why) <> {OPT_OUT} is_deletion, bool_or({IS_PERSONAL}) has_personal,
                bool_and({IS_ID}) AND count(*) = 1 is_one_id,
                bool_and({IS_PERSONAL} AND NOT {IS_ID}) AND count(DISTINCT hint[1:1]) = 1 is_one_email
            FROM {entries} WHERE {IS_OWN} AND keyed IS NOT NULL
                AND (why = {WAITING} OR request IN (SELECT request FROM {added}))
            GROUP BY request""")
        return entries, new

    def _match(self, entries: str, new: str, matches: Matches) -> bool:
        """Look for the requests' people, as widely as the new requests need. False if that cannot be done."""
        try:
            identity = [self._identity_place()] if self.identities.name else []
        except (ProblemError, TransientError) as error:
            self.unreadable.append(unreadable(self.identities.name or "", error))
            return False
        matches.look_in(identity)
        unsettled = self._written(f"""
            FROM {new} WHERE NOT is_one_id AND request NOT IN (
                SELECT request FROM {entries} SEMI JOIN {matches.identifiers()} USING (keyed)
                WHERE {IS_OWN} AND {IS_PERSONAL}
            )""")
        # A deletion must also find an account that has left the identity table. An opt-out that is only
        # an email or an ID means the same whoever has it.
        deletions = f"(FROM {new} WHERE is_deletion AND NOT is_one_id)"
        is_in_doubt = False
        if self._any(deletions) or self._any(f"{unsettled} WHERE NOT is_one_email"):
            matches.look_in(self.known.records())
            if self._any(matches.only_recorded):
                matches.look_in(identity)
            # A source may have a recorded person with another email, or many more with an email.
            of_several = f"""SELECT keyed FROM {matches.identifiers()} WHERE type = 'identity'
                GROUP BY keyed HAVING count(DISTINCT person) > 1"""
            shared = f"""{entries} SEMI JOIN {deletions} USING (request)
                WHERE {IS_OWN} AND {IS_PERSONAL} AND keyed IN ({of_several})"""
            is_in_doubt = self._any(deletions) and (self._any(matches.only_recorded) or self._any(shared))
        # The ledgers cannot show who holds a placeholder, or a phone that their lists do not take.
        seen = f"""(FROM {entries} SEMI JOIN {new} USING (request)
            WHERE {IS_OWN} AND keyed IN (FROM {self.known.placeholders()}))"""
        has_few_holders = f"{seen} ANTI JOIN (FROM {matches.holders()} WHERE holders > 1) USING (keyed)"
        may_be_mended = self._any(has_few_holders)
        is_unsettled = f"is_deletion OR NOT has_personal OR request IN (SELECT request FROM {seen})"
        if is_in_doubt or may_be_mended or self._any(f"{unsettled} WHERE {is_unsettled}"):
            matches.look_in(self.known.sources())
        if may_be_mended:
            # A bad load can put a real address on many rows. With one holder everywhere, it is theirs again.
            self.known.forget_placeholders(f"{seen} JOIN {matches.holders()} USING (keyed) WHERE holders = 1")
            matches.seen_placeholders = self.known.placeholders()
        return True

    def _identity_place(self) -> Place:
        people = f"(SELECT key n, ids, aliases FROM {self.identities.people(MemberRules())})"
        return Place("identity", people, self.identities.placeholders(MemberRules()))

    def _waiting(self, entries: str, new: str, can_resolve: bool) -> str:
        """Without the identity table, only a lone ID says exactly whom to erase. Other deletions wait."""
        why = f"CASE WHEN why = {WAITING} THEN {HELD} ELSE why END"
        if not can_resolve:
            is_inexact = f"request IN (SELECT request FROM {new} WHERE NOT is_one_id)"
            why = f"CASE WHEN why = {HELD} AND {is_inexact} THEN {WAITING} ELSE why END"
        return f"(SELECT {selected(why=why)} FROM {entries})"

    def _without_lifted(
        self, entries: str, old: str, opt_outs: str | None, matches: Matches, allowed: Allowances
    ) -> str:
        """An opt-out ends when its row goes, unless its table looks broken."""
        if opt_outs is None or not self._any(f"{entries} WHERE {IS_GONE_OPT_OUT}"):
            return entries
        if allowed.mass_lift:
            return f"(FROM {entries} WHERE NOT {IS_GONE_OPT_OUT})"
        table = self.config.suppression.opt_outs
        in_identity_table = f"(SELECT keyed FROM {matches.identifiers()} WHERE type = 'identity')"
        total = self.workspace.count(each_request(f"(FROM {old} WHERE why = {OPT_OUT})"))
        lifts = Lifts(self.workspace, lifted_opt_outs(entries, in_identity_table), total)
        self.problems += filter(None, [lifts.problem(table.table if table else "The project", "opt-outs")])
        if table and not self._any(opt_outs):
            self.problems.append(_emptied(table.table))
            return entries
        # Even a row that seems to be covered by another stays, since the other may be the next to go.
        if lifts.is_mass:
            return entries
        is_withheld = f"request IN (SELECT request FROM {lifts.withheld})"
        return f"(FROM {entries} WHERE NOT {IS_GONE_OPT_OUT} OR {is_withheld})"

    def _is_mass(self, ready: str) -> bool:
        """Whether the deletions that are about to be carried out look like a bad join."""
        count = self.workspace.count(each_request(ready))
        by_identity = bool(count and self.identities.name and not self.unreadable)
        if by_identity:
            subjects = f"(SELECT DISTINCT keyed FROM {ready} WHERE origin = {IDENTITY} AND {IS_ID})"
            count = self.workspace.count(subjects)
        if count <= MASS_COUNT:
            return False
        known = (
            self.workspace.count(self.identities.people(MemberRules()))
            if by_identity
            else self.known.largest_list()
        )
        if not 0 < known * MASS_SHARE < count:
            return False
        table = self.config.suppression.deletions
        self.problems.append(
            Problem(
                code="mass_deletion",
                count=count,
                reason=f"New deletions in {table and table.table} cover {count:,} of {known:,} "
                "known people, which looks like a bad join. They work as opt-outs, and nothing is erased.",
                fix="Correct the table or, if it is right, run `segment-pipeline forget --allow-mass`.",
            )
        )
        return True

    def _any(self, relation: str) -> bool:
        return bool(self.workspace.count(relation))

    def _written(self, query: str) -> str:
        return parquet(self.workspace.write("entries", query)[0])


def _emptied(table: str) -> Problem:
    return Problem(
        code="opt_outs_empty",
        severity="warning",
        reason=f"{table} suddenly holds no usable request, so the opt-outs that it held still apply.",
        fix="Restore its rows or, if they have all ended, run `segment-pipeline forget --allow-lift`.",
    )


def unreadable(table: str, error: ProblemError | TransientError) -> Problem:
    cause = problems_of(error)[0]
    return Problem(
        code=cause.code if cause.code == "unmapped_column" else "suppression_unreadable",
        columns=cause.columns,
        reason=f"No one is added anywhere while {table} cannot be read. {cause.reason}",
        fix=f"{cause.fix} If you have no such table, take it out of segment_pipeline.yaml."
        if cause.code == "table_not_found"
        else cause.fix,
    )
