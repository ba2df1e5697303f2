"""Decides which contact details outside the member columns belong to their row's own person.

A column whose name says so, such as `login`, counts as a member column does. Where the name does not say, a
value can only be guessed to be the row's own. A request that matches a guess drops the row, and never makes
its person a subject. One that matches any other value only empties its cell, so every doubt is settled that
way.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from segment_pipeline.flows.exports.slots import SlotSource
from segment_pipeline.model.column_owners import Owner
from segment_pipeline.model.identifier_sql import is_kind, is_source_id, without
from segment_pipeline.model.identifiers import Kind, MemberRules
from segment_pipeline.storage.workspace import Workspace, parquet

if TYPE_CHECKING:
    from segment_pipeline.flows.session import Session

_MOST_HOLDERS = {Kind.EMAIL: 2, Kind.PHONE: 1}
"""A value that more people hold is not guessed to be theirs.

One person may have two accounts with the same email. A phone that two people have is a household's.
"""
_NO_ONE = "(SELECT NULL::BLOB id, NULL::UBIGINT person WHERE false)"
_PERSON = f"CASE WHEN {is_source_id('ids[-1]')} THEN hash(ids[-1]) WHEN len(ids) > 0 THEN hash(ids) END"
"""Tells people apart by their ID or, without one, by their identifiers."""


def with_own_contacts(
    workspace: Workspace, people: str, mentions: str, sources: Sequence[SlotSource], first_slot: int = 0
) -> str:
    """`people`, which has `row, ids, aliases`, with what the columns that are named as their own hold."""
    return _with_slots(workspace, people, mentions, list(_slots_of("own", sources, first_slot)))


def guess_contacts(
    session: Session, people: str, mentions: str, sources: Sequence[SlotSource], first_slot: int = 0
) -> str | None:
    """`row, ids, aliases` for what else is probably each row's own. None if there is nothing."""
    workspace, kinds = session.workspace, _slots_of("unknown", sources, first_slot)
    if not kinds:
        return None
    candidates = f"(FROM {mentions} WHERE slot IN ({', '.join(map(str, kinds))}))"
    held = _held(workspace, people, candidates)
    doubtful = []
    for at, kind in kinds.items():
        rows = _doubtful(session, people, f"(FROM {held} WHERE slot = {at})", kind)
        doubtful.append(f"SELECT row, {at} AS slot FROM ({rows})")
    not_own = parquet(workspace.write("doubtful", " UNION ALL ".join(doubtful))[0])
    likely = f"(FROM {candidates} ANTI JOIN {not_own} USING (row, slot))"
    blank = f"(SELECT row, []::BLOB[] ids, []::BLOB[] aliases, ids AS known FROM {people})"
    query = f"""SELECT row, {without("ids", "known")} AS ids, aliases
        FROM {_with_slots(workspace, blank, likely, list(kinds))}"""
    path, count = workspace.write("guesses", f"FROM ({query}) WHERE len(ids) > 0")
    return parquet(path) if count else None


def with_contacts(people: str, more: str) -> str:
    """`people` with the `ids` and `aliases` that `more` has for the same `row`. It has each row once."""
    return f"""(
        SELECT * EXCLUDE (more_ids, more_aliases) REPLACE (
            list_sort(list_distinct(list_concat(ids, more_ids))) AS ids,
            list_concat(aliases, more_aliases) AS aliases
        ) FROM {people}
        LEFT JOIN (SELECT row, ids AS more_ids, aliases AS more_aliases FROM {more}) USING (row))"""


def _slots_of(owner: Owner, sources: Sequence[SlotSource], first_slot: int) -> dict[int, Kind]:
    return {at: each.slot.kind for at, each in enumerate(sources, first_slot) if each.owner == owner}


def _with_slots(workspace: Workspace, people: str, mentions: str, slots: list[int]) -> str:
    # A slot at a time, because a row has one entry in each, and grouping lists by row needs much memory.
    for at in slots:
        joined = with_contacts(people, f"(FROM {mentions} WHERE slot = {at})")
        people = parquet(workspace.write("people", f"FROM {joined}")[0])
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


def _doubtful(session: Session, people: str, held: str, kind: Kind) -> str:
    """A query of the rows whose value in one slot may be someone else's."""
    workspace = session.workspace
    crowded = f"SELECT id FROM {held} GROUP BY id HAVING count(DISTINCT person) > {_MOST_HOLDERS[kind]}"
    of_kind = f"list_filter(ids, lambda each: {is_kind('each', kind)})"
    path, count = workspace.write(
        "doubtful",
        f"""SELECT row FROM {held} SEMI JOIN ({crowded}) USING (id)
        -- Beside the row's own email, a second one is most likely a landlord's or a spouse's.
        UNION SELECT row FROM {held} JOIN (SELECT row, {of_kind} AS own FROM {people}) USING (row)
            WHERE len(own) > 0 AND NOT list_contains(own, id)
        UNION {_belonging_to_others(session, people, held)}""",
    )
    # If most of a column is someone else's, the rest probably is too.
    is_mostly = count * 2 > workspace.count(f"(SELECT DISTINCT row FROM {held})")
    return f"SELECT row FROM {held if is_mostly else parquet(path)}"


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
