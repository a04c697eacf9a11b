"""A segment as plain sentences, which a model can read, and its translation in the segment's own form."""

from collections.abc import Callable, Iterable, Sequence

import regex

from .accelerators import MARKS, Label, mark_of
from .emphasis import Emphasis
from .entries import Entry
from .inflection import Inflection
from .wrapping import Unwrapped

# Soft hyphens, and spaces and joiners of no width. In other scripts these are part of the spelling.
_INVISIBLE = regex.compile(r"(?:[\xad\u200b-\u200d\u2060\ufeff]|&shy;|&#173;|<wbr ?/?>)+")
_LETTERS = r"[\p{Latin}\p{Cyrillic}\p{Greek}]++"
_BROKEN_WORD = regex.compile(rf"{_LETTERS}(?:{_INVISIBLE.pattern}{_LETTERS})*+")


class Plain:
    """A segment with whole words and whole sentences: no accelerator, no hidden breaks and no wrapping.

    `similar` gives the sources of a text's closest entries.
    """

    def __init__(
        self, source: str, words: Inflection, language: str, similar: Callable[[str], Sequence[str]]
    ) -> None:
        self._is_word = words.is_known
        self._forms: dict[str, list[str]] = {}  # of each word, in the order in which the source has them
        whole = _BROKEN_WORD.sub(self._joined, source) if _INVISIBLE.search(source) else source
        self._lines = Unwrapped(whole, words, language)
        self._label = Label(self._lines.text, self._is_word)
        self._emphasis = Emphasis(self._label.text, similar)
        self.text = self._emphasis.text

    def restore(self, translation: str, entries: Iterable[Entry] = ()) -> str:
        """The translation in the source's form. `entries` are those that it came from.

        Only a word that is still the same, such as a name, can have its hidden breaks back.
        """
        translation, marks = self._emphasis.restore(translation), ""
        if any(mark in translation for mark in MARKS):
            marks = "".join(mark_of(entry.source, self._is_word) for entry in entries)
        translation = self._lines.restore(self._label.restore(translation, marks))
        if not self._forms:
            return translation
        forms = {word: iter(some) for word, some in self._forms.items()}
        return _BROKEN_WORD.sub(lambda word: next(forms.get(word[0], iter(())), word[0]), translation)

    def restore_message(self, message: str) -> str:
        """A flag's message, with the source's own marks."""
        return self._emphasis.restore(message)

    def _joined(self, found: regex.Match[str]) -> str:
        word = _INVISIBLE.sub("", found[0])
        self._forms.setdefault(word, []).append(found[0])
        return word
