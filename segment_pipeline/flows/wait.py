"""`--wait`: stays until the platforms have answered everything, and mends what their answers put in doubt."""

import uuid
from datetime import datetime, timedelta

from segment_pipeline.delivery.manifest import manifests
from segment_pipeline.flows.damaged_lists import is_about_damage
from segment_pipeline.flows.forget import reach
from segment_pipeline.flows.session import Session
from segment_pipeline.flows.settle import settle
from segment_pipeline.flows.yahoo_taxonomy import taxonomies_pending
from segment_pipeline.model.problem import Problem
from segment_pipeline.model.result import Result
from segment_pipeline.project import Project

_LONGEST_PAUSE_SECONDS = 300
_MOST_REPAIRS = 3


def wait(session: Session, results: list[Result], timeout_seconds: float) -> list[Result]:
    """The results as answered, followed by any other run's that failed meanwhile."""
    project = session.project
    end = project.clock.now() + timedelta(seconds=timeout_seconds)
    own_lists = {(each.account, each.list_id) for each in results}
    results = _answered(session, list(results), end)
    for _ in range(_MOST_REPAIRS):
        if _awaited(project, results) or not (repairs := _repair(session, results)):
            break
        later = _answered(session, repairs, end)
        results += [repair for repair in later if not _fold(repair, results) and repair.status == "fail"]

    awaited = _awaited(project, results)
    owing = {(m.key.account, m.key.list_id) for m in manifests(project.store) if not m.removals_confirmed}
    for result in results:
        if result.step == "forget" and result.delivery is None and result.status != "fail":
            is_owing = (result.account, result.list_id) in owing
            result.confirmed = (result.confirmed or result.name not in awaited) and not is_owing
    unconfirmed = [each for each in results if each.name in awaited and not each.confirmed]
    if not unconfirmed:
        unconfirmed = list(awaited.values())
        results += unconfirmed
    for result in unconfirmed:
        result.report(_timed_out(timeout_seconds))
    # Waiting asks about every list, but a damaged one that the command left alone is not its failure.
    return [
        r for r in results if (r.account, r.list_id) in own_lists or not (r.list_id and is_about_damage(r))
    ]


def _answered(session: Session, results: list[Result], end: datetime) -> list[Result]:
    project, clock, pause = session.project, session.project.clock, 1.0
    while _awaited(project, results) and (left := (end - clock.now()).total_seconds()) > 0:
        session.progress("Waiting for the platforms to confirm", 0, None)
        clock.sleep(min(pause, left))
        session.tools.asked.clear()
        # Between the first time and the last, only as each request is due: Yahoo allows 100 calls an hour.
        answers = {_identity(each): each for each in settle(session, only_due=1 < pause < left)}
        pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)
        results = [_with_answer(each, answers.pop(_identity(each), None)) for each in results]
        results += [each for each in answers.values() if each.status == "fail"]
    # Another process may have collected some of the answers.
    known = {each.id: each.result for manifest in manifests(project.store) for each in manifest.deliveries}
    return [_with_answer(result, known.get(result.delivery or "")) for result in results]


def _repair(session: Session, results: list[Result]) -> list[Result]:
    """A list on which something has just failed is left for the next run, or this might never end."""
    failed = {(each.account, each.list_id) for each in results if each.status == "fail"}
    due = [
        each
        for each in manifests(session.project.store)
        if each.repair_due and (each.key.account, each.key.list_id) not in failed
    ]
    if not due:
        return []
    session.supply.refresh()
    reached = (reach(session, manifest, uuid.uuid4().hex)[0] for manifest in due)
    return [result for result in reached if result and result.delivery]


def _fold(repair: Result, results: list[Result]) -> bool:
    """Count a repair in the last result for its list, if there is one."""
    for result in reversed(results):
        if result.list_id and (result.account, result.list_id) == (repair.account, repair.list_id):
            result.repaired += repair.repaired
            result.report(*repair.problems).confirmed &= repair.confirmed
            return True
    return False


def _awaited(project: Project, results: list[Result]) -> dict[str, Result]:
    """By name, a blank result for each list or taxonomy that has an answer to come."""
    # A damaged ledger cannot take its answers, so its requests stay open until it is mended.
    damaged = {(r.account, r.list_id) for r in results if is_about_damage(r)}
    found = {name: Result(name=name, step="deliver") for name in taxonomies_pending(project)}
    for manifest in manifests(project.store):
        if (manifest.key.account, manifest.key.list_id) in damaged:
            continue
        if manifest.is_open and project.platform_holding(manifest.key, manifest.destination):
            found |= {
                name: manifest.blank_result().model_copy(update={"name": name}) for name in manifest.names
            }
    return found


def _identity(result: Result) -> object:
    return result.delivery or (result.name, result.step, result.destination, result.account)


def _with_answer(result: Result, answer: Result | None) -> Result:
    if answer is None:
        return result
    kept = [each for each in result.problems if each.code == "results_unwritten"]
    return answer.model_copy(update={"delivery": result.delivery}, deep=True).report(*kept)


def _timed_out(seconds: float) -> Problem:
    return Problem(
        code="not_confirmed",
        severity="warning",
        reason=f"The platform had not confirmed every request after {seconds:,.0f} seconds.",
        fix="Run `segment-pipeline sync --wait` again later. Nothing is sent twice.",
    )
