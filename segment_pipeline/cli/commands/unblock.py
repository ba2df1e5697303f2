"""The `unblock` command."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from segment_pipeline.cli.commands.options import AsJson, open_project

if TYPE_CHECKING:
    from segment_pipeline.flows.session import Session


def unblock(
    context: typer.Context,
    people: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PERSON",
            help="An ID, email, phone or device ID. With -, one on each line of standard input.",
            show_default=False,
        ),
    ] = None,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why, for the record in suppression_result.")
    ] = None,
    only_list: Annotated[
        bool,
        typer.Option("--list", help="Show who is deleted though no row of the deletion table names them."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """End a deletion that was a mistake, or one of someone who has signed up again."""
    if people == ["-"]:
        people = sys.stdin.read().splitlines()
    people = list(dict.fromkeys(person.strip() for person in people or () if person.strip()))
    if only_list and (people or reason):
        raise typer.BadParameter("--list changes nothing, so it takes no PERSON and no --reason.")
    if not only_list and not (people and reason is not None):
        raise typer.BadParameter("give a PERSON and --reason TEXT, or --list.")
    from segment_pipeline.flows.session import open_session

    with open_session(open_project(context), dry_run=only_list) as session:
        if only_list:
            _list(session, as_json)
        else:
            _unblock(session, people, reason or "", as_json)


def _unblock(session: Session, people: list[str], reason: str, as_json: bool) -> None:
    from segment_pipeline.cli.output.problems import show_problems
    from segment_pipeline.cli.output.terminal import Terminal, print_json
    from segment_pipeline.flows.unblock import unblock

    result = unblock(session, people, reason)
    if as_json:
        print_json({"results": [result]})
    else:
        show_problems(Terminal(), result.problems)


def _list(session: Session, as_json: bool) -> None:
    from segment_pipeline.cli.output.terminal import Terminal, print_json
    from segment_pipeline.flows.unblock import blocked_without_request

    found, terminal = blocked_without_request(session), Terminal()
    if as_json:
        print_json({"blocked": found})
    elif found:
        rows = [(each.table, each.row, each.id, each.request_id) for each in found]
        terminal.table(["Table", "Row", "ID", "Blocked by request"], rows)
        terminal.line()
        terminal.prose(
            "These people are deleted, and no row of the deletion table names them. Some may have asked in a "
            "row that has since been removed, so check your records before you unblock anyone."
        )
    else:
        terminal.prose("Everyone in your tables who is deleted is named by a row of the deletion table.")
