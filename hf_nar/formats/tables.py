"""CSV and TSV memories, as programs and spreadsheets save them."""

import csv
import io
import logging
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ..text.languages import is_language, parse_code
from .reading import read_text
from .units import Columns, Unit, find_columns, missing_languages

logger = logging.getLogger(__name__)

_SEPARATORS = "\t,;|"
_HEADER_SEARCH_ROWS = 20
_LONGEST_HEADER = 10_000

Row = tuple[int, list[str]]  # the line number and the cells


def read_csv(path: Path, src_lang: str, tgt_lang: str) -> Iterator[Unit]:
    return read_table(read_text(path), src_lang, tgt_lang, ",")


def read_tsv(path: Path, src_lang: str, tgt_lang: str) -> Iterator[Unit]:
    return read_table(read_text(path), src_lang, tgt_lang, "\t")


def read_table(text: str, src_lang: str, tgt_lang: str, usual_separator: str) -> Iterator[Unit]:
    separators = sorted(_SEPARATORS, key=lambda separator: separator != usual_separator)
    top_lines = list(islice((line for line in io.StringIO(text) if line.strip()), _HEADER_SEARCH_ROWS))
    for separator in separators:
        top_rows = [_first_cells(line, separator) for line in top_lines]
        for place, header in enumerate(top_rows):
            # Under rows of its own width, "English, Deutsch" is a pair like any other, and en, de is not.
            is_data = place > 0 and all(width(row) == width(header) == 2 for row in top_rows[:place])
            if is_data and not all(map(parse_code, header[:2])):
                continue
            if columns := find_columns(header, src_lang, tgt_lang):
                if passed_over := sum(width(row) > 1 for row in top_rows[:place]):
                    logger.warning(
                        "Ignored %d rows above the header %r.", passed_over, top_lines[place].strip()
                    )
                header_start = ("\n" + text).index("\n" + top_lines[place])
                # Blank out what is above the header, so that line numbers stay true.
                body = "\n" * text.count("\n", 0, header_start) + text[header_start:]
                return _units(split_rows(body, separator), columns)
    return _read_headerless(text, separators, src_lang, tgt_lang) if top_lines else iter(())


def _first_cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True))


def _units(rows: list[Row], columns: Columns) -> Iterator[Unit]:
    (_, header), *body = rows
    for number, cells in body:
        if cells == header:  # files that were joined end to end
            continue
        if width(cells) > len(header):
            raise ValueError(
                f"Line {number} has {width(cells)} columns but the header has {len(header)}. "
                "Put quotes round text that holds the separator."
            )
        cells += [""] * (len(header) - len(cells))
        yield Unit(
            None if columns.id is None else cells[columns.id], cells[columns.source], cells[columns.target]
        )


def _read_headerless(text: str, separators: list[str], src_lang: str, tgt_lang: str) -> Iterator[Unit]:
    """Read a table that has no header.

    Two columns need no header; with more, or under other languages' names, any choice is a guess.
    """
    first_cells: list[str] = []
    for separator in sorted(separators, key=lambda separator: separator != "\t"):
        try:
            rows = split_rows(text, separator)
        except ValueError:
            continue
        filled = [cells for _, cells in rows if width(cells) > 1]
        if not filled:
            continue
        first_cells = max(first_cells, filled[0], key=len)
        is_header = all(map(_names_a_language, filled[0][:2]))
        if not is_header and all(width(cells) == 2 for cells in filled) and 2 * len(filled) >= len(rows):
            logger.warning("No header row: reading column 1 as %s and column 2 as %s.", src_lang, tgt_lang)
            return (Unit(None, cells[0], "".join(cells[1:2])) for _, cells in rows)
    raise ValueError(
        missing_languages(src_lang, tgt_lang, first_cells or [text.strip().split("\n")[0]])
        + " A table needs a header row that names both languages, or exactly two columns."
    )


def _names_a_language(cell: str) -> bool:
    """Whether a heading names a language, as en and text_en do."""
    return is_language(cell) or ("_" in cell and any(map(is_language, cell.split("_"))))


def width(cells: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)


def split_rows(text: str, separator: str) -> list[Row]:
    literal_quotes = separator == "\t" and not _is_quoted_tsv(text)
    reader = csv.reader(
        io.StringIO(text),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if literal_quotes else csv.QUOTE_MINIMAL,
        # A header typed as "en, de" shows that the spaces belong to the separator.
        skipinitialspace=f"{separator} " in text.lstrip().partition("\n")[0] and separator != "\t",
        strict=True,
    )
    rows: list[Row] = []
    line = 1
    try:
        for cells in reader:
            if width(cells):
                rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"The row at line {line} has unbalanced quotes or is too long ({error}).") from error
    return rows


def _is_quoted_tsv(text: str) -> bool:
    """Whether the quotes of a TSV file enclose cells.

    Spreadsheets quote TSV cells as in CSV, whereas in corpus files a quote is part of the text.
    """
    quoted_cell = re.compile(r'(?<![^\t\n])"((?:[^"]|"")*+)"(?![^\t\n])')
    unquoted_text = quoted_cell.sub("", text)
    if '"' in unquoted_text:
        return False
    all_text_is_quoted = not re.search(r"[^\d\s]", unquoted_text)
    return all_text_is_quoted or all(re.search(r'[",;\t\n]', cell) for cell in quoted_cell.findall(text))
