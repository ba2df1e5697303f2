"""The identifiers that must not be sent, and how to find the rows that hold them."""

from dataclasses import dataclass, replace

from segment_pipeline.model.identifier_sql import is_kind, tag
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.model.ids import is_contact
from segment_pipeline.storage.workspace import blob

# SQL for the values of `why`.
DELETION, OPT_OUT, DENIAL, EXCLUSION = "'deletion'", "'opt_out'", "'denial'", "'exclusion'"
UNKNOWN_CONSENT, HOLDOUT, PLACEHOLDER = "'unknown_consent'", "'holdout'", "'placeholder'"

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
    is_crm_id = f"{identifier} > {tag(Kind.CRM_ID)} AND {identifier} < {tag(Kind.SOURCE_ID)}"
    holds_contact = is_contact(f"decode({identifier}[2:])")
    return f"CASE WHEN {is_crm_id} AND NOT {is_concealed(identifier)} THEN {holds_contact} ELSE false END"


def hint(identifier: str) -> str:
    """SQL for three bytes of a digest: too few to name anyone, but they spare hashing most identifiers."""
    is_plain = is_kind(identifier, Kind.MOBILE_ID, Kind.CRM_ID)
    return f"CASE WHEN {is_plain} THEN {identifier}[1:1] ELSE {identifier}[1:4] END"


def is_subjects_email(identifier: str) -> str:
    """SQL for whether a hit is on the email of someone who has refused.

    A row that holds such an email, and has no ID to say that it is someone else's, is kept off lists whole.
    """
    reasons = ", ".join([DELETION, OPT_OUT, DENIAL, UNKNOWN_CONSENT])
    return f"(why IN ({reasons}) AND {is_kind(identifier, Kind.EMAIL)})"


NOT_ERASING = f"CASE WHEN why = {DELETION} THEN {OPT_OUT} ELSE why END"
"""SQL for the `why` of a hit that keeps someone off lists on too little evidence to erase them."""


def entries(ids: str, why: str, direct: str = "false") -> str:
    """Plain blocklist entries that belong to no request, from a relation with an `id` column."""
    return f"(SELECT id, {why} why, {direct} direct, NULL::VARCHAR request FROM {ids})"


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

    def including_hashed(self, relation: str | None) -> "Blocklist":
        both = self.hashed and relation and f"(FROM {self.hashed} UNION ALL FROM {relation})"
        return replace(self, hashed=both or self.hashed or relation)

    def where(self, condition: str) -> "Blocklist":
        """Only the entries that meet a condition on `why` and `direct`."""
        plain = tuple(f"(FROM {relation} WHERE {condition})" for relation in self.plain)
        return replace(self, plain=plain, hashed=self.hashed and f"(FROM {self.hashed} WHERE {condition})")

    def hits(self, seen: str) -> str:
        """For a query of `n, id`, a query of `n, id, why, direct, request` for each reason to block a row.

        Where several requests block one identifier, only one is given. Otherwise a thousand requests and
        a thousand rows with the same phone would make a million hits.
        """
        return self._joined(seen, "bool_or(direct) direct, arg_max_null(request, direct) request")

    def requests_of(self, ids: str) -> str:
        """For a query of distinct `id`s, a query of `id, why, direct, request` for each request's entry."""
        joined = self._joined(f"SELECT 0 n, id FROM ({ids})", "bool_or(direct) direct, request")
        return f"SELECT id, why, direct, request FROM ({joined}) WHERE request IS NOT NULL"

    def _joined(self, seen: str, merged: str) -> str:
        """`merged` gives `direct` and `request` for the entries of one identifier and reason."""
        found = [_NO_HITS]
        if self.plain:
            every = " UNION ALL ".join(f"SELECT id, why, direct, request FROM {r}" for r in self.plain)
            found.append(f"""
                SELECT n, seen.id, why, direct, request FROM seen JOIN (
                    SELECT {concealed("id", self.salt)} form, why, {merged} FROM ({every}) GROUP BY ALL
                ) ON form = {concealed("seen.id", self.salt)}""")
        if self.hashed:
            found.append(f"""(
                WITH likely AS MATERIALIZED (
                    SELECT n, id FROM seen WHERE {hint("id")} IN (SELECT hint FROM {self.hashed})
                )
                SELECT n, likely.id, why, direct, request
                FROM likely JOIN (SELECT keyed, why, {merged} FROM {self.hashed} GROUP BY ALL) entry
                    ON entry.keyed = {keyed("likely.id", self.salt)}
            )""")
        return f"WITH seen AS NOT MATERIALIZED ({seen}) {' UNION ALL '.join(found)}"
