"""Computing entries' keys with a model."""

import math
from collections import OrderedDict
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from transformers import PreTrainedModel

from ..text.entries import Entry
from .codec import Codec
from .logits import is_plain, scan_vocabulary
from .parts import Keys
from .states import (
    batches_by_length,
    evaluating,
    is_parallel,
    output_layer,
    pad_rows,
    pool_ngrams,
    teacher_force,
)

_CACHE_BYTES = 2**29
# The logits are the largest tensor of a batch, so their size sets the batch's.
_LOGITS_PER_BATCH = {"cpu": 2**23 + 2**22, "accelerator": 2**27 + 2**26}
_MAX_TOKENS_PER_BATCH = 8192

# Their logits are the output layer's, plus any final_logits_bias. Others may cap or scale them.
_PLAIN_LOGITS = ("t5", "mt5", "marian", "bart", "mbart", "m2m_100", "fsmt")

_NO_KEYS = Keys(np.zeros((0, 0), np.float16), np.zeros(0, np.int32), np.zeros(0, np.float16))


class KeyMaker:
    def __init__(self, model: PreTrainedModel, codec: Codec, ngram: int) -> None:
        self.model, self.codec, self.ngram = model, codec, ngram
        self._cache: OrderedDict[Entry, Keys] = OrderedDict()
        self._cached_bytes = 0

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
        """An entry too long for the model gets no keys."""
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

    def _batches(self, sources: list[list[int]], targets: list[list[int]]) -> Iterator[list[int]]:
        """Bands of like target length, each cut up by source length, so that neither side is much padded."""
        logits = _LOGITS_PER_BATCH["cpu" if self.model.device.type == "cpu" else "accelerator"]
        max_tokens = min(logits // output_layer(self.model).out_features, _MAX_TOKENS_PER_BATCH)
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
        pad_id, device = self.codec.tokenizer.pad_token_id, self.model.device
        input_ids, source_mask = pad_rows(sources, pad_id, device)
        labels, real = pad_rows(targets, pad_id, device)
        if is_parallel(self.model):
            return self.model.retrieval_states(input_ids, source_mask, labels)
        layer = output_layer(self.model)
        scans = self.model.config.model_type in _PLAIN_LOGITS and is_plain(layer)
        states, logits = teacher_force(
            self.model, self.codec.start_id, input_ids, source_mask, labels, not scans
        )
        if not scans:
            wanted = labels.to(logits.device)[..., None]
            return states, logits.float().log_softmax(-1).gather(-1, wanted)[..., 0]
        bias = self.model.final_logits_bias[0] if hasattr(self.model, "final_logits_bias") else None
        log_probs = torch.zeros(labels.shape, device=device)
        log_probs[real], _ = scan_vocabulary(states[real], layer, bias, labels[real])
        return states, log_probs
