"""Running a backend over many sentences, in batches of like length."""

import math
import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

from tqdm.auto import tqdm

from ..families.batching import batches_by_length
from .backends.backend import Guide, Row, Task
from .backends.choice import backend_for

# Sentence-level models drop clauses of longer sources, whatever their position limit.
_MAX_SOURCE_TOKENS = 110
# A source's length counts its prefix, and short sentences vary much.
_SHORTNESS_ALLOWANCE = 6
_MAX_SPREAD = 1.3  # of the lengths in a batch that waits for its longest


class Request(NamedTuple):
    """One text to decode."""

    model_text: str
    lookup_text: str  # what the memory is searched with
    rival_text: str = ""  # for contrastive decoding, which all requests of a call ask for or none does
    guide: Guide | None = None  # likewise


class Hypothesis(NamedTuple):
    """A translation as a model wrote it, before any check."""

    text: str
    was_cut: bool = False
    is_short: bool = False  # far shorter than its source, in tokens
    passes: int | None = None  # of a parallel model's decoder


class Decoder:
    """Turns texts into hypotheses, under one call's settings."""

    def __init__(self, task: Task) -> None:
        self._codec, self._backend = task.codec, backend_for(task)
        self.wanted, self.samples = self._backend.wanted, self._backend.samples
        self.reads_terms = self._backend.reads_terms
        self.scorer, self.max_tokens = self._backend.scorer, self._backend.max_tokens
        # A translation may need twice the tokens of its source.
        self.max_source_tokens = min(task.default_length // 2, _MAX_SOURCE_TOKENS)

    def __call__(self, requests: Sequence[Request], batch_size: int) -> list[list[Hypothesis]]:
        """For each request at least `wanted` hypotheses, best first."""
        encoded = self._codec.encode_sources([request.model_text for request in requests])
        rivals = self._codec.encode_sources(
            [request.rival_text for request in requests if request.rival_text]
        )
        spread = _MAX_SPREAD if self._backend.waits_for_longest else math.inf
        results: dict[int, list[Hypothesis]] = {}
        with tqdm(
            total=len(requests), unit=" sentences", file=sys.stderr, disable=None, delay=2, leave=False
        ) as bar:
            for batch in batches_by_length(
                list(map(len, encoded)), max_rows=batch_size, longest_first=True, max_spread=spread
            ):
                groups = self._backend.decode(
                    [encoded[i] for i in batch],
                    [requests[i].lookup_text for i in batch],
                    [rivals[i] for i in batch] if rivals else None,
                    [guide for i in batch if (guide := requests[i].guide)] or None,
                )
                for index, group in zip(batch, groups, strict=True):
                    results[index] = [
                        self._hypothesis(row, requests[index].model_text, len(encoded[index]))
                        for row in group
                    ]
                bar.update(len(batch))
        return [results[index] for index in range(len(requests))]

    def _hypothesis(self, row: Row, source: str, source_length: int) -> Hypothesis:
        tokens, end_id = row.tokens, self._codec.end_id
        length = tokens.index(end_id) if end_id in tokens else len(tokens)
        text = self._codec.decode_target(tokens[:length])
        if self._codec.family.is_parallel and "  " not in source:
            text = re.sub(" {2,}", " ", text)  # two positions may each write the space before a word
        return Hypothesis(
            text,
            was_cut=row.was_cut or length >= self.max_tokens,
            is_short=length < source_length / 2 - _SHORTNESS_ALLOWANCE,
            passes=row.passes,
        )
