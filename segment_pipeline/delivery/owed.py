"""Removals that the platform has not processed and that are not under way. Every run sends them again."""

from segment_pipeline.delivery.ledger import FAILED, among
from segment_pipeline.delivery.manifest import Manifest
from segment_pipeline.delivery.tracked import TrackedList
from segment_pipeline.model.problem import Problem

_MOST_REASONS = 5


def recount(tracked: TrackedList) -> None:
    """Take the number of owed removals from the ledger, and have the next run send them."""
    manifest, workspace, last = tracked.manifest, tracked.workspace, tracked.ledger.last()
    failed = among(batch.number for batch in manifest.batches if batch.state in ("bad", "unsent"))
    going = f"""(SELECT key, op, void = {FAILED} OR {failed} has_failed, unnest(sending) id FROM {last}
        WHERE op <> 'add' AND (void IS NOT NULL OR {failed}))"""
    manifest.owed_removals, manifest.removal_failed = 0, False
    if manifest.gone or not workspace.count(going):
        return
    # A leaver's identifier is no longer removed once a member holds it.
    held = f"(SELECT 'remove' op, unnest(ids) id FROM {last} WHERE op = 'add' AND NOT refused)"
    manifest.owed_removals, manifest.removal_failed = workspace.rows(
        f"""SELECT count(DISTINCT key), count(*) FILTER (has_failed) > 0
        FROM {going} ANTI JOIN {held} USING (op, id)"""
    )[0]
    manifest.repair_due |= manifest.owed_removals > 0


def problems(manifest: Manifest) -> list[Problem]:
    if not manifest.owed_removals:
        return []
    return [
        Problem(
            code="removal_owed",
            severity="error" if manifest.removal_failed else "warning",
            count=manifest.owed_removals,
            reason=f"The platform has not processed the removal of {manifest.owed_removals:,} from the list "
            f"{manifest.spec.name}, so they may still be on it.",
            fix="Every `sync` and `forget` sends it again. If it keeps failing, mend the cause that the "
            "platform gives, or delete the list there.",
        )
    ]


def refused_problem(manifest: Manifest, count: int, reasons: list[str]) -> Problem:
    causes = "; ".join(reason.rstrip(".") for reason in reasons[:_MOST_REASONS])
    return Problem(
        code="platform_refused",
        count=count,
        reason=f"The platform refused to remove {count:,} from the list {manifest.spec.name}: {causes}.",
        fix="The removal stays owed, and every `sync` and `forget` sends it again.",
    )


def gone_problem(manifest: Manifest) -> Problem:
    """Why a list that was deleted owes no removal, and confirms none."""
    return Problem(
        code="list_gone",
        severity="warning",
        reason=f"The list {manifest.spec.name} ({manifest.key.list_id}) was deleted on the platform, "
        "so no removal can be sent to it.",
        fix="`segment-pipeline status` gives the command that stops tracking it.",
    )
