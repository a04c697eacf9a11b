"""From a word as it stands in a text to the forms that a glossary may list it in."""

from functools import lru_cache
from itertools import product

import simplemma
from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

from .languages import base_language

# For a word that no dictionary knows, in letters.
_MAX_ENDING = 2
_MIN_STEM = 4
# Korean writes a syllable as one letter, and joins its particles to a noun.
_MIN_HANGUL_STEM = 2
_MAX_ALPHABET = 48


class Inflection:
    """The endings of one language's words."""

    def __init__(self, language: str) -> None:
        code = base_language(language)
        self._code = code if code in SUPPORTED_LANGUAGES else None
        self.forms = lru_cache(maxsize=2**16)(self._forms)

    def is_known(self, word: str) -> bool:
        return self._code is not None and simplemma.is_known(word, self._code)

    def lemma(self, word: str) -> str:
        return simplemma.lemmatize(word, self._code) if self._code else word

    def endings(self, word: str, letters: str) -> list[str]:
        """The short endings, spelt with any of `letters`, that the dictionary has for a word."""
        alphabet = sorted(set(filter(str.isalpha, letters.lower())))[:_MAX_ALPHABET]
        spelt = ("".join(one) for size in range(_MAX_ENDING) for one in product(alphabet, repeat=size + 1))
        return [
            one for one in spelt if self.is_known(word + one) and word.casefold() in self.forms(word + one)
        ]

    def _forms(self, word: str) -> tuple[str, ...]:
        """The word itself, and then what its dictionary form may be, all in lower case."""
        forms = [word, self.lemma(word), self.lemma(word.lower())]
        if word.isalpha() and not self.is_known(word):
            min_stem = _MIN_HANGUL_STEM if "가" <= word[-1] <= "힣" else _MIN_STEM
            forms += [word[:-cut] for cut in range(1, _MAX_ENDING + 1) if len(word) - cut >= min_stem]
        return tuple(dict.fromkeys(form.casefold() for form in forms))
