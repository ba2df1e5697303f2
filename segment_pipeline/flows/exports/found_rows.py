"""Two views of the contact details that `search` found: hashed in place, and picked out as identifiers."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segment_pipeline.flows.exports.pieces import cut
from segment_pipeline.flows.exports.search import Found, texts_in
from segment_pipeline.members.reading import arrays
from segment_pipeline.members.reading.arrays import Numbers, Texts
from segment_pipeline.members.reading.batches import converted
from segment_pipeline.members.reading.cells import Cells, Column
from segment_pipeline.members.reading.emails import read_emails
from segment_pipeline.members.reading.hashed_rows import hex_digests
from segment_pipeline.members.reading.phones import read_phones
from segment_pipeline.members.reading.text import is_list
from segment_pipeline.model.arrow import from_numpy
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.model.problem import Problem, ProblemError
from segment_pipeline.model.spelling import listed
from segment_pipeline.model.warehouse import Rows


class PickedRows:
    """One column's emails or phones, without the text round them. Country columns pass through."""

    version = None

    def __init__(
        self, rows: Rows, found: Found, kind: Kind, countries: Sequence[str], skips_text: bool
    ) -> None:
        self.name = rows.name
        self._rows, self._found, self._kind, self._skips_text = rows, found, kind, skips_text
        # Single values are read several times faster than lists.
        self._as_lists = bool(found.with_several) or pa.types.is_nested(rows.schema.field(found.name).type)
        picked = pa.field(found.name, pa.list_(pa.string()) if self._as_lists else pa.string())
        self.schema = pa.schema([picked, *map(rows.schema.field, countries)])

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        def convert(batch: pa.RecordBatch, _rows_before: int) -> pa.RecordBatch:
            name = self._found.name
            values = [self._picked(batch[each]) if each == name else batch[each] for each in columns]
            return pa.RecordBatch.from_arrays(values, list(columns))

        return converted(self._rows, columns, convert)

    def _picked(self, column: pa.Array) -> pa.Array:
        values, value_rows = texts_in(column)
        pieces = cut(values, self._found.lookalikes, dotted=self._found.dotted)
        wanted = pieces.kinds[self._kind]
        if self._skips_text:
            is_word = pieces.has_letters_or_digits & ~pieces.is_contact
            wanted = wanted & ~pieces.values_with(is_word, len(values))[pieces.value]
        picked, rows = arrays.chosen(pieces.text, wanted), value_rows[pieces.value[wanted]]
        if not self._as_lists:
            return _replaced(arrays.nulls(len(column)), rows, picked)
        order = np.argsort(rows, kind="stable")
        return _lists(picked.take(from_numpy(order)), np.bincount(rows, minlength=len(column)))


class HashedInPlace:
    """`Rows` in which each email and phone of the found columns is replaced by its SHA-256 digest in hex."""

    version = None

    def __init__(
        self, rows: Rows, found: Sequence[Found], countries: Sequence[str], default_country: str | None
    ) -> None:
        self.name = rows.name
        self.dropped: Counter[str] = Counter()
        """The bad values among those read so far, by "code:column"."""
        self._rows, self._found = rows, {each.name: each for each in found}
        self._countries, self._default_country = countries, default_country
        self.schema = pa.schema(
            pa.field(each.name, self._hashed_type(each)) if each.name in self._found else each
            for each in rows.schema
        )

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        countries = self._countries if self._found else ()
        for batch in self._rows.batches(list(dict.fromkeys([*columns, *countries]))):
            cells = Cells(batch, countries, self._default_country)
            values = [self._hashed(cells, name) if name in self._found else batch[name] for name in columns]
            yield pa.RecordBatch.from_arrays(values, list(columns))

    def notes(self) -> list[Problem]:
        """Says what was hashed, since nothing in the config asked for it by name."""
        whole = tuple(name for name, each in self._found.items() if each.alone)
        texts = tuple(name for name, each in self._found.items() if each.in_text)
        notes = [
            Problem(
                code="hashed_by_value",
                severity="info",
                count=len(whole),
                columns=whole,
                reason=f"{self.name}: the email addresses and phone numbers in {listed(whole)} were hashed.",
            ),
            Problem(
                code="contact_values",
                severity="warning",
                count=sum(each.in_text for each in self._found.values()),
                columns=texts,
                reason=f"{self.name}: text in {listed(texts)} mentions email addresses or phone numbers. "
                "Each was replaced by its digest, and the other words were kept.",
                fix="Take the contact details out of the text, or leave it out with `output: columns`.",
            ),
        ]
        return [note for note in notes if note.count]

    def _hashed_type(self, field: pa.Field) -> pa.DataType:
        if pa.types.is_nested(field.type.value_type if is_list(field.type) else field.type):
            raise ProblemError.of(
                "column_type",
                f"{self.name}: `{field.name}` holds records with email addresses or phone numbers in them, "
                "which cannot be hashed there.",
                "Select them into a column of their own, or leave the column out with `output: columns`.",
            )
        return pa.list_(pa.string()) if is_list(field.type) else pa.string()

    def _hashed(self, cells: Cells, name: str) -> pa.Array:
        column = cells.column(name)
        values = self._hashed_values(column, column.beside(cells.phone_countries))
        if column.rows is None:
            return values
        is_null = from_numpy(~arrays.present(cells.batch[name]))
        return pc.if_else(is_null, pa.nulls(column.row_count, pa.list_(pa.string())), column.by_row(values))

    def _hashed_values(self, column: Column, countries: Texts) -> Texts:
        found = self._found[column.name]
        pieces = cut(column.values, found.lookalikes, dotted=found.dotted)
        text = pieces.text
        for kind, is_kind in pieces.kinds.items():
            if not is_kind.any():
                continue
            written = arrays.chosen(pieces.text, is_kind)
            if kind == Kind.EMAIL:
                read = read_emails(written, fold_gmail=False)
            else:
                read = read_phones(written, countries.take(from_numpy(pieces.value[is_kind])))
            for each in read.drops.drop_null().value_counts().tolist():
                self.dropped[f"{each['values']}:{column.name}"] += each["counts"]
            text = _replaced(text, np.flatnonzero(is_kind), hex_digests(read))

        # A piece that could not be hashed is null, which empties its whole value.
        positions, counts = np.unique(pieces.value, return_counts=True)
        return _replaced(column.values, positions, pc.binary_join(_lists(text, counts), arrays.constant("")))


def _replaced(values: Texts, positions: Numbers, new: Texts) -> Texts:
    order = np.arange(len(values))
    order[positions] = np.arange(len(values), len(values) + len(new))
    return pa.concat_arrays([values, new]).take(from_numpy(order))


def _lists(values: Texts, counts: Numbers) -> pa.ListArray:
    offsets = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
    return pa.ListArray.from_arrays(from_numpy(offsets), values)
