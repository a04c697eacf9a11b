"""XLIFF 1.2 and 2.0, with the Trados and memoQ dialects: as a memory, and as a file to fill in."""

import codecs
import copy
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lxml import etree

from .inline import TaggedText
from .reading import read_bytes
from .targets import Target
from .units import Unit, is_reversed
from .xml import PARSER_OPTIONS, clear_errors, local_name, plain_text

logger = logging.getLogger(__name__)

_TRADOS = "{http://sdl.com/FileTypes/SdlXliff/1.0}"
_MEMOQ = "{MQXliff}"
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class _Segment(NamedTuple):
    id: str
    unit: etree._Element
    holder: etree._Element  # the parent of <source> and <target>
    source: etree._Element
    mid: str | None  # set where the segment is one <mrk> of a segmented 1.2 unit

    @property
    def target(self) -> etree._Element | None:
        target = self.holder.find("{*}target")
        if target is None or self.mid is None:
            return target
        return next((mark for mark in _marks(target) if mark.get("mid") == self.mid), None)

    @property
    def is_prefilled(self) -> bool:
        """Many tools export an untranslated segment with its source as the target."""
        target = self.holder.find("{*}target")
        state = self.holder.get("state") or (None if target is None else target.get("state"))
        is_waiting = state in ("new", "needs-translation", "initial")
        return is_waiting and plain_text(self.target).strip() == plain_text(self.source).strip() != ""

    @property
    def trados_status(self) -> etree._Element | None:
        statuses = self.unit.iterfind(f"{_TRADOS}seg-defs/{_TRADOS}seg")
        return next((status for status in statuses if status.get("id") == self.mid), None)


def read_xliff(path: Path, src_lang: str, tgt_lang: str) -> Iterator[Unit]:
    files = list(_parse(read_bytes(path)).iter("{*}file"))
    errors = []
    for file in files:
        try:
            step = -1 if is_reversed(src_lang, tgt_lang, *_languages(file)) else 1
        except ValueError as error:
            errors.append(error)
            yield from (Unit(fault="other languages") for _ in _segments(file))
            continue
        for segment in _segments(file):
            source, target = (plain_text(segment.source), plain_text(segment.target))[::step]
            yield Unit(
                segment.id, source, target, fault="a copy of the source as target" * segment.is_prefilled
            )
    if errors and len(errors) == len(files):
        raise errors[0]


class XliffDocument:
    def __init__(self, path: Path, src_lang: str | None, tgt_lang: str | None) -> None:
        self._data = path.read_bytes()
        self._root = _parse(self._data)
        files = list(self._root.iter("{*}file"))
        stated = _languages(files[0]) if files else (None, None)
        self.src_lang, self.tgt_lang = src_lang or stated[0], tgt_lang or stated[1]
        for file in files:
            if (
                self.src_lang
                and self.tgt_lang
                and is_reversed(self.src_lang, self.tgt_lang, *_languages(file))
            ):
                raise ValueError(f"It runs from {self.tgt_lang} to {self.src_lang}, not the other way.")
        self._empty = [
            (segment, TaggedText(segment.source))
            for file in files
            for segment in _segments(file)
            if _needs_translating(segment)
        ]
        self.sources = [tagged.text for _, tagged in self._empty]

    def filled(self, targets: Sequence[Target]) -> bytes:
        for (segment, tagged), target in zip(self._empty, targets, strict=True):
            try:
                tagged.write(target.text, _make_target(segment))
            except ValueError as error:
                logger.warning("Left unit %s empty: %s.", segment.id, error)
            else:
                self._mark(segment)
        return self._serialise()

    def _mark(self, segment: _Segment) -> None:
        if local_name(segment.holder) == "segment":
            segment.holder.attrib.update({"state": "translated", "subState": "hf-nar:machine-translation"})
            owner, attribute = self._root, "trgLang"
        else:
            owner, attribute = next(segment.unit.iterancestors("{*}file")), "target-language"
            if (status := segment.trados_status) is not None:
                status.attrib.update({"conf": "Draft", "origin": "mt", "origin-system": "hf-nar"})
            else:
                marks = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
                segment.unit.find("{*}target").attrib.update(marks)
            if segment.unit.get(f"{_MEMOQ}status"):
                segment.unit.set(f"{_MEMOQ}status", "MachineTranslated")
        if self.tgt_lang and not owner.get(attribute):  # a file with targets must name their language
            owner.set(attribute, self.tgt_lang)

    def _serialise(self) -> bytes:
        """With the original's declaration, encoding and line ends, so that a diff shows only the targets."""
        tree = self._root.getroottree()
        mark = next((mark for mark in _BYTE_ORDER_MARKS if self._data.startswith(mark)), b"")
        encoding = _BYTE_ORDER_MARKS.get(mark) or tree.docinfo.encoding
        original = self._data.removeprefix(mark).decode(encoding)
        declaration = re.findall(r"^(?:<\?xml\s[^>]*>\s*)?", original)[0]
        body = etree.tostring(tree, encoding="unicode").replace("\n", "\r\n" if "\r\n" in original else "\n")
        return mark + (declaration + body + original[len(original.rstrip()) :]).encode(
            encoding, "xmlcharrefreplace"
        )


