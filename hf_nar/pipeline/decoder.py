"""Running `generate()` over many sentences, in batches of like length."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from tqdm.auto import tqdm
from transformers import LogitsProcessorList, PreTrainedModel

from ..generation.logits_processor import KNNLogitsProcessor
from ..retrieval.codec import Codec
from ..retrieval.config import KNNConfig
from ..retrieval.datastore import Datastore
from ..retrieval.states import pad_rows

# Checkpoints often carry no max_length, or a leftover 20.
_LEAST_DEFAULT_LENGTH = 256


class Request(NamedTuple):
    model_text: str
    lookup_text: str  # what the memory is searched with


class Hypothesis(NamedTuple):
    text: str
    was_cut: bool


class Decoder:
    """One call's worth of settings. `options` are those of `generate()`."""

    def __init__(
        self,
        model: PreTrainedModel,
        codec: Codec,
        store: Datastore | None,
        knn_config: KNNConfig | None,
        options: dict[str, Any],
    ) -> None:
        self._model, self._codec = model, codec
        options = dict(options)
        if config := options.pop("generation_config", None):
            fields = config.to_diff_dict().items()
            options = {
                name: value for name, value in fields if name[0] != "_" and "version" not in name
            } | options
        configured_length = (
            codec.generate_options.get("max_length") or model.generation_config.max_length or 0
        )
        default_length = min(max(configured_length, _LEAST_DEFAULT_LENGTH), codec.max_tokens)
        # A translation may need twice the tokens of its source.
        self.max_source_tokens = default_length // 2
        self._options = codec.generate_options | {"max_length": default_length} | options
        if self._setting("max_new_tokens"):
            self._options["max_length"] = self._setting("max_new_tokens") + 1
            self._options["max_new_tokens"] = None

        beams = self._setting("num_beams") or 1
        if beams == 1 and "early_stopping" not in options:
            self._options.pop("early_stopping", None)
        self.samples = bool(self._setting("do_sample"))
        self.wanted: int = self._setting("num_return_sequences") or 1
        # The other beams cost nothing more, and one of them may keep a number that the best one drops.
        self._options["num_return_sequences"] = self.wanted if self.samples else max(beams, self.wanted)
        self._options["return_dict_in_generate"] = False
        self._knn = None if store is None else KNNLogitsProcessor(model, store, beams, knn_config)

    def __call__(self, requests: Sequence[Request], batch_size: int) -> list[list[Hypothesis]]:
        """For each request its hypotheses, best first."""
        encoded = self._codec.encode_sources([request.model_text for request in requests])
        order = sorted(range(len(requests)), key=lambda index: -len(encoded[index]))
        results: dict[int, list[Hypothesis]] = {}
        with tqdm(
            total=len(order), unit=" sentences", file=sys.stderr, disable=None, delay=2, leave=False
        ) as bar:
            for start in range(0, len(order), batch_size):
                batch = order[start : start + batch_size]
                found = self._generate([encoded[i] for i in batch], [requests[i].lookup_text for i in batch])
                results.update(zip(batch, found, strict=True))
                bar.update(len(batch))
        return [results[index] for index in range(len(requests))]

    def _setting(self, name: str) -> Any:
        return self._options.get(name, getattr(self._model.generation_config, name, None))

    def _generate(self, sources: list[list[int]], lookup_texts: list[str]) -> list[list[Hypothesis]]:
        input_ids, mask = pad_rows(sources, self._codec.tokenizer.pad_token_id, self._model.device)
        options = dict(self._options)
        if self._knn is not None:
            self._knn._use_texts(lookup_texts)
            # Ours runs last, so that it sees the caller's bans.
            options["logits_processor"] = LogitsProcessorList(
                [*(options.get("logits_processor") or []), self._knn]
            )
        with self._knn or nullcontext():
            rows = self._model.generate(input_ids=input_ids, attention_mask=mask.long(), **options)
        return [
            list(map(self._hypothesis, group)) for group in rows.unflatten(0, (len(sources), -1)).tolist()
        ]

    def _hypothesis(self, row: list[int]) -> Hypothesis:
        end_id, tokens = self._codec.tokenizer.eos_token_id, row[1:]
        length = tokens.index(end_id) if end_id in tokens else len(tokens)
        # Some models force </s> at the limit, so one in the last place proves nothing.
        was_cut = length + 2 >= self._options["max_length"]
        return Hypothesis(self._codec.decode_target(tokens[:length]), was_cut)
