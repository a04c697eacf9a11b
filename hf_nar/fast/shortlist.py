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


class Shortlist:
    """An output layer over only the tokens that a memory has."""

    def __init__(self, engine: Engine, tokens: np.ndarray) -> None:
        self._engine, self._tokens, self._listed = engine, torch.from_numpy(tokens), set(tokens.tolist())
        self._output = OutputLayer(engine.weights.output.rows(self._tokens), keep=False)

    def unlisted(self, texts: Iterable[Collection[int]]) -> list[int]:
        return sorted(set().union(*texts) - self._listed)

    def logits(
        self, states: torch.Tensor, counts: Sequence[int], extras: Sequence[list[int] | None]
    ) -> torch.Tensor:
        """The logits of `states`, of which each sentence has `counts`.

        A sentence gets its `extras` too or, given None, every token.
        """
        is_short = torch.from_numpy(np.repeat([own is not None for own in extras], counts))
        if not is_short.any():
            return self._engine.logits(states)
        logits = states.new_full((len(states), self._engine.weights.output.shape[0]), -torch.inf)
        logits.index_copy_(1, self._tokens, self._output(states))
        if not is_short.all():
            logits[~is_short] = self._engine.logits(states[~is_short])
        for own, own_states, own_logits in zip(
            extras, states.split(counts), logits.split(counts), strict=True
        ):
            if own and len(own_states):
                own_logits[:, own] = functional.linear(own_states, *self._rows(torch.tensor(own)))
        return logits

    def _rows(self, tokens: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor | None]:
        (matrix,), bias = self._engine.weights.output.rows(tokens)
        return matrix.float(), None if bias is None else bias.float()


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
