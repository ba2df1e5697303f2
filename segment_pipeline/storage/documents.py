"""Typed JSON documents in a store, each with the format version that wrote it."""

import hashlib
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import ClassVar, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from segment_pipeline.model.problem import Problem, ProblemError
from segment_pipeline.storage.store import ConflictError, Store

FORMAT = 2
"""Every save writes this format. Documents of an earlier one still load."""
EXPECTED = "expected/"
"""Holds a marker file for each vital document."""

DAMAGED, NEWER = "damaged_state", "newer_state"
_UNKNOWN_TO_THIS_RELEASE = {
    "extra_forbidden",
    "literal_error",
    "enum",
    "union_tag_invalid",
    "value_error",
    "greater_than",
    "greater_than_equal",
    "less_than",
    "less_than_equal",
}
"""Pydantic's names for a well-formed key or value that a model does not allow."""


class Versioned(BaseModel, defer_build=True):
    format: int = FORMAT


class _Header(BaseModel, defer_build=True):
    """The format has no default here, so that other JSON is not taken for an empty document."""

    format: int


T = TypeVar("T", bound=Versioned)


def slug(*parts: str) -> str:
    """A short, readable and safe file name that differs whenever the parts do."""
    digest = hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', '-'.join(parts))[-60:].strip('-')}-{digest}"


class Document(Generic[T]):
    def __init__(self, store: Store, name: str, model: type[T]) -> None:
        self.store, self.name, self._model = store, name, model
        self._version: str | None = None

    def load(self) -> T | None:
        data, self._version = self.store.read(self.name) or (None, None)
        if data is None:
            return None
        where = f"{self.store.location}/{self.name}"
        try:
            if (found := _Header.model_validate_json(data).format) > FORMAT:
                raise _newer(f"{where} has state format {found}, and this release reads up to {FORMAT}.")
            return self._model.model_validate_json(data)
        except ValidationError as error:
            if _is_from_newer_release(error):
                raise _newer(f"{where} has a setting or a value that this release does not know.") from None
            raise ProblemError.of(
                DAMAGED, f"{where} cannot be read.", "Restore the state folder from a backup."
            ) from None

    def save(self, value: T) -> None:
        """Replace what was last loaded or saved. Raises `ConflictError` if someone else wrote since."""
        self._version = self.store.swap(self.name, _encoded(value), self._version)

    def update(self, change: Callable[[T | None], T]) -> T:
        """Apply a change without a lease, again if someone else wrote first."""
        while True:
            try:
                self.save(value := change(self.load()))
                return value
            except ConflictError:
                continue


class ExpendableDocument(Document[T]):
    """A document that work can go on without. A damaged one counts as absent, and a save replaces it.

    One that a newer release wrote is still an error, and is left as it is. `ScratchDocument` differs in that.
    """

    _ABSENT_IF: ClassVar[tuple[str, ...]] = (DAMAGED,)

    def load(self) -> T | None:
        try:
            return super().load()
        except ProblemError as error:
            if any(error.has(code) for code in self._ABSENT_IF):
                return None
            raise


class ScratchDocument(ExpendableDocument[T]):
    """Like `ExpendableDocument`, but one that a newer release wrote also counts as absent, and is replaced.

    For a document that every list depends on, where that error would stop them all.
    """

    _ABSENT_IF = (DAMAGED, NEWER)


class VitalDocument(Document[T]):
    """One whose loss must not pass for a fresh start: people would stay on lists, or return to them."""

    def load(self) -> T | None:
        found = super().load()
        if found or not self.store.read(EXPECTED + self.name):
            return found
        # Someone may have made both since the first look.
        if found := super().load():
            return found
        where = self.store.location
        raise ProblemError.of(
            DAMAGED,
            f"{where}/{self.name} is missing.",
            f"Restore the state from a backup. To go on without what it knew, delete {where}/{EXPECTED}"
            f"{self.name}, and run `segment-pipeline sync NAME --replace` for each list concerned.",
        )

    def save(self, value: T) -> None:
        is_new = self._version is None
        super().save(value)
        if is_new:
            with suppress(ConflictError):
                self.store.swap(EXPECTED + self.name, b"", None)

    def save_outline(self, outline: T) -> None:
        """Keep enough in the marker file to say what the document was about, should it be lost."""
        _, version = self.store.read(EXPECTED + self.name) or (None, None)
        with suppress(ConflictError):
            self.store.swap(EXPECTED + self.name, _encoded(outline), version)

    def load_outline(self) -> T | None:
        return ScratchDocument(self.store, EXPECTED + self.name, self._model).load()

    def delete(self) -> None:
        self.store.delete(EXPECTED + self.name)
        self.store.delete(self.name)


def load_each(documents: Iterable[Document[T]]) -> tuple[list[T], dict[str, Problem]]:
    """The documents that can be read and, by name, what is wrong with each of the others."""
    readable, unreadable = [], {}
    for document in documents:
        try:
            if found := document.load():
                readable.append(found)
        except ProblemError as error:
            # A store that cannot be reached is no fault of one document.
            if not (error.has(DAMAGED) or error.has(NEWER)):
                raise
            unreadable[document.name] = error.problems[0]
    return readable, unreadable


def _encoded(value: Versioned) -> bytes:
    return value.model_copy(update={"format": FORMAT}).model_dump_json().encode()


def _is_from_newer_release(error: ValidationError) -> bool:
    """Damage breaks the JSON or its shape. A newer release adds keys and values, and new forms of setting."""
    return all(
        each["type"] in _UNKNOWN_TO_THIS_RELEASE or "settings" in each["loc"][:-1] for each in error.errors()
    )


def _newer(reason: str) -> ProblemError:
    return ProblemError.of(NEWER, reason, "Upgrade Segment Pipeline on this machine.")


def fingerprint(*parts: object) -> str:
    """A digest of values whose `repr` is stable. Segment and audience IDs come from it: never change it."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
