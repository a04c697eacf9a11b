"""Which stretch of a translation stands for which of its source."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Generic, NamedTuple, Protocol, TypeVar

from ..flags import Kind
from ..markup import Span

# A piece with more is a table, whose other numbers are only compared digit by digit.
_MAX_READINGS = 60
# What stands between the two numbers of a range, in any language
RANGE = r"\s?(?:[-–~～]|[^\W\d]{1,7})\s?"


class Reading(Protocol):
    """A stretch of a text that may be a quantity of some kind."""

    @property
    def span(self) -> Span: ...

    @property
    def is_marked(self) -> bool:
        """Whether more than its digits shows that it is of this kind."""


R = TypeVar("R", bound=Reading)


class Pairing(NamedTuple):
    """A stretch of a source, and the one that stands for it in a translation."""

    ours: Span
    theirs: Span
    right: str = ""  # what belongs in the place of theirs, if that is wrong
    kind: Kind = Kind.NUMBER  # of the flag for putting it there


class Pairer(Generic[R]):
    """Pairs off the readings of a source with those of its translation."""

    def __init__(
        self, read: Callable[[str, str], Iterable[R]], texts: tuple[str, str], languages: tuple[str, str]
    ) -> None:
        self._growth = len(texts[1]) / max(len(texts[0]), 1)
        self.ours, self.theirs = (
            list(islice(read(*side), _MAX_READINGS)) for side in zip(texts, languages, strict=True)
        )

    def take(self, fits: Callable[[R, R], object]) -> list[tuple[R, R]]:
        """Take out the pairs that fit, of which one side must be marked. The most alike go first."""
        options = [
            (one, other)
            for one in self.ours
            for other in self.theirs
            if (one.is_marked or other.is_marked) and fits(one, other)
        ]
        taken = []
        for one, other in sorted(options, key=self._distance):
            if one in self.ours and other in self.theirs:
                self.ours.remove(one)
                self.theirs.remove(other)
                taken.append((one, other))
        return taken

    def take_right(self, is_same: Callable[[R, R], object]) -> list[Pairing]:
        return [Pairing(one.span, other.span) for one, other in self.take(is_same)]

    def _distance(self, pair: tuple[R, R]) -> tuple[bool, float]:
        one, other = pair
        return one.is_marked != other.is_marked, abs(one.span.start * self._growth - other.span.start)
