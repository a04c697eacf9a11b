"""Cutting a segment into the pieces that go to a model, and joining their translations."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .code import find_code
from .layout import find_layout
from .markup import Span, find_markup, replace_spans, split_wrapping_tags, tag_name, without_spans
from .sentences import split_sentences, split_to_fit
from .usage import PLAIN, Usage

MAX_SEGMENT_CHARACTERS = 100_000

_ATOM = "\ue000"  # holds the place of one span of markup, which is never cut
_LINE = re.compile(r"[^\n\r\t\v\f\x85\u2028\u2029]+")
# Given these alone, a model invents a sentence.
_NO_WORD = re.compile(r"[A-HJ-Za-z]|[:;=]['-]?[DPpOoS]+|[xX]D+|[oO0T][._]+[oO0T]|.?\\_\(.\)_/.?")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3000-\u9fff\uff00-\uffef]")


class Piece(NamedTuple):
    """A part of a segment, which goes to the model at once if it is `translatable`."""

    text: str
    translatable: bool
    tag_names: frozenset[str] = frozenset()  # of the whole segment, since a pair may span pieces
    usage: Usage = PLAIN  # the segment's, which chooses among entries with the same source
    is_padding: bool = False  # spaces that lead to a column


def check_length(text: str) -> None:
    if len(text) > MAX_SEGMENT_CHARACTERS:
        raise ValueError(
            f"The segment that starts {text[:30]!r} has {len(text):,} characters. "
            f"The limit is {MAX_SEGMENT_CHARACTERS:,}."
        )


def cut(
    segment: str, language: str, fits: Callable[[str], bool], is_known: Callable[[str], bool]
) -> list[Piece]:
    """Cut a segment into pieces: lines and their columns, then sentences, then clauses if need be.

    A line that `is_known` to the memory stays whole.
    """
    pieces, position = [], 0
    names = frozenset(tag_name(span.text) for span in find_markup(segment) if span.kind == "tag")
    for found in _LINE.finditer(segment):
        pieces.append(Piece(segment[position : found.start()], False))
        line, start, position = found[0], 0, found.end()
        for mark in [*find_layout(line), Span("mark", len(line), len(line), "")]:
            before, cell, after = split_wrapping_tags(line[start : mark.start])
            pieces.append(Piece(before, False))
            for sentence in _cut_line(cell, names, language, fits, is_known) if cell else ():
                opening, core, closing = _split_frame(sentence)
                pieces += [Piece(opening, False), Piece(core, _has_words(core, names), names)]
                pieces.append(Piece(closing, False))
            pieces += [Piece(after, False), Piece(mark.text, False, is_padding=mark.kind == "padding")]
            start = mark.end
    pieces.append(Piece(segment[position:], False))
    return [piece for piece in pieces if piece.text]


def join(pieces: list[Piece], translations: Iterator[str]) -> str:
    """Put `translations` in the places of the translatable pieces. Columns stay where they were."""
    joined, after_translation, overrun = "", False, 0
    for piece in pieces:
        text = next(translations) if piece.translatable else piece.text
        if piece.is_padding:
            text = " " * max(2, len(text) - overrun)
        overrun = overrun + len(text) - len(piece.text) if _LINE.fullmatch(piece.text) else 0
        # Chinese has no space between sentences, but its translation may need one.
        if piece.translatable and after_translation and not _UNSPACED.search(joined[-1:] + text[:1]):
            joined += " "
        joined += text
        after_translation = piece.translatable
    return joined


def _split_frame(sentence: str) -> tuple[str, str, str]:
    """Take off the tags, the white space and the emoji around a sentence."""
    opening, core, closing = split_wrapping_tags(sentence)
    emoji = [(span, " " * len(span.text)) for span in find_markup(core) if span.kind == "emoji"]
    blanked = replace_spans(core, emoji)
    start, end = len(blanked) - len(blanked.lstrip()), len(blanked.rstrip())
    if start >= end:
        return opening, core, closing
    return opening + core[:start], core[start:end], core[end:] + closing


def _has_words(text: str, tag_names: frozenset[str]) -> bool:
    rest = without_spans(text, find_markup(text, tag_names), " ")
    # A name may be a label with a slip in it, but an option or a path has nothing to translate.
    rest = without_spans(rest, [span for span in find_code(rest) if span.kind != "name"])
    return any(map(str.isalpha, rest)) and not _NO_WORD.fullmatch(text)


def _cut_line(
    line: str,
    tag_names: frozenset[str],
    language: str,
    fits: Callable[[str], bool],
    is_known: Callable[[str], bool],
) -> list[str]:
    spans = find_markup(line, tag_names)
    blanked = replace_spans(line, [(span, " " * len(span.text)) for span in spans])
    spans += [Span("atom", *found.span(), _ATOM) for found in re.finditer(_ATOM, blanked)]
    atoms = iter(span.text for span in sorted(spans, key=lambda span: span.start))
    outline = without_spans(line, spans, _ATOM)

    def outline_fits(text: str) -> bool:
        return fits(text.replace(_ATOM, " %10 "))

    sentences = split_sentences(outline, language)
    if len(sentences) > 1 and outline_fits(outline) and is_known(line):
        return [line]
    parts = [part for sentence in sentences for part in split_to_fit(sentence, outline_fits)]
    return [re.sub(_ATOM, lambda _: next(atoms), part) for part in parts]
