"""XLIFF 1.2 and 2.0, with the Trados and memoQ dialects: as a memory, and as a file to fill in."""

import copy
import re
from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import groupby, islice
from pathlib import Path
from typing import IO

from lxml import etree

from ..text.usage import Usage
from .language_tags import language_tag
from .reading import naming_errors, open_unpacked
from .saved import BYTE_ORDER_MARKS, byte_order_mark
from .targets import Filled, Target
from .units import Unit, is_reversed
from .xliff_inline import Content
from .xliff_marks import Written, doubt_about, mark_unit
from .xliff_segments import Segment, file_languages, find_gaps, find_segments, marks_by_id, segment_marks
from .xliff_updates import add_new_units
from .xliff_widths import limits_of
from .xml import PARSER_OPTIONS, SPACE, add_after, clear_errors, local_name, plain_text


def read_xliff(path: Path, src_lang: str, tgt_lang: str) -> Iterator[Unit]:
    with open_unpacked(path) as stream:
        files = list(_parse(stream).iter("{*}file"))
    errors = []
    for file in files:
        try:
            step = -1 if is_reversed(src_lang, tgt_lang, *file_languages(file)) else 1
        except ValueError as error:
            errors.append(error)
            yield from (Unit(fault="other languages") for _ in find_segments(file))
            continue
        for segment in find_segments(file):
            source, target = (segment.text(segment.source), segment.text(segment.target))[::step]
            unit = Unit(segment.id, source, target, context=segment.context)
            if segment.is_prefilled:
                unit = unit._replace(fault="a copy of the source as target")
            elif source.strip() and target.strip() and (doubt := doubt_about(segment)):
                unit = unit._replace(fault=doubt, is_draft=True)
            yield unit
    if errors and len(errors) == len(files):
        raise errors[0]


class XliffDocument:
    """An XLIFF file to translate.

    With `existing`, the result is that earlier translation, plus the units that it lacks.
    """

    def __init__(
        self, path: Path, src_lang: str | None, tgt_lang: str | None, existing: Path | None = None
    ) -> None:
        self._data = path.read_bytes()
        self._root = _parse(BytesIO(self._data))
        self._changed_ids: list[str] = []
        if existing:
            with naming_errors(str(existing)):
                source, self._data = self._root, existing.read_bytes()
                self._root = _parse(BytesIO(self._data))
                self._changed_ids = add_new_units(source, self._root)
        files = list(self._root.iter("{*}file"))
        stated = file_languages(files[0]) if files else (None, None)
        self.src_lang, self.tgt_lang = src_lang or stated[0], tgt_lang or stated[1]
        for file in files:
            if (
                self.src_lang
                and self.tgt_lang
                and is_reversed(self.src_lang, self.tgt_lang, *file_languages(file))
            ):
                raise ValueError(f"It runs from {self.tgt_lang} to {self.src_lang}, not the other way.")
        self._gaps = [gap for file in files for gap in find_gaps(file)]
        self.sources = [text for _, content in self._gaps for text in content.texts]
        self.usages = [_usage(segment, content) for segment, content in self._gaps for _ in content.texts]

    def filled(self, targets: Sequence[Target]) -> Filled:
        remaining = iter(targets)
        warnings = [f"kept unit {name}, although its source has changed" for name in self._changed_ids]
        for unit, gaps in groupby(self._gaps, lambda gap: gap[0].unit):
            written: Written = []
            marks: dict[str | None, etree._Element] = {}
            for segment, content in gaps:
                own = list(islice(remaining, len(content.texts)))
                try:
                    content.write([target.text for target in own], _make_target(segment, marks))
                except ValueError as error:
                    warnings.append(f"left unit {segment.id} empty: {error}")
                else:
                    written.append((segment, _least_certain(own)))
            if written:
                for warning in _size_warnings(unit):
                    written[-1] = written[-1][0], written[-1][1].with_warning(warning)
                    warnings.append(f"in unit {unit.get('id', '')}, {warning}")
                mark_unit(unit, written)
                self._name_language(unit)
        return Filled(self._serialise(), warnings)

    def _name_language(self, unit: etree._Element) -> None:
        """Name the target language if the file does not, as a file with targets must."""
        owner, attribute = self._root, "trgLang"
        if local_name(unit) == "trans-unit":
            owner, attribute = next(unit.iterancestors("{*}file")), "target-language"
        if self.tgt_lang and not owner.get(attribute):
            owner.set(attribute, language_tag(self.tgt_lang))

    def _serialise(self) -> bytes:
        """The file's bytes, with the original's declaration, encoding and line ends.

        So a diff shows only the targets.
        """
        tree = self._root.getroottree()
        mark = byte_order_mark(self._data)
        encoding = BYTE_ORDER_MARKS.get(mark) or tree.docinfo.encoding
        original = self._data.removeprefix(mark).decode(encoding)
        declaration = re.findall(r"^(?:<\?xml\s[^>]*>\s*)?", original)[0]
        body = etree.tostring(tree, encoding="unicode").replace("\n", "\r\n" if "\r\n" in original else "\n")
        return mark + (declaration + body + original[len(original.rstrip()) :]).encode(
            encoding, "xmlcharrefreplace"
        )


def _parse(stream: IO[bytes]) -> etree._Element:
    with clear_errors():
        parser = etree.XMLParser(strip_cdata=False, **PARSER_OPTIONS)
        while chunk := stream.read(2**20):  # parse() would read on after an error
            parser.feed(chunk)
        root = parser.close()
    if local_name(root) != "xliff":
        raise ValueError(f"It is not XLIFF: its root element is <{local_name(root)}>.")
    return root


def _usage(segment: Segment, content: Content) -> Usage:
    """A segment's usage. A limit is for a whole unit, so it guides only a text that is all of one."""
    limits = limits_of(segment.unit) if segment.number is None and len(content.texts) == 1 else []
    widths = (limit.characters(content.texts[0]) for limit in limits)
    return Usage(segment.context, max_width=min(widths, default=None))


def _size_warnings(unit: etree._Element) -> Iterator[str]:
    for limit in limits_of(unit):
        source, target = (
            "".join(map(plain_text, unit.findall(f"{{*}}{side}") or unit.findall(f"*/{{*}}{side}")))
            for side in ("source", "target")
        )
        if warning := limit.warning(source, target):
            yield warning


def _least_certain(targets: list[Target]) -> Target:
    warnings = tuple(warning for target in targets for warning in target.warnings)
    return min(targets, key=lambda target: target.match or 0)._replace(warnings=warnings)


def _make_target(segment: Segment, marks: dict[str | None, etree._Element]) -> etree._Element:
    """The element to write into. `marks` keeps the segments of the unit's target from call to call."""
    if not marks:
        target = segment.holder.find("{*}target")
        model = list(segment.holder.iterchildren("{*}source", "{*}seg-source"))[-1]
        if target is None:
            target = add_after(model, "target")
        if space := model.get(SPACE):
            target.set(SPACE, space)
        if segment.mid is None:
            return target
        if not segment_marks(target):  # it takes the source's segments, emptied, and what stands between them
            target.text, target[:] = model.text, [copy.deepcopy(child) for child in model]
            for mark in segment_marks(target):
                mark.text, mark[:] = None, []
        marks |= marks_by_id(target)
    if segment.mid not in marks:
        raise ValueError("its target has other segments than its source")
    return marks[segment.mid]
