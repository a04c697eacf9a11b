"""The runs, links and fields of a Word paragraph as parts, and back."""

import copy
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from lxml import etree

from ..xml import local_name
from .paragraphs import Kind, Part, check_depth, paired_off

_XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_PROPERTIES = ("pPr", "rPr", "smartTagPr", "customXmlPr")
_CONTAINERS = ("hyperlink", "ins", "moveTo", "smartTag", "customXml", "sdt", "fldSimple", "dir", "bdo")
_STALE = ("proofErr", "lastRenderedPageBreak", "softHyphen")  # these belong to the source's wording
_KINDS = dict.fromkeys(("br", "cr", "tab", "ptab"), Kind.BREAK) | dict.fromkeys(
    ("t", "sym", "oMath", "ruby", "pgNum"), Kind.WORD
)
_CHARACTERS = {"\n": "br", "\t": "tab", "\u2011": "noBreakHyphen"}
# The results of other fields are numbers, dates, citations or data.
_TEXT_FIELD = re.compile(r"\s*(?:HYPERLINK|TOC|REF|STYLEREF|INDEX)\b", re.IGNORECASE)
_CODE_STYLES = ("SourceCode", "VerbatimChar", "HTMLCode", "HTMLPreformatted", "Code", "CodeChar")


class _Leaf(NamedTuple):
    """An element of a paragraph's content, with the run that holds it."""

    run: etree._Element | None  # None for an element that stands between runs
    element: etree._Element


@dataclass(eq=False)
class _Markup:
    """The origin of a part that is not text."""

    leaves: list[_Leaf] = field(default_factory=list)
    container: etree._Element | None = None  # for an OPEN: what is to hold the content
    run: etree._Element | None = None  # for an OPEN: a run that is formatted as the text inside


@dataclass
class _Field:
    """An open Word field, such as a page number, as far as it has been read."""

    code: str = ""
    has_result: bool = False


class Story:
    """Reads paragraphs in order, since a field may span several."""

    def __init__(self) -> None:
        self._fields: list[_Field] = []

    def read(self, paragraph: etree._Element) -> list[Part]:
        """A paragraph's parts. One pair stands around them all, for its commonest formatting."""
        is_code = _has_code_style(paragraph, "{*}pPr/{*}pStyle")
        return _with_formatting(_wrapped(_Markup(), self._read_content(paragraph, is_code)))

    def _read_content(self, holder: etree._Element, is_code: bool) -> list[Part]:
        parts: list[Part] = []
        for leaf in _leaves(holder):
            run, element = leaf
            name = local_name(element)
            step = _value(element, "fldCharType") if name == "fldChar" else None
            if step == "end" and self._fields:
                self._fields.pop()
            markup = _Markup([leaf])
            is_instruction = not all(open_field.has_result for open_field in self._fields)
            if name in _CONTAINERS:
                is_data = name == "fldSimple" and not _TEXT_FIELD.match(_value(element, "instr"))
                content = self._read_content(_content(element), is_code or is_data)
                parts += _wrapped(_Markup(container=element), content)
            elif is_instruction and parts and parts[-1].kind is not Kind.TEXT:
                parts[-1].origin.leaves.append(leaf)
            elif step in ("begin", "end"):
                parts.append(Part(Kind.OPEN if step == "begin" else Kind.CLOSE, "field", markup))
            elif name in ("t", "noBreakHyphen") and not is_code and self._is_translated(run):
                parts.append(Part(Kind.TEXT, _text(element), run))
            else:
                parts.append(Part(_KINDS.get(name, Kind.MARK), "", markup))
            self._follow_field(step, element)
        return paired_off(_with_whole_words(parts))

    def _follow_field(self, step: str | None, element: etree._Element) -> None:
        if step == "begin":
            self._fields.append(_Field())
            check_depth(len(self._fields))
        elif step == "separate" and self._fields:
            self._fields[-1].has_result = True
        elif local_name(element) == "instrText" and self._fields:
            self._fields[-1].code += element.text or ""

    def _is_translated(self, run: etree._Element | None) -> bool:
        is_text = all(
            open_field.has_result and _TEXT_FIELD.match(open_field.code) for open_field in self._fields
        )
        return is_text and run is not None and not _has_code_style(run, "{*}rPr/{*}rStyle")


def _wrapped(opening: _Markup, parts: list[Part]) -> list[Part]:
    return [Part(Kind.OPEN, "element", opening), *parts, Part(Kind.CLOSE, "element", _Markup())]


def _leaves(holder: etree._Element) -> Iterator[_Leaf]:
    for child in holder:
        is_run = local_name(child) == "r"
        for element in child if is_run else [child]:
            if local_name(element) not in (*_PROPERTIES, *_STALE):
                yield _Leaf(child if is_run else None, element)


def _content(container: etree._Element) -> etree._Element:
    return next(container.iterchildren("{*}sdtContent"), container)


def _sibling_name(element: etree._Element, name: str) -> str:
    """A name in the element's namespace, of which Word has two."""
    return element.tag.removesuffix(local_name(element)) + name


def _value(element: etree._Element, attribute: str) -> str:
    return element.get(_sibling_name(element, attribute), "")


def _has_code_style(element: etree._Element, path: str) -> bool:
    style = element.find(path)
    return style is not None and _value(style, "val") in _CODE_STYLES


def _text(element: etree._Element) -> str:
    if local_name(element) == "noBreakHyphen":
        return "\u2011"
    text = re.sub("[\n\r]", " ", element.text or "")
    return text if element.get(_XML_SPACE) == "preserve" else text.strip(" \t")


