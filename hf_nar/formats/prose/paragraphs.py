"""A paragraph of any format as segments with numbered tags, and their translations as a paragraph."""

import re
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

from ..inline import free_tag_name, split_at_tags
from ..xml import MAX_DEPTH, NOT_XML
from .sharing import share_out


class Kind(Enum):
    """What a part of a paragraph is."""

    TEXT = auto()
    OPEN = auto()
    CLOSE = auto()
    WORD = auto()  # is not translated, but has a place in the sentence: code, a variable, a page number
    MARK = auto()  # does not read as a word: an image, a bookmark, a comment
    BREAK = auto()  # a forced line break, or a tab


class Part(NamedTuple):
    """A chunk of a paragraph's text, or of its markup."""

    kind: Kind
    text: str = ""  # for OPEN and CLOSE, a name that the two share
    origin: Any = None  # what the format needs to write it again; None for text that is new

    @property
    def is_space(self) -> bool:
        return self.kind is Kind.TEXT and not self.text.strip()

    @property
    def has_letters(self) -> bool:
        return self.kind is Kind.TEXT and any(map(str.isalpha, self.text))


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"Its elements nest deeper than the limit of {MAX_DEPTH}.")


def partners(parts: Sequence[Part]) -> dict[int, int]:
    """The place of each OPEN that is properly closed, and that of its CLOSE."""
    found: dict[int, int] = {}
    opened: list[int] = []
    for place, part in enumerate(parts):
        if part.kind is Kind.OPEN:
            opened.append(place)
            check_depth(len(opened))
        elif part.kind is Kind.CLOSE:
            for depth in reversed(range(len(opened))):
                if parts[opened[depth]].text == part.text:
                    found[opened[depth]] = place
                    del opened[depth:]
                    break
    return found


def paired_off(parts: Sequence[Part]) -> list[Part]:
    """The same parts, with a MARK for each OPEN or CLOSE that has no partner."""
    paired = {place for pair in partners(parts).items() for place in pair}
    return [
        part._replace(kind=Kind.MARK)
        if part.kind in (Kind.OPEN, Kind.CLOSE) and place not in paired
        else part
        for place, part in enumerate(parts)
    ]


