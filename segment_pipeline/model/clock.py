"""Time, as something that a rehearsal or a test can move."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from segment_pipeline.model.problem import TransientError

_stopping = threading.Event()
_MOST_SKEW = timedelta(minutes=10)
"""Machines that share a state may disagree on the time by this much."""


def is_in_future(moment: datetime, now: datetime) -> bool:
    """Whether a time at which something happened shows that a clock was wrong, then or now."""
    return moment > latest_believable(now)


def latest_believable(now: datetime) -> datetime:
    """The last time that is not `is_in_future`."""
    return now + _MOST_SKEW


class Clock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    def sleep(self, seconds: float) -> None:
        if seconds > 0 and _stopping.wait(seconds):
            raise TransientError("The run was stopped while it waited", unclear=False)


@contextmanager
def cutting_sleeps_short() -> Iterator[None]:
    """Pass a Ctrl-C on to other threads, which may be waiting an hour for a quota."""
    _stopping.set()
    try:
        yield
    finally:
        _stopping.clear()
