"""Work on a list that needs no source: suppressions, repairs, a delivery that waited, and emptying."""

from dataclasses import replace

from segment_pipeline.delivery import owed
from segment_pipeline.delivery.blocking import Blocking
from segment_pipeline.delivery.finding import is_foreign
from segment_pipeline.delivery.guards import WAITING
from segment_pipeline.delivery.manifest import manifests
from segment_pipeline.delivery.naming import retire_command
from segment_pipeline.delivery.plan import Plan
from segment_pipeline.delivery.retry import retrying
from segment_pipeline.delivery.tracked import TrackedList
from segment_pipeline.members.supply import Supply
from segment_pipeline.model.platform import Platform, RemoteList
from segment_pipeline.model.problem import Problem, ProblemError, TransientError, problems_of
from segment_pipeline.model.result import Result


def keep_up(tracked: TrackedList, supply: Supply, platform: Platform | None, run: str) -> Result:
    """Takes a settled list. The caller saves the manifest afterwards."""
    manifest, result = tracked.manifest, tracked.manifest.blank_result()
    blocking = Blocking(tracked, supply, platform)
    plan = Plan()
    if blocking.has_changed or (manifest.repair_due and platform and not manifest.waiting):
        plan = blocking.plan(replace(blocking.wanted(), mirror=manifest.retiring))
        if plan.steps:
            manifest.plan_afresh()
        manifest.size = max(0, manifest.size - plan.suppressed)
    execution = blocking.execution(result, run)
    if platform and not manifest.gone and any(not step.silent for step in plan.steps):
        try:
            _leave_out_forbidden(tracked, plan, _look_up(tracked, platform))
        except (ProblemError, TransientError) as error:
            # Written down all the same, so that it is sent once the platform answers.
            result.report(*problems_of(error))
            execution.platform = None
    is_due = manifest.repair_due and not (platform and not manifest.waiting)
    if plan.steps:
        execution.carry_out(plan)
    else:
        execution.prove()
        manifest.repair_due = False
        if manifest.owed_removals:
            owed.recount(tracked)
        result.confirmed = manifest.removals_confirmed and result.status != "fail"
    manifest.repair_due |= is_due
    if manifest.gone:
        result.report(owed.gone_problem(manifest))
    elif platform is None and manifest.repair_due:
        result.report(_unreachable(tracked))
    elif result.status != "fail":
        result.report(*owed.problems(manifest))
    return result


def resume(tracked: TrackedList, supply: Supply, platform: Platform) -> None:
    """Send what a delivery wrote down while the platform was setting the list up, if it now is."""
    manifest, delivery = tracked.manifest, tracked.manifest.deliveries[-1]
    delivery = next(
        (each for each in reversed(manifest.deliveries) if WAITING in each.result.problems), delivery
    )
    manifest.polled_at = tracked.tools.clock.now()
    try:
        remote = _look_up(tracked, platform)
        if remote is None:
            raise ProblemError.of(
                "list_gone",
                f"The platform never made the list {manifest.spec.name}.",
                "Label the table `ready` again, or run the activation again.",
            )
    except ProblemError as error:
        manifest.waiting = False
        manifest.gone |= error.has("list_refused")
        manifest.plan_afresh()
        delivery.result.report(*error.problems)
        return
    supply.refresh()
    if not remote.ready or supply.unreadable:
        return
    manifest.waiting, manifest.repair_due = False, True
    blocking = Blocking(tracked, supply, platform)
    plan = blocking.plan(blocking.wanted())
    # The delivery counted these members when it planned them.
    plan.counts.clear()
    for each in manifest.deliveries:
        if WAITING in each.result.problems:
            each.result.problems.remove(WAITING)
            each.through = manifest.next_batch + 1
    replace(blocking.execution(delivery.result, delivery.run), resumes=True).carry_out(plan, delivery)
    for each in manifest.deliveries:
        each.through = delivery.through if not each.answered else each.through
    delivery.has_changed()


def _look_up(tracked: TrackedList, platform: Platform) -> RemoteList | None:
    manifest = tracked.manifest
    remote = retrying(tracked.tools.clock, lambda: platform.find(manifest.spec, manifest.key.list_id))
    manifest.gone = remote is None
    return remote


def _leave_out_forbidden(tracked: TrackedList, plan: Plan, remote: RemoteList | None) -> None:
    """A list that another state has taken over still hears of suppressions, and of nothing else."""
    if remote and is_foreign(tracked.tools.store, remote):
        forbidden = {"add", "remove"}
    else:
        forbidden = {"add"} if remote is None or remote.closed else set()
    for step in [step for step in plan.steps if step.op in forbidden]:
        plan.steps.remove(step)
        plan.counts["repaired" if step.op == "add" else "removed"] -= step.rows


def _unreachable(tracked: TrackedList) -> Problem:
    manifest = tracked.manifest
    return Problem(
        code="unreachable",
        reason=f"No destination leads to the list {manifest.spec.name} in account {manifest.key.account} any "
        "more, so people who must come off it cannot be removed.",
        fix=f"Put destination {manifest.destination} back as it was or, once the list is deleted on the "
        f"platform, run `{retire_command(manifest, manifests(tracked.tools.store))}`.",
    )
