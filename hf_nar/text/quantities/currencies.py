"""Currencies by sign, code or name. A model is apt to write its own language's for any other."""

import re

from ..flags import Kind
from ..markup import Span
from .readings import Pairing

_CURRENCIES = {
    sign: re.compile(rf"{re.escape(sign)}|\b(?:{words})", re.IGNORECASE)
    for sign, words in {
        "$": r"d[oó]l+ar\w{0,3}|доллар\w*|USD\b",
        "€": r"euros?\b|евро\b|EUR\b",
        "£": r"GBP\b|pounds? sterling",
        "¥": r"yens?\b|JPY\b",
    }.items()
}
# These are weights and books too.
_POUND = re.compile(r"\b(?:pound|pfund|livre|libra|sterlin|pond|фунт)", re.IGNORECASE)


def pair_currencies(texts: tuple[str, str], languages: tuple[str, str]) -> list[Pairing]:
    """Only a name is looked at here, since one sign for another is a plain difference."""
    ours, theirs = (
        {sign: one for sign, words in _CURRENCIES.items() if (one := words.search(text))} for text in texts
    )
    lost = [sign for sign in ours if sign not in theirs and not (sign == "£" and _POUND.search(texts[1]))]
    added = [theirs[sign] for sign in theirs if sign not in ours]
    if len(lost) != 1 or len(added) != 1 or len(ours[lost[0]][0] + added[0][0]) == 2:
        return []
    spans = (Span("currency", *found.span(), found[0]) for found in (ours[lost[0]], added[0]))
    return [Pairing(next(spans), next(spans), lost[0], Kind.UNIT)]
