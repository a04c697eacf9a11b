"""Swapping a word for a term that ends alike, such as Passwort for Kennwort.

Such words are declined alike, so the word's ending stays, and the rest of the sentence with it.
"""

from collections.abc import Sequence
from os.path import commonprefix

from ..retrieval.keys import KeyMaker
from ..text.words import TERM_WORD
from .term_placing import Gap, Place, free_words, margins_of, token_places
from .term_steering import capitalised

_MIN_SHARED_LETTERS = 4
_MIN_MARGIN = 3.0  # in nats


def swapped(scorer: KeyMaker, gaps: Sequence[Gap]) -> list[str | None]:
    """Each translation with its term swapped in, where the model shows that the word stands for it alone."""
    swaps = {gap: found for gap in gaps if (found := _swaps(gap))}
    texts = {}
    for (gap, by_place), margins in zip(swaps.items(), margins_of(scorer, list(swaps)), strict=True):
        # A compound whose first part does not depend on the term would lose that part.
        first = token_places(scorer, gap.translation, list(by_place))[0][0]
        if margins[first : first + 1].sum() >= _MIN_MARGIN:
            texts[gap] = gap.translation
            for (start, end), word in reversed(by_place.items()):
                texts[gap] = texts[gap][:start] + word + texts[gap][end:]
    return [texts.get(gap) for gap in gaps]


def _swaps(gap: Gap) -> dict[Place, str]:
    """The new words by their places, if there is one for each time that the source has the term."""
    words, target = gap.found.glossary.target_words, gap.term.targets[0]
    swaps, lemmas = {}, set()
    for start, end in free_words(gap, gap.translation) if TERM_WORD.fullmatch(target) else ():
        word = gap.translation[start:end]
        lemma = words.lemma(word)
        shared = len(commonprefix([lemma[::-1], target[::-1]]))
        new = target[: len(target) - shared] + word[len(lemma) - shared :]
        if shared >= _MIN_SHARED_LETTERS and gap.found.glossary.places([target], new):
            swaps[start, end] = capitalised(new) if start == 0 and word[0].isupper() else new
            lemmas.add(lemma)
    wanted = sum(one.term == gap.term for one in gap.found.sightings)
    return swaps if len(swaps) == wanted and len(lemmas) == 1 else {}
