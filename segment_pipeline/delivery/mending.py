"""Rebuilds a damaged list's state from what can still be read of it."""

from segment_pipeline.delivery.ledger import FAILED, REBUILT
from segment_pipeline.delivery.manifest import Manifest, OpenBatch, list_folder, manifest_document
from segment_pipeline.delivery.tracked import Tools, TrackedList
from segment_pipeline.model.identifier_sql import person_of
from segment_pipeline.model.platform import DEADLINE, ListKey
from segment_pipeline.model.problem import Problem, ProblemError
from segment_pipeline.model.settings import MAX_LIFE_SPAN_DAYS
from segment_pipeline.storage.data_files import whole_file
from segment_pipeline.storage.documents import DAMAGED, VitalDocument
from segment_pipeline.storage.workspace import parquet


def is_damaged(tools: Tools, key: ListKey) -> bool:
    manifest, is_lost = _load(manifest_document(tools.store, key))
    return is_lost or bool(manifest and _damaged_files(tools, manifest))


def mend(tools: Tools, outline: Manifest) -> bool:
    """Leave the list with a state that can be read, and say whether its ledger had to be rebuilt.

    `outline` takes the place of a manifest that is lost.
    """
    with tools.store.lease(list_folder(outline.key)):
        document = manifest_document(tools.store, outline.key)
        manifest, is_lost = _load(document)
        damaged = _damaged_files(tools, manifest) if manifest else set()
        if not (is_lost or damaged):
            return False
        manifest = manifest or outline.outline()
        tracked = TrackedList(tools, document, manifest)
        needs_ledger = is_lost or any(file.name in damaged for file in manifest.files)
        if needs_ledger:
            _rebuild_ledger(tracked, counts_members=is_lost)
            manifest.rows_lost_before = manifest.next_batch
            manifest.clear_before, manifest.clear_ready = None, False
            if is_lost or manifest.batches:
                _open_stand_in(tracked)
        if needs_ledger or manifest.proof in damaged:
            # With no proof, every opt-out and deletion is new to the list, and is sent to it.
            manifest.proof, manifest.made_here, manifest.blocked_version = None, False, None
        for feed in manifest.feeds:
            if needs_ledger or feed.exclusions in damaged:
                feed.files_read = []
            if is_lost or feed.exclusions in damaged:
                feed.exclusions, feed.exclusions_lost = None, True
        manifest.plan_afresh()
        tracked.save()
    return needs_ledger


def _load(document: VitalDocument[Manifest]) -> tuple[Manifest | None, bool]:
    """The manifest, and whether it is lost. One that a newer release wrote is an error: it is not ours."""
    try:
        return document.load(), False
    except ProblemError as error:
        if error.has(DAMAGED):
            return None, True
        raise


def _damaged_files(tools: Tools, manifest: Manifest) -> set[str]:
    return {name for name in manifest.data_files if not whole_file(tools.store, name, tools.workspace.folder)}


def _open_stand_in(tracked: TrackedList) -> None:
    """Requests from before the damage may be applied after those that are sent now, and undo them."""
    manifest = tracked.manifest
    manifest.batches.append(
        OpenBatch(
            number=manifest.next_batch,
            op="add",
            members=0,
            delivery="",
            state="bad",
            voided=True,
            stands_in=True,
            deadline=tracked.tools.clock.now() + DEADLINE,
        )
    )
    manifest.next_batch += 1


def _rebuild_ledger(tracked: TrackedList, *, counts_members: bool) -> None:
    """Give the ledger one row for each member that any readable file in the list's folder names.

    The order of the requests is lost, so no row can be trusted. An add becomes a `rebuilt` row with no
    payload: it is sent again only if a source has the member, and is removed like any other. A removal
    becomes one that is owed.
    """
    manifest, store, workspace = tracked.manifest, tracked.tools.store, tracked.workspace
    names = [each.name for each in store.entries(list_folder(manifest.key)) if each.name.endswith(".parquet")]
    paths = filter(None, (whole_file(store, name, workspace.folder) for name in names))
    selects = [select for path in paths if (select := _rows_of(tracked, parquet(path)))]
    manifest.files, manifest.has_repeats, manifest.repair_due = [], False, True
    if not selects:
        return
    now, found = tracked.now(), f"({' UNION ALL '.join(selects)})"
    if counts_members:
        manifest.size = _count_members(tracked, found)
    tracked.ledger.replace(
        f"""(
        SELECT key, ids, op, '' payload, {manifest.next_batch}::BIGINT batch, {now}::BIGINT sent_at,
            {now + MAX_LIFE_SPAN_DAYS * 86400}::BIGINT expires_at,
            CASE WHEN op <> 'add' THEN {FAILED} ELSE {REBUILT} END void, op = 'add' refused,
            sending::BLOB[] sending, requests::VARCHAR[] requests
        FROM {found}
        QUALIFY row_number() OVER (PARTITION BY key ORDER BY op <> 'add', op) = 1
    )"""
    )
    manifest.next_batch += 1


def _count_members(tracked: TrackedList, found: str) -> int:
    """The size for the shrink hold to compare with. A person's earlier identifiers do not count again."""
    person = person_of("ids")
    never_removed = f"(FROM {found} ANTI JOIN (FROM {found} WHERE op <> 'add') USING (key))"
    return tracked.workspace.count(f"(SELECT DISTINCT {person} FROM {never_removed})")


def _rows_of(tracked: TrackedList, file: str) -> str | None:
    """A query of `key, ids, op, sending, requests`. None for a file of exclusions or of proof."""
    columns = {name for name, *_ in tracked.workspace.rows(f"DESCRIBE FROM {file}")}
    if "op" in columns:
        return f"SELECT key, ids, op, sending, requests FROM {file}"
    if "sending" in columns:
        # Only the manifest knew the kind of removal. Planning turns it into a deletion if one names it.
        op = "CASE WHEN requests IS NULL THEN 'remove' ELSE 'erase' END"
        return f"SELECT key, ids, {op} op, sending, requests FROM {file}"
    if "payload" in columns:
        return f"SELECT key, ids, 'add' op, NULL sending, NULL requests FROM {file}"
    return None


def rebuilt_problem(manifest: Manifest) -> Problem:
    """For the result of the run that mended the list, once it is known whether that run clears it."""
    reason = f"The ledger of the list {manifest.spec.name} was rebuilt from the files that could be read."
    if manifest.clear_before:
        return Problem(code="ledger_rebuilt", severity="info", reason=reason)
    return Problem(
        code="ledger_rebuilt",
        severity="warning",
        reason=f"{reason} The list was not cleared, so anyone whom only a lost file named stays on it "
        "until they lapse, or an opt-out or a deletion names their identifiers.",
        fix="To be sure of who is on it, deliver to a new `list_name` and delete this list on the platform.",
    )
