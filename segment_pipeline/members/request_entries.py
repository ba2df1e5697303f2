"""The rows of the suppression file: one for each identifier that an opt-out or a deletion covers."""

from pathlib import Path

import pyarrow.parquet as pq

from segment_pipeline.members.blocklist import DELETION, OPT_OUT, hint, is_concealed, is_plain_contact, keyed
from segment_pipeline.model.identifier_sql import is_kind, is_source_id
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.storage.workspace import parquet

# Beside OPT_OUT and DELETION, `why` takes these. Both work as opt-outs, and erase no one.
HELD = "'held'"
"""A deletion that has a problem, or looks like part of a bad join. It ends when its row goes."""
WAITING = "'waiting'"
"""A deletion that came while the identity table could not be read. It outlasts its row."""

# An entry's `origin`. The first three are the request's own entries.
VALUE, SPELLING, GUESS = "'value'", "'spelling'", "'guess'"
"""What the row says; what else that may have been hashed as; and what else the row may mean."""
IDENTITY, ELSEWHERE = "'identity'", "'elsewhere'"
"""An identifier of someone whom the request matched: in the identity table, or in a source or a ledger."""
IS_OWN = f"(origin IN ({VALUE}, {SPELLING}, {GUESS}))"

# The `state` of an own entry.
OPEN, MATCHED, SHARED = "'open'", "'matched'", "'placeholder'"
"""No one is known to hold it yet; someone is; so many people do that it names no one."""
IS_UNCONFIRMED = f"(NOT {IS_OWN} AND state IS NOT NULL)"
"""Whether an entry was linked under format 1, which may have taken a housemate for the subject."""

COLUMNS = {
    "request": "VARCHAR",  # a keyed hash of what the request's row says
    "request_id": "VARCHAR",
    "why": "VARCHAR",
    "seen_at": "BIGINT",
    "row": "BIGINT",  # the request's place in its table, or NULL once it has gone from there
    "problem": "VARCHAR",  # `ambiguous_request`, `conflicting_request` or NULL
    "origin": "VARCHAR",
    "state": "VARCHAR",
    "direct": "BOOLEAN",  # whoever holds it is kept off lists; otherwise they go without it
    "erases": "BOOLEAN",  # false where a deletion must not erase whoever holds it
    "hint": "BLOB",  # starts with the tag of its kind
    "keyed": "BLOB",  # NULL for an ID spelled as a CRM ID, which is only ever sent as a removal
    "id": "BLOB",  # NULL once a deletion has reached every list, and where it would be a plain contact
}
NO_ENTRIES = f"(SELECT {', '.join(f'NULL::{kind} AS {name}' for name, kind in COLUMNS.items())} WHERE false)"
BLOCKS = f"(keyed IS NOT NULL AND (direct OR state IS DISTINCT FROM {SHARED}))"
"""Whether an entry blocks anything. A placeholder that the rest of its row outweighs does not."""
ACTS_AS = f"CASE WHEN why = {DELETION} AND erases THEN {DELETION} ELSE {OPT_OUT} END"
"""The `why` that an entry has in a `Blocklist`."""
IS_ID = is_source_id("hint")
IS_PERSONAL = is_kind("hint", Kind.SOURCE_ID, Kind.EMAIL, Kind.CRM_ID)
"""Whether an entry is of a kind that names a person. Households share the other kinds."""


def selected(**columns: str) -> str:
    """A SELECT list of every column in order, each by its own name unless SQL is given for it."""
    return ", ".join(f"({columns.get(name, name)})::{kind} AS {name}" for name, kind in COLUMNS.items())


def each_request(entries: str) -> str:
    """A relation of `request, request_id, why, seen_at, row, problem`."""
    return f"""(
        SELECT request, min(request_id) request_id, min(why) why, min(seen_at) seen_at, min(row) AS row,
            CASE WHEN min(why) <> {DELETION} THEN max(problem) END problem
        FROM {entries} GROUP BY request
    )"""


def linked(entries: str, identifiers: str, origin: str, salt: str) -> str:
    """Entries for the identifiers of people whom requests name, given as `request, id`."""
    columns = selected(
        origin=origin,
        state="NULL",
        direct=is_source_id("id"),
        erases="true",
        hint=hint("id"),
        keyed=keyed("id", salt),
    )
    return f"""(SELECT {columns} FROM (SELECT DISTINCT request, id FROM {identifiers})
        JOIN {each_request(entries)} USING (request))"""


def as_stored(query: str) -> str:
    """A query of entries, without the identifiers that state must not hold.

    Those are plain contact details, and whatever an opt-out knows of someone whose deletion has finished.
    """
    is_contact = f"{is_plain_contact('id')} OR {is_concealed('id')}"
    return f"""
        WITH every AS MATERIALIZED ({query}), erased AS (
            SELECT DISTINCT request, true is_erased FROM every
            SEMI JOIN (FROM every WHERE why = {DELETION} AND id IS NULL AND {BLOCKS}) USING (keyed)
            WHERE why <> {DELETION}
        )
        SELECT DISTINCT every.* REPLACE (CASE WHEN is_erased OR {is_contact} THEN NULL ELSE id END AS id)
        FROM every LEFT JOIN erased USING (request)"""


def entries_in(path: Path) -> str:
    """A suppression file of any state format, as a relation."""
    return parquet(path) if "origin" in pq.read_schema(path).names else _from_format_1(parquet(path))


def _from_format_1(file: str) -> str:
    """Format 1 had `own` in place of `origin`, and took every identifier on a request's row for a person.

    Whoever it erased stays erased, since only the user can tell who was a bystander. From here on, though,
    a deletion's phone erases no one else. The other requests are matched afresh, and keep what format 1
    had linked to them only until the identity table matches them again.
    """
    is_deletion = f"why = {DELETION}"
    is_all_it_has = "bool_and(own AND NOT is_personal) FILTER (keyed IS NOT NULL) OVER (PARTITION BY request)"
    columns = selected(
        row="NULL",
        problem="NULL",
        origin=f"CASE WHEN own THEN {VALUE} WHEN {is_deletion} THEN {ELSEWHERE} ELSE {IDENTITY} END",
        state=f"CASE WHEN NOT {is_deletion} THEN {OPEN} WHEN own THEN {MATCHED} END",
        direct=f"direct AND (is_personal OR NOT {is_deletion} OR {is_all_it_has})",
        erases=f"is_personal OR NOT ({is_all_it_has})",
    )
    return f"(SELECT {columns} FROM (SELECT *, coalesce({IS_PERSONAL}, false) is_personal FROM {file}))"
