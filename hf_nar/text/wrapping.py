"""Joining lines that were wrapped in mid-sentence, and wrapping their translation in the same way."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

import regex

from .inflection import Inflection
from .languages import base_language
from .markup import find_markup, replace_spans

# Lines this long were cut at a margin, which the translation must keep too.
_MIN_FULL_LINE = 55
_MIN_WORDS = 3
_MAX_PARTICLE = 3
_BREAK = re.compile(r"(\r?\n)")
_ENDS_SENTENCE = regex.compile(r"""[\p{Sentence_Terminal}…]["'”’»)\]]*(?:</\w+>)*\s*$""", regex.REVERSE)
_MAY_GO_ON = regex.compile(r"""[\w,，、)"'”’»}%>`-] ?$""", regex.REVERSE)
# A list's item, an option, a heading, a "label: value" or a row of columns
_STARTS_ANEW = re.compile(r"\s*(?:[-+*•#>|=]|\w{1,2}[.)] |\S+: |\.\. |$)|.*(?:\w {2,}\S|\S\t)")
# A heading, a directive, or options whose description is on the next line
_STANDS_ALONE = re.compile(r"#|\.\. |\s*-[-\w](?!.*\S {2,}\S)")
_STARTS_SMALL = regex.compile(r"""\s*(?:[("'“‘]|<\w+>)?\p{Sentence_Break=Lower}""")
_HAS_CASE = regex.compile(r"[\p{Lu}\p{Sentence_Break=Lower}]")
_ENGLISH_PARTICLE = re.compile(
    "an?|the|of|to|in|on|at|by|for|from|with|into|and|or|but|as|than|that|if|is|are|was|were|be|has|have|not|"
    "my|y?our|his|her|its|their|when|because",
    re.IGNORECASE,
)
_WIDE = "\u3000-\u9fff\uff00-\uffef"
_UNSPACED = re.compile(f"[{_WIDE}]")
_UNBROKEN = re.compile(rf" *(?:[{_WIDE}][、。，！？：；）」』]*|[^ {_WIDE}]+)")
_KEPT_SPACE = "\ue001"


class Unwrapped:
    """A segment with each wrapped sentence on one line. A list of labels stays a list."""

    def __init__(self, source: str, words: Inflection, language: str) -> None:
        chunks = _BREAK.split(source)
        lines, breaks = chunks[::2], [*chunks[1::2], ""]
        joins = [join for block in _blocks(lines) for join in (*_joins(block, language), False)]
        ends = [number + 1 for number, join in enumerate(joins) if not join]
        self._paragraphs = [(lines[start:end], breaks[start]) for start, end in pairwise([0, *ends])]
        self.text = "".join(
            _joined(own, words) + breaks[end - 1]
            for (own, _), end in zip(self._paragraphs, ends, strict=True)
        )

    def restore(self, translation: str) -> str:
        chunks = _BREAK.split(translation)
        if len(chunks[::2]) != len(self._paragraphs):  # an entry's target has lines of its own
            return translation
        chunks[::2] = [
            line_break.join(_wrapped(text, lines)) if len(lines) > 1 else text
            for text, (lines, line_break) in zip(chunks[::2], self._paragraphs, strict=True)
        ]
        return "".join(chunks)


def _blocks(lines: list[str]) -> Iterator[list[str]]:
    """The runs of lines that nothing marks as apart."""
    starts = [
        number
        for number, (line, following) in enumerate(pairwise(lines), 1)
        if not _MAY_GO_ON.search(line)
        or _ENDS_SENTENCE.search(line)
        or _STARTS_ANEW.match(following)
        or _STANDS_ALONE.match(line)
        or (re.search(r"\w {2,}\S|\S\t", line) and len(_indent(following)) <= len(_indent(line)))
    ]
    return (lines[start:end] for start, end in pairwise([0, *starts, len(lines)]))


def _joins(block: list[str], language: str) -> Iterator[bool]:
    """For each break in a block, whether the sentence goes on after it."""
    is_closed = bool(_ENDS_SENTENCE.search(block[-1]))
    is_opened = not _STARTS_SMALL.match(block[0])
    has_phrases = all(" " in line.strip() for line in block[:-1])
    for line, following in pairwise(block):
        words, is_full = line.split(), len(line) >= _MIN_FULL_LINE
        is_phrase = len(words) >= _MIN_WORDS
        if line.rstrip().endswith(",") and len(words) <= _MIN_WORDS:  # a greeting
            yield False
        elif _STARTS_SMALL.match(following):
            is_prose = (is_opened and is_closed) or (is_phrase and has_phrases and (is_opened or is_closed))
            yield is_prose or is_full or (is_phrase and _is_particle(words[-1], language))
        elif not _HAS_CASE.search(line + following):
            yield is_closed and (len(words) > _MIN_WORDS or len(_UNSPACED.findall(line)) > 3 * _MIN_WORDS)
        else:
            is_cut = words[-1].endswith(",") or _is_particle(words[-1], language)
            yield is_closed and (is_full or (is_phrase and is_cut))


def _is_particle(word: str, language: str) -> bool:
    """Whether a word is one that hardly ends a label, such as an article."""
    if base_language(language) == "en":
        return bool(_ENGLISH_PARTICLE.fullmatch(word))
    return word.isalpha() and word.islower() and len(word) <= _MAX_PARTICLE


def _joined(lines: list[str], words: Inflection) -> str:
    joined = lines[0]
    for line in lines[1:]:
        joined, line = joined.rstrip(), line.lstrip()
        if hyphenated := re.search(r"([^\W\d_]{2,30})-$", joined[-31:]):
            is_one_word = words.is_known(hyphenated[1] + re.findall(r"^\w*", line)[0])
            joined = joined.removesuffix("-" * is_one_word) + line
        else:
            joined += " " * (not _UNSPACED.match(joined[-1])) + line
    return joined


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _wrapped(text: str, lines: list[str]) -> list[str]:
    """A text within the margin of `lines`, or in as many lines if they are short."""
    kept = [(span, span.text.replace(" ", _KEPT_SPACE)) for span in find_markup(text)]
    words, indent = _UNBROKEN.findall(replace_spans(text, kept)), _indent(lines[-1])

    def filled(width: int) -> list[str]:
        rows = words[:1] or [""]
        for word in words[1:]:
            # Wider gaps are padding, which a break would take away.
            if len(rows[-1]) + len(word) <= width or word.startswith("  "):
                rows[-1] += word
            else:
                rows.append(indent + word.lstrip(" "))
        return rows

    width = max(map(len, lines))
    if width < _MIN_FULL_LINE:
        width = bisect_left(range(len(text)), True, key=lambda width: len(filled(width)) <= len(lines))
    rows = [row.replace(_KEPT_SPACE, " ") for row in filled(width)]
    return [*rows[:-1], rows[-1] + text[len(text.rstrip(" ")) :]]
