"""Keeps one run with a wrong clock from doing lasting harm to a list.

A run cannot tell whether its own clock is right. So what cannot be undone, dropping a lapsed member or
closing an unanswered request, waits for a later run to agree. Times that turn out to lie in the future
are pulled back, so that nothing waits for them.
"""

from datetime import datetime, timedelta

from segment_pipeline.delivery.manifest import Manifest
from segment_pipeline.model.clock import is_in_future
from segment_pipeline.model.platform import DEADLINE

_AGREEMENT = timedelta(days=1)
"""Two runs this far apart are taken not to share one fault of the clock."""
_LEAP = timedelta(days=3)
"""A longer gap between two runs may be a clock that jumped ahead."""


def note_time(manifest: Manifest, now: datetime) -> None:
    """Compare this run's time with the last one's. It comes before any other work on the list."""
    record, last = manifest.clock, manifest.last_seen_at or now
    if is_in_future(last, now):
        _pull_back(manifest, now)
    elif now - last > _LEAP:
        record.leapt_at = now
    if record.set_back_at:
        # If the clock was behind, the rows sent meanwhile look older than they are. All were sent by now.
        record.keep_lapsed_until = now + timedelta(days=manifest.life_span_days) + DEADLINE
        if now - record.set_back_at >= _AGREEMENT:
            record.set_back_at = None
    record.seen_at = now


def extend_deadlines(manifest: Manifest, now: datetime) -> None:
    """Keep a request open once more if only the time would close it, and the clock has just leapt.

    Its members are still sent again at once. Staying open means that whatever it may overtake is repaired.
    """
    leapt_at = manifest.clock.leapt_at
    if leapt_at is None or now - leapt_at >= _AGREEMENT:
        return
    for batch in manifest.batches:
        if batch.has_lost_attempt and batch.is_closed(now) and not batch.extended:
            batch.deadline, batch.extended = now + DEADLINE, True


def agreed_time(manifest: Manifest, now: datetime) -> int:
    """The epoch second that this run and an earlier one agree has passed, or 0. This run is noted."""
    record = manifest.clock
    earlier = record.lapses_seen_at
    if earlier and now - earlier < _AGREEMENT:
        return 0
    record.lapses_seen_at = now
    if earlier is None or earlier < (record.keep_lapsed_until or earlier):
        return 0
    return int(earlier.timestamp())


def next_agreement(manifest: Manifest, now: datetime) -> datetime:
    """When a run could next agree that members have lapsed."""
    record = manifest.clock
    return max(record.lapses_seen_at or now, record.keep_lapsed_until or now - _AGREEMENT) + _AGREEMENT


def _pull_back(manifest: Manifest, now: datetime) -> None:
    record = manifest.clock
    record.set_back_at, record.leapt_at, record.lapses_seen_at = now, None, None
    manifest.polled_at = None
    for delivery in manifest.deliveries:
        delivery.started_at = min(delivery.started_at, now)
        delivery.finished_at = delivery.finished_at and min(delivery.finished_at, now)
    for batch in manifest.batches:
        batch.unheard_since = None
        # Should this clock be the wrong one, its return is a leap, which extends the deadline again.
        if batch.deadline and batch.deadline > now + DEADLINE + _LEAP:
            batch.deadline, batch.extended = now + DEADLINE, False
    if manifest.clear_before and manifest.clear_before > now.timestamp():
        # A clear of everyone sent before a future time would empty the list.
        manifest.clear_before, manifest.clear_ready = int(now.timestamp()), False
    # The wrong clock may have passed over repairs as lapsed, and put off the next renewal.
    manifest.compact_at = now
    manifest.plan_afresh()
