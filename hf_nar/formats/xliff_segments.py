"""The segments of an XLIFF file, in versions 1.2 and 2.0 and in the Trados and memoQ dialects."""

from collections.abc import Iterator
from typing import NamedTuple

from lxml import etree

from .xliff_inline import Content, Scope, unwrapped, unwrapped_tokens
from .xml import SPACE, inherited, local_name, plain_text

TRADOS = "{http://sdl.com/FileTypes/SdlXliff/1.0}"
MEMOQ = "{MQXliff}"
UNITS = ("{*}trans-unit", "{*}unit")


class Segment(NamedTuple):
    """A segment of an XLIFF file, with the elements that hold it."""

    id: str
    unit: etree._Element
    holder: etree._Element  # the parent of <source> and <target>
    source: etree._Element
    target: etree._Element | None  # as the file was read
    mid: str | None  # set where the segment is one <mrk> of a segmented 1.2 unit
    number: int | None  # its place in the unit, if that has several
    trados_status: etree._Element | None

    @property
    def context(self) -> str:
        """The resource's key. An id that only counts, or that a tool made up, is none."""
        key = "" if self.mid or self.unit.get("id", "").isdecimal() else self.unit.get("id", "")
        return self.unit.get("resname") or self.unit.get("name") or key

    @property
    def is_prefilled(self) -> bool:
        """Whether the target is only a copy of the source that waits for a translation.

        Many tools export an untranslated segment with its source as the target.
        """
        is_waiting = self.mark("state") in ("new", "needs-translation", "initial")
        return is_waiting and plain_text(self.target).split() == plain_text(self.source).split() != []

    def mark(self, name: str) -> str:
        """An attribute of the target, which XLIFF 2.0 puts on the <segment>."""
        target = self.target
        if target is not None and self.mid is not None:
            target = next(target.iterancestors("{*}target"))
        return self.holder.get(name) or ("" if target is None else target.get(name, ""))

    def keeps_spaces(self, element: etree._Element) -> bool:
        return self.trados_status is not None or inherited(element, SPACE) == "preserve"

    def text(self, element: etree._Element | None) -> str:
        """Its source or its target, as a memory holds it."""
        text = plain_text(element)
        if "\n" not in text or self.keeps_spaces(element) or self.keeps_spaces(self.source):
            return text
        return unwrapped(text).strip()


def segment_marks(element: etree._Element) -> list[etree._Element]:
    return [mark for mark in element.iter("{*}mrk") if mark.get("mtype") == "seg"]


def marks_by_id(target: etree._Element | None) -> dict[str | None, etree._Element]:
    return {} if target is None else {mark.get("mid", ""): mark for mark in reversed(segment_marks(target))}


def find_segments(file: etree._Element) -> Iterator[Segment]:
    return (segment for unit in file.iter(*UNITS) for segment in _segments_of(unit))


def find_gaps(file: etree._Element) -> Iterator[tuple[Segment, Content]]:
    """The segments that wait for a translation, each with what it has to translate."""
    for unit in file.iter(*UNITS):
        gaps = {segment.source: segment for segment in _segments_of(unit) if _is_open(segment)}
        scope = Scope(inherited(unit, "translate") != "no")
        # In XLIFF 2.0, a span may start in a segment that is translated already, or between two.
        for source in unit.iterfind("*/{*}source") if gaps and local_name(unit) == "unit" else gaps:
            tokens = list(scope.tokens(source))
            if segment := gaps.get(source):
                if not segment.keeps_spaces(source):
                    tokens = unwrapped_tokens(tokens, strips=segment.number is None)
                if (content := Content(tokens, scope.unit_is_live)).texts:
                    yield segment, content


def file_languages(file: etree._Element) -> tuple[str | None, str | None]:
    root = file.getroottree().getroot()
    return file.get("source-language", root.get("srcLang")), file.get("target-language", root.get("trgLang"))


def _segments_of(unit: etree._Element) -> Iterator[Segment]:
    found = []
    for holder in [unit] if local_name(unit) == "trans-unit" else unit.findall("{*}segment"):
        segmented, target = holder.find("{*}seg-source"), holder.find("{*}target")
        marks = marks_by_id(target)
        is_whole = not marks and plain_text(target).strip()
        if segmented is not None and not is_whole and (sources := segment_marks(segmented)):
            found += [
                (holder, mark, marks.get(mid), mid) for mark in sources for mid in [mark.get("mid", "")]
            ]
        elif (source := holder.find("{*}source")) is not None:
            found.append((holder, source, target, None))
    statuses = {status.get("id"): status for status in unit.iterfind(f"{TRADOS}seg-defs/{TRADOS}seg")}
    for number, (holder, source, target, mid) in enumerate(found, 1):
        name, place = unit.get("id", ""), number if len(found) > 1 else None
        yield Segment(
            f"{name}#{place}" if place else name, unit, holder, source, target, mid, place, statuses.get(mid)
        )


def _is_open(segment: Segment) -> bool:
    status = segment.trados_status
    is_locked = segment.unit.get(f"{MEMOQ}locked") == "locked" or (
        status is not None and status.get("locked") == "true"
    )
    is_empty = segment.is_prefilled or not plain_text(segment.target).strip()
    return is_empty and not is_locked and bool(plain_text(segment.source).strip())
