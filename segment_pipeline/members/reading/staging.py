"""Normalises a batch in Arrow, and says in SQL how DuckDB is to hash and tag what it is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segment_pipeline.members.reading import addresses, arrays, emails, guesses, phones, unhashed
from segment_pipeline.members.reading.arrays import Texts
from segment_pipeline.members.reading.cells import Cells, Column
from segment_pipeline.members.reading.layout import Layout, Origin, Reading, is_hashed
from segment_pipeline.members.reading.values import Values, digest_sql
from segment_pipeline.model.arrow import from_numpy
from segment_pipeline.model.identifier_sql import digest, tag
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.model.ids import canonical_id
from segment_pipeline.storage.workspace import text

_NO_TEXT = "NULL::VARCHAR"


@dataclass(frozen=True)
class Found:
    """SQL for an identifier or NULL, or for a list of such."""

    kind: Kind
    sql: str
    is_list: bool = False


class Staged:
    """A normalised `batch`, and SQL over its columns. The SQL is the same for every batch of a source."""

    def __init__(self, source: pa.RecordBatch, rows_before: int, layout: Layout, reading: Reading) -> None:
        self._cells = Cells(source, layout.countries, reading.default_country)
        self._reading = reading
        self._columns: dict[str, pa.Array] = {}
        self.sent: list[Found] = []
        self.aliases: list[Found] = []
        self.guesses: list[Found] = []
        self.id_guesses: list[str] = []
        for origin in layout.origins:
            found = self._address(origin) if origin.kind == Kind.ADDRESS else self._identifier(origin)
            (self.sent if origin.sent else self.aliases).append(found)
            if reading.guesses and origin.kind != Kind.ADDRESS:
                self._guess(origin.kind, self._cells.column(origin.columns[0]))

        self.id = self._id(layout.id) if layout.id else _NO_TEXT
        self.fields = {
            "consent": " || ".join(self._consent(names) for names in layout.consents),
            "account": self._account(layout.account),
            "attributes": self._attributes(layout.attributes),
            **{name: self._passed(column) for name, column in layout.kept.items()},
            "dropped": self._add(self._cells.dropped()),
            "row": self._add(from_numpy(np.arange(source.num_rows) + rows_before + 1)),
        }
        self.batch = pa.RecordBatch.from_arrays(list(self._columns.values()), list(self._columns))
        self.filled = self._cells.filled

    def _add(self, values: pa.Array) -> str:
        name = f"value_{len(self._columns)}"
        self._columns[name] = values
        return name

    def _identifier(self, origin: Origin) -> Found:
        kind, column = origin.kind, self._cells.column(origin.columns[0])
        read = partial(self._cells.read, column, counted=origin.sent)
        if kind in (Kind.MOBILE_ID, Kind.CRM_ID):
            ids = read(unhashed.read_mobile_ids if kind == Kind.MOBILE_ID else unhashed.read_crm_ids)
            return self._each(kind, column, ids.plain, plain_identifier(kind, "{}"))
        if kind == Kind.EMAIL:
            fold_gmail = self._reading.rules.fold_gmail
            values = read(partial(emails.read_emails, fold_gmail=fold_gmail))
            others = emails.other_spellings(values, fold_gmail) if self._reading.aliases else []
        else:
            values = read(partial(phones.read_phones, countries=column.beside(self._cells.phone_countries)))
            if origin.sent:
                self._cells.count_countries()
            others = phones.other_spellings(values) if self._reading.aliases else []
        self.aliases.extend(self._each(kind, column, other, digest(kind, "{}")) for other in others)
        return self._hashed(kind, column, values)

    def _guess(self, kind: Kind, column: Column) -> None:
        template, others = digest(kind, "{}"), []
        if kind == Kind.CRM_ID:
            template, others = plain_identifier(kind, "{}"), guesses.of_id(column.values)
        elif kind == Kind.EMAIL:
            others = guesses.of_email(column.values)
        elif kind == Kind.PHONE:
            others = guesses.of_phone(column.values, column.beside(self._cells.default_countries))
        self.guesses.extend(self._each(kind, column, other, template) for other in others)

    def _each(self, kind: Kind, column: Column, values: Texts, template: str) -> Found:
        name = self._add(column.by_row(values))
        if column.rows is None:
            return Found(kind, template.format(name))
        return Found(kind, f"list_transform({name}, lambda each: {template.format('each')})", is_list=True)

    def _hashed(self, kind: Kind, column: Column, values: Values) -> Found:
        plain, given = self._add(column.by_row(values.plain)), self._add(column.by_row(values.digests))
        if column.rows is None:
            return Found(kind, f"{tag(kind)} || {digest_sql(plain, given)}")
        each = f"{tag(kind)} || {digest_sql('pair[1]', 'pair[2]')}"
        return Found(kind, f"list_transform(list_zip({plain}, {given}), lambda pair: {each})", is_list=True)

    def _address(self, origin: Origin) -> Found:
        first_name, last_name, country, postal_code = map(self._cells.column, origin.columns)
        read = partial(self._cells.read, counted=origin.sent)

        def name(column: Column, part: addresses.NamePart) -> str:
            names = read(
                column, partial(addresses.read_names, part=part, digests_only=is_hashed(column.name))
            )
            return digest_sql(self._add(names.plain), self._add(names.digests))

        names = f"{name(first_name, 'first_name')} || {name(last_name, 'last_name')}"
        countries = read(country, lambda _: self._cells.countries(country.name)).plain
        codes = read(postal_code, partial(addresses.read_postal_codes, countries=countries)).plain
        place = self._add(arrays.joined(countries, codes))
        return Found(Kind.ADDRESS, f"{tag(Kind.ADDRESS)} || {names} || encode({place})")

    def _id(self, name: str) -> str:
        column = self._cells.column(name)
        rounded = unhashed.is_rounded(column.values)
        if rounded.any():
            self._cells.count(column, arrays.labelled({"rounded_number": rounded}))
        self._cells.filled[name] = int((arrays.sizes(column.values) > 0).sum())
        if self._reading.guesses:
            id_type, template = self._reading.id_type, digest(Kind.EMAIL, "{}")
            self.id_guesses = [
                canonical_id(self._add(each), id_type) for each in guesses.of_id(column.values)
            ]
            for address in guesses.id_as_email(column.values):
                self.guesses.append(self._each(Kind.EMAIL, column, address, template))
        return canonical_id(self._add(arrays.only(column.values, ~rounded)), self._reading.id_type)

    def _consent(self, names: tuple[str, ...]) -> str:
        found = []
        for column in map(self._cells.column, names):
            letters, drops = unhashed.read_consent(column.values)
            self._cells.count(column, drops)
            self._cells.filled[column.name] = int((~arrays.among(letters, "u")).sum())
            found.append(letters)
        # The letters sort from denied to unspecified, so of several columns a denial wins.
        return self._add(pc.min_element_wise(*found)) if found else "'-'"

    def _account(self, name: str | None) -> str:
        return self._add(unhashed.read_accounts(self._cells.column(name).values)) if name else _NO_TEXT

    def _attributes(self, columns: Mapping[str, str | None]) -> str:
        pairs = ", ".join(f"{text(name)}, {self._attribute(column)}" for name, column in columns.items())
        return f"json_object({pairs})::VARCHAR" if pairs else _NO_TEXT

    def _attribute(self, name: str | None) -> str:
        """Attributes go into the ledger as they are, so a contact detail among them is dropped."""
        if name is None:
            return _NO_TEXT
        column = self._cells.column(name)
        is_contact = unhashed.is_contact(column.values)
        self._cells.count(column, arrays.labelled({"contact_attribute": is_contact}))
        return self._add(arrays.only(column.values, ~is_contact))

    def _passed(self, name: str | None) -> str:
        return self._add(self._cells.column(name).values) if name else _NO_TEXT


def plain_identifier(kind: Kind, value: str) -> str:
    """SQL for the identifier of a value that is not hashed."""
    return f"{tag(kind)} || encode({value})"
