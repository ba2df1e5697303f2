"""A private temporary folder and a DuckDB connection, for the bulk work of one run."""

from __future__ import annotations

import fcntl
import itertools
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import duckdb
    import pyarrow as pa

_PREFIX = "segment-pipeline-run-"
_ROWS_LISTED_AT_ONCE = 500_000
_connections: set[duckdb.DuckDBPyConnection] = set()


def text(value: str | Path) -> str:
    """A SQL string literal."""
    return "'" + str(value).replace("'", "''").replace("\0", "") + "'"


def quoted(name: str) -> str:
    """A SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def blob(value: bytes) -> str:
    """A SQL blob literal."""
    return "'" + "".join(f"\\x{byte:02x}" for byte in value) + "'::BLOB"


def parquet(path: Path, options: str = "") -> str:
    """A Parquet file as a SQL relation."""
    # In brackets, because two bare calls in one join share a name, and USING then mistakes one for the other.
    return f"(FROM read_parquet({text(path)}, hive_partitioning = false{', ' if options else ''}{options}))"


def checksum(columns: str) -> str:
    """A SQL aggregate that changes when the distinct values of some columns do, whatever the rows' order."""
    # Hashed twice, or the same change to the last column of two rows would cancel out.
    return f"bit_xor(DISTINCT hash(hash({columns})))"


def union(queries: Sequence[str]) -> str:
    """The queries' rows as one relation. A balanced tree, as a long chain would be too deep for DuckDB."""
    half = len(queries) // 2
    return f"({union(queries[:half])} UNION ALL {union(queries[half:])})" if half else f"({queries[0]})"


class Workspace:
    """Relations pass between steps as SQL text that can follow FROM. Use from one thread at a time."""

    def __init__(self, folder: Path, memory_mb: int) -> None:
        self.folder = folder
        self.memory_mb = memory_mb
        self._numbers = itertools.count()
        self._written: dict[str, tuple[Path, int]] = {}

    @cached_property
    def db(self) -> duckdb.DuckDBPyConnection:
        import duckdb

        db = duckdb.connect(
            config={
                "memory_limit": f"{self.memory_mb}MB",
                # Each thread needs memory of its own, so a big machine must not outgrow the limit.
                "threads": max(1, min(os.cpu_count() or 1, self.memory_mb // 200)),
                "temp_directory": str(self.folder / "spill"),
                "preserve_insertion_order": False,
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
            }
        )
        db.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        _connections.add(db)
        return db

    def name(self, hint: str) -> str:
        """An unused SQL name."""
        return f"{hint}_{next(self._numbers)}"

    def path(self, hint: str) -> Path:
        """An unused Parquet file name."""
        return self.folder / f"{self.name(hint)}.parquet"

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.db.execute(query).fetchall()

    def value(self, query: str) -> Any:
        return self.rows(query)[0][0]

    def count(self, relation: str) -> int:
        return int(self.value(f"SELECT count(*) FROM {relation}"))

    def table(self, hint: str, query: str) -> str:
        """Run a query once and keep its rows in memory, as far as the limit allows. For small results."""
        name = self.name(hint)
        self.db.execute(f"CREATE TABLE {name} AS {query}")
        return name

    def write(self, hint: str, query: str) -> tuple[Path, int]:
        """Run a query once into a Parquet file, and give the file and its row count. For large results."""
        path = self.path(hint)
        # Digests neither compress nor repeat, so both attempts would be wasted time.
        options = (
            "FORMAT parquet, COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 256, WRITE_BLOOM_FILTER false"
        )
        return path, int(self.value(f"COPY ({query}) TO {text(path)} ({options})"))

    def write_in_parts(self, hint: str, query: Callable[[str], str], key: str, rows: int) -> str:
        """Run a query that builds lists, and give its result as a relation. DuckDB cannot spill such lists.

        `query` is given a condition on `key` that picks one part of its input, which has this many `rows`.
        """
        parts = rows // _ROWS_LISTED_AT_ONCE + 1
        paths = [self.write(hint, query(f"hash({key}) % {parts} = {part}"))[0] for part in range(parts)]
        return union([f"FROM {parquet(path)}" for path in paths])

    def write_once(self, hint: str, query: str) -> tuple[Path, int]:
        """As `write`, but the same query gives the same file. Relations here never change once named."""
        if query not in self._written:
            self._written[query] = self.write(hint, query)
        return self._written[query]

    @contextmanager
    def scanning(self, schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> Iterator[str]:
        """A stream as a relation that one query can read once.

        An error in the stream is raised as itself, where DuckDB would flatten it into text.
        """
        import pyarrow as pa

        errors: list[BaseException] = []

        def guarded() -> Iterator[pa.RecordBatch]:
            try:
                yield from batches
            except GeneratorExit:
                raise
            except BaseException as error:
                errors.append(error)

        name = self.name("stream")
        # A bare capsule, because given a reader DuckDB imports pyarrow.dataset and with it pandas.
        self.db.register(name, pa.RecordBatchReader.from_batches(schema, guarded()).__arrow_c_stream__())
        try:
            yield name
        finally:
            self.db.unregister(name)
        if errors:
            raise errors[0]

    def close(self) -> None:
        if "db" in self.__dict__:
            _connections.discard(self.db)
            self.db.close()


def interrupt_queries() -> None:
    """Stop what every open workspace is running. For another thread to call."""
    for db in list(_connections):
        # It may have been closed since.
        with suppress(Exception):
            db.interrupt()


@contextmanager
def private_folder() -> Iterator[Path]:
    """A temporary folder that only this user can read. Also removes those that killed runs left behind."""
    _sweep()
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(descriptor)


@contextmanager
def open_workspace(memory_mb: int = 900) -> Iterator[Workspace]:
    with private_folder() as folder:
        workspace = Workspace(folder, memory_mb)
        try:
            yield workspace
        finally:
            workspace.close()


def _sweep() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            # A new, empty folder may be one that its run has not locked yet.
            if not any(folder.iterdir()) and time.time() - folder.stat().st_mtime < 60:
                continue
            descriptor = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)
            finally:
                os.close(descriptor)
