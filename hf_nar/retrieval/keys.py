"""Computing entries' keys with a model."""

import math
from collections import OrderedDict
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from transformers import PreTrainedModel

from ..families.batching import batches_by_length
from ..families.codec import Codec
from ..families.forcing import max_batch_tokens
from ..families.registry import output_layer
from ..families.runtime import device_of, evaluating
from ..text.entries import Entry
from .ngrams import pool_ngrams
from .parts import Keys

_CACHE_BYTES = 2**29


_NO_KEYS = Keys(np.zeros((0, 0), np.float16), np.zeros(0, np.int32), np.zeros(0, np.float16))


class KeyMaker:
    """Computes the keys of entries with one model, and caches them."""

    def __init__(self, model: PreTrainedModel, codec: Codec, ngram: int, key_pass: str | None = None) -> None:
        self.model, self.codec, self.ngram = model, codec, ngram
        self.family = codec.family.keyed_by(key_pass)
        self._keying = self.family.keying(model)
        self._cache: OrderedDict[Entry, Keys] = OrderedDict()
        self._cached_bytes = 0

    def is_current(self, model: PreTrainedModel) -> bool:
        """Whether `model` would give the cached keys. A parallel model's decoding may have changed."""
        return model is self.model and self.family.keying(model) == self._keying

    def cached(self, entries: Sequence[Entry]) -> list[Keys]:
        missing = [entry for entry in dict.fromkeys(entries) if entry not in self._cache]
        for entry, keys in zip(missing, self.compute(missing), strict=True):
            self._cache[entry] = keys
            self._cached_bytes += keys.vectors.nbytes
        for entry in entries:
            self._cache.move_to_end(entry)
        found = [self._cache[entry] for entry in entries]
        while self._cached_bytes > _CACHE_BYTES:
            self._cached_bytes -= self._cache.popitem(last=False)[1].vectors.nbytes
        return found

    def compute(self, entries: Sequence[Entry]) -> list[Keys]:
        """Each entry's keys. An entry too long for the model gets no keys."""
        if not entries:
            return []
        sources = self.codec.encode_sources([entry.source for entry in entries])
        targets = self.codec.encode_targets([entry.target for entry in entries])
        keys = [_NO_KEYS] * len(entries)
        with evaluating(self.model):
            for batch in self._batches(sources, targets):
                states, log_probs = self._force([sources[i] for i in batch], [targets[i] for i in batch])
                vectors = pool_ngrams(states.float(), self.ngram).half().cpu().numpy()
                log_probs = log_probs.half().cpu()
                for row, index in enumerate(batch):
                    end = len(targets[index])
                    tokens = np.array(targets[index], np.int32)
                    keys[index] = Keys(vectors[row, :end].copy(), tokens, log_probs[row, :end].numpy())
        return keys

    def log_probs(self, pairs: Sequence[Entry]) -> list[np.ndarray]:
        """What the model alone gives each token of each target."""
        return [keys.log_probs.astype(float) for keys in self.compute(pairs)]

    def _batches(self, sources: list[list[int]], targets: list[list[int]]) -> Iterator[list[int]]:
        """The indices of the pairs that fit the model, in batches.

        They are bands of like target length, each cut up by source length, so that neither side is much
        padded.
        """
        is_scanned = self.codec.family.can_scan(self.model)
        max_tokens = max_batch_tokens(
            output_layer(self.model).out_features, device_of(self.model), is_scanned
        )
        fitting = [
            i for i in range(len(sources)) if max(len(sources[i]), len(targets[i])) <= self.codec.max_tokens
        ]
        band_tokens = max(max_tokens, math.isqrt(max_tokens * sum(len(targets[i]) for i in fitting)))
        for places in batches_by_length([len(targets[i]) for i in fitting], band_tokens):
            band = [fitting[place] for place in places]
            width = len(targets[band[-1]])
            for batch in batches_by_length([len(sources[i]) + width for i in band], 2 * max_tokens):
                yield [band[place] for place in batch]

    def _force(self, sources: list[list[int]], targets: list[list[int]]) -> tuple[torch.Tensor, torch.Tensor]:
        """For each target token, the state that predicts it and the log-probability that it gets."""
        pairs = self.codec.pairs(sources, targets, device_of(self.model))
        return self.family.force_labels(self.model, self.codec.start_id, pairs)