def _with_whole_words(parts: list[Part]) -> list[Part]:
    """The parts, with each bookmark that is inside a word moved to the word's end.

    Word leaves a bookmark wherever the cursor last was.
    """
    whole: list[Part] = []
    marks: list[Part] = []
    for part in parts:
        is_in_word = bool(whole) and whole[-1].kind is Kind.TEXT and whole[-1].text[-1:].isalnum()
        if is_in_word and _range_end(part)[0].startswith("bookmark"):
            marks.append(part)
            continue
        if marks and part.kind is Kind.TEXT:
            rest = re.sub(r"\A\w{1,30}", "", part.text)
            whole.append(part._replace(text=part.text.removesuffix(rest)))
            part = part._replace(text=rest)
        whole += [*marks, part]
        marks = []
    return [part for part in whole + marks if part.text or part.kind is not Kind.TEXT]


def _range_end(part: Part) -> tuple[str, str]:
    """The name and the id of what may be one end of a bookmark or of a comment's range."""
    if part.kind is not Kind.MARK or not part.origin.leaves:
        return "", ""
    element = part.origin.leaves[0].element
    return (local_name(element), _value(element, "id")) if local_name(element) else ("", "")


def _formatting(run: etree._Element) -> tuple[object, ...]:
    """What a reader sees of a run's properties. Word also splits runs by language and by font hints."""
    settings = []
    for properties in run.iterchildren("{*}rPr"):
        for setting in properties.iterdescendants(etree.Element):
            values = sorted(pair for pair in setting.items() if not pair[0].endswith("}hint"))
            if local_name(setting) not in ("lang", "noProof") and (values or local_name(setting) != "rFonts"):
                settings.append((setting.tag, *values))
    return tuple(settings)


def _with_formatting(parts: list[Part]) -> list[Part]:
    """Give each pair the commonest formatting of its own text, and put a new pair around any other."""
    levels: list[list[list[Part]]] = [[]]  # for each open pair: its parts, with each inner pair as one item
    for part in parts:
        if part.kind is Kind.OPEN:
            levels.append([])
        levels[-1].append([part])
        if part.kind is Kind.CLOSE:
            items = levels.pop()
            levels[-1].append(_formatted_pair(items))
    return levels[0][0]


def _formatted_pair(items: list[list[Part]]) -> list[Part]:
    looks = [_formatting(item[0].origin) if item[0].kind is Kind.TEXT else None for item in items]
    letters: Counter[object] = Counter()
    for place, (first, *_) in enumerate(items):
        if first.kind is Kind.TEXT:
            letters[looks[place]] += sum(map(str.isalpha, first.text))
            if first.text == " " and looks[place - 1] is not None:  # a lone space is not worth a pair
                looks[place] = looks[place - 1]
    commonest = max(letters, key=letters.__getitem__, default=None)
    parts = []
    for look, group in groupby(zip(looks, items, strict=True), key=lambda pair: pair[0]):
        alike = [part for _, item in group for part in item]
        if look is None:
            parts += alike
            continue
        text = Part(Kind.TEXT, "".join(part.text for part in alike))
        if look == commonest:
            items[0][0].origin.run = alike[0].origin
        parts += [text] if look == commonest else _wrapped(_Markup(run=alike[0].origin), [text])
    return parts


def write_paragraph(paragraph: etree._Element, parts: list[Part]) -> None:
    """Replace the paragraph's content by the translation of the parts that a Story read from it."""
    _empty(paragraph)
    levels: list[tuple[etree._Element, etree._Element | None]] = [(paragraph, None)]
    for part in _with_ranges_in_order(parts):
        if part.kind is Kind.CLOSE:
            levels.pop()
        holder, run = levels[-1]
        if part.kind is Kind.TEXT:
            _write_text(_new_run(holder, run), part.text)
            continue
        for old_run, leaves in groupby(part.origin.leaves, key=lambda leaf: leaf.run):
            parent = holder if old_run is None else _new_run(holder, old_run)
            parent.extend(leaf.element for leaf in leaves)
        if part.kind is Kind.OPEN:
            if part.origin.container is not None:
                holder.append(part.origin.container)
                holder = _content(part.origin.container)
                _empty(holder)
            levels.append((holder, run if part.origin.run is None else part.origin.run))


def _with_ranges_in_order(parts: list[Part]) -> list[Part]:
    """The parts, with the start of each range before its end."""
    # A translation may put the end of a bookmark before its start.
    parts = list(parts)
    places: dict[tuple[str, str], int] = {}
    for place, part in enumerate(parts):
        name, identifier = _range_end(part)
        places[name, identifier] = place
        if name.endswith("Start") and (end := places.get((name.removesuffix("Start") + "End", identifier))):
            parts[place], parts[end] = parts[end], part
    return parts


def _empty(holder: etree._Element) -> None:
    holder[:] = [child for child in holder if local_name(child) in _PROPERTIES]


def _new_run(holder: etree._Element, model: etree._Element | None) -> etree._Element:
    run = etree.SubElement(holder, _sibling_name(holder, "r"))
    if model is not None:
        run.attrib.update(model.attrib)
        run.extend(map(copy.deepcopy, model.iterchildren("{*}rPr")))
    return run


def _write_text(run: etree._Element, text: str) -> None:
    for chunk in filter(None, re.split(f"([{''.join(_CHARACTERS)}])", re.sub("\r\n?", "\n", text))):
        element = etree.SubElement(run, _sibling_name(run, _CHARACTERS.get(chunk, "t")))
        if chunk not in _CHARACTERS:
            element.text = chunk
            element.set(_XML_SPACE, "preserve")
