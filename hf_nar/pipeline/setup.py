"""A model made ready for two languages and a memory: where the pipeline and the commands start."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..families.codec import Codec
from ..retrieval.config import KNNConfig
from ..retrieval.datastore import unwrapped
from ..retrieval.store import Store, as_memory_list, check_languages, find_store
from ..text.usage import Usage
from .backends.backend import Task
from .translation import Translation
from .translator import Translator

DEFAULT_BATCH_SIZE = 32

# Hooks on a model cannot tell two threads apart.
_model_locks: WeakKeyDictionary[torch.nn.Module, Any] = WeakKeyDictionary()


@dataclass(frozen=True)
class Setup:
    """A model and its memory, ready to translate one pair of languages."""

    model: PreTrainedModel
    codec: Codec
    languages: tuple[str, str]
    store: Store | None

    @classmethod
    def of(
        cls,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        src_lang: str | None = None,
        tgt_lang: str | None = None,
        prefix: str | None = None,
        memory: Any = None,
    ) -> "Setup":
        """Set up a model with a memory, if there is one.

        A single store brings its languages and prefix. Any other memory is read into a new one.
        """
        memory = unwrapped(memory)
        memories = [] if memory is None else as_memory_list(memory)
        store = find_store(memories[0]) if len(memories) == 1 else None
        if store is not None:
            store.check_model(model)
            src_lang, tgt_lang = src_lang or store.src_lang, tgt_lang or store.tgt_lang
            check_languages(store, src_lang, tgt_lang)
            prefix = store.contents.prefix if prefix is None else prefix
        elif memories:
            if not (src_lang and tgt_lang):
                raise ValueError("Reading a memory needs both languages: give src_lang and tgt_lang.")
            on_demand = KNNConfig(scope="similar")
            store = Store.build(
                model,
                tokenizer,
                memory,
                src_lang=src_lang,
                tgt_lang=tgt_lang,
                prefix=prefix,
                knn_config=on_demand,
            )
        codec = Codec(model, tokenizer, src_lang, tgt_lang, prefix)
        return cls(model, codec, (src_lang or "en", tgt_lang or "en"), store)

    def without_memory(self) -> "Setup":
        return replace(self, store=None)

    @torch.no_grad()
    def translate(
        self,
        texts: Sequence[str],
        batch_size: int = DEFAULT_BATCH_SIZE,
        knn_config: KNNConfig | None = None,
        usages: Sequence[Usage] = (),
        **generate_options: Any,
    ) -> list[list[Translation]]:
        """For each text, as many translations as `num_return_sequences` asks for.

        `usages` has one for each text, or is empty.
        """
        task = Task(self.model, self.codec, self.store, knn_config, generate_options)
        with _model_locks.setdefault(self.model, threading.Lock()):
            return Translator(task, self.languages)(texts, batch_size, usages)
