"""Glossaries in CSV and TSV, as OmegaT, DeepL, Weblate and spreadsheets save them."""

import io
import logging
import re
from collections.abc import Iterator

import chardet

from ...text.languages import base_language, find_language, is_language, parse_code, parse_label
from ..language_tags import language_tag
from ..reading import decoded
from ..rows import Row, split_rows, width
from ..units import Columns, find_columns, missing_languages
from .pairs import Pair, without_remark
from .status import Status, is_yes_or_no, named_status, status_of

logger = logging.getLogger(__name__)

_SEPARATORS = "\t,;|"
_HEADER_SEARCH_ROWS = 20
_FIRST_TWO = Columns(None, 0, 1)
_TERM_IN_HEADING = re.compile(r"(?i)^terms?[\s_:-]*[(\[](.+)[)\]]$|^terms?[\s_:-]+(.+)|(.+?)[\s_-]+terms?$")


def read_table(data: bytes, src_lang: str, tgt_lang: str) -> Iterator[Pair]:
    encoding = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data) + 1)[
        "encoding"
    ]
    rows = _best_rows(io.StringIO(decoded(data, encoding or "utf-8"), newline=None).read())
    header, columns, body = _split_header(rows, src_lang, tgt_lang)
    if _has_language_columns(body):
        body = _in_languages(body, src_lang, tgt_lang)
    for line, cells in body:
        if header and width(cells) > len(header):
            raise ValueError(
                f"Line {line} has {width(cells)} columns but the header has {len(header)}. "
                "Put quotes round text that holds the separator."
            )
        yield from _row_pairs(cells + [""] * (max(len(header), 2) - len(cells)), header, columns)


def _best_rows(text: str) -> list[Row]:
    """The rows under the separator that the most lines have outside quotes."""
    lines = re.sub(r'"[^"\t\n]*"', "", text).split("\n")
    separator = max(_SEPARATORS, key=lambda mark: sum(mark in line for line in lines if line[:1] != "#"))
    rows = split_rows(text, separator)
    if rows and all(width(cells) < 2 and not _is_comment(cells) for _, cells in rows):
        raise ValueError("It has one column. Put a tab, a comma or a semicolon before each translation.")
    return rows


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#")


def _split_header(rows: list[Row], src_lang: str, tgt_lang: str) -> tuple[list[str], Columns, list[Row]]:
    """The header, which is empty if there is none, the places of the two sides, and the rows of terms."""
    body = [row for row in rows if not _is_comment(row[1])]
    has_languages = _has_language_columns(body)
    for line, header in rows[:_HEADER_SEARCH_ROWS]:
        if has_languages and _states_languages(header):
            return [], _FIRST_TWO, body
        headings = [_plain_heading(cell) for cell in header]
        if not _translates_a_language(header, src_lang, tgt_lang) and (
            columns := find_columns(headings, src_lang, tgt_lang)
        ):
            body = [row for row in body if row[0] > line and row[1] != header]
            _check_columns_have_terms(header, columns, body)
            return header, columns, body
    if first := next((cells for _, cells in body if width(cells) > 1), None):
        _check_is_no_header(first, src_lang, tgt_lang)
        logger.warning("The glossary has no header: reading column 1 as %s and 2 as %s.", src_lang, tgt_lang)
    return [], _FIRST_TWO, body


def _check_columns_have_terms(header: list[str], columns: Columns, body: list[Row]) -> None:
    """Refuse a table whose every row has the languages, since its first row only looks like a header."""
    place = slice(columns.source, columns.source + 1)
    if body and all(cells[place] == header[place] for _, cells in body):
        raise ValueError(
            f"Every row has {header[columns.source]!r} in column {place.stop}. "
            "Put the source and the target first, and their languages after them."
        )


def _translates_a_language(cells: list[str], src_lang: str, tgt_lang: str) -> bool:
    """Whether a row is a term such as "English, Englisch"."""
    if len(cells) < 2 or cells[0] == cells[1]:
        return False
    language = parse_label(cells[0], base_language(src_lang))
    return language is not None and language == parse_label(cells[1], base_language(tgt_lang))


def _check_is_no_header(cells: list[str], src_lang: str, tgt_lang: str) -> None:
    named = {base_language(language_tag(label)) for label in map(_plain_heading, cells) if is_language(label)}
    is_header = len(named) > 1 or named & {base_language(src_lang), base_language(tgt_lang)}
    if is_header and not _translates_a_language(cells, src_lang, tgt_lang):
        raise ValueError(f"{missing_languages(src_lang, tgt_lang, cells)} A header must name both languages.")


def _plain_heading(cell: str) -> str:
    """A heading without the word "term": Term [de], German term, Source term. Term alone is the source."""
    heading = _TERM_IN_HEADING.sub(lambda found: found[found.lastindex or 0], cell.strip())
    return "source" if heading.casefold() in ("term", "terms") else heading


def _states_languages(cells: list[str]) -> bool:
    """Whether a row has its two languages after its two terms, as in DeepL's exports."""
    return len(cells) >= 4 and all(parse_code(code) and is_language(code) for code in cells[2:4])


def _has_language_columns(body: list[Row]) -> bool:
    stated = [_states_languages(cells) for _, cells in body if width(cells) > 1]
    return 2 * sum(stated) > len(stated)


def _in_languages(body: list[Row], src_lang: str, tgt_lang: str) -> list[Row]:
    body = [row for row in body if width(row[1]) > 1]
    for line, cells in body:
        if not _states_languages(cells):
            raise ValueError(f"Line {line} lacks the two languages that other rows have in columns 3 and 4.")
    directions = dict.fromkeys((cells[2], cells[3]) for _, cells in body)
    wanted = [
        (source, target)
        for source, target in directions
        if base_language(source) == base_language(src_lang) and find_language(tgt_lang, [target])
    ]
    if not wanted:
        raise ValueError(missing_languages(src_lang, tgt_lang, map(" to ".join, directions)))
    return [(line, cells) for line, cells in body if (cells[2], cells[3]) in wanted]


def _row_pairs(cells: list[str], header: list[str], columns: Columns) -> Iterator[Pair]:
    source = without_remark(cells[columns.source])
    # Without a header, any cell after the two terms may hold a status.
    fields = [
        (header[place] if header else "status", cell)
        for place, cell in enumerate(cells[: len(header) or None])
        if place not in (columns.source, columns.target)
    ]
    forbidden = [
        Pair(source, target, Status.FORBIDDEN)
        for name, cell in fields
        if named_status(name) is Status.FORBIDDEN and not is_yes_or_no(cell)
        for target in _synonyms(cell, source)
    ]
    if cells[columns.target].strip() or not forbidden:
        status = status_of(fields)
        yield from (Pair(source, target, status) for target in _synonyms(cells[columns.target], source))
    yield from forbidden


def _synonyms(cell: str, source: str) -> list[str]:
    """The terms of a cell, which ; or | divides unless the source has one too, or it ends an entity."""
    is_one = re.search("[;|]", source) or re.search(r"&#?\w+;", cell)
    parts = [cell] if is_one else re.split("[;|]", without_remark(cell))
    return [without_remark(part) for part in parts if part.strip()] or [""]
