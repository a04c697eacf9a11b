"""A translation memory and its keys, as the other packages use them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..families.codec import Codec
from ..families.identity import ModelIdentity
from ..families.processes import Processes
from ..formats.aligned import without_partners
from ..formats.files import read_entries
from ..text.entries import Entry, canonical, with_unique_ids
from ..text.languages import same_language
from . import hub, storage
from .building import add_keys
from .config import KNNConfig, Settings, override, resolve
from .keys import KeyMaker
from .memory import TranslationMemory
from .parts import text_parts
from .retriever import Retriever

Folder = str | os.PathLike[str]


class Store:
    """The entries, keys and settings behind a `Datastore`."""

    def __init__(
        self,
        contents: storage.Contents,
        revisions: dict[Path, bytes | None] | None = None,
        scratch: TemporaryDirectory[str] | None = None,
    ) -> None:
        """Make a store of `contents`.

        `revisions` are those of the folders that it was read from. `scratch` lives as long as it does.
        """
        self.contents, self._revisions, self._scratch = contents, revisions or {}, scratch
        self._retriever: Retriever | None = None

    @classmethod
    def build(
        cls,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        dataset: Any,
        *,
        src_lang: str,
        tgt_lang: str,
        ngram: int = 1,
        knn_config: KNNConfig | None = None,
        prefix: str | None = None,
        output_dir: Folder | None = None,
    ) -> "Store":
        """Build a store from what `Datastore.build` takes, with stores in place of datastores."""
        if not isinstance(ngram, int) or ngram < 1:
            raise ValueError(f"ngram must be a whole number of at least 1, not {ngram!r}.")
        codec = Codec(model, tokenizer, src_lang, tgt_lang, prefix)
        contents = storage.Contents(
            src_lang=src_lang,
            tgt_lang=tgt_lang,
            ngram=ngram,
            prefix=codec.prefix,
            model=ModelIdentity.of(model),
            tokenizer=lambda: tokenizer,
            knn_config=override(KNNConfig(), knn_config),
        )
        revision = None if output_dir is None else storage.revision(Path(output_dir))
        parts = text_parts(read_memories(dataset, src_lang, tgt_lang))
        wants_keys = contents.knn_config.scope != "similar"
        if not wants_keys and output_dir is None:
            return cls(replace(contents, parts=parts))

        processes = Processes()
        processes.place(model)
        scratch = None
        if output_dir is None and processes.rank == 0:
            scratch = TemporaryDirectory(prefix="hf-nar-", ignore_cleanup_errors=True)
        folder = Path(processes.from_main(scratch.name if scratch else output_dir))
        with storage.writing(folder) if processes.rank == 0 else nullcontext():
            processes.wait()
            if storage.revision(folder) != revision and _names_folder(dataset, folder):
                # The store is being rebuilt from itself, and another writer got in first.
                parts = text_parts(read_memories(dataset, src_lang, tgt_lang))
            if wants_keys:
                maker = KeyMaker(model, codec, ngram)
                parts = tuple(add_keys(parts, maker, contents.keys_digest, folder, processes))
            if processes.rank == 0:
                storage.write(folder, replace(contents, parts=parts))
            processes.wait()
            saved, revision = storage.read(folder)
        return cls(replace(saved, tokenizer=contents.tokenizer), {folder.resolve(): revision}, scratch)

    @classmethod
    def load(cls, folder_or_repository: Folder, **hub_options: Any) -> "Store":
        return cls.open(hub.locate(os.fspath(folder_or_repository), **hub_options))

    def save(self, save_directory: Folder) -> None:
        folder = Path(save_directory).resolve()
        processes = Processes()
        if processes.rank == 0:
            self._save(folder)
        processes.wait()

    def add(self, memory: Any) -> list[str]:
        entries = with_unique_ids(read_memories(memory, self.src_lang, self.tgt_lang), (e.id for e in self))
        self.set_contents(replace(self.contents, parts=self.contents.parts + text_parts(entries)))
        return [entry.id for entry in entries]

    def remove(self, ids: Iterable[str | int] = (), *, sources: Iterable[str] = ()) -> list[str]:
        wanted_ids = {str(value) for value in ([ids] if isinstance(ids, str | int) else ids)}
        wanted_sources = {canonical(text) for text in ([sources] if isinstance(sources, str) else sources)}
        doomed = [e for e in self if e.id in wanted_ids or canonical(e.source) in wanted_sources]
        doomed_ids = {entry.id for entry in doomed}
        if absent := (wanted_ids - doomed_ids) | (wanted_sources - {canonical(e.source) for e in doomed}):
            raise ValueError(
                f"The store has no entry {', '.join(map(repr, sorted(absent)))}. Nothing was removed."
            )
        parts = []
        for part in self.contents.parts:
            kept = [index for index, entry in enumerate(part.entries) if entry.id not in doomed_ids]
            if kept:
                parts.append(part if len(kept) == len(part) else part.keeping(kept))
        self.set_contents(replace(self.contents, parts=tuple(parts)))
        return [entry.id for entry in doomed]

    @property
    def src_lang(self) -> str:
        return self.contents.src_lang

    @property
    def tgt_lang(self) -> str:
        return self.contents.tgt_lang

    @property
    def ngram(self) -> int:
        return self.contents.ngram

    @property
    def knn_config(self) -> KNNConfig:
        return self.contents.knn_config

    def __len__(self) -> int:
        return sum(map(len, self.contents.parts))

    def __iter__(self) -> Iterator[Entry]:
        return (entry for part in self.contents.parts for entry in part.entries)

    @classmethod
    def open(cls, folder: Path) -> "Store":
        contents, revision = storage.read(folder)
        return cls(contents, {folder.resolve(): revision})

    def _save(self, folder: Path) -> None:
        with storage.writing(folder):
            current = storage.revision(folder)
            if current not in (None, self._revisions.get(folder, current)):
                raise ValueError(
                    f"{folder} has changed since it was opened, and saving would undo that. Open it again."
                )
            storage.write(folder, self.contents)
            saved, self._revisions[folder] = storage.read(folder)
            self.contents = replace(self.contents, index=saved.index)

    def set_contents(self, contents: storage.Contents) -> None:
        self.contents, self._retriever = contents, None

    def settings(self, knn_config: KNNConfig | None) -> Settings:
        return resolve(override(self.knn_config, knn_config), self.ngram)

    def check_model(self, model: PreTrainedModel) -> None:
        identity = ModelIdentity.of(model)
        if not identity.matches(self.contents.model):
            raise ValueError(
                f"This datastore was built for {self.contents.model}, not for {identity}. "
                "Build one for this model from its text: hf-nar memory build STORE --model MODEL -o NEW_STORE"
            )

    def retriever_for(self, model: PreTrainedModel) -> Retriever:
        if self._retriever is None or self._retriever.model is not model:
            self._retriever = Retriever(self.contents, TranslationMemory(list(self)), model)
        return self._retriever


def find_store(memory: Any) -> Store | None:
    """The store that `memory` is or names, if any."""
    if isinstance(memory, str | os.PathLike):
        folder = hub.find(os.fspath(memory))
        return None if folder is None else Store.open(folder)
    return memory if isinstance(memory, Store) else None


def check_languages(store: Store, src_lang: str, tgt_lang: str) -> None:
    if not (same_language(src_lang, store.src_lang) and same_language(tgt_lang, store.tgt_lang)):
        raise ValueError(
            f"The datastore is {store.src_lang} to {store.tgt_lang}, not {src_lang} to {tgt_lang}."
        )


def as_memory_list(memories: Any) -> list[Any]:
    """Tell a list of memories from one memory that is a list of records."""
    if not isinstance(memories, list | tuple) or not memories:
        return [memories]
    first = memories[0]
    is_record = isinstance(first, dict) or (
        isinstance(first, list | tuple) and any(isinstance(side, str) for side in first[:2])
    )
    return [memories] if is_record else list(memories)


def _names_folder(memories: Any, folder: Path) -> bool:
    paths = (memory for memory in as_memory_list(memories) if isinstance(memory, str | os.PathLike))
    return any(Path(path).resolve() == folder.resolve() for path in paths)


def read_memories(memories: Any, src_lang: str, tgt_lang: str) -> list[Entry]:
    """The entries of one memory or of several. The first has priority, so its entries come last."""
    entries: list[Entry] = []
    for memory in without_partners(as_memory_list(memories), src_lang, tgt_lang):
        store = find_store(memory)
        if store is not None:
            check_languages(store, src_lang, tgt_lang)
        read = read_entries(memory, src_lang, tgt_lang) if store is None else store
        entries = with_unique_ids(read, (entry.id for entry in entries)) + entries
    return entries
