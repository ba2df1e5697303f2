"""The table `suppression_result`, which shows what became of each request in each place."""

from collections.abc import Mapping

from segment_pipeline.project import Project
from segment_pipeline.storage.workspace import Workspace, text

_TEXT_COLUMNS = (
    "request_key",
    "request_id",
    "kind",
    "table_name",
    "destination",
    "platform",
    "endpoint",
    "account",
    "list_name",
    "list_id",
    "status",
    "platform_request_id",
)
_TIME_COLUMNS = ("seen_at", "sent_at", "confirmed_at")
_KEY = ("request_key", "kind", "platform", "endpoint", "account", "list_id")
_ROWS_PER_WRITE = 500_000


def upsert_proof(
    project: Project, workspace: Workspace, dataset: str, query: str, same: Mapping[str, str] | None = None
) -> None:
    """Add the query's rows to a dataset's `suppression_result`, replacing rows with the same key.

    The query names its columns as the table does, and gives times in seconds since 1970. `same` gives
    text that every row shares. Any other column is null, except `updated_at`, which is now.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    values = {name: f'"{name}"' for name in workspace.db.sql(query).columns}
    values |= {name: text(value) for name, value in (same or {}).items()}
    columns = [f"{values.get(name, 'NULL')}::VARCHAR AS {name}" for name in _TEXT_COLUMNS]
    columns += [f"to_timestamp({values.get(name, 'NULL')}::BIGINT) AS {name}" for name in _TIME_COLUMNS]
    columns.append(f"to_timestamp({int(project.clock.now().timestamp())}) AS updated_at")
    columns.append(f"{values.get('reason', 'NULL')}::VARCHAR AS reason")

    path, _ = workspace.write("proof", f"SELECT {', '.join(columns)} FROM ({query})")
    with pq.ParquetFile(path) as file:
        # DuckDB marks a column that has no null in it as required, and so would BigQuery.
        schema = pa.schema(field.with_nullable(True) for field in file.schema_arrow)
        for batch in file.iter_batches(_ROWS_PER_WRITE):
            rows = pa.Table.from_arrays(batch.columns, schema=schema)
            project.warehouse.upsert(f"{dataset}.suppression_result", rows, _KEY)
