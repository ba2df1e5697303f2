"""Applies the platform's answers to the ledger: voids what is in doubt, and drops what is done."""

from datetime import timedelta

from segment_pipeline.delivery import clock_jumps, owed, proof
from segment_pipeline.delivery.answers import collect, confirm, note_dead_writer
from segment_pipeline.delivery.attributes import repeats_all_of
from segment_pipeline.delivery.ledger import FAILED, UNSURE, among
from segment_pipeline.delivery.manifest import OpenBatch
from segment_pipeline.delivery.sending import send_clear
from segment_pipeline.delivery.tracked import TrackedList
from segment_pipeline.delivery.upgrade import upgrade
from segment_pipeline.model.platform import DEADLINE, Platform
from segment_pipeline.model.problem import Problem
from segment_pipeline.storage.repeats import write_repeats
from segment_pipeline.storage.workspace import parquet

_MOST_FILES = 16
_COMPACT_EVERY = timedelta(days=30)
"""So that members who have lapsed leave the ledger even when nothing else happens."""


def settle(tracked: TrackedList, platform: Platform | None) -> Problem | None:
    """With no platform, only what needs no answer is done. Gives a warning if it could not be asked."""
    manifest, now = tracked.manifest, tracked.tools.clock.now()
    clock_jumps.note_time(manifest, now)
    upgrade(tracked)
    note_dead_writer(tracked)
    removals_pending = [batch for batch in manifest.pending if batch.op != "add"]
    warning = collect(tracked, platform) if platform and not manifest.gone else None
    for batch in manifest.batches if manifest.gone else ():
        batch.state, batch.retried, batch.timed_out = "good", False, False
    clock_jumps.extend_deadlines(manifest, now)

    closed = [batch for batch in manifest.batches if batch.is_closed(now)]
    doubted = [batch for batch in manifest.batches if batch.state in ("bad", "unsent") and not batch.voided]
    if any(batch.op == "add" for batch in doubted):
        manifest.clear_ready = False
    if not _compact(tracked, closed, doubted) and any(b.state != "pending" for b in removals_pending):
        proof.update(tracked, tracked.ledger.last())
    _note_clear(tracked, closed)
    for batch in doubted:
        batch.voided = True
    manifest.batches = [batch for batch in manifest.batches if not batch.is_closed(now)]

    adding = any(batch.op == "add" for batch in manifest.pending)
    if manifest.clear_ready and not adding and platform and not tracked.tools.dry_run:
        warning = send_clear(tracked, platform) or warning
    confirm(manifest)
    return warning


def _note_clear(tracked: TrackedList, closed: list[OpenBatch]) -> None:
    """A clear takes off the people whose rows were lost, which settles the requests that may name them."""
    manifest = tracked.manifest
    if manifest.rows_lost_before is None or manifest.gone:
        return
    clears = [batch.number for batch in closed if batch.op == "clear" and batch.state == "good"]
    if any(number >= manifest.rows_lost_before for number in clears):
        manifest.rows_lost_before = None
        proof.update(tracked, tracked.ledger.last(), was_cleared=True)


