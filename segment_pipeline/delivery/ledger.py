"""What a remote list holds, as far as the requests that were sent can tell: rows in immutable files.

| Column | Holds |
|---|---|
| `key`, `ids` | the member |
| `op`, `payload` | what was sent: an `Op`, and for an add its consent and attributes |
| `batch` | the request's number; a key's row with the highest is its last |
| `sent_at`, `expires_at` | epoch seconds |
| `void` | why the row does not show what the list holds: see below |
| `refused` | an add is given up until a source has something new for it. A removal counts as `failed` |
| `sending` | of a removal, the identifiers that go: those that no one who stays holds |
| `requests` | of a removal, the opt-outs and deletions that it honours |

| `void` | Means |
|---|---|
| `failed` | its request failed, or the platform refused the removal |
| `unsure` | it has yet to be sent, or another request may have undone it |
| `never_listed` | the platform refused the add, and no earlier one can have put the member on the list |
| `rebuilt` | the add was recovered from a damaged list. It is given up too, because its payload is lost |

Only `never_listed` says that a member is not on the list. After any other refused add they may well be.
"""

from collections.abc import Iterable
from pathlib import Path

from segment_pipeline.delivery.damage import damage_problem
from segment_pipeline.delivery.manifest import LedgerFile, Manifest, Planned, list_folder
from segment_pipeline.model.problem import ProblemError
from segment_pipeline.storage.data_files import checked_name, file_problem, whole_file
from segment_pipeline.storage.overlay import OverlayStore
from segment_pipeline.storage.repeats import write_repeats
from segment_pipeline.storage.store import Store
from segment_pipeline.storage.workspace import Workspace, parquet

COLUMNS = "key, ids, op, payload, batch, sent_at, expires_at, void, refused, sending, requests"
FAILED, UNSURE = "'failed'", "'unsure'"
NEVER_LISTED, REBUILT = "'never_listed'", "'rebuilt'"
_NOT_A_REMOVAL = "NULL::BLOB[] sending, NULL::VARCHAR[] requests"
_EMPTY = f"""SELECT NULL::UUID AS key, NULL::BLOB[] ids, '' op, '' payload, 0::BIGINT batch,
    0::BIGINT sent_at, 0::BIGINT expires_at, NULL::VARCHAR void, false refused, {_NOT_A_REMOVAL}
    WHERE false"""


def among(batches: Iterable[int], column: str = "batch") -> str:
    """SQL for whether a row is in one of these batches, as ranges since they mostly follow each other."""
    ranges: list[list[int]] = []
    for number in sorted(batches):
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    if len(ranges) > 20:
        return f"({column} IN (SELECT unnest(range(r[1], r[2] + 1)) FROM (SELECT unnest({ranges}) r)))"
    return f"({' OR '.join(f'{column} BETWEEN {low} AND {high}' for low, high in ranges) or 'false'})"


class Ledger:
    """Changes show in the manifest at once, and last when it is saved."""

    def __init__(self, workspace: Workspace, store: Store, manifest: Manifest) -> None:
        self._workspace, self._store, self._manifest = workspace, store, manifest
        self._local: dict[str, Path] = {}
        self._repeats: dict[str, Path] = {}

    @property
    def size(self) -> int:
        return sum(file.rows for file in self._manifest.files)

    def rows(self) -> str:
        return f"({' UNION ALL '.join([_EMPTY, *map(self._select, self._manifest.files)])})"

    def last(self) -> str:
        """Each key's newest row."""
        rows = self.rows()
        if not self._manifest.has_repeats:
            return rows
        if rows not in self._repeats:
            self._repeats[rows], _ = write_repeats(self._workspace, rows, "key", "max(batch) newest")
        return f"""(SELECT {COLUMNS} FROM {rows} LEFT JOIN {parquet(self._repeats[rows])} USING (key)
            WHERE coalesce(batch = newest, true))"""

    def append(self, path: Path, rows: int, planned: Planned) -> None:
        """Add a file of `key, ids`, with `payload` for adds or `sending, requests` for removals."""
        self._manifest.files.append(LedgerFile(name=self.keep(path), rows=rows, planned=planned))
        self._manifest.next_batch = planned.first_batch + -(-rows // planned.batch_size)

    def replace(self, relation: str) -> None:
        path, rows = self._workspace.write("ledger", f"SELECT {COLUMNS} FROM {relation}")
        self._manifest.files = [LedgerFile(name=self.keep(path), rows=rows)] if rows else []

    def keep(self, path: Path) -> str:
        """Store a file in the list's folder, and give its name."""
        name = f"{list_folder(self._manifest.key)}{checked_name(path)}"
        self._store.put(name, path)
        self._local[name] = path
        return name

    def file(self, name: str, options: str = "") -> str:
        """A file of the list's folder as a relation."""
        if name not in self._local:
            self._local[name] = self._fetch(name)
        return parquet(self._local[name], options)

    def require_files(self) -> None:
        """Raise if a file that the manifest names has gone. It costs one listing, and reads no file."""
        stored = {entry.name for entry in self._store.entries(list_folder(self._manifest.key))}
        for name in self._manifest.data_files:
            if name not in stored:
                raise self._damage(name)

    def _fetch(self, name: str) -> Path:
        if path := whole_file(self._store, name, self._workspace.folder):
            return path
        raise self._damage(name)

    def _damage(self, name: str) -> ProblemError:
        cause = file_problem(self._store, name)
        # A dry run holds no lease, so a running sync may only have replaced the file.
        is_dry_run = isinstance(self._store, OverlayStore)
        return ProblemError(cause if is_dry_run else damage_problem(self._manifest, cause))

    def _select(self, file: LedgerFile) -> str:
        if (planned := file.planned) is None:
            # Release 0.1.0 compacted a refused removal without voiding it.
            void = f"CASE WHEN refused AND op <> 'add' THEN {FAILED} ELSE void END"
            return f"SELECT * REPLACE ({void} AS void) FROM (SELECT {COLUMNS} FROM {self.file(file.name)})"
        is_add = planned.op == "add"
        void = UNSURE if planned.void else "NULL"
        if planned.refused and not is_add:
            void = FAILED
        elif planned.never_listed:
            void = NEVER_LISTED
        return f"""
            SELECT key, ids, '{planned.op}', {"payload" if is_add else "''"},
                {planned.first_batch} + file_row_number // {planned.batch_size},
                {planned.sent_at}, {planned.expires_at}, {void},
                {planned.refused}, {_NOT_A_REMOVAL if is_add else "sending, requests"}
            FROM {self.file(file.name, "file_row_number = true")}"""
