"""Cuts text into pieces, so that each email address or phone number in it is a piece of its own."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segment_pipeline.members.reading import arrays
from segment_pipeline.members.reading.arrays import Mask, Numbers, Texts, matches, present, tested, true
from segment_pipeline.members.reading.phones import read_phones
from segment_pipeline.members.reading.text import digits_in, trimmed
from segment_pipeline.model.arrow import from_numpy
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.model.phone_text import PHONE_GAP

# Without `/`, `=` and `?`, which in text are far more likely to belong to a URL round the address.
_LOCAL_PART = r"[\pL\pN_+-][\pL\pM\pN.&'*%+_~-]*"
_DOMAIN = r"(?:[\pL\pM\pN_-]+\.)+\pL[\pL\pM\pN-]*[\pL\pM\pN]"
_EMAIL = f"{_LOCAL_PART}@{_DOMAIN}"
_PHONE = rf"\+{PHONE_GAP}{{0,2}}[1-9](?:{PHONE_GAP}{{0,3}}\d){{6,20}}"
# The same as a URL writes them, or with the wide `@` and `+` of an East Asian keyboard.
_ENCODED_AT, _ENCODED_PLUS = r"(?:%40|\x{ff20})", r"(?:%2[Bb]|\x{ff0b})"
_ENCODED = (
    rf"(?:[\pL\pM\pN.+_-]|%2[Bb7])+{_ENCODED_AT}{_DOMAIN}"
    rf"|{_ENCODED_PLUS}[1-9](?:(?:{PHONE_GAP}|%2[089]){{0,3}}\d){{6,20}}"
)
_SIGN = f"[@+]|{_ENCODED_AT}|{_ENCODED_PLUS}"
# Cutting these off first keeps a contact from starting inside them: the `3D` of `%3D` is no part of an
# address, and a `+` after a digit starts a time zone or a longitude.
_NO_START = r"%[0-9A-Fa-f]{2}|\d\+"
_IMAGE = r"(?i).*@\d(?:\.\d)?x\.(?:png|jpe?g|gif|svg|webp)"
_DECIMAL = r"\+\d{1,3}\.\d+"
_COORDINATES = r"\+\d{1,3}\.\d{4,}[ /-]+\d{1,3}(?:\.\d+)?"
_NAME = r"\"?\p{Lu}[\pL.'-]*(?:,? \p{Lu}[\pL.'-]*){0,3}\"? ?"
_WRAPPED = rf"^(?:(?:{_NAME})?<({_EMAIL})>|(?:'|mailto:|tel:|\()({_EMAIL}|{_PHONE}))$"
_LOOKALIKES = {
    Kind.EMAIL: r"[^@]+@[^@]*|[0-9a-fA-F]{64}",
    Kind.PHONE: rf"'?\+?(?:{PHONE_GAP}*\d){{7,}}{PHONE_GAP}*",
}
_CUT = "\x1e\x1f\x1e"
"""Marks where text is cut. These control characters do not occur together in real text."""
_MOST_TRAILING_NUMBERS = 3


@dataclass(frozen=True)
class Pieces:
    """The pieces of those values that may hold a contact detail, in order."""

    text: Texts
    value: Numbers
    """For each piece, the position of the value that it was cut from."""
    kinds: dict[Kind, Mask]
    """Which pieces are emails, and which are phones."""

    @property
    def is_contact(self) -> Mask:
        return self.kinds[Kind.EMAIL] | self.kinds[Kind.PHONE]

    @property
    def has_letters_or_digits(self) -> Mask:
        return true(pc.match_substring_regex(self.text, r"[\pL\pN]"))

    def values_with(self, pieces: Mask, count: int) -> Mask:
        """For each of `count` values, whether one of these pieces comes from it."""
        found = np.zeros(count, bool)
        found[self.value[pieces]] = True
        return found


def cut(values: Texts, lookalikes: Collection[Kind] = (), *, dotted: bool = False) -> Pieces:
    """Find every email, and every valid phone with a `+`.

    For the kinds in `lookalikes`, a value that only resembles one counts too: a national number, a
    mistyped address or a digest. With `dotted`, +1.2025550143 is a phone and not a signed decimal.
    """
    are_phones = partial(is_phone, dotted=dotted)
    has_sign = true(pc.match_substring_regex(values, _SIGN))
    positions = np.flatnonzero(present(values) if lookalikes else has_sign)
    chosen = values.take(from_numpy(positions))
    bare = _unwrapped(trimmed(chosen))
    is_whole = matches(bare, _EMAIL)
    is_whole |= tested(bare, ~is_whole, are_phones)
    chosen = arrays.patched(chosen, is_whole, lambda _: arrays.chosen(bare, is_whole))
    lists = pc.split_pattern(arrays.patched(chosen, ~is_whole, partial(_marked, dotted=dotted)), _CUT)

    written = lists.flatten()
    is_encoded = matches(written, _ENCODED)
    text = arrays.patched(written, is_encoded, lambda found: arrays.in_python(found, _decoded))
    counts = arrays.to_numpy(pc.list_value_length(lists), np.int32)
    is_email = tested(text, true(pc.match_substring(text, "@")), _is_email)
    is_number = np.repeat(is_whole, counts) & ~true(pc.match_substring(text, "@"))
    is_number |= tested(text, np.repeat(~is_whole, counts), are_phones)
    # What turns out to be no contact stays as it was written.
    is_other = is_encoded & ~is_email & ~is_number
    text = arrays.patched(text, is_other, lambda _: arrays.chosen(written, is_other))
    kinds = {Kind.EMAIL: is_email, Kind.PHONE: is_number}
    is_uncut = np.repeat(counts == 1, counts)
    for kind in lookalikes:
        is_unknown = is_uncut & ~kinds[Kind.EMAIL] & ~kinds[Kind.PHONE]
        kinds[kind] |= is_unknown & matches(trimmed(text), _LOOKALIKES[kind])
    return Pieces(text, np.repeat(positions, counts), kinds)


def _unwrapped(values: Texts) -> Texts:
    """Without a name round an address, a link's prefix, a spreadsheet's apostrophe or an opening bracket."""
    may_be_wrapped = matches(values, r"(?s).*>|(?:'|mailto:|tel:|\(\+).*")
    return arrays.patched(
        values, may_be_wrapped, lambda found: pc.replace_substring_regex(found, _WRAPPED, r"\1\2")
    )


def _decoded(piece: str) -> str:
    return unquote(piece).replace("\uff20", "@").replace("\uff0b", "+")


def _is_email(pieces: Texts) -> Mask:
    return matches(pieces, _EMAIL) & ~matches(pieces, _IMAGE)


def is_phone(pieces: Texts, *, dotted: bool) -> Mask:
    def is_valid(numbers: Texts) -> Mask:
        return present(read_phones(numbers, arrays.nulls(len(numbers))).plain)

    def is_number(shaped: Texts) -> Mask:
        is_figure = matches(shaped, _COORDINATES if dotted else f"{_DECIMAL}|{_COORDINATES}")
        return tested(shaped, ~is_figure, is_valid)

    return tested(pieces, matches(pieces, _PHONE), is_number)


def _marked(values: Texts, *, dotted: bool) -> Texts:
    """The text, with a cut before and after each contact detail in it."""
    marked = pc.replace_substring_regex(
        values, f"{_EMAIL}|{_PHONE}|{_ENCODED}|{_NO_START}", rf"{_CUT}\0{_CUT}"
    )
    lists = pc.split_pattern(marked, _CUT)
    pieces = lists.flatten()
    is_shaped = matches(pieces, _PHONE)
    is_invalid = is_shaped & ~tested(pieces, is_shaped, partial(is_phone, dotted=dotted))
    pieces = arrays.patched(pieces, is_invalid, partial(_without_trailing_numbers, dotted=dotted))
    cuts_kept = pc.binary_join(pa.ListArray.from_arrays(lists.offsets, pieces), arrays.constant(_CUT))
    # A value that is one piece from start to end needs no cut.
    return pc.replace_substring_regex(cuts_kept, f"^{_CUT}([^\x1e]*){_CUT}$", r"\1")


def _without_trailing_numbers(runs: Texts, *, dotted: bool) -> Texts:
    """Cut after the phone in a run of digits such as the one in "+1 202 555 0143 2 times"."""
    is_open = np.ones(len(runs), bool)
    for count in range(1, _MOST_TRAILING_NUMBERS + 1):
        tail = rf"(?:{PHONE_GAP}+\d+){{{count}}}$"
        fits = is_open & is_phone(pc.replace_substring_regex(runs, tail, ""), dotted=dotted)
        with_cut = pc.replace_substring_regex(runs, tail, rf"{_CUT}\0")
        runs = pc.if_else(from_numpy(fits), with_cut, runs)
        is_open &= ~fits
    return runs


def is_decimal(pieces: Texts) -> Mask:
    """Where text is a signed decimal or, just as well, a phone with a dot after its calling code."""
    return matches(pieces, _DECIMAL)


def is_long_number(pieces: Texts) -> Mask:
    """Where text is written like a phone with a `+`, valid or not, and is too long for an amount."""
    is_shaped = matches(pieces, _PHONE) & ~matches(pieces, f"{_DECIMAL}|{_COORDINATES}")
    return tested(pieces, is_shaped, lambda shaped: arrays.sizes(digits_in(shaped)) >= 11)
