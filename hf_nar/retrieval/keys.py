"""Computing entries' keys with a model."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from transformers import PreTrainedModel

from ..text.entries import Entry
from .codec import Codec
from .parts import Keys
from .states import evaluating, is_parallel, output_layer, pad_rows, pool_ngrams

_CACHE_BYTES = 2**29
# The logits are the largest tensor of a batch, so their size sets the batch's.
_LOGITS_PER_BATCH = {"cpu": 2**24 + 2**23, "accelerator": 2**28}
_MOST_TOKENS_PER_BATCH = 8192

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
        lengths = [max(len(source), len(target)) for source, target in zip(sources, targets, strict=True)]
        keys = [_NO_KEYS] * len(entries)
        with evaluating(self.model):
            for batch in self._batches(lengths):
                states, log_probs = self._force([sources[i] for i in batch], [targets[i] for i in batch])
                vectors = pool_ngrams(states.float(), self.ngram).half().cpu().numpy()
                log_probs = log_probs.half().cpu()
                for row, index in enumerate(batch):
                    end = len(targets[index])
                    tokens = np.array(targets[index], np.int32)
                    keys[index] = Keys(vectors[row, :end].copy(), tokens, log_probs[row, :end].numpy())
        return keys

    def _batches(self, lengths: Sequence[int]) -> Iterator[list[int]]:
        logits = _LOGITS_PER_BATCH["cpu" if self.model.device.type == "cpu" else "accelerator"]
        most_tokens = min(logits // output_layer(self.model).out_features, _MOST_TOKENS_PER_BATCH)
        batch: list[int] = []
        for index in sorted(range(len(lengths)), key=lengths.__getitem__):
            if lengths[index] > self.codec.max_tokens:
                break
            if batch and (len(batch) + 1) * lengths[index] > most_tokens:
                yield batch
                batch = []
            batch.append(index)
        if batch:
            yield batch

    def _force(self, sources: list[list[int]], targets: list[list[int]]) -> tuple[torch.Tensor, torch.Tensor]:
        """For each target token, the state that predicts it and the log-probability that it gets."""
        pad_id, device = self.codec.tokenizer.pad_token_id, self.model.device
        input_ids, source_mask = pad_rows(sources, pad_id, device)
        labels, _ = pad_rows(targets, pad_id, device)
        if is_parallel(self.model):
            return self.model.retrieval_states(input_ids, source_mask, labels)
        states: list[torch.Tensor] = []
        with output_layer(self.model).register_forward_pre_hook(lambda _, inputs: states.append(inputs[0])):
            logits = self.model(
                input_ids=input_ids,
                attention_mask=source_mask.long(),
                decoder_input_ids=torch.nn.functional.pad(labels[:, :-1], (1, 0), value=self.codec.start_id),
                use_cache=False,  # with a cache, FSMT drops its causal mask
            ).logits
        log_probs = logits.float().log_softmax(-1).gather(-1, labels[..., None].to(logits.device))
        return states[0], log_probs[..., 0]
