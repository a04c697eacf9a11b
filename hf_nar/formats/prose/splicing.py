"""Documents that are text files, written back by replacing stretches and copying the rest."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from ..saved import Replacement, read_saved
from ..targets import Filled, Target
from .paragraphs import Paragraph, Part


class Stretch(NamedTuple):
    """Offsets into a file's text."""

    start: int
    end: int


# Gives a stretch of the file, with the edits inside it made: those of a tag's attributes, say.
Copier = Callable[[Stretch], str]
Writer = Callable[[list[Part], Copier], str]


class Edit(NamedTuple):
    """A stretch to write anew from the translation of a paragraph. It may hold others, but not cross them."""

    stretch: Stretch
    paragraph: Paragraph
    write: Writer


EditTaker = Callable[[Edit], None]


def fixed_edit(stretch: Stretch, text: str) -> Edit:
    return Edit(stretch, Paragraph([]), lambda parts, copy: text)


def escaping(escape: Callable[[str], str], quote: str = "") -> Writer:
    """A writer that escapes new text, copies the rest, and puts it all between two of `quote`."""

    def write(parts: list[Part], copy: Copier) -> str:
        return (
            quote + "".join(copy(part.origin) if part.origin else escape(part.text) for part in parts) + quote
        )

    return write


class SplicedDocument(ABC):
    """A text file whose translations are spliced into its own text.

    It is scanned for its sources and again to fill it, so no paragraph stays in memory.
    """

    def __init__(self, path: Path, src_lang: str | None, tgt_lang: str | None) -> None:
        self.src_lang, self.tgt_lang = src_lang, tgt_lang
        self._saved = read_saved(path.read_bytes())
        self.sources: list[str] = []
        self._scan(lambda edit: self.sources.extend(edit.paragraph.sources))

    @abstractmethod
    def _scan(self, take: EditTaker) -> None:
        """Hand over the edits in the order of their ends, so that each comes after those inside it."""

    def filled(self, targets: Sequence[Target]) -> Filled:
        translations = iter([target.text for _, target in zip(self.sources, targets, strict=True)])
        text = self._saved.text
        warnings: list[str] = []
        written: list[Replacement] = []

        def copy(stretch: Stretch) -> str:
            chunks, position = [], stretch.start
            first, last = (bisect_left(written, place, key=itemgetter(0)) for place in stretch)
            for start, end, new in written[first:last]:
                chunks += [text[position:start], new]
                position = end
            return "".join(chunks) + text[position : stretch.end]

        def write(edit: Edit) -> None:
            parts = edit.paragraph.translated(translations, warnings.append)
            if not parts or parts != edit.paragraph.parts:
                first_inside = bisect_left(written, edit.stretch.start, key=itemgetter(0))
                written[first_inside:] = [Replacement(*edit.stretch, edit.write(parts, copy))]

        self._scan(write)
        return Filled(self._saved.edited(written).encoded(), warnings)
