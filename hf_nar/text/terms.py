"""Finding a glossary's terms in a source, and in its translation."""

import hashlib
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from operator import add
from typing import NamedTuple

from .code import find_code
from .glossary import Term
from .inflection import Inflection
from .markup import find_markup
from .words import TERM_WORD

_MAX_ACRONYM = 4
# A shorter term is in many a word by chance, so it counts only at the edge of a compound.
_MIN_INNER_TERM = 5
_MIN_COMPOUND_PART = 3
# Between two words of a name such as user_name or config.yaml.
_JOINED_BEFORE, _JOINED_AFTER = (
    re.compile(r"(?<=\w_|[a-z\d]\.)[a-z\d]|(?<=\w_)"),
    re.compile(r"_\w|\.[a-z\d]"),
)
# "password-protected" has a term, and "close-on-reply-policy" is a name.
_CHAIN, _MAX_CHAINED_WORDS = re.compile(r"(?:-[a-z\d]+)+"), 1


class Word(NamedTuple):
    """A word of a text, with its place."""

    text: str
    start: int
    end: int
    gap: str  # the signs between it and the word before, other than spaces and hyphens


class Sighting(NamedTuple):
    """A term at one place in a source."""

    term: Term
    start: int
    end: int


class Glossary:
    """The terms of one pair of languages, indexed by their sources' words."""

    def __init__(self, terms: Iterable[Term], src_lang: str, tgt_lang: str) -> None:
        self.terms = tuple(terms)
        self.source_words, self.target_words = Inflection(src_lang), Inflection(tgt_lang)
        self._by_words: dict[tuple[str, ...], list[Term]] = {}
        for term in self.terms:
            for key in self._keys(_words(term.source)):
                self._by_words.setdefault(key, []).append(term)
        self._beginnings = {key[:end] for key in self._by_words for end in range(1, len(key) + 1)}

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(ascii(self.terms).encode()).hexdigest()

    def find(self, source: str, tag_names: Collection[str] = ()) -> list[Sighting]:
        """The terms of a source, in its order. Of two that overlap, the longer counts."""
        words = _words(source)
        found = [one for first in range(len(words)) for one in self._beginning_with(words, first)]
        if not found:
            return []
        taken = [(span.start, span.end) for span in (*find_markup(source, tag_names), *find_code(source))]
        kept = []
        for one in sorted(found, key=lambda one: one.start - one.end):
            if not _is_in_name(source, one) and all(
                end <= one.start or one.end <= start for start, end in taken
            ):
                taken.append((one.start, one.end))
                kept.append(one)
        return sorted(kept, key=lambda one: one.start)

    def places(self, targets: Sequence[str], translation: str) -> list[tuple[int, int]]:
        """Where a translation has any of `targets`: inflected, in a compound, or with its prefix apart."""
        words = _words(translation)
        found: dict[int, int] = {}
        for wanted in (one for target in targets for one in _spellings(_words(target), self.target_words)):
            for first in range(len(words) - len(wanted) + 1 if wanted else 0):
                run = words[first : first + len(wanted)]
                if all(map(self._is_form, run, wanted)) or (
                    len(wanted) == 1 and self._is_split_form(words[first:], wanted[0])
                ):
                    found.setdefault(run[0].start, run[-1].end)
            for left, right in pairwise(words) if len(wanted) == 1 else ():
                is_new = (
                    translation[left.end : right.start] == "-"
                    and not {left.start, right.start} & found.keys()
                )
                if is_new and self._is_form(left._replace(text=left.text + right.text.lower()), wanted[0]):
                    found[left.start] = right.end
        if not found:
            return []
        markup = find_markup(translation)
        return [one for one in sorted(found.items()) if not any(m.start <= one[0] < m.end for m in markup)]

    def forbidden_in(self, term: Term, allowed: Sequence[str], translation: str) -> list[str]:
        """The forbidden translations of a term that stand outside every `allowed` one."""
        right = self.places(allowed, translation) if term.forbidden else []
        return [
            wrong
            for wrong in term.forbidden
            for start, end in self.places([wrong], translation)
            if not any(
                first <= start and end <= last and self._outranks(allowed, wrong, translation[first:last])
                for first, last in right
            )
        ]

    def _keys(self, words: Sequence[Word]) -> set[tuple[str, ...]]:
        gaps = [word.gap if place else "" for place, word in enumerate(words)]
        return {tuple(map(add, gaps, forms)) for forms in _spellings(words, self.source_words)}

    def _outranks(self, allowed: Sequence[str], wrong: str, text: str) -> bool:
        """Whether text that has both an allowed term and a forbidden one stands for the allowed one."""
        return any(len(one) >= len(wrong) and self.places([one], text) for one in allowed)

    def _beginning_with(self, words: Sequence[Word], first: int) -> Iterator[Sighting]:
        keys: list[tuple[str, ...]] = [()]
        for last in range(first, len(words)):
            word = words[last]
            gap = word.gap if last > first else ""
            forms = self.source_words.forms(_clean(word.text))
            keys = [new for key in keys for form in forms if (new := (*key, gap + form)) in self._beginnings]
            if not keys:
                return
            written = [word.text for word in words[first : last + 1]]
            for key in keys:
                # Two terms may differ only in their capitals.
                terms = sorted(self._by_words.get(key, ()), key=lambda term: term.source.split() != written)
                if terms and not self._is_acronym_of_a_word(terms[0].source, written):
                    yield Sighting(terms[0], words[first].start, word.end)

    def _is_acronym_of_a_word(self, source: str, written: Sequence[str]) -> bool:
        """Whether a term such as IT or WHO has met the ordinary word."""
        is_acronym = source.isupper() and len(source) <= _MAX_ACRONYM and len(written) == 1
        return (
            is_acronym
            and not written[0].startswith(source)
            and self.source_words.is_known(written[0].lower())
        )

    def _is_form(self, word: Word, wanted: str) -> bool:
        forms = self.target_words.forms(_clean(word.text))
        if wanted in forms:
            return True
        if len(wanted) >= _MIN_INNER_TERM:
            return any(wanted in form for form in forms)
        return any(
            len(form) - len(wanted) >= _MIN_COMPOUND_PART
            and (form.startswith(wanted) or form.endswith(wanted))
            for form in forms
        )

    def _is_split_form(self, words: Sequence[Word], wanted: str) -> bool:
        """Whether the first word is a verb whose prefix ends its clause, as in "geben Sie es frei"."""
        prefixes = {
            wanted.removesuffix(form)
            for form in self.target_words.forms(_clean(words[0].text))
            if len(form) >= _MIN_INNER_TERM and wanted.endswith(form)
        }
        return bool(prefixes) and any(
            word.text in prefixes and (place == len(words) - 1 or words[place + 1].gap)
            for place, word in enumerate(words)
        )


