"""Opening a file to translate, whatever its format."""

from pathlib import Path

from .reading import naming_errors
from .registry import FORMATS, TEXT, Format, formats_of
from .targets import Document
from .unhandled import UNHANDLED


def document_format(path: Path, name: str | None = None) -> Format:
    """The format called `name`, or else the one that the file's suffix stands for."""
    if name:
        return named_format(name)
    rows = formats_of(path.suffix)
    if row := next((row for row in rows if row.open_document), None):
        return row
    if rows:
        raise ValueError(f"{path}: This format cannot be translated. Is this the --memory?")
    if kind := UNHANDLED.get(path.suffix.lower()):
        raise ValueError(
            f"{path}: By its name it is {kind}, which cannot be translated. If it is not, give --format."
        )
    return TEXT


def named_format(name: str) -> Format:
    rows = {row.name: row for row in FORMATS if row.open_document}
    by_suffix = {suffix[1:]: row for row in rows.values() for suffix in row.suffixes}
    if row := (by_suffix | rows).get(name.lower()):
        return row
    raise ValueError(f"Unknown format '{name}'. The formats are {', '.join(rows)}.")


def open_document(
    path: Path,
    src_lang: str | None,
    tgt_lang: str | None,
    format_name: str | None = None,
    existing: Path | None = None,
) -> Document:
    """Open a file to translate. Languages that are not given are taken from the file, if it names them.

    With `existing`, an earlier translation, only what that lacks is to be translated.
    """
    path.stat()  # a missing file is the first thing to say
    row = document_format(path, format_name)
    with naming_errors(str(path)):
        if existing is None and row.open_document:
            return row.open_document(path, src_lang, tgt_lang)
        if existing and row.open_update:
            return row.open_update(path, src_lang, tgt_lang, existing)
        raise ValueError(f"A {row.name} file has no keys, so its translation cannot be updated.")
