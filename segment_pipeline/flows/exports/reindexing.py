"""Completes the index of a file from release 0.1.0, which knew contact columns only by their names."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from segment_pipeline.flows.exports.formats import read_as_text
from segment_pipeline.flows.exports.index import concealed_index, with_guesses
from segment_pipeline.flows.exports.ownership import guess_contacts, with_own_contacts
from segment_pipeline.flows.exports.register import Exported, Register
from segment_pipeline.flows.exports.search import search
from segment_pipeline.flows.exports.slots import found_slots, read_mentions
from segment_pipeline.flows.exports.spool import spool_query
from segment_pipeline.members.reading import Reading
from segment_pipeline.model.identifier_sql import is_kind
from segment_pipeline.model.identifiers import EVERY_KIND, Kind
from segment_pipeline.model.member_columns import member_column
from segment_pipeline.storage.state import load_state

if TYPE_CHECKING:
    from segment_pipeline.flows.session import Session


def reindex(session: Session, register: Register, exported: Exported, file: Path, index: str) -> None:
    """Search the file itself, which holds in plain whatever 0.1.0 did not recognise."""
    workspace, slots = session.workspace, list(exported.slots)
    known = {name for slot in slots if slot.kind in (Kind.EMAIL, Kind.PHONE) for name in slot.columns}
    names = [name for name in exported.columns if name not in known]
    id_columns = [name for name in names if member_column(name) in ("id", "crm_id")]
    rows = spool_query(workspace, exported.place.name, read_as_text(exported, file))
    sources = [slot for each in search(rows, names, id_columns) for slot in found_slots(each, (each.name,))]
    if sources:
        country = session.project.config.identity.default_country
        reading = Reading(EVERY_KIND, default_country=country, aliases=True)
        mentions = read_mentions(workspace, rows, (), reading, sources, len(slots))
        # The new entries are numbered by the file's lines, so the old ones must be too.
        by_line = f"(SELECT * REPLACE (dense_rank() OVER (ORDER BY row) AS row) FROM {index})"
        people = f"(FROM {by_line} WHERE slot IS NULL)"
        certain = with_own_contacts(workspace, people, mentions, sources, len(slots))
        guesses = guess_contacts(session, certain, mentions, sources, len(slots))
        parts = [
            f"FROM {certain}",
            f"FROM {by_line} WHERE slot IS NOT NULL",
            f"FROM {with_guesses(mentions, guesses)}",
        ]
        # A person may now have more of a kind than a member column holds, so its kind no longer leads to it.
        for at, slot in enumerate(slots):
            if not slot.apart:
                slots[at] = slot.model_copy(update={"apart": True})
                of_kind = f"lambda each: {is_kind('each', slot.kind)}"
                parts.append(
                    f"""SELECT row, {at}, list_filter(ids, {of_kind}) AS kept, list_filter(aliases, {of_kind})
                    FROM {people} WHERE len(kept) > 0"""
                )
        query = concealed_index(f"({' UNION ALL '.join(parts)})", load_state(session.project.store).salt)
        exported.index = register.keep(workspace.write("index", query)[0])
        exported.slots = (*slots, *(each.slot for each in sources))
    exported.by_values = True
    register.save()
    rows.path.unlink()
