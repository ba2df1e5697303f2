"""Bulk work on a snapshot that is being published: leaving people's details out, and sizing its segments."""

from dataclasses import replace

from segment_pipeline.model.deletions import Deletions
from segment_pipeline.model.ids import is_contact
from segment_pipeline.model.problem import Problem, ProblemError
from segment_pipeline.segments.snapshot import WORD_BITS, Snapshot, content_version, word_columns
from segment_pipeline.storage.workspace import Workspace, parquet


def refuse_contact_ids(workspace: Workspace, snapshot: Snapshot) -> None:
    if count := workspace.count(f"{parquet(snapshot.path)} WHERE {is_contact('id')}"):
        raise ProblemError(
            Problem(
                code="contact_ids",
                count=count,
                reason=f"{snapshot.name} is not published: its IDs would be stored as they are, and they "
                f"include email addresses or phone numbers ({count:,} in all).",
                fix="Use a customer number as `ID`, or a digest such as sha256(lower(email)), here and in "
                "the identity table. Sending the table to a destination works as it is.",
            )
        )


def deleted_in(workspace: Workspace, snapshot: Snapshot, deletions: Deletions) -> str | None:
    """A relation of the deleted `id`s that a snapshot holds. None if there are none."""
    rows = parquet(snapshot.path)
    among = deletions.among(f"(SELECT {'DISTINCT ' if snapshot.kind == 'audience' else ''}id FROM {rows})")
    if among is None:
        return None
    deleted = workspace.table("deleted", f"SELECT DISTINCT id FROM {among}")
    return deleted if workspace.count(deleted) else None


def without_deleted(workspace: Workspace, snapshot: Snapshot, deleted: str | None) -> Snapshot:
    """The snapshot as if the table had never held the people whom `deleted_in` gave."""
    if deleted is None:
        return snapshot
    rows, people = parquet(snapshot.path), workspace.count(deleted)
    path, _ = workspace.write("snapshot", f"SELECT * FROM {rows} ANTI JOIN {deleted} USING (id)")
    return replace(
        snapshot,
        path=path,
        rows=int(workspace.value(f"SELECT coalesce(sum(source_rows), 0) FROM {parquet(path)}")),
        members=snapshot.members - people,
        version=content_version(workspace, path, snapshot.columns),
    )


def segment_sizes(snapshot: Snapshot) -> list[int]:
    """How many people each segment of a regular table holds."""
    if snapshot.kind != "regular":
        return []
    import numpy as np
    import pyarrow.parquet as pq

    words = word_columns(len(snapshot.columns))
    sizes = np.zeros((len(words), WORD_BITS), np.int64)
    masks = 1 << np.arange(8, dtype=np.uint8)
    with pq.ParquetFile(snapshot.path, pre_buffer=False) as file:
        for batch in file.iter_batches(batch_size=1 << 17, columns=words, use_threads=False):
            for word, column in enumerate(batch.columns):
                octets = np.frombuffer(column.buffers()[1], np.uint8, len(column) * 4, column.offset * 4)
                planes = np.ascontiguousarray(octets.reshape(-1, 4).T)
                sizes[word] += [np.count_nonzero(plane & mask) for plane in planes for mask in masks]
    return [int(size) for size in sizes.ravel()[: len(snapshot.columns)]]
