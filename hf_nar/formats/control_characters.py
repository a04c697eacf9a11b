"""Reading an XML memory in spite of the control characters that real exports have and XML forbids."""

import codecs
import logging
import re
from pathlib import Path
from typing import IO

from .saved import BYTE_ORDER_MARKS, byte_order_mark
from .units import Unit

logger = logging.getLogger(__name__)

_MARK = "\ufdd0"  # a noncharacter, which XML allows and no text has
_REFERENCE = "&#xFDD0;"  # the same in every encoding
_CONTROL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f]"
    r"|&#(?:x0{0,8}(?i:[0-8bcef]|1[0-9a-f]|fff[ef]|d[89a-f][0-9a-f]{2})|0{0,8}(?:[0-8]|1[124-9]|2\d|3[01]));"
)
_CUT_REFERENCE = re.compile(r"&#?\w{0,13}\Z")
_UNMARKED_UTF_16 = {b"<\0": "utf-16-le", b"\0<": "utf-16-be"}


class ControlsMarked:
    """A stream of XML with a mark in place of each forbidden character, raw or as a reference."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._head, self._held = file, file.read(2), ""
        wide = BYTE_ORDER_MARKS.get(byte_order_mark(self._head)) or _UNMARKED_UTF_16.get(self._head)
        self._encoding = wide or "latin-1"  # which passes the bytes of any other encoding through
        self._decoder = codecs.getincrementaldecoder(self._encoding)()

    def read(self, size: int) -> bytes:
        data, self._head = self._head + self._file.read(size), b""
        text = self._held + self._decoder.decode(data)
        cut = _CUT_REFERENCE.search(text, len(text) - 16) if data else None
        self._held = cut[0] if cut else ""
        ready = _CONTROL.sub(_REFERENCE, text.removesuffix(self._held)).encode(self._encoding)
        return ready if ready or not data else self.read(size)  # nothing would mean the end


def unless_marked(unit: Unit, path: Path, number: int) -> Unit:
    """The unit at place `number` of its file, with a fault and a warning if it had a forbidden character."""
    text = f"{unit.source}{unit.target}{unit.context}"
    if _MARK not in text and _REFERENCE not in text:  # in CDATA, a reference stays as it is
        return unit
    logger.warning("%s: skipped unit %s, which has a control character.", path, unit.id or number)
    return Unit(fault="a control character that XML forbids")
