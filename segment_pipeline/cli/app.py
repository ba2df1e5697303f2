"""The tree of commands, and the one place where a run becomes an exit status."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from segment_pipeline.cli.commands import health, profiles, projects, runs, sandbox, tables, unblock
from segment_pipeline.cli.failure import FAILED, PROGRAM, explain
from segment_pipeline.cli.signals import stopping_on_signals
from segment_pipeline.model.release import RELEASE

# Plain help starts faster than rich's, and leaves [NAME] alone.
app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"{PROGRAM} {RELEASE}")
        raise typer.Exit


@app.callback(
    invoke_without_command=True,
    epilog="Exit status: 0 done, 1 something failed or is held, 2 wrong usage or config.",
)
def _root(
    context: typer.Context,
    project: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The project's folder. Default: $SEGMENT_PIPELINE_PROJECT, else this folder."
        ),
    ] = None,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Check labelled warehouse tables, and keep their lists right in Google Ads, DV360 and Yahoo.

    To see it work, with no account: segment-pipeline demo
    """
    context.obj = project
    if context.invoked_subcommand is None:
        print(context.get_help())


for command in (
    projects.demo,
    projects.init,
    projects.ui,
    tables.label,
    runs.check,
    runs.plan,
    runs.sync,
    health.status,
    runs.forget,
    unblock.unblock,
    runs.retire,
    health.doctor,
    tables.sql,
):
    app.command()(command)
app.add_typer(profiles.taxonomy, name="taxonomy")
app.add_typer(profiles.audience, name="audience")
app.add_typer(sandbox.sandbox, name="sandbox")


def run(arguments: Sequence[str]) -> int:
    """Run one command and give its exit status."""
    try:
        with stopping_on_signals():
            status = _invoke(list(arguments))
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has gone. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    return status


def _invoke(arguments: list[str]) -> int:
    # Looked for here because a wrong command line is never parsed far enough to tell.
    as_json = "--json" in arguments
    root = typer.main.get_command(app)
    try:
        with root.make_context(PROGRAM, arguments) as context:
            root.invoke(context)
    except typer.Exit as done:
        return done.exit_code
    except BrokenPipeError:
        raise
    except (Exception, KeyboardInterrupt) as error:
        return explain(error).report(as_json)
    return 0
