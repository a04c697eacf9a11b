"""Keeping each pair of tags around the translation of its own words.

A model translates better when it reads no tags, so they get their places afterwards. Theirs are the
words that lose most probability when the pair's words are blanked out of the source.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..retrieval.keys import KeyMaker
from ..text.entries import Entry
from ..text.flags import Flag, Kind
from ..text.markup import (
    Span,
    find_markup,
    is_closing,
    is_opening,
    replace_spans,
    tag_partners,
    without_spans,
)
from ..text.masking import Masked
from ..text.words import TERM_WORD
from .alignment import BLANK, token_margins, token_places

_MAX_PAIRS = 8  # each costs up to two rows in a pass of the model
_WORDS = re.compile(r"%?\w(?:.*\w)?")
# In nats
_MIN_WORD_GAIN = 0.5
_MIN_SURE_GAIN = 3.0
_EDGE_GAIN = 2.0
_RIVAL_WEIGHT = 0.7  # blanking a long stretch makes every word less likely
_MIN_SHARE_OF_BEST = 0.5


class _Pair(NamedTuple):
    """Two tags or masks, with only whole words and placeholders between them."""

    opening: Span
    closing: Span


class TagPlacer:
    """Moves the innermost pairs of tags in the translations of one piece."""

    def __init__(self, masked: Masked, scorer: KeyMaker) -> None:
        self._masked, self._scorer = masked, scorer
        tags = self._tags(masked.text)
        pairs = [pair for pair in map(_Pair._make, pairwise(tags)) if self._is_pair(pair, tags)]
        self._pairs = pairs if len(pairs) <= _MAX_PAIRS else []

    def without_pairs(self, text: str) -> str:
        """The source or a translation, without the tags that can be given a place afterwards."""
        marks = self._marks_in(text)
        return _tidied(without_spans(text, marks, " ")) if marks else text

    def place(self, translation: str) -> tuple[str, list[Flag]]:
        bare = self.without_pairs(translation) if self._pairs else ""
        words = self._words(bare)
        if not words or not (gains := self._gains(bare, words)):
            return translation, []
        barriers = {at for at, word in enumerate(words) if word.kind == "tag"}
        places, flags, was_written = {}, [], bool(self._marks_in(translation))
        # The surest pair chooses first.
        for pair, gain in sorted(gains.items(), key=lambda item: -item[1].max()):
            inside = self._masked.text[pair.opening.end : pair.closing.start]
            best = _best_run(gain, self._edge_gains(pair, bare, words), barriers, len(self._words(inside)))
            place = self._own_place(pair, translation)
            if not best:
                return translation, []
            if not place or barriers & set(place) or _is_better(gain, best, place):
                place, shown = best, bare[words[best[0]].start : words[best[-1]].end]
                message = f"put {self._masked.unmask(pair.opening.text)} around {shown!r}"
                if gain[best].max() < _MIN_SURE_GAIN:
                    flags.append(Flag(Kind.GUESSED_PLACE, f"{message}, which is a guess"))
                elif was_written:
                    flags.append(Flag(Kind.MENDED, message))
            places[pair] = _with_punctuation(
                bare, words[place[0]].start, words[place[-1]].end, inside.strip()
            )
            barriers |= set(place)
        return (self._tagged(bare, places), flags) if flags or not was_written else (translation, [])

    def _marks_in(self, text: str) -> list[Span]:
        marks = {tag.text for pair in self._pairs for tag in pair}
        return [tag for tag in self._tags(text) if tag.text in marks]

    def _tags(self, text: str) -> list[Span]:
        spans = find_markup(text, self._masked.tag_names)
        return [
            span._replace(kind="tag")
            for span in spans
            if span.kind == "tag" or self._masked.is_tag(span.text)
        ]

    def _is_pair(self, pair: _Pair, tags: Sequence[Span]) -> bool:
        text = self._masked.text
        opening, closing = (self._masked.unmask(tag.text) for tag in pair)
        inner = [span.text for span in find_markup(opening + closing, self._masked.tag_names)]
        is_balanced = (
            is_opening(opening) and is_closing(closing) and 2 * len(tag_partners(inner)) == len(inner)
        )
        is_unique = sum(tag.text in (pair.opening.text, pair.closing.text) for tag in tags) == 2
        is_in_word = re.search(rf"\w{re.escape(opening)}|{re.escape(closing)}\w", self._masked.source)
        has_words = any(map(str.isalpha, text[pair.opening.end : pair.closing.start]))
        return is_balanced and is_unique and has_words and not is_in_word

    def _words(self, text: str) -> list[Span]:
        """A text's words, with its markup among them."""
        tags = {tag.start: tag for tag in self._tags(text)}
        markup = [tags.get(span.start, span) for span in find_markup(text, self._masked.tag_names)]
        blanked = replace_spans(text, [(span, " " * len(span.text)) for span in markup])
        words = [Span("word", word.start(), word.end(), word[0]) for word in TERM_WORD.finditer(blanked)]
        return sorted(markup + words, key=lambda span: span.start)

    def _gains(self, bare: str, words: list[Span]) -> dict[_Pair, np.ndarray]:
        """For each pair, how much more each word depends on the pair's words than on any others."""
        text = self._masked.text
        edges = [
            0,
            *(edge for pair in self._pairs for tag in pair for edge in (tag.start, tag.end)),
            len(text),
        ]
        stretches = [
            Span("words", start + found.start(), start + found.end(), found[0])
            for start, end in zip(edges[::2], edges[1::2], strict=True)
            if (found := _WORDS.search(text[start:end]))
        ]
        sources = map(self._source_without, [None, *stretches])
        whole, *others = self._scorer.log_probs([Entry("", source, bare) for source in sources])
        by_token = [token_margins(whole, other) for other in others]
        if not all(map(len, by_token)):
            return {}
        places = token_places(self._scorer, bare, [(word.start, word.end) for word in words])
        margins = np.array([[row[first:last].sum() for first, last in places] for row in by_token])
        return {
            pair: margins[row] - _RIVAL_WEIGHT * np.delete(margins, row, 0).max(0, initial=0)
            for pair in self._pairs
            for row, stretch in enumerate(stretches)
            if pair.opening.end <= stretch.start < pair.closing.start
        }

    def _edge_gains(self, pair: _Pair, bare: str, words: list[Span]) -> list[tuple[float, float]]:
        """What each word gains as a pair's first and as its last, for an edge like the one in the source."""
        text = self._masked.text
        inner = self._words(text[pair.opening.end : pair.closing.start])
        is_first = not _WORDS.search(text[: pair.opening.start])
        following = (
            text[pair.opening.end + inner[-1].end : pair.closing.start] + text[pair.closing.end :]
        ).strip()
        # Before any other mark, a language may put a verb.
        stop = ":" if following.startswith(":") else None
        return [
            (
                _EDGE_GAIN * ((is_first and word is words[0]) + (word.text == inner[0].text)),
                _EDGE_GAIN * ((bare[word.end :].lstrip()[:1] == stop) + (word.text == inner[-1].text)),
            )
            for word in words
        ]

    def _source_without(self, stretch: Span | None) -> str:
        text = self._masked.text
        return self.without_pairs(without_spans(text, [stretch], BLANK) if stretch else text)

    def _own_place(self, pair: _Pair, translation: str) -> range:
        """The numbers of the words that the model put inside a pair."""
        marks = self._marks_in(translation)
        own = [tag for tag in marks if tag.text in (pair.opening.text, pair.closing.text)]
        if [tag.text for tag in own] != [pair.opening.text, pair.closing.text]:
            return range(0)
        words = [word for word in self._words(translation) if word not in marks]
        return range(*(sum(word.start < tag.start for word in words) for tag in own))

    def _tagged(self, bare: str, places: dict[_Pair, tuple[int, int]]) -> str:
        changes = []
        for (opening, closing), (start, end) in places.items():
            gap = " " * self._masked.is_tag(opening.text)  # a mask must not run into a digit
            tagged = (
                gap.join([opening.text, bare[start:end], closing.text]) + gap * bare[end : end + 1].isdigit()
            )
            changes.append((Span("words", start, end, ""), tagged))
        return replace_spans(bare, changes)


