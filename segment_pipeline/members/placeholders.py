"""Finds placeholders: emails, phones and device IDs that too many people share for them to be anyone's."""

from segment_pipeline.model.identifier_sql import is_kind, is_source_id, tag
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.storage.repeats import write_repeats
from segment_pipeline.storage.workspace import Workspace, parquet

MOST_HOLDERS = 20
"""An identifier that more people share is a placeholder, such as the shop's own phone."""
KINDS = {Kind.EMAIL: "email", Kind.PHONE: "phone", Kind.MOBILE_ID: "mobile_id"}
"""The kinds that can be placeholders, and what messages call them."""

PERSON = f"CASE WHEN {is_source_id('ids[-1]')} THEN ids[-1] ELSE key::VARCHAR::BLOB END"
"""SQL for who a row of `key, ids` is. Without an ID, rows with the same identifiers are one person."""
KIND_NAME = f"CASE id[1:1] {' '.join(f'WHEN {tag(kind)} THEN {name!r}' for kind, name in KINDS.items())} END"
"""SQL for what messages call the kind of `id`."""


def on_many_rows(workspace: Workspace, people: str) -> str | None:
    """The identifiers that could be placeholders, as a relation of `id`. Those rows may be one person's."""
    every = f"(FROM (SELECT unnest(ids) id FROM {people}) WHERE id < {tag(Kind.CRM_ID)})"
    path, count = write_repeats(workspace, every, "id", over=MOST_HOLDERS)
    return f"(FROM {parquet(path)} WHERE {is_kind('id', *KINDS)})" if count else None


def placeholders_query(people: str, suspects: str | None) -> str:
    """A query of the placeholders among `suspects`, from a relation of `key, ids`."""
    if suspects is None:
        return "SELECT NULL::BLOB id WHERE false"
    return f"""
        SELECT id FROM (SELECT {PERSON} person, unnest(ids) id FROM {people})
        SEMI JOIN {suspects} USING (id)
        GROUP BY id HAVING count(DISTINCT person) > {MOST_HOLDERS}"""
