"""Decides which contact details outside the member columns belong to their row's own person.

A request that matches such a value drops the row. One that matches any other value only empties its cell,
so every doubt is settled that way: no one is erased because their row mentions someone else.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from segment_pipeline.flows.exports.slots import SlotSource
from segment_pipeline.model.identifier_sql import is_source_id
from segment_pipeline.model.identifiers import MemberRules
from segment_pipeline.storage.workspace import Workspace, parquet

if TYPE_CHECKING:
    from segment_pipeline.flows.session import Session

_MOST_HOLDERS = {"own": 20, "unknown": 2}
"""A value that more people hold is no one's own: a placeholder, or the address of a member of staff."""
_NO_ONE = "(SELECT NULL::BLOB id, NULL::UBIGINT person WHERE false)"
_PERSON = f"CASE WHEN {is_source_id('ids[-1]')} THEN hash(ids[-1]) WHEN len(ids) > 0 THEN hash(ids) END"
"""Tells people apart by their ID or, without one, by their identifiers."""


def with_own_contacts(
    session: Session, people: str, mentions: str, sources: Sequence[SlotSource], first_slot: int = 0
) -> str:
    """`people`, which has `row, ids, aliases`, with each row's own contact details added to those lists."""
    workspace = session.workspace
    owners = {at: each.owner for at, each in enumerate(sources, first_slot) if each.owner in _MOST_HOLDERS}
    if not owners:
        return people
    candidates = f"(FROM {mentions} WHERE slot IN ({', '.join(map(str, owners))}))"
    held = _held(workspace, people, candidates)

    doubtful = []
    for at, owner in owners.items():
        in_slot = f"(FROM {held} WHERE slot = {at})"
        crowded = (
            f"SELECT id FROM {in_slot} GROUP BY id HAVING count(DISTINCT person) > {_MOST_HOLDERS[owner]}"
        )
        rows = f"SELECT row FROM {in_slot} SEMI JOIN ({crowded}) USING (id)"
        if owner == "unknown":
            rows += f" UNION {_belonging_to_others(session, people, in_slot)}"
            path, count = workspace.write("doubtful", rows)
            # If most of a column is someone else's, the rest probably is too.
            is_mostly = count * 2 > workspace.count(f"{candidates} WHERE slot = {at}")
            rows = f"SELECT row FROM {in_slot if is_mostly else parquet(path)}"
        doubtful.append(f"SELECT row, {at} AS slot FROM ({rows})")
    not_own = parquet(workspace.write("doubtful", " UNION ALL ".join(doubtful))[0])

    # A slot at a time, because a row has one entry in each, and grouping lists by row needs much memory.
    for at in owners:
        own = f"""(SELECT row, ids AS more_ids, aliases AS more_aliases
            FROM {mentions} ANTI JOIN {not_own} USING (row, slot) WHERE slot = {at})"""
        query = f"""
            SELECT * EXCLUDE (more_ids, more_aliases) REPLACE (
                list_sort(list_distinct(list_concat(ids, more_ids))) AS ids,
                list_concat(aliases, more_aliases) AS aliases
            ) FROM {people} LEFT JOIN {own} USING (row)"""
        people = parquet(workspace.write("people", query)[0])
    return people


def _held(workspace: Workspace, people: str, candidates: str) -> str:
    """`row, slot, id, person, is_named` for each candidate value.

    A row that no ID or member column names is told from others by its candidate values together.
    """
    values = f"(SELECT row, slot, unnest(ids) AS id FROM {candidates})"
    query = f"""
        SELECT row, slot, id, coalesce(named, together) AS person, named IS NOT NULL AS is_named
        FROM {values}
        JOIN (SELECT row, {_PERSON} AS named FROM {people}) USING (row)
        JOIN (SELECT row, hash(sum(hash(id))) AS together FROM {values} GROUP BY row) USING (row)"""
    return parquet(workspace.write("held", query)[0])


def _belonging_to_others(session: Session, people: str, held: str) -> str:
    """A query of the rows whose value the source or the identity table gives only to other people."""
    in_source, in_identity = _identifiers_of(people), _NO_ONE
    identities = session.supply.identities
    if identities.name and not session.supply.unreadable:
        in_identity = _identifiers_of(identities.people(MemberRules()))
    unconfirmed = f"""(FROM {held} ANTI JOIN {in_source} USING (id, person)
        ANTI JOIN {in_identity} USING (id, person) WHERE is_named)"""
    # An ID that the identity table lacks may be an order number, and says nothing of who the person is.
    return f"""SELECT row FROM {unconfirmed} SEMI JOIN {in_source} USING (id)
        UNION SELECT row FROM {unconfirmed} SEMI JOIN {in_identity} USING (id)
            SEMI JOIN {in_identity} USING (person)"""


def _identifiers_of(people: str) -> str:
    return f"(SELECT unnest(ids) AS id, {_PERSON} AS person FROM {people})"
