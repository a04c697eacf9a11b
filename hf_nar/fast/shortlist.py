"""Scoring only the tokens that a large memory uses, for the sentences that are of its kind."""

from collections.abc import Collection, Iterable, Sequence
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch.nn import functional

from ..retrieval.keys import KeyMaker
from ..retrieval.retriever import Retriever
from .cpu.output import OutputLayer
from .tree import Engine

# Sentences from other domains hardly ever match an entry this well.
MIN_SIMILARITY = 0.3
# The share of a memory's tokens that occur once estimates how many of a new sentence's it lacks.
_MAX_UNSEEN = 0.005

_made: WeakKeyDictionary[KeyMaker, tuple[Engine, list[str], "Shortlist | None"]] = WeakKeyDictionary()


class Columns:
    """The tokens that a batch is scored over, which here are all of them."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def logits(self, states: torch.Tensor, counts: Sequence[int]) -> torch.Tensor:
        """The logits of `states`, of which each sentence has `counts`."""
        return self._engine.logits(states)

    def of(self, tokens: torch.Tensor) -> torch.Tensor:
        return tokens

    def tokens(self, columns: torch.Tensor) -> torch.Tensor:
        return columns


class Shortlist:
    """An output layer over only the tokens that a memory has."""

    def __init__(self, engine: Engine, tokens: np.ndarray) -> None:
        self.engine, self.tokens, self._listed = engine, torch.from_numpy(tokens), set(tokens.tolist())
        self.output = OutputLayer(engine.weights.output.rows(self.tokens), keep=False)

    def unlisted(self, texts: Iterable[Collection[int]]) -> list[int]:
        return sorted(set().union(*texts) - self._listed)

    def columns(self, extras: Sequence[list[int] | None]) -> Columns:
        """For a batch in which each sentence gets its `extras` too or, given None, every token."""
        if all(own is None for own in extras):
            return Columns(self.engine)
        return _Mixed(self, extras) if None in extras else _Listed(self, extras)


class _Listed(Columns):
    """The shortlist, the batch's extras, and one column of -inf that stands for every other token."""

    def __init__(self, shortlist: Shortlist, extras: Sequence[list[int] | None]) -> None:
        self._output, output = shortlist.output, shortlist.engine.weights.output
        more = np.array(sorted(set().union(*filter(None, extras))), np.int64)
        (matrix,), bias = output.rows(torch.from_numpy(more))
        self._matrix = functional.pad(matrix.float(), (0, 0, 0, 1))
        is_own = np.array([np.isin(more, own or []) for own in extras])
        biases = np.where(is_own, 0 if bias is None else bias.float().numpy(), -np.inf).astype(np.float32)
        self._biases = np.pad(biases, ((0, 0), (0, 1)), constant_values=-np.inf)
        self.listed = torch.cat([shortlist.tokens, torch.from_numpy(more)])
        self._tokens = functional.pad(self.listed, (0, 1))
        self._columns = torch.full((output.shape[0],), len(self.listed))
        self._columns[self.listed] = torch.arange(len(self.listed))

    def logits(self, states: torch.Tensor, counts: Sequence[int]) -> torch.Tensor:
        more = torch.addmm(torch.from_numpy(self._biases.repeat(counts, axis=0)), states, self._matrix.T)
        return torch.cat([self._output(states), more], dim=1)

    def of(self, tokens: torch.Tensor) -> torch.Tensor:
        return self._columns[tokens]

    def tokens(self, columns: torch.Tensor) -> torch.Tensor:
        return self._tokens[columns]


class _Mixed(Columns):
    """Every token, for a batch in which only some sentences keep to the shortlist."""

    def __init__(self, shortlist: Shortlist, extras: Sequence[list[int] | None]) -> None:
        super().__init__(shortlist.engine)
        self._short, self._is_short = (
            _Listed(shortlist, extras),
            np.array([own is not None for own in extras]),
        )

    def logits(self, states: torch.Tensor, counts: Sequence[int]) -> torch.Tensor:
        logits = states.new_full((len(states), self._engine.weights.output.shape[0]), -torch.inf)
        logits.index_copy_(1, self._short.listed, self._short.logits(states, counts)[:, :-1])
        if (is_whole := torch.from_numpy(~self._is_short.repeat(counts))).any():
            logits[is_whole] = self._engine.logits(states[is_whole])
        return logits


def shortlist_for(retriever: Retriever, engine: Engine) -> Shortlist | None:
    """The shortlist of a memory's tokens.

    None if the stored keys are too few to show the domain's vocabulary, or if little would be saved.
    """
    maker, keyed = retriever.maker, [part.name for part in retriever.contents.parts if part.has_keys]
    if maker not in _made or _made[maker][0] is not engine or _made[maker][1] != keyed:
        counts = retriever.token_counts(engine.weights.output.shape[0])
        is_useful = (counts == 1).sum() < _MAX_UNSEEN * counts.sum() and (counts > 0).mean() < 0.5
        _made[maker] = engine, keyed, Shortlist(engine, np.flatnonzero(counts)) if is_useful else None
    return _made[maker][2]
