"""Why a list is held: its source has changed in a way that looks like a fault and not like people leaving."""

import shlex
from collections.abc import Sequence

from segment_pipeline.delivery.manifest import Feed
from segment_pipeline.delivery.order import Order
from segment_pipeline.delivery.tracked import TrackedList
from segment_pipeline.members.blocklist import UNKNOWN_CONSENT, Blocklist
from segment_pipeline.members.columns import ReadColumn, describe_gone, gone_columns
from segment_pipeline.members.members import Members
from segment_pipeline.model.activation import Activation
from segment_pipeline.model.identifier_sql import is_source_id
from segment_pipeline.model.problem import Problem
from segment_pipeline.model.result import Result
from segment_pipeline.model.tables import is_segment_table

SHRINK_FLOOR = 100
"""A list may always lose this many."""
_STEADY_RUNS = 3
"""A list is expected to stay steady once it has for this many runs."""


def hold(result: Result, problem: Problem) -> None:
    if result.report(problem).status != "fail":
        result.status = "held"


def shrink_hold(order: Order, members: Members, size: int, *, is_first: bool) -> Problem | None:
    """`size` is what the list holds, less those whom suppressions take off it."""
    if order.settings.mode != "mirror" or order.allow_shrink:
        return None
    lost, source = size - members.count, order.source.name
    if not members.rows and (size > 0 or (is_first and not members.is_routed)):
        what = f"{source} has no rows{f' for account {order.account}' if members.is_routed else ''}"
    elif is_too_many(lost, size, order.settings.max_shrink):
        what = f"{source} would shrink the list from {size:,} to {members.count:,} members"
    else:
        return None
    return _held("shrink_held", what, order.activation.name, order.activation.list_name, count=max(lost, 0))


def turnover_hold(order: Order, feed: Feed, leavers: int, size: int) -> Problem | None:
    """For a list that has been steady, and would now swap most of its members for others."""
    is_steady = feed.steady_runs >= max(_STEADY_RUNS, 2 * feed.runs_between_turnovers)
    if order.allow_shrink or not (is_steady and is_too_many(leavers, size, order.settings.max_shrink)):
        return None
    what = f"{order.source.name} would replace {leavers:,} of {size:,} members, though they have been steady"
    return _held("turnover_held", what, order.activation.name, order.activation.list_name, count=leavers)


def note_run(feed: Feed, *, turned_over: bool, has_changed: bool) -> None:
    """Record a run for `turnover_hold`. Idle runs do not make a list that always turns over look steady."""
    if has_changed:
        is_usual = turned_over and feed.last_change_was_turnover
        feed.runs_between_turnovers = feed.steady_runs if is_usual else 0
        feed.last_change_was_turnover = turned_over
    feed.steady_runs = 0 if turned_over else feed.steady_runs + 1


def lost_columns(before: Sequence[ReadColumn], members: Members, *, once: bool) -> list[ReadColumn]:
    """With `once`, each file stands alone and may hold any identifiers, so only consent columns count."""
    if not members.rows:
        return []
    if not once:
        return gone_columns(before, members.columns)
    consents = [column for column in before if column.is_consent]
    return [column for part in members.columns_of_parts for column in gone_columns(consents, part)]


def column_hold(activation: Activation, gone: Sequence[ReadColumn], *, is_export: bool = False) -> Problem:
    outcome = "its file is left as it was" if is_export else None
    problem = _held(
        "column_gone", describe_gone(gone), activation.name, activation.list_name, outcome=outcome
    )
    return problem.model_copy(update={"columns": tuple(dict.fromkeys(column.name for column in gone))})


def unknown_consent_hold(tracked: TrackedList, blocklist: Blocklist) -> Problem | None:
    """So many unknown words at once are a change of spelling, not of mind."""
    manifest, workspace = tracked.manifest, tracked.workspace
    unknown = blocklist.where(f"why = {UNKNOWN_CONSENT}")
    if manifest.size <= SHRINK_FLOOR or not any(workspace.count(each) for each in unknown.plain):
        return None
    listed = f"(FROM {tracked.ledger.last()} WHERE op = 'add' AND NOT refused)"
    # A row with an ID is theirs by that ID. A row without one is theirs by any identifier.
    naming = f"CASE WHEN {is_source_id('ids[-1]')} THEN ids[-1:] ELSE ids END"
    every = f"SELECT key n, unnest({naming}) id FROM {listed}"
    count = workspace.count(f"(SELECT DISTINCT n FROM ({unknown.hits(every)}))")
    if not is_too_many(count, manifest.size, manifest.spec.settings.max_shrink):
        return None
    what = f"{count:,} of {manifest.size:,} members would go because their consent is an unknown word"
    outcome = "they stay, and it gets only suppressions and renewals"
    return _held("shrink_held", what, manifest.names[0], manifest.spec.name, count=count, outcome=outcome)


def is_too_many(lost: int, size: int, max_shrink: float) -> bool:
    return lost > SHRINK_FLOOR and lost > max_shrink * size


def _held(
    code: str, what: str, name: str, list_name: str, *, count: int | None = None, outcome: str | None = None
) -> Problem:
    outcome = outcome or "it gets only suppressions and renewals"
    command = f"segment-pipeline sync {shlex.quote(name)} --allow-shrink"
    fix = f"Correct the source or, if it is right, run `{command}`"
    if is_segment_table(name):
        fix += " or label the table `allowshrink=ready` and `sendtodestination=ready`"
    return Problem(
        code=code,
        severity="warning",
        count=count,
        reason=f"{what}, so the list {list_name} is held: {outcome}.",
        fix=f"{fix}.",
    )
