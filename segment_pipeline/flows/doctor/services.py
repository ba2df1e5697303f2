"""Whether the state, the warehouse, the mail server and the destinations can be used."""

import uuid
from collections.abc import Iterator

from segment_pipeline.config.destinations import FilesDestination
from segment_pipeline.delivery.manifest import read_manifests
from segment_pipeline.flows.damaged_lists import lists_with_damaged_files, unreadable_lists
from segment_pipeline.flows.notices import mail_server
from segment_pipeline.flows.notices.outbox import Outbox
from segment_pipeline.model.problem import Problem, ProblemError
from segment_pipeline.project import Project
from segment_pipeline.storage.locations import diagnose_store
from segment_pipeline.storage.store import Store


def of_state(project: Project) -> Iterator[Problem]:
    yield from diagnose_store(project.store)


def of_lists(project: Project) -> Iterator[Problem]:
    readable, unreadable = read_manifests(project.store)
    damaged = unreadable_lists(project, unreadable)
    damaged += lists_with_damaged_files(project, readable, download=True)
    yield from (each.problem for each in damaged)


def of_email(project: Project) -> Iterator[Problem]:
    notifications = project.config.notifications
    if notifications.smtp is None:
        yield Problem(
            code="no_smtp",
            severity="info",
            reason=f"Emails are not sent, but saved in {project.store.location}/mail.",
            fix="To have them sent, set `to` and `smtp` under `notifications:`.",
        )
        return
    if not notifications.to:
        yield Problem(
            code="no_recipients",
            severity="warning",
            reason="No one is mailed about a table or a list that has no `notify` of its own.",
            fix="Set `to` under `notifications:`.",
        )
    with mail_server.connected(notifications.smtp):
        pass
    yield from Outbox(project).problems()


def of_destination(project: Project, key: str) -> list[Problem]:
    if isinstance(destination := project.config.destinations[key], FilesDestination):
        _try_writing(project.open_store(destination.path))
        return []
    return project.platform(key).diagnose()


def _try_writing(store: Store) -> None:
    try:
        store.swap(probe := f".{uuid.uuid4().hex}.probe", b"", None)
        store.delete(probe)
    except OSError as error:
        raise ProblemError.of(
            "not_writable",
            f"Writing to {store.location} failed: {error.strerror}.",
            "Check `path`, and the folder's permissions and free space.",
        ) from None
