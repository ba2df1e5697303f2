"""Asks the platform about each open request of a list, and decides when to stop waiting for one."""

import threading
from datetime import timedelta
from functools import cached_property

from segment_pipeline.delivery.manifest import OpenBatch
from segment_pipeline.delivery.retry import retrying
from segment_pipeline.delivery.tracked import TrackedList
from segment_pipeline.delivery.workers import workers
from segment_pipeline.model.platform import Outcome, Platform, Reason
from segment_pipeline.model.problem import Problem, ProblemError, TransientError, problems_of

_NO_ANSWER = Outcome("failed", (Reason("it gave no result in time", None, permanent=False),))
_NO_STATUS = Outcome("failed", (Reason("its status could not be read in time", None, permanent=False),))

_MOST_FAILURES_IN_A_ROW = 3
"""So many look like an outage, and asking about the other requests would only spend quota."""
_REFUSAL_CODES = ("request_refused", "platform_refused")
"""The platform was reached, accepted the credentials, and turned down this one call."""
_PATIENCE_WHILE_UP = timedelta(days=1)
_PATIENCE_WHILE_DOWN = timedelta(days=7)


class Poller:
    """One round of status calls for a list whose lease is held."""

    def __init__(self, tracked: TrackedList, platform: Platform) -> None:
        self._tracked, self._platform, self._now = tracked, platform, tracked.tools.clock.now()
        self._outcomes: dict[int, Outcome] = {}
        self._errors: dict[int, Exception] = {}
        self._failures_in_a_row = 0
        self._is_over_quota = False
        self._lock = threading.Lock()

    @property
    def warning(self) -> Problem | None:
        """Why some request could not be asked about."""
        for error in self._errors.values():
            return problems_of(error)[0].model_copy(update={"severity": "warning"})
        return None

    def final_outcomes(self) -> list[tuple[OpenBatch, Outcome]]:
        """The requests that the platform has finished or that have expired, oldest first."""
        manifest, pending = self._tracked.manifest, self._tracked.manifest.pending
        # Those whose status calls keep failing go last, so that they cannot use up another's turn.
        queue = sorted(pending, key=lambda batch: (batch.failed_polls, -batch.number))
        with workers(self._platform.traits.concurrency) as pool:
            for done, _ in enumerate(pool.map(self._ask, queue), 1):
                self._tracked.tools.progress(f"Collecting results for {manifest.spec.name}", done, len(queue))
        return [(batch, outcome) for batch in pending if (outcome := self._final_outcome(batch))]

    def _ask(self, batch: OpenBatch) -> None:
        manifest, request_id = self._tracked.manifest, batch.request_id
        if request_id is None or self._is_over_quota or self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            return
        try:
            outcome = retrying(
                self._tracked.tools.clock,
                lambda: self._platform.poll(manifest.spec, manifest.key.list_id, request_id),
                attempts=2,
            )
        except Exception as error:
            with self._lock:
                self._errors[batch.number] = error
                self._failures_in_a_row += 1
                self._is_over_quota |= isinstance(error, TransientError) and error.wait_seconds > 0
        else:
            with self._lock:
                self._outcomes[batch.number] = outcome
                self._failures_in_a_row = 0

    def _final_outcome(self, batch: OpenBatch) -> Outcome | None:
        outcome = self._outcomes.get(batch.number)
        if outcome:
            batch.failed_polls, batch.unheard_since = 0, None
            if outcome.state != "pending":
                return outcome
        else:
            batch.failed_polls += batch.number in self._errors
            batch.unheard_since = batch.unheard_since or self._now
        is_overdue = batch.deadline is not None and batch.deadline <= self._now
        if not is_overdue or not (outcome or self._is_hopeless(batch)):
            return None
        # The platform never said that it is done with the request, so only the deadline closes it.
        batch.timed_out = True
        return _NO_ANSWER if outcome else _NO_STATUS

    def _is_hopeless(self, batch: OpenBatch) -> bool:
        """Whether to give up on an overdue request with no status. After an outage it may yet give one."""
        unheard_for = self._now - (batch.unheard_since or self._now)
        if unheard_for >= _PATIENCE_WHILE_DOWN:
            return True
        error = self._errors.get(batch.number)
        if error is None or self._is_over_quota:
            return False
        if isinstance(error, ProblemError) and any(error.has(code) for code in _REFUSAL_CODES):
            return True
        if self._outcomes:
            return batch.failed_polls > 1
        return unheard_for >= _PATIENCE_WHILE_UP and self._is_platform_up

    @cached_property
    def _is_platform_up(self) -> bool:
        manifest = self._tracked.manifest
        try:
            self._platform.find(manifest.spec, manifest.key.list_id)
        except (ProblemError, TransientError):
            return False
        return True
