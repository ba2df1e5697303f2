"""A source with its contact columns hashed, for file exports."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from threading import Lock

import pyarrow as pa

from segment_pipeline.members.reading import addresses, emails, phones
from segment_pipeline.members.reading.arrays import Texts
from segment_pipeline.members.reading.batches import converted
from segment_pipeline.members.reading.cells import Cells, Column, check_types
from segment_pipeline.members.reading.layout import Reading, find_contacts, find_layout, is_hashed
from segment_pipeline.members.reading.text import is_list, lowered, single_spaced
from segment_pipeline.members.reading.values import Values, digest_sql, sort_values
from segment_pipeline.model.warehouse import Rows


class HashedRows:
    """`Rows` in which each contact column holds SHA-256 digests in hex, and null where a value is bad.

    Other columns, and the order of the rows, are untouched.
    """

    version = None

    def __init__(self, rows: Rows, reading: Reading) -> None:
        self.name = rows.name
        self.dropped: Counter[str] = Counter()
        """The bad values among those read so far, by "code:column"."""
        self._rows, self._reading, self._lock = rows, reading, Lock()
        self._countries = find_layout(rows.name, rows.schema.names, reading).countries
        # A flag such as `contact_by_email` names no one.
        self._contacts = {
            name: contact
            for name, contact in find_contacts(rows.name, rows.schema.names, reading).items()
            if not pa.types.is_boolean(rows.schema.field(name).type)
        }
        self.schema = pa.schema(
            pa.field(each.name, pa.list_(pa.string()) if is_list(each.type) else pa.string())
            if each.name in self._contacts
            else each
            for each in rows.schema
        )

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        contacts = {name: self._contacts[name] for name in columns if name in self._contacts}
        countries = self._countries if "phone" in contacts.values() else ()
        check_types(self._rows, countries, contacts)

        def convert(batch: pa.RecordBatch, _rows_before: int) -> pa.RecordBatch:
            cells = Cells(batch, countries, self._reading.default_country)
            hashed = {name: self._hashed(cells, cells.column(name)) for name in contacts}
            counts = {
                each["values"]: each["counts"] for each in cells.dropped().values.value_counts().tolist()
            }
            with self._lock:
                self.dropped.update(counts)
            schema = pa.schema(map(self.schema.field, columns))
            return pa.RecordBatch.from_arrays(
                [hashed.get(name, batch[name]) for name in columns], schema=schema
            )

        return converted(self._rows, list(dict.fromkeys([*columns, *countries])), convert)

    def _hashed(self, cells: Cells, column: Column) -> pa.Array:
        return column.by_row(hex_digests(cells.read(column, self._reader(cells, column))))

    def _reader(self, cells: Cells, column: Column) -> Callable[[Texts], Values]:
        match self._contacts[column.name]:
            case "email":
                return partial(emails.read_emails, fold_gmail=self._reading.rules.fold_gmail)
            case "phone":
                return partial(phones.read_phones, countries=column.beside(cells.phone_countries))
            case "first_name" | "last_name" as part:
                return partial(addresses.read_names, part=part, digests_only=is_hashed(column.name))
            case "text":
                return _read_text


def _read_text(column: Texts) -> Values:
    return sort_values(column, lambda written: lowered(single_spaced(written)), "invalid_name")


def hex_digests(values: Values) -> Texts:
    """Each value's SHA-256 digest in hex, and null where it is missing or bad."""
    import duckdb

    table = pa.Table.from_arrays([values.plain, values.digests], ["plain", "given"])
    # A connection of its own, because the run's may be busy reading these very batches.
    with duckdb.connect(config={"threads": 1, "temp_directory": ""}) as db:
        db.register("sorted_values", table.__arrow_c_stream__())
        query = f"SELECT lower(hex({digest_sql('plain', 'given')})) FROM sorted_values"
        return db.sql(query).to_arrow_table().column(0).combine_chunks()
