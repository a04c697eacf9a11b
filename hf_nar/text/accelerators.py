"""The mark that gives a label its keyboard shortcut: _Save, E&xit, ~Help, 保存(_S) and <u>O</u>pen."""

import re
from collections.abc import Callable, Iterator

import regex

from .code import find_code
from .markup import Span, find_markup, replace_spans, without_spans

MARKS = "_&~"

_MAX_LABEL_LENGTH = 120
_MAX_LENGTH_LOOKED_UP = 30  # a longer label has words enough to be found as a near match
_MAX_ACRONYM = 4
_MIN_WORD = 3
_MARKED_WORD = re.compile(
    r"""(?<![^\s(\[/>-])(?P<before>[^\W\d_]*+)(?P<mark>[_&~])(?P<after>[^\W_]++)(?![\w;=@(]|\.\w)"""
)
# A script without an alphabet gets its key in brackets.
_APPENDED = re.compile(r" ?\((?P<mark>[_&~])(?P<key>[A-Za-z0-9])\)")
_TAGGED_LETTER = re.compile(
    r"(?P<opening><(?!su[bp])(\w+)[^<>]{0,200}>)(?P<key>[A-Za-zÀ-ӿ])(?P<closing></\2>)"
)
_KEY = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{Hebrew}\p{Arabic}\p{Armenian}\p{Georgian}]")
_LABEL_END = re.compile(r"(?:\.\.\.|[…:：])?\s*$")


class Label:
    """A segment without its accelerator, which then gets a place in the translation."""

    def __init__(self, source: str, is_word: Callable[[str], bool]) -> None:
        self.text, self._key, self._opening, self._closing = source, "", "", ""
        self._source = source
        if found := _appended(source):
            self._opening, self._key = found["mark"], found["key"]
            self.text = source[: found.start()] + source[found.end() :]
        elif found := _marked_word(source, is_word):
            self._opening, self._key = found["mark"], found["after"][0]
            self.text = source[: found.start("mark")] + source[found.end("mark") :]
            # In such a label, a doubled mark is the sign itself.
            self.text = self.text.replace("&&", "&") if self._opening == "&" else self.text
        elif found := _tagged_letter(source):
            self._opening, self._key, self._closing = found.group("opening", "key", "closing")
            self.text = source[: found.start()] + self._key + source[found.end() :]

    def restore(self, translation: str, lent_marks: str = "") -> str:
        """The translation with one accelerator if the source has one, and otherwise with none.

        `lent_marks` are those of the entries that it came from. A key that their translator chose is kept.
        """
        if translation == self.text:
            return self._source
        translation, key, place = self._unmarked(
            translation, lent_marks + self._opening * (not self._closing)
        )
        if not self._key:
            return translation
        place = self._place(translation) if place is None and not key else place
        if place is None:
            end = len(_LABEL_END.sub("", translation, count=1))
            before, key, after = translation[:end] + "(", key or self._key.upper(), ")" + translation[end:]
        else:
            before, key, after = translation[:place], translation[place], translation[place + 1 :]
        if self._opening == "&":
            before, after = (re.sub(r"&&?(?!#?\w+;)", "&&", text) for text in (before, after))
        return before + self._opening + key + self._closing + after

    def _unmarked(self, translation: str, marks: str) -> tuple[str, str, int | None]:
        """A translation without accelerators, the key that it had in brackets, and the place of any other."""
        if not marks:
            return translation, "", None
        if (found := _APPENDED.search(translation)) and found["mark"] in marks:
            return self._unmarked(translation.replace(found[0], ""), marks)[0], found["key"], None
        ours = {word for word in re.findall(r"[\w&~]+", self.text) if word[1:] and re.search("[_&~]", word)}
        kept = find_markup(translation)
        kept += [Span("word", *one.span(), word) for word in ours for one in re.finditer(word, translation)]
        strays = [
            Span("mark", *one.span(), one[0])
            for one in re.finditer(r"(?<!&)&(?=\w)|[_~]", translation)
            if one[0] in marks
            and not any(span.start <= one.start() < span.end for span in kept)
            and (translation[one.end() : one.end() + 1].isalnum() or one[0] not in self.text)
        ]
        plain = without_spans(translation, strays)
        is_placed = strays and plain[strays[0].start : strays[0].start + 1].isalnum()
        return plain, "", strays[0].start if is_placed else None

    def _place(self, translation: str) -> int | None:
        """The source's own letter, by choice at the start of a word, or else the first with no accent."""
        text = replace_spans(translation, [(span, " " * len(span.text)) for span in find_markup(translation)])
        places = [at for at, letter in enumerate(text) if _KEY.match(letter) or letter == self._key]
        if any(letter.isalpha() and not _KEY.match(letter) for letter in text):
            return None
        is_latin = not any(map(_is_other_script, text))
        # Tags on a text's first letter may be only its style.
        is_initial = bool(self._closing) and self._source.startswith(self._opening)
        own = [at for at in places if text[at].lower() == self._key.lower() and not is_initial]
        if own:
            return min(own, key=lambda at: text[at - 1 : at].isalpha())
        return min(places, key=lambda at: is_latin and not (is_initial or text[at].isascii()), default=None)


