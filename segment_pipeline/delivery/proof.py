"""What became of each opt-out and deletion on one list. Holds no identifier."""

from segment_pipeline.delivery.ledger import FAILED
from segment_pipeline.delivery.tracked import TrackedList
from segment_pipeline.storage.workspace import text

_EMPTY = """(SELECT '' request, '' request_id, '' why, 0::BIGINT seen_at, '' status, '' platform_request_id,
    0::BIGINT sent_at, 0::BIGINT confirmed_at, 0 revision WHERE false)"""


def proof_rows(tracked: TrackedList) -> str:
    """A row for each request. Its `revision` is that of the update that last changed it."""
    name = tracked.manifest.proof
    return tracked.ledger.file(name) if name else _EMPTY


def update(
    tracked: TrackedList,
    last: str,
    requests: str | None = None,
    *,
    reachable: bool = True,
    was_cleared: bool = False,
) -> None:
    """Take each request's status from the ledger's last rows. `requests` replaces the set that applies.

    `was_cleared` says that the platform has just dropped everyone whom the ledger does not name.
    """
    manifest = tracked.manifest
    if manifest.proof is None and requests is None:
        return
    old = proof_rows(tracked)
    batches = ", ".join(
        f"({batch.number}, '{batch.state}', {text(batch.request_id) if batch.request_id else 'NULL'})"
        for batch in manifest.batches
        if batch.op != "add"
    )
    # Numbered, so that a request with several rows takes the worst.
    status = f"""CASE WHEN {manifest.gone} OR ({not reachable} AND void IS NOT NULL) THEN '0unreachable'
        WHEN refused OR void = {FAILED} OR state IN ('bad', 'unsent') THEN '1failed'
        WHEN void IS NOT NULL OR state = 'pending' THEN '2pending' ELSE '3confirmed' END"""
    now = f"""(
        SELECT request, min({status})[2:] status, max(sent_as) platform_request_id,
            max(sent_at) FILTER (sent_as IS NOT NULL) sent_at
        FROM (SELECT *, unnest(requests) request FROM {last} WHERE requests IS NOT NULL)
        LEFT JOIN (VALUES {batches or "(-1, '', '')"}) batches(batch, state, sent_as) USING (batch)
        GROUP BY request
    )"""
    # With rows lost, a request that matches no row may still name someone on the list.
    unmatched = "not_held" if manifest.rows_lost_before is None else "unreachable"
    cleared = f"CASE WHEN {was_cleared} AND old.status = 'unreachable' THEN 'confirmed' END"
    path, count = tracked.workspace.write(
        "proof",
        f"""
        SELECT request, request_id, why, seen_at, new_status status, new_id platform_request_id, sent_at,
            CASE WHEN new_status = 'confirmed' THEN coalesce(confirmed_at, {tracked.now()}) END confirmed_at,
            CASE WHEN unchanged THEN revision ELSE {manifest.proof_revision + 1} END revision
        FROM (
            SELECT asked.request, asked.request_id, asked.why, asked.seen_at, old.confirmed_at, old.revision,
                coalesce(now.status, {cleared}, old.status, '{unmatched}') new_status,
                coalesce(now.platform_request_id, old.platform_request_id) new_id,
                coalesce(now.sent_at, old.sent_at) sent_at,
                (new_status, new_id) IS NOT DISTINCT FROM (old.status, old.platform_request_id) unchanged
            FROM {requests or old} asked
            LEFT JOIN {old} old ON asked.request = old.request AND asked.why = old.why
            LEFT JOIN {now} now ON asked.request = now.request
        )""",
    )
    manifest.proof = tracked.ledger.keep(path) if count else None
    manifest.proof_revision += 1