def _compact(tracked: TrackedList, closed: list[OpenBatch], doubted: list[OpenBatch]) -> bool:
    """Rewrite the ledger as one file, unless nothing in it would change."""
    manifest, workspace, now = tracked.manifest, tracked.workspace, tracked.tools.clock.now()
    closed_removals = [b.number for b in closed if b.op not in ("add", "clear") and b.state != "unsent"]
    is_untidy = len(manifest.files) > _MOST_FILES or bool(manifest.compact_at and manifest.compact_at <= now)
    # Nothing says whom the requests behind a stand-in named. So every removal is kept while one is open,
    # and every row is in doubt once it closes.
    keeps_all = any(batch.stands_in and batch not in closed for batch in manifest.batches)
    doubts_all = any(batch.stands_in for batch in closed)
    must = bool(doubted or closed_removals or is_untidy or doubts_all)
    if not manifest.files or not (must or (closed and manifest.has_repeats)):
        manifest.compact_at = manifest.compact_at or now + _COMPACT_EVERY
        return False

    taken_back = among(b.number for b in doubted if b.state == "unsent" and b.from_source and not b.relied_on)
    rows = f"(FROM {tracked.ledger.rows()} WHERE NOT {taken_back})"
    is_open = among({b.number for b in manifest.batches} - {b.number for b in closed})
    repeats, repeat_count = write_repeats(
        workspace,
        f"(FROM {rows} WHERE {manifest.has_repeats})",
        "key",
        "max(batch) newest",
        f"bool_or({is_open}) any_open",
    )
    overtaken = _overtaken(f"(FROM {rows} SEMI JOIN {parquet(repeats)} USING (key))", closed)
    unsure = workspace.table("unsure", f"{overtaken} UNION {_evicted(tracked, rows, closed_removals)}")
    if not must and not workspace.count(unsure):
        return False

    failed = among(b.number for b in doubted if b.state == "bad" or b.op != "add" or b.from_source)
    marked = f"""(
        SELECT * REPLACE (coalesce(void, CASE WHEN refused THEN NULL WHEN {failed} THEN {FAILED}
            WHEN is_unsure OR {doubts_all} OR {among(b.number for b in doubted)} THEN {UNSURE} END) AS void),
            coalesce(batch = newest, true) is_last
        FROM {rows} LEFT JOIN {parquet(repeats)} USING (key)
        LEFT JOIN (SELECT *, true is_unsure FROM {unsure}) USING (key, batch)
    )"""
    proof.update(tracked, f"(FROM {marked} WHERE is_last)")
    # A platform may count the life span from when it applied the request, or from a longer setting.
    longest = f"greatest(expires_at, sent_at + {manifest.life_span_days * 86400})"
    lapses_at = f"{longest} + {int(DEADLINE.total_seconds())}"
    lapsed = f"{lapses_at} < {clock_jumps.agreed_time(manifest, now)}"
    still_matters = f"CASE WHEN op = 'add' THEN NOT {lapsed} ELSE void IS NOT NULL OR {keeps_all} END"
    before = tracked.ledger.size
    tracked.ledger.replace(f"{marked} WHERE {is_open} OR (is_last AND (any_open OR {still_matters}))")
    manifest.has_repeats = bool(repeat_count and workspace.count(f"{parquet(repeats)} WHERE any_open"))

    void, repairable, seem_lapsed = workspace.rows(
        f"""SELECT count(*) FILTER (void IN ({FAILED}, {UNSURE})),
            count(void) FILTER (void = {UNSURE} OR op <> 'add'),
            count(*) FILTER (op = 'add' AND {lapses_at} < {tracked.now()})
        FROM {tracked.ledger.last()}"""
    )[0]
    manifest.compact_at = clock_jumps.next_agreement(manifest, now) if seem_lapsed else now + _COMPACT_EVERY
    manifest.repair_due = bool(repairable)
    if void or manifest.owed_removals:
        owed.recount(tracked)
    if void or doubted or (is_untidy and tracked.ledger.size < before):
        manifest.plan_afresh()
    return True


def _overtaken(rows: str, closed: list[OpenBatch]) -> str:
    """Rows that an older request for the same member, saying something else, may have undone."""
    numbers = (batch.number for batch in closed if batch.state != "unsent")
    return f"""
        SELECT newer.key, newer.batch FROM {rows} newer JOIN {rows} older USING (key)
        WHERE {among(numbers, "older.batch")} AND newer.batch > older.batch
            AND newer.payload <> older.payload
            AND NOT {repeats_all_of("newer.payload", "older.payload")}"""


def _evicted(tracked: TrackedList, rows: str, removals: list[int]) -> str:
    """Adds that a removal may have taken with it: a platform drops the whole person that it matched."""
    if not removals:
        return "SELECT NULL, NULL WHERE false"
    workspace, every = tracked.workspace, f"(SELECT key, batch, op, unnest(ids) id FROM {rows})"
    removed, _ = workspace.write("removed", f"SELECT DISTINCT id FROM {every} WHERE {among(removals)}")
    near, _ = workspace.write(
        "near", f"SELECT DISTINCT key FROM {every} SEMI JOIN {parquet(removed)} USING (id)"
    )
    reach, _ = workspace.write(
        "reach", f"SELECT DISTINCT unnest(ids) id FROM {rows} SEMI JOIN {parquet(near)} USING (key)"
    )
    return f"SELECT key, batch FROM {every} SEMI JOIN {parquet(reach)} USING (id) WHERE op = 'add'"
