"""Finds the values that more than one row holds, where few do."""

from pathlib import Path

from segment_pipeline.storage.workspace import Workspace, parquet

_HASHES_PER_MB = 15_000
"""A quarter of the memory limit, at eight bytes in DuckDB and eight in NumPy."""


def write_repeats(
    workspace: Workspace, rows: str, key: str, *aggregates: str, over: int = 1
) -> tuple[Path, int]:
    """As `Workspace.write`: each value of the `key` columns on more than `over` rows, with their aggregates.

    Sorting hashes takes a third of the time of grouping every row, and never spills.
    """
    parts = workspace.count(rows) // (_HASHES_PER_MB * workspace.memory_mb) + 1
    hashes = f"SELECT hash({key}) h FROM {rows}"
    found = [
        _repeated(workspace, f"FROM ({hashes}) WHERE h % {parts} = {part}", over) for part in range(parts)
    ]
    shared = " UNION ALL ".join(filter(None, found))
    suspects = f"hash({key}) IN ({shared})" if shared else "false"
    columns = ", ".join([key, *aggregates])
    return workspace.write(
        "repeats", f"SELECT {columns} FROM {rows} WHERE {suspects} GROUP BY {key} HAVING count(*) > {over}"
    )


def _repeated(workspace: Workspace, query: str, over: int) -> str | None:
    """A query of the hashes that this one gives more than `over` times, or None if there are none."""
    import pyarrow as pa

    from segment_pipeline.model.arrow import from_numpy

    hashes = workspace.db.sql(query).fetchnumpy()["h"]
    hashes.sort()
    again = hashes[over:][hashes[over:] == hashes[:-over]]
    if not len(again):
        return None
    batch = pa.record_batch([from_numpy(again)], ["h"])
    with workspace.scanning(batch.schema, iter([batch])) as stream:
        return f"FROM {parquet(workspace.write('hashes', f'FROM {stream}')[0])}"
