"""Who is on each row of an export, in digests, whatever the file itself shows of them.

An index is a relation of `row, slot, ids, aliases`. Each of the file's rows has one entry with no slot,
which names the person, and one for each slot that is kept apart. `row` is the number that the row had in the
source, so the numbers have gaps, but their order is the file's.

A row may also have an entry of guesses: values that are probably the person's own. They are kept out of the
person's entry, which is the one that requests are resolved against.
"""

from dataclasses import dataclass, replace

from segment_pipeline.flows.exports.ownership import with_contacts
from segment_pipeline.flows.exports.register import Slot
from segment_pipeline.flows.exports.slots import NO_MENTIONS
from segment_pipeline.members.blocklist import Blocklist, all_concealed
from segment_pipeline.members.candidates import Candidates
from segment_pipeline.members.verdicts import Policy, Verdicts, judge
from segment_pipeline.model.identifier_sql import is_kind, is_source_id, without
from segment_pipeline.storage.workspace import Workspace, parquet, text

_GUESSES = -1
"""The `slot` of an entry of guesses."""
_SHOWN_ID = "'0'::BLOB"
"""Tags a stand-in for the ID itself. A file shows the ID, so a row needs no other identifier."""


@dataclass(frozen=True)
class Screened:
    index: str
    """Of the rows that stay, without what is blocked."""
    emptied: str
    """`row, slot` for each slot of those rows that holds a blocked identifier."""


def as_candidates(name: str, people: str, source: Candidates | None = None) -> Candidates:
    """From a relation of `row, id, ids, aliases, consent, copies`, with what is known of its `source`."""
    stand_in = f"{_SHOWN_ID} || ids[-1][2:13]"
    ids = f"CASE WHEN {is_source_id('ids[-1]')} THEN list_prepend({stand_in}, ids) ELSE ids END"
    relation = f"""(SELECT row, id, {ids} ids, NULL::UUID AS key, aliases, consent, NULL::VARCHAR account,
        NULL::VARCHAR attributes, copies, true own, true AS found FROM {people})"""
    if source is None:
        return Candidates(name, relation)
    return Candidates(name, relation, has_consent=source.has_own_consent, placeholders=source.placeholders)


def judged(verdicts: Verdicts) -> Verdicts:
    """Without the stand-ins, and without keys, as rows that name the same person all stay."""
    ids = f"CASE WHEN ids[1][1:1] = {_SHOWN_ID} THEN ids[2:] ELSE ids END"
    return replace(
        verdicts,
        relation=f"(SELECT * REPLACE ({ids} AS ids, NULL::UUID AS key) FROM {verdicts.relation})",
        deleted=verdicts.deleted and f"(FROM {verdicts.deleted} WHERE id[1:1] <> {_SHOWN_ID})",
    )


def with_guesses(mentions: str, guesses: str | None) -> str:
    """The entries of the slots, and those for a relation of `row, ids, aliases`."""
    if guesses is None:
        return mentions
    return f"(FROM {mentions} UNION ALL SELECT row, {_GUESSES}, ids, aliases FROM {guesses})"


def screen(
    workspace: Workspace, members: str, mentions: str, slots: tuple[Slot, ...], blocklist: Blocklist
) -> Screened:
    """`members` has `row, ids, aliases` for the rows that stay, with the identifiers that they had."""
    index = f"""(SELECT row, NULL::INTEGER slot, ids, aliases FROM {members}
        UNION ALL FROM {mentions} SEMI JOIN {members} USING (row))"""
    if not blocklist:
        return Screened(index, NO_MENTIONS)
    seen = f"SELECT {{'row': row, 'slot': slot}} n, unnest(ids || aliases) id FROM {index}"
    hits = parquet(workspace.write("hits", f"SELECT n.row, n.slot, id FROM ({blocklist.hits(seen)})")[0])
    by_kind = (
        f"SELECT row, {at} FROM {hits} WHERE slot IS NULL AND {is_kind('id', slot.kind)}"
        for at, slot in enumerate(slots)
        if not slot.apart
    )
    emptied = " UNION ".join([f"SELECT DISTINCT row, slot FROM {hits} WHERE slot <> {_GUESSES}", *by_kind])
    of_person = (
        f"SELECT row, list(id) blocked FROM {hits} WHERE slot IS NULL OR slot = {_GUESSES} GROUP BY row"
    )
    rest = ", ".join(
        f"CASE WHEN blocked IS NULL THEN {each} ELSE {without(each, 'blocked')} END {each}"
        for each in ("ids", "aliases")
    )
    return Screened(
        f"""(SELECT row, slot, {rest} FROM {index} ANTI JOIN ({emptied}) USING (row, slot)
        LEFT JOIN ({of_person}) USING (row))""",
        f"({emptied})",
    )


def erased(
    workspace: Workspace, index: str, slots: tuple[Slot, ...], deletions: Blocklist
) -> Screened | None:
    """What is left of a stored index without deleted people. None if it holds nothing of theirs."""
    every = f"SELECT row n, unnest(ids || aliases) id FROM {index}"
    if not workspace.rows(f"FROM ({deletions.hits(every)}) LIMIT 1"):
        return None
    people = f"(SELECT *, NULL::VARCHAR id, '--' consent, 1 copies FROM {index} WHERE slot IS NULL)"
    guesses = f"(FROM {index} WHERE slot = {_GUESSES})"
    verdicts = judge(workspace, as_candidates("", with_contacts(people, guesses)), Policy(("",), deletions))
    # A guess settles no request, so a deletion by phone never comes to erase its holder. The row still goes,
    # as it would from a new export.
    guessed = deletions.hits(f"SELECT row n, unnest(ids || aliases) id FROM {guesses}")
    gone = workspace.table(
        "gone",
        f"""SELECT row FROM {verdicts.relation} WHERE reason = 'deleted'
        UNION SELECT n FROM ({guessed}) WHERE direct""",
    )
    members = f"(FROM {people} ANTI JOIN {gone} USING (row))"
    return screen(workspace, members, f"(FROM {index} WHERE slot IS NOT NULL)", slots, verdicts.blocklist)


def concealed_index(index: str, salt: str) -> str:
    """A query of the index as state may hold it: with no CRM ID that is a plain email or phone."""
    ids, aliases = all_concealed("ids", salt), all_concealed("aliases", salt)
    return f"SELECT row, slot, {ids} AS ids, {aliases} AS aliases FROM {index}"


def kept_lines(workspace: Workspace, index: str, rest: Screened, slots: tuple[Slot, ...]) -> str:
    """`line, emptied` for each row that stays: its place in the file, and the columns that it loses."""
    columns = ", ".join(f"[{', '.join(map(text, slot.columns))}]" for slot in slots)
    query = f"""
        SELECT line, emptied
        FROM (SELECT row, row_number() OVER (ORDER BY row) line FROM {index} WHERE slot IS NULL)
        SEMI JOIN {rest.index} USING (row) LEFT JOIN (
            SELECT row, list_distinct(flatten(list(([{columns}]::VARCHAR[][])[slot + 1]))) emptied
            FROM {rest.emptied} GROUP BY row
        ) USING (row)"""
    return parquet(workspace.write("kept", query)[0])
