"""What the lean loop asks of an engine: decoder passes over trees of tokens.

Each sentence has one cache, in which a token takes any free slot and attends to its ancestors' slots. So
beams share their prefixes, nothing is reordered, and a draft is one more branch.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch.nn import functional

from ..families.weights import Weights

NO_ANCESTOR = -1


class Rows:
    """Moves a batch's tokens between their packed and their padded form.

    Linear layers get the tokens of all sentences packed. Only attention and retrieval get them padded.
    """

    def __init__(self, counts: Sequence[int], device: torch.device) -> None:
        self.shape, self._device = (len(counts), max(counts)), device
        self.is_real = np.arange(max(counts)) < np.array(counts)[:, None]
        self.sentences, self.places = self.is_real.nonzero()  # of each packed token
        self._is_full = min(counts) == max(counts)

    @cached_property
    def sources(self) -> np.ndarray:
        """For each padded place its packed token. Padding repeats the first."""
        sources = np.zeros(self.shape, np.int64)
        sources[self.is_real] = np.arange(len(self.places))
        return sources

    @cached_property
    def index(self) -> tuple[torch.Tensor, ...]:
        """`sentences` and `places` on the device."""
        return torch.from_numpy(np.array([self.sentences, self.places])).to(self._device).unbind()

    def padded(self, packed: torch.Tensor) -> torch.Tensor:
        if self._is_full:
            return packed.unflatten(0, self.shape)
        padded = packed.new_zeros(*self.shape, *packed.shape[1:])
        padded[self.index] = packed
        return padded

    def packed(self, padded: torch.Tensor) -> torch.Tensor:
        return padded.flatten(0, 1) if self._is_full else padded[self.index]


class Tree:
    """The tokens of one pass, packed. A path is the slots of a token's ancestors and then its own."""

    def __init__(self, rows: Rows, tokens: Sequence[int], paths: Sequence[Sequence[int]]) -> None:
        self.rows, self.tokens, self._paths = rows, np.array(tokens), paths
        self.slots = np.array([path[-1] for path in paths])
        self.depths = np.array([len(path) - 1 for path in paths])
        self.width = 1 + max(map(max, paths))  # the slots that the cache needs

    def steps_back(self, width: int) -> np.ndarray:
        """How far back each slot's token is, or NO_ANCESTOR, as [tokens, width]."""
        steps = np.full((len(self._paths), width), NO_ANCESTOR)
        for row, path in zip(steps, self._paths, strict=True):
            row[path] = np.arange(len(path) - 1, -1, -1)
        return steps


class TreeDecoder(Protocol):
    """One batch of encoded sentences, with their caches."""

    def run(self, tree: Tree) -> torch.Tensor:
        """Each token's state, packed, in float32. A sentence with no token has ended for good."""

    def keep(self, sentences: list[int]) -> None:
        """Go on with only these sentences."""


class Engine(Protocol):
    """A stock model, made ready for one device."""

    weights: Weights

    def start(self, sources: Sequence[Sequence[int]], max_tokens: int) -> TreeDecoder:
        """Encode `sources`. No path will be longer than `max_tokens`."""

    def logits(self, states: torch.Tensor) -> torch.Tensor:
        """The output layer, in float32."""


class NgramQueries:
    """Gives each token of a batch's trees the mean of its last n states."""

    def __init__(self, ngram: int) -> None:
        self._ngram = ngram
        self._states: torch.Tensor | None = None  # [sentences, slots, width]

    def __call__(self, tree: Tree, states: torch.Tensor) -> torch.Tensor:
        """The queries, padded."""
        rows = tree.rows
        if self._ngram == 1:
            return rows.padded(states)
        if self._states is None:
            self._states = states.new_zeros(rows.shape[0], 0, states.shape[-1])
        if self._states.shape[1] < tree.width:
            self._states = functional.pad(self._states, (0, 0, 0, tree.width))
        self._states[rows.index[0], torch.from_numpy(tree.slots).to(states.device)] = states
        steps = tree.steps_back(tree.width)
        is_recent = (steps != NO_ANCESTOR) & (steps < self._ngram)
        shares = torch.from_numpy(is_recent / is_recent.sum(axis=1, keepdims=True)).float().to(states.device)
        return rows.padded(shares) @ self._states[:, : tree.width]

    def keep(self, sentences: list[int]) -> None:
        self._states = None if self._states is None else self._states[sentences]
