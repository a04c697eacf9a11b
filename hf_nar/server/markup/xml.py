"""XML as DeepL's clients send it."""

import html
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from ...pipeline.translation import Translation
from ...text.markup import find_markup
from .stand_ins import Prepared, StandIns
from .xml_tokens import Token, element_ends, tokenize

_escape = partial(html.escape, quote=False)


class TagOptions(NamedTuple):
    """What a client says about its elements, by their names."""

    ignored: Collection[str] = ()  # are left as they are, with all that they hold
    splitting: Collection[str] = ()  # end a sentence
    non_splitting: Collection[str] = ()
    detects_outline: bool = True  # any other ends a sentence if those around it have no text of their own


def prepare(text: str, options: TagOptions) -> Prepared:
    tokens = tokenize(text, options.ignored)
    sources: list[str] = []
    frame: list[str | Callable[[str], str]] = []
    for _, pairs in groupby(zip(_borders(tokens, options), tokens, strict=True), lambda pair: pair[0]):
        run = [token for _, token in pairs]
        if any(token.has_text for token in run):
            source, stand_ins = _segment(run)
            sources.append(source)
            frame.append(partial(stand_ins.restore, escape=_escape))
        else:
            frame += [token.raw for token in run]

    def finish(translations: Sequence[Translation]) -> str:
        texts = (one.text for one in translations)
        return "".join(part if isinstance(part, str) else part(next(texts)) for part in frame)

    return Prepared(sources, finish)


def _borders(tokens: list[Token], options: TagOptions) -> list[bool]:
    """Whether each token ends a segment."""
    ends = element_ends(tokens)
    parents, around = [], [-1]  # -1 is the root
    for place in range(len(tokens)):
        while around[-1] >= 0 and ends[around[-1]] <= place:
            around.pop()
        parents.append(around[-1])
        if place in ends:
            around.append(place)
    in_prose = {parent for parent, token in zip(parents, tokens, strict=True) if token.has_text}
    for place in sorted(ends):
        if parents[place] in in_prose:
            in_prose.add(place)

    def is_border(name: str, parent: int) -> bool:
        is_outline = options.detects_outline and parent not in in_prose and name not in options.non_splitting
        return name in options.splitting or is_outline

    return [
        bool(one.name) and is_border(one.name, parent) for one, parent in zip(tokens, parents, strict=True)
    ]


def _segment(run: list[Token]) -> tuple[str, StandIns]:
    """The tokens as plain text. A tag stays itself where it can, so that the memory's entries match."""
    unescaped = [html.unescape(token.raw) if token.is_text else token.raw for token in run]
    prose = "".join(text for text, token in zip(unescaped, run, strict=True) if token.is_text)
    whole = "".join(unescaped)
    kept_tags = {span.text for span in find_markup(whole) if span.kind == "tag" and span.text not in prose}
    stand_ins = StandIns(whole)

    def shown(token: Token) -> str:
        if token.name and token.raw in kept_tags:
            return stand_ins.show_as(token.raw, token.raw)
        return stand_ins.hide(token.raw)

    parts = (text if token.is_text else shown(token) for text, token in zip(unescaped, run, strict=True))
    return "".join(parts), stand_ins
