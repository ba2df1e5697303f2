"""Writes one exported file again without the people who have been deleted since."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from segment_pipeline.flows.exports.proof import file_target, note_held, note_not_erased
from segment_pipeline.flows.exports.register import Exported, Place, Register
from segment_pipeline.model.problem import Problem, ProblemError
from segment_pipeline.storage.data_files import whole_file
from segment_pipeline.storage.documents import DAMAGED
from segment_pipeline.storage.workspace import parquet

if TYPE_CHECKING:
    from segment_pipeline.flows.exports.index import Screened
    from segment_pipeline.flows.session import Session

_MOVED = Problem(code="unreachable", reason="The file was moved or deleted before it could be rewritten.")


def erase_from_file(session: Session, register: Register, place: Place) -> bool:
    """Whether the file was rewritten. Raises `ProblemError` if it may still hold a deleted person."""
    from segment_pipeline.flows.exports.formats import rewrite_file
    from segment_pipeline.flows.exports.index import erased, kept_lines

    workspace, project, suppressions = session.workspace, session.project, session.supply.suppressions()
    index_by_values(session, register, place)
    changes: dict[str, tuple[str, Screened]] = {}
    for entry in register.at(place):
        index = _index_of(session, entry)
        if index is None:
            _without_index(session, register, entry)
            return False
        if rest := erased(workspace, index, entry.slots, suppressions.blocklist(opt_outs=False)):
            changes[entry.index] = index, rest
        else:
            entry.purged = suppressions.version
    if not changes:
        return False

    file = _fetch(session, place)
    for entry in register.at(place):
        if entry.index in changes:
            note_held(session, file_target(project, entry), entry.digest, changes[entry.index][0])
    if file is None:
        _lose_track(session, register, place, changes)
        return False
    exported = register.identify(place, file)
    if exported.index not in changes:
        return False
    index, rest = changes[exported.index]
    rewritten = rewrite_file(workspace, exported, file, kept_lines(workspace, index, rest, exported.slots))
    exported = exported.model_copy(update={"purged": suppressions.version})
    new_index = workspace.write("index", f"FROM {rest.index}")[0]
    register.publish(project.open_store(place.folder), exported, rewritten, new_index)
    return True


def note_replacing(session: Session, register: Register, place: Place) -> None:
    """Log whom a file holds before a new export replaces it, since that erases them too."""
    project, suppressions = session.project, session.supply.suppressions()
    is_clean = all(each.purged == suppressions.version for each in register.at(place))
    if is_clean or not suppressions.record.deletions:
        return
    index_by_values(session, register, place)
    is_there = any(each.name == place.name for each in project.open_store(place.folder).entries(place.name))
    for entry in register.at(place):
        target, index = file_target(project, entry), _index_of(session, entry)
        if index:
            note_held(session, target, entry.digest, index)
        if not is_there:
            note_not_erased(session, target, entry.digest, _MOVED, "unreachable")
        elif not index:
            note_not_erased(session, target, entry.digest, _damaged(session, entry))


def index_by_values(session: Session, register: Register, place: Place) -> None:
    """Add to an index of release 0.1.0 the people whom only the file's values name."""
    from segment_pipeline.flows.exports.reindexing import reindex

    entries = register.at(place)
    if all(each.by_values for each in entries) or (file := _fetch(session, place)) is None:
        return
    exported = register.find(place, file)
    if exported and not exported.by_values and (index := _index_of(session, exported)):
        reindex(session, register, exported, file, index)


def _lose_track(
    session: Session, register: Register, place: Place, changes: dict[str, tuple[str, Screened]]
) -> None:
    """Keep the index of a file that has gone, so that later deletions of its people are `unreachable` too."""
    workspace, entry = session.workspace, register.at(place)[0]
    note_not_erased(session, file_target(session.project, entry), entry.digest, _MOVED, "unreachable")
    for entry in register.at(place):
        entry.moved = True
        entry.purged = session.supply.suppressions().version
        if entry.index in changes:
            path, count = workspace.write("index", f"FROM {changes[entry.index][1].index}")
            if count:
                # The index no longer fits the file, so the file must not be recognised if it comes back.
                entry.index, entry.digest = register.keep(path), ""
            else:
                register.contents.files.remove(entry)


def _without_index(session: Session, register: Register, entry: Exported) -> None:
    """Nothing can be done for a file whose index is damaged, except to forget it once it has gone."""
    if _fetch(session, entry.place) is not None:
        raise ProblemError(_damaged(session, entry))
    note_not_erased(session, file_target(session.project, entry), entry.digest, _MOVED, "unreachable")
    register.forget(entry.place)


def _damaged(session: Session, entry: Exported) -> Problem:
    return Problem(
        code=DAMAGED,
        reason=f"Its index, {session.project.store.location}/{entry.index}, is missing or cut short.",
        fix=f"Delete the exported file, or run {entry.activation} again.",
    )


def _index_of(session: Session, entry: Exported) -> str | None:
    """None if it is damaged."""
    path = whole_file(session.project.store, entry.index, session.workspace.folder)
    return parquet(path) if path else None


def _fetch(session: Session, place: Place) -> Path | None:
    folder = session.project.open_store(place.folder)
    # Listing clears away a dead writer's draft of the file, which holds the same people.
    folder.entries(place.name)
    try:
        return folder.get(place.name, session.workspace.folder)
    except FileNotFoundError:
        return None
