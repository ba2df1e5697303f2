"""The rows of `suppression_result` for exported files, holdout tables and published tables.

Only deletions get them. An opt-out leaves stored data alone, so there is nothing to prove.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from segment_pipeline.flows.exports.erasure_log import Target, open_log
from segment_pipeline.flows.exports.register import Exported, Holdout, Register
from segment_pipeline.members.suppression_record import suppression_document
from segment_pipeline.model.identifier_sql import digest
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.model.problem import Problem, ProblemError
from segment_pipeline.model.tables import split_name
from segment_pipeline.storage.documents import DAMAGED

if TYPE_CHECKING:
    from segment_pipeline.flows.session import Session
    from segment_pipeline.members.blocklist import Blocklist
    from segment_pipeline.profiles.published import PublishedTable
    from segment_pipeline.project import Project


def file_target(project: Project, exported: Exported) -> Target:
    place = exported.place
    return Target(
        platform="files",
        list_id=f"{project.open_store(place.folder).location}/{place.name}",
        list_name=exported.list_name or PurePosixPath(place.name).stem,
        table_name=exported.activation,
        destination=exported.destination,
    )


def holdout_target(table: str, holdout: Holdout) -> Target:
    dataset, name = split_name(table)
    activation, destination = holdout.owner or (table, "")
    return Target(
        platform="holdout",
        list_id=table,
        list_name=name,
        table_name=activation,
        destination=destination,
        dataset=dataset,
    )


def published_target(name: str) -> Target:
    return Target(platform="profiles", list_id=name, list_name=name, table_name=name)


def note_held(session: Session, target: Target, content: str, index: str) -> None:
    """Log the deletions that name anyone in an index. Call it before the target is rewritten."""
    _note(session, target, content, f"SELECT unnest(ids || aliases) AS id FROM {index}")


def note_published(session: Session, table: PublishedTable, deleted: str) -> None:
    """As `note_held`, for a published table and a relation of the deleted `id`s in it."""
    identifiers = f"SELECT {digest(Kind.SOURCE_ID, 'given.id')} AS id FROM {deleted} given"
    _note(session, published_target(table.name), table.version, identifiers)


def note_not_erased(
    session: Session, target: Target, content: str, cause: Problem, status: str = "failed"
) -> None:
    with _despite_damage(), open_log(session) as log:
        log.not_erased(target, content, status, cause.reason)


def write_stored_proof(session: Session) -> None:
    """Bring `suppression_result` up to date with all stored data. Reads no rows if it already is."""
    project, suppressions = session.project, session.supply.suppressions()
    if project.is_dry_run or not suppressions.record.deletions:
        return
    with open_log(session) as log:
        stored = suppression_document(project.store).load()
        # Otherwise another run knows of newer deletions, and the proof is left to it.
        if stored and stored.deletions_version == suppressions.version:
            log.conclude(_clean_targets(session, suppressions.version))
            log.report()


def _clean_targets(session: Session, version: str) -> dict[Target, str]:
    """The targets that hold no deleted person, each with its content."""
    project, clean = session.project, {}
    with _despite_damage():
        for name, table in session.catalog.tables().items():
            if table.deletions_version == version:
                clean[published_target(name)] = table.version
    with _despite_damage():
        contents = Register(project.store).contents
        stale = {each.place for each in contents.files if each.purged != version}
        for exported in contents.files:
            if exported.place not in stale:
                clean[file_target(project, exported)] = exported.digest
        for name, holdout in contents.holdouts.items():
            if holdout.purged == version:
                clean[holdout_target(name, holdout)] = holdout.index
    return clean


def _note(session: Session, target: Target, content: str, identifiers: str) -> None:
    workspace, deletions = session.workspace, session.supply.suppressions().blocklist(opt_outs=False)
    requests = workspace.table("requests", _requests_naming(deletions, identifiers))
    with _despite_damage(), open_log(session) as log:
        log.found(target, content, requests)


def _requests_naming(deletions: Blocklist, identifiers: str) -> str:
    """For a query of `id`, a query of each `request` that blocks one of them."""
    hits = deletions.hits(f"SELECT 0 AS n, id FROM ({identifiers})")
    return f"SELECT DISTINCT request FROM ({deletions.requests_of(f'SELECT DISTINCT id FROM ({hits})')})"


@contextmanager
def _despite_damage() -> Iterator[None]:
    """Damage to one part of the state must not stop the work on others. `purge_exports` reports it."""
    try:
        yield
    except ProblemError as error:
        if not error.has(DAMAGED):
            raise
