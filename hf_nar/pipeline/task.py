"""The translation pipeline, which transformers 5 no longer has."""

import re
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch
import transformers.pipelines
from transformers import Pipeline

from ..families.codec import Codec
from ..families.loading import AutoModelForTranslation, suit_precision
from ..families.prompts import as_prefix
from . import explanation
from .drafter import ParallelDrafter
from .glossary_cache import GlossaryCache
from .memory_state import MemoryState
from .setup import DEFAULT_BATCH_SIZE, Setup
from .translation import log_flags

_LOADING = threading.Lock()  # two threads in from_pretrained leave each other without weights
_TASK_WITH_LANGUAGES = re.compile(r"translation_(.+?)_to_(.+)")
_BATCHES_READ_AHEAD = 8  # of a stream, to have something to sort by length
_SETUP_ARGUMENTS = ("src_lang", "tgt_lang", "prefix", "memory")
# Arguments of pipeline() or of the pipeline in transformers 4 that have nothing to do here.
_IGNORED = ("local_files_only", "truncation", "return_text", "num_workers")


@dataclass
class _Texts:
    """Hides a list from the base class, which would feed it to us one text at a time."""

    texts: list[str]
    batch_size: int


class TranslationPipeline(Pipeline):
    """The pipeline that `pipeline("translation")` gives.

    docs/translating.md lists its arguments; others go to `generate()`.
    """

    _load_tokenizer = True
    _load_processor = _load_image_processor = _load_feature_extractor = _load_video_processor = False

    def __init__(self, *args: Any, batch_size: int | None = None, **kwargs: Any) -> None:
        if found := _TASK_WITH_LANGUAGES.fullmatch(kwargs.get("task", "")):
            kwargs = {"src_lang": found[1], "tgt_lang": found[2]} | kwargs
        model = args[0] if args else kwargs["model"]
        if places := getattr(model, "hf_device_map", None):
            # The base class takes the first place for its device, and the disk is none.
            model.hf_device_map = dict(sorted(places.items(), key=lambda item: item[1] == "disk"))
        super().__init__(*args, **kwargs)
        suit_precision(self.model)
        self._texts_per_batch = DEFAULT_BATCH_SIZE if batch_size is None else batch_size
        self._last_setup: tuple[tuple[Any, ...], MemoryState, Setup] | None = None
        self._last_drafter: tuple[Any, Codec, ParallelDrafter] | None = None
        self._glossaries = GlossaryCache()
        if kwargs.get("tgt_lang") or kwargs.get("memory") is not None:
            # Report a bad language, memory, glossary or drafter now, not at the first call.
            setup = self._setup(*(self._forward_params.get(name) for name in _SETUP_ARGUMENTS))
            self._glossaries.get(self._forward_params.get("glossary"), setup.languages)
            if (drafter := self._forward_params.get("drafter")) is not None:
                self._drafter(drafter, setup)

    def __call__(self, inputs: Any, *, batch_size: int | None = None, **kwargs: Any) -> Any:
        """One `{"translation_text": ...}` for each text. Generators and datasets are read lazily."""
        batch_size = self._texts_per_batch if batch_size is None else batch_size
        if batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}.")
        if isinstance(inputs, Iterator | torch.utils.data.Dataset):
            return self._stream(iter(inputs), batch_size, kwargs)
        if isinstance(inputs, str):
            return super().__call__(_Texts([inputs], batch_size), **kwargs)[0]
        if not isinstance(inputs, Iterable) or isinstance(inputs, Mapping | bytes):
            raise TypeError(f"Give a string or a list of strings to translate, not {type(inputs).__name__}.")
        results = super().__call__(_Texts(list(inputs), batch_size), **kwargs)
        return [ranked[0] if len(ranked) == 1 else ranked for ranked in results]

    def __getstate__(self) -> dict[str, Any]:
        """The state to pickle, less the last setup, so a copy reads its memory again.

        `datasets.map` pickles a pipeline to hash it.
        """
        return self.__dict__ | {"_last_setup": None, "_last_drafter": None, "_glossaries": GlossaryCache()}

    def _stream(self, texts: Iterator[str], batch_size: int, kwargs: dict[str, Any]) -> Iterator[Any]:
        """Translate ahead of the reader, and again what it has yet to read when the store is edited."""
        size = most = batch_size * _BATCHES_READ_AHEAD
        given = self._forward_params | self._sanitize_parameters(**kwargs)[1]
        waiting: deque[str] = deque()
        while True:
            waiting += islice(texts, max(size - len(waiting), 0))
            if not waiting:
                return
            store = self._setup(*(given.get(name) for name in _SETUP_ARGUMENTS)).store
            before = None if store is None else store.fingerprint
            window, size = list(islice(waiting, size)), min(2 * size, most)
            for result in super().__call__(_Texts(window, batch_size), **kwargs | given):
                waiting.popleft()
                yield result
                if store is not None and store.fingerprint != before:
                    size = 1  # a reader who corrects each segment would waste the rest
                    break

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        kwargs |= kwargs.pop("generate_kwargs", None) or {}
        if (prompt := kwargs.pop("prompt", None)) is not None:
            kwargs["prefix"] = as_prefix(kwargs.get("prefix"), prompt)
        if isinstance(kwargs.get("glossary"), Iterator):  # such as zip(), which can be read only once
            kwargs["glossary"] = list(kwargs["glossary"])
        clean_up = {name: kwargs.pop(name) for name in ["clean_up_tokenization_spaces"] if name in kwargs}
        return {}, {name: value for name, value in kwargs.items() if name not in _IGNORED}, clean_up

    def preprocess(self, inputs: _Texts) -> _Texts:
        for number, text in enumerate(inputs.texts, 1):
            if not isinstance(text, str):
                raise TypeError(f"Input {number} is {text!r:.40}, not a string.")
        return inputs

    def _forward(
        self,
        inputs: _Texts,
        src_lang: str | None = None,
        tgt_lang: str | None = None,
        prefix: str | None = None,
        memory: Any = None,
        glossary: Any = None,
        drafter: Any = None,
        explain: bool = False,
        **options: Any,
    ) -> list[list[dict[str, Any]]]:
        setup = self._setup(src_lang, tgt_lang, prefix, memory)
        setup = setup.with_glossary(self._glossaries.get(glossary, setup.languages))
        options |= {"batch_size": inputs.batch_size}
        if drafter is not None:
            options = self._drafter(drafter, setup).added_to(options)
        translations = setup.translate(inputs.texts, **options)
        log_flags(inputs.texts, [ranked[0] for ranked in translations])
        if explain:
            return explanation.explain(setup, inputs.texts, translations, **options)
        return [[{"translation_text": translation.text} for translation in ranked] for ranked in translations]

    def postprocess(
        self, results: list[list[dict[str, Any]]], clean_up_tokenization_spaces: bool = False
    ) -> list[list[dict[str, Any]]]:
        if clean_up_tokenization_spaces:
            for result in (result for ranked in results for result in ranked):
                result["translation_text"] = self.tokenizer.clean_up_tokenization(result["translation_text"])
        return results

    def _setup(self, src_lang: str | None, tgt_lang: str | None, prefix: str | None, memory: Any) -> Setup:
        """The setup for these arguments.

        The last is kept between calls, so that a memory is read again only if it has changed.
        """
        arguments, last = (self.model, self.tokenizer, src_lang, tgt_lang, prefix), self._last_setup
        if last is None or last[0] != arguments or not last[1].is_that_of(memory):
            state = MemoryState(memory, src_lang, tgt_lang)
            self._last_setup = last = arguments, state, Setup.of(*arguments, memory)
        return last[2]

    def _drafter(self, given: Any, setup: Setup) -> ParallelDrafter:
        """The drafter for this setup. Its model is kept, although the memory or the prefix changes."""
        with _LOADING:
            last = self._last_drafter
            if last is None or last[0] != given:
                last = given, setup.codec, ParallelDrafter(given, setup)
            elif last[1] is not setup.codec:
                last = given, setup.codec, ParallelDrafter(last[2].model, setup)
            self._last_drafter = last
        return last[2]


class _TaskAliases(dict[str, str]):
    """The registry's aliases, and every translation_xx_to_yy besides."""

    def __contains__(self, task: object) -> bool:
        return super().__contains__(task) or _TASK_WITH_LANGUAGES.fullmatch(str(task)) is not None

    def __missing__(self, task: str) -> str:
        if task not in self:
            raise KeyError(task)
        return "translation"


def register() -> None:
    # This table is checked before the registry, so registering alone would still raise.
    getattr(transformers.pipelines, "REMOVED_TASKS", {}).pop("translation", None)
    registry = transformers.pipelines.PIPELINE_REGISTRY
    registry.register_pipeline(
        "translation",
        pipeline_class=TranslationPipeline,
        pt_model=AutoModelForTranslation,
        default={"model": ("google-t5/t5-base", "main")},
        type="text",
    )
    registry.task_aliases = _TaskAliases(registry.task_aliases)
    # With this set, save_pretrained() would write a checkpoint that demands trust_remote_code.
    del TranslationPipeline._registered_impl  # noqa: SLF001
