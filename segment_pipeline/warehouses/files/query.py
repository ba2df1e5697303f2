"""Runs DuckDB SQL over the warehouse's tables, and over nothing else."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import duckdb
import pyarrow as pa

from segment_pipeline.model.problem import is_disk_full
from segment_pipeline.model.tables import split_name
from segment_pipeline.storage.documents import fingerprint
from segment_pipeline.storage.workspace import Workspace, open_workspace, parquet, quoted, text
from segment_pipeline.warehouses.files.column_types import is_identifier, typed_columns
from segment_pipeline.warehouses.files.part import TemporaryFiles
from segment_pipeline.warehouses.files.readers.spool import Spool
from segment_pipeline.warehouses.files.rows import FileRows
from segment_pipeline.warehouses.files.statement import Statement, bad_query, parse
from segment_pipeline.warehouses.files.text_order import check_order, ordered_columns

_BATCH_CELLS = 4_000_000
_BATCH_ROWS = 131_072
# DuckDB's own words for these quote the value that failed.
_CAUSES = {
    "Conversion Error": "a value cannot be converted to the type that the query needs",
    "Out of Range Error": "a number is out of range",
    "Invalid Input Error": "a function or a subquery was given a value that it cannot take",
    "Out of Memory Error": "it needs more memory than `memory_mb` allows",
    "Permission Error": "it reads something other than the tables of the warehouse",
    "IO Error": "a table cannot be read, or the temporary folder is full",
}


class QueryRows:
    """The query runs once, when its schema or rows are first asked for."""

    name = "the query"

    def __init__(
        self, sql: str, table: Callable[[str], FileRows], scratch: Callable[[], Path], memory_mb: int
    ) -> None:
        self._sql, self._table, self._scratch, self._memory_mb = sql, table, scratch, memory_mb

    @property
    def version(self) -> str | None:
        versions = [rows.version for rows in self._tables.values()]
        return (
            fingerprint(self._sql, versions, duckdb.__version__) if self._statement.is_deterministic else None
        )

    @property
    def schema(self) -> pa.Schema:
        return self._result[0]

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for batch in self._result[1]:
            yield batch.select(list(columns))

    @contextmanager
    def running(self) -> Iterator[tuple[pa.Schema, Iterator[pa.RecordBatch]]]:
        """Run the query for a single pass over its rows."""
        with ExitStack() as stack:
            workspace = stack.enter_context(open_workspace(self._memory_mb))
            paths = {
                name: stack.enter_context(rows.as_parquet(workspace.path("table")))
                for name, rows in self._tables.items()
            }
            with _explained():
                self._expose(workspace, paths)
                # Selecting from it gives repeated column names a number.
                result = workspace.db.sql(self._statement.sql).select("*")
                reader = result.to_arrow_reader(min(_BATCH_ROWS, _BATCH_CELLS // len(result.columns)))
            yield reader.schema, _explained_batches(reader)

    @cached_property
    def _statement(self) -> Statement:
        with open_workspace(self._memory_mb) as workspace, _explained():
            return parse(workspace, self._sql)

    @cached_property
    def _tables(self) -> dict[str, FileRows]:
        return {name: self._table(name) for name in self._statement.tables}

    @cached_property
    def _result(self) -> tuple[pa.Schema, Spool]:
        self._temporary = TemporaryFiles(self._scratch())
        with self.running() as (schema, batches):
            return schema, Spool(self._temporary.new_path(), batches)

    def _expose(self, workspace: Workspace, paths: dict[str, Path]) -> None:
        names = {name: rows.schema.names for name, rows in self._tables.items()}
        ordered = ordered_columns(self._statement.tree, names)
        for name, path in paths.items():
            dataset, table = map(quoted, split_name(name))
            rows = self._tables[name]
            used = [field for field in rows.schema if self._statement.uses(field.name)]
            typed = {} if rows.has_types else typed_columns(workspace, parquet(path), used)
            if not rows.has_types:
                still_text = [
                    field.name for field in used if field.type == pa.string() and field.name not in typed
                ]
                for column in still_text:
                    # Keys and member columns are text on purpose.
                    if column.lower() in ordered and not is_identifier(column):
                        check_order(workspace, name, parquet(path), column)
            columns = ", ".join(
                f"{typed.get(each, quoted(each))} AS {quoted(each)}" for each in rows.schema.names
            )
            workspace.db.execute(f"CREATE SCHEMA IF NOT EXISTS {dataset}")
            workspace.db.execute(f"CREATE VIEW {dataset}.{table} AS SELECT {columns} FROM {parquet(path)}")
        # Other files would change the rows without changing their version.
        workspace.db.execute(f"SET allowed_paths = [{', '.join(map(text, paths.values()))}]")
        workspace.db.execute("SET enable_external_access = false")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException) as error:
        raise bad_query(str(error)) from None
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        if is_disk_full(error):
            raise
        kind = re.search("|".join(_CAUSES), str(error))
        raise bad_query(_CAUSES[kind[0]] if kind else f"DuckDB stopped with {type(error).__name__}") from None


def _explained_batches(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    with _explained():
        yield from reader
