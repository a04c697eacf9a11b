"""Files to translate: plain text, PO and XLIFF."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from .files import MEMORY_ONLY_SUFFIXES, XLIFF_SUFFIXES
from .po import PoDocument
from .reading import decode_text, naming_errors
from .xliff import XliffDocument

_PO_SUFFIXES = (".po", ".pot")
# These keep their sources beside the translations.
FILLED_SUFFIXES = (*_PO_SUFFIXES, *XLIFF_SUFFIXES)


class Document(Protocol):
    sources: list[str]  # the segments that need a translation

    @property
    def src_lang(self) -> str | None: ...

    @property
    def tgt_lang(self) -> str | None: ...

    def filled(self, translations: Sequence[str]) -> bytes: ...


class TextDocument:
    def __init__(self, data: bytes, src_lang: str | None, tgt_lang: str | None) -> None:
        self.src_lang, self.tgt_lang = src_lang, tgt_lang
        text = decode_text(data)
        self.sources = text.removesuffix("\n").split("\n") if text else []

    def filled(self, translations: Sequence[str]) -> bytes:
        # A memory's target may hold a line break, which would shift every line after it.
        return "".join(text.replace("\r", "").replace("\n", " ") + "\n" for text in translations).encode()


def open_document(path: Path, src_lang: str | None, tgt_lang: str | None) -> Document:
    """Languages that are not given are taken from the file, if it names them."""
    suffix = path.suffix.lower()
    data = path.read_bytes()  # first, because polib takes a missing path for a file's content
    with naming_errors(str(path)):
        if suffix in _PO_SUFFIXES:
            return PoDocument(path, src_lang, tgt_lang)
        if suffix in XLIFF_SUFFIXES:
            return XliffDocument(data, src_lang, tgt_lang)
        if suffix in MEMORY_ONLY_SUFFIXES:
            raise ValueError("Only plain text, PO and XLIFF can be translated. Is this the --memory?")
        return TextDocument(data, src_lang, tgt_lang)
