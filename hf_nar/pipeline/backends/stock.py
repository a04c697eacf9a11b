"""An autoregressive model under the stock `generate()`."""

from contextlib import nullcontext
from typing import Any

from transformers import LogitsProcessorList

from ...families.batching import pad_rows
from ...families.runtime import device_of
from ...generation.contrast import RivalDecoder
from ...generation.logits_processor import KNNProcessorForTexts
from ...generation.options import SAVED_OPTIONS
from ...generation.term_bias import TermBiasProcessor
from ...retrieval.keys import KeyMaker
from .backend import Guide, Row, Task


class StockSearch:
    """A call's options, laid over the checkpoint's."""

    def __init__(self, task: Task) -> None:
        self._model = task.model
        given = {name: value for name, value in task.options.items() if name not in ("fast", "drafter")}
        if unsuitable := [name for name in SAVED_OPTIONS if name in given]:
            raise ValueError(
                f"{unsuitable[0]} is for parallel models, and {type(task.model).__name__} is not one."
            )
        if config := given.pop("generation_config", None):
            fields = config.to_diff_dict().items()
            given = {
                name: value for name, value in fields if name[0] != "_" and "version" not in name
            } | given
        self.options = task.codec.generate_options | {"max_length": task.default_length} | given
        if new_tokens := self._setting("max_new_tokens"):
            self.options |= {"max_length": new_tokens + 1, "max_new_tokens": None}
        # Some models force </s> at the limit, so one in the last place proves nothing.
        self.max_tokens: int = self.options["max_length"] - 2

        self.beams: int = self._setting("num_beams") or 1
        if self.beams == 1 and "early_stopping" not in given:
            self.options.pop("early_stopping", None)
        self.samples = bool(self._setting("do_sample"))
        self.wanted: int = self._setting("num_return_sequences") or 1

    def _setting(self, name: str) -> Any:
        return self.options.get(name, getattr(self._model.generation_config, name, None))


class StockBackend:
    """Decodes with the stock `generate()`."""

    reads_terms = False

    def __init__(self, task: Task, search: StockSearch) -> None:
        self.waits_for_longest = device_of(task.model).type == "cpu"
        self._task, self.scorer = task, KeyMaker(task.model, task.codec, ngram=1)
        self.wanted, self.samples, self.max_tokens = search.wanted, search.samples, search.max_tokens
        # The other beams cost nothing more, and one of them may keep a number that the best one drops.
        returned = self.wanted if self.samples else max(search.beams, self.wanted)
        self._options = search.options | {"num_return_sequences": returned, "return_dict_in_generate": False}
        self._knn = None
        if task.store is not None:
            self._knn = KNNProcessorForTexts(task.model, task.store, search.beams, task.knn_config)
            # Ours runs last, so that it sees the caller's bans.
            theirs: Any = search.options.get("logits_processor") or []
            self._options["logits_processor"] = LogitsProcessorList([*theirs, self._knn])

    def decode(
        self,
        sources: list[list[int]],
        lookup_texts: list[str] | None,
        rivals: list[list[int]] | None = None,
        guides: list[Guide] | None = None,
    ) -> list[list[Row]]:
        model, pad_id = self._task.model, self._task.codec.tokenizer.pad_token_id
        input_ids, mask = pad_rows(sources, pad_id, device_of(model))
        if self._knn is not None:
            self._knn.texts = lookup_texts
            self._knn.rivals = (
                RivalDecoder(model, *pad_rows(rivals, pad_id, device_of(model))) if rivals else None
            )
        options = self._options
        if guides:
            bias = TermBiasProcessor([guide.bias(self._task.codec) for guide in guides], start=1)
            others: Any = options.get("logits_processor") or []
            options = options | {"logits_processor": LogitsProcessorList([*others, bias])}
        with self._knn or nullcontext():
            rows = model.generate(input_ids=input_ids, attention_mask=mask.long(), **options)
        return [list(map(Row, group)) for group in rows[:, 1:].unflatten(0, (len(sources), -1)).tolist()]
