"""When it is worth asking a platform again about a request."""

from datetime import datetime, timedelta

from segment_pipeline.model.clock import is_in_future

_FIRST_ASK = timedelta(minutes=15)
"""Live platforms take half an hour or more, and each question spends quota."""
_FIRST_ASK_OF_STAND_IN = timedelta(seconds=2)
_LAST_ASK = timedelta(hours=1)


def is_time_to_ask(now: datetime, sent_at: datetime, polled_at: datetime | None, endpoint: str) -> bool:
    """Less often the older the request is. The endpoint is empty for the live platform."""
    if is_in_future(polled_at or sent_at, now):
        return True
    if polled_at and is_in_future(sent_at, now):
        # A wrong clock dated the request, so its age is unknown.
        return now >= polled_at + _LAST_ASK
    pause = min(max((now - sent_at) / 3, _FIRST_ASK_OF_STAND_IN if endpoint else _FIRST_ASK), _LAST_ASK)
    return now >= max(sent_at, polled_at or sent_at) + pause
