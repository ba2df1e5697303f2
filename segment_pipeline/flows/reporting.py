"""Passes what a list's manifest has learned to the run records, labels, owners and result tables."""

from collections.abc import Callable
from datetime import datetime

from segment_pipeline.delivery.answers import INTERRUPTED
from segment_pipeline.delivery.tracked import TrackedList
from segment_pipeline.flows import labels, notices, result_tables
from segment_pipeline.flows.events import record_event
from segment_pipeline.flows.records import RunRecord, readable_record, record_document
from segment_pipeline.model.problem import Problem, problems_of
from segment_pipeline.model.result import Result
from segment_pipeline.project import Project


def report(project: Project, tracked: TrackedList, own: Result | None = None) -> list[Result]:
    """Gives the results that have changed, but for the caller's `own`, which the caller passes on itself."""
    manifest, changed = tracked.manifest, []
    finished = [each for each in manifest.deliveries if each.finished_at]
    for delivery in finished:
        delivery.result.delivery = delivery.id
        if not delivery.told and not (own and own.delivery == delivery.id and own == delivery.result):
            changed.append(delivery.result)
            if not project.is_dry_run:
                tell(project, delivery.result, delivery.run, delivery.started_at)
        delivery.told = True
    if project.is_dry_run:
        return changed

    def write() -> None:
        if unreported := [each for each in finished if not each.reported]:
            result_tables.write_deliveries(project, unreported)
        for each in unreported:
            each.reported = True
        if manifest.proof_reported != manifest.proof_revision:
            result_tables.write_proof(project, tracked)
            manifest.proof_reported = manifest.proof_revision

    warnings = try_writing(write)
    tracked.save()
    for result in [own] if own else changed:
        result.report(*warnings)
    return changed


def try_writing(write: Callable[[], None]) -> list[Problem]:
    """A result table that cannot be written fails no delivery."""
    try:
        write()
    except Exception as error:
        cause = problems_of(error)[0]
        reason = f"The results dataset could not be written. {cause.reason}"
        return [Problem(code="results_unwritten", severity="warning", reason=reason, fix=cause.fix)]
    return []


def tell(project: Project, result: Result, run: str, started_at: datetime) -> None:
    """Pass on a platform's later word on a run's result."""
    document = record_document(project.store, result.name)

    def answered(record: RunRecord | None) -> RunRecord:
        assert record
        record.answer(run, result)
        return record

    if result.step == "deliver" and readable_record(project.store, result.name):
        record = document.update(answered)
        if result.status == "fail":
            labels.fail_late(project, record)
    # A stopped run is run again or, in Dagster, reported as a run.
    if INTERRUPTED not in result.problems:
        notices.notify(project, result.name, [result], started_at, late=True)
    record_event(project, "answer", run, [result], dagster=False)
