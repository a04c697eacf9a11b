"""What arranges the words of a line: its leading marks, its columns and a template's branches."""

import re
from collections.abc import Iterator
from itertools import pairwise

from .markup import Span, find_markup, is_statement, replace_spans

_LEADING_MARKS = re.compile(
    r"""\s*(?:>+\ (?=\D)|[-*+]\ \[[ xX]\]\ |\#{2,6}\ |\#\ (?![a-z\d])|\*\ |\.\.\ [\w:-]+::(?:\ |$)
    |:(?:param|type|raises?|returns?|rtype)(?:\ \w+)?:\ )*""",
    re.VERBOSE,
)
_OPTIONS = re.compile(r"\s*--?[\w?]")
_COMMAND = re.compile(r"\s*[a-z][a-z\d-]*")
_GAP = re.compile(r"(?<=\S) {2,}(?=\S)")
_BAR = re.compile(r" *(?<!\\)\| *")
_MIN_SURE_GAP = 3


def find_layout(line: str) -> list[Span]:
    """The stretches of a line that stay where they are. Only "padding" may change its width."""
    markup = find_markup(line)
    outline = replace_spans(line, [(span, "\0" * len(span.text)) for span in markup])
    if outline.strip()[:1] == outline.strip()[-1:] == "|":
        return [Span("mark", *bar.span(), bar[0]) for bar in _BAR.finditer(outline)]
    gaps = _column_gaps(outline)
    start = _first_column_end(outline, gaps)
    spans = [Span("mark", 0, start, line[:start]), *gaps, *_branches(line, markup)]
    return sorted((span for span in spans if span is spans[0] or span.start >= start), key=lambda s: s.start)


def _column_gaps(line: str) -> list[Span]:
    """The gaps between columns. Two spaces inside a sentence are a slip, and after one a habit."""
    gaps = [Span("padding", *gap.span(), gap[0]) for gap in _GAP.finditer(line)]
    if not gaps:
        return []
    first = line[: gaps[0].start]
    is_label = len(first.split()) == 1 and (first[0].isspace() or first[-1] == ":")
    has_columns = any(len(gap.text) >= _MIN_SURE_GAP for gap in gaps)
    if not (has_columns or is_label or _OPTIONS.match(line)):
        cells = re.split(" {2,}", line.strip())
        has_columns = len(cells) > 2 and all(cell[0].isupper() and cell.count(" ") < 2 for cell in cells)
        if not has_columns:
            return []
    return [gap for gap in gaps if len(gap.text) >= _MIN_SURE_GAP or line[gap.start - 1] not in ".!?,;"]


def _first_column_end(line: str, gaps: list[Span]) -> int:
    """Where the words start, after any marks, or after the options or the command that they describe."""
    if gaps:
        first, rest = line[: gaps[0].start], line[gaps[0].end :]
        is_described = len(gaps) == 1 and " " in rest.strip()
        if _OPTIONS.match(first) or (is_described and _COMMAND.fullmatch(first)):
            return gaps[0].start
    marks = _LEADING_MARKS.match(line)
    return marks.end() if marks else 0


def _branches(line: str, markup: list[Span]) -> Iterator[Span]:
    """A template's statements, if the texts between them stand alone and are not parts of one sentence."""
    statements = [span for span in markup if is_statement(span.text)]
    edges = [0, *(edge for span in statements for edge in (span.start, span.end)), len(line)]
    texts = [
        text for start, end in zip(edges[::2], edges[1::2], strict=True) if (text := line[start:end].strip())
    ]
    if all(first[-1] in ".!?:" or second[0].isupper() for first, second in pairwise(texts)):
        yield from statements
