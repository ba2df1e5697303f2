"""What to tell the owner of a list whose manifest or data files are damaged, or were."""

import shlex

from segment_pipeline.delivery.manifest import Feed, Manifest
from segment_pipeline.model.problem import Problem
from segment_pipeline.storage.documents import DAMAGED


def damage_problem(manifest: Manifest, cause: Problem) -> Problem:
    """`cause` says which file is at fault. The manifest may be only an outline."""
    # A `remove` activation has no members to send, so one that adds is the better one to name.
    adders = [feed.name for feed in manifest.feeds if feed.mode != "remove"]
    name = shlex.quote([*adders, *manifest.names][0])
    return Problem(
        code=DAMAGED,
        reason=f"The record of the list {manifest.spec.name} in account {manifest.key.account} is damaged: "
        f"{cause.reason} Until it is mended the list gets nothing, and opt-outs and deletions wait for it.",
        fix=f"Restore that file from a backup, or run `segment-pipeline sync {name} --replace`.",
    )


def lost_exclusions_hold(manifest: Manifest, own: Feed) -> Problem | None:
    """Adding anyone now could send a person whom another feed removes, or knows to have denied consent."""
    others = [feed.name for feed in manifest.feeds if feed.exclusions_lost and feed is not own]
    if not others or own.mode == "remove":
        return None
    return Problem(
        code="exclusions_lost",
        severity="warning",
        reason=f"The record of who is kept off the list {manifest.spec.name} by {', '.join(others)} was "
        "lost, so no one is added until that input has been read again.",
        fix=f"Run `segment-pipeline sync {shlex.join([*others, own.name])}`. An activation that reads each "
        "file once needs a file to read.",
    )
