"""Swapping a word for a term that ends alike, such as Passwort for Kennwort.

Such words are declined alike, so the word's ending stays, and the rest of the sentence with it.
"""

from collections.abc import Sequence
from os.path import commonprefix

import numpy as np

from ..retrieval.keys import KeyMaker
from ..text.words import TERM_WORD
from .alignment import Place, token_places
from .term_placing import Gap, free_words, margins_of
from .term_steering import capitalised

_MIN_SHARED_LETTERS = 4
_MIN_MARGIN = 3.0  # in nats


def swapped(scorer: KeyMaker, gaps: Sequence[Gap]) -> list[str | None]:
    """Each translation with its term swapped in, where the model shows that the word stands for it alone."""
    swaps = {gap: found for gap in gaps if (found := _swaps(gap))}
    texts = {}
    for (gap, by_place), margins in zip(swaps.items(), margins_of(scorer, list(swaps)), strict=True):
        if _stand_for_term(gap, token_places(scorer, gap.translation, list(by_place)), margins):
            texts[gap] = gap.translation
            for (start, end), word in reversed(by_place.items()):
                texts[gap] = texts[gap][:start] + word + texts[gap][end:]
    return [texts.get(gap) for gap in gaps]


def _stand_for_term(gap: Gap, words: Sequence[Place], margins: np.ndarray) -> bool:
    """Whether the words, given by their tokens, translate all of the term and nothing else."""
    if not len(margins):
        return False
    others = np.delete(margins, [token for word in words for token in range(*word)])
    is_spread = len(TERM_WORD.findall(gap.term.source)) > 1 and others.max(initial=0) >= _MIN_MARGIN
    # A compound whose first part does not depend on the term would lose that part.
    return margins[words[0][0]] >= _MIN_MARGIN and not is_spread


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
