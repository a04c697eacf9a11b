"""The text of a CSV or TSV file as rows of cells."""

import csv
import io
import re
from itertools import chain

from ..text.segments import MAX_SEGMENT_CHARACTERS

_QUOTED_TSV_CELL = re.compile(r'(?<![^\t\n])"((?:[^"]|"")*+)"(?![^\t\n])')
_OPENED_TSV_CELL = re.compile(r'(?<![^\t\n])"[^\t]*')  # it may have a stray quote inside

Row = tuple[int, list[str]]  # the line number and the cells


def width(cells: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)


def with_row_ends(text: str) -> str:
    """The text with a line feed after each row.

    Excel on a Mac ends a row with a carriage return, and has line feeds only inside quoted cells.
    """
    if "\r" in text and "\n" not in re.sub(r'"[^"]*"', "", text).rstrip("\n"):
        return text.replace("\r", "\n")
    return text


def split_rows(text: str, separator: str) -> list[Row]:
    """The rows that are not empty. A carriage return is part of its cell."""
    is_quoted = separator != "\t" or _is_quoted_tsv(text)
    reader = csv.reader(
        io.StringIO(text.replace("\r", "\0")),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        # A header typed as "en, de" shows that the spaces belong to the separator.
        skipinitialspace=f"{separator} " in text.lstrip().partition("\n")[0] and separator != "\t",
        strict=True,
    )
    rows: list[Row] = []
    line, has_returns = 1, "\r" in text
    try:
        for cells in reader:
            cells = [cell.replace("\0", "\r") for cell in cells] if has_returns else cells
            if width(cells):
                rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        if "limit" not in str(error):
            raise ValueError(f"The row at line {line} has unbalanced quotes ({error}).") from error
        raise ValueError(
            f"The row at line {line} has a cell past the limit of {MAX_SEGMENT_CHARACTERS:,} characters"
            + (", or unbalanced quotes." if reader.line_num > line else ".")
        ) from error
    return rows


def _is_quoted_tsv(text: str) -> bool:
    """Whether the quotes of a TSV file enclose cells.

    Spreadsheets quote TSV cells as in CSV, whereas in corpus files a quote is part of the text.
    """
    if '"' not in text or _has_half_rows(text):
        return True
    cells, unquoted_text = _QUOTED_TSV_CELL.findall(text), _QUOTED_TSV_CELL.sub("", text)
    if '"' in unquoted_text or any("\n" in cell for cell in cells):
        return False
    all_text_is_quoted = not re.search(r"[^\d\s]", unquoted_text)
    return all_text_is_quoted or all(re.search(r'[",;\t]', cell) for cell in cells)


def _has_half_rows(text: str) -> bool:
    """Whether quotes enclose several lines that are not all whole rows."""
    tabs = max(text.lstrip("\n").partition("\n")[0].count("\t"), 1)
    for found in chain(_QUOTED_TSV_CELL.finditer(text), _OPENED_TSV_CELL.finditer(text)):
        if re.search(r'\n.*"$', found[0], re.MULTILINE):
            end = text.find("\n", found.end())
            lines = text[text.rfind("\n", 0, found.start()) + 1 : end if end > 0 else None].split("\n")
            if any(line.count("\t") < tabs for line in lines if line):
                return True
    return False
