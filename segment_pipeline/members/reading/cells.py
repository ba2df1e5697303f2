"""One batch of a source as text, with a record of what was dropped."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segment_pipeline.members.reading import arrays
from segment_pipeline.members.reading.arrays import Numbers, Texts, present
from segment_pipeline.members.reading.countries import default_code, read_countries
from segment_pipeline.members.reading.text import as_text, is_list, is_utf8
from segment_pipeline.members.reading.values import Values
from segment_pipeline.model.arrow import from_numpy
from segment_pipeline.model.problem import ProblemError
from segment_pipeline.model.warehouse import Rows


@dataclass(frozen=True)
class Column:
    """A column's values as text. In a column of lists, `rows` says which row each value is from."""

    name: str
    values: Texts
    row_count: int
    rows: Numbers | None = None

    def beside(self, per_row: Texts) -> Texts:
        """For each value, its row's."""
        return per_row if self.rows is None else per_row.take(from_numpy(self.rows))

    def by_row(self, per_value: Texts) -> pa.Array:
        """The values back in the column's shape."""
        return per_value if self.rows is None else _lists(per_value, self.rows, self.row_count)


class Cells:
    def __init__(self, batch: pa.RecordBatch, countries: Sequence[str], default_country: str | None) -> None:
        self.batch = batch
        self._country_columns = countries
        self._default_country = default_country
        self._countries: dict[str, Values] = {}
        self._drops: dict[str, tuple[Numbers, Texts]] = {}
        self.filled = Counter[str]()
        """For each column that was counted, how many usable values it has."""

    def column(self, name: str) -> Column:
        column, rows = self.batch.column(name), None
        if is_list(column.type):
            counts = arrays.to_numpy(pc.list_value_length(column).cast(pa.int32()), np.int32)
            column, rows = column.flatten(), np.repeat(np.arange(len(column)), counts)
        values = as_text(column)
        if not is_utf8(values):
            raise ProblemError.of(
                "bad_encoding", f"`{name}` holds text that is not UTF-8.", "Write the source again as UTF-8."
            )
        return Column(name, values, self.batch.num_rows, rows)

    def read(self, column: Column, reader: Callable[[Texts], Values], *, counted: bool = True) -> Values:
        values = reader(column.values)
        if counted:
            self.count(column, values.drops)
            self.filled[column.name] = int((present(values.plain) | present(values.digests)).sum())
        return values

    def countries(self, name: str) -> Values:
        if name not in self._countries:
            self._countries[name] = read_countries(self.column(name).values)
        return self._countries[name]

    @cached_property
    def default_countries(self) -> Texts:
        """The default country for every row, or null if there is none."""
        if not self._default_country:
            return arrays.nulls(self.batch.num_rows)
        return arrays.labelled({default_code(self._default_country): np.ones(self.batch.num_rows, bool)})

    @cached_property
    def phone_countries(self) -> Texts:
        """The row's country, or the default where it names none. An unknown one stays unknown."""
        found = [self.countries(name) for name in self._country_columns]
        unnamed = np.ones(self.batch.num_rows, bool)
        for countries in found:
            unnamed &= ~present(countries.written)
        default = arrays.only(self.default_countries, unnamed)
        return pc.coalesce(*(countries.plain for countries in found), default)

    def count_countries(self) -> None:
        """Note that the country columns were used, which they are by phones even without an address."""
        for name in self._country_columns:
            self.filled[name] = int(present(self.countries(name).plain).sum())

    def count(self, column: Column, drops: Texts) -> None:
        """Record a column's drop codes. Safe to repeat."""
        if drops.null_count < len(drops):
            places = np.flatnonzero(present(drops))
            rows = places if column.rows is None else column.rows[places]
            self._drops[column.name] = rows, arrays.joined(drops.drop_null(), f":{column.name}")

    def dropped(self) -> pa.ListArray:
        """Each row's "code:column" entries."""
        rows = np.concatenate([np.zeros(0, np.int64), *(rows for rows, _ in self._drops.values())])
        entries = pa.concat_arrays([arrays.nulls(0), *(entries for _, entries in self._drops.values())])
        order = np.argsort(rows, kind="stable")
        return _lists(entries.take(from_numpy(order)), rows, self.batch.num_rows)


def _lists(values: Texts, rows: Numbers, row_count: int) -> pa.ListArray:
    """Values that are in row order, as a list for each row."""
    offsets = np.zeros(row_count + 1, np.int32)
    if len(rows):
        np.cumsum(np.bincount(rows, minlength=row_count), out=offsets[1:])
    return pa.ListArray.from_arrays(from_numpy(offsets), values)


def check_types(rows: Rows, single: Iterable[str], several: Iterable[str]) -> None:
    """Refuse columns that hold records, or lists where there must be a single value."""
    types = [(name, rows.schema.field(name).type) for name in single]
    for name in several:
        kind = rows.schema.field(name).type
        types.append((name, kind.value_type if is_list(kind) else kind))
    for name, kind in types:
        if pa.types.is_nested(kind):
            raise ProblemError.of(
                "column_type",
                f"{rows.name}: `{name}` holds lists or records where single values are needed.",
                "Select the value that is meant into a column of its own, or leave the column out.",
            )
