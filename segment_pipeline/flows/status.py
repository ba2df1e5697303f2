"""Where every table, activation and list stands, from the labels and the state alone."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from segment_pipeline.config.activations import configured_activation, labelled_activations, table_frequency
from segment_pipeline.delivery import owed
from segment_pipeline.delivery.manifest import Manifest, read_manifests
from segment_pipeline.flows.damaged_lists import DamagedList, lists_with_damaged_files, unreadable_lists
from segment_pipeline.flows.forget_record import forget_record
from segment_pipeline.flows.notices.outbox import Outbox
from segment_pipeline.flows.orphans import is_orphaned, listed_tables, orphan_problem
from segment_pipeline.flows.records import RunRecord, read_run_records, record_document
from segment_pipeline.members.suppression_record import stored_problems
from segment_pipeline.model import labels as label
from segment_pipeline.model.frequency import Frequency
from segment_pipeline.model.labels import Labels
from segment_pipeline.model.problem import Problem, ProblemError, problems_of
from segment_pipeline.model.result import Result
from segment_pipeline.model.result import Status as RunStatus
from segment_pipeline.model.tables import takes_labels
from segment_pipeline.project import Project
from segment_pipeline.storage.store import BusyError


class TableStatus(BaseModel, defer_build=True):
    """Of a table or a configured activation."""

    name: str
    kind: Literal["table", "activation"]
    labels: dict[str, str] = Field(default_factory=dict)
    destinations: list[str] = Field(default_factory=list)
    frequency: str | None = None
    last_run: datetime | None = None
    status: RunStatus | Literal["running"] | None = None
    """The worst of the last run's results. None if it has never run."""
    rows: int | None = None
    next_run: datetime | None = None
    problems: list[Problem] = Field(default_factory=list)
    """Those that no list shows."""


class ListStatus(BaseModel, defer_build=True):
    names: list[str]
    """The tables and activations that feed it."""
    destination: str
    account: str
    list_name: str
    list_id: str
    size: int
    """The members that this project has sent, not those that the platform matched."""
    pending: int
    """Requests that the platform has yet to answer."""
    pending_members: int
    owed_removals: int = 0
    """Members who may still be on the list, because their removal failed or could not be sent."""
    waiting: bool = False
    """The platform is still setting the list up, so all its members are pending."""
    match_rate: str | None = None
    last_run: datetime | None = None
    status: RunStatus | None = None
    confirmed: bool = False
    next_run: datetime | None = None
    lapses_at: datetime | None = None
    orphaned: bool = False
    problems: list[Problem] = Field(default_factory=list)


class Status(BaseModel, defer_build=True):
    tables: list[TableStatus]
    """Tables, then configured activations."""
    lists: list[ListStatus]
    problems: list[Problem]
    """Of the project as a whole, such as an unreachable warehouse or mail server."""


def status(project: Project) -> Status:
    """Calls no platform. With the warehouse unreachable, it gives what the state knows."""
    config = project.config
    records, problems = read_run_records(project.store)
    problems += _suppression_problems(project) + forget_record(project.store).unerased
    problems += Outbox(project).problems()
    readable, unreadable = read_manifests(project.store)
    lost = unreadable_lists(project, unreadable)
    tracked = [*readable, *(each.manifest for each in lost)]
    damage = {each.manifest.key: each for each in [*lost, *lists_with_damaged_files(project, readable)]}
    try:
        labels: Mapping[str, Labels] | None = listed_tables(project, tracked)
    except Exception as error:
        labels = None
        problems += problems_of(error)
    known = labels if labels is not None else filter(takes_labels, records)
    tables = {
        name: _of_table(project, name, labels, records.get(name))
        for name in sorted({*known, *config.segments})
    } | {name: _of_activation(project, name) for name in config.activations}
    for table in tables.values():
        if table.frequency:
            frequency = Frequency(table.frequency)
            table.next_run = frequency.next_after(project.clock.now(), config.schedule_hour, config.timezone)
    lists = []
    for manifest in tracked:
        found = _of_list(project, manifest, labels, tables)
        if manifest.key in damage:
            _add_damage(found, damage[manifest.key], tracked)
        elif found.orphaned:
            found.problems.append(orphan_problem(manifest, tracked))
        lists.append(found)
    lists.sort(key=lambda each: (each.names, each.destination, each.account))
    shown = {(name, problem) for each in lists for name in each.names for problem in each.problems}
    for name in tables.keys() & records.keys():
        _add_last_run(project, tables[name], records[name], shown)
    return Status(tables=list(tables.values()), lists=lists, problems=problems)


