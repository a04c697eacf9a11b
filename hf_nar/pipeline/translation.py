"""The result for one segment."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..text.entries import Entry
from ..text.flags import Flag

logger = logging.getLogger(__name__)


@dataclass
class Translation:
    text: str
    flags: list[Flag] = field(default_factory=list)
    # The entries consulted, each with the piece of the source that it was found for.
    matches: list[tuple[str, Entry]] = field(default_factory=list)
    is_exact: bool = False
    passes: list[int] = field(default_factory=list)  # for each piece that a parallel model decoded


def log_flags(sources: Sequence[str], translations: Sequence[Translation]) -> None:
    for number, (source, translation) in enumerate(zip(sources, translations, strict=True), 1):
        if translation.flags:
            start = source if len(source) <= 40 else source[:39] + "…"
            messages = "; ".join(flag.message for flag in translation.flags)
            logger.warning("Check segment %d (%r): %s.", number, start, messages)
