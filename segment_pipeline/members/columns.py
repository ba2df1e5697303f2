"""Which member and consent columns a run read, so that the next run can tell when one has gone."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from pydantic import BaseModel

_FEWEST_MISSED = 2
"""A blank column has gone if this many values were to be expected. One person's change is no lost column."""

Role = Literal["source", "identity"]


class ReadColumn(BaseModel, frozen=True, defer_build=True):
    role: Role
    table: str
    name: str
    meaning: str
    values: int
    """How many of its cells hold something usable."""
    rows: int

    @property
    def is_consent(self) -> bool:
        return self.meaning.endswith("_consent")


def read_columns(
    role: Role, table: str, meanings: Mapping[str, str], filled: Mapping[str, int], rows: int
) -> tuple[ReadColumn, ...]:
    return tuple(
        ReadColumn(role=role, table=table, name=name, meaning=meanings[name], values=values, rows=rows)
        for name, values in filled.items()
    )


def of_all_parts(parts: Iterable[Sequence[ReadColumn]], table: str) -> tuple[ReadColumn, ...]:
    """The columns of a source's files as one table's. Each file's first email is one column, and so on."""
    merged: dict[tuple[str, str, int], ReadColumn] = {}
    for columns in parts:
        seen = Counter[tuple[str, str]]()
        for column in columns:
            seen[column.role, column.meaning] += 1
            place = (column.role, column.meaning, seen[column.role, column.meaning])
            if column.role == "source" and (known := merged.get(place)):
                totals = {"values": known.values + column.values, "rows": known.rows + column.rows}
                column = column.model_copy(update={"table": table, **totals})
            merged[place] = column
    return tuple(merged.values())


def gone_columns(before: Sequence[ReadColumn], now: Sequence[ReadColumn]) -> list[ReadColumn]:
    """Those of `before` that are missing or blank. One that has another name for the same thing is there."""
    remaining = list(now)
    # Columns that kept their names claim theirs first.
    names = {(column.role, column.name) for column in now}
    gone = []
    for old in sorted(before, key=lambda column: (column.role, column.name) not in names):
        # A consent column that was blank may be one that holds only denials.
        if not (old.values or old.is_consent):
            continue
        alike = [each for each in remaining if (each.role, each.meaning) == (old.role, old.meaning)]
        alike.sort(key=lambda each: (each.name != old.name, not each.values))
        if alike:
            remaining.remove(new := alike[0])
            if new.values or old.values * new.rows < _FEWEST_MISSED * old.rows:
                continue
        gone.append(old)
    return gone


def describe_gone(gone: Sequence[ReadColumn]) -> str:
    """The start of a sentence about them."""
    names = ", ".join(dict.fromkeys(f"`{column.name}` of {column.table}" for column in gone))
    return f"The last good run read {names}, which can no longer be read: a column is missing or blank"
