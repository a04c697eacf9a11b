"""An autoregressive model in the lean loop of `fast=True`."""

import logging
from functools import cache
from typing import Any

from ...fast.loop import LeanLoop, obstacle
from ...retrieval.keys import KeyMaker
from .backend import Guide, Row, Task
from .stock import StockSearch

_warn_once = cache(logging.getLogger(__name__).warning)


class LeanBackend:
    """Decodes with the lean loop."""

    samples = False
    reads_terms = False
    waits_for_longest = False

    def __init__(self, task: Task, search: StockSearch, loop: LeanLoop) -> None:
        self._codec, self._loop = task.codec, loop
        self.scorer = loop.key_maker or KeyMaker(task.model, task.codec, ngram=1)
        self.wanted, self.max_tokens = search.wanted, search.max_tokens

    def decode(
        self,
        sources: list[list[int]],
        lookup_texts: list[str] | None,
        rivals: list[list[int]] | None = None,
        guides: list[Guide] | None = None,
    ) -> list[list[Row]]:
        texts = lookup_texts or list(map(self._codec.decode_source, sources))
        biases = [guide.bias(self._codec) for guide in guides or ()]
        drafts = self._codec.encode_targets([guide.draft for guide in guides]) if guides else None
        return [list(map(Row, group)) for group in self._loop(sources, texts, rivals, biases, drafts)]


def lean_backend(task: Task, search: StockSearch) -> LeanBackend | None:
    """The backend, if the task asks for it or gains by it, and the loop can serve this model and search.

    Retries differ much in length, and `generate()` would keep them all waiting for the longest. Outside fast
    mode they keep the model's own precision. With a drafter, the loop stands in for `generate()` and searches
    just as that does.
    """
    is_fast, drafter = bool(task.options.get("fast")), task.options.get("drafter")
    if not (is_fast or drafter or task.is_retry):
        return None
    if reason := lean_obstacle(task, search):
        if drafter:
            raise ValueError(f"A drafter needs the fast loop, which does not support {reason}.")
        if is_fast:
            _warn_once(f"The fast loop does not support {reason}, so generate() is used at its usual speed.")
        return None
    options = _options(task, search)
    loop = LeanLoop(
        task.model,
        task.codec,
        task.store,
        task.knn_config,
        options,
        exact=not (is_fast or task.is_retry),
        rounds=is_fast,
        propose=drafter,
    )
    return LeanBackend(task, search, loop)


def lean_obstacle(task: Task, search: StockSearch) -> str | None:
    """What the loop cannot serve of this model, search and memory, if anything."""
    if task.store is not None and search.beams > 1:
        settings = task.store.settings(task.knn_config)
        if settings.beam_update and settings.weight:
            return "this memory's beam update"
    return obstacle(task.model, task.codec, _options(task, search))


def _options(task: Task, search: StockSearch) -> dict[str, Any]:
    return task.model.generation_config.to_diff_dict() | search.options
