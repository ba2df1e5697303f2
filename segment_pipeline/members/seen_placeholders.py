"""Keyed hashes of the placeholders that tables have held, so that a request for one is recognised."""

from pydantic import Field

from segment_pipeline.members.blocklist import keyed
from segment_pipeline.storage.documents import Document, ScratchDocument, Versioned
from segment_pipeline.storage.store import Store
from segment_pipeline.storage.workspace import Workspace, text

_MOST_KEPT = 1000


class _Seen(Versioned):
    hashes: list[str] = Field(default_factory=list)


def remember_placeholders(workspace: Workspace, store: Store, placeholders: str, salt: str) -> None:
    query = f"SELECT hex({keyed('id', salt)}) FROM {placeholders} ORDER BY 1 LIMIT {_MOST_KEPT}"
    found = [each for (each,) in workspace.rows(query)]

    def with_found(seen: _Seen | None) -> _Seen:
        return _Seen(hashes=list(dict.fromkeys([*found, *(seen or _Seen()).hashes]))[:_MOST_KEPT])

    if not set(found) <= set((_document(store).load() or _Seen()).hashes):
        _document(store).update(with_found)


def forget_placeholders(workspace: Workspace, store: Store, placeholders: str) -> None:
    """`placeholders` is a relation of `keyed`."""
    gone = {each for (each,) in workspace.rows(f"SELECT hex(keyed) FROM {placeholders}")}

    def without_gone(seen: _Seen | None) -> _Seen:
        return _Seen(hashes=[each for each in (seen or _Seen()).hashes if each not in gone])

    if gone:
        _document(store).update(without_gone)


def seen_placeholders(store: Store) -> str:
    """A relation of `keyed`."""
    hashes = ", ".join(map(text, (_document(store).load() or _Seen()).hashes))
    return f"(SELECT unhex(unnest([{hashes}]::VARCHAR[])) keyed)"


def _document(store: Store) -> Document[_Seen]:
    return ScratchDocument(store, "placeholders.json", _Seen)
