"""Reads a source into a file of people: a row of identifiers for each of its rows."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

import pyarrow as pa
import pyarrow.parquet as pq

from segment_pipeline.members.reading.batches import converted
from segment_pipeline.members.reading.cells import check_types
from segment_pipeline.members.reading.layout import Layout, Reading, find_layout
from segment_pipeline.members.reading.staging import Found, Staged, plain_identifier
from segment_pipeline.model.identifier_sql import digest, member_key
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.model.progress import Progress, silent
from segment_pipeline.model.warehouse import Rows
from segment_pipeline.storage.workspace import Workspace, parquet, quoted

_BLANKS = {
    "id": "NULL::VARCHAR",
    "aliases": "[]::BLOB[]",
    "consent": "'-' || '-'",
    "account": "NULL::VARCHAR",
    "attributes": "NULL::VARCHAR",
}
"""Columns that say no more than this are left out of the file, which saves a tenth of the work."""


@dataclass(frozen=True)
class People:
    """A row for each source row, in no set order.

    id          the canonical ID, or NULL
    ids         the identifiers to send, sorted, then the source ID if there is one
    key         `member_key(ids)`
    aliases     every other identifier that names the row, if the reading asks for them
    consent     ad user data, then ad personalization: g granted, d denied, e an unknown word, u empty,
                - no column
    account     `customer_id` without dashes and spaces, or NULL
    attributes  a JSON object of the rules' attributes as text, or NULL if they name none
    ...         the reading's `keep` columns, as text
    guesses     identifiers under other readings of the row's values, if the reading asks for them
    id_guesses  the same for the ID, as text
    dropped     "code:column" for each bad value
    row         1 for the first row of data
    """

    path: Path
    rows: int
    layout: Layout
    filled: Mapping[str, int]
    """How many usable values each member or consent column has. Those that give only aliases are left out."""

    @property
    def relation(self) -> str:
        return people_in(self.path)


def people_in(path: Path) -> str:
    """A file of people as a relation with all their columns."""
    stored = pq.read_schema(path).names
    blanks = "".join(f", {sql} AS {name}" for name, sql in _BLANKS.items() if name not in stored)
    return f"(SELECT *{blanks} FROM {parquet(path)})"


def read_people(workspace: Workspace, rows: Rows, reading: Reading, progress: Progress = silent) -> People:
    """Normalise and hash a source, reading the columns that are needed once."""
    layout = find_layout(rows.name, rows.schema.names, reading)
    check_types(rows, layout.single_columns, layout.identifier_columns)
    # Rows are counted even if none of their columns is of use.
    needed = list(dict.fromkeys(layout.identifier_columns + layout.single_columns)) or rows.schema.names[:1]

    filled, lock = Counter[str](), Lock()

    def convert(part: pa.RecordBatch, rows_before: int) -> pa.RecordBatch:
        staged = Staged(part, rows_before, layout, reading)
        with lock:
            filled.update(staged.filled)
        return staged.batch

    def stream() -> Iterator[pa.RecordBatch]:
        done = 0
        for batch in converted(rows, needed, convert):
            yield batch
            done += batch.num_rows
            progress(f"Reading {rows.name}", done, None)

    no_rows = pa.RecordBatch.from_arrays(
        [pa.nulls(0, rows.schema.field(name).type) for name in needed], needed
    )
    staged = Staged(no_rows, 0, layout, reading)
    with workspace.scanning(staged.batch.schema, stream()) as relation:
        path, count = workspace.write("people", _query(relation, staged, layout, reading))
    return People(path, count, layout, dict(filled))


def drop_counts(workspace: Workspace, people: str) -> dict[str, int]:
    """How many bad values a relation of people has, by "code:column"."""
    query = f"SELECT code, count(*) FROM (SELECT unnest(dropped) code FROM {people}) GROUP BY 1"
    return dict(workspace.rows(query))


def _query(relation: str, staged: Staged, layout: Layout, reading: Reading) -> str:
    sent = sorted(staged.sent, key=lambda found: found.kind.value)
    if layout.id_is_crm_id:
        sent = [Found(Kind.CRM_ID, plain_identifier(Kind.CRM_ID, "id"))]
    source_id = [Found(Kind.SOURCE_ID, digest(Kind.SOURCE_ID, "id"))] if layout.id else []
    others = [_listed(staged.aliases)] if staged.aliases else []

    limit = reading.rules.max_identifiers
    if len(sent) > limit or any(found.is_list for found in sent):
        valid, ids = _listed(sent), f"list_concat(valid[:{limit}], {_listed(source_id)})"
        others = [f"list_sort(list_distinct(list_concat({', '.join(['valid', *others])})))"]
    else:
        valid, ids = _listed(sent + source_id), "valid"
    aliases = _BLANKS["aliases"]
    if reading.aliases and others:
        aliases = f"list_filter({others[0]}, lambda each: NOT list_contains(ids, each))"

    columns = {"id": "id" if layout.id else _BLANKS["id"], "ids": "ids", "key": member_key("ids")}
    columns |= {"aliases": aliases, **staged.fields}
    if reading.guesses:
        columns["guesses"] = _listed(staged.guesses)
        columns["id_guesses"] = f"list_distinct([{', '.join(staged.id_guesses)}]::VARCHAR[])"
    fields = ", ".join(
        f"{sql} AS {quoted(name)}" for name, sql in columns.items() if sql != _BLANKS.get(name)
    )
    return f"""
        WITH named AS (SELECT *, {staged.id} AS id FROM {relation}),
        hashed AS (SELECT *, {valid} AS valid FROM named),
        capped AS (SELECT *, {ids} AS ids FROM hashed)
        SELECT {fields} FROM capped
    """


def _listed(found: list[Found]) -> str:
    """SQL for the identifiers as a sorted list, without repeats or NULLs."""
    singles = f"[{', '.join(each.sql for each in found if not each.is_list)}]::BLOB[]"
    lists = [each.sql for each in found if each.is_list]
    kinds = [each.kind.value for each in found]
    # One of each kind, in the order of the tags, is sorted already.
    if not lists and kinds == sorted(set(kinds)):
        return f"list_filter({singles}, lambda each: each IS NOT NULL)"
    return f"list_sort(list_distinct(list_concat({', '.join([singles, *lists])})))"
