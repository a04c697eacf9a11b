"""The limits that an XLIFF file sets on the size of a target."""

import re
from typing import NamedTuple

from lxml import etree

from ..text.usage import width, without_tags
from .xml import inherited

_SIZES = "{urn:oasis:names:tc:xliff:sizerestriction:2.0}"


class Limit(NamedTuple):
    """The most that a unit's target may measure."""

    size: int
    unit: str  # char, byte, or one that depends on a font, such as pixel

    def characters(self, source: str) -> int:
        """How many characters are likely to fit. Where only a font can tell, as many as the source has."""
        return self.size if self.unit in ("char", "byte") else width(source)

    def warning(self, source: str, target: str) -> str:
        size = len(without_tags(target).encode()) if self.unit == "byte" else width(target)
        if size <= self.characters(source):
            return ""
        if self.unit in ("char", "byte"):
            noun = "characters" if self.unit == "char" else "bytes"
            return f"it has {size} {noun}, and the limit is {self.size}"
        return f"it is longer than its source, and may not fit the limit of {self.size} ({self.unit})"


def limits_of(unit: etree._Element) -> list[Limit]:
    # XLIFF 1.2 makes pixels the default, but tools that give no unit mean characters.
    stated = [
        ("maxwidth", inherited(unit, "size-unit") or "char"),
        ("maxbytes", "byte"),
        (f"{_SIZES}sizeRestriction", "char"),
        (f"{_SIZES}storageRestriction", "byte"),
    ]
    return [
        Limit(int(found[1]), "char" if measure == "glyph" else measure)
        for name, measure in stated
        if (found := re.fullmatch(r"(?:\d+,)?(\d{1,9})", (inherited(unit, name) or "").strip()))
    ]
