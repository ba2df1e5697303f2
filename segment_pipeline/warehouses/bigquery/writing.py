"""Writes tables, each in one job that lands whole or not at all."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
from google.cloud import bigquery

from segment_pipeline.model.problem import ProblemError, TransientError
from segment_pipeline.model.tables import split_name
from segment_pipeline.storage.store import ConflictError
from segment_pipeline.storage.workspace import private_folder
from segment_pipeline.warehouses.bigquery import jobs
from segment_pipeline.warehouses.bigquery.connection import ONCE, Connection, sql_name
from segment_pipeline.warehouses.bigquery.names import checked_parts, quoted

_DRAFT_LIFE = timedelta(hours=6)
"""After which BigQuery removes a draft that a killed run left."""


def replace(connection: Connection, name: str, rows: pa.RecordBatchReader) -> None:
    _ensure_dataset(connection, name)
    _load(connection, name, rows)


def build(connection: Connection, name: str, sql: str) -> None:
    jobs.plan(connection, sql, f"the query for {name}")
    _ensure_dataset(connection, name)
    # Unlike CREATE OR REPLACE, this keeps the table itself, with labels set before or during the job.
    # Replacing the columns too would drop their policy tags, and open them to every reader of the table.
    disposition = "WRITE_TRUNCATE_DATA" if _has_policy_tags(connection, name) else "WRITE_TRUNCATE"
    options = {"destination": connection.reference(name), "write_disposition": disposition}
    jobs.run_query(connection, sql, f"build {name}", **options)


def upsert(connection: Connection, name: str, rows: pa.Table, key: Sequence[str]) -> None:
    _ensure_dataset(connection, name)
    with _draft(connection, name) as draft:
        _load(connection, draft, rows.to_reader())
        source = connection.table(draft)
        target = _with_columns(connection, name, source.schema)
        jobs.run_query(connection, _merge(target, source, key), f"write {name}")


def _has_policy_tags(connection: Connection, name: str) -> bool:
    def any_in(fields: Sequence[bigquery.SchemaField]) -> bool:
        return any(
            (field.policy_tags and field.policy_tags.names) or any_in(field.fields) for field in fields
        )

    try:
        return any_in(connection.table(name).schema)
    except ProblemError as error:
        if error.has("table_not_found"):
            return False
        raise


def _merge(target: bigquery.Table, source: bigquery.Table, key: Sequence[str]) -> str:
    columns = [quoted(field.name) for field in source.schema]
    # As text, so that a null in the key matches a null and the join is still on equality.
    same = (f"TO_JSON_STRING(kept.{each}) = TO_JSON_STRING(given.{each})" for each in map(quoted, key))
    return (
        f"MERGE {sql_name(target)} AS kept USING {sql_name(source)} AS given ON {' AND '.join(same)} "
        f"WHEN MATCHED THEN UPDATE SET {', '.join(f'{each} = given.{each}' for each in columns)} "
        f"WHEN NOT MATCHED THEN INSERT ({', '.join(columns)}) "
        f"VALUES ({', '.join(f'given.{each}' for each in columns)})"
    )


def _load(connection: Connection, name: str, rows: pa.RecordBatchReader) -> None:
    with private_folder() as folder:
        file = folder / "rows.parquet"
        # BigQuery would load nanoseconds as integers.
        with pq.ParquetWriter(
            file, rows.schema, coerce_timestamps="us", allow_truncated_timestamps=True
        ) as writer:
            for batch in rows:
                writer.write_batch(batch)
        jobs.load_parquet(connection, file, name)


def _ensure_dataset(connection: Connection, name: str) -> None:
    dataset, _ = checked_parts(name)
    try:
        connection.dataset(dataset)
    except ProblemError as error:
        if not error.has("dataset_not_found"):
            raise
        new = bigquery.Dataset(connection.dataset_reference(dataset))
        new.location = connection.location()
        connection.call(
            f"create the dataset {dataset}",
            f"{connection.on_dataset('dataEditor', dataset)}, once you have created it",
            lambda: connection.client.create_dataset(new, exists_ok=True, **ONCE),
        )


def _create(connection: Connection, name: str, table: bigquery.Table) -> bigquery.Table:
    """Gives the existing table if there is one."""
    return connection.call(
        f"create {name}",
        connection.on_dataset("dataEditor", name),
        lambda: connection.client.create_table(table, exists_ok=True, **ONCE),
    )


def _with_columns(connection: Connection, name: str, fields: list[bigquery.SchemaField]) -> bigquery.Table:
    """The table, made or widened to hold these columns. A newer release may report more of them."""
    table = _create(connection, name, bigquery.Table(connection.reference(name), fields))
    present = {field.name.lower() for field in table.schema}
    if not (missing := [field for field in fields if field.name.lower() not in present]):
        return table
    table.schema = [*table.schema, *missing]
    try:
        return connection.call(
            f"add columns to {name}",
            connection.on_dataset("dataEditor", name),
            lambda: connection.client.update_table(table, ["schema"], **ONCE),
        )
    except ConflictError:
        return _with_columns(connection, name, fields)


@contextmanager
def _draft(connection: Connection, beside: str) -> Iterator[str]:
    """An empty table that is removed afterwards."""
    name = f"{split_name(beside)[0]}._draft_{uuid.uuid4().hex}"
    table = bigquery.Table(connection.reference(name))
    table.expires = datetime.now(UTC) + _DRAFT_LIFE
    _create(connection, name, table)
    try:
        yield name
    finally:
        with suppress(ProblemError, TransientError):
            connection.attempt(
                f"remove {name}",
                connection.on_dataset("dataEditor", name),
                lambda: connection.client.delete_table(table, **ONCE),
            )
