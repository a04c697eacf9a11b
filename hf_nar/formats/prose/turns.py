"""What speakers say in the cues of subtitles, and sharing a translation out among them."""

import re
from collections.abc import Callable
from typing import NamedTuple

from .paragraphs import Kind, Part, partners
from .sharing import share_out
from .splicing import Copier, Stretch


class Cue(NamedTuple):
    """One subtitle: when it is shown, and where its text stands in the file."""

    starts_at: float
    ends_at: float
    text: Stretch


class Turn(NamedTuple):
    """What one speaker says in one cue, without the dash and the tags around it."""

    cue: Cue
    parts: list[Part]
    stretch: Stretch
    line_count: int
    is_new_speaker: bool
    has_timestamps: bool

    @property
    def words(self) -> str:
        return plain_text(self.parts).strip()


def plain_text(parts: list[Part]) -> str:
    return "".join(part.text for part in parts if part.kind is Kind.TEXT)


def write_turns(turns: list[Turn], escape: Callable[[str], str], parts: list[Part], copy: Copier) -> str:
    parts = [
        Part(Kind.TEXT, re.sub(r"[^\S\xa0\u202f]+", " ", part.text)) if part.kind is Kind.TEXT else part
        for part in parts
    ]
    shares = _closed_off(parts, _shared(parts, [len(turn.words) for turn in turns]))
    chunks, position, shown = [], turns[0].stretch.start, shares[0]
    for turn, share in zip(turns, shares, strict=True):
        if plain_text(share).strip():  # otherwise the last words stay on the screen
            shown = share
        lines = [_line(line, escape, copy) for line in _shared(shown, [1] * turn.line_count)]
        chunks += [copy(Stretch(position, turn.stretch.start)), "\n".join(filter(None, lines))]
        position = turn.stretch.end
    return "".join(chunks)


def _line(parts: list[Part], escape: Callable[[str], str], copy: Copier) -> str:
    return "".join(
        escape(part.text) if part.kind is Kind.TEXT else copy(part.origin) for part in parts
    ).strip()


def _shared(parts: list[Part], weights: list[int]) -> list[list[Part]]:
    """The parts, cut into shares. An opening tag goes with the text after it."""
    text = plain_text(parts)
    ends = [share.stop for share in share_out(text, weights)]
    shares: list[list[Part]] = [[] for _ in weights]
    index = position = 0
    for part in parts:
        if part.kind is not Kind.TEXT:
            index += part.kind is not Kind.CLOSE and position == ends[index] < len(text)
            shares[index].append(part)
            continue
        end = position + len(part.text)
        while position < end:
            index += position == ends[index]
            cut = min(end, ends[index])
            shares[index].append(Part(Kind.TEXT, text[position:cut]))
            position = cut
    return shares


def _closed_off(parts: list[Part], shares: list[list[Part]]) -> list[list[Part]]:
    """The shares, each with its tags in pairs.

    A pair of tags that spans two cues is closed in the first and opened again in the second.
    """
    closing_of = {parts[opening]: parts[closing] for opening, closing in partners(parts).items()}
    closed: list[list[Part]] = []
    opened: list[Part] = []
    for share in shares:
        whole = opened + share
        paired = partners(whole)
        opened = [part for place, part in enumerate(whole) if part.kind is Kind.OPEN and place not in paired]
        if opened and whole[-1].kind is Kind.TEXT:
            whole[-1] = Part(Kind.TEXT, whole[-1].text.rstrip())
        closed.append(whole + [closing_of[part] for part in reversed(opened)])
    return closed
