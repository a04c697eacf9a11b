"""What a parallel decoding is, and what it is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from .canvas import Canvas, ParallelModel
from .ranking import Ranker
from .source import Source

# What a model may be trained for, beyond one pass over a blank target.
FILLS_MASKS = "fills masks"
OWN_VIEWS = "gives each position its own visible tokens"
COLLAPSES = "writes blanks and repeats"


class Plan(NamedTuple):
    """How one call wants its hypotheses refined."""

    max_passes: int
    candidates: int  # adjacent rows for each sentence
    variant: str | None
    prunes: bool  # the worst candidates may be given up on the way
    ranker: Ranker


@dataclass(frozen=True)
class Decoding:
    """A way to fill a blank canvas. Every model that has what it `needs` offers it."""

    refine: Callable[[ParallelModel, Source, Canvas, Plan], None]
    needs: str | None = FILLS_MASKS
    default_passes: int = 4
    has_fixed_passes: bool = False
    has_lengths: bool = True  # to choose, to limit and to rank
    variants: tuple[str, ...] = ()
    # How many given tokens count, as certain, in the final ranking. None leaves it to the model's layout.
    scored_given_tokens: int | None = None
