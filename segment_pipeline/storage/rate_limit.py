"""A sliding-window rate limit that every process on the same state shares."""

import threading
from dataclasses import dataclass

from pydantic import Field

from segment_pipeline.model.clock import Clock, latest_believable
from segment_pipeline.model.platform import LONGEST_WAIT_SECONDS, Quota
from segment_pipeline.model.problem import TransientError
from segment_pipeline.storage.documents import ScratchDocument, Versioned, slug
from segment_pipeline.storage.store import Store

_PERMIT_SECONDS = 2
"""How long reserved permits last. They count against the window until then."""


class _Window(Versioned):
    permits: list[tuple[float, int]] = Field(default_factory=list)
    """The latest time at which each reservation can have been used, and its size."""


@dataclass
class _Reservation:
    lock: threading.Lock
    left: int = 0
    size: int = 0
    until: float = 0


class RateLimit:
    """Permits are reserved in chunks that double while calls are quick, so the store is seldom written."""

    def __init__(self, store: Store, scope: str, clock: Clock) -> None:
        self._store, self._scope, self._clock = store, scope, clock
        self._reservations: dict[Quota, _Reservation] = {}

    def pace(self, quota: Quota) -> None:
        """Block until one more call fits the quota."""
        held = self._reservations.setdefault(quota, _Reservation(threading.Lock()))
        with held.lock:
            if self._clock.now().timestamp() > held.until:
                held.left = 0
            # The first permit counts however long the store took, or a slow one would let no call through.
            while not held.left:
                if (wait := self._reserve(quota, held)) > LONGEST_WAIT_SECONDS:
                    message = f"The quota of {quota.calls:,} calls ({quota.name}) is used up"
                    raise TransientError(message, unclear=False, wait_seconds=wait)
                self._clock.sleep(wait)
            held.left -= 1

    def _reserve(self, quota: Quota, held: _Reservation) -> float:
        """Take permits, or say how long it is until there are any."""
        document = ScratchDocument(self._store, f"quotas/{slug(self._scope, quota.name)}.json", _Window)
        moment = self._clock.now()
        now, latest = moment.timestamp(), latest_believable(moment).timestamp()
        # A few seconds' worth at most, so that what goes unused costs other processes little.
        most = max(1, int(quota.calls * _PERMIT_SECONDS / quota.seconds))
        wanted = min(most, 2 * held.size) if held.size and now <= held.until else 1

        def take(window: _Window | None) -> _Window:
            permits = [each for each in (window or _Window()).permits if each[0] + quota.seconds > now]
            # Calls that a wrong clock dated in the future were made by now at the latest.
            permits = [(now + _PERMIT_SECONDS if at > latest else at, count) for at, count in permits]
            held.size = max(0, min(wanted, quota.calls - sum(count for _, count in permits)))
            if held.size:
                permits.append((now + _PERMIT_SECONDS, held.size))
            return _Window(permits=permits)

        window = document.update(take)
        held.left, held.until = held.size, now + _PERMIT_SECONDS
        return 0 if held.size else min(window.permits)[0] + quota.seconds - now
