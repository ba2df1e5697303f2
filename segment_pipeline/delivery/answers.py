"""Passes the platform's answers about open requests to the runs that wait for them."""

from segment_pipeline.delivery.manifest import Delivery, Manifest, OpenBatch
from segment_pipeline.delivery.polling import Poller
from segment_pipeline.delivery.tracked import TrackedList
from segment_pipeline.model.platform import DEADLINE, Outcome, Platform, Reason
from segment_pipeline.model.problem import Problem

INTERRUPTED = Problem(
    code="interrupted",
    reason="The run was stopped before it finished.",
    fix="Label the table `ready` again, or run the activation again. Nothing is lost.",
)


def collect(tracked: TrackedList, platform: Platform) -> Problem | None:
    """Ask once about each pending request. Gives a warning if the platform could not be asked."""
    manifest = tracked.manifest
    if not manifest.pending or manifest.key in tracked.tools.asked:
        return None
    tracked.tools.asked.add(manifest.key)
    manifest.polled_at = tracked.tools.clock.now()
    poller = Poller(tracked, platform)
    for batch, outcome in poller.final_outcomes():
        _answer(manifest, batch, outcome)
    return poller.warning


def note_dead_writer(tracked: TrackedList) -> None:
    """Work that was planned and never recorded may have been sent at any time until now."""
    manifest, now = tracked.manifest, tracked.tools.clock.now()
    for batch in manifest.batches:
        if batch.deadline is None:
            batch.state, batch.deadline = "bad", now + DEADLINE
    for delivery in manifest.deliveries:
        if delivery.finished_at is None:
            delivery.finished_at, delivery.answered = now, True
            delivery.result.report(INTERRUPTED)


def confirm(manifest: Manifest) -> None:
    """Mark the deliveries that have heard all they were waiting for."""
    if manifest.waiting or manifest.clear_ready:
        return
    oldest = min((batch.number for batch in manifest.pending), default=manifest.next_batch)
    for delivery in manifest.deliveries:
        if delivery.finished_at and not delivery.answered and delivery.through <= oldest:
            result = delivery.result
            in_doubt = any(problem.code == "earlier_request_failed" for problem in result.problems)
            result.confirmed = result.status != "fail" and not in_doubt and not manifest.gone
            delivery.answered = True
            delivery.has_changed()


def _answer(manifest: Manifest, batch: OpenBatch, outcome: Outcome) -> None:
    # A platform does not say whom it left out, and whoever a removal leaves out is still on the list.
    is_good = outcome.good if batch.op == "add" else outcome.state == "success"
    batch.state = "good" if is_good else "bad"
    manifest.match_rate = outcome.match_rate or manifest.match_rate
    for delivery in manifest.deliveries:
        if delivery.id == batch.delivery:
            delivery.result.match_rate = outcome.match_rate or delivery.result.match_rate
            if outcome.state != "success":
                _tell(delivery, batch, outcome)
        elif not is_good and not delivery.answered and batch.number < delivery.through:
            delivery.result.report(
                Problem(
                    code="earlier_request_failed",
                    severity="warning",
                    reason="The platform failed a request of an earlier run, so the list is not yet right.",
                    fix="Run it again, which sends that request's members.",
                )
            )


def _tell(delivery: Delivery, batch: OpenBatch, outcome: Outcome) -> None:
    """One problem for each reason, however many requests give it."""
    result, is_good = delivery.result, batch.state == "good"
    # Such a list may be an orphan, with no table or activation to run.
    again = (
        "Run `segment-pipeline forget` again, or `retire --empty` if the list is being retired."
        if result.step == "forget"
        else "Label the table `ready` again, or run the activation, to send those members again."
    )
    for reason in outcome.reasons or (Reason("it gave no reason", None, permanent=False),):
        count = reason.count if reason.count is not None else batch.members
        what = "did not take some members" if is_good else "accepted a request and later failed it"
        problem = Problem(
            code="platform_refused" if is_good else "platform_failed",
            severity="warning" if is_good else "error",
            count=count,
            reason=f"For the list {result.list_name}, the platform {what}: {reason.text.rstrip('.')}.",
            fix="They are not sent again until they change." if is_good else again,
        )
        for same in [each for each in result.problems if each.reason == problem.reason]:
            result.problems.remove(same)
            problem = problem.model_copy(update={"count": count + (same.count or 0)})
        result.report(problem)
    if not is_good:
        delivery.has_changed()
