"""The segments of an XLIFF file, in versions 1.2 and 2.0 and in the Trados and memoQ dialects."""

from collections.abc import Iterator
from typing import NamedTuple

from lxml import etree

from .xml import local_name, plain_text

TRADOS = "{http://sdl.com/FileTypes/SdlXliff/1.0}"
MEMOQ = "{MQXliff}"
UNITS = ("{*}trans-unit", "{*}unit")


class Segment(NamedTuple):
    """A segment of an XLIFF file, with the elements that hold it."""

    id: str
    unit: etree._Element
    holder: etree._Element  # the parent of <source> and <target>
    source: etree._Element
    mid: str | None  # set where the segment is one <mrk> of a segmented 1.2 unit
    number: int | None  # its place in the unit, if that has several

    @property
    def target(self) -> etree._Element | None:
        target = self.holder.find("{*}target")
        if target is None or self.mid is None:
            return target
        return next((mark for mark in segment_marks(target) if mark.get("mid") == self.mid), None)

    @property
    def is_prefilled(self) -> bool:
        """Whether the target is only a copy of the source that waits for a translation.

        Many tools export an untranslated segment with its source as the target.
        """
        target = self.holder.find("{*}target")
        state = self.holder.get("state") or (None if target is None else target.get("state"))
        is_waiting = state in ("new", "needs-translation", "initial")
        return is_waiting and plain_text(self.target).strip() == plain_text(self.source).strip() != ""

    @property
    def trados_status(self) -> etree._Element | None:
        statuses = self.unit.iterfind(f"{TRADOS}seg-defs/{TRADOS}seg")
        return next((status for status in statuses if status.get("id") == self.mid), None)


def segment_marks(element: etree._Element) -> list[etree._Element]:
    return [mark for mark in element.iter("{*}mrk") if mark.get("mtype") == "seg"]


def find_segments(file: etree._Element) -> Iterator[Segment]:
    for unit in file.iter(*UNITS):
        found = []
        for holder in [unit] if local_name(unit) == "trans-unit" else unit.findall("{*}segment"):
            segmented, target = holder.find("{*}seg-source"), holder.find("{*}target")
            is_whole = target is not None and not segment_marks(target) and plain_text(target).strip()
            if segmented is not None and segment_marks(segmented) and not is_whole:
                found += [(holder, mark, mark.get("mid", "")) for mark in segment_marks(segmented)]
            elif (source := holder.find("{*}source")) is not None:
                found.append((holder, source, None))
        for number, (holder, source, mid) in enumerate(found, 1):
            suffix = f"#{number}" if len(found) > 1 else ""
            yield Segment(unit.get("id", "") + suffix, unit, holder, source, mid, number if suffix else None)


def needs_translating(segment: Segment) -> bool:
    settings = (element.get("translate") for element in (segment.unit, *segment.unit.iterancestors()))
    status = segment.trados_status
    is_locked = (
        next(filter(None, settings), "yes") == "no"
        or segment.unit.get(f"{MEMOQ}locked") == "locked"
        or (status is not None and status.get("locked") == "true")
    )
    is_empty = segment.is_prefilled or not plain_text(segment.target).strip()
    return is_empty and not is_locked and bool(plain_text(segment.source).strip())


def file_languages(file: etree._Element) -> tuple[str | None, str | None]:
    root = file.getroottree().getroot()
    return file.get("source-language", root.get("srcLang")), file.get("target-language", root.get("trgLang"))
