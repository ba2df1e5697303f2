"""A source read once into the run's private folder, so that every pass sees the same rows in one order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from segment_pipeline.members.reading.batches import BATCH_ROWS
from segment_pipeline.members.source import OpenSource
from segment_pipeline.model.member_columns import squashed
from segment_pipeline.model.problem import ProblemError
from segment_pipeline.model.warehouse import Rows
from segment_pipeline.storage.workspace import Workspace
from segment_pipeline.warehouses.files.readers.arrays import conformed

COPIES = "copies"
"""Of a source of IDs: how many of its rows each ID stands for."""


@dataclass(frozen=True)
class Spool:
    name: str
    schema: pa.Schema
    path: Path
    version = None

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(self.path)) as file:
            for batch in pa.ipc.open_stream(file):
                yield batch.select(list(columns))

    def only(self, columns: Iterable[str]) -> "Spool":
        return replace(self, schema=pa.schema(map(self.schema.field, dict.fromkeys(columns))))


def schema_of(source: OpenSource) -> pa.Schema:
    """The columns of every part together, each under the first spelling that it has."""
    if source.ids:
        return pa.schema([("ID", pa.string())])
    types: dict[str, list[pa.DataType]] = {}
    for rows in source.parts.values():
        for name, kind in zip(_spelt(rows, list(types)), rows.schema.types, strict=True):
            types.setdefault(name, []).append(kind.value_type if pa.types.is_dictionary(kind) else kind)
    return pa.schema((name, _shared(source.name, name, kinds)) for name, kinds in types.items())


def spool(workspace: Workspace, source: OpenSource, columns: Iterable[str]) -> Spool:
    whole, wanted = schema_of(source), set(columns)
    schema = pa.schema(field for field in whole if field.name in wanted)
    if source.ids:
        query = f'SELECT id::VARCHAR "ID", {COPIES} FROM {source.ids} ORDER BY 1'
        batches = workspace.db.sql(query).to_arrow_reader(BATCH_ROWS)
        schema = batches.schema
    else:
        batches = (each for rows in source.parts.values() for each in _read(rows, whole.names, schema))
    return _written(workspace, source.name, schema, batches)


def spool_query(workspace: Workspace, name: str, query: str) -> Spool:
    batches = workspace.db.sql(query).to_arrow_reader(BATCH_ROWS)
    return _written(workspace, name, batches.schema, batches)


def _written(workspace: Workspace, name: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Spool:
    path = workspace.path("spool").with_suffix(".arrows")
    with pa.ipc.new_stream(str(path), schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return Spool(name, schema, path)


def _read(rows: Rows, names: Sequence[str], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    spelt = dict(zip(rows.schema.names, _spelt(rows, names), strict=True))
    columns = [own for own, name in spelt.items() if name in schema.names] or rows.schema.names[:1]
    for batch in rows.batches(columns):
        yield conformed(batch.rename_columns([spelt[own] for own in columns]), schema)


def _spelt(rows: Rows, known: Sequence[str]) -> list[str]:
    """A part's columns, as the parts before it spell them."""
    others = {squashed(name): name for name in known if name not in rows.schema.names}
    return [name if name in known else others.pop(squashed(name), name) for name in rows.schema.names]


def _shared(source: str, column: str, kinds: list[pa.DataType]) -> pa.DataType:
    try:
        schemas = [pa.schema([(column, kind)]) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        if not any(map(pa.types.is_nested, kinds)):
            return pa.string()
        raise ProblemError.of(
            "parts_differ",
            f"The files of {source} hold `{column}` in different shapes.",
            "Write them all in the same way.",
        ) from None
