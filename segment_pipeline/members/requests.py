"""Reads a table of opt-outs or deletions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from segment_pipeline.config.schema import Identity, RequestTable
from segment_pipeline.members.blocklist import hint, keyed
from segment_pipeline.members.reading import People, Reading, drop_counts, dropped_problems, read_people
from segment_pipeline.members.reading.layout import find_column, mapped_column
from segment_pipeline.members.reading.text import as_text, is_list
from segment_pipeline.members.request_entries import GUESS, OPEN, SPELLING, VALUE, selected
from segment_pipeline.model.identifier_sql import digest, member_key, tag
from segment_pipeline.model.identifiers import EVERY_KIND, Kind
from segment_pipeline.model.ids import is_contact
from segment_pipeline.model.problem import Problem, ProblemError
from segment_pipeline.model.settings import ColumnMap
from segment_pipeline.model.spelling import listed
from segment_pipeline.model.warehouse import Rows
from segment_pipeline.storage.workspace import Workspace, parquet

_REQUEST_ID = "request_id"
_ADDRESS = r"^[^@]{0,80}<[^\s@]+@[^\s@]+\.\pL{2,}>\s*$|^\s*[^\s@]+@[^\s@]+\.\pL{2,}\W*$"
"""A cell that is an email address, bare or after a name. A sentence that mentions one is not."""


@dataclass(frozen=True)
class Requests:
    entries: str
    """The requests' own entries, as `request_entries` describes. They have yet to be resolved."""
    problems: list[Problem]


@dataclass(frozen=True)
class _Renamed:
    """A table with some of its columns, each under the name that it is to be read by."""

    rows: Rows
    originals: Mapping[str, str]
    version = None

    @property
    def name(self) -> str:
        return self.rows.name

    @property
    def schema(self) -> pa.Schema:
        return pa.schema((name, self.rows.schema.field(old).type) for name, old in self.originals.items())

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for batch in self.rows.batches([self.originals[name] for name in columns]):
            yield batch.rename_columns(list(columns))


def read_requests(
    workspace: Workspace, rows: Rows, table: RequestTable, why: str, identity: Identity, salt: str, now: int
) -> Requests:
    """Raises `ProblemError` if the table's columns do not say who the requests are from."""
    rows = _as_configured(rows, table)
    columns = _column_map(rows.schema.names, table, identity)
    reading = Reading(
        EVERY_KIND, identity.id_type, identity.default_country, columns, True, (_REQUEST_ID,), guesses=True
    )
    people = read_people(workspace, rows, reading)
    _refuse_unread_addresses(rows, people)
    if people.rows and not (people.layout.id or people.layout.kinds):
        raise ProblemError.of(
            "no_identifier_columns",
            f"{rows.name} has no `ID` column and no member column, such as `email` or `phone`.",
            f"Say which column holds what, as in `{{table: {rows.name}, columns: {{id: YOUR_COLUMN}}}}`.",
        )
    # A phone with no plus and no country has no value, yet may be read as an international number.
    found = f"(SELECT * REPLACE (coalesce(key, {member_key('guesses')}) AS key) FROM {people.relation})"
    path, _ = workspace.write("requests", _entries(found, why, salt, now))
    return Requests(parquet(path), _problems(workspace, found, rows.name))


def _as_configured(rows: Rows, table: RequestTable) -> Rows:
    """Without the ignored columns, and with the column that is mapped to `request_id` under that name."""
    names = rows.schema.names
    hidden = {find_column(name, names) for name in table.ignore_columns}
    renamed = {}
    for name in table.columns.get("request_id", ())[:1]:
        renamed[_REQUEST_ID] = mapped_column(rows.name, names, _REQUEST_ID, name)
        hidden |= {renamed[_REQUEST_ID], find_column(_REQUEST_ID, names)}
    originals = {name: name for name in names if name not in hidden} | renamed
    if not originals:
        raise ProblemError.of(
            "no_identifier_columns", f"Every column of {rows.name} is ignored.", "Correct `ignore_columns`."
        )
    return _Renamed(rows, originals)


def _column_map(names: Sequence[str], table: RequestTable, identity: Identity) -> ColumnMap:
    """The table's own `columns:`, and those of the identity table that it happens to have too."""
    own: ColumnMap = {meaning: mapped for meaning, mapped in table.columns.items() if meaning != "request_id"}
    taken = {find_column(name, names) for mapped in own.values() for name in mapped}
    inherited: ColumnMap = {}
    for meaning, mapped in identity.columns.items():
        if present := tuple(name for name in mapped if find_column(name, names) not in (None, *taken)):
            inherited[meaning] = present
    return inherited | own


