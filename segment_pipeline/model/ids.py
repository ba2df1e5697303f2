"""When two values of `ID` are the same person, and when one is too personal to store."""

SPACES = " \t\r\n\u00a0"
"""What is trimmed from round a value."""

HOLDS_EMAIL = r"[^\s@]@[^\s@]+\.\pL{2}"
"""An RE2 pattern to search text with."""
CONTACT = HOLDS_EMAIL + r"|^\+[1-9]([ ().-]{0,2}\d){8,14}$"
"""The same, which also finds text that is an international phone number."""


def canonical_id(column: str, id_type: str) -> str:
    """DuckDB SQL for the one spelling of an ID, from a text column. NULL where it is blank."""
    trimmed = f"nullif(trim({column}, '{SPACES}'), '')"
    # PPIDs compare as integers.
    tidied = f"nullif(ltrim({trimmed}, '+0'), '')" if id_type == "ppid" else trimmed
    # Most IDs have no space, sign or zero to lose, and trimming them would cost as much as hashing.
    is_tidy = f"{column}[1] BETWEEN '1' AND '~' AND {column}[-1] BETWEEN '!' AND '~'"
    return f"CASE WHEN {is_tidy} THEN {column} ELSE {tidied} END"


def is_contact(column: str) -> str:
    """DuckDB SQL for whether an ID holds an email address or is an international phone number."""
    could_be = f"contains({column}, '@') OR starts_with({column}, '+')"
    return f"CASE WHEN {could_be} THEN regexp_matches({column}, '{CONTACT}') ELSE false END"
