"""Which of a source's columns give what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from segment_pipeline.model.identifiers import Kind, MemberRules
from segment_pipeline.model.member_columns import Contact, contact_in, member_column, squashed
from segment_pipeline.model.problem import ProblemError
from segment_pipeline.model.settings import ColumnMap, MemberColumn
from segment_pipeline.model.spelling import suggest

Meanings = Mapping[MemberColumn, tuple[str, ...]]

_KINDS: dict[MemberColumn, Kind] = {
    "email": Kind.EMAIL,
    "phone": Kind.PHONE,
    "mobile_id": Kind.MOBILE_ID,
    "crm_id": Kind.CRM_ID,
    "pxid": Kind.CRM_ID,
}
_ADDRESS: tuple[MemberColumn, ...] = ("first_name", "last_name", "country_code", "postal_code")


@dataclass(frozen=True)
class Reading:
    """How to read a source."""

    rules: MemberRules
    id_type: str = "text"
    default_country: str | None = None
    columns: ColumnMap = field(default_factory=dict)
    aliases: bool = False
    """Also find every other identifier by which an opt-out or a deletion could name a row."""
    keep: tuple[str, ...] = ()
    """Columns to pass through as text. One that the source lacks is null."""
    guesses: bool = False
    """Also find the other ways to read each value. For opt-outs and deletions."""


class Origin(NamedTuple):
    """Where an identifier comes from: one column, or an address's names, country and postal code."""

    kind: Kind
    columns: tuple[str, ...]
    sent: bool
    """False if it is only an alias."""


@dataclass(frozen=True)
class Layout:
    id: str | None
    account: str | None
    origins: tuple[Origin, ...]
    id_is_crm_id: bool
    countries: tuple[str, ...]
    """The columns that may give a phone's country."""
    consents: tuple[tuple[str, ...], tuple[str, ...]]
    """The columns for ad user data, and those for ad personalization."""
    attributes: Mapping[str, str | None]
    kept: Mapping[str, str | None]
    """For each name that was asked for, the source's column if it has one."""
    meanings: Mapping[str, MemberColumn]
    """What each member or consent column holds."""

    @property
    def kinds(self) -> frozenset[Kind]:
        """The kinds that the list takes and the source's own columns can give."""
        own = frozenset(origin.kind for origin in self.origins if origin.sent)
        return own | {Kind.CRM_ID} if self.id_is_crm_id else own

    @property
    def has_consent(self) -> bool:
        return any(self.consents)

    @property
    def identifier_columns(self) -> list[str]:
        """The columns that each give identifiers alone. They may hold lists."""
        return [origin.columns[0] for origin in self.origins if origin.kind != Kind.ADDRESS]

    @property
    def single_columns(self) -> list[str]:
        """The other columns that are read."""
        names = [
            self.id,
            self.account,
            *chain(*self.consents),
            *self.attributes.values(),
            *self.kept.values(),
        ]
        for origin in self.origins:
            names += {Kind.ADDRESS: origin.columns, Kind.PHONE: self.countries}.get(origin.kind, ())
        return [name for name in names if name]


def find_layout(source_name: str, column_names: Sequence[str], reading: Reading) -> Layout:
    """Raises `ProblemError` if `columns:` names a column that the source lacks."""
    mapped = _mapped_columns(source_name, column_names, reading.columns)
    named = _named_columns(column_names, mapped)
    meanings = {**named, **mapped}
    rules = reading.rules

    origins = _origins(meanings, rules)
    # A column that `columns:` displaced is not sent, but still says who the row is.
    displaced = (origin._replace(sent=False) for origin in _origins(named, rules) if origin not in origins)
    origins = list(dict.fromkeys([*origins, *displaced]))
    id_column = next(iter(meanings.get("id", ())), None)
    return Layout(
        id=id_column,
        account=next(iter(meanings.get("customer_id", ())), None),
        origins=tuple(origin for origin in origins if origin.sent or reading.aliases),
        id_is_crm_id=bool(id_column) and rules.kinds == (Kind.CRM_ID,) and not any(o.sent for o in origins),
        countries=meanings.get("country_code", ()),
        consents=(meanings.get("ad_user_data_consent", ()), meanings.get("ad_personalization_consent", ())),
        attributes={name: find_column(name, column_names) for name in rules.attributes},
        kept={name: find_column(name, column_names) for name in reading.keep},
        meanings={name: meaning for meaning, names in meanings.items() for name in names},
    )


