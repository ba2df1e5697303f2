"""Finds the rows that an activation's `source:` names."""

from __future__ import annotations

from typing import TYPE_CHECKING

from segment_pipeline.members.source import OpenSource
from segment_pipeline.model.activation import Activation
from segment_pipeline.model.problem import ProblemError
from segment_pipeline.model.tables import split_name
from segment_pipeline.profiles.audiences import Audiences
from segment_pipeline.profiles.catalog import Catalog
from segment_pipeline.profiles.published import stable_id
from segment_pipeline.project import Project
from segment_pipeline.segments.snapshot import Snapshot
from segment_pipeline.storage.documents import fingerprint
from segment_pipeline.storage.workspace import parquet

if TYPE_CHECKING:
    from segment_pipeline.flows.session import Session


def open_source(session: Session, activation: Activation, snapshot: Snapshot | None = None) -> OpenSource:
    """A segment table comes as the `snapshot` that passed its rules."""
    if snapshot:
        return _of_snapshot(snapshot)
    if activation.source.segment or activation.source.audience:
        return _of_profiles(session, activation)
    return open_rows(session.project, activation)


def open_rows(project: Project, activation: Activation) -> OpenSource:
    """For a source that is files, a table or a query."""
    source, warehouse = activation.source, project.warehouse
    if source.files:
        return _of_files(project, activation, source.files)
    rows = warehouse.table(source.table) if source.table else warehouse.query(source.query or "")
    name = source.table or f"the query of {activation.name}"
    version = rows.version and fingerprint(source, rows.version)
    return OpenSource(
        name, version, {fingerprint(source): rows}, segment_name=split_name(name)[1] or activation.name
    )


def published_version(project: Project, activation: Activation) -> str | None:
    """Of a segment or an audience. None for any other source, and for one that cannot be evaluated yet."""
    audiences, source = Audiences(Catalog(project.store), project.config.audiences), activation.source
    try:
        if source.segment:
            return audiences.segment_version(source.segment)
        return audiences.audience_version(source.audience) if source.audience else None
    except ProblemError:
        return None


def not_simple(snapshot: Snapshot) -> ProblemError:
    return ProblemError.of(
        "not_simple_table",
        f"{snapshot.name} has columns beside `ID`, and only a table of `ID` alone can be sent.",
        "Save the IDs as a table of their own. Or publish this one with `sendtocustomerprofiles=ready`, "
        f"and give an activation `source: {{segment: {snapshot.name}.COLUMN}}` or an audience.",
    )


def _of_snapshot(snapshot: Snapshot) -> OpenSource:
    if snapshot.kind != "simple":
        raise not_simple(snapshot)
    return OpenSource(
        snapshot.name,
        fingerprint(snapshot.version, snapshot.rows),
        ids=f"(SELECT id, source_rows copies FROM {parquet(snapshot.path)})",
        segment_id=stable_id("segment", snapshot.name),
        segment_name=split_name(snapshot.name)[1],
    )


def _of_profiles(session: Session, activation: Activation) -> OpenSource:
    session.suppressions()
    source, workspace = activation.source, session.workspace
    if source.segment:
        found = session.audiences.segment(workspace, source.segment)
    else:
        found = session.audiences.select(workspace, source.audience or "")
    return OpenSource(
        f"{'segment' if source.segment else 'audience'} {source.segment or source.audience}",
        found.version,
        ids=f"(SELECT id, 1 copies FROM {found.relation})",
        segment_id=found.id,
        segment_name=found.name,
        audience_id=found.id if source.audience else "",
    )


def _of_files(project: Project, activation: Activation, pattern: str) -> OpenSource:
    from segment_pipeline.warehouses.files.sources import file_rows, find_files

    source = activation.source
    read = source.read or ("all" if activation.settings.mode == "mirror" else "new")
    files = find_files(pattern, project.open_store)
    # A drop folder may be empty between files, but a plain path that leads nowhere is a mistake.
    if not files and (read != "new" or not _is_drop_folder(project, pattern)):
        raise ProblemError.of(
            "no_files",
            f"No file matches {pattern}.",
            "Check the path, which is relative to the project's folder, or put the file there.",
        )
    found = [file_rows(file, project.scratch, source.format, source.encoding) for file in files]
    keys = [fingerprint(file.name.removeprefix(f"{project.folder}/"), file.version) for file in files]
    if read == "latest":
        keys, found = keys[-1:], found[-1:]
    parts = dict(zip(keys, found, strict=True))
    return OpenSource(
        pattern, fingerprint(list(parts)), parts, once=read == "new", segment_name=activation.name
    )


def _is_drop_folder(project: Project, pattern: str) -> bool:
    if "://" in pattern:
        return pattern.endswith("/") or "*" in pattern
    folder = pattern.partition("*")[0].rpartition("/")[0] if "*" in pattern else pattern
    return (project.folder / folder).is_dir()
