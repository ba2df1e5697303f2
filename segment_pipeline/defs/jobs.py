"""The jobs that sensors and schedules start."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import dagster as dg

from segment_pipeline.defs.access import Access, failure
from segment_pipeline.defs.checks import stopping
from segment_pipeline.defs.graph import Graph, Step
from segment_pipeline.defs.reports import reports
from segment_pipeline.defs.run_log import RunLog
from segment_pipeline.flows.forget import apply_suppressions
from segment_pipeline.flows.run import Selection, run
from segment_pipeline.flows.session import Session, open_session
from segment_pipeline.flows.settle import settle
from segment_pipeline.model.result import Result
from segment_pipeline.project import Project

# A process for each step would load every definition again. With this setting a destination that fails
# holds up nothing that needs only the table.
EXECUTOR = dg.in_process_executor.configured(
    {"step_dependency_config": {"require_upstream_step_success": False}}, name="in_process"
)


class TableConfig(dg.Config):
    table: str
    only_ready: bool = True


class ForgetConfig(dg.Config):
    allow_mass: bool = False
    allow_lift: bool = False


def asset_job(name: str, description: str, steps: Iterable[Step]) -> Any:
    selection = dg.AssetSelection.assets(*(key for step in steps for key in step.keys))
    return dg.define_asset_job(name, selection, description=description, executor_def=EXECUTOR)


def table_job(access: Access, graph: Graph) -> dg.JobDefinition:
    @dg.op(out={})
    def run_table(context: dg.OpExecutionContext, config: TableConfig) -> Iterator[Any]:
        selection = Selection(only_ready=config.only_ready, run_id=context.run_id)
        results = _results(context, access, lambda session: run(session, config.table, selection))
        for report in reports(graph, results):
            yield from report.events(graph.today())
        _fail_with(results)

    return _job(
        "segments_not_yet_loaded", "Runs a table whose assets could not be loaded in time.", run_table
    )


def forget_job(access: Access) -> dg.JobDefinition:
    @dg.op
    def forget_people(context: dg.OpExecutionContext, config: ForgetConfig) -> None:
        flow = partial(apply_suppressions, allow_mass=config.allow_mass, allow_lift=config.allow_lift)
        _fail_with(_results(context, access, flow))

    return _job(
        "segments_forget", "Applies opt-outs and deletions to every list and to stored data.", forget_people
    )


def settle_job(access: Access) -> dg.JobDefinition:
    @dg.op
    def collect_results(context: dg.OpExecutionContext) -> None:
        # A bad verdict belongs to the delivery, and turns its asset's check red.
        _results(context, access, lambda session: settle(session, only_due=True))

    return _job("segments_collect_results", "Asks the platforms about pending requests.", collect_results)


def _job(name: str, description: str, op: dg.OpDefinition) -> dg.JobDefinition:
    @dg.job(name=name, description=description, executor_def=EXECUTOR)
    def job() -> None:
        op()

    return job


def _results(
    context: dg.OpExecutionContext, access: Access, flow: Callable[[Session], Iterable[Result]]
) -> list[Result]:
    log = RunLog(context.log)

    def work(project: Project) -> list[Result]:
        with open_session(project, log.progress) as session:
            return log.results(flow(session))

    return access.use(work)


def _fail_with(results: Iterable[Result]) -> None:
    if problems := dict.fromkeys(problem for result in results for problem in stopping(result)):
        raise failure(problems)
