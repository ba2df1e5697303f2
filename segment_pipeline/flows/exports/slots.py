"""The columns of an export that name people, and the identifiers in each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from segment_pipeline.flows.exports.found_rows import PickedRows
from segment_pipeline.flows.exports.mapping import OutputMap
from segment_pipeline.flows.exports.register import Slot
from segment_pipeline.flows.exports.search import Found
from segment_pipeline.flows.exports.spool import Spool
from segment_pipeline.members.reading import Layout, Reading, read_people
from segment_pipeline.members.reading.layout import find_contacts
from segment_pipeline.model.column_owners import Owner, may_be_a_person, owner_of
from segment_pipeline.model.identifier_sql import is_kind
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.model.settings import ColumnMap, MemberColumn
from segment_pipeline.model.warehouse import Rows
from segment_pipeline.storage.workspace import Workspace, parquet

NO_MENTIONS = (
    "(SELECT NULL::BIGINT AS row, NULL::INTEGER slot, []::BLOB[] ids, []::BLOB[] aliases WHERE false)"
)
NAMED_KINDS = {"email": Kind.EMAIL, "phone": Kind.PHONE}
_MEANINGS: dict[Kind, tuple[MemberColumn, ...]] = {
    Kind.EMAIL: ("email",),
    Kind.PHONE: ("phone",),
    Kind.ADDRESS: ("first_name", "last_name", "country_code", "postal_code"),
    Kind.MOBILE_ID: ("mobile_id",),
    Kind.CRM_ID: ("crm_id",),
}


@dataclass(frozen=True)
class SlotSource:
    """A slot of the file, and where in the source its identifiers are."""

    slot: Slot
    columns: tuple[str, ...]
    owner: Owner | None = None
    """None for a member column, which is read with the row's own person anyway."""
    found: Found | None = None
    """Set if the identifiers have to be picked out of other text."""
    skips_text: bool = False
    """Whether it takes only the values that are contact details and nothing else."""


def find_slots(
    rows: Spool, layout: Layout, reading: Reading, output: OutputMap, found: Sequence[Found]
) -> list[SlotSource]:
    """The member columns, the other contact columns such as `referrer_email`, and those found by value."""
    others = []
    for name, contact in find_contacts(rows.name, rows.schema.names, output.hashing(reading)).items():
        kind = rows.schema.field(name).type
        is_text = not (pa.types.is_boolean(kind) or pa.types.is_struct(kind))
        if contact in NAMED_KINDS and is_text and name not in layout.identifier_columns:
            slot = Slot(kind=NAMED_KINDS[contact], columns=output.named((name,)), apart=True)
            others.append(SlotSource(slot, (name,), _owner(name, slot.columns)))
    for each in found:
        others += found_slots(each, output.named((each.name,)))
    member_kinds = [origin.kind for origin in layout.origins]
    others = [_doubted_beside(member_kinds, each) for each in others]

    kinds = member_kinds + [each.slot.kind for each in others]
    members = []
    for origin in layout.origins:
        if shown := output.named(tuple(name for name in origin.columns if name not in layout.countries)):
            slot = Slot(kind=origin.kind, columns=shown, apart=kinds.count(origin.kind) > 1)
            members.append(SlotSource(slot, origin.columns))
    return members + [each for each in others if each.slot.columns or each.owner != "other"]


def found_slots(found: Found, shown_as: tuple[str, ...]) -> list[SlotSource]:
    """A slot for each kind of identifier that was found in a column."""
    owner = "own" if found.holds_ids else _owner(found.name, shown_as)
    # Free text mentions anyone.
    if found.in_text >= found.alone or (owner == "unknown" and not found.is_contacts):
        owner = "other"
    sources = [
        SlotSource(Slot(kind=kind, columns=shown_as, apart=True), (found.name,), owner, found)
        for kind in found.kinds
    ]
    if owner != "own" or not found.in_text:
        return sources
    # Even under `contact`, the address in "ask her son, max@example.com" is not certainly the person's own.
    return [
        *(replace(each, skips_text=True) for each in sources),
        *(replace(each, owner="unknown") for each in sources),
    ]


def read_mentions(
    workspace: Workspace,
    rows: Spool,
    countries: tuple[str, ...],
    reading: Reading,
    sources: Sequence[SlotSource],
    first_slot: int = 0,
) -> str:
    """The index's entries for the slots that are kept apart, as `row, slot, ids, aliases`."""
    entries = []
    for at, source in enumerate(sources, first_slot):
        if not source.slot.apart:
            continue
        meanings = zip(_MEANINGS[source.slot.kind], source.columns, strict=True)
        its_countries = tuple(name for name in countries if name not in source.columns)
        columns: ColumnMap = {"country_code": its_countries}
        columns |= {meaning: (name,) for meaning, name in meanings}
        alone: Rows = rows.only(name for names in columns.values() for name in names)
        if source.found:
            alone = PickedRows(alone, source.found, source.slot.kind, its_countries, source.skips_text)
        people = read_people(workspace, alone, replace(reading, columns=columns))
        # A column named `ID` is also read as an ID, which is not what this slot holds.
        ids = f"list_filter(ids, lambda each: {is_kind('each', source.slot.kind)})"
        entries.append(f"SELECT row, {at}, {ids}, aliases FROM {people.relation}")
    if not entries:
        return NO_MENTIONS
    every = " UNION ALL ".join([f"FROM {NO_MENTIONS}", *entries])
    return parquet(workspace.write("mentions", f"FROM ({every}) WHERE len(ids) > 0")[0])


def _doubted_beside(member_kinds: list[Kind], source: SlotSource) -> SlotSource:
    """Beside a column of the person's own emails, one called `contact` may hold someone else's."""
    is_second = source.slot.kind in member_kinds and any(map(may_be_a_person, source.columns))
    return replace(source, owner="unknown") if is_second and source.owner == "own" else source


def _owner(name: str, shown_as: tuple[str, ...]) -> Owner:
    """By the column's name in the source and its names in the file. A doubt in any of them wins."""
    owners = {owner_of(each) for each in (name, *shown_as)}
    if "other" in owners:
        return "other"
    return "own" if "own" in owners else "unknown"
