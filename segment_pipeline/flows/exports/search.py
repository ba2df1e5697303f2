"""Finds the columns whose values are, or contain, emails and phones, whatever the columns are called."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segment_pipeline.flows.exports.pieces import cut, is_decimal, is_long_number, is_phone
from segment_pipeline.members.reading import arrays
from segment_pipeline.members.reading.arrays import Numbers, Texts
from segment_pipeline.members.reading.batches import converted
from segment_pipeline.members.reading.text import as_text, is_list, trimmed
from segment_pipeline.members.reading.values import PLACEHOLDERS
from segment_pipeline.model.column_owners import owner_of, words_of
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.model.warehouse import Rows

_CONTACT_SHARE = 0.1
"""From this share of its values, a column is one of contacts."""
_DOTTED_SHARE = 0.8
"""From this share of valid phones among its signed decimals, a column may be one of phones."""
_LONG_DECIMAL = r".*\.\d{9,}"
"""More places than amounts and most coordinates have, and as many as most mobile numbers do."""
_COORDINATE_WORDS = {"lat", "latitude", "lon", "lng", "long", "longitude", "coord", "coords", "coordinates"}


@dataclass
class _Decimals:
    """Counts a column's signed decimals. One alone cannot be told from a phone such as +1.2025550143."""

    count: int = 0
    valid_as_phones: int = 0
    long: int = 0
    has_negative: bool = False

    def add(self, values: Texts, pieces: Texts) -> None:
        decimals = arrays.chosen(pieces, is_decimal(pieces))
        if len(decimals):
            self.count += len(decimals)
            self.valid_as_phones += int(is_phone(decimals, dotted=True).sum())
            self.long += int(arrays.matches(decimals, _LONG_DECIMAL).sum())
            self.has_negative |= bool(arrays.matches(values, r"-\d+\.\d+").any())

    def are_phones(self, column_name: str) -> bool:
        if not self.count or self.has_negative or _COORDINATE_WORDS.intersection(words_of(column_name)):
            return False
        if owner_of(column_name) == "own":
            return self.valid_as_phones * 2 >= self.count
        return self.valid_as_phones >= self.count * _DOTTED_SHARE and self.long * 2 >= self.count


@dataclass
class Found:
    """How many of a column's values are of each sort."""

    name: str
    holds_ids: bool
    dotted: bool = False
    """Whether its signed decimals are phones."""
    filled: int = 0
    alone: int = 0
    """Values that are contact details and nothing else."""
    in_text: int = 0
    """Values with a contact detail among other words."""
    with_several: int = 0
    """Values with more than one contact detail."""
    kinds: Counter[Kind] = field(default_factory=Counter)
    decimals: _Decimals = field(default_factory=_Decimals)

    @property
    def is_contacts(self) -> bool:
        return self.alone > self.in_text and self.alone >= self.filled * _CONTACT_SHARE

    @property
    def lookalikes(self) -> tuple[Kind, ...]:
        """In a column of contacts, a value that resembles one is one. An ID that does may be a real ID."""
        return tuple(self.kinds) if self.is_contacts and not self.holds_ids else ()

    def count(self, values: Texts) -> None:
        is_blank = arrays.among(pc.ascii_lower(trimmed(values)), PLACEHOLDERS)
        self.filled += int((arrays.present(values) & ~is_blank).sum())
        pieces = cut(values, dotted=self.dotted)
        self.decimals.add(values, pieces.text)
        # Invalid numbers show that a column holds phones too, though they cannot be hashed.
        is_whole_value = np.bincount(pieces.value)[pieces.value] == 1
        is_invalid = arrays.tested(pieces.text, is_whole_value & ~pieces.is_contact, is_long_number)
        is_contact = pieces.is_contact | is_invalid
        if not is_contact.any():
            return
        is_word = ~is_contact & pieces.has_letters_or_digits
        has_contact = pieces.values_with(is_contact, len(values))
        has_word = pieces.values_with(is_word, len(values))
        self.alone += int((has_contact & ~has_word).sum())
        self.in_text += int((has_contact & has_word).sum())
        self.with_several += int((np.bincount(pieces.value[is_contact]) > 1).sum())
        emails, phones = pieces.kinds[Kind.EMAIL], pieces.kinds[Kind.PHONE] | is_invalid
        self.kinds += Counter({Kind.EMAIL: int(emails.sum()), Kind.PHONE: int(phones.sum())})


def search(rows: Rows, columns: Sequence[str], id_columns: Sequence[str] = ()) -> list[Found]:
    """Those of the columns that hold any contact detail. Every row is looked at, a batch at a time."""
    found = [Found(name, name in id_columns) for name in columns if holds_text(rows.schema.field(name).type)]
    _count(rows, found)
    # That a column's decimals are phones shows only once all of it is seen, so it is counted again.
    again = {
        each.name: Found(each.name, each.holds_ids, dotted=True)
        for each in found
        if each.decimals.are_phones(each.name)
    }
    _count(rows, list(again.values()))
    found = [again.get(each.name, each) for each in found]
    return [each for each in found if each.kinds]


def _count(rows: Rows, found: list[Found]) -> None:
    if not found:
        return
    for batch in converted(rows, [each.name for each in found], lambda batch, _rows_before: batch):
        for each in found:
            each.count(texts_in(batch[each.name])[0])


def holds_text(kind: pa.DataType) -> bool:
    if isinstance(kind, pa.BaseExtensionType):
        return not isinstance(kind, pa.UuidType) and holds_text(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return holds_text(kind.value_type)
    if pa.types.is_nested(kind):
        return any(holds_text(kind.field(at).type) for at in range(kind.num_fields))
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())


def texts_in(column: pa.Array) -> tuple[Texts, Numbers]:
    """Every text in a column, however deep in lists and records, and the row that each is on."""
    parts = list(_leaves(column, np.arange(len(column))))
    if len(parts) == 1:
        return parts[0]
    return pa.concat_arrays([texts for texts, _ in parts]), np.concatenate([rows for _, rows in parts])


def _leaves(column: pa.Array, rows: Numbers) -> Iterator[tuple[Texts, Numbers]]:
    kind = column.type
    if pa.types.is_map(kind):
        yield from _leaves(column.cast(pa.list_(kind.field(0))), rows)
    elif is_list(kind):
        counts = arrays.to_numpy(pc.list_value_length(column).cast(pa.int32()), np.int32)
        yield from _leaves(column.flatten(), np.repeat(rows, counts))
    elif pa.types.is_struct(kind):
        for inner in column.flatten():
            yield from _leaves(inner, rows)
    elif holds_text(kind):
        yield as_text(column), rows
