"""What state says about each table's denials of consent, for those who need not read them."""

from pydantic import Field

from segment_pipeline.members.columns import ReadColumn
from segment_pipeline.model.problem import Problem
from segment_pipeline.storage.documents import Document, ExpendableDocument, Versioned
from segment_pipeline.storage.store import Store

FOLDER = "denials/"
OF_IDENTITY_TABLE = "identity"
_DOCUMENT = "/record.json"


class DenialRecord(Versioned):
    file: str | None = None
    version: str = "0"
    """Of what the file holds."""
    inputs: str | None = None
    """The version of the table that the file was made from."""
    withheld: int = 0
    """How many of the file's rows are of denials that the table no longer has."""
    columns: list[ReadColumn] = Field(default_factory=list)
    """The consent columns, as they were when none had gone."""
    gone: list[ReadColumn] = Field(default_factory=list)
    problem: Problem | None = None


def denial_document(store: Store, name: str) -> Document[DenialRecord]:
    return ExpendableDocument(store, f"{FOLDER}{name}{_DOCUMENT}", DenialRecord)


def denial_names(store: Store) -> list[str]:
    found = (entry.name for entry in store.entries(FOLDER) if entry.name.endswith(_DOCUMENT))
    return [name.removeprefix(FOLDER).removesuffix(_DOCUMENT) for name in found]
