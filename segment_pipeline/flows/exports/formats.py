"""Writes an export as CSV, JSON lines or Parquet, and writes it again with some people taken out."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from segment_pipeline.flows.exports.register import Exported
from segment_pipeline.flows.spreadsheets import inert
from segment_pipeline.storage.workspace import Workspace, parquet, quoted, text

_OPTIONS = {
    "csv": "FORMAT csv, HEADER true",
    "jsonl": "FORMAT json",
    "parquet": "FORMAT parquet, DICTIONARY_SIZE_LIMIT 4096, WRITE_BLOOM_FILTER false",
    "lines": "FORMAT csv, HEADER false, QUOTE '', ESCAPE ''",
}
_LONGEST_LINE = 16 << 20


def write_file(
    workspace: Workspace,
    file_format: str,
    schema: pa.Schema,
    batches: Iterator[pa.RecordBatch],
    strings: Mapping[str, str],
) -> Path:
    """The batches' columns, then one for each string. Rows keep their order."""
    values = {field.name: _value(file_format, quoted(field.name), field.type) for field in schema}
    values |= {name: _value(file_format, text(value), pa.string()) for name, value in strings.items()}
    with workspace.scanning(schema, batches) as rows:
        return _copy(workspace, file_format, values, rows)


def rewrite_file(workspace: Workspace, exported: Exported, file: Path, kept: str) -> Path:
    """With only the rows and cells that are `kept`, as `index.kept_lines` gives them."""
    places = {name: f"c{at}" for at, name in enumerate(exported.columns)}
    values = {
        name: f"CASE WHEN list_contains(emptied, {text(name)}) THEN NULL ELSE {column} END"
        for name, column in places.items()
    }
    file_format = exported.format
    if file_format == "jsonl":
        # As whole lines, because parsing would round long decimals.
        file_format = "lines"
        patch = "to_json(map(emptied, list_transform(emptied, lambda each: NULL::VARCHAR)))"
        values = {"object": f"CASE WHEN emptied IS NULL THEN json ELSE json_merge_patch(json, {patch}) END"}
    rows = f"{_numbered_lines(exported, file)} JOIN {kept} USING (line) ORDER BY line"
    return _copy(workspace, file_format, values, rows)


def read_as_text(exported: Exported, file: Path) -> str:
    """A query of an exported file's rows in order, with every column as text."""
    columns = []
    for at, name in enumerate(exported.columns):
        pointer = "/" + name.replace("~", "~0").replace("/", "~1")
        value = f"json_extract_string(json, {text(pointer)})" if exported.format == "jsonl" else f"c{at}"
        columns.append(f"{value}::VARCHAR AS {quoted(name)}")
    return f"SELECT {', '.join(columns)} FROM {_numbered_lines(exported, file)} lines ORDER BY lines.line"


def _numbered_lines(exported: Exported, file: Path) -> str:
    """A relation of `line`, and of `json` for JSON lines or else `c0`, `c1` and so on."""
    columns = [f"c{at}" for at in range(len(exported.columns))]
    rows = f"{parquet(file)} given({', '.join(columns)})"
    if exported.format == "csv":
        types = ", ".join(f"{column}: 'VARCHAR'" for column in columns)
        rows = f"""read_csv({text(file)}, auto_detect = false, header = true, columns = {{{types}}},
            delim = ',', quote = '"', escape = '"', allow_quoted_nulls = false, hive_partitioning = false,
            parallel = false, max_line_size = {_LONGEST_LINE}, buffer_size = {2 * _LONGEST_LINE})"""
    elif exported.format == "jsonl":
        rows = f"read_ndjson_objects({text(file)}, hive_partitioning = false)"
    return f"(SELECT *, row_number() OVER () line FROM {rows})"


def _copy(workspace: Workspace, file_format: str, values: Mapping[str, str], rows: str) -> Path:
    names = list(values)
    if file_format == "csv":
        names = workspace.value(
            f"SELECT list_transform([{', '.join(map(text, names))}], lambda each: {inert('each')})"
        )
    columns = ", ".join(f"{sql} AS {quoted(name)}" for name, sql in zip(names, values.values(), strict=True))
    path = workspace.path("export").with_suffix(f".{file_format}")
    with _in_order(workspace):
        workspace.db.execute(f"COPY (SELECT {columns} FROM {rows}) TO {text(path)} ({_OPTIONS[file_format]})")
    return path


def _value(file_format: str, sql: str, kind: pa.DataType) -> str:
    types = pa.types
    if file_format == "jsonl" and types.is_floating(kind):
        return f"CASE WHEN isfinite({sql}) THEN {sql} END"
    is_number = types.is_integer(kind) or types.is_decimal(kind) or types.is_floating(kind)
    if file_format != "csv" or is_number:
        return sql
    return inert(f"{f'to_json({sql})' if types.is_nested(kind) else sql}::VARCHAR")


@contextmanager
def _in_order(workspace: Workspace) -> Iterator[None]:
    workspace.db.execute("SET preserve_insertion_order = true")
    try:
        yield
    finally:
        workspace.db.execute("SET preserve_insertion_order = false")
