"""The published tables and the active taxonomy.

One manifest names an immutable file for each table. A writer holds the table's lease, stores the new file,
swaps the manifest and then removes the old file, so a reader sees a table's old segments or its new ones.
"""

from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from pydantic import Field

from segment_pipeline.model.deletions import Deletions, records_removed
from segment_pipeline.model.problem import Problem, ProblemError, problems_of
from segment_pipeline.model.result import Result, Skipped
from segment_pipeline.profiles.contents import deleted_in, refuse_contact_ids, segment_sizes, without_deleted
from segment_pipeline.profiles.names import one_table
from segment_pipeline.profiles.published import PublishedTable
from segment_pipeline.segments.snapshot import Snapshot
from segment_pipeline.storage.data_files import is_whole, whole_file
from segment_pipeline.storage.documents import DAMAGED, Document, Versioned, slug
from segment_pipeline.storage.folder import FolderStore
from segment_pipeline.storage.store import Store
from segment_pipeline.storage.workspace import Workspace

_MANIFEST = "profiles/catalog.json"
_DATA = "profiles/data/"

T = TypeVar("T")
OnFound = Callable[[PublishedTable, str], None]
"""Takes a table and a relation of the deleted `id`s in it, before they are erased."""


class Manifest(Versioned):
    tables: dict[str, PublishedTable] = Field(default_factory=dict)
    active: list[str] = Field(default_factory=list)
    """The tables in the active taxonomy."""

    def is_usable(self, table: PublishedTable) -> bool:
        return not table.is_dataset or table.name in self.active


