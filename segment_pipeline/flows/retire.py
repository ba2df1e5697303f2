"""Stops tracking a list that nothing feeds any more."""

import uuid
from collections.abc import Sequence
from functools import partial

from segment_pipeline.delivery.manifest import Manifest, read_manifests
from segment_pipeline.delivery.mending import mend, rebuilt_problem
from segment_pipeline.delivery.naming import names_of, retire_command
from segment_pipeline.delivery.settle import settle
from segment_pipeline.delivery.tracked import TrackedList, tracking, untrack
from segment_pipeline.delivery.upkeep import keep_up
from segment_pipeline.flows.damaged_lists import DamagedList, lists_with_damaged_files, unreadable_lists
from segment_pipeline.flows.feeds import is_fed, labels_now
from segment_pipeline.flows.orphans import being_emptied
from segment_pipeline.flows.reporting import report
from segment_pipeline.flows.session import Session
from segment_pipeline.model.problem import Problem, UsageError
from segment_pipeline.model.result import Result
from segment_pipeline.model.spelling import suggest
from segment_pipeline.project import Project
from segment_pipeline.storage.documents import DAMAGED


def retire(session: Session, name: str, *, empty: bool = False) -> list[Result]:
    """`name` is a table's or an activation's, or a list's own name or ID. It must fit one orphan."""
    project = session.project
    readable, unreadable = read_manifests(project.store)
    lost = unreadable_lists(project, unreadable)
    manifest = _orphan_named(project, name, [*readable, *(each.manifest for each in lost)])
    damage = [each for each in lost if each.manifest is manifest]
    damage = damage or lists_with_damaged_files(project, [manifest], download=True)
    was_rebuilt = False
    if damage:
        if damage[0].problem.code != DAMAGED or (empty and not damage[0].is_identified):
            return [damage[0].result()]
        if not empty:
            return [_retire_damaged(project, damage[0])]
        was_rebuilt = mend(session.tools, manifest)
    with tracking(session.tools, manifest.key) as tracked:
        # The wait for the lease may have been for a run that feeds the list again.
        if tracked is None or is_fed(project, tracked.manifest, partial(labels_now, project)):
            raise _not_orphaned(name)
        warnings = [rebuilt_problem(tracked.manifest)] if was_rebuilt else []
        return [_retire(session, tracked, empty).report(*warnings)]


def _orphan_named(project: Project, name: str, tracked: Sequence[Manifest]) -> Manifest:
    named = [each for each in tracked if name in names_of(each)]
    if not named:
        known = {each for manifest in tracked for each in manifest.names}
        fix = suggest(name, known, "`segment-pipeline status` shows the lists.")
        raise UsageError.of("unknown_name", f"No list of {name} is tracked.", fix)
    orphans = [each for each in named if not is_fed(project, each, partial(labels_now, project))]
    if not orphans:
        raise _not_orphaned(name)
    if len(orphans) > 1:
        choices = [
            f"`{retire_command(each, tracked)}` for {each.spec.name} in account {each.key.account}"
            for each in orphans
        ]
        raise UsageError.of(
            "ambiguous_name",
            f"{name} fits {len(orphans)} orphaned lists, and a retired list gets no more deletions.",
            f"Name one at a time: {'; '.join(choices)}.",
        )
    return orphans[0]


def _not_orphaned(name: str) -> UsageError:
    return UsageError.of(
        "not_orphaned",
        f"{name} is still being delivered, and only an orphaned list can be retired.",
        "Remove the table's destination label, or the activation, first.",
    )


def _retire_damaged(project: Project, damaged: DamagedList) -> Result:
    with project.store.lease(damaged.folder):
        untrack(project.store, damaged.folder)
    return _retired(damaged.manifest, may_owe_removals=True)


def _retire(session: Session, tracked: TrackedList, empty: bool) -> Result:
    project, manifest = session.project, tracked.manifest
    platform = project.platform_holding(manifest.key, manifest.destination)
    settle(tracked, platform)
    if not empty or manifest.gone or not (manifest.files or manifest.batches):
        report(project, tracked)
        tracked.untrack()
        return _retired(manifest, may_owe_removals=not (manifest.removals_confirmed or manifest.gone))
    manifest.retiring = manifest.repair_due = True
    manifest.blocked_version, manifest.size, manifest.lapses_at = None, 0, None
    result = keep_up(tracked, session.supply, platform, uuid.uuid4().hex)
    result.report(being_emptied(manifest))
    tracked.save()
    report(project, tracked, result)
    return result


def _retired(manifest: Manifest, *, may_owe_removals: bool) -> Result:
    result, name = manifest.blank_result(), manifest.spec.name
    result.confirmed = not may_owe_removals
    reason = f"The list {name} is no longer tracked, so opt-outs and deletions do not reach it."
    fix = None if manifest.gone else "Delete it on the platform."
    result.report(Problem(code="retired", severity="info", reason=reason, fix=fix))
    if may_owe_removals:
        reason = f"People who had to come off the list {name} may still be on it."
        result.report(Problem(code="removal_owed", severity="warning", reason=reason, fix=fix))
    return result
