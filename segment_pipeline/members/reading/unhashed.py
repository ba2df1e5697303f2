"""The values that are never hashed: device IDs, CRM IDs, accounts and consent."""

import numpy as np
import pyarrow.compute as pc

from segment_pipeline.members.reading import arrays
from segment_pipeline.members.reading.arrays import Mask, Texts, matches, only, present, true
from segment_pipeline.members.reading.text import INVISIBLE, SPACES, trimmed
from segment_pipeline.members.reading.values import Values, sort_values
from segment_pipeline.model.ids import CONTACT

_UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_NO_DEVICE = "00000000-0000-0000-0000-000000000000"
_CONSENT = {
    "": "u",
    **dict.fromkeys(("granted", "true", "t", "yes", "y", "1", "1.0", "optin", "optedin", "subscribed"), "g"),
    **dict.fromkeys(
        ("denied", "false", "f", "no", "n", "0", "0.0", "optout", "optedout", "unsubscribed"), "d"
    ),
}


def read_mobile_ids(column: Texts) -> Values:
    def normalise(written: Texts) -> Texts:
        ids = pc.ascii_lower(written)
        return only(ids, matches(ids, _UUID) & ~true(pc.starts_with(ids, _NO_DEVICE)))

    return sort_values(column, normalise, "invalid_mobile_id", hashable=False)


def read_crm_ids(column: Texts) -> Values:
    return sort_values(column, lambda ids: only(ids, ~is_rounded(ids)), "rounded_number", hashable=False)


def is_rounded(ids: Texts) -> Mask:
    """Where an ID has lost digits, and so could be someone else's."""
    if not (arrays.to_bytes(ids)[1] == ord("+")).any():
        return np.zeros(len(ids), bool)
    return matches(ids, r"\s*-?\d+([.,]\d+)?[eE]\+\d+\s*")


def is_contact(values: Texts) -> Mask:
    """Where a value holds an email address or is an international phone number."""
    return true(pc.match_substring_regex(trimmed(values), CONTACT))


def read_accounts(column: Texts) -> Texts:
    def bare(distinct: Texts) -> Texts:
        accounts = pc.replace_substring_regex(
            distinct, rf"[{SPACES}{INVISIBLE}\-\x{{2010}}-\x{{2015}}]|\.0$", ""
        )
        return only(accounts, arrays.sizes(accounts) > 0)

    return arrays.per_distinct(column, bare)


def read_consent(column: Texts) -> tuple[Texts, Texts]:
    """A letter for each row, as `People` describes, and the drop code of each unknown word."""
    words = pc.coalesce(column, arrays.constant(""))
    letters = arrays.per_distinct(words, _consent_letters)
    unknown = ~present(letters)
    return pc.coalesce(letters, arrays.constant("e")), arrays.labelled({"unknown_consent": unknown})


def _consent_letters(words: Texts) -> Texts:
    # `Opt in`, `opt-in` and `OPT_IN` are one word.
    joined = pc.replace_substring_regex(pc.ascii_lower(trimmed(words)), r"^(opt|opted)[ _-]", r"\1")
    positions = pc.index_in(joined, value_set=arrays.texts(_CONSENT))
    return arrays.texts(_CONSENT.values()).take(positions)
