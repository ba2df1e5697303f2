"""The places in which a request's subjects are looked for, and the rows there that requests match."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Protocol

from segment_pipeline.members.blocklist import Blocklist, hint, keyed
from segment_pipeline.model.identifier_sql import is_source_id, member_key
from segment_pipeline.storage.workspace import Workspace, parquet, text, union

_NO_ROWS = "SELECT 0 place, '' AS type, []::BLOB[] ids, []::BLOB[] aliases WHERE false"


@dataclass(frozen=True)
class Place:
    """Some people, as the identity table or a source has them today, or as state recorded them earlier."""

    type: Literal["identity", "source", "record"]
    people: str
    """A relation of `n, ids, aliases`. Rows with the same `n` are the same person."""
    placeholders: str | None = None
    """A relation of `id`."""


class KnownPeople(Protocol):
    """Where people are known beside the identity table. Whatever cannot be read is passed over."""

    def records(self) -> Iterable[Place]:
        """The ledgers, exports and published tables."""

    def sources(self) -> Iterable[Place]:
        """The activations' sources that have member columns of their own. Reading them is costly."""

    def placeholders(self) -> str:
        """A relation of `keyed`, for the placeholders that have been seen in any table."""

    def forget_placeholders(self, placeholders: str) -> None:
        """Stop remembering some of them."""

    def largest_list(self) -> int:
        """How many people there are, where there is no identity table to say."""


class Matches:
    """Gathers the rows that hold any of some identifiers, a place at a time."""

    def __init__(
        self, workspace: Workspace, wanted: str, salt: str, seen_placeholders: str | None = None
    ) -> None:
        """`wanted` is a relation of `hint, keyed`, and `seen_placeholders` one of `keyed`."""
        self.seen_placeholders = seen_placeholders
        self._workspace, self._salt = workspace, salt
        self._wanted = f"SELECT hint, keyed FROM {wanted}"
        self._files: list[str] = []
        self._placeholders: list[str] = []
        self.count = 0

    def look_in(self, places: Iterable[Place]) -> None:
        """Whoever the records have matched so far is looked for by ID as well."""
        for place in places:
            wanted = self._wanted
            if place.type != "record" and self._files:
                recorded = f"SELECT {hint('id')}, {keyed('id', self._salt)} FROM {self.only_recorded}"
                wanted += f" UNION ALL {recorded}"
            entries = f"(SELECT *, '' why, true direct, NULL::VARCHAR request FROM ({wanted}))"
            hits = Blocklist(hashed=entries, salt=self._salt).hits(
                f"SELECT n, unnest(ids || aliases) id FROM {place.people}"
            )
            matched, count = self._workspace.write("matched", f"SELECT DISTINCT n FROM ({hits})")
            if count:
                query = f"""SELECT DISTINCT {len(self._files)} place, {text(place.type)} AS type, ids, aliases
                    FROM {place.people} SEMI JOIN {parquet(matched)} USING (n)"""
                self._files.append(parquet(self._workspace.write("matches", query)[0]))
                self.count += count
            self._placeholders += filter(None, [place.placeholders])

    @property
    def only_recorded(self) -> str:
        """A relation of the source `id`s that have been found in records alone."""
        return f"""(SELECT ids[-1] id FROM {self._found} WHERE {is_source_id("ids[-1]")}
            GROUP BY 1 HAVING bool_and(type = 'record'))"""

    def identifiers(self) -> str:
        """A relation with a row for each identifier of each matched row.

        place, type  where the row is
        person       the source ID or, without one, a hash of the row's identifiers
        has_id       whether `person` is a source ID
        is_outdated  the row is a record of someone whom the identity table or a source has today
        id, is_alias, hint, keyed
        """
        has_id = f"coalesce({is_source_id('ids[-1]')}, false)"
        by_identifiers = f"coalesce({member_key('ids')}, {member_key('aliases')})::VARCHAR::BLOB"
        query = f"""
            WITH found AS (
                SELECT *, {has_id} has_id, CASE WHEN has_id THEN ids[-1] ELSE {by_identifiers} END person
                FROM {self._found}
            ),
            dated AS (
                SELECT *, type = 'record' AND has_id
                    AND person IN (SELECT person FROM found WHERE type <> 'record') is_outdated
                FROM found
            )
            SELECT DISTINCT place, type, person, has_id, is_outdated, id, NOT list_contains(ids, id) is_alias,
                {hint("id")} hint, {keyed("id", self._salt)} keyed
            FROM (SELECT *, unnest(ids || aliases) id FROM dated)"""
        return parquet(self._workspace.write_once("identifiers", query)[0])

    def holders(self) -> str:
        """A relation of `keyed, holders`: the most people in one place who have each wanted identifier."""
        return f"""(SELECT keyed, max(holders) holders FROM (
            SELECT keyed, count(DISTINCT person) holders FROM {self.identifiers()}
            SEMI JOIN ({self._wanted}) USING (keyed) WHERE type <> 'record' GROUP BY place, keyed
        ) GROUP BY keyed)"""

    def placeholders(self) -> str:
        """A relation of `keyed`, for those of the places that were looked in, and those seen before."""
        every = union(["SELECT NULL::BLOB id WHERE false", *(f"FROM {each}" for each in self._placeholders)])
        seen = f"UNION ALL FROM {self.seen_placeholders}" if self.seen_placeholders else ""
        return f"(SELECT {keyed('id', self._salt)} keyed FROM {every} {seen})"

    @property
    def _found(self) -> str:
        return union([_NO_ROWS, *(f"FROM {each}" for each in self._files)])