class Catalog:
    def __init__(self, store: Store) -> None:
        self._store = store

    def manifest(self) -> Manifest:
        return Document(self._store, _MANIFEST, Manifest).load() or Manifest()

    def tables(self) -> dict[str, PublishedTable]:
        """By name, in order. Reads no rows."""
        return dict(sorted(self.manifest().tables.items()))

    def add(self, name: str, unpublished: Iterable[str] = ()) -> str:
        """Put `[dataset.]table` in the active taxonomy, and give its full name.

        `unpublished` names other tables that may be meant, to be usable from their first publication.
        """
        table = one_table(name, {*self.tables(), *unpublished})
        self._update(lambda manifest: setattr(manifest, "active", sorted({*manifest.active, table})))
        return table

    def remove(self, name: str) -> str:
        """Take `[dataset.]table` out of the active taxonomy, and give its full name. It stays published."""
        known = self.manifest()
        table = one_table(name, {*known.tables, *known.active})
        if table in known.tables and not known.tables[table].is_dataset:
            raise ProblemError.of(
                "not_a_dataset",
                f"{table} has one segment, so it is always in the active taxonomy.",
                "Only tables of several segments and audience tables are added and removed.",
            )
        self._update(lambda manifest: setattr(manifest, "active", sorted({*manifest.active} - {table})))
        return table

    def publish(
        self, workspace: Workspace, snapshot: Snapshot, deletions: Deletions, now: datetime
    ) -> Result:
        """Replace a table's segments at once and whole, leaving deleted people out."""
        refuse_contact_ids(workspace, snapshot)
        with self._store.lease(_folder(snapshot.name)):
            kept = without_deleted(workspace, snapshot, deleted_in(workspace, snapshot, deletions))
            self._replace(kept, deletions, now)
        skipped = Skipped(suppressed=snapshot.rows - kept.rows, duplicate=kept.rows - kept.members)
        result = Result(
            name=snapshot.name, step="publish", rows=snapshot.rows, members=kept.members, skipped=skipped
        )
        if people := snapshot.members - kept.members:
            result.report(records_removed(snapshot.name, people))
        return result

    def purge(
        self, workspace: Workspace, deletions: Deletions, on_found: OnFound | None = None
    ) -> list[tuple[PublishedTable, Problem]]:
        """Erase deleted people from every table, and give each table where that failed with the cause.

        Reads no table that these deletions were applied to.
        """
        self._sweep_leftovers()
        clean: list[tuple[str, str]] = []
        failures: list[tuple[PublishedTable, Problem]] = []
        for name, seen in self.tables().items():
            if seen.deletions_version != deletions.version:
                try:
                    clean.append(self._erase(workspace, name, deletions, on_found))
                except Exception as error:
                    # One damaged table must not keep people in the others.
                    failures.append((seen, problems_of(error)[0]))

        def mark(manifest: Manifest) -> None:
            for name, version in clean:
                if (table := manifest.tables[name]).version == version:
                    manifest.tables[name] = table.model_copy(update={"deletions_version": deletions.version})

        if clean:
            self._update(mark)
        return failures

    def consistently(self, read: Callable[[Manifest], T]) -> T:
        """Read against one state of the catalog, and start again if a file was replaced meanwhile."""
        import duckdb

        while True:
            manifest = self.manifest()
            try:
                return read(manifest)
            except (ProblemError, OSError, duckdb.IOException):
                if self.manifest() == manifest:
                    raise

    def fetch(self, workspace: Workspace, table: PublishedTable) -> Path:
        """A local copy of a table's file. Call it within `consistently`, or under the table's lease."""
        if path := whole_file(self._store, _file(table), workspace.folder):
            return path
        raise ProblemError.of(
            DAMAGED,
            f"The published rows of {table.name} are missing from {self._store.location}, or cut short.",
            "Publish the table again: label it `sendtocustomerprofiles=ready`.",
        )

    def peek(self, workspace: Workspace, table: PublishedTable) -> Path:
        """As `fetch`, but a file in a folder is read where it lies, and so may go while it is being read."""
        if isinstance(self._store, FolderStore) and is_whole(path := self._store.root / _file(table)):
            return path
        return self.fetch(workspace, table)

    def _erase(
        self, workspace: Workspace, name: str, deletions: Deletions, on_found: OnFound | None
    ) -> tuple[str, str]:
        """Give the name and version of the table once it holds no deleted person."""
        with self._store.lease(_folder(name)):
            table = self.tables()[name]
            path = self.fetch(workspace, table)
            held = Snapshot(
                name, table.kind, path, table.members, table.members, table.columns, table.version
            )
            deleted = deleted_in(workspace, held, deletions)
            if deleted and on_found:
                on_found(table, deleted)
            kept = without_deleted(workspace, held, deleted)
            if kept is not held:
                self._replace(kept, deletions, table.published)
            for local in {held.path, kept.path}:
                local.unlink()
            return name, kept.version

    def _replace(self, snapshot: Snapshot, deletions: Deletions, published: datetime) -> None:
        """Needs the table's lease."""
        old = self.tables().get(snapshot.name)
        table = PublishedTable(
            name=snapshot.name,
            kind=snapshot.kind,
            columns=snapshot.columns,
            sizes=old.sizes if old and old.version == snapshot.version else segment_sizes(snapshot),
            members=snapshot.members,
            version=snapshot.version,
            first_published=old.first_published if old else published,
            published=published,
            deletions_version=deletions.version,
        )
        # Also if it is there already, since publishing again is what mends a damaged file.
        self._store.put(_file(table), snapshot.path)
        self._update(lambda manifest: manifest.tables.update({table.name: table}))
        self._sweep(_folder(table.name))

    def _sweep_leftovers(self) -> None:
        """A writer that died may have left a file that no manifest names, with deleted people in it."""
        for folder in {f"{name.rpartition('/')[0]}/" for name in self._unused(_DATA)}:
            with self._store.lease(folder):
                self._sweep(folder)

    def _sweep(self, folder: str) -> None:
        for name in self._unused(folder):
            self._store.delete(name)

    def _unused(self, prefix: str) -> set[str]:
        return {entry.name for entry in self._store.entries(prefix)} - set(map(_file, self.tables().values()))

    def _update(self, change: Callable[[Manifest], None]) -> None:
        def changed(manifest: Manifest | None) -> Manifest:
            change(manifest := manifest or Manifest())
            return manifest

        Document(self._store, _MANIFEST, Manifest).update(changed)


def _folder(name: str) -> str:
    """Where a table's files are, and the name of its lease."""
    return f"{_DATA}{slug(name)}/"


def _file(table: PublishedTable) -> str:
    return f"{_folder(table.name)}{table.version}.parquet"
