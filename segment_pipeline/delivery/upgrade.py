"""Brings a list's state from format 1 up to date. Safe to repeat until the manifest is saved."""

from segment_pipeline.delivery import owed
from segment_pipeline.delivery.proof import proof_rows
from segment_pipeline.delivery.tracked import TrackedList
from segment_pipeline.members.blocklist import DELETION
from segment_pipeline.storage.documents import FORMAT


def upgrade(tracked: TrackedList) -> None:
    """Format 1 did not count owed removals, and gave up on those that the platform refused."""
    manifest = tracked.manifest
    if manifest.format == FORMAT:
        return
    if manifest.repair_due or any(batch.op != "add" for batch in manifest.batches):
        owed.recount(tracked)
    if manifest.proof:
        _reopen_abandoned_opt_outs(tracked)


def _reopen_abandoned_opt_outs(tracked: TrackedList) -> None:
    """Have an opt-out sent again if its removal failed and the ledger no longer has the row.

    A request that is missing from the proof is sent with its own identifiers, on a list that may hold
    people whom its ledger does not know. A finished deletion has no identifiers left, so it stays `failed`.
    """
    manifest, workspace, proof = tracked.manifest, tracked.workspace, proof_rows(tracked)
    failed = f"(SELECT request, why FROM {proof} WHERE status = 'failed' AND why <> {DELETION})"
    if not workspace.count(failed):
        return
    in_ledger = f"(SELECT unnest(requests) request FROM {tracked.ledger.last()})"
    abandoned = workspace.table("abandoned", f"FROM {failed} ANTI JOIN {in_ledger} USING (request)")
    if not workspace.count(abandoned):
        return
    path, count = workspace.write("proof", f"FROM {proof} ANTI JOIN {abandoned} USING (request, why)")
    manifest.proof = tracked.ledger.keep(path) if count else None
    manifest.made_here, manifest.blocked_version, manifest.repair_due = False, None, True
