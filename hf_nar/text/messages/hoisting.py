"""Moving the text round a choice into its branches, so that each is a whole sentence, and out again."""

import re
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from .patterns import Choice, Code, Part, Written

_MAX_CHOICES = 3  # side by side, since their branches multiply
_TOKEN = re.compile(r"\s+|[^\s.,:;!?…]+|.")
_SPECIAL_IN_JAVA = re.compile(r"['#<≤|]")

_Part = TypeVar("_Part", bound=Part)


class Margins(NamedTuple):
    """How many words, signs and codes stood before and after a choice."""

    before: int = 0
    after: int = 0


def hoisted(parts: list[Part]) -> tuple[list[Part], Margins]:
    """The parts as their first choice alone, with all the rest in each of its branches."""
    choices = [(place, part) for place, part in enumerate(parts) if isinstance(part, Choice)]
    if not 0 < len(choices) <= _MAX_CHOICES:
        return parts, Margins()
    place, choice = choices[0]
    before, after = parts[:place], parts[place + 1 :]
    if not choice.can_nest and not all(map(_is_plain, before + after)):
        return parts, Margins()
    branches = [
        branch._replace(pattern=branch.pattern._replace(parts=before + branch.pattern.parts + after))
        for branch in choice.branches
    ]
    margins = (sum(not _is_space(token) for token in _tokens(side)) for side in (before, after))
    return [choice._replace(branches=branches)], Margins(*margins)


def lowered(
    branches: Sequence[Written], margins: Margins, counted: str
) -> tuple[Written, list[Written], Written]:
    """What translated branches start with, what is left of each, and what they end with.

    No more is taken out than the source had outside, and never the number of the argument `counted`.
    """
    rows = [_tokens(branch) for branch in branches]
    start = _shared(rows, margins.before, counted)
    end = _shared([row[start:][::-1] for row in rows], margins.after, counted)
    first = rows[0] if rows else []
    return first[:start], [row[start : len(row) - end] for row in rows], first[len(first) - end :]


def _shared(rows: list[Written], limit: int, counted: str) -> int:
    """The length of the rows' common start, which leaves something in each."""
    length = 0
    for first, *others in zip(*(row[:-1] for row in rows), strict=False) if limit else ():
        limit -= not _is_space(first)
        if limit < 0 or _must_stay(first, counted) or any(other != first for other in others):
            break
        length += 1
    return length


def _must_stay(token: str | Code, counted: str) -> bool:
    if isinstance(token, Code):  # outside a plural, apostrophes do not quote a #
        return token.is_count_of(counted) or token.raw.startswith("'#")
    # A bracket is closed in the branch that opens it, and so is a tag, as FormatJS demands.
    return re.search("[<>()]", token) is not None


def _tokens(parts: Sequence[_Part]) -> list[_Part | str]:
    tokens: list[_Part | str] = []
    text = ""
    for part in parts:
        if isinstance(part, str):
            text += part
        else:
            tokens += [*_TOKEN.findall(text), part]
            text = ""
    return tokens + _TOKEN.findall(text)


def _is_space(token: Part) -> bool:
    return isinstance(token, str) and token.isspace()


def _is_plain(part: Part) -> bool:
    if isinstance(part, Code):
        return not _SPECIAL_IN_JAVA.search(part.raw)
    return isinstance(part, str) and "|" not in part
