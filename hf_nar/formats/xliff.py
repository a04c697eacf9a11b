"""XLIFF 1.2 and 2.0, with the Trados and memoQ dialects: as a memory, and as a file to fill in."""

import copy
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from lxml import etree

from .inline import TaggedText
from .language_tags import language_tag
from .reading import naming_errors, read_bytes
from .saved import BYTE_ORDER_MARKS, byte_order_mark
from .targets import Filled, Target
from .units import Unit, is_reversed
from .xliff_marks import mark_unit
from .xliff_segments import Segment, file_languages, find_segments, needs_translating, segment_marks
from .xliff_updates import add_new_units
from .xml import PARSER_OPTIONS, add_after, clear_errors, local_name, plain_text


def read_xliff(path: Path, src_lang: str, tgt_lang: str) -> Iterator[Unit]:
    files = list(_parse(read_bytes(path)).iter("{*}file"))
    errors = []
    for file in files:
        try:
            step = -1 if is_reversed(src_lang, tgt_lang, *file_languages(file)) else 1
        except ValueError as error:
            errors.append(error)
            yield from (Unit(fault="other languages") for _ in find_segments(file))
            continue
        for segment in find_segments(file):
            source, target = (plain_text(segment.source), plain_text(segment.target))[::step]
            yield Unit(
                segment.id, source, target, fault="a copy of the source as target" * segment.is_prefilled
            )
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
        self._root = _parse(self._data)
        self._changed_ids: list[str] = []
        if existing:
            with naming_errors(str(existing)):
                source, self._data = self._root, existing.read_bytes()
                self._root = _parse(self._data)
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
        self._empty = [
            (segment, TaggedText(segment.source))
            for file in files
            for segment in find_segments(file)
            if needs_translating(segment)
        ]
        self.sources = [tagged.text for _, tagged in self._empty]

    def filled(self, targets: Sequence[Target]) -> Filled:
        units = defaultdict(list)
        warnings = [f"kept unit {name}, although its source has changed" for name in self._changed_ids]
        for (segment, tagged), target in zip(self._empty, targets, strict=True):
            try:
                tagged.write(target.text, _make_target(segment))
            except ValueError as error:
                warnings.append(f"left unit {segment.id} empty: {error}")
            else:
                units[segment.unit].append((segment, target))
        for unit, written in units.items():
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


def _parse(data: bytes) -> etree._Element:
    with clear_errors():
        root = etree.fromstring(data, etree.XMLParser(strip_cdata=False, **PARSER_OPTIONS))
    if local_name(root) != "xliff":
        raise ValueError(f"It is not XLIFF: its root element is <{local_name(root)}>.")
    return root


def _make_target(segment: Segment) -> etree._Element:
    holder = segment.holder
    target = holder.find("{*}target")
    model = list(holder.iterchildren("{*}source", "{*}seg-source"))[-1]
    if target is None:
        target = add_after(model, "target")
    if segment.mid is None:
        return target
    if not segment_marks(target):  # it takes the source's segments, emptied, and what stands between them
        target.text, target[:] = model.text, [copy.deepcopy(child) for child in model]
        for mark in segment_marks(target):
            mark.text, mark[:] = None, []
    if segment.target is None:
        raise ValueError("its target has other segments than its source")
    return segment.target
