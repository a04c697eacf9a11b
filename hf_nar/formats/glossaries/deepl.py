"""The entries of a glossary as DeepL's API carries them: one string of TSV or CSV."""

from collections.abc import Iterator

from ...text.glossary import Term
from ..rows import split_rows
from .pairs import Pair, gather


def read_deepl_entries(entries: str, entries_format: str = "tsv") -> list[Term]:
    """The terms of the entries. There is no header and no comment, and a repeated source adds a synonym."""
    terms, _ = gather(_pairs(entries.removeprefix("\ufeff").replace("\r\n", "\n"), entries_format))
    if not terms:
        raise ValueError("The glossary has no entries.")
    return terms


def _pairs(entries: str, entries_format: str) -> Iterator[Pair]:
    if entries_format == "csv":
        rows = split_rows(entries.replace("\r", "\n"), ",")
    elif entries_format == "tsv":
        rows = [(line, text.split("\t")) for line, text in enumerate(entries.split("\n"), 1) if text.strip()]
    else:
        raise ValueError(f"The entries' format is 'tsv' or 'csv', not {entries_format!r}.")
    for line, cells in rows:
        # DeepL's own CSV adds the two languages.
        if len(cells) not in ((2, 4) if entries_format == "csv" else (2,)) or not all(
            map(str.strip, cells[:2])
        ):
            raise ValueError(f"Line {line} of the entries is not a source term and a target term.")
        yield Pair(cells[0], cells[1])
