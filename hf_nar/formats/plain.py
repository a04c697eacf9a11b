"""Plain text, with a segment on each line."""

import re
from collections.abc import Sequence
from pathlib import Path

from .reading import decode_text
from .targets import Filled, Target


class TextDocument:
    """Plain text to translate, with one segment on each line."""

    def __init__(self, data: bytes, src_lang: str | None, tgt_lang: str | None) -> None:
        self.src_lang, self.tgt_lang = src_lang, tgt_lang
        text = decode_text(data)
        self.sources = text.removesuffix("\n").split("\n") if text else []

    def filled(self, targets: Sequence[Target]) -> Filled:
        # A memory's target may hold a line break, which would shift every line after it.
        lines = (re.sub(r"\r\n?|\n", " ", target.text) + "\n" for target in targets)
        return Filled("".join(lines).encode())


def open_text(path: Path, src_lang: str | None, tgt_lang: str | None) -> TextDocument:
    return TextDocument(path.read_bytes(), src_lang, tgt_lang)
