"""The identifiers that must not be sent, and how to find the rows that hold them."""

from dataclasses import dataclass, replace

from segment_pipeline.model.identifier_sql import is_kind
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.model.ids import is_contact
from segment_pipeline.storage.workspace import blob

DELETION, OPT_OUT, DENIAL, EXCLUSION = "'deletion'", "'opt_out'", "'denial'", "'exclusion'"
"""SQL for the values of `why`."""

_CONCEALED = blob(Kind.CRM_ID.tag + b"\0")
"""Starts a concealed CRM ID. No text starts with a zero byte."""
_NO_HITS = "SELECT n, id, NULL::VARCHAR why, false direct, NULL::VARCHAR request FROM seen WHERE false"


def keyed(identifier: str, salt: str) -> str:
    """SQL for the keyed hash that stands for a blocked identifier, whether or not it is concealed."""
    hashed = f"unhex(sha256({blob(bytes.fromhex(salt))} || {identifier}))"
    return f"CASE WHEN {is_concealed(identifier)} THEN {identifier}[3:] ELSE {hashed} END"


def concealed(identifier: str, salt: str) -> str:
    """SQL for an identifier as state may hold it.

    CRM IDs are not hashed, and some shops use an email or a phone as one. Such an ID is replaced by its
    keyed hash, which a `Blocklist` still matches.
    """
    return f"""CASE WHEN {is_plain_contact(identifier)} THEN {_CONCEALED} || {keyed(identifier, salt)}
        ELSE {identifier} END"""


def all_concealed(ids: str, salt: str) -> str:
    """As `concealed`, for a list of identifiers."""
    return f"list_transform({ids}, lambda one: {concealed('one', salt)})"


def is_concealed(identifier: str) -> str:
    return f"({identifier}[1:2] = {_CONCEALED})"


def is_plain_contact(identifier: str) -> str:
    """SQL for whether an identifier is a CRM ID that holds an email or a phone."""
    is_plain_crm_id = f"{is_kind(identifier, Kind.CRM_ID)} AND NOT {is_concealed(identifier)}"
    return f"CASE WHEN {is_plain_crm_id} THEN {is_contact(f'decode({identifier}[2:])')} ELSE false END"


def hint(identifier: str) -> str:
    """SQL for three bytes of a digest: too few to name anyone, but they spare hashing most identifiers."""
    is_plain = is_kind(identifier, Kind.MOBILE_ID, Kind.CRM_ID)
    return f"CASE WHEN {is_plain} THEN {identifier}[1:1] ELSE {identifier}[1:4] END"


@dataclass(frozen=True)
class Blocklist:
    """Each entry says `why`, for which `request`, and whether it is `direct`.

    A row that holds a direct entry is the blocked person. A row that holds any other only shares it.
    """

    plain: tuple[str, ...] = ()
    """Relations of `id, why, direct, request`."""
    hashed: str | None = None
    """A relation of `hint, keyed, why, direct, request`."""
    salt: str = ""

    def __bool__(self) -> bool:
        return bool(self.plain or self.hashed)

    def including(self, *relations: str | None) -> "Blocklist":
        return replace(self, plain=(*self.plain, *filter(None, relations)))

    def hits(self, seen: str) -> str:
        """For a query of `n, id`, a query of `n, id, why, direct, request` for each entry that it meets."""
        found = [_NO_HITS]
        if self.plain:
            entries = " UNION ALL ".join(f"SELECT id, why, direct, request FROM {r}" for r in self.plain)
            found.append(f"SELECT n, id, why, direct, request FROM seen JOIN ({entries}) USING (id)")
        if self.hashed:
            found.append(f"""(
                WITH likely AS MATERIALIZED (
                    SELECT n, id FROM seen WHERE {hint("id")} IN (SELECT hint FROM {self.hashed})
                )
                SELECT n, likely.id, why, direct, request
                FROM likely JOIN {self.hashed} entry ON entry.keyed = {keyed("likely.id", self.salt)}
            )""")
        return f"WITH seen AS NOT MATERIALIZED ({seen}) {' UNION ALL '.join(found)}"
