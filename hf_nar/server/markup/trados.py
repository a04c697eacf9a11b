"""The words that the Trados plug-in sends in place of tags: PLACEHOLDER, TAGPAIRSTART and TAGPAIREND."""

import re
from collections.abc import Sequence
from itertools import count

from ...pipeline.translation import Translation
from ...text.entries import Entry
from .stand_ins import Prepared, StandIns

_PADDED_WORD = re.compile(r" ?\b(PLACEHOLDER|TAGPAIRSTART|TAGPAIREND)\b ?")
_EDGE = "\ufdd0"  # a noncharacter, on either side of a word that was put back


def prepare(text: str) -> Prepared:
    stand_ins = StandIns(text)

    def finish(translations: Sequence[Translation]) -> str:
        # The plug-in finds only whole words, and keeps the spaces around them.
        restored = stand_ins.restore(translations[0].text)
        return re.sub(rf"(?<=\w){_EDGE}+(?=\w)", " ", restored).replace(_EDGE, "")

    return Prepared([_with_markup(text, stand_ins)], finish)


def as_entry(source: str, target: str) -> Entry:
    """A translated segment in the form in which its source will be looked up."""
    return Entry("", _with_markup(source, StandIns(source)), _with_markup(target, StandIns(source)))


def _with_markup(text: str, stand_ins: StandIns) -> str:
    numbers, open_names = count(1), []

    def replace(found: re.Match[str]) -> str:
        word = f"{_EDGE}{found[1]}{_EDGE}"
        if found[1] == "TAGPAIRSTART":
            open_names.append(f"g{next(numbers)}")
            return stand_ins.show_as(f"<{open_names[-1]}>", word)
        if found[1] == "TAGPAIREND" and open_names:
            return stand_ins.show_as(f"</{open_names.pop()}>", word)
        return stand_ins.show_as(stand_ins.new_name(), word)

    return _PADDED_WORD.sub(replace, text)
