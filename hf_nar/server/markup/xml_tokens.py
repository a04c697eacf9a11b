"""Taking XML apart. A parser would respell its tags, which must come back byte for byte."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from html.entities import html5
from typing import NamedTuple

_MARKUP = re.compile(
    r"""<!--.*?(?:-->|\Z) | <!\[CDATA\[.*?(?:\]\]>|\Z) | <[?!][^<>]*+>
    | </?(?P<name>[^\W\d][\w:.-]*+)(?:"[^"<]*+"|'[^'<]*+'|[^<>"'])*+>
    | &(?P<entity>[^\W\d][\w.-]*+;)""",
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    """A text, a tag, or other markup, as it was sent."""

    raw: str
    name: str = ""  # of a tag
    is_text: bool = False
    is_ignored: bool = False  # a whole element that is not to be translated

    @property
    def has_text(self) -> bool:
        return self.is_text and not self.raw.isspace()


def tokenize(text: str, ignored_names: Collection[str]) -> list[Token]:
    """Tokens that join back into `text`."""
    tokens, kept, place = list(_scan(text)), [], 0
    ends = element_ends(tokens)
    while place < len(tokens):
        token, end = tokens[place], place
        if token.name and token.name in ignored_names:
            end = ends.get(place, place)
            token = Token("".join(inner.raw for inner in tokens[place : end + 1]), is_ignored=True)
        kept.append(token)
        place = end + 1
    return kept


def element_ends(tokens: list[Token]) -> dict[int, int]:
    """The place of each start tag that is closed, and of the tag that closes it."""
    ends, open_places = {}, defaultdict(list)
    for place, token in enumerate(tokens):
        if token.name and not token.raw.startswith("</"):
            if not token.raw.endswith("/>"):
                open_places[token.name].append(place)
        elif open_places[token.name]:
            ends[open_places[token.name].pop()] = place
    return ends


def _scan(text: str) -> Iterator[Token]:
    position = 0
    for found in _MARKUP.finditer(text):
        if found["entity"] not in html5:
            if position < found.start():
                yield Token(text[position : found.start()], is_text=True)
            yield Token(found[0], found["name"] or "")
            position = found.end()
    if position < len(text):
        yield Token(text[position:], is_text=True)
