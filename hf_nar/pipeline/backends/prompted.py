"""A decoder-only model under the stock `generate()`."""

from contextlib import nullcontext
from typing import Any

from transformers import LogitsProcessorList

from ...families.codec import PromptCodec
from ...families.prompt import Pair
from ...families.runtime import device_of, evaluating
from ...generation.endings import Endings
from ...generation.logits_processor import KNNProcessorForPrompts
from ...generation.reading import PromptReader, cache_before_last, padded_left
from ...generation.term_bias import TermBiasProcessor
from ...retrieval.keys import KeyMaker
from .backend import Guide, Row, Task, ample_length
from .stock import StockSearch

# An example costs time by its length, and one that dwarfs the source is no close match.
_MAX_EXAMPLE_GROWTH = 2
_MAX_PROMPT_TOKENS = 1024
_SAMPLING_OPTIONS = ("temperature", "top_k", "top_p", "min_p")


class PromptedBackend:
    """Decodes with a decoder-only model, whose prompts get the memory's best matches and the terms."""

    reads_terms = True

    def __init__(self, task: Task, search: StockSearch, codec: PromptCodec) -> None:
        self._task, self._codec, self._beams = task, codec, search.beams
        self.waits_for_longest = device_of(task.model).type == "cpu"
        self.scorer = KeyMaker(task.model, codec, ngram=1)
        self.wanted, self.samples = search.wanted, search.samples
        is_limited = search.options["max_length"] != task.default_length
        self.max_tokens = min(search.max_tokens + 1, codec.max_tokens) if is_limited else codec.max_tokens
        self._has_callers_limit = is_limited and not task.is_retry
        self._settings = task.store.settings(task.knn_config) if task.store is not None else None

        self._options = {} if self.samples else dict.fromkeys(_SAMPLING_OPTIONS)
        self._options |= search.options | {
            "num_return_sequences": self.wanted if self.samples else max(search.beams, self.wanted),
            "return_dict_in_generate": False,
            "eos_token_id": codec.end_id,
            "pad_token_id": codec.pad_id,
        }

    def decode(
        self,
        sources: list[list[int]],
        lookup_texts: list[str] | None,
        rivals: list[list[int]] | None = None,
        guides: list[Guide] | None = None,
    ) -> list[list[Row]]:
        codec, model = self._codec, self._task.model
        texts = list(map(codec.decode_source, sources))
        lookup_texts = lookup_texts or texts
        terms = [guide.terms for guide in guides] if guides else [()] * len(texts)
        ample = [ample_length(len(source), codec) for source in sources]
        limits = list(map(self._limit, ample))
        examples = list(map(self._examples, lookup_texts, ample))
        prompts = list(map(self._prompt, texts, examples, terms, limits))
        input_ids, mask = padded_left(prompts, codec.pad_id, device_of(model))
        start = input_ids.shape[1]

        endings = Endings(codec, texts, limits, start, self._task.min_length)
        knn = self._knn(texts, prompts, rivals)
        # Ours run after the caller's, so that they see its bans.
        processors = [*(self._options.get("logits_processor") or ()), endings]
        if knn is not None:
            knn.texts, knn.start = lookup_texts, start
            processors.append(knn)
        if guides:
            processors.append(TermBiasProcessor([guide.bias(codec) for guide in guides], start))
        options = self._options | {
            "logits_processor": LogitsProcessorList(processors),
            "max_length": start + max(limits) + 1,
        }
        with evaluating(model):
            options |= self._cache_option(prompts)
            with knn or nullcontext():
                rows = model.generate(input_ids=input_ids, attention_mask=mask, **options)
        groups = rows[:, start:].unflatten(0, (len(sources), -1)).tolist()
        return [
            [Row(endings.translation(row, place), was_cut=endings.was_cut(row, place)) for row in group]
            for place, group in enumerate(groups)
        ]

    def _limit(self, ample: int) -> int:
        if self._has_callers_limit:
            return self.max_tokens
        return min(self._task.min_length + ample, self.max_tokens)

    def _prompt(self, text: str, examples: list[Pair], terms: tuple[Pair, ...], limit: int) -> list[int]:
        """The prompt with as many of the examples as the model has room for. The best stands last."""
        room = min(self._codec.context - limit - 1, _MAX_PROMPT_TOKENS)
        while len(prompt := self._codec.prompt.encode(text, examples[::-1], terms)) > room and examples:
            examples.pop()
        return prompt

    def _examples(self, text: str, ample: int) -> list[Pair]:
        if self._task.store is None or self._settings is None or not self._settings.examples:
            return []
        retriever = self._task.store.retriever_for(self._task.model)
        examples: dict[Pair, None] = {}
        for match in retriever.matches(text):
            entry = retriever.memory.entries[match.entry]
            if sum(map(len, self._codec.encode_sources(entry[1:3]))) <= _MAX_EXAMPLE_GROWTH * ample:
                examples[entry.source, entry.target] = None
            if len(examples) == self._settings.examples:
                break
        return list(examples)

    def _knn(
        self, texts: list[str], prompts: list[list[int]], rivals: list[list[int]] | None
    ) -> KNNProcessorForPrompts | None:
        task, codec = self._task, self._codec
        if task.store is None or self._settings is None or not (self._settings.weight or rivals):
            return None
        knn = KNNProcessorForPrompts(task.model, task.store, self._beams, task.knn_config)
        plain = list(map(codec.prompt.encode, texts))
        if rivals or plain != prompts:
            knn.plain = PromptReader(task.model, plain, codec.pad_id, with_logits=bool(rivals))
        if rivals:
            others = [codec.prompt.encode(codec.decode_source(rival)) for rival in rivals]
            knn.rivals = PromptReader(task.model, others, codec.pad_id, with_logits=True)
        return knn

    def _cache_option(self, prompts: list[list[int]]) -> dict[str, Any]:
        """`generate()` itself would run every prompt's padding, and every beam's prompt."""
        if self._options.get("cache_implementation") or not self._options["use_cache"]:
            return {}
        copies = max(self._beams, self.wanted)
        cache = cache_before_last(self._task.model, prompts, copies)
        return {} if cache is None else {"cache": cache, "cache_implementation": None}
