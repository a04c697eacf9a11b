"""A model made ready for two languages and a memory: where the pipeline and the commands start."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..families.codec import Codec
from ..families.directions import known_languages
from ..families.tags import group_by_own_tag, target_tags
from ..formats.glossaries.reading import open_glossary
from ..retrieval.config import KNNConfig
from ..retrieval.datastore import unwrapped
from ..retrieval.store import Store, check_languages, with_stores_open
from ..text.terms import Glossary
from ..text.usage import Usage
from .backends.backend import Task
from .backends.choice import fast_mode_applies
from .translation import Translation
from .translator import Translator

logger = logging.getLogger(__name__)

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
    glossary: Glossary | None = None
    needs_own_tags: bool = field(default=False, kw_only=True)  # since no target language was given

    @classmethod
    def of(
        cls,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        src_lang: str | None = None,
        tgt_lang: str | None = None,
        prefix: str | None = None,
        memory: Any = None,
        glossary: Any = None,
    ) -> "Setup":
        """Set up a model with a memory, if there is one.

        A single store brings its languages and prefix. Any other memory is read into a new one.
        """
        memories = [] if memory is None else with_stores_open(unwrapped(memory))
        store = memories[0] if len(memories) == 1 and isinstance(memories[0], Store) else None
        if store is not None:
            store.check_model(model)
            src_lang, tgt_lang = src_lang or store.src_lang, tgt_lang or store.tgt_lang
            check_languages(store, src_lang, tgt_lang)
            prefix = _prefix_of(store, model, tokenizer, prefix)
        src_lang, tgt_lang = known_languages(model.config, tokenizer, (src_lang, tgt_lang), prefix)
        if memories and store is None:
            if not (src_lang and tgt_lang):
                raise ValueError("Reading a memory needs both languages: give src_lang and tgt_lang.")
            store = Store.on_demand(
                model, tokenizer, memories, src_lang=src_lang, tgt_lang=tgt_lang, prefix=prefix
            )
        needs_own_tags = tgt_lang is None and prefix is None and bool(target_tags(tokenizer))
        codec = Codec(model, tokenizer, src_lang, tgt_lang, "" if needs_own_tags else prefix)
        if not (src_lang and (tgt_lang or needs_own_tags)):
            logger.warning(
                "Reading the %s's sentences and numbers as English. Give src_lang and tgt_lang.",
                "translation" if src_lang else "source",
            )
        languages = src_lang or "en", tgt_lang or "en"
        return cls(model, codec, languages, store, needs_own_tags=needs_own_tags).with_glossary(glossary)

    def with_glossary(self, glossary: Any) -> "Setup":
        """The same with a glossary, in any form that the pipeline takes, or with none."""
        if glossary is not None and not isinstance(glossary, Glossary):
            glossary = open_glossary(glossary, *self.languages)
        return replace(self, glossary=glossary)

    def without_memory(self) -> "Setup":
        return replace(self, store=None)

    def suits_fast_mode(self, knn_config: KNNConfig | None = None, **generate_options: Any) -> bool:
        """Whether `translate` can use fast mode with these options, as the commands then do by default."""
        generate_options.pop("batch_size", None)
        return fast_mode_applies(Task(self.model, self.codec, self.store, knn_config, generate_options))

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
        results: dict[int, list[Translation]] = {}
        for setup, group in self._by_target(texts):
            own_usages = [usages[place] for place in group if usages]
            with _model_locks.setdefault(self.model, threading.Lock()):
                store = None if self.store is None else self.store.snapshot()
                task = Task(self.model, setup.codec, store, knn_config, generate_options)
                translator = Translator(task, setup.languages, self.glossary)
                results.update(zip(group, translator([*group.values()], batch_size, own_usages), strict=True))
        return [results[place] for place in range(len(texts))]

    def _by_target(self, texts: Sequence[str]) -> list[tuple["Setup", dict[int, str]]]:
        """The texts by their places, in a group for each target tag that some of them start with."""
        groups = group_by_own_tag(self.codec.tokenizer, texts)
        if self.needs_own_tags and any(text.strip() for text in groups.get(None, {}).values()):
            raise ValueError("This model knows several languages, so it needs tgt_lang.")
        # A store that was built with no prefix has the tags in its sources.
        if not groups or (self.store is not None and not self.codec.prefix):
            return [(self, dict(enumerate(texts)))]
        return [(self._into(tag) if tag else self, group) for tag, group in groups.items()]

    def _into(self, language: str) -> "Setup":
        codec = Codec(self.model, self.codec.tokenizer, self.languages[0], language)
        if codec.prefix == self.codec.prefix:
            return self
        if self.store is not None:
            raise ValueError(f"A text has the tag for {language}, but the memory is for {self.languages[1]}.")
        if self.glossary:
            raise ValueError(
                f"A text has the tag for {language}, but the glossary is for {self.languages[1]}."
            )
        return replace(self, codec=codec, languages=(self.languages[0], language))


def _prefix_of(
    store: Store, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, given: str | None
) -> str:
    """The store's prefix or prompt. Its keys fit no other."""
    own = store.contents.prefix
    if given in (None, own):
        return own
    codec = Codec(model, tokenizer, store.src_lang, store.tgt_lang, given)
    if codec.prefix != own:
        name = "prompt" if codec.family.is_decoder_only else "prefix"
        raise ValueError(
            f"The store was built with the {name} {own!r}, not {codec.prefix!r}. Leave the {name} out, or "
            f"build a store for it: hf-nar memory build STORE --model MODEL --{name} ... -o NEW_STORE"
        )
    return own
