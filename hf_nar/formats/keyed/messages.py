"""A message as segments to translate, with stand-ins for its codes, and back."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from ...text.markup import find_markup, tag_partners, without_spans
from .patterns import Branch, Choice, Code, Element, Part, Pattern
from .plurals import CATEGORIES, Plurals

MAX_BRANCHES = 1000  # nested plurals multiply
_MAX_NAME_LENGTH = 40


class Message:
    """A pattern as one segment, in which a choice is a placeholder, and a message for each branch."""

    def __init__(self, pattern: Pattern, plurals: Plurals) -> None:
        self._escape, self._plurals = pattern.escape, plurals
        self._literal = _literal_text(pattern.parts)
        self._codes: dict[str, str] = {}  # what each stand-in is written back as
        self._choices: dict[str, tuple[Choice, list[tuple[Branch, Message]]]] = {}
        self._tags: set[str] = set()
        self.text = self._flatten(pattern.parts)
        self.size: int = 1 + sum(one.size for _, branches in self._choices.values() for _, one in branches)
        if self.size > MAX_BRANCHES:
            raise ValueError(f"it has more branches than the limit of {MAX_BRANCHES:,}")
        self._has_words = any(map(str.isalpha, without_spans(self.text, find_markup(self.text))))

    @property
    def stand_ins(self) -> set[str]:
        return set(self._codes)

    @property
    def has_choices(self) -> bool:
        return bool(self._choices)

    def segments(self, labels: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], "Message"]]:
        """The messages in it that have words, each with the labels of the branches that lead to it."""
        if self._has_words:
            yield labels, self
        for stand_in, (_, branches) in self._choices.items():
            for branch, message in branches:
                yield from message.segments((*labels, stand_in, branch.label))

    def written(self, translations: Iterator[str], warn: Callable[[str], None]) -> str:
        """The message in its own syntax, with a translation for each of `segments` unless that breaks it."""
        translation = next(translations) if self._has_words else self.text
        codes = dict(self._codes)
        for stand_in, (choice, branches) in self._choices.items():
            texts = (b.opening + message.written(translations, warn) + b.closing for b, message in branches)
            codes[stand_in] = choice.opening + "".join(texts) + choice.closing
        try:
            return self._joined(self._checked(translation), codes)
        except ValueError as error:
            warn(str(error))
            return self._joined(self._split(self.text), codes)

    def _flatten(self, parts: list[Part]) -> str:
        return "".join(part if isinstance(part, str) else self._stand_in(part) for part in parts)

    def _stand_in(self, part: Code | Element | Choice) -> str:
        if isinstance(part, Element):
            opening = self._register("<{}>", part.name, part.opening)
            closing = opening.replace("<", "</")
            self._codes[closing] = part.closing
            self._tags |= {opening, closing}
            return opening + self._flatten(part.parts) + closing
        if isinstance(part, Code):
            return self._register("{{{}}}", part.name or part.raw, part.raw)
        stand_in = self._register("{{{}}}", f"{part.name}_choice", str(len(self._choices)))
        self._choices[stand_in] = part, self._branches(part)
        return stand_in

    def _register(self, shape: str, words: str, raw: str) -> str:
        """Make a stand-in for the code `raw`.

        A stand-in is named after its code, so that it is the same in a source and in its translation.
        """
        name = "_".join(re.findall(r"[A-Za-z0-9]+", words))[:_MAX_NAME_LENGTH] or "x"
        while f"{name}{shape[-1]}" in self._literal or self._codes.get(shape.format(name), raw) != raw:
            name += str(len(self._codes))
        self._codes[shape.format(name)] = raw
        return shape.format(name)

    def _branches(self, choice: Choice) -> list[tuple[Branch, "Message"]]:
        branches = [(branch, Message(branch.pattern, self._plurals)) for branch in choice.branches]
        if not choice.is_plural:
            return branches
        models = self._plurals.models({b.label: message.text for b, message in branches}, choice.is_ordinal)
        labels = {branch.label for branch in choice.branches}
        other, other_message = next(pair for pair in branches if pair[0].label == "other")
        adapted = []
        for branch, message in branches:
            if branch is other:
                adapted += [(_relabelled(other, new), other_message) for new in models if new not in labels]
            if branch.label in models or branch.label not in CATEGORIES:
                adapted.append((branch, other_message if models.get(branch.label) == "other" else message))
        return adapted

    def _split(self, text: str) -> list[str]:
        """Runs of text, with a stand-in between each two."""
        chunks = [""]
        for place, chunk in enumerate(re.split(r"(\{\w+\}|</?\w+>)", text)):
            if place % 2 and chunk in self._codes:
                chunks += [chunk, ""]
            else:
                chunks[-1] += chunk
        return chunks

    def _checked(self, translation: str) -> list[str]:
        chunks = self._split(translation)
        wanted, found = self._split(self.text)[1::2], chunks[1::2]
        if self._has_words and not translation.strip():
            raise ValueError("its translation is empty")
        if Counter(found) != Counter(wanted):
            raise ValueError("its translation has other tags or placeholders")
        if self._pair_count(found) != self._pair_count(wanted):
            raise ValueError("its translation's tags do not nest")
        if self._unnumbered(found) != self._unnumbered(wanted):
            raise ValueError("its translation reorders unnumbered placeholders")
        return chunks

    def _pair_count(self, stand_ins: list[str]) -> int:
        return len(tag_partners([stand_in for stand_in in stand_ins if stand_in in self._tags]))

    def _unnumbered(self, stand_ins: list[str]) -> list[str]:
        return [
            stand_in
            for stand_in in stand_ins
            if any(span.kind == "sequential" for span in find_markup(self._codes[stand_in]))
        ]

    def _joined(self, chunks: list[str], codes: dict[str, str]) -> str:
        return "".join(
            codes[chunk] if place % 2 else self._escape(chunk, place == 0, place == len(chunks) - 1)
            for place, chunk in enumerate(chunks)
        )


def _literal_text(parts: list[Part]) -> str:
    return "".join(
        part if isinstance(part, str) else _literal_text(part.parts) if isinstance(part, Element) else " "
        for part in parts
    )


def _relabelled(other: Branch, category: str) -> Branch:
    """A copy of the branch "other" for another plural category."""
    # Fluent's star marks the default branch, which stays the only one.
    return other._replace(label=category, opening=other.opening.replace("other", category).replace("*", " "))