def marked_forms(label: str) -> Iterator[str]:
    """Each way in which a memory may have a short label with an accelerator."""
    if len(label) <= _MAX_LENGTH_LOOKED_UP and label.lstrip()[:1].isupper():
        for letter in _KEY.finditer(label):
            yield from (label[: letter.start()] + mark + label[letter.start() :] for mark in MARKS)


def mark_of(source: str, is_word: Callable[[str], bool]) -> str:
    """The character that marks a text's accelerator, if it has one."""
    found = _appended(source) or _marked_word(source, is_word)
    return found["mark"] if found else ""


def _is_other_script(letter: str) -> bool:
    return letter.isalpha() and "\u0370" <= letter < "\u1e00"


def _appended(source: str) -> re.Match[str] | None:
    found = _APPENDED.search(source)
    return found if found and not source.isascii() and _LABEL_END.fullmatch(source, found.end()) else None


def _marked_word(source: str, is_word: Callable[[str], bool]) -> re.Match[str] | None:
    if len(source) > _MAX_LABEL_LENGTH or not any(mark in source for mark in MARKS):
        return None
    markup = find_markup(source) + [span for span in find_code(source) if span.kind != "name"]
    found = [
        word
        for word in _MARKED_WORD.finditer(source)
        if not any(span.start <= word.start("mark") < span.end for span in markup)
        and not re.search(rf"\w{word['mark']}(?!\w)", source[word.end() :])  # _two words_ are emphasis
        and _is_accelerator(word, is_word)
    ]
    return found[0] if len(found) == 1 else None


def _is_accelerator(found: re.Match[str], is_word: Callable[[str], bool]) -> bool:
    """Whether a marked word is not rather a name in a program, or one like AT&T."""
    before, mark, after = found.group("before", "mark", "after")
    word, text = before + after, found.string
    if not word.isalpha():
        return mark != "~" and not before and after[0].isdigit() and not text.lstrip()[0].islower()
    if word.isupper():
        if before:
            return text.isupper() and len(word) > _MIN_WORD and is_word(word) and not is_word(after)
        return len(word) <= _MAX_ACRONYM or text.isupper()
    if not before:
        starts_label = not text[: found.start()].strip() and mark != "~"
        is_name = text.lstrip()[0].islower() or mark == "~" or not is_word(word)
        return word[0].isupper() or mark == "&" or not is_name or (starts_label and is_word(word))
    if not after.islower():
        return False
    is_two_words = all(len(half) >= _MIN_WORD and is_word(half) for half in (before, after))
    if mark == "&" or before[0].isupper():
        return is_word(word) or not is_two_words
    return not text.lstrip()[0].islower() and is_word(word) and not is_two_words


def _tagged_letter(source: str) -> re.Match[str] | None:
    found = [
        letter
        for letter in _TAGGED_LETTER.finditer(source)
        if any(
            map(_KEY.match, source[max(0, letter.start() - 1) : letter.start()] + source[letter.end() :][:1])
        )
    ]
    return found[0] if len(found) == 1 else None
