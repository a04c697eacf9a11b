"""TMX memories, read and written as streams."""

import logging
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from itertools import combinations
from pathlib import Path

from lxml import etree

from ..text.entries import Entry
from ..text.languages import find_language, same_language
from .control_characters import ControlsMarked, unless_marked
from .language_tags import language_tag
from .reading import open_unpacked
from .units import LACKS_LANGUAGE, NoEntries, Unit, missing_languages
from .xml import NOT_XML, PARSER_OPTIONS, clear_errors, plain_text

logger = logging.getLogger(__name__)

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
# The first is ours. OmegaT's is "id", while Trados's "x-Context" is a hash of the segment before.
_CONTEXT_PROPS = ("x-context", "x-msgctxt", "context", "id")
_PLURAL_PROP = "x-plural"


def read_tmx(path: Path, src_lang: str, tgt_lang: str) -> Iterator[Unit]:
    labels_seen: dict[str, None] = {}
    target_labels: set[str] = set()
    with open_unpacked(path) as file, clear_errors():
        parser = etree.iterparse(ControlsMarked(file), tag="{*}tu", **PARSER_OPTIONS)
        for number, (_, unit) in enumerate(parser, 1):
            # TMX 1.1 has lang where later versions have xml:lang.
            labelled = [
                (tuv.get(_XML_LANG) or tuv.get("lang", ""), tuv) for tuv in unit.iterchildren("{*}tuv")
            ]
            variants = dict(labelled)
            labels_seen.update(dict.fromkeys(variants))
            source, target = (find_language(language, variants) for language in (src_lang, tgt_lang))
            if source is None or target is None or source == target:
                yield Unit(fault=LACKS_LANGUAGE)
            else:
                target_labels.add(target)
                rivals = sum(label in (source, target) for label, _ in labelled) - 2
                yield from [Unit(fault="a later variant in the same language")] * rivals
                yield unless_marked(_pair(unit, variants[source], variants[target]), path, number)
            unit.clear()
            while unit.getprevious() is not None:
                del unit.getparent()[0]
    if not labels_seen:
        is_tmx = etree.QName(parser.root).localname == "tmx"
        raise (NoEntries if is_tmx else ValueError)("It has no TMX translation units.")
    if not all(any(same_language(side, label) for label in labels_seen) for side in (src_lang, tgt_lang)):
        raise ValueError(missing_languages(src_lang, tgt_lang, labels_seen))
    # en-US and en-GB sources make one memory, but pt-BR and pt-PT targets do not.
    if any(not same_language(first, second) for first, second in combinations(target_labels, 2)):
        raise ValueError(
            f"The language '{tgt_lang}' could mean {' or '.join(sorted(target_labels))}. Name one of them."
        )


def _pair(unit: etree._Element, source: etree._Element, target: etree._Element) -> Unit:
    texts = [plain_text(next(variant.iterchildren("{*}seg"), None)) for variant in (source, target)]
    props = {
        prop.get("type"): prop.text for owner in (unit, target) for prop in owner.iterchildren("{*}prop")
    }
    return Unit(
        unit.get("tuid"),
        texts[0],
        texts[1],
        date=max(_date(unit), _date(target)),
        context=next(filter(None, map(props.get, _CONTEXT_PROPS)), "") if props else "",
        plural=props.get(_PLURAL_PROP) or "",
    )


def _date(element: etree._Element) -> str:
    return element.get("changedate") or element.get("creationdate", "")


def tmx_lines(entries: Iterable[Entry], src_lang: str, tgt_lang: str) -> Iterator[str]:
    """A TMX 1.4 file. An entry with a control character, which XML cannot hold, is left out and reported."""
    languages = [language_tag(src_lang), language_tag(tgt_lang)]
    header = {
        "creationtool": "hf-nar",
        "creationtoolversion": version("hf-nar"),
        "segtype": "block",
        "o-tmf": "hf-nar",
        "adminlang": "en",
        "srclang": languages[0],
        "datatype": "plaintext",
    }
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<tmx version="1.4">\n'
    yield _line(etree.Element("header", header)) + "<body>\n"
    for entry in entries:
        if NOT_XML.search("".join(entry)):
            logger.warning("Left out entry %r: XML cannot hold its control characters.", entry.id)
            continue
        unit = etree.Element("tu", tuid=entry.id)
        if entry.date:
            unit.set("changedate", entry.date.replace("-", "").replace(":", ""))
        for name, value in ((_CONTEXT_PROPS[0], entry.context), (_PLURAL_PROP, entry.plural)):
            if value:
                etree.SubElement(unit, "prop", type=name).text = value
        for language, text in zip(languages, (entry.source, entry.target), strict=True):
            etree.SubElement(etree.SubElement(unit, "tuv", {_XML_LANG: language}), "seg").text = text
        yield _line(unit)
    yield "</body>\n</tmx>\n"


def _line(element: etree._Element) -> str:
    return etree.tostring(element, encoding="unicode") + "\n"
