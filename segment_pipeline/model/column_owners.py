"""What a column's name says about whose contact details it holds."""

import re
from typing import Literal

from segment_pipeline.model.member_columns import contact_in

Owner = Literal["own", "other", "unknown"]
"""The row's own person, possibly someone else, or a name that does not say."""

_OTHER_WORD = re.compile(
    "refer.*|invit.*|manage.*|supervisor|boss|sales.*|reps?|representative|agent|advis[eo]r|assign.*|owner"
    "|gift.*|recipients?|sender|to|from|by|for|with|b?cc|reply.*|creat[eo]r|author|editor|approver|reviewer"
    "|friends?|spouse|partner|parent|guardian|child|kin|emergency|sponsor|affiliate|colleague|assistant"
    "|support|staff|admin|seller|vendor|supplier|merchant|store|shop|branch|company|courier|driver|host"
    "|ship.*|delivery|notes?|comments?|messages?|description|subject|body"
    "|empfohlen|werber|betreuer|berater|vertreter|empf.+nger|ansprechpartner|parrain|responsable|vendedor"
    "|(created|updated|modified|approved|referred)by"
)
_OWN_WORD = re.compile(
    "id|login|logon|log|sign|in|signin|user|username|name|account|customer|client|member|subscriber|crm"
    "|e|e?mails?|address(es)?|phones?|tel|telephone|mobile|cell|cellphone|number|no|msisdn|whats|app|whatsapp"
    "|handy|handynummer|mobil|t[eé]l[eé]f[oó]no?|téléphone|portable|m[oó]vil|celular|cellulare"
    "|contact|kontakt|courriel|correo|primary|secondary|main|personal|private|home|work|default|hashed|sha"
)
_CONTACT_WORDS = {"contact", "kontakt"}
"""A contact is a way to reach the row's person, or is another person."""
_ONE_OF_SEVERAL = re.compile(r"primary|secondary|main|home|work|account|customer|client|\d")
"""Beside `contact`, these suggest one of several people, and not a way to reach the row's own person."""
_NEUTRAL_WORDS = ("alt", "alternate", "billing")


def words_of(column_name: str) -> list[str]:
    """In lower case, whether the name is written as `sales_rep`, `SalesRep` or `Sales rep 2`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column_name).lower()
    return re.findall(r"[^\W\d_]+", spaced)


def may_be_a_person(column_name: str) -> bool:
    return not _CONTACT_WORDS.isdisjoint(words_of(column_name))


def owner_of(column_name: str) -> Owner:
    words = words_of(column_name)
    if any(_OTHER_WORD.fullmatch(word) for word in words):
        return "other"
    qualifiers = [word for word in words if not _OWN_WORD.fullmatch(word)]
    if words and not qualifiers:
        # `secondary_contact` and `contact_2` may well be a spouse.
        is_unclear = may_be_a_person(column_name) and _ONE_OF_SEVERAL.search(column_name.lower())
        return "unknown" if is_unclear else "own"
    # In `vet_email`, the unknown word most likely says whose address it is.
    if contact_in(column_name) and any(word not in _NEUTRAL_WORDS for word in qualifiers):
        return "other"
    return "unknown"
