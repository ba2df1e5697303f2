"""Gives the columns of a text file their types in a query, where `9` must not sort after `100`."""

import re

import pyarrow as pa

from segment_pipeline.model.member_columns import is_contact_column, member_column
from segment_pipeline.storage.workspace import Workspace, quoted, text

_DATE = r"\d{4}-\d\d-\d\d"
_TIME = r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
# The first that fits every value is taken. None fits a leading zero, or more digits than it can hold.
_TYPES = {
    "BIGINT": r"0|-?[1-9]\d{0,17}",
    "DOUBLE": r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE]-\d+)?",
    "DATE": _DATE,
    "TIMESTAMP": f"{_DATE}({_TIME})?",
    "TIMESTAMPTZ": rf"{_DATE}{_TIME}(Z| UTC|[-+]\d\d(:?\d\d)?)",
}
_KEY = re.compile(r"(?i:(^|[\W_])id)$|[a-z]I[dD]$")
_SAMPLE_ROWS = 1000

Candidates = dict[str, list[str]]
"""The types that each column may still have."""


def typed_columns(workspace: Workspace, relation: str, fields: list[pa.Field]) -> dict[str, str]:
    """SQL for each column that has a type. Keys and member columns stay text, whatever they hold."""
    candidates = {
        field.name: list(_TYPES)
        for field in fields
        if field.type == pa.string() and not is_identifier(field.name)
    }
    # The first rows rule out most types, which saves trying them on all the others.
    candidates = _fitting(workspace, f"(FROM {relation} LIMIT {_SAMPLE_ROWS})", candidates)
    types: dict[str, str] = {}
    while candidates:
        fits = _fitting(workspace, relation, {name: kinds[:1] for name, kinds in candidates.items()})
        types |= {name: kinds[0] for name, kinds in fits.items()}
        candidates = {name: kinds[1:] for name, kinds in candidates.items() if kinds[1:] and name not in fits}
    if not types:
        return {}
    [counts] = workspace.rows(
        f"SELECT {', '.join(f'count({quoted(name)})' for name in types)} FROM {relation}"
    )
    # A bare NULL can be compared with anything, so a query still runs on a day without values.
    return {
        name: f"CAST({quoted(name)} AS {kind})" if count else "NULL"
        for (name, kind), count in zip(types.items(), counts, strict=True)
    }


def is_identifier(name: str) -> bool:
    return bool(member_column(name) or is_contact_column(name) or _KEY.search(name))


def _fitting(workspace: Workspace, relation: str, candidates: Candidates) -> Candidates:
    trials = [(name, kind) for name, kinds in candidates.items() for kind in kinds]
    fitting: Candidates = {}
    if trials:
        [misfits] = workspace.rows(f"SELECT {', '.join(_misfit(*trial) for trial in trials)} FROM {relation}")
        for (name, kind), is_misfit in zip(trials, misfits, strict=True):
            if not is_misfit:
                fitting.setdefault(name, []).append(kind)
    return fitting


def _misfit(name: str, kind: str) -> str:
    column = quoted(name)
    fits = f"regexp_full_match({column}, {text(_TYPES[kind])})"
    if _DATE in _TYPES[kind]:
        fits += f" AND TRY_CAST({column} AS {kind}) IS NOT NULL"
    return f"bool_or({column} IS NOT NULL AND NOT ({fits}))"
