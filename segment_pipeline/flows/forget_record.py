"""What the last `forget` finished and left undone. Apart from that flow, so that `status` starts quickly."""

from pydantic import Field

from segment_pipeline.model.problem import Problem
from segment_pipeline.storage.documents import ScratchDocument, Versioned
from segment_pipeline.storage.store import Store


class ForgetRecord(Versioned):
    inputs: str | None = None
    """The stamp of the tables that last reached every list."""
    unerased: list[Problem] = Field(default_factory=list)
    """Why some files or tables may still hold a deleted person."""


def forget_record(store: Store) -> ForgetRecord:
    return _document(store).load() or ForgetRecord()


def note_finished(store: Store, inputs: str | None) -> None:
    _document(store).update(lambda _: ForgetRecord(inputs=inputs))


def note_unerased(store: Store, problems: list[Problem]) -> None:
    """The stamp is dropped, since the work is not finished, and so the next `sync` tries again."""
    if problems != forget_record(store).unerased:
        _document(store).update(lambda _: ForgetRecord(unerased=problems))


def _document(store: Store) -> ScratchDocument[ForgetRecord]:
    return ScratchDocument(store, "forgotten.json", ForgetRecord)