def _parse(data: bytes) -> etree._Element:
    with clear_errors():
        root = etree.fromstring(data, etree.XMLParser(strip_cdata=False, **PARSER_OPTIONS))
    if local_name(root) != "xliff":
        raise ValueError(f"It is not XLIFF: its root element is <{local_name(root)}>.")
    return root


def _languages(file: etree._Element) -> tuple[str | None, str | None]:
    root = file.getroottree().getroot()
    return file.get("source-language", root.get("srcLang")), file.get("target-language", root.get("trgLang"))


def _marks(element: etree._Element) -> list[etree._Element]:
    return [mark for mark in element.iter("{*}mrk") if mark.get("mtype") == "seg"]


def _segments(file: etree._Element) -> Iterator[_Segment]:
    for unit in file.iter("{*}trans-unit", "{*}unit"):
        found = []
        for holder in [unit] if local_name(unit) == "trans-unit" else unit.findall("{*}segment"):
            segmented, target = holder.find("{*}seg-source"), holder.find("{*}target")
            is_whole = target is not None and not _marks(target) and plain_text(target).strip()
            if segmented is not None and _marks(segmented) and not is_whole:
                found += [(holder, mark, mark.get("mid", "")) for mark in _marks(segmented)]
            elif (source := holder.find("{*}source")) is not None:
                found.append((holder, source, None))
        for number, (holder, source, mid) in enumerate(found, 1):
            suffix = f"#{number}" if len(found) > 1 else ""
            yield _Segment(unit.get("id", "") + suffix, unit, holder, source, mid)


def _needs_translating(segment: _Segment) -> bool:
    settings = (element.get("translate") for element in (segment.unit, *segment.unit.iterancestors()))
    status = segment.trados_status
    is_locked = (
        next(filter(None, settings), "yes") == "no"
        or segment.unit.get(f"{_MEMOQ}locked") == "locked"
        or (status is not None and status.get("locked") == "true")
    )
    is_empty = segment.is_prefilled or not plain_text(segment.target).strip()
    return is_empty and not is_locked and bool(plain_text(segment.source).strip())


def _make_target(segment: _Segment) -> etree._Element:
    holder = segment.holder
    target = holder.find("{*}target")
    model = list(holder.iterchildren("{*}source", "{*}seg-source"))[-1]
    if target is None:
        target = holder.makeelement(model.tag.removesuffix(local_name(model)) + "target")
        model.addnext(target)
        previous = model.getprevious()
        indentation = (holder.text if previous is None else previous.tail) or ""
        model.tail, target.tail = indentation, model.tail or target.tail
    if segment.mid is None:
        return target
    if not _marks(target):  # it takes the source's segments, emptied, and what stands between them
        target.text, target[:] = model.text, [copy.deepcopy(child) for child in model]
        for mark in _marks(target):
            mark.text, mark[:] = None, []
    if segment.target is None:
        raise ValueError("its target has other segments than its source")
    return segment.target
