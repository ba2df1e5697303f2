"""Phone numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segment_pipeline.members.reading import arrays
from segment_pipeline.members.reading.arrays import Mask, Texts, matches, only, patched, present, tested, true
from segment_pipeline.members.reading.text import digits_in, single_spaced
from segment_pipeline.members.reading.values import Values, sort_values

_WITH_DECIMALS = r"\+?\d{6,}\.00?"
_WITH_EXPONENT = r"(?P<digits>\d+(?:[.,]\d+)?)[eE]\+?(?P<exponent>\d{1,3})"
_FILLER = "|".join([*(f"{digit}{{7}}" for digit in range(10)), "1234567"])


def read_phones(column: Texts, countries: Texts) -> Values:
    """`countries` holds the two-letter code for each number that has no plus, or null."""

    def normalise(written: Texts) -> Texts:
        from segment_pipeline.members.reading.e164 import e164

        return e164(as_dialled(written), countries)

    def drop_codes(written: Texts, bad: Mask) -> Texts:
        rounded = tested(written, bad, lambda found: matches(found, _WITH_EXPONENT))
        national = tested(written, bad & ~present(countries), lambda found: matches(found, r"[^+]*\d[^+]*"))
        return arrays.labelled({"rounded_number": rounded, "no_country": national, "invalid_phone": bad})

    return sort_values(column, normalise, drop_codes)


def other_spellings(phones: Values) -> list[Texts]:
    """The number as it was written, where that differs. Fillers, which strangers share, are left out."""
    written = phones.written
    personal = tested(written, present(phones.drops), _looks_personal)
    return [only(written, personal | true(pc.not_equal(written, phones.plain)))]


def _looks_personal(written: Texts) -> Mask:
    digits = digits_in(written)
    filler = true(pc.match_substring_regex(digits, _FILLER)) | matches(written, _WITH_EXPONENT)
    return (arrays.sizes(digits) >= 7) & ~filler


def as_dialled(written: Texts) -> Texts:
    """Undo what spreadsheets and copying do to a number."""

    def mended(odd: Texts) -> Texts:
        odd = single_spaced(odd)
        odd = patched(odd, matches(odd, _WITH_DECIMALS), lambda found: pc.ascii_rtrim(found, "0"))
        return patched(pc.ascii_rtrim(odd, "."), matches(odd, _WITH_EXPONENT), _written_out)

    odd = matches(written, rf"{_WITH_DECIMALS}|{_WITH_EXPONENT}|(?s:.*[^ -~].*)")
    return patched(written, odd, mended)


def _written_out(numbers: Texts) -> Texts:
    """The digits of numbers such as 2.025550143E+09, or null where any were rounded away."""
    parts = pc.extract_regex(numbers, _WITH_EXPONENT)
    digits = digits_in(parts.field("digits"))
    exponents = arrays.to_numpy(parts.field("exponent").cast(pa.int32()), np.int32)
    return only(digits, matches(numbers, r"\d[.,].*") & (arrays.sizes(digits) == exponents + 1))
