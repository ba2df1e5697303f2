"""The commands that give results: check, plan, sync, forget and retire."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from segment_pipeline.cli.commands.options import AsJson, open_project
from segment_pipeline.cli.failure import FAILED, explain

if TYPE_CHECKING:
    from segment_pipeline.flows.session import Session
    from segment_pipeline.model.result import Result

DEFAULT_TIMEOUT_SECONDS = 3600
_NOTHING_READY = (
    "Nothing to do: no table is labelled `ready`, and there are no activations. "
    "To run a table again, also one that failed, give its name."
)

Names = Annotated[
    list[str] | None,
    typer.Argument(metavar="NAME", help="Tables, as dataset.table, and activations.", show_default=False),
]
AllowShrink = Annotated[bool, typer.Option("--allow-shrink", help="Release a hold. Needs a NAME.")]
Replace = Annotated[
    bool,
    typer.Option(
        "--replace", help="Adopt the list, and clear members that this project never sent. Needs a NAME."
    ),
]
Wait = Annotated[bool, typer.Option("--wait", help="Stay until the platforms have confirmed everything.")]
Timeout = Annotated[
    float, typer.Option(metavar="SECONDS", min=0, max=30 * 86400, help="How long --wait stays.")
]


def check(
    context: typer.Context,
    names: Names = None,
    rejects: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", dir_okay=False, help="Save where each dropped value is, and why, as CSV."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Apply the rules, and change nothing."""

    def flow(session: Session) -> Iterable[Result]:
        from segment_pipeline.flows.sync import check

        yield from check(session, names or [])
        if rejects:
            from segment_pipeline.cli.output.terminal import Terminal
            from segment_pipeline.flows.rejects import save_rejects

            count = save_rejects(session, names or [], rejects)
            Terminal(stderr=True).line(f"Dropped values listed in {rejects}: {count:,}.")

    _report(
        context, flow, as_json, dry_run=True, if_none="Nothing to check: there are no tables or activations."
    )


def plan(
    context: typer.Context,
    names: Names = None,
    allow_shrink: AllowShrink = False,
    replace: Replace = False,
    as_json: AsJson = False,
) -> None:
    """Show what sync would add and remove, and change nothing."""
    _report(context, _syncing(names, allow_shrink, replace), as_json, dry_run=True, if_none=_NOTHING_READY)


def sync(
    context: typer.Context,
    names: Names = None,
    wait: Wait = False,
    timeout: Timeout = DEFAULT_TIMEOUT_SECONDS,
    allow_shrink: AllowShrink = False,
    replace: Replace = False,
    as_json: AsJson = False,
) -> None:
    """Collect pending results, then run tables and activations.

    With no NAME: every table labelled ready, and every configured activation.
    """
    flow = _syncing(names, allow_shrink, replace)
    _report(context, flow, as_json, wait_seconds=timeout if wait else None, if_none=_NOTHING_READY)


def forget(
    context: typer.Context,
    wait: Wait = False,
    timeout: Timeout = DEFAULT_TIMEOUT_SECONDS,
    allow_mass: Annotated[
        bool,
        typer.Option(
            "--allow-mass", help="Carry out deletions that are so many that they look like a bad join."
        ),
    ] = False,
    allow_lift: Annotated[
        bool,
        typer.Option(
            "--allow-lift",
            help="End opt-outs or denials that went in such numbers that a load may have failed.",
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Apply opt-outs and deletions to lists and stored data now."""

    def flow(session: Session) -> Iterable[Result]:
        from segment_pipeline.flows.forget import forget

        return forget(session, allow_mass=allow_mass, allow_lift=allow_lift)

    if_none = "No list or export needed a change."
    _report(context, flow, as_json, wait_seconds=timeout if wait else None, if_none=if_none)


def retire(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The list's name or ID, or what fed it.")],
    empty: Annotated[
        bool, typer.Option("--empty", help="First remove everyone whom this project sent.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Stop tracking an orphaned list."""

    def flow(session: Session) -> Iterable[Result]:
        from segment_pipeline.flows.retire import retire

        return retire(session, name, empty=empty)

    _report(context, flow, as_json, if_none=f"{name} is retired.")


def _syncing(
    names: list[str] | None, allow_shrink: bool, replace: bool
) -> Callable[[Session], Iterable[Result]]:
    def flow(session: Session) -> Iterable[Result]:
        from segment_pipeline.flows.sync import sync

        return sync(session, names or [], allow_shrink=allow_shrink, replace=replace)

    return flow


def _report(
    context: typer.Context,
    flow: Callable[[Session], Iterable[Result]],
    as_json: bool,
    *,
    if_none: str,
    dry_run: bool = False,
    wait_seconds: float | None = None,
) -> None:
    """Run a flow and print its results, also those that it gave before something stopped it."""
    from segment_pipeline.cli.output.progress import showing_progress
    from segment_pipeline.cli.output.results import show_results
    from segment_pipeline.cli.output.terminal import Terminal, print_json

    results: list[Result] = []
    failure = None
    try:
        project = open_project(context)
        from segment_pipeline.flows.session import open_session
        from segment_pipeline.flows.wait import wait

        with showing_progress() as progress, open_session(project, progress, dry_run=dry_run) as session:
            results.extend(flow(session))
            if wait_seconds is not None:
                results = wait(session, results, wait_seconds)
    except (Exception, KeyboardInterrupt) as error:
        failure = explain(error)
    if results and not as_json:
        show_results(Terminal(), project.config, results, dry_run=dry_run)
    if failure:
        raise typer.Exit(failure.report(as_json, results=results))
    if as_json:
        print_json({"results": results})
    elif not results:
        Terminal().prose(if_none)
    codes = {problem.code for result in results for problem in result.problems}
    if "not_confirmed" in codes or any(result.status != "success" for result in results):
        raise typer.Exit(FAILED)
