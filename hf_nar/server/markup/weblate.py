"""The placeholders that Weblate writes into plain text, such as [X12X]."""

import re

from ...text.entries import Entry
from .stand_ins import Prepared, StandIns

_PLACEHOLDER = re.compile(r"\[X\d+X\]")


def prepare(text: str) -> Prepared:
    stand_ins = StandIns(text)
    return Prepared([_hidden(text, stand_ins)], lambda translations: stand_ins.restore(translations[0].text))


def as_entry(source: str, target: str) -> Entry:
    """A correction in the form in which its source will be looked up."""
    stand_ins = StandIns(source)
    return Entry("", _hidden(source, stand_ins), _hidden(target, stand_ins))


def _hidden(text: str, stand_ins: StandIns) -> str:
    return _PLACEHOLDER.sub(lambda found: stand_ins.hide(found[0]), text)
