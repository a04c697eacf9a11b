"""Restoring the characters that a model's vocabulary lacks."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from os.path import commonprefix
from typing import NamedTuple

from .flags import Flag, Kind

# Stands in decoded text for a token that the vocabulary cannot spell.
UNKNOWN = "\ufffd"

_CONTEXT = 6
_CONVINCING_CONTEXT = 4
_QUOTES = "`´‚„"
_ACCENTED = [c for c in map(chr, range(0xE0, 0x250)) if c.islower() and len(c.upper()) == 1]

Chooser = Callable[[list[str]], int]  # gives the place in the list of the likeliest translation


class _Sighting(NamedTuple):
    """Unspellable characters in some text, and what stands on either side of them."""

    characters: str
    before: str  # reversed
    after: str

    def agreement(self, before: str, after: str) -> int:
        return len(commonprefix([self.before, before])) + len(commonprefix([self.after, after]))


def is_symbol(character: str) -> bool:
    """Whether a character belongs in a translation as it is, unlike accented letters, quotes and hyphens."""
    category = unicodedata.category(character)
    is_language = category in ("Pi", "Pf", "Pd", "Mn", "Cf", "Cc") or character in _QUOTES + "¿¡"
    return not (is_language or character.isspace() or unicodedata.name(character, "").startswith("LATIN"))


def restore_compatibility_forms(translation: str, source: str) -> str:
    """Restore what tokenizers flatten: 10⁹ from 109, ™ from TM and … from three dots."""
    for word in dict.fromkeys(re.findall(r"\w+|\S", source)):
        plain = unicodedata.normalize("NFKC", word)
        if plain == unicodedata.normalize("NFC", word) or _is_wide(word) or not plain.strip():
            continue
        pattern = re.compile(
            r"(?<!\d)" * plain[0].isdigit() + re.escape(plain) + r"(?!\d)" * plain[-1].isdigit()
        )
        if not pattern.search(source):
            translation = pattern.sub(word, translation, count=source.count(word))
    return translation


def _is_wide(word: str) -> bool:
    return any(unicodedata.east_asian_width(character) in "FH" for character in word)


class Speller:
    """Fills in the unknowns of one source's translations."""

    def __init__(
        self, source: str, examples: Sequence[str], can_spell: Callable[[str], bool], choose: Chooser
    ) -> None:
        self._source, self._examples = source, examples
        self._can_spell, self._choose = can_spell, choose
        self._capitals: dict[str, str] = {}

    def restore(self, translation: str) -> tuple[str, list[Flag]]:
        """Take each unknown from the source or the examples, going by the text around it."""
        if UNKNOWN not in translation:
            return translation, []
        unplaced = self._sightings([self._source])
        known = self._sightings(self._examples) + unplaced
        flags = []
        done, *rests = re.split(f"{UNKNOWN}+", translation)
        for number, rest in enumerate(rests):
            before, after = f" {done}"[::-1][:_CONTEXT], rest[:_CONTEXT]
            best = max(unplaced + known, key=lambda seen: seen.agreement(before, after), default=None)
            word = re.findall(r"^\w*", rest)[0]
            if best and best.agreement(before, after) >= min(_CONVINCING_CONTEXT, 1 + len(word)):
                characters = best.characters
            elif len(unplaced) < len(rests) - number and (capital := self._capital(done, word)):
                best, characters = None, capital
                flags.append(Flag(Kind.GUESSED_CAPITAL, f"guessed the first letter of {capital}{word}"))
            elif unplaced:
                best, characters = unplaced[0], unplaced[0].characters
            else:
                characters, rest = "", rest.removeprefix(" " * done.endswith(" "))
                flags.append(Flag(Kind.LOST_CHARACTER, "left out a character that the model cannot spell"))
            if best in unplaced:
                unplaced.remove(best)
            done += characters + rest
        return done.strip(), flags

    def _sightings(self, texts: Iterable[str]) -> list[_Sighting]:
        sightings = []
        for text in texts:
            start = 0
            for spellable, run in groupby(
                text, lambda character: character.isspace() or self._can_spell(character)
            ):
                end = start + len(list(run))
                if not spellable:
                    before = f" {text[:start]}"[::-1][:_CONTEXT]
                    sightings.append(_Sighting(text[start:end], before, text[end : end + _CONTEXT]))
                start = end
        return sightings

    def _capital(self, text_before: str, rest_of_word: str) -> str:
        """The accented capital that is likeliest to start a word, if any.

        A vocabulary may have ä but not Ä, so the model is asked about the word in lower case.
        """
        if text_before[-1:].isalnum() or not rest_of_word[:1].islower():
            return ""
        if rest_of_word not in self._capitals:
            letters = [c for c in _ACCENTED if self._can_spell(c) and not self._can_spell(c.upper())]
            options = [text_before + letter + rest_of_word for letter in letters]
            self._capitals[rest_of_word] = letters[self._choose(options)].upper() if letters else ""
        return self._capitals[rest_of_word]
