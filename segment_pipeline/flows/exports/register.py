"""What state knows of the exports and holdout tables, so that a deletion can reach them."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, Field

from segment_pipeline.members.columns import ReadColumn
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.model.problem import ProblemError
from segment_pipeline.storage.data_files import checked_name
from segment_pipeline.storage.documents import Versioned, VitalDocument
from segment_pipeline.storage.store import Store

_FOLDER = "exports/"

HoldoutOwner = tuple[str, str]
"""An activation's name and its destination."""


class Slot(BaseModel, frozen=True, defer_build=True):
    """Where a file's rows hold one identifier."""

    kind: Kind
    columns: tuple[str, ...]
    apart: bool
    """Whether the index has rows of its own for it, as the kind alone does not lead to it."""


class Place(BaseModel, frozen=True, defer_build=True):
    folder: str
    name: str


class Exported(BaseModel, defer_build=True):
    place: Place
    format: str
    activation: str
    destination: str = ""
    list_name: str = ""
    columns: tuple[str, ...]
    slots: tuple[Slot, ...]
    digest: str = ""
    index: str = ""
    """The file in state that says who is on each row."""
    purged: str = ""
    """The version of the deletions that it is free of."""
    moved: bool = False
    """Whether the file was found to have gone from its place."""
    concealed: bool = False
    """Whether the index is free of plain emails and phones. One that release 0.1.0 wrote may not be."""
    by_values: bool = False
    """Whether the index covers columns that only their values show as contacts, as 0.1.0's did not."""


class Holdout(BaseModel, defer_build=True):
    index: str
    purged: str | None = None
    """As in `Exported`. None until the table in the warehouse matches the index."""
    concealed: bool = False
    """As in `Exported`."""
    owner: HoldoutOwner | None = None
    """Release 0.1.0 did not record it."""
    is_shared: bool = False
    """Whether 0.1.0 wrote several activations' people to it. Only deletions change it now."""


class Contents(Versioned):
    files: list[Exported] = Field(default_factory=list)
    """A place has two entries while its file is being replaced, and their digests tell which is there."""
    holdouts: dict[str, Holdout] = Field(default_factory=dict)
    """By table."""
    parts_read: dict[str, list[str]] = Field(default_factory=dict)
    """By activation, for `read: new`."""
    columns_read: dict[str, list[ReadColumn]] = Field(default_factory=dict)
    """By activation, those that its last good run read."""


class Register:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._document = VitalDocument(store, f"{_FOLDER}register.json", Contents)
        self.contents = self._document.load() or Contents()

    def keep(self, index: Path) -> str:
        """Store an index. It lasts only if the next `save` refers to it."""
        name = f"{_FOLDER}{checked_name(index)}"
        self._store.put(name, index)
        return name

    def save(self) -> None:
        contents = self.contents
        self._document.save(contents)
        used = {each.index for each in contents.files} | {each.index for each in contents.holdouts.values()}
        for entry in self._store.entries(_FOLDER):
            if entry.name not in used and entry.name != self._document.name:
                self._store.delete(entry.name)

    def at(self, place: Place) -> list[Exported]:
        return [each for each in self.contents.files if each.place == place]

    def forget(self, place: Place) -> None:
        self.contents.files = [each for each in self.contents.files if each.place != place]

    def find(self, place: Place, file: Path) -> Exported | None:
        """The entry of the file that is at a place. None if the file has been edited."""
        digest = _digest(file)
        return next((each for each in reversed(self.at(place)) if each.digest == digest), None)

    def identify(self, place: Place, file: Path) -> Exported:
        """As `find`, and drops any other entry for the place, which a crash left."""
        found = self.find(place, file)
        if found is None:
            raise ProblemError.of(
                "export_changed",
                "It was changed after it was exported, so its rows can no longer be told apart.",
                f"Delete the file, or run {self.at(place)[-1].activation} again.",
            )
        self._settle(found)
        return found

    def publish(self, folder: Store, exported: Exported, file: Path, index: Path) -> None:
        """Put a file in place. The entry goes first, so that no crash leaves a file that is not known."""
        exported = exported.model_copy(update={"digest": _digest(file), "index": self.keep(index)})
        self.contents.files.append(exported)
        self.save()
        folder.put(exported.place.name, file)
        self._settle(exported)
        self.save()

    def _settle(self, exported: Exported) -> None:
        self.forget(exported.place)
        self.contents.files.append(exported)


@contextmanager
def editing(store: Store) -> Iterator[Register]:
    with store.lease(_FOLDER):
        yield Register(store)


def _digest(file: Path) -> str:
    with file.open("rb") as data:
        return hashlib.file_digest(data, "sha256").hexdigest()
