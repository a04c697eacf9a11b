"""Batches by token count, as a function of their number alone, so that a run can resume anywhere."""

import logging
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
import torch

from ..families.codec import Codec
from ..families.forcing import Pairs
from ..text.entries import Entry

logger = logging.getLogger(__name__)

_PAIRS_TOKENISED_AT_ONCE = 20_000


class _Side:
    """Every sentence's tokens in one array. Lists of ints would take ten times the memory."""

    def __init__(self, chunks: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        self.tokens, self.lengths = (np.concatenate(arrays) for arrays in zip(*chunks, strict=True))
        self.starts = self.lengths.cumsum() - self.lengths

    def padded(self, rows: np.ndarray, pad_id: int) -> tuple[torch.Tensor, torch.Tensor]:
        places = np.arange(self.lengths[rows].max())
        real = places < self.lengths[rows, None]
        tokens = np.where(real, self.tokens.take(self.starts[rows, None] + places, mode="clip"), pad_id)
        return torch.from_numpy(tokens).long(), torch.from_numpy(real)


def _packed(rows: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    return np.fromiter(chain.from_iterable(rows), np.int32), np.fromiter(map(len, rows), np.int64)


class TokenBatches:
    """The training pairs in batches.

    Neither side of a batch has over `batch_tokens` tokens, padding included.
    """

    def __init__(
        self, pairs: Sequence[Entry], codec: Codec, batch_tokens: int, max_tokens: int, seed: int
    ) -> None:
        size = _PAIRS_TOKENISED_AT_ONCE
        chunks = [pairs[start : start + size] for start in range(0, len(pairs), size)]
        self._sources = _Side([_packed(codec.encode_sources([p.source for p in chunk])) for chunk in chunks])
        self._targets = _Side([_packed(codec.encode_targets([p.target for p in chunk])) for chunk in chunks])
        self._pad_id, self._seed = codec.tokenizer.pad_token_id, seed
        self._widths = np.maximum(self._sources.lengths, self._targets.lengths)

        limit = min(max_tokens, codec.max_tokens, batch_tokens)
        widths = np.sort(self._widths[self._widths <= limit])
        if not len(widths):
            raise ValueError(f"Every training pair is over {limit} tokens long.")
        if len(widths) < len(pairs):
            logger.warning(
                "Leaving out %d pairs that are over %d tokens long.", len(pairs) - len(widths), limit
            )
        # Each epoch deals the pairs of one width out afresh, so these bounds serve them all.
        self._bounds = [len(widths)]
        while self._bounds[-1]:
            end = self._bounds[-1]
            self._bounds.append(max(0, end - batch_tokens // int(widths[end - 1])))
        self.per_epoch = len(self._bounds) - 1
        self._epoch = lru_cache(maxsize=1)(self._shuffle)

    def __getitem__(self, number: int) -> Pairs:
        epoch, place = divmod(number, self.per_epoch)
        pairs, batches = self._epoch(epoch)
        rows = pairs[self._bounds[batches[place] + 1] : self._bounds[batches[place]]]
        return Pairs(*self._sources.padded(rows, self._pad_id), *self._targets.padded(rows, self._pad_id))

    def target_tokens(self) -> list[int]:
        return np.unique(self._targets.tokens).tolist()

    def lengths(self) -> tuple[torch.Tensor, torch.Tensor]:
        """How many tokens each source and each target has."""
        return torch.from_numpy(self._sources.lengths), torch.from_numpy(self._targets.lengths)

    def _shuffle(self, epoch: int) -> tuple[np.ndarray, np.ndarray]:
        random = np.random.default_rng([self._seed, epoch])
        return np.argsort(self._widths + random.random(len(self._widths))), random.permutation(self.per_epoch)
