"""The result for one segment."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..text.entries import Entry, canonical
from ..text.flags import Flag
from ..text.term_checks import TermUse
from ..text.usage import Usage
from ..text.words import match_rate

logger = logging.getLogger(__name__)

EXACT = 100


@dataclass
class Translation:
    """A segment's finished translation, with its flags and its matches."""

    text: str
    flags: list[Flag] = field(default_factory=list)
    # The entries consulted, each with the piece of the source that it was found for.
    matches: list[tuple[str, Entry]] = field(default_factory=list)
    match: int = 0  # in percent, of the entries that steered it, over the whole segment
    passes: list[int] = field(default_factory=list)  # for each piece that a parallel model decoded
    plural: str = ""  # the form that it is known to be, by its entries or by a number that the model saw
    terms: list[TermUse] = field(default_factory=list)

    @property
    def warnings(self) -> list[str]:
        return [flag.message for flag in self.flags if flag.is_warning]


# For each text, as many translations as `num_return_sequences` asks for.
Translate = Callable[[Sequence[str], Sequence[Usage]], list[list[Translation]]]


def match_percent(piece: str, entry: Entry) -> int:
    # The rate ignores letter case and spacing, but only an exact match may show 100.
    if canonical(piece) == canonical(entry.source):
        return EXACT
    return min(EXACT - 1, round(100 * match_rate(piece, entry.source)))


def log_flags(sources: Sequence[str], translations: Sequence[Translation]) -> None:
    for number, (source, translation) in enumerate(zip(sources, translations, strict=True), 1):
        start = source if len(source) <= 40 else source[:39] + "…"
        if translation.warnings:
            logger.warning("Check segment %d (%r): %s.", number, start, "; ".join(translation.warnings))
        if notes := [flag.message for flag in translation.flags if not flag.is_warning]:
            logger.info("Note on segment %d (%r): %s.", number, start, "; ".join(notes))
