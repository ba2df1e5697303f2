"""Why a value was dropped, in words. A drop is recorded as "code:column"."""

from collections.abc import Mapping

from segment_pipeline.model.problem import Problem

# For each code: what is wrong with the value, and the fix.
_DROPS = {
    "invalid_email": (
        "not an email address or its SHA-256 digest",
        "Put one address in each cell, with nothing round it. If it has accents, check the file's encoding.",
    ),
    "invalid_phone": (
        "not a valid phone number for its country",
        "Correct the number or the row's country, or write the number with a + and its calling code.",
    ),
    "no_country": (
        "a phone number with no + and no known country",
        "Set `default_country`, add a `country_code` column, or write the numbers with a + and their code.",
    ),
    "rounded_number": (
        "a number that lost digits to a spreadsheet's rounding (as in 2.03E+09) or to a floating-point type",
        "Export the data again with the column as text. The lost digits cannot be recovered from this copy.",
    ),
    "not_sha256": (
        "a digest of another kind than SHA-256, such as MD5, SHA-1 or SHA-512",
        "Supply the plain values, or hash them with SHA-256.",
    ),
    "not_hashed": (
        "not a SHA-256 digest, in a column whose name says that it is hashed",
        "Put plain names in `first_name` and `last_name`.",
    ),
    "invalid_name": (
        "not a name",
        "Check that the column holds names, and that the file was read in the right encoding.",
    ),
    "invalid_country": (
        "not a known country",
        "Use two-letter ISO 3166 codes, such as US or GB.",
    ),
    "invalid_postal_code": (
        "not a postal code for its country",
        "Supply the postal code as plain text, not hashed.",
    ),
    "invalid_mobile_id": (
        "not a mobile advertising ID, or the all-zero ID of a device that refuses tracking",
        "Supply each IDFA or Android advertising ID unhashed, as a UUID with its dashes.",
    ),
    "unknown_consent": (
        "not a known consent word, and so counted as denied",
        "Write granted or denied (or yes/no, true/false, 1/0, opt_in/opt_out), or leave the cell empty.",
    ),
    "shared_identifier": (
        "shared by over 20 people, so it is taken for a placeholder and is not sent",
        "Those people go with their other identifiers. Leave the cell empty where the real value is unknown.",
    ),
    "contact_attribute": (
        "an email address or a phone number, which is never sent or stored as an attribute",
        "Take contact details out of the attribute's column. The members go without that value.",
    ),
}


def explain(code: str) -> str:
    """What is wrong with a value that was dropped under this code."""
    return _DROPS[code][0]


def dropped_problems(counts: Mapping[str, int], source_name: str) -> list[Problem]:
    """A warning for each code, from counts by "code:column"."""
    problems = []
    for code, (fault, fix) in _DROPS.items():
        prefix = f"{code}:"
        found = {key.removeprefix(prefix): count for key, count in counts.items() if key.startswith(prefix)}
        if count := sum(found.values()):
            columns = tuple(sorted(found))
            subject = "1 value" if count == 1 else f"each of {count:,} values"
            reason = f"{source_name}: {subject} in {', '.join(columns)} is {fault}."
            problems.append(
                Problem(code=code, severity="warning", count=count, columns=columns, reason=reason, fix=fix)
            )
    return problems
