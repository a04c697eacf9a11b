"""The cues of SRT and WebVTT: reading them, and finding the sentences that run across them."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from ...text.sentences import split_sentences
from ..saved import line_number
from .paragraphs import Kind, Paragraph, Part, paired_off, partners
from .splicing import Edit, EditTaker, Stretch
from .turns import Cue, Turn, plain_text, write_turns

MAX_PAUSE_SECONDS = 2  # within a sentence
MAX_CUES_IN_SEGMENT = 12  # automatic captions have no full stops

_TIME = r"(?:(\d{1,4}):)?(\d{1,2}):(\d{1,2})(?:[,.](\d{1,4}))?"
_TIMING = re.compile(rf"[ \t]*{_TIME}[ \t]*-->[ \t]*{_TIME}(?:[ \t].*)?")
_TAGS = r"(?:<[^<>\n]*>|\{\\[^{}\n]*\})*+"
_SPEAKER_MARK = re.compile(r"(?:[-–—]|>>|&gt;&gt;)(?!\d)[ \t]*")
_SPEAKER_NAME = r"[A-Z][A-Z0-9.]{1,20}(?: [A-Z0-9]{1,20})?:\s"
_NEW_SPEAKER = re.compile(rf"^(?=<v[ .]|{_TAGS}(?:{_SPEAKER_MARK.pattern}|{_SPEAKER_NAME}))", re.MULTILINE)
_SENTENCE_END = re.compile(r"[.!?…。！？؟।♪♫\])][\"'”’»«」』]*\Z")
_TITLE = re.compile(r"\b[A-Z][a-z]{1,3}\.\Z")
_TIMESTAMP = re.compile(r"<\d+:")


class Dialect(NamedTuple):
    """How a format spells the text of a cue."""

    tag: re.Pattern[str]  # its group "name" is set for the tags that come in pairs
    unescape: Callable[[str], str]
    escape: Callable[[str], str]


def read_cue(text: str, timing: Stretch, end: int) -> Cue:
    """The cue whose text runs from the line of its `timing` to `end`."""
    found = _TIMING.fullmatch(text, *timing)
    if not found:
        line = line_number(text, timing.start)
        raise ValueError(f"Line {line} is not a timing such as 00:01:02.500 --> 00:01:04.000.")
    times = [
        int(hours) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction}")
        for hours, minutes, seconds, fraction in (found.groups("0")[:4], found.groups("0")[4:])
    ]
    return Cue(times[0], times[1], Stretch(min(timing.end + 1, end), end))


def scan_cues(
    text: str, cues: Iterable[Cue], dialect: Dialect, language: str | None, take: EditTaker
) -> None:
    """Hand over an edit for each run of cues that ends with a sentence."""
    for turns in _runs((turn for cue in cues for turn in _turns(text, cue, dialect)), language or "en"):
        parts = [part for turn in turns for part in (Part(Kind.TEXT, " "), *turn.parts)][1:]
        stretch = Stretch(turns[0].stretch.start, turns[-1].stretch.end)
        take(Edit(stretch, Paragraph(parts), partial(write_turns, turns, dialect.escape)))


def _runs(turns: Iterable[Turn], language: str) -> Iterator[list[Turn]]:
    run: list[Turn] = []
    for turn in turns:
        if run and (len(run) == MAX_CUES_IN_SEGMENT or not _runs_on(run[-1], turn, language)):
            yield run
            run = []
        run.append(turn)
    if run:
        yield run


def _runs_on(first: Turn, second: Turn, language: str) -> bool:
    if second.is_new_speaker or first.has_timestamps or second.has_timestamps:
        return False
    trails_off = first.words.endswith(("...", "…")) and second.words.lstrip(".… ")[:1].islower()
    is_finished = _SENTENCE_END.search(first.words) and not (trails_off or _ends_in_title(first, language))
    is_sound = second.words.startswith(("[", "♪", "♫"))
    follows_closely = first.cue.starts_at < second.cue.starts_at <= first.cue.ends_at + MAX_PAUSE_SECONDS
    return follows_closely and not is_finished and not is_sound


def _ends_in_title(turn: Turn, language: str) -> bool:
    """Whether a turn's full stop is that of an abbreviation that stands before a name, such as "Mr."."""
    found = _TITLE.search(turn.words)
    return found is not None and len(split_sentences(f"{found[0]} Name", language)) == 1


def _turns(text: str, cue: Cue, dialect: Dialect) -> Iterator[Turn]:
    speakers = {found.start() for found in _NEW_SPEAKER.finditer(text, *cue.text)}
    for start, end in pairwise(sorted({*cue.text, *speakers})):
        parts = _without_frame(paired_off(_merged(text, _parts(text, start, end, dialect))))
        if any(map(str.isalnum, plain_text(parts))):
            stretch = Stretch(parts[0].origin.start, parts[-1].origin.end)
            line_count = text.count("\n", *stretch) + 1
            yield Turn(
                cue, parts, stretch, line_count, start in speakers, bool(_TIMESTAMP.search(text, start, end))
            )


def _parts(text: str, start: int, end: int, dialect: Dialect) -> Iterator[Part]:
    position, is_first = start, True
    for tag in [*dialect.tag.finditer(text, start, end), None]:
        raw = text[position : tag.start() if tag else end]
        dash = _SPEAKER_MARK.match(raw) if is_first else None
        position += dash.end() if dash else 0
        raw = raw[dash.end() :] if dash else raw
        is_first &= not raw
        for chunk in filter(None, raw.partition(raw.strip()) if raw.strip() else [raw]):
            stretch = Stretch(position, position + len(chunk))
            yield Part(Kind.TEXT, re.sub(r"[ \t\n]+", " ", dialect.unescape(chunk)), stretch)
            position = stretch.end
        if tag:
            kind = Kind.MARK if not tag["name"] else Kind.CLOSE if tag[0][1] == "/" else Kind.OPEN
            yield Part(kind, (tag["name"] or "").lower(), Stretch(*tag.span()))
            position = tag.end()


def _merged(text: str, parts: Iterable[Part]) -> list[Part]:
    """The parts, less each pair of tags that closes and opens again round a space."""
    # Many files close their italics at the end of a line only to open them again.
    merged: list[Part] = []
    for part in parts:
        is_bare_opening = part.kind is Kind.OPEN and text[slice(*part.origin)] == f"<{part.text}>"
        if is_bare_opening and [last[:2] for last in merged[-2:]] == [
            (Kind.CLOSE, part.text),
            (Kind.TEXT, " "),
        ]:
            del merged[-2]
        else:
            merged.append(part)
    return merged


def _without_frame(parts: list[Part]) -> list[Part]:
    closings, first, last = partners(parts), 0, len(parts) - 1
    while first <= last:
        if parts[first].is_space or parts[first].kind is Kind.MARK:
            first += 1
        elif parts[last].is_space or parts[last].kind is Kind.MARK:
            last -= 1
        elif closings.get(first) == last:
            first, last = first + 1, last - 1
        else:
            break
    return parts[first : last + 1]
