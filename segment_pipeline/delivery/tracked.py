"""One list's state, held under its lease."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from segment_pipeline.delivery.damage import damage_problem
from segment_pipeline.delivery.ledger import FAILED, Ledger
from segment_pipeline.delivery.manifest import (
    Manifest,
    list_folder,
    manifest_document,
    manifest_in,
    retired_name,
)
from segment_pipeline.model.clock import Clock
from segment_pipeline.model.platform import ListKey
from segment_pipeline.model.problem import ProblemError
from segment_pipeline.model.progress import Progress, silent
from segment_pipeline.storage.documents import DAMAGED, FORMAT, VitalDocument
from segment_pipeline.storage.store import ConflictError, Store
from segment_pipeline.storage.workspace import Workspace


@dataclass(frozen=True)
class Tools:
    """What all work on lists needs."""

    workspace: Workspace
    store: Store
    clock: Clock
    progress: Progress = silent
    dry_run: bool = False
    """Change nothing on the platform. The store is then one that forgets."""
    asked: set[ListKey] = field(default_factory=set)
    """The lists that were just asked about or sent to. Asking now would only spend quota."""


class TrackedList:
    def __init__(self, tools: Tools, document: VitalDocument[Manifest], manifest: Manifest) -> None:
        self.tools, self.manifest, self._document = tools, manifest, document
        self.workspace = tools.workspace
        self.ledger = Ledger(tools.workspace, tools.store, manifest)
        # A list that has yet to be sent anything may be new, and format 1 had no outlines.
        has_outline = manifest.next_batch > 0 and manifest.format == FORMAT
        self._stored_outline = manifest.outline() if has_outline else None

    def now(self) -> int:
        return int(self.tools.clock.now().timestamp())

    def save(self) -> None:
        """Swap the manifest, then drop every file that it does not name, a dead writer's included."""
        manifest = self.manifest
        manifest.drop_old_deliveries()
        try:
            self._document.save(manifest)
        except ConflictError:
            raise ProblemError.of(
                "lease_lost",
                f"Another run took over the list {manifest.spec.name} while this one was stalled.",
                "Run it again. Nothing is lost.",
            ) from None
        if (outline := manifest.outline()) != self._stored_outline:
            self._document.save_outline(outline)
            self._stored_outline = outline
        _delete_all_but(self.tools.store, list_folder(manifest.key), manifest.stored_names)

    def count_members(self) -> None:
        """Take the size and the first lapse from the ledger."""
        self.manifest.size, first = self.workspace.rows(
            f"""SELECT count(*), min(expires_at) FROM {self.ledger.last()}
            WHERE op = 'add' AND NOT refused AND void IS DISTINCT FROM {FAILED}
                AND expires_at > {self.now()}"""
        )[0]
        self.manifest.lapses_at = first and datetime.fromtimestamp(first, UTC)

    def untrack(self) -> None:
        untrack(self.tools.store, list_folder(self.manifest.key))


def untrack(store: Store, folder: str) -> None:
    """Delete a list's state without reading it. The caller holds the list's lease."""
    if not store.read(retired_name(folder)):
        store.swap(retired_name(folder), b"", None)
    # The manifest goes first, so that a crash leaves no manifest without its files.
    manifest_in(store, folder).delete()
    _delete_all_but(store, folder, set())


def _delete_all_but(store: Store, folder: str, names: set[str]) -> None:
    for entry in store.entries(folder):
        if entry.name not in names:
            store.delete(entry.name)


@contextmanager
def tracking(
    tools: Tools, key: ListKey, *, new: Manifest | None = None, wait: bool = True
) -> Iterator[TrackedList | None]:
    """Hold a list's lease. Gives None if the list is not tracked and there is no `new` manifest for it."""

    def on_wait() -> None:
        tools.progress(f"Waiting for another run to finish with list {key.list_id}", 0, None)

    with tools.store.lease(list_folder(key), wait=wait, on_wait=on_wait):
        document = manifest_document(tools.store, key)
        try:
            manifest = document.load() or new
        except ProblemError as error:
            if error.has(DAMAGED) and (outline := document.load_outline() or new):
                raise ProblemError(damage_problem(outline, error.problems[0])) from None
            raise
        yield TrackedList(tools, document, manifest) if manifest else None