def _best_run(gains: np.ndarray, edges: list[tuple[float, float]], barriers: set[int], length: int) -> range:
    """The best run of words for a pair that has `length` words in the source."""
    runs = (
        range(start, end)
        for start in range(len(gains))
        for end in range(start + 1, min(start + 2 * length + 2, len(gains)) + 1)
        if barriers.isdisjoint(range(start, end))
    )
    return max(
        runs,
        key=lambda run: (gains[run] - _MIN_WORD_GAIN).sum() + edges[run[0]][0] + edges[run[-1]][1],
        default=range(0),
    )


def _is_better(gains: np.ndarray, run: range, own: range) -> bool:
    """Whether `run` has so much more of a pair's words that the model's own place must give way."""
    ours, theirs = (gains[one].clip(min=0).sum() for one in (own, run))
    return bool(ours < _MIN_SHARE_OF_BEST * theirs and theirs >= _MIN_SURE_GAIN)


def _with_punctuation(text: str, start: int, end: int, inside: str) -> tuple[int, int]:
    """A place that takes in the marks around it, if the source's pair has some at that edge."""
    while start and not (inside[0].isalnum() or text[start - 1].isalnum() or text[start - 1].isspace()):
        start -= 1
    while text[end:] and not inside[-1].isalnum() and (text[end] in inside[-2:] or text[end] in "“”»"):
        end += 1
    return start, end


def _tidied(text: str) -> str:
    """A text without the spaces that its tags left behind."""
    return re.sub(
        r"""(?<=[(\[„]) +| +(?=[.,)\]]|[;:!?](?:\s|$))|(?<=[\u3000-\u9fff]) +""", "", " ".join(text.split())
    )