def _suppression_problems(project: Project) -> list[Problem]:
    try:
        return stored_problems(project.store)
    except ProblemError as error:
        return list(error.problems)


def _of_table(
    project: Project, name: str, every: Mapping[str, Labels] | None, record: RunRecord | None
) -> TableStatus:
    if every is None:
        table = TableStatus(name=name, kind="table")
        with suppress(ValueError):
            table.frequency = Frequency.parse((record and record.frequency) or "").text
        return table
    segment = project.config.segments.get(name)
    labels = every.get(name, segment.labels if segment else {})
    table = TableStatus(
        name=name, kind="table", labels=dict(labels), destinations=label.destinations_in(labels)
    )
    try:
        if label.flows_in(labels) and (frequency := table_frequency(project.config, name, labels)):
            table.frequency = frequency.text
        if label.DELIVER in labels:
            labelled_activations(project.config, name, labels)
    except ProblemError as error:
        table.problems += error.problems
    return table


def _of_activation(project: Project, name: str) -> TableStatus:
    activation = configured_activation(project.config, name)
    frequency = activation.settings.frequency
    return TableStatus(
        name=name, kind="activation", destinations=[activation.destination], frequency=frequency
    )


def _add_last_run(
    project: Project, table: TableStatus, record: RunRecord, shown: Collection[tuple[str, Problem]]
) -> None:
    table.last_run = record.started_at
    table.rows = max((result.rows for result in record.results), default=None)
    problems = [problem for result in record.results for problem in result.problems]
    if record.finished_at:
        table.status = _worst(record.results)
    elif _is_running(project, record.name):
        table.status = "running"
    else:
        from segment_pipeline.delivery.answers import INTERRUPTED

        table.status, problems = "fail", [*problems, INTERRUPTED]
    own = (problem for problem in problems if (table.name, problem) not in shown)
    table.problems = list(dict.fromkeys([*table.problems, *own]))


def _is_running(project: Project, name: str) -> bool:
    with suppress(BusyError), project.store.lease(record_document(project.store, name).name, wait=False):
        return False
    return True


def _of_list(
    project: Project,
    manifest: Manifest,
    labels: Mapping[str, Labels] | None,
    tables: Mapping[str, TableStatus],
) -> ListStatus:
    found = ListStatus(
        names=manifest.names,
        destination=manifest.destination,
        account=manifest.key.account,
        list_name=manifest.spec.name,
        list_id=manifest.key.list_id,
        size=manifest.size,
        pending=len(manifest.pending),
        pending_members=manifest.size
        if manifest.waiting
        else sum(batch.members for batch in manifest.pending),
        owed_removals=manifest.owed_removals,
        waiting=manifest.waiting,
        match_rate=manifest.match_rate,
        lapses_at=manifest.lapses_at,
        orphaned=labels is not None and is_orphaned(project, manifest, labels),
    )
    if runs := [each for each in manifest.deliveries if each.result.step == "deliver"]:
        found.last_run = runs[-1].started_at
    if results := _standing_results(manifest):
        found.status = _worst(results)
        is_settled = manifest.removals_confirmed and not (manifest.pending or manifest.repair_due)
        found.confirmed = is_settled and all(each.confirmed for each in results)
        found.problems = list(dict.fromkeys(problem for each in results for problem in each.problems))
    found.problems += owed.problems(manifest)
    if manifest.removal_failed:
        found.status = "fail"
    if not found.orphaned:
        due = (tables[name].next_run for name in manifest.names if name in tables)
        found.next_run = min(filter(None, due), default=None)
    return found


def _standing_results(manifest: Manifest) -> list[Result]:
    """The latest result of each activation, so that one's success does not hide another's failure."""
    latest: dict[tuple[str, str], Result] = {}
    for result in (each.result for each in manifest.deliveries):
        if result.confirmed and manifest.removals_confirmed:
            # Every run sends the removals that are owed, so this one made up for any that failed before.
            latest = {key: each for key, each in latest.items() if each.step != "forget"}
        latest[result.step, result.name] = result
    return [each for each in latest.values() if each.name in manifest.names or each.step == "forget"]


def _add_damage(found: ListStatus, damaged: DamagedList, tracked: Sequence[Manifest]) -> None:
    found.status, found.confirmed = "fail", False
    found.orphaned &= damaged.is_identified
    found.problems.append(damaged.as_orphan(tracked) if found.orphaned else damaged.problem)


def _worst(results: Sequence[Result]) -> RunStatus:
    statuses = {result.status for result in results}
    return "fail" if "fail" in statuses else "held" if "held" in statuses else "success"
