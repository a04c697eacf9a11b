"""Running `generate()` over many sentences, in batches of like length."""

import logging
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple

import torch
from tqdm.auto import tqdm
from transformers import LogitsProcessorList, PreTrainedModel

from ..generation.lean.loop import LeanLoop, obstacle
from ..generation.logits_processor import KNNLogitsProcessor
from ..generation.options import SAVED_OPTIONS, resolve_options
from ..retrieval.codec import Codec
from ..retrieval.config import KNNConfig
from ..retrieval.datastore import Datastore
from ..retrieval.states import is_parallel, pad_rows

_warn_once = cache(logging.getLogger(__name__).warning)

# Checkpoints often carry no max_length, or a leftover 20.
_MIN_DEFAULT_LENGTH = 256
# Sentence-level models drop clauses of longer sources, whatever their position limit.
_LONGEST_SOURCE = 110
# A source's length counts its prefix, and short sentences vary much.
_SHORTNESS_ALLOWANCE = 6

_passes: ContextVar[list[int] | None] = ContextVar("passes", default=None)


@contextmanager
def counting_passes() -> Iterator[list[int]]:
    """The list gets the passes of each hypothesis that a parallel model decodes within the block."""
    counts: list[int] = []
    token = _passes.set(counts)
    try:
        yield counts
    finally:
        _passes.reset(token)


class Request(NamedTuple):
    model_text: str
    lookup_text: str  # what the memory is searched with


class Hypothesis(NamedTuple):
    text: str
    was_cut: bool = False
    is_short: bool = False


