"""One direction of translation for one customer."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..families.directions import known_languages
from ..formats.glossaries.reading import read_glossaries
from ..pipeline.drafter import ParallelDrafter
from ..pipeline.setup import Setup
from ..retrieval.store import Store, find_store
from ..text.terms import Glossary
from .engine import Engine
from .memory import Memory
from .refusals import Refusal
from .scheduler import Scheduler
from .settings import PairSettings
from .uploads import Dictionary, Upload

LoadModel = Callable[[PairSettings], tuple[PreTrainedModel, PreTrainedTokenizerBase]]

_MAX_ENGINES_WITH_UPLOADS = 8


class Pair:
    """A model with its languages, its memory and its glossaries."""

    def __init__(self, settings: PairSettings, load_model: LoadModel, scheduler: Scheduler) -> None:
        stores = list(map(find_store, settings.memory))
        self.languages = _languages(settings, stores, load_model)
        self.src_lang, self.tgt_lang = self.languages
        self.store_folders = {store.folder for store in stores if store is not None and store.folder}
        self._terms = read_glossaries(settings.glossary, *self.languages)
        memories = [
            name if store is None else store for name, store in zip(settings.memory, stores, strict=True)
        ]
        self._setup = Setup.of(*load_model(settings), *self.languages, settings.prefix, memories or None)
        self.memory = Memory(self._setup.store, stores[0] if stores else None)
        self._scheduler = scheduler
        self._options: dict[str, Any] = {"fast": True}
        if settings.beams:
            self._options["num_beams"] = settings.beams
        if settings.drafter:
            self._options = ParallelDrafter(settings.drafter, self._setup).added_to(self._options)
        self.engine = self._new_engine([])
        self._engines: OrderedDict[tuple[str, ...], Engine] = OrderedDict()
        # The first translation prepares the weights, and shows a setting that the model cannot follow.
        self._setup.translate(["Ready to start, once more."], **self._options)

    @property
    def summary(self) -> str:
        saving = "are saved" if self.memory.folder else "need a store as the first memory"
        return f"{self.src_lang} to {self.tgt_lang}. Entries: {len(self.memory):,}. Corrections {saving}."

    async def engine_with(self, uploads: Sequence[Upload]) -> Engine:
        """The engine that follows uploaded glossaries, and after them the pair's own."""
        if not uploads:
            return self.engine
        dictionaries = [one for upload in uploads if (one := upload.find(*self.languages))]
        if len(dictionaries) < len(uploads):
            raise Refusal(f"The glossary has no terms for {self.src_lang} to {self.tgt_lang}.")
        key = tuple(dictionary.version for dictionary in dictionaries)
        if key not in self._engines:
            self._engines.setdefault(key, await asyncio.to_thread(self._new_engine, dictionaries))
        self._engines.move_to_end(key)
        if len(self._engines) > _MAX_ENGINES_WITH_UPLOADS:
            self._engines.popitem(last=False)
        return self._engines[key]

    def _new_engine(self, dictionaries: list[Dictionary]) -> Engine:
        terms = read_glossaries([*(list(one.terms) for one in dictionaries), self._terms], *self.languages)
        glossary = Glossary(terms, *self.languages) if terms else None
        if glossary is not None:
            glossary.target_words.lemma("ready")  # loads a dictionary, for which a batch would wait seconds
        return Engine(self._setup.with_glossary(glossary), self._options, self._scheduler)


def _languages(settings: PairSettings, stores: list[Store | None], load_model: LoadModel) -> tuple[str, str]:
    """The languages that are given, or else those of a store, or else those that the model is for."""
    src_lang, tgt_lang = settings.src, settings.tgt
    if (store := next((one for one in stores if one is not None), None)) is not None:
        src_lang, tgt_lang = src_lang or store.src_lang, tgt_lang or store.tgt_lang
    if not (src_lang and tgt_lang):
        model, tokenizer = load_model(settings)
        src_lang, tgt_lang = known_languages(model.config, tokenizer, (src_lang, tgt_lang), settings.prefix)
    if not (src_lang and tgt_lang):
        raise ValueError("Give the source and the target language, or a store, which knows its own.")
    return src_lang, tgt_lang
