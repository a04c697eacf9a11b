"""Opening a file to translate, whatever its format."""

from pathlib import Path

from .reading import naming_errors
from .registry import TEXT, formats_of
from .targets import Document


def open_document(path: Path, src_lang: str | None, tgt_lang: str | None) -> Document:
    """Open a file by its suffix. Languages that are not given are taken from the file, if it names them."""
    path.stat()  # first, because polib takes a missing path for a file's content
    with naming_errors(str(path)):
        for row in formats_of(path.suffix) or [TEXT]:
            if row.open_document:
                return row.open_document(path, src_lang, tgt_lang)
        raise ValueError("This format is read as a memory, and cannot be translated. Is this the --memory?")


def is_bilingual(path: Path) -> bool:
    """Whether a file keeps its sources beside the translations, so that it can be filled in place."""
    return any(row.is_bilingual for row in formats_of(path.suffix))
