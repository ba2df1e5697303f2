"""DuckDB SQL over identifiers. Each function takes SQL expressions and gives one."""

from segment_pipeline.model.identifiers import Kind


def tag(kind: Kind) -> str:
    return f"'{kind.value}'::BLOB"


def digest(kind: Kind, text: str) -> str:
    """The identifier of a normalised value."""
    return f"({tag(kind)} || unhex(sha256({text})))"


def is_sent(identifier: str) -> str:
    """Whether platforms see this identifier: all but the source ID, which sorts last."""
    return f"({identifier} < {tag(Kind.SOURCE_ID)})"


def sent(ids: str) -> str:
    return f"list_filter({ids}, lambda each: {is_sent('each')})"


def member_key(ids: str) -> str:
    """128 bits that stand for a sorted, non-empty list of identifiers. Stored in ledgers: never change it."""
    joined = f"list_reduce({ids}, lambda head, tail: head || '\\xFF'::BLOB || tail)"
    return f"md5_number(CASE len({ids}) WHEN 1 THEN {ids}[1] WHEN 0 THEN NULL ELSE {joined} END)::UUID"


def is_source_id(identifier: str) -> str:
    return f"({identifier} >= {tag(Kind.SOURCE_ID)})"


def is_kind(identifier: str, *kinds: Kind) -> str:
    return f"({identifier}[1:1] IN ({', '.join(map(tag, kinds))}))"


def can_send(ids: str) -> str:
    """Whether a sorted list holds anything for a platform."""
    return f"coalesce({is_sent(f'{ids}[1]')}, false)"


def without(ids: str, unwanted: str) -> str:
    """The identifiers that are not in another list, which may be NULL."""
    return f"list_filter({ids}, lambda each: NOT coalesce(list_contains({unwanted}, each), false))"


def person_of(ids: str) -> str:
    """Who a row is: its source ID, which sorts last, or without one its first identifier."""
    return f"CASE WHEN {is_source_id(f'{ids}[-1]')} THEN {ids}[-1] ELSE {ids}[1] END"
