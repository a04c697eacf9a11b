"""Standing in for markup that a model would translate or could not spell."""

import re
from collections.abc import Collection, Sequence
from itertools import count
from typing import NamedTuple

from .markup import Span, find_markup, is_closing, is_opening, replace_spans

# Models copy printf placeholders well, so those stay, and the rest of the markup is made to look like them.
_MASKED_KINDS = ("tag", "url", "named", "variable", "code", "emoji")
_MASK = re.compile(r"( *)(%\d{1,3})(?![\d$])( *)")


class _Hidden(NamedTuple):
    """Markup that a mask stands for."""

    span: Span
    before: str  # the characters on either side of it in the source
    after: str

    @property
    def padded_left(self) -> bool:
        return bool(self.before.strip()) and (
            self.before.isalnum() or self.before == "%" or is_closing(self.span.text)
        )

    @property
    def padded_right(self) -> bool:
        last_tag = self.span.text[self.span.text.rfind("<") :]
        return bool(self.after.strip()) and (
            self.after.isalnum() or self.after == "$" or is_opening(last_tag)
        )


class Masked:
    """A source as the model is to read it.

    Markup that the memory's `examples` have too is left in place, because their keys were made with it.
    `code` is masked besides.
    """

    def __init__(
        self,
        source: str,
        examples: Sequence[str] = (),
        tag_names: Collection[str] = (),
        tags_only: bool = False,
        code: Sequence[Span] = (),
    ) -> None:
        self.source, self.tag_names, self.tags_only = source, tag_names, tags_only
        kinds = ("tag",) if tags_only else _MASKED_KINDS
        spans = [span for span in find_markup(source, tag_names) if span.kind in kinds]
        if all(any(span.text in example for example in examples) for span in spans):
            spans = []
        spans = sorted([*spans, *code], key=lambda span: span.start)
        free_masks = (f"%{number}" for number in count(1) if not re.search(rf"%{number}(?!\d)", source))
        self._hidden = {
            next(free_masks): _Hidden(
                span, source[span.start - 1 : span.start], source[span.end : span.end + 1]
            )
            for span in _join_adjacent(spans)
        }
        self.text = replace_spans(
            source,
            [(h.span, " " * h.padded_left + mask + " " * h.padded_right) for mask, h in self._hidden.items()],
        )

    def is_tag(self, mask: str) -> bool:
        return mask in self._hidden and self._hidden[mask].span.kind == "tag"

    def without_tags(self) -> str:
        """The masked text without the masks of its tags."""
        return " ".join(
            _MASK.sub(lambda found: " " if self.is_tag(found[2]) else found[0], self.text).split()
        )

    def unmask(self, translation: str) -> str:
        def reveal(found: re.Match[str]) -> str:
            hidden = self._hidden.get(found[2])
            if hidden is None:
                return found[0]
            left = _gap(
                found[1], hidden.padded_left, hidden.before, translation[found.start() - 1 : found.start()]
            )
            right = _gap(
                found[3], hidden.padded_right, hidden.after, translation[found.end() : found.end() + 1]
            )
            return left + hidden.span.text + right

        return _MASK.sub(reveal, translation)


def _gap(written: str, was_padding: bool, in_source: str, in_translation: str) -> str:
    if was_padding:
        return ""
    return written or (" " if in_source.isspace() and in_translation.isalnum() else "")


def _join_adjacent(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for span in spans:
        if joined and joined[-1].end == span.start:
            last = joined.pop()
            span = Span(
                "tag" if "tag" in (last.kind, span.kind) else span.kind,
                last.start,
                span.end,
                last.text + span.text,
            )
        joined.append(span)
    return joined