def find_contacts(source_name: str, column_names: Sequence[str], reading: Reading) -> dict[str, Contact]:
    """Every column that holds a contact detail, by its own name or by `columns:`."""
    mapped = _mapped_columns(source_name, column_names, reading.columns)
    found = {name: contact for name in column_names if (contact := contact_in(name))}
    return found | {
        name: contact
        for meaning, names in mapped.items()
        if (contact := contact_in(meaning))
        for name in names
    }


def find_column(name: str, column_names: Sequence[str]) -> str | None:
    """The column of this name, or else one that differs only in case, spaces, dashes and underscores."""
    if name in column_names:
        return name
    return next((column for column in column_names if squashed(column) == squashed(name)), None)


def mapped_column(source_name: str, column_names: Sequence[str], meaning: str, name: str) -> str:
    """The column that `columns:` names, as the source spells it."""
    if column := find_column(name, column_names):
        return column
    raise ProblemError.of(
        "missing_column",
        f"`columns:` takes {meaning} from `{name}`, but {source_name} has no such column.",
        suggest(name, column_names, "Name one of the source's columns."),
    )


def _mapped_columns(source_name: str, column_names: Sequence[str], columns: ColumnMap) -> Meanings:
    return {
        meaning: tuple(mapped_column(source_name, column_names, meaning, name) for name in names)
        for meaning, names in columns.items()
    }


def _named_columns(column_names: Sequence[str], mapped: Meanings) -> Meanings:
    """What the columns' own names say. A mapped column loses that meaning, but an ID can have two."""
    taken = {name for meaning, names in mapped.items() if meaning != "id" for name in names}
    named: dict[MemberColumn, tuple[str, ...]] = {}
    # Hashed names last, so that they pair with each other.
    for name in sorted(column_names, key=is_hashed):
        meaning = member_column(name)
        if meaning == "customer_id" and name in mapped.get("id", ()):
            continue
        if meaning and (meaning == "id" or name not in taken):
            named[meaning] = (*named.get(meaning, ()), name)
    return named


def is_hashed(column_name: str) -> bool:
    return squashed(column_name).startswith("hashed")


def _origins(meanings: Meanings, rules: MemberRules) -> list[Origin]:
    kinds = {**_KINDS, "urn": rules.urn_kind} if rules.urn_kind else _KINDS
    outranked = _outranked(meanings, rules)
    origins = [
        Origin(kind, (name,), kind in rules.kinds and meaning not in outranked)
        for meaning, kind in kinds.items()
        for name in meanings.get(meaning, ())
    ]
    parts = [meanings.get(part, ()) for part in _ADDRESS]
    # Several addresses pair up in order, and share the parts that they have only one of.
    for place in range(max(map(len, parts)) if all(parts) else 0):
        columns = tuple(names[min(place, len(names) - 1)] for names in parts)
        origins.append(Origin(Kind.ADDRESS, columns, Kind.ADDRESS in rules.kinds))
    return origins


def _outranked(meanings: Meanings, rules: MemberRules) -> set[MemberColumn]:
    """The columns that give way to one made for this list: a `urn`, or of two IDs the platform's own."""
    same_kind = {meaning for meaning, kind in _KINDS.items() if kind == rules.urn_kind and "urn" in meanings}
    if "pxid" in meanings and "crm_id" in meanings:
        is_crm_list = rules.kinds == (Kind.CRM_ID,) and rules.urn_kind is None
        return same_kind | {"pxid" if is_crm_list else "crm_id"}
    return same_kind
