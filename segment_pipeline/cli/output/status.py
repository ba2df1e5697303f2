"""Where every table, activation and list stands."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from rich.text import Text

from segment_pipeline.cli.output.problems import show_problems
from segment_pipeline.cli.output.results import destination_name, status_word
from segment_pipeline.cli.output.terminal import Cell, Terminal, moment, plain
from segment_pipeline.model import labels as label

if TYPE_CHECKING:
    from segment_pipeline.config.schema import Config
    from segment_pipeline.flows.status import ListStatus, Status, TableStatus
    from segment_pipeline.model.problem import Problem


def show_status(terminal: Terminal, config: Config, status: Status) -> None:
    if status.tables:
        headers = ["Table or activation", "Status", "Rows", "Last run", "Next run"]
        terminal.table(headers, [_table_row(config, table) for table in status.tables])
    else:
        terminal.prose("There are no tables in a dataset that ends in _sg or _aud, and no activations.")
    if status.lists:
        terminal.line()
        headers = ["List", "Destination", "Status", "Members", "Pending", "Matched", "Lapses"]
        terminal.table(headers, [_list_row(config, each) for each in status.lists])
    if any(table.last_run or table.next_run for table in status.tables):
        terminal.line()
        terminal.line(plain(f"Times are in {config.timezone}. Schedules run while Dagster does.", "dim"))
    for subject, problems in _needing_attention(status).items():
        terminal.line()
        terminal.line(plain(subject, "bold"))
        show_problems(terminal, problems, indent=2)


def _table_row(config: Config, table: TableStatus) -> list[Cell]:
    last_run, next_run = (moment(time, config.timezone) for time in (table.last_run, table.next_run))
    return [table.name, _table_status(table), table.rows, last_run, next_run]


def _table_status(table: TableStatus) -> Text:
    for waiting in (label.PROCESSING, label.READY):
        if label.flows_in(table.labels, waiting):
            return status_word(waiting)
    is_unlabelled = table.kind == "table" and not label.flows_in(table.labels)
    return status_word(table.status or ("unlabelled" if is_unlabelled else "not run"))


def _list_row(config: Config, found: ListStatus) -> list[Cell]:
    lapses_at = moment(found.lapses_at, config.timezone)
    return [
        found.list_name,
        destination_name(config, found.destination, found.account),
        status_word(_list_status(found)),
        found.size,
        found.pending_members,
        found.match_rate,
        lapses_at and lapses_at.split()[0],
    ]


def _list_status(found: ListStatus) -> str:
    if found.orphaned:
        return "orphaned"
    if found.status != "success":
        return found.status or "not run"
    return "waiting" if found.waiting else "confirmed" if found.confirmed else "accepted"


def _needing_attention(status: Status) -> dict[str, list[Problem]]:
    """Errors, and why a list is held, orphaned or owed removals. A run shows its other warnings itself."""
    found: dict[str, list[Problem]] = defaultdict(list)
    subjects = [(table.name, table.problems, table.status == "held") for table in status.tables]
    subjects += [
        (each.names[0], each.problems, each.status == "held" or each.orphaned or each.owed_removals > 0)
        for each in status.lists
    ]
    for name, problems, is_stuck in [*subjects, ("The project", status.problems, True)]:
        for problem in problems:
            is_shown = problem.severity == "error" or (is_stuck and problem.severity == "warning")
            if is_shown and problem not in found[name]:
                found[name].append(problem)
    return found
