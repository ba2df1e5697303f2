"""The columns of an audience table that may be stored, without the contact details among them."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from segment_pipeline.model.ids import HOLDS_EMAIL, SPACES
from segment_pipeline.model.member_columns import is_contact_column, squashed
from segment_pipeline.model.phone_text import PHONE_GAP
from segment_pipeline.model.problem import Problem
from segment_pipeline.model.spelling import listed
from segment_pipeline.segments import values
from segment_pipeline.segments.rules import Shape
from segment_pipeline.segments.snapshot import ValueType
from segment_pipeline.storage.workspace import text

# Bare digits are left alone: they are as likely to be an order number.
_INTERNATIONAL = rf"\+{PHONE_GAP}{{0,2}}[1-9]({PHONE_GAP}{{0,3}}\d){{8,14}}"
_NORTH_AMERICAN = r"(\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"
_PHONE = rf"(^|[^\w+])({_INTERNATIONAL}|{_NORTH_AMERICAN})($|[^\w.-]|\.$|\. )"
_CONTACT = f"{HOLDS_EMAIL}|{_PHONE}"
_CONTACT_SHARE = 0.1
"""Past this share, a column is one of contacts, and its other values are likely ones spelt another way."""


class Attributes:
    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        mapped = {
            squashed(name)
            for meaning, names in shape.identity.columns.items()
            if meaning in ("email", "phone", "first_name", "last_name", "urn")
            for name in names
        }
        names = {at: shape.names[at] for at in shape.others} if shape.has_attributes else {}
        self._named = [
            at for at, name in names.items() if is_contact_column(name) or squashed(name) in mapped
        ]
        self.read = [at for at in names if at not in self._named]
        """The columns that are worth reading."""
        self.types = {at: _value_type(shape.type_of(at)) for at in self.read}
        self._filled: Counter[int] = Counter()
        self._hidden: Counter[int] = Counter()

    def take(self, at: int, column: pa.Array) -> pa.Array:
        """A batch of a column in its stored type, with any value that holds a contact detail made null."""
        if self.types[at] == "other":
            return pc.or_kleene(column.is_valid(), pa.nulls(len(column), pa.bool_()))
        column = column.cast(self.stored_type(at), safe=False)
        if not values.is_text(column.type):
            return column
        column = pc.utf8_trim(column, characters=SPACES)
        self._filled[at] += int(pc.binary_length(column).cast(pa.bool_()).true_count)
        if not values.matches(column.unique(), _CONTACT).any():
            return column
        is_contact = pc.match_substring_regex(column, pattern=_CONTACT)
        self._hidden[at] += is_contact.true_count
        return pc.if_else(is_contact, pa.nulls(len(column), column.type), column)

    def stored_type(self, at: int) -> pa.DataType:
        """Bytes and the like cannot be compared or searched for contacts, so only their presence is kept."""
        kind = self._shape.type_of(at)
        if pa.types.is_float16(kind) or pa.types.is_decimal256(kind):
            return pa.float64()
        return {"text": pa.string(), "other": pa.bool_()}.get(self.types[at], kind)

    def blank_as_null(self, at: int, column: str) -> str:
        """SQL that gives a missing value one spelling."""
        kind = self.stored_type(at)
        if values.is_text(kind) or pa.types.is_floating(kind):
            return f"nullif({column}, {text('' if values.is_text(kind) else 'NaN')})"
        return column

    @property
    def kept(self) -> list[int]:
        """The columns to store, once every batch has been taken."""
        return [at for at in self.read if self._hidden[at] <= self._filled[at] * _CONTACT_SHARE]

    def notes(self) -> list[Problem]:
        kept = self.kept
        dropped = tuple(self._shape.names[at] for at in sorted({*self._named, *self.read} - {*kept}))
        blanked = tuple(self._shape.names[at] for at in kept if self._hidden[at])
        count = sum(self._hidden[at] for at in kept)
        notes = [
            Problem(
                code="contact_columns",
                severity="info",
                count=len(dropped),
                columns=dropped,
                reason=f"{self._shape.name}: contact columns are not stored: {listed(dropped)}.",
            ),
            Problem(
                code="contact_values",
                severity="warning",
                count=count,
                columns=blanked,
                reason=f"{self._shape.name}: values in {listed(blanked)} that hold an email address or a "
                f"phone number are stored as null ({count:,} in all).",
                fix="Take the contact details out of these columns.",
            ),
        ]
        return [note for note in notes if note.count]


def _value_type(kind: pa.DataType) -> ValueType:
    tests: dict[ValueType, bool] = {
        "text": values.is_text(kind) or pa.types.is_time(kind),
        "number": pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind),
        "boolean": pa.types.is_boolean(kind),
        "date": pa.types.is_date(kind),
        "timestamp": pa.types.is_timestamp(kind),
    }
    return next((name for name, holds in tests.items() if holds), "other")
