"""What has happened, for a front end that was not there: finished runs, and platforms' later answers."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal

from segment_pipeline.model.clock import latest_believable
from segment_pipeline.model.result import Result
from segment_pipeline.project import Project
from segment_pipeline.storage.documents import Document, Versioned, load_each
from segment_pipeline.storage.store import Store

_FOLDER = "events/"
_KEPT_FOR = timedelta(days=14)
_READ_AGAIN = timedelta(hours=1)
"""Events of this long ago may have been written since the clock was put right."""

Kind = Literal["run", "answer"]


class Event(Versioned):
    id: str
    """Sorts by time."""
    at: datetime
    run: str
    kind: Kind
    dagster: bool
    results: list[Result]


def record_event(project: Project, kind: Kind, run: str, results: Sequence[Result], *, dagster: bool) -> None:
    now = project.clock.now()
    event_id = f"{_stamp(now)}-{secrets.token_hex(4)}"
    event = Event(id=event_id, at=now, run=run, kind=kind, dagster=dagster, results=list(results))
    Document(project.store, f"{_FOLDER}{event_id}.json", Event).save(event)


def events(store: Store, after: str = "") -> list[Event]:
    names = [entry.name for entry in store.entries(_FOLDER) if entry.name > f"{_FOLDER}{after}.json"]
    # One that cannot be read must not hide those that follow it.
    readable, _ = load_each(Document(store, name, Event) for name in names)
    return readable


def believable_cursor(cursor: str, now: datetime) -> str:
    """A reader's position among the events, moved back if a wrong clock left it in the future."""
    if cursor > _stamp(latest_believable(now)):
        return _stamp(now - _READ_AGAIN)
    return cursor


def drop_old_events(project: Project) -> None:
    """Those from the future go too, or they would pass for news when their time came."""
    now = project.clock.now()
    oldest = f"{_FOLDER}{_stamp(now - _KEPT_FOR)}"
    newest = f"{_FOLDER}{_stamp(now + timedelta(days=1))}"
    for entry in project.store.entries(_FOLDER):
        if not oldest <= entry.name <= newest:
            project.store.delete(entry.name)


def _stamp(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y%m%dT%H%M%S%f}"