class Paragraph:
    """Parts that are translated together. Markup around the words stays out of the `sources`."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = paired_off(parts)
        closings = partners(self.parts)
        self._passages = [
            _Passage(self.parts, places, closings)
            for places in _passages(self.parts, range(len(parts)), closings)
        ]

    @property
    def sources(self) -> list[str]:
        return [passage.source for passage in self._passages]

    def translated(self, translations: Iterator[str], warn: Callable[[str], None]) -> list[Part]:
        """The parts with a translation for each source, and all the markup."""
        parts, position = [], 0
        for passage in self._passages:
            parts += self.parts[position : passage.places.start]
            parts += passage.translated(next(translations), warn)
            position = passage.places.stop
        return parts + self.parts[position:]


def _passages(parts: list[Part], places: range, closings: dict[int, int]) -> Iterator[range]:
    """The stretches that are segments. A row of links with no words between them has one in each link."""
    line: list[range] = []
    place = places.start
    while place < places.stop:
        item = range(place, closings.get(place, place) + 1)
        place = item.stop
        if parts[item.start].kind is Kind.BREAK and not _continues_sentence(parts, range(place, places.stop)):
            yield from _passages_of_line(parts, line, closings)
            line = []
        else:
            line.append(item)
    yield from _passages_of_line(parts, line, closings)


def _passages_of_line(parts: list[Part], items: list[range], closings: dict[int, int]) -> Iterator[range]:
    if any(parts[item.start].has_letters for item in items):
        read = [item for item in items if any(_is_read(parts[place]) for place in item)]
        yield range(read[0].start, read[-1].stop)
        return
    for item in items:
        if len(item) > 2:
            yield from _passages(parts, item[1:-1], closings)


def _is_read(part: Part) -> bool:
    return part.kind in (Kind.TEXT, Kind.WORD) and not part.is_space


def _continues_sentence(parts: list[Part], places: range) -> bool:
    following = (parts[place] for place in places if not parts[place].is_space)
    part = next((part for part in following if part.kind is not Kind.OPEN), None)
    return part is not None and part.kind is Kind.TEXT and part.text.lstrip()[0].islower()


class _Passage:
    """One segment of a paragraph."""

    __slots__ = ("_containers", "_markup", "_name", "_parts", "_text", "places", "source")

    def __init__(self, parts: list[Part], places: range, closings: dict[int, int]) -> None:
        self.places, self._parts = places, parts
        self._name = free_tag_name("".join(parts[place].text for place in places))
        self._markup: dict[str, list[Part]] = {}
        self._containers: set[str] = set()
        closing_tags: dict[int, str] = {}
        chunks, place, number = [], places.start, 0
        while place < places.stop:
            part, end = parts[place], closings.get(place, place) + 1
            number += part.kind not in (Kind.TEXT, Kind.CLOSE)
            name = f"{self._name}{number}"
            if part.kind is Kind.TEXT:
                chunk = part.text
            elif part.kind is Kind.CLOSE:
                chunk = closing_tags.pop(place)
            elif any(parts[inner].has_letters for inner in range(place, end)):
                chunk, closing_tags[end - 1], end = f"<{name}>", f"</{name}>", place + 1
                self._containers.add(chunk)
            else:
                chunk = f"<{name}/>"
            if part.kind is not Kind.TEXT:
                self._markup[chunk] = parts[place:end]
            chunks.append(chunk)
            place = end
        self._text = "".join(chunks)
        self.source = self._with_spaces_outside_tags(self._text).strip()

    def translated(self, translation: str, warn: Callable[[str], None]) -> list[Part]:
        translation = NOT_XML.sub("", translation).strip()
        words = re.sub(rf"</?{self._name}\d+/?>", "", translation).strip()
        if not words:
            warn(f"left {self.source[:60]!r} untranslated: its translation is empty")
        if not words or translation == self.source:
            return self._parts[self.places.start : self.places.stop]
        try:
            chunks = self._split(translation)
        except ValueError as error:
            warn(f"guessed where the formatting goes in {words[:60]!r}: {error}")
            chunks = self._split_at_guessed_places(words)
        chunks[0] = self._text[: len(self._text) - len(self._text.lstrip())] + chunks[0]
        chunks[-1] += self._text[len(self._text.rstrip()) :]
        parts = []
        for number, chunk in enumerate(chunks):
            parts += self._markup[chunk] if number % 2 else [Part(Kind.TEXT, chunk)] * bool(chunk)
        return parts

    def _split(self, translation: str) -> list[str]:
        if re.search(rf"<({self._name}\d+)>\s*</\1>", translation):
            raise ValueError("a pair of its inline tags is empty")
        return split_at_tags(
            self._with_spaces_outside_tags(translation), self._name, self._markup, self._containers
        )

    def _split_at_guessed_places(self, words: str) -> list[str]:
        """The tags in the source's order, each about as far into the translation as it is in the source."""
        chunks = split_at_tags(self.source, self._name, self._markup, self._containers)
        shares = share_out(words, [sum(map(str.isalnum, text)) for text in chunks[::2]])
        chunks[::2] = [
            " " * text.startswith(" ") + words[share] + " " * text.endswith(" ")
            for text, share in zip(chunks[::2], shares, strict=True)
        ]
        guessed = re.sub("  +", " ", self._with_spaces_outside_tags("".join(chunks))).strip()
        return split_at_tags(guessed, self._name, self._markup, self._containers)

    def _with_spaces_outside_tags(self, text: str) -> str:
        if not self._containers:
            return text
        for tags, layout in (
            (rf"(?<! ) *+(?:<{self._name}\d+> *)+", " {}"),
            (rf"(?<! )(?: *+</{self._name}\d+>)+ *", "{} "),
        ):
            text = re.sub(tags, partial(_moved_space, layout), text)
        return text


def _moved_space(layout: str, tags: re.Match[str]) -> str:
    return layout.format(tags[0].replace(" ", "")) if " " in tags[0] else tags[0]
