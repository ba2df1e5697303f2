"""SQL over a row's two consent letters, which `People` describes."""


def is_denied(consent: str) -> str:
    """Whether either consent is denied in a word that we know."""
    return f"contains({consent}, 'd')"


def is_withheld(consent: str) -> str:
    """Whether either consent is denied or is an unknown word, which counts as a denial."""
    return f"({is_denied(consent)} OR contains({consent}, 'e'))"
