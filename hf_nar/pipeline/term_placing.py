"""Finding the words that a translation has in a term's place, and putting the term there."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..generation.pinning import refine_around
from ..retrieval.keys import KeyMaker
from ..text.code import find_code
from ..text.entries import Entry
from ..text.glossary import Term
from ..text.markup import find_markup
from ..text.term_checks import SourceTerms
from ..text.words import TERM_WORD
from .alignment import BLANK, Place, token_margins, token_places
from .term_steering import capitalised

_MIN_NEIGHBOUR_MARGIN = 2.0  # in nats
_WORDS_REFINED = 2  # before a term: an article and an adjective


class Gap(NamedTuple):
    """A translation that lacks a term."""

    found: SourceTerms
    term: Term
    translation: str

    @property
    def blanked_source(self) -> str:
        text = self.found.source
        for term, start, end in reversed(self.found.sightings):
            text = text[:start] + BLANK + text[end:] if term == self.term else text
        return text


def margins_of(scorer: KeyMaker, gaps: Sequence[Gap]) -> list[np.ndarray]:
    """What each token of a translation loses when its source's term is blanked out, in nats."""
    sources = [(gap, source) for gap in gaps for source in (gap.found.source, gap.blanked_source)]
    scores = scorer.log_probs([Entry("", source, gap.translation) for gap, source in sources])
    return list(map(token_margins, scores[::2], scores[1::2]))


def locate(scorer: KeyMaker, gaps: Sequence[Gap]) -> list[Place | None]:
    """Each translation's words that depend most on its term."""
    return [_place(scorer, *pair) for pair in zip(gaps, margins_of(scorer, gaps), strict=True)]


def put_in(scorer: KeyMaker, gap: Gap, place: Place) -> str:
    """The translation with the term in `place`. A parallel model then fits the words before it."""
    (start, end), text, target = place, gap.translation, gap.term.targets[0]
    text = text[:start] + (capitalised(target) if start == 0 and text[0].isupper() else target) + text[end:]
    return _refined(scorer, gap, text, start) if scorer.codec.family.is_parallel else text


def _place(scorer: KeyMaker, gap: Gap, margins: np.ndarray) -> Place | None:
    words = free_words(gap, gap.translation)
    if not words or not len(margins):
        return None
    by_word = [margins[first:last].sum() for first, last in token_places(scorer, gap.translation, words)]
    first = last = int(np.argmax(by_word))

    def gain(left: int, outer: int) -> float:
        is_neighbour = (
            0 <= left < len(words) - 1 and gap.translation[words[left][1] : words[left + 1][0]] in " -"
        )
        return by_word[outer] if is_neighbour else 0.0

    for _ in TERM_WORD.findall(gap.term.source)[1:]:
        before, after = gain(first - 1, first - 1), gain(last, last + 1)
        if max(before, after) >= _MIN_NEIGHBOUR_MARGIN:
            first, last = (first - 1, last) if before > after else (first, last + 1)
    return words[first][0], words[last][1]


def free_words(gap: Gap, text: str) -> list[Place]:
    """The words that are neither markup, nor code, nor numbers, nor terms."""
    taken = [(span.start, span.end) for span in (*find_markup(text), *find_code(text))]
    taken += gap.found.glossary.places(gap.found.targets, text)
    return [
        word.span()
        for word in TERM_WORD.finditer(text)
        if not any(map(str.isdigit, word[0])) and not any(start <= word.start() < end for start, end in taken)
    ]


def _refined(scorer: KeyMaker, gap: Gap, text: str, term_start: int) -> str:
    """Let the words before a term change their endings. Any other change would overrule a memory."""
    codec = scorer.codec
    words = [word for word in free_words(gap, text) if word[1] < term_start][-_WORDS_REFINED:]
    (source,), (tokens,) = codec.encode_sources([gap.found.source]), codec.encode_targets([text])
    if not words or len(tokens) > codec.max_tokens:
        return text
    for (start, end), (first, last) in reversed(
        list(zip(words, token_places(scorer, text, words), strict=True))
    ):
        if first < last:
            tokens = refine_around(scorer.model, source, tokens, last - 1)
            word = codec.decode_target(tokens[first:last])
            if word.isalpha() and _is_same_word(gap, word, text[start:end]):
                text = text[:start] + word + text[end:]
    return text


def _is_same_word(gap: Gap, first: str, second: str) -> bool:
    forms = gap.found.glossary.target_words.forms
    return first[0] == second[0] and not set(forms(first)).isdisjoint(forms(second))
