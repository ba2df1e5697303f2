"""Ends a deletion for one person, and leaves it in force for everyone else whom it covers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from segment_pipeline.config.schema import Identity
from segment_pipeline.members.blocklist import DELETION, OPT_OUT, hint, keyed
from segment_pipeline.members.known_people import Matches, Place
from segment_pipeline.members.placeholders import MOST_HOLDERS
from segment_pipeline.members.reading import Reading, read_people
from segment_pipeline.members.request_entries import (
    BLOCKS,
    IS_ID,
    IS_OWN,
    IS_PERSONAL,
    SHARED,
    VALUE,
    selected,
)
from segment_pipeline.members.requests import row_numbers
from segment_pipeline.model.identifier_sql import is_kind
from segment_pipeline.model.identifiers import EVERY_KIND, Kind
from segment_pipeline.model.problem import ProblemError
from segment_pipeline.storage.workspace import Workspace, parquet

_IS_EMAIL = is_kind("hint", Kind.EMAIL)


@dataclass(frozen=True)
class _Typed:
    """What the user typed, as a table in which each value is tried as every kind of identifier."""

    values: Sequence[str]
    name = "the people to unblock"
    version = None
    schema = pa.schema((name, pa.string()) for name in ("id", "email", "phone", "mobile_id", "crm_id"))

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        yield pa.record_batch([pa.array(self.values, pa.string())] * len(columns), list(columns))


def typed_identifiers(workspace: Workspace, people: Sequence[str], identity: Identity, salt: str) -> str:
    """A relation of `who, hint, keyed`, where `who` counts the people from 1."""
    reading = Reading(EVERY_KIND, identity.id_type, identity.default_country, aliases=True)
    rows = read_people(workspace, _Typed(people), reading).relation
    query = f"""SELECT who, {hint("id")} hint, {keyed("id", salt)} keyed
        FROM (SELECT row who, unnest(ids || aliases) id FROM {rows})"""
    return parquet(workspace.write("typed", query)[0])


def still_naming(entries: str) -> str:
    """The entries by which a row that is still in the deletion table names someone."""
    has_personal = f"bool_or({IS_PERSONAL} AND state <> {SHARED}) OVER (PARTITION BY request)"
    return f"""(FROM {entries} WHERE why <> {OPT_OUT} AND row IS NOT NULL AND {IS_OWN} AND {BLOCKS}
        QUALIFY direct OR NOT {has_personal})"""


def erasing(entries: str) -> str:
    """The entries that mark whoever holds them as deleted, as against sharing a phone with someone who is.

    Some mark only a person who has no ID, for whom an email is all there is. They have `needs_no_id`.
    """
    return f"""(SELECT *, NOT direct needs_no_id FROM {entries}
        WHERE why = {DELETION} AND {BLOCKS} AND (direct OR {IS_PERSONAL}))"""


class Unblocking:
    def __init__(
        self, workspace: Workspace, entries: str, typed: str, places: Sequence[Place], salt: str
    ) -> None:
        """`places` are where the warehouse has people today, the deleted included."""
        self._workspace, self._entries, self._typed = workspace, entries, typed
        wanted = f"(SELECT hint, keyed FROM {typed} UNION ALL SELECT hint, keyed FROM {erasing(entries)})"
        matches = Matches(workspace, wanted, salt)
        matches.look_in(places)
        self._held = matches.identifiers()
        self._people = self._write(self._people_query())
        self._theirs = self._write(self._theirs_query())
        self.ended = self._write(f"""
            SELECT DISTINCT who, request, request_id FROM {self._theirs} JOIN {erasing(entries)} USING (keyed)
            WHERE NOT (has_id AND needs_no_id)""")
        """A relation of `who, request, request_id`, for each deletion that blocks one of them."""

    def check(self, table: str) -> None:
        """Raises `ProblemError` if it is not clear who is meant, or a row still asks for their deletion."""
        crowded = f"""SELECT who FROM {self._people} GROUP BY who
            HAVING count(DISTINCT person) > CASE WHEN bool_or(is_personal) THEN {MOST_HOLDERS} ELSE 1 END"""
        if self._workspace.rows(crowded):
            raise ProblemError.of(
                "ambiguous_person",
                "Several people share what you gave, so no one was unblocked.",
                "Give each person's ID, or an email of their own.",
            )
        count, rows = self._workspace.rows(f"""
            SELECT count(*), min(row, 10) FROM (
                SELECT DISTINCT row FROM {still_naming(self._entries)} SEMI JOIN {self._theirs} USING (keyed)
            )""")[0]
        if count:
            raise ProblemError.of(
                "still_requested",
                f"{table} still names them, in {row_numbers(rows, count)}, so no one was unblocked.",
                "Correct or remove what names them there, and run this again.",
            )

    def is_opted_out(self) -> bool:
        opt_outs = f"(FROM {self._entries} WHERE why = {OPT_OUT} AND direct)"
        return bool(self._workspace.count(f"{opt_outs} SEMI JOIN {self._theirs} USING (keyed)"))

    def without_them(self, entries: str) -> str:
        """A query of the entries once these people are unblocked."""
        theirs = f"SELECT keyed FROM {self._theirs} WHERE who IN (SELECT who FROM {self.ended})"
        # Someone else who stays deleted may share their phone or their email.
        of_others = f"""SELECT keyed FROM {self._held} WHERE person IN (
            SELECT person FROM {self._held} JOIN {erasing(entries)} USING (keyed)
            WHERE keyed NOT IN ({theirs}) AND NOT (has_id AND needs_no_id)
        )"""
        of_request = "OVER (PARTITION BY request)"
        own_email = f"{_IS_EMAIL} AND origin = {VALUE} AND state <> {SHARED}"
        has_left = f"keyed IN (SELECT keyed FROM {self._theirs} ANTI JOIN {self._people} USING (who))"
        return f"""
            WITH marked AS (
                SELECT *, why = {DELETION} AND coalesce(keyed IN ({theirs}), false) is_theirs FROM {entries}
            ),
            of_requests AS (
                SELECT *,
                    bool_or(is_theirs AND {IS_OWN} AND {IS_PERSONAL} AND {BLOCKS}) {of_request} is_their_row,
                    bool_or(NOT is_theirs AND {IS_PERSONAL} AND {BLOCKS}) {of_request} covers_more,
                    bool_or(is_theirs AND direct) {of_request} names_them,
                    count(DISTINCT keyed) FILTER ({IS_ID} AND erases) {of_request} subjects,
                    coalesce(bool_or(is_theirs) FILTER ({own_email}) {of_request}, true)
                        OR bool_or(is_theirs AND {has_left}) {of_request} email_may_be_theirs
                FROM marked
            ),
            described AS (
                SELECT *,
                    -- With one subject, whatever else a deletion covers is their earlier emails and phones.
                    row IS NULL AND names_them AND subjects <= 1 AND email_may_be_theirs was_only_theirs,
                    NOT {IS_ID} AND (
                        keyed IN ({of_others})
                        OR ({IS_OWN} AND row IS NOT NULL)
                        OR ({IS_OWN} AND NOT {IS_PERSONAL} AND covers_more AND NOT is_their_row)
                    ) is_shared
                FROM of_requests
            )
            SELECT {selected(direct="direct AND NOT is_theirs", erases="erases OR is_theirs")} FROM described
            WHERE NOT was_only_theirs AND (NOT is_theirs OR is_shared)"""

    def _people_query(self) -> str:
        """`who, person, is_personal`. A value that is someone's ID is not also tried as a phone."""
        return f"""
            SELECT DISTINCT who, person, {IS_PERSONAL} is_personal
            FROM {self._typed} JOIN {self._held} USING (keyed, hint)
            QUALIFY {IS_ID} OR NOT bool_or({IS_ID}) OVER (PARTITION BY who)"""

    def _theirs_query(self) -> str:
        """`who, keyed, has_id`. For someone who has left the warehouse, only what was typed is known."""
        return f"""
            SELECT who, keyed, has_id FROM {self._people} JOIN {self._held} USING (person)
            UNION SELECT who, keyed, false FROM {self._typed} ANTI JOIN {self._people} USING (who)"""

    def _write(self, query: str) -> str:
        return parquet(self._workspace.write("unblocking", query)[0])
