"""Termbases as MultiTerm exports them to XML."""

from collections.abc import Iterator

from lxml import etree

from ..xml import plain_text
from .pairs import Pair
from .status import Status, status_of
from .termbases import Concept, Wording, concept_pairs, stream


def read_multiterm(data: bytes, src_lang: str, tgt_lang: str) -> Iterator[Pair]:
    return concept_pairs(map(_concept, stream(data, "conceptGrp")), src_lang, tgt_lang)


def _concept(entry: etree._Element) -> Concept:
    wordings = [
        Wording(language.get("lang") or language.get("type", ""), plain_text(term), _status(term.getparent()))
        for language in entry.iter("{*}language")
        for term in language.getparent().iter("{*}term")
    ]
    return Concept(wordings, _status(entry))


def _status(group: etree._Element) -> Status:
    return status_of(
        (field.get("type", ""), plain_text(field))
        for fields in group.iterchildren("{*}descripGrp")
        for field in fields.iterchildren("{*}descrip")
    )
