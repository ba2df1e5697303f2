"""Erases deleted people from exported files, holdout tables and published tables."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from segment_pipeline.flows.exports.erasing import erase_from_file
from segment_pipeline.flows.exports.erasure_log import Target
from segment_pipeline.flows.exports.holdout import purge_holdout
from segment_pipeline.flows.exports.proof import (
    file_target,
    holdout_target,
    note_not_erased,
    note_published,
    published_target,
    write_stored_proof,
)
from segment_pipeline.flows.exports.register import Contents, Place, Register, editing
from segment_pipeline.flows.reporting import try_writing
from segment_pipeline.model.problem import Problem, ProblemError, TransientError, problems_of
from segment_pipeline.model.spelling import listed

if TYPE_CHECKING:
    from segment_pipeline.flows.session import Session


def purge_exports(session: Session) -> list[Problem]:
    """Notes what was rewritten, and writes the proof of it.

    Whatever still holds someone is an error, published tables included, and the next call tries again.
    """
    project, suppressions = session.project, session.suppressions()
    if project.is_dry_run or not suppressions.record.deletions:
        return []
    problems = purge_published(session)
    try:
        if any(_stale(Register(project.store).contents, suppressions.version)):
            with editing(project.store) as register:
                problems += _purge_register(session, register, suppressions.version)
    except Exception as error:
        problems.append(_not_erased("Exports and holdout tables", problems_of(error)[0]))
    return [*problems, *try_writing(lambda: write_stored_proof(session))]


def purge_published(session: Session) -> list[Problem]:
    """Erase deleted people from the published tables, and give a problem for each that may still hold any."""
    is_real = not session.project.is_dry_run
    try:
        failures = session.catalog.purge(
            session.workspace,
            session.supply.suppressions(),
            (lambda table, deleted: note_published(session, table, deleted)) if is_real else None,
        )
    except Exception as error:
        return [_not_erased("The published tables", problems_of(error)[0])]
    for table, cause in failures if is_real else ():
        _note_failure(session, published_target(table.name), table.version, cause)
    return [_not_erased(table.name, cause) for table, cause in failures]


def _purge_register(session: Session, register: Register, version: str) -> list[Problem]:
    places, tables = _stale(register.contents, version)
    problems, rewritten = [], []
    for place in places:
        name, exported = f"{place.folder}/{place.name}", register.at(place)[0]
        try:
            if erase_from_file(session, register, place):
                rewritten.append(name)
        except Exception as error:
            cause = problems_of(error)[0]
            problems.append(_not_erased(name, cause))
            _note_failure(session, file_target(session.project, exported), exported.digest, cause)
    for table in tables:
        holdout = register.contents.holdouts[table]
        try:
            if purge_holdout(session, register, table):
                rewritten.append(table)
        except Exception as error:
            cause = problems_of(error)[0]
            problems.append(_not_erased(table, cause))
            _note_failure(session, holdout_target(table, holdout), holdout.index, cause)
    register.save()
    if rewritten:
        reason = f"Deleted people were erased from {listed(rewritten)}."
        problems.append(Problem(code="erased", severity="info", count=len(rewritten), reason=reason))
    return problems


def _stale(contents: Contents, version: str) -> tuple[list[Place], list[str]]:
    places = dict.fromkeys(each.place for each in contents.files if each.purged != version)
    return list(places), [table for table, each in contents.holdouts.items() if each.purged != version]


def _note_failure(session: Session, target: Target, content: str, cause: Problem) -> None:
    # The failure itself is reported, and the next attempt logs it again.
    with suppress(ProblemError, TransientError, OSError):
        note_not_erased(session, target, content, cause)


def _not_erased(name: str, cause: Problem) -> Problem:
    reason = f"{name} may still hold deleted people. {cause.reason}"
    return Problem(code="not_erased", reason=reason, fix=cause.fix)
