"""The Parquet files that the state's documents name."""

import os
import re
import uuid
import zlib
from contextlib import suppress
from pathlib import Path

from segment_pipeline.model.problem import Problem, ProblemError
from segment_pipeline.storage.documents import DAMAGED
from segment_pipeline.storage.store import Store

_PARQUET_ENDING = b"PAR1"
_CHECKSUM_IN_NAME = re.compile(r"-crc([0-9a-f]{8})\.parquet$")


def checked_name(path: Path) -> str:
    """A new name to store a file under. It holds the file's checksum, so that any change is noticed."""
    return f"{uuid.uuid4().hex}-crc{_checksum(path)}.parquet"


def is_whole(path: Path) -> bool:
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - len(_PARQUET_ENDING)))
        return file.read() == _PARQUET_ENDING
    return False


def is_intact(path: Path, name: str) -> bool:
    """Whether a file is whole and, if the name that it is stored under has a checksum, unaltered."""
    stated = _CHECKSUM_IN_NAME.search(name)
    with suppress(FileNotFoundError):
        return is_whole(path) and (stated is None or stated[1] == _checksum(path))
    return False


def whole_file(store: Store, name: str, scratch: Path) -> Path | None:
    """A local copy. None if the file is missing, cut short or altered."""
    with suppress(FileNotFoundError):
        return path if is_intact(path := store.get(name, scratch), name) else None
    return None


def needed_file(store: Store, name: str, scratch: Path) -> Path:
    if path := whole_file(store, name, scratch):
        return path
    raise ProblemError(file_problem(store, name))


def file_problem(store: Store, name: str) -> Problem:
    return Problem(
        code=DAMAGED,
        reason=f"{store.location}/{name} is missing, cut short or altered.",
        fix="Restore the state from a backup. If this was a `plan` or `check` beside a running sync, "
        "try again.",
    )


def _checksum(path: Path) -> str:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"
