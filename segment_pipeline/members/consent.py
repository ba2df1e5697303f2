"""SQL over a row's two consent letters, which `People` describes."""

from segment_pipeline.members.blocklist import DENIAL, UNKNOWN_CONSENT


def is_denied(consent: str) -> str:
    """Whether either consent is denied in a word that we know."""
    return f"contains({consent}, 'd')"


def is_withheld(consent: str) -> str:
    """Whether either consent is denied or is an unknown word, which counts as a denial."""
    return f"({is_denied(consent)} OR contains({consent}, 'e'))"


def why_withheld(consent: str) -> str:
    """The `why` of a blocklist entry for a row whose consent is withheld."""
    return f"CASE WHEN {is_denied(consent)} THEN {DENIAL} ELSE {UNKNOWN_CONSENT} END"