def _refuse_unread_addresses(rows: Rows, people: People) -> None:
    """The people who wrote them would be missed, while the table seemed to work."""
    layout = people.layout
    emails = [origin.columns[0] for origin in layout.origins if origin.kind == Kind.EMAIL]
    if any(people.filled.get(name) for name in emails):
        return
    read = {*layout.identifier_columns, *layout.single_columns}
    unread = [field.name for field in rows.schema if field.name not in read and _may_hold_text(field.type)]
    found: dict[str, None] = {}
    for batch in rows.batches(unread) if unread and people.rows else ():
        found |= dict.fromkeys(name for name in unread if _holds_address(batch.column(name)))
    if found:
        name = next(iter(found))
        raise ProblemError(
            Problem(
                code="unmapped_column",
                columns=tuple(found),
                reason=f"No email is read from {rows.name}, yet there are addresses in "
                f"{listed(f'`{each}`' for each in found)}.",
                fix="If they are the people who ask, write "
                f"`{{table: {rows.name}, columns: {{email: {name}}}}}` under `suppression:`. "
                f"If not, write `{{table: {rows.name}, ignore_columns: [{name}]}}`.",
            )
        )


def _may_hold_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if is_list(kind) or pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())


def _holds_address(column: pa.Array) -> bool:
    values = as_text(column.flatten() if is_list(column.type) else column)
    return bool(pc.any(pc.match_substring_regex(values, _ADDRESS)).as_py())


def _entries(people: str, why: str, salt: str, now: int) -> str:
    """A query of own entries. Rows that say the same are one request."""
    request = f"lower(hex({keyed(f'encode({why} || key::VARCHAR)', salt)}[1:10]))"
    id_guesses = f"list_transform(id_guesses, lambda each: {digest(Kind.SOURCE_ID, 'each')})"
    # The first of these that an identifier is in gives its origin.
    lists = {VALUE: "ids", SPELLING: "aliases", GUESS: f"guesses || {id_guesses}"}
    identifiers = " UNION ALL ".join(
        f"SELECT request, {rank} AS rank, {origin} origin, unnest({ids}) id FROM asked"
        for rank, (origin, ids) in enumerate(lists.items())
    )
    shared = {"why": why, "seen_at": str(now), "problem": "NULL", "erases": "false"}
    return f"""
        WITH asked AS MATERIALIZED (SELECT *, {request} request FROM {people} WHERE key IS NOT NULL),
        requests AS (
            -- The ID is stored and reported as it is, so one that holds a contact detail is left out.
            SELECT request, min(row) AS row,
                min(request_id) FILTER (NOT {is_contact("request_id")}) request_id
            FROM asked GROUP BY request
        ),
        identifiers AS (SELECT request, id, arg_min(origin, rank) origin FROM ({identifiers}) GROUP BY ALL),
        as_crm_ids AS (
            SELECT DISTINCT request, {tag(Kind.CRM_ID)} || encode(unnest(list_append(id_guesses, id))) id
            FROM asked WHERE asked.id IS NOT NULL
        )
        SELECT {selected(**shared, state=OPEN, direct="true", hint=hint("id"), keyed=keyed("id", salt))}
        FROM identifiers JOIN requests USING (request)
        UNION ALL
        SELECT {selected(**shared, origin=VALUE, state="NULL", direct="false", hint="NULL", keyed="NULL")}
        FROM as_crm_ids JOIN requests USING (request)"""


def _problems(workspace: Workspace, people: str, name: str) -> list[Problem]:
    problems = dropped_problems(drop_counts(workspace, people), name)
    count, rows = workspace.rows(f"SELECT count(*), min(row, 10) FROM {people} WHERE key IS NULL")[0]
    if count:
        problems.append(
            Problem(
                code="unusable_request",
                count=count,
                reason=f"{name}: {count:,} of its requests cannot be honoured, having no usable identifier "
                f"({row_numbers(rows, count)}).",
                fix="Give each an ID, an email, or a phone with its country. The other requests apply.",
            )
        )
    return problems


def row_numbers(first: Sequence[int], count: int) -> str:
    """Words for the first few of `count` rows."""
    more = " and more" if count > len(first) else ""
    return f"{'row' if count == 1 else 'rows'} {', '.join(map(str, first))}{more}"
