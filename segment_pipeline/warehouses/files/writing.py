"""Turns rows into the Parquet file of a table."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from segment_pipeline.model.problem import ProblemError, is_disk_full
from segment_pipeline.storage.workspace import Workspace, parquet, quoted
from segment_pipeline.warehouses.files.readers.arrays import conformed
from segment_pipeline.warehouses.files.readers.reader import MB
from segment_pipeline.warehouses.files.rows import FileRows

_ROW_GROUP_BYTES = 32 * MB


def write_parquet(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    try:
        writer = pq.ParquetWriter(path, schema, write_page_checksum=True)
    except pa.ArrowNotImplementedError:
        raise ProblemError.of(
            "unsupported_type",
            "A column has a type that Parquet cannot hold, such as INTERVAL.",
            "Cast it to a number or to text.",
        ) from None
    with writer:
        group, size = [], 0
        for batch in batches:
            group.append(batch)
            if (size := size + batch.get_total_buffer_size()) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group, schema))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group, schema))


def write_merged(path: Path, workspace: Workspace, old: FileRows, new: pa.Table, key: Sequence[str]) -> None:
    """Write the new rows, and the old ones whose key is not among them. Columns are matched by name."""
    import duckdb

    same_key = " AND ".join(f"old.{quoted(name)} IS NOT DISTINCT FROM new.{quoted(name)}" for name in key)
    write_parquet(new_path := workspace.path("new"), new.schema, new.to_batches())
    with old.as_parquet(workspace.path("old")) as old_path:
        try:
            schema = pa.unify_schemas(
                [old.schema, new.schema.remove_metadata()], promote_options="permissive"
            )
            # A column that only one side has is null on the other.
            schema = pa.schema(field.with_nullable(True) for field in schema)
            kept = workspace.db.sql(
                f"FROM {parquet(old_path)} old ANTI JOIN {parquet(new_path)} new ON {same_key}"
            ).to_arrow_reader(65_536)
            write_parquet(
                path,
                schema,
                (conformed(batch, schema) for rows in (kept, new.to_batches()) for batch in rows),
            )
        except (pa.ArrowException, duckdb.Error) as error:
            if is_disk_full(error):
                raise
            raise ProblemError.of(
                "table_differs",
                f"{old.name} has other columns or types than the rows that are to be added to it.",
                "Move its file away, and the table is made anew.",
            ) from None
