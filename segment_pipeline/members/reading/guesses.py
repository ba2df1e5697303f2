"""The other ways in which a request's values can be read, after spreadsheets and scripts have handled them.

A request blocks under each, since missing someone who refused is worse than keeping someone off a list.
"""

import pyarrow.compute as pc

from segment_pipeline.members.reading import arrays, emails, phones
from segment_pipeline.members.reading.arrays import Texts, matches, only, patched
from segment_pipeline.members.reading.text import digits_in, trimmed


def of_id(column: Texts) -> list[Texts]:
    """`'7301` and `="7301"` may be 7301. `1001.0`, `1,001` and `1.001` may be 1001."""
    written = trimmed(column)
    unguarded = _unguarded(written)
    whole = pc.replace_substring_regex(unguarded, r"^(-?\d[\d,]*)(?:\.0+|,00?)$", r"\1")
    whole = patched(whole, matches(whole, r"\d{1,3}(?:,\d{3})+"), digits_in)
    grouped = digits_in(only(unguarded, matches(unguarded, r"\d{1,3}(?:[. ]\d{3})+")))
    return [_where_changed(unguarded, written), _where_changed(whole, unguarded), grouped]


def of_email(column: Texts) -> list[Texts]:
    """An apostrophe may be part of an address, or a spreadsheet's guard before it."""
    written = trimmed(column)
    return _email_spellings(_where_changed(_unguarded(written), written))


def id_as_email(column: Texts) -> list[Texts]:
    """Some tools head their column of addresses `id`."""
    return _email_spellings(_unguarded(trimmed(column)))


def of_phone(column: Texts, default_countries: Texts) -> list[Texts]:
    """A number without a plus may start with a calling code, or be of the project's default country."""
    written = phones.as_dialled(_unguarded(trimmed(column)))
    national = only(written, matches(written, r"[\d ()./-]+"))
    digits = pc.replace_substring_regex(digits_in(national), r"^00", "")
    no_countries = arrays.nulls(len(column))
    return [
        phones.read_phones(arrays.joined("+", digits), no_countries).plain,
        phones.read_phones(national, default_countries).plain,
    ]


def _email_spellings(written: Texts) -> list[Texts]:
    return [emails.normalised(written, fold_gmail) for fold_gmail in (True, False)]


def _unguarded(values: Texts) -> Texts:
    """Without what is written round a value to stop a spreadsheet from changing it."""
    return pc.replace_substring_regex(values, r"""^(?:=?"(.+)"|'(.+?)'?)$""", r"\1\2")


def _where_changed(changed: Texts, before: Texts) -> Texts:
    return only(changed, arrays.true(pc.not_equal(changed, before)))
