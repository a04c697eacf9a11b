"""A message as segments to translate, with stand-ins for its codes, and back."""

import copy
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ..markup import find_markup, tag_partners, without_spans
from ..usage import Usage
from .hoisting import hoisted, lowered
from .patterns import Branch, Choice, Code, Element, Part, Pattern, Written
from .plurals import CATEGORIES, Plurals

MAX_BRANCHES = 1000  # nested plurals multiply
_MAX_NAME_LENGTH = 40


class Segment(NamedTuple):
    """A part of a message that has words to translate."""

    message: "Message"
    path: tuple[tuple[str, str], ...] = ()  # the choices that lead to it, each with its branch's label
    plural: str = ""  # the category of the innermost plural
    counter: str = ""  # the stand-in for that plural's number
    guessed: tuple[str, ...] = ()  # the categories on its path that have the wording of "other"

    @property
    def text(self) -> str:
        return self.message.text

    def usage(self, key: str) -> Usage:
        """How it is used, in the message that has this key."""
        context = ".".join(filter(None, [key, *(label for _, label in self.path)]))
        return Usage(context, self.plural, counter=self.counter)


class _Option(NamedTuple):
    """A branch of a choice, as the target language needs it."""

    branch: Branch
    message: "Message"
    is_guess: bool = False


class Message:
    """A pattern as segments: one for each way through its choices.

    A choice that cannot take in the text round it is a placeholder in that text, which is one more segment.
    """

    def __init__(self, pattern: Pattern, plurals: Plurals) -> None:
        self._escape, self._plurals = pattern.escape, plurals
        parts, self._margins = hoisted(pattern.parts)
        self._literal = _literal_text(parts)
        self._codes: dict[str, Code] = {}  # what each stand-in is written back as
        self._choices: dict[str, tuple[Choice, list[_Option]]] = {}
        self._tags: set[str] = set()
        self.text = self._flatten(parts)
        options = [option for _, options in self._choices.values() for option in options]
        self.size: int = 1 + sum(option.message.size for option in options)
        if self.size > MAX_BRANCHES:
            raise ValueError(f"it has more branches than the limit of {MAX_BRANCHES:,}")
        self._has_words = any(map(str.isalpha, without_spans(self.text, find_markup(self.text))))
        # One of the sentences that it stands for.
        self.wording: str = options[-1].message.wording if options and not self._has_words else self.text

    @property
    def stand_ins(self) -> set[str]:
        return set(self._codes)

    @property
    def has_choices(self) -> bool:
        return bool(self._choices)

    def reworded(self, text: str) -> "Message":
        """The message with other words round the same stand-ins. One that has choices stays as it is."""
        if self._choices or text == self.text:
            return self
        changed = copy.copy(self)
        changed.text = changed.wording = text
        return changed

    def segments(self, place: Segment | None = None) -> Iterator[Segment]:
        """Its segments, if `place` is where the message itself stands."""
        here = place._replace(message=self) if place else Segment(self)
        if self._has_words:
            yield here
        for stand_in, (choice, options) in self._choices.items():
            for branch, message, is_guess in options:
                below = here._replace(path=(*here.path, (stand_in, branch.label)))
                if choice.is_plural and branch.label in CATEGORIES:
                    below = below._replace(
                        plural=branch.label,
                        counter=f"{{{_stand_in_name(choice.name)}}}",
                        guessed=here.guessed + (branch.label,) * is_guess,
                    )
                yield from message.segments(below)

    def written(self, translations: Iterator[str], warn: Callable[[str], None]) -> str:
        """The message in its own syntax, with a translation for each of `segments` unless that breaks it."""
        return self.joined(self.translated(translations, warn))

    def translated(self, translations: Iterator[str], warn: Callable[[str], None]) -> Written:
        translation = next(translations) if self._has_words else self.text
        codes: dict[str, Written] = {stand_in: [code] for stand_in, code in self._codes.items()}
        for stand_in, (choice, options) in self._choices.items():
            branches = [option.message.translated(translations, warn) for option in options]
            codes[stand_in] = self._written_choice(choice, options, branches)
        try:
            parts = _with_codes(self._checked(translation), codes)
            self.joined(parts)  # raises if the syntax cannot hold the text
        except ValueError as error:
            warn(str(error))
            return _with_codes(self._split(self.text), codes)
        return parts

    def joined(self, parts: Written, counted: str = "") -> str:
        """`parts` in the message's syntax. In a plural's own branch, `counted` is its argument."""
        chunks: list[str] = []
        text = ""
        for part in parts:
            if isinstance(part, str):
                text += part
            else:
                code = part.raw if part.is_count_of(counted) else part.elsewhere or part.raw
                chunks += [self._escape(text, not chunks, False), code]
                text = ""
        return "".join(chunks) + self._escape(text, not chunks, True)

    def _written_choice(self, choice: Choice, options: list[_Option], branches: list[Written]) -> Written:
        counted = choice.name if choice.is_plural else ""
        before, branches, after = lowered(branches, self._margins, counted)
        texts = (
            option.branch.opening + option.message.joined(parts, counted) + option.branch.closing
            for option, parts in zip(options, branches, strict=True)
        )
        return [*before, Code(choice.opening + "".join(texts) + choice.closing), *after]

    def _flatten(self, parts: list[Part]) -> str:
        return "".join(part if isinstance(part, str) else self._stand_in(part) for part in parts)

    def _stand_in(self, part: Code | Element | Choice) -> str:
        if isinstance(part, Element):
            opening = self._register("<{}>", Code(part.opening, part.name))
            closing = opening.replace("<", "</")
            self._codes[closing] = Code(part.closing)
            self._tags |= {opening, closing}
            return opening + self._flatten(part.parts) + closing
        if isinstance(part, Code):
            return self._register("{{{}}}", part)
        stand_in = self._register("{{{}}}", Code(str(len(self._choices)), f"{part.name}_choice"))
        self._choices[stand_in] = part, self._options(part)
        return stand_in

    def _register(self, shape: str, code: Code) -> str:
        """Make a stand-in for a code.

        A stand-in is named after its code, so that it is the same in a source and in its translation.
        """
        name = _stand_in_name(code.name or code.raw)
        while f"{name}{shape[-1]}" in self._literal or self._codes.get(shape.format(name), code) != code:
            name += str(len(self._codes))
        self._codes[shape.format(name)] = code
        return shape.format(name)

    def _options(self, choice: Choice) -> list[_Option]:
        options = [_Option(branch, Message(branch.pattern, self._plurals)) for branch in choice.branches]
        if not choice.is_plural:
            return options
        wordings = {option.branch.label: option.message.wording for option in options}
        models = self._plurals.models(wordings, choice.is_ordinal)
        other = next(option for option in options if option.branch.label == "other")

        def from_other(branch: Branch) -> _Option:
            message = other.message.reworded(models[branch.label].wording)
            return _Option(branch, message, message is other.message and self._plurals.is_guess(branch.label))

        adapted = []
        for option in options:
            label = option.branch.label
            if option is other:
                adapted += [
                    from_other(_relabelled(other.branch, new)) for new in models if new not in wordings
                ]
            if label in models and models[label].label != label:
                adapted.append(from_other(option.branch))
            elif label in models or label not in CATEGORIES:
                adapted.append(option)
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
            if any(span.kind == "sequential" for span in find_markup(self._codes[stand_in].raw))
        ]


def guess_warning(segments: Iterable[Segment], known_forms: Iterable[str]) -> str:
    """What to say of the forms that were translated from "other", unless they are known to be right."""
    guessed = {
        category
        for segment, form in zip(segments, known_forms, strict=False)
        for category in segment.guessed
        if category != form
    }
    names = ", ".join(sorted(guessed, key=CATEGORIES.index))
    return names and f"made plural forms from 'other' ({names}), so check the grammar"


def _stand_in_name(words: str) -> str:
    return "_".join(re.findall(r"[A-Za-z0-9]+", words))[:_MAX_NAME_LENGTH] or "x"


def _with_codes(chunks: list[str], codes: dict[str, Written]) -> Written:
    return [part for place, chunk in enumerate(chunks) for part in (codes[chunk] if place % 2 else [chunk])]


def _literal_text(parts: list[Part]) -> str:
    return "".join(
        part if isinstance(part, str) else _literal_text(part.parts) if isinstance(part, Element) else " "
        for part in parts
    )


def _relabelled(other: Branch, category: str) -> Branch:
    """A copy of the branch "other" for another plural category."""
    # Fluent's star marks the default branch, which stays the only one.
    return other._replace(label=category, opening=other.opening.replace("other", category).replace("*", " "))
