"""What all readers of glossaries yield, and its gathering into terms."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ...text.entries import canonical
from ...text.glossary import Term
from ..xml import NOT_XML
from .status import Status

MAX_PAIRS = 1_000_000
MAX_TERM_LENGTH = 1024

_INVISIBLE = re.compile("[\u00ad\u200b\ufeff]")
_REMARK = re.compile(r"(?<=\S)\s+(?:\([^()]*\)|\[[^\[\]]*\])\s*$")


class Pair(NamedTuple):
    """A source term and one translation of it. Either is empty where a file lacks it."""

    source: str
    target: str
    status: Status = Status.UNSTATED


def without_remark(text: str) -> str:
    """A term without a bracketed remark at its end, as in "file (noun)"."""
    return _REMARK.sub("", text)


def gather(pairs: Iterable[Pair]) -> tuple[list[Term], int]:
    """One term for each source, whatever its case, and the number of pairs that lack a side."""
    by_source: dict[str, list[Pair]] = {}
    incomplete = 0
    for number, pair in enumerate(pairs):
        if number == MAX_PAIRS:
            raise ValueError(f"It has more pairs of terms than the limit of {MAX_PAIRS:,}.")
        source = _tidied(pair.source)
        target = source if pair.status is Status.UNTRANSLATED else _tidied(pair.target)
        if source and target:
            by_source.setdefault(source.casefold(), []).append(Pair(source, target, pair.status))
        else:
            incomplete += 1
    return [_term(rivals) for rivals in by_source.values()], incomplete


def others(texts: Iterable[str], excluded: Iterable[str] = ()) -> tuple[str, ...]:
    """The texts that are not `excluded`, each once."""
    unwanted = set(excluded)
    return tuple(text for text in dict.fromkeys(texts) if text not in unwanted)


def _term(pairs: list[Pair]) -> Term:
    forbidden = others(pair.target for pair in pairs if pair.status is Status.FORBIDDEN)
    ranked = sorted(pairs, key=lambda pair: pair.status)
    return Term(pairs[0].source, others((pair.target for pair in ranked), forbidden), forbidden)


def _tidied(text: str) -> str:
    term = canonical(" ".join(_INVISIBLE.sub("", text).split()))
    if len(term) > MAX_TERM_LENGTH:
        raise ValueError(
            f"The term {term[:30]!r}… has {len(term):,} characters. The limit is {MAX_TERM_LENGTH:,}."
        )
    if NOT_XML.search(term):
        raise ValueError(f"The term {term!r} has a control character.")
    return term
