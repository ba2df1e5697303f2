"""Sends planned batches in parallel, and notes in each what happened to it."""

import threading
from collections import Counter
from concurrent.futures import wait
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, cast

from segment_pipeline.delivery.manifest import OpenBatch
from segment_pipeline.delivery.retry import retrying
from segment_pipeline.delivery.tracked import TrackedList
from segment_pipeline.delivery.workers import workers
from segment_pipeline.model.identifiers import ConsentCode
from segment_pipeline.model.platform import DEADLINE, Batch, Platform, Receipt
from segment_pipeline.model.problem import Problem, ProblemError, TransientError, problems_of
from segment_pipeline.storage.workspace import parquet

if TYPE_CHECKING:
    from segment_pipeline.delivery.plan import Step


@dataclass
class Sender:
    """Stops at the first batch that cannot be sent, since the rest would fare no better."""

    tracked: TrackedList
    platform: Platform
    total: int
    error: BaseException | None = None
    reasons: Counter[str] = field(default_factory=Counter)
    """Why members were not added."""
    removal_reasons: Counter[str] = field(default_factory=Counter)
    """Why members were not removed."""
    attempted: set[int] = field(default_factory=set)
    _done: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def send(self, step: "Step", batches: list[OpenBatch]) -> list[int]:
        """Gives the positions in the step's file of the members that were refused."""
        from segment_pipeline.delivery.batches import read_batches

        manifest, traits = self.tracked.manifest, self.platform.traits
        refused: list[int] = []
        reasons = self.reasons if step.op == "add" else self.removal_reasons
        # Bounds how many batches are in memory.
        slots = threading.Semaphore(traits.concurrency)

        def work(start: int, record: OpenBatch, batch: Batch) -> None:
            try:
                receipt = self._send(record, batch)
                with self._lock:
                    refused.extend(start + position for position in receipt.refused)
                    reasons.update(receipt.refused.values())
                    self._done += record.members
                    self.tracked.tools.progress(f"Sending to {manifest.spec.name}", self._done, self.total)
            except BaseException as error:
                self.error = self.error or error
            finally:
                slots.release()

        try:
            with workers(traits.concurrency) as pool:
                sent = []
                contents = read_batches(step, traits.batch_size, self._has_attributes(step))
                for at, (record, (ids, attributes)) in enumerate(zip(batches, contents, strict=True)):
                    slots.acquire()
                    if self.error:
                        break
                    batch = Batch(
                        op="remove" if step.op == "erase" else step.op,
                        ids=ids,
                        consent=cast(ConsentCode, step.consent),
                        attributes=attributes,
                        life_span_days=manifest.life_span_days,
                        label=f"{record.delivery}-{record.number}",
                    )
                    sent.append(pool.submit(work, at * traits.batch_size, record, batch))
                wait(sent)
        except BaseException as error:
            # Requests in flight have been left to finish, so that a stop loses no request ID.
            self.error = error
        return refused

    def _has_attributes(self, step: "Step") -> bool:
        if step.op != "add" or not self.platform.traits.takes_attributes:
            return False
        return bool(self.tracked.workspace.count(f"{parquet(step.path)} WHERE length(payload) > 2"))

    def _send(self, record: OpenBatch, batch: Batch) -> Receipt:
        manifest, clock = self.tracked.manifest, self.tracked.tools.clock

        def attempt() -> Receipt:
            if self.error:
                raise _StoppedError
            try:
                return self.platform.send(manifest.spec, manifest.key.list_id, batch)
            except ProblemError:
                raise
            except BaseException as error:
                record.retried |= not isinstance(error, TransientError) or error.unclear
                raise

        self.attempted.add(record.number)
        try:
            receipt = retrying(clock, attempt)
            record.request_id = receipt.request_id
            return receipt
        finally:
            record.deadline = clock.now() + DEADLINE
            if record.request_id is None:
                record.state = "bad" if record.retried else "unsent"


class _StoppedError(Exception):
    """Another batch failed, or the run was asked to stop."""


def send_clear(tracked: TrackedList, platform: Platform) -> Problem | None:
    """Drop the members that this project never sent. After a failure it is tried with the next results."""
    manifest, clock = tracked.manifest, tracked.tools.clock
    before = datetime.fromtimestamp(manifest.clear_before or 0, UTC)
    try:
        request_id = retrying(clock, lambda: platform.clear(manifest.spec, manifest.key.list_id, before))
    except (ProblemError, TransientError) as error:
        return problems_of(error)[0]
    number, delivery = manifest.next_batch, manifest.deliveries[-1]
    manifest.batches.append(
        OpenBatch(
            number=number,
            op="clear",
            members=0,
            delivery=delivery.id,
            request_id=request_id,
            deadline=clock.now() + DEADLINE,
        )
    )
    manifest.next_batch = delivery.through = number + 1
    manifest.clear_before, manifest.clear_ready = None, False
    return None
