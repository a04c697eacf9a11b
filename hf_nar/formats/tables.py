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
from .rows import Row, split_rows, width, with_row_ends
from .units import Columns, Unit, find_columns, language_in, missing_languages, optional_fields

logger = logging.getLogger(__name__)

_SEPARATORS = "\t,;|"
_HEADER_SEARCH_ROWS = 20
_LONGEST_HEADER = 10_000


def read_csv(path: Path, src_lang: str, tgt_lang: str) -> Iterator[Unit]:
    return read_table(read_text(path), src_lang, tgt_lang, ",")


def read_tsv(path: Path, src_lang: str, tgt_lang: str) -> Iterator[Unit]:
    return read_table(read_text(path), src_lang, tgt_lang, "\t")


def read_table(text: str, src_lang: str, tgt_lang: str, usual_separator: str) -> Iterator[Unit]:
    text = with_row_ends(text)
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
                return _units(body, separator, columns)
    return _read_headerless(text, separators, src_lang, tgt_lang) if top_lines else iter(())


def _first_cells(line: str, separator: str) -> list[str]:
    return next(
        csv.reader([line[:_LONGEST_HEADER].replace("\r", " ")], delimiter=separator, skipinitialspace=True)
    )


def _units(text: str, separator: str, columns: Columns) -> Iterator[Unit]:
    (_, header), *body = split_rows(text, separator)
    names = [heading.strip().casefold() for heading in header]
    cuts = dict(_cuts_in_text(text, separator, body))
    for number, cells in body:
        if cells == header:  # files that were joined end to end
            continue
        if width(cells) > len(header):
            raise ValueError(
                f"Line {number} has {width(cells)} columns but the header has {len(header)}. "
                "Put quotes round text that holds the separator."
            )
        cells += [""] * (len(header) - len(cells))
        is_shifted = False
        if number in cuts:
            logger.warning(
                "Check line %d: %r may be one text, which needs quotes round it.",
                number,
                separator.join(cells[cuts[number] - 1 : cuts[number] + 1])[:80],
            )
            is_shifted = cuts[number] <= max(columns.source, columns.target) < width(cells) - 1
        yield Unit(
            None if columns.id is None else cells[columns.id],
            cells[columns.source],
            cells[columns.target],
            fault="cells that seem to be shifted" * is_shifted,
            **optional_fields(dict(zip(names, cells, strict=False))),
        )


def _cuts_in_text(text: str, separator: str, rows: list[Row]) -> Iterator[tuple[int, int]]:
    """The line and the next cell's place, wherever a comma seems to be part of a text.

    Such a comma has a space after it, unlike the others of its row or of most rows.
    """
    if separator not in ",;":
        return
    lines = text.split("\n")
    spaced = {
        number: places
        for number, cells in rows
        # Where the first cell starts with a space too, the texts themselves do.
        if not cells[0].startswith(" ")
        and (places := [n for n, cell in enumerate(cells) if re.match(r" +\S", cell)])
    }
    for number, cells in rows:
        unquoted = [n for n in spaced.get(number, ()) if separator + cells[n] in lines[number - 1]]
        if unquoted and (len(unquoted) < width(cells) - 1 or 2 * len(spaced) < len(rows)):
            yield number, unquoted[0]


def _read_headerless(text: str, separators: list[str], src_lang: str, tgt_lang: str) -> Iterator[Unit]:
    """Read a table that has no header.

    Two columns need no header; with more, or under other languages' names, any choice is a guess.
    """
    first_cells: list[str] = []
    errors = []
    for separator in sorted(separators, key=lambda separator: separator != "\t"):
        try:
            rows = split_rows(text, separator)
        except ValueError as error:
            if separator in text:
                errors.append(error)
            continue
        filled = [cells for _, cells in rows if width(cells) > 1]
        if not filled:
            continue
        first_cells = max(first_cells, filled[0], key=len)
        is_header = all(map(_names_a_language, filled[0][:2]))
        if not is_header and all(width(cells) == 2 for cells in filled) and 2 * len(filled) >= len(rows):
            logger.warning("No header row: reading column 1 as %s and column 2 as %s.", src_lang, tgt_lang)
            return (Unit(None, cells[0], "".join(cells[1:2])) for _, cells in rows)
    if errors and not any(map(_names_a_language, first_cells)):
        raise ValueError(f"It has no header row, and cannot be read as two columns. {errors[0]}")
    raise ValueError(
        missing_languages(src_lang, tgt_lang, first_cells or [text.strip().split("\n")[0]])
        + " A table needs a header row that names both languages, or exactly two columns."
    )


def _names_a_language(cell: str) -> bool:
    """Whether a heading names a language, as en, text_en and "English text" do."""
    return is_language(language_in(cell)) or ("_" in cell and any(map(is_language, cell.split("_"))))
