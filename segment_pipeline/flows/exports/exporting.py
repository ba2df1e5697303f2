"""The `files` destination: a source's rows, after suppression, consent and holdout, as one file."""

from __future__ import annotations

from typing import TYPE_CHECKING

from segment_pipeline.config.destinations import FilesDestination
from segment_pipeline.delivery import holds
from segment_pipeline.flows.exports.erasing import note_replacing
from segment_pipeline.flows.exports.holdout import save_holdout
from segment_pipeline.flows.exports.places import check_free, place_of
from segment_pipeline.flows.exports.register import Exported, Register, editing
from segment_pipeline.flows.reporting import try_writing
from segment_pipeline.model.problem import ProblemError
from segment_pipeline.model.result import Result

if TYPE_CHECKING:
    from segment_pipeline.flows.session import Session
    from segment_pipeline.members.source import OpenSource
    from segment_pipeline.model.activation import Activation
    from segment_pipeline.project import Project


def export(
    session: Session, activation: Activation, source: OpenSource, *, allow_shrink: bool = False
) -> Result:
    from segment_pipeline.flows.exports.draft import Draft

    if allow_shrink:
        session.supply.accept_consent_columns()
    project, suppressions = session.project, session.suppressions()
    destination = project.config.destinations[activation.destination]
    assert isinstance(destination, FilesDestination)
    if activation.settings.mode == "remove":
        raise ProblemError.of(
            "bad_mode", "A file has no members to remove.", "Leave `mode` out for a `files` destination."
        )
    if session.supply.unreadable:
        raise ProblemError(*session.supply.unreadable)

    result = activation.blank_result()
    result.confirmed = not project.is_dry_run
    register = Register(project.store)
    unread = source.unread(register.contents.parts_read.get(activation.name, []))
    if not (unread.parts or unread.ids):
        return result
    place = place_of(activation, destination, unread, project.clock.now())
    check_free(project, register, activation, place)
    # Before the rows are judged, so that a deletion learned from them has the file looked at again.
    purged = suppressions.version
    draft = Draft(session, activation, unread)
    members, folder = draft.members, project.open_store(place.folder)
    result.list_id = f"{folder.location}/{place.name}"
    result.rows, result.members, result.skipped = members.rows, members.count, members.skipped
    before = [] if allow_shrink else register.contents.columns_read.get(activation.name, [])
    if gone := holds.lost_columns(before, members, once=source.once) + session.supply.gone_consent_columns:
        result.confirmed = False
        holds.hold(result, holds.column_hold(activation, gone, is_export=True))
        return result.report(*draft.warnings())
    result.added = members.count
    lifts = filter(None, [members.mass_lift])
    if result.report(*members.problems).status == "fail" or project.is_dry_run:
        return result.report(*draft.warnings(), *lifts)

    if draft.verdicts.deleted:
        suppressions.learn(draft.verdicts.deleted)
    file, index = draft.write(destination.format)
    exported = Exported(
        place=place,
        format=destination.format,
        activation=activation.name,
        destination=activation.destination,
        list_name=activation.list_name,
        columns=(*draft.output.columns, *draft.output.strings),
        slots=draft.slots,
        purged=purged,
        concealed=True,
        by_values=True,
    )
    with editing(project.store) as register:
        check_free(project, register, activation, place)
        note_replacing(session, register, place)
        if members.rows:
            register.contents.columns_read[activation.name] = list(members.columns)
        register.publish(folder, exported, file, index)
        if source.once:
            register.contents.parts_read[activation.name] = list(source.parts)
            register.save()
    if activation.settings.holdout:
        result.report(*try_writing(lambda: save_holdout(session, activation, members.compared)))
    return result.report(*draft.warnings(), *lifts)


def has_exports(project: Project) -> bool:
    return bool(Register(project.store).contents.files)