class Decoder(ABC):
    """One call's worth of settings."""

    wanted: int  # translations of each sentence
    samples = False
    _max_tokens: int  # that a hypothesis can have before its </s>

    def __init__(self, model: PreTrainedModel, codec: Codec) -> None:
        self._model, self._codec = model, codec
        configured = codec.generate_options.get("max_length") or model.generation_config.max_length or 0
        self._default_length = min(max(configured, _MIN_DEFAULT_LENGTH), codec.max_tokens)
        # A translation may need twice the tokens of its source.
        self.max_source_tokens = min(self._default_length // 2, _LONGEST_SOURCE)

    def __call__(self, requests: Sequence[Request], batch_size: int) -> list[list[Hypothesis]]:
        """For each request at least `wanted` hypotheses, best first."""
        encoded = self._codec.encode_sources([request.model_text for request in requests])
        order = sorted(range(len(requests)), key=lambda index: -len(encoded[index]))
        results: dict[int, list[Hypothesis]] = {}
        with tqdm(
            total=len(order), unit=" sentences", file=sys.stderr, disable=None, delay=2, leave=False
        ) as bar:
            for start in range(0, len(order), batch_size):
                batch = order[start : start + batch_size]
                groups = self._decode([encoded[i] for i in batch], [requests[i].lookup_text for i in batch])
                for index, group in zip(batch, groups, strict=True):
                    results[index] = [self._hypothesis(row, len(encoded[index])) for row in group]
                bar.update(len(batch))
        return [results[index] for index in range(len(requests))]

    def _decode(self, sources: list[list[int]], lookup_texts: list[str]) -> list[list[list[int]]]:
        input_ids, mask = pad_rows(sources, self._codec.tokenizer.pad_token_id, self._model.device)
        return self._generate(input_ids, mask.long(), lookup_texts).unflatten(0, (len(sources), -1)).tolist()

    @abstractmethod
    def _generate(self, input_ids: torch.Tensor, mask: torch.Tensor, lookup_texts: list[str]) -> torch.Tensor:
        """The hypotheses, without a start token."""

    def _hypothesis(self, tokens: list[int], source_length: int) -> Hypothesis:
        end_id = self._codec.end_id
        length = tokens.index(end_id) if end_id in tokens else len(tokens)
        return Hypothesis(
            self._codec.decode_target(tokens[:length]),
            was_cut=length >= self._max_tokens,
            is_short=length < source_length / 2 - _SHORTNESS_ALLOWANCE,
        )


def make_decoder(
    model: PreTrainedModel,
    codec: Codec,
    store: Datastore | None,
    knn_config: KNNConfig | None,
    options: dict[str, Any],
) -> Decoder:
    """`options` are those of the model's `generate()`."""
    kind = _ParallelDecoder if is_parallel(model) else _AutoregressiveDecoder
    return kind(model, codec, store, knn_config, dict(options))


class _AutoregressiveDecoder(Decoder):
    def __init__(
        self,
        model: PreTrainedModel,
        codec: Codec,
        store: Datastore | None,
        knn_config: KNNConfig | None,
        options: dict[str, Any],
    ) -> None:
        super().__init__(model, codec)
        fast = options.pop("fast", False)
        if unsuitable := [name for name in SAVED_OPTIONS if name in options]:
            raise ValueError(
                f"{unsuitable[0]} is for parallel models, and {type(model).__name__} is not one."
            )
        if config := options.pop("generation_config", None):
            fields = config.to_diff_dict().items()
            options = {
                name: value for name, value in fields if name[0] != "_" and "version" not in name
            } | options
        self._options = codec.generate_options | {"max_length": self._default_length} | options
        if new_tokens := self._setting("max_new_tokens"):
            self._options |= {"max_length": new_tokens + 1, "max_new_tokens": None}
        # Some models force </s> at the limit, so one in the last place proves nothing.
        self._max_tokens = self._options["max_length"] - 2

        beams = self._setting("num_beams") or 1
        if beams == 1 and "early_stopping" not in options:
            self._options.pop("early_stopping", None)
        self.samples = bool(self._setting("do_sample"))
        self.wanted = self._setting("num_return_sequences") or 1
        self._loop = self._lean_loop(store, knn_config) if fast else None
        # The other beams cost nothing more, and one of them may keep a number that the best one drops.
        self._options["num_return_sequences"] = self.wanted if self.samples else max(beams, self.wanted)
        self._options["return_dict_in_generate"] = False
        self._knn = None
        if store is not None and self._loop is None:
            self._knn = KNNLogitsProcessor(model, store, beams, knn_config)
            # Ours runs last, so that it sees the caller's bans.
            theirs = options.get("logits_processor") or []
            self._options["logits_processor"] = LogitsProcessorList([*theirs, self._knn])

    def _lean_loop(self, store: Datastore | None, knn_config: KNNConfig | None) -> LeanLoop | None:
        options = self._model.generation_config.to_diff_dict() | self._options
        if reason := obstacle(self._model, self._codec, options):
            _warn_once(f"The fast loop does not support {reason}, so generate() is used at its usual speed.")
            return None
        return LeanLoop(self._model, self._codec, store, knn_config, options)

    def _decode(self, sources: list[list[int]], lookup_texts: list[str]) -> list[list[list[int]]]:
        return (self._loop or super()._decode)(sources, lookup_texts)

    def _setting(self, name: str) -> Any:
        return self._options.get(name, getattr(self._model.generation_config, name, None))

    def _generate(self, input_ids: torch.Tensor, mask: torch.Tensor, lookup_texts: list[str]) -> torch.Tensor:
        if self._knn is not None:
            self._knn._use_texts(lookup_texts)
        with self._knn or nullcontext():
            return self._model.generate(input_ids=input_ids, attention_mask=mask, **self._options)[:, 1:]


class _ParallelDecoder(Decoder):
    def __init__(
        self,
        model: PreTrainedModel,
        codec: Codec,
        store: Datastore | None,
        knn_config: KNNConfig | None,
        options: dict[str, Any],
    ) -> None:
        super().__init__(model, codec)
        if store is not None:
            options |= {"datastore": store, "knn_config": knn_config}
        self._config = options.pop("generation_config", model.generation_config)
        self._options = options | {"return_dict_in_generate": True, "output_passes": False}
        resolved = resolve_options(self._options, self._config, model.decodings)
        self.wanted = resolved.num_return_sequences
        self._max_tokens = (resolved.max_new_tokens or resolved.max_length or codec.max_tokens) - 1

    def _generate(self, input_ids: torch.Tensor, mask: torch.Tensor, lookup_texts: list[str]) -> torch.Tensor:
        output = self._model.generate(
            input_ids, self._config, attention_mask=mask, _lookup_texts=lookup_texts, **self._options
        )
        if (counts := _passes.get()) is not None:
            counts += output.num_passes.tolist()
        return output.sequences
