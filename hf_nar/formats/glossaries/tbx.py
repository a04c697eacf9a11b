"""TBX termbases, in the versions of 2008 and 2019."""

from collections.abc import Iterator

from lxml import etree

from ..xml import local_name, plain_text
from .pairs import Pair
from .status import status_of
from .termbases import Concept, Wording, concept_pairs, stream

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def read_tbx(data: bytes, src_lang: str, tgt_lang: str) -> Iterator[Pair]:
    return concept_pairs(map(_concept, stream(data, "termEntry", "conceptEntry")), src_lang, tgt_lang)


def _concept(entry: etree._Element) -> Concept:
    wordings = [
        Wording(section.get(_XML_LANG) or section.get("lang", ""), plain_text(term), status_of(_notes(term)))
        for section in entry.iterchildren("{*}langSet", "{*}langSec")
        for term in section.iter("{*}term")
    ]
    return Concept(wordings, status_of([("flags", entry.get("weblate-flags", ""))]))


def _notes(term: etree._Element) -> Iterator[tuple[str, str]]:
    """The fields beside a term. The DCA style names a field in `type`, and DCT by its element."""
    for note in term.getparent().iterdescendants(etree.Element):
        if note is not term:
            yield note.get("type") or local_name(note), note.text or ""