def _is_in_name(source: str, one: Sighting) -> bool:
    if _JOINED_BEFORE.match(source, one.start) or _JOINED_AFTER.match(source, one.end):
        return True
    if source[: one.start].rpartition(" ")[2].count("/") + source[one.end :].partition(" ")[0].count("/") > 1:
        return True
    before, after = _CHAIN.match(source[: one.start][::-1]), _CHAIN.match(source, one.end)
    return sum(chain[0].count("-") for chain in (before, after) if chain) > _MAX_CHAINED_WORDS


def _words(text: str) -> list[Word]:
    words, end = [], 0
    for found in TERM_WORD.finditer(text):
        gap = re.sub(r"[\s\-‐‑]", "", text[end : found.start()]).replace("’", "'")
        words.append(Word(found[0], found.start(), end := found.end(), gap))
    return words


def _spellings(term: Sequence[Word], inflection: Inflection) -> list[tuple[str, ...]]:
    """A term's words. In a phrase they agree with one another, so its dictionary forms serve too.

    A lone word is taken as it is, or the term "setting" would be found in "set".
    """
    texts = [_clean(word.text) for word in term]
    spellings = [texts, map(inflection.lemma, texts)] if texts[1:] else [texts]
    return list(dict.fromkeys(tuple(map(str.casefold, one)) for one in spellings))


def _clean(word: str) -> str:
    return unicodedata.normalize("NFC", word).replace("\u00ad", "")
