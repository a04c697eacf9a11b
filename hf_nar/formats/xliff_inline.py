"""An XLIFF source as text with numbered tags, less what is not to be translated, and back."""

import copy
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from lxml import etree

from ..text.messages.icu import has_choice
from .inline import free_tag_name, split_at_tags
from .xml import NATIVE_CODE, local_name

_STARTS = ("bpt", "bx", "sc", "sm")
_ENDS = ("ept", "ex", "ec", "em")
_LINE_BREAK = re.compile(r"(?<![ \t\n])[ \t]*+\n[ \t\n]*+")


class Token(NamedTuple):
    """A run of text, a whole element, or one end of an element that holds text."""

    kind: str  # text, whole, open or close
    content: str | etree._Element
    is_live: bool  # it is to be translated


class Scope:
    """Whether text is to be translated, as a unit's sources are read in order.

    The innermost `translate` holds. A span from <sm> to <em> may cross elements and segments.
    """

    def __init__(self, is_live: bool) -> None:
        self.unit_is_live = is_live
        self._settings: dict[object, bool] = {}

    @property
    def is_live(self) -> bool:
        return next(reversed(self._settings.values()), self.unit_is_live)

    def tokens(self, element: etree._Element) -> Iterator[Token]:
        if element.text:
            yield Token("text", element.text, self.is_live)
        for child in element:
            if local_name(child):
                yield from self._inline(child)
            if child.tail:
                yield Token("text", child.tail, self.is_live)

    def _inline(self, element: etree._Element) -> Iterator[Token]:
        kind = local_name(element)
        setting = "no" if element.get("mtype") == "protected" else element.get("translate")
        if setting:
            self._settings[element.get("id") if kind == "sm" else element] = setting != "no"
        # The marks of a span go with the side that is not translated.
        is_live = self.is_live and (not setting or self.unit_is_live)
        if kind == "em":
            has_setting = self._settings.pop(element.get("startRef"), None) is not None
            yield Token("whole", element, is_live and (not has_setting or self.unit_is_live))
        elif kind in NATIVE_CODE or not (element.text or len(element)):
            yield Token("whole", element, is_live)
        else:
            yield Token("open", element, is_live)
            yield from self.tokens(element)
            yield Token("close", element, is_live)
        self._settings.pop(element, None)


class TaggedText:
    """Tokens as one text, with <g1>, </g1> and <g2/> for elements and for what is not translated."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        self._name = free_tag_name("".join(one.content for one in tokens if isinstance(one.content, str)))
        self._tokens: dict[str, list[Token]] = {}
        self._started: dict[object, str] = {}
        self.text = "".join(
            "".join(map(self._stand_in, run)) if is_live else self._tag("<{}/>", list(run))
            for is_live, run in groupby(tokens, lambda token: token.is_live)
        )

    def tokens(self, translation: str) -> list[Token]:
        # The branches that a plural gains or loses have their tags too.
        tags = re.findall(rf"</?{self._name}\d+/?>", translation) if has_choice(self.text) else self._tokens
        chunks = split_at_tags(translation, self._name, [tag for tag in tags if tag in self._tokens], ())
        return [
            token
            for place, chunk in enumerate(chunks)
            for token in (self._tokens[chunk] if place % 2 else [Token("text", chunk, True)])
        ]

    def _stand_in(self, token: Token) -> str:
        if isinstance(element := token.content, str):
            return element
        link: object = element
        if token.kind == "whole":
            link = element.get("rid") or element.get("startRef") or element.get("id")
        if token.kind == "open" or local_name(element) in _STARTS:
            tag = self._tag("<{}>", [token])
            self._started[link] = tag.replace("<", "</")
            return tag
        if (token.kind == "close" or local_name(element) in _ENDS) and link in self._started:
            self._tokens[tag := self._started.pop(link)] = [token]
            return tag
        return self._tag("<{}/>", [token])

    def _tag(self, shape: str, tokens: list[Token]) -> str:
        self._tokens[tag := shape.format(f"{self._name}{len(self._tokens) + 1}")] = tokens
        return tag


class Content:
    """A source as the `texts` to translate: all of it or, in a unit that says no, each span that says yes."""

    def __init__(self, tokens: list[Token], is_whole: bool) -> None:
        runs = [tokens] if is_whole else [list(run) for _, run in groupby(tokens, lambda one: one.is_live)]
        self._parts = [TaggedText(run) if is_whole or _has_live_text(run) else run for run in runs]
        self.texts = [part.text for part in self._parts if isinstance(part, TaggedText)]

    def write(self, translations: Sequence[str], target: etree._Element) -> None:
        """Replace the content of `target`. If the tags do not allow it, raise and leave it as it was."""
        remaining = iter(translations)
        tokens = [
            token
            for part in self._parts
            for token in (part.tokens(next(remaining)) if isinstance(part, TaggedText) else part)
        ]
        draft = _built(tokens)
        target.text, target[:] = draft.text, list(draft)


def unwrapped(text: str) -> str:
    """Text without the line breaks that are only the XML's layout. One that ends a sentence flush stays."""

    def gap(found: re.Match[str]) -> str:
        ends_sentence = text[found.start() - 1 : found.start()] in tuple(".!?:") or "\n\n" in found[0]
        is_inside = found.start() > 0 and found.end() < len(text)
        return found[0] if is_inside and ends_sentence and found[0].endswith("\n") else " "

    return _LINE_BREAK.sub(gap, text)


def unwrapped_tokens(tokens: list[Token], strips: bool) -> list[Token]:
    """The tokens with `unwrapped` text. If it `strips`, a line break at either end leaves no space."""
    result = []
    for place, token in enumerate(tokens):
        if isinstance(text := token.content, str):
            if strips and place == 0:
                text = re.sub(r"\A[ \t]*\n\s*", "", text)
            if strips and place == len(tokens) - 1 and "\n" in text[len(text.rstrip()) :]:
                text = text.rstrip()
            token = token._replace(content=unwrapped(text) if token.is_live else text)
        result.append(token)
    return result


def _has_live_text(tokens: list[Token]) -> bool:
    return any(one.is_live and isinstance(one.content, str) and one.content.strip() for one in tokens)


def _built(tokens: list[Token]) -> etree._Element:
    draft = etree.Element("draft")
    opened: list[tuple[etree._Element | None, etree._Element]] = [(None, draft)]  # each model and its copy
    for kind, content, _ in tokens:
        parent = opened[-1][1]
        if isinstance(content, str):
            if (last := next(reversed(parent), None)) is None:
                parent.text = (parent.text or "") + content
            else:
                last.tail = (last.tail or "") + content
        elif kind == "close":
            if opened.pop()[0] is not content:
                raise ValueError("its inline tags do not nest")
        else:
            parent.append(element := copy.deepcopy(content))
            element.tail = None
            if kind == "open":
                element.text, element[:] = None, []
                opened.append((content, element))
    if len(opened) > 1:
        raise ValueError("its inline tags do not nest")
    return draft
