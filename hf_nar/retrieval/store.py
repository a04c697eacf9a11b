"""A translation memory and its keys, as the other packages use them."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..families.codec import Codec
from ..families.identity import ModelIdentity
from ..families.processes import Processes
from ..families.registry import family_of
from ..formats.aligned import without_partners
from ..formats.files import read_entries
from ..formats.units import NoEntries
from ..text.entries import Entry, canonical, with_unique_ids
from ..text.languages import same_language
from . import hub, storage
from .building import add_keys
from .config import KNNConfig, Settings, override, resolve
from .contents import Contents
from .editing import adding, removing
from .keys import KeyMaker
from .live import Live
from .parts import text_parts
from .retriever import Retriever, Retrievers
from .stack import Stack

logger = logging.getLogger(__name__)

Folder = str | os.PathLike[str]


class Store:
    """The entries, keys and settings behind a `Datastore`. Threads may share it."""

    def __init__(
        self,
        contents: Contents | Live,
        scratch: TemporaryDirectory[str] | None = None,
        retrievers: Retrievers | None = None,
    ) -> None:
        """Make a store of `contents`. `scratch` lives as long as it does."""
        self.live = contents if isinstance(contents, Live) else Live(contents)
        self._scratch, self._retrievers = scratch, retrievers or Retrievers()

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
        keep_duplicates: bool = False,
        key_pass: str | None = None,
    ) -> "Store":
        """Build a store from what `Datastore.build` takes, with stores in place of datastores."""
        if not isinstance(ngram, int) or ngram < 1:
            raise ValueError(f"ngram must be a whole number of at least 1, not {ngram!r}.")
        codec = Codec(model, tokenizer, src_lang, tgt_lang, prefix)
        family = codec.family.keyed_by(key_pass)
        contents = Contents(
            src_lang=src_lang,
            tgt_lang=tgt_lang,
            ngram=ngram,
            prefix=codec.prefix,
            model=ModelIdentity.of(model),
            tokenizer=lambda: tokenizer,
            knn_config=override(KNNConfig(), knn_config),
            keep_duplicates=bool(keep_duplicates),
            keying=family.keying(model),
        )
        revision = None if output_dir is None else storage.revision(Path(output_dir))
        memories = with_stores_open(dataset)
        stores = [memory for memory in memories if isinstance(memory, Store)]
        wants_keys = contents.knn_config.scope != "similar"
        parts = text_parts(read_memories(memories, src_lang, tgt_lang), wants_keys)
        if not wants_keys and output_dir is None:
            return cls(replace(contents, parts=parts))

        processes = Processes()
        processes.place(model)
        scratch = None
        if output_dir is None and processes.rank == 0:
            scratch = TemporaryDirectory(prefix="hf-nar-", ignore_cleanup_errors=True)
        folder = Path(processes.from_main(scratch.name if scratch else output_dir)).resolve()
        with storage.writing(folder) if processes.rank == 0 else nullcontext():
            processes.wait()
            is_own_input = any(store.folder == folder for store in stores)
            if is_own_input and storage.revision(folder) != revision:  # another writer got in first
                parts = text_parts(read_memories(memories, src_lang, tgt_lang), wants_keys)
            if wants_keys:
                donors = [store.contents for store in stores]
                with suppress(FileNotFoundError, ValueError):
                    donors += [] if is_own_input else [storage.read(folder).contents]
                maker = KeyMaker(model, codec, ngram, family.key_pass)
                parts = tuple(add_keys(parts, maker, contents.keys_digest, folder, processes, donors))
            if processes.rank == 0:
                storage.write(folder, replace(contents, parts=parts))
            processes.wait()
            saved = storage.read(folder)
        saved = saved._replace(contents=replace(saved.contents, tokenizer=contents.tokenizer))
        return cls(saved.contents if output_dir is None else Live.of(folder, saved), scratch)

    @classmethod
    def on_demand(
        cls, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, memories: list[Any], **settings: Any
    ) -> "Store":
        """The text of some memories, with no keys. It follows the edits of the stores among them."""
        settings |= {"knn_config": KNNConfig(scope="similar"), "ngram": family_of(model).default_ngram}
        if not any(isinstance(memory, Store) for memory in memories):
            return cls.build(model, tokenizer, memories, **settings)
        empty, members = cls.build(model, tokenizer, [], **settings).contents, []
        for memory in without_partners(memories, empty.src_lang, empty.tgt_lang):
            is_store = isinstance(memory, Store)
            store = memory if is_store else cls.build(model, tokenizer, _Opened([memory]), **settings)
            check_languages(store, empty.src_lang, empty.tgt_lang)
            members.append(store.live)
        return cls(Stack(empty, members))

    @classmethod
    def load(cls, folder_or_repository: Folder, **hub_options: Any) -> "Store":
        name = os.fspath(folder_or_repository)
        return cls.open(hub.locate(name, **hub_options), name)

    @classmethod
    def open(cls, folder: Path, name: str) -> "Store":
        """Open the folder that `name` stands for. A download is neither followed nor written to."""
        saved = storage.read(folder)
        return cls(Live.of(folder.resolve(), saved) if Path(name).expanduser().exists() else saved.contents)

    def save(self, save_directory: Folder) -> None:
        processes = Processes()
        if processes.rank == 0:
            self.live.save(Path(save_directory).expanduser().resolve())
        processes.wait()

    def add(self, memory: Any, *, durable: bool = False) -> list[str]:
        """Add a memory's entries. If `durable`, they are saved in the store's folder, or else not added."""
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        read = read_memories(memory, self.src_lang, self.tgt_lang)
        entries = [entry if entry.date else entry._replace(date=now) for entry in read]
        return self.live.edit(lambda contents: adding(contents, entries), durable)

    def remove(
        self, ids: Iterable[str | int] = (), *, sources: Iterable[str] = (), durable: bool = False
    ) -> list[str]:
        wanted_ids = {str(value) for value in ([ids] if isinstance(ids, str | int) else ids)}
        wanted_sources = {canonical(text) for text in ([sources] if isinstance(sources, str) else sources)}
        return self.live.edit(lambda contents: removing(contents, wanted_ids, wanted_sources), durable)

    def configure(self, knn_config: KNNConfig) -> None:
        """Replace the settings, in the store's folder too."""
        self.live.edit(lambda contents: (replace(contents, knn_config=knn_config), None), durable=True)

    @property
    def contents(self) -> Contents:
        """What the store holds now, with whatever another process has saved."""
        return self.live.current()

    def snapshot(self) -> "Store":
        """The store as it is now, for work that must not see it change halfway."""
        return Store(self.contents, self._scratch, self._retrievers)

    @property
    def folder(self) -> Path | None:
        """The folder that the store follows: the one that it was opened from, built in or first saved to."""
        return self.live.folder

    @property
    def fingerprint(self) -> object:
        """A value that is equal to an earlier one only if the store has not changed."""
        return self.contents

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
        return len(self.contents.entries)

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.contents.entries)

    def exact_match(self, text: str) -> Entry | None:
        return self.contents.memory.exact_match(text)

    def search(self, text: str, limit: int) -> list[Entry]:
        """The newest entries that have each word of `text` within their source or their target."""
        parts = reversed(self.contents.parts)
        found = (part.entry(row) for part in parts for row in part.rows_with(text.split())[::-1])
        return list(islice(found, limit))

    def settings(self, knn_config: KNNConfig | None) -> Settings:
        return resolve(override(self.knn_config, knn_config), self.ngram)

    def check_model(self, model: PreTrainedModel) -> None:
        identity = ModelIdentity.of(model)
        if not identity.matches(self.contents.model):
            raise ValueError(
                f"This datastore was built for {self.contents.model}, not for {identity}. "
                "Build one for this model from its text: hf-nar memory build STORE --model MODEL -o NEW_STORE"
            )
        self._check_keying(model)

    def _check_keying(self, model: PreTrainedModel) -> None:
        contents = self.contents
        now = family_of(model).keyed_by(contents.keying.get("key_pass")).keying(model)
        changed = [name for name in now if contents.keying.get(name, now[name]) != now[name]]
        if changed and any(part.has_keys for part in contents.parts):
            then, since = (
                ", ".join(f"{name}={one[name]!r}" for name in changed) for one in (contents.keying, now)
            )
            raise ValueError(
                f"This datastore's keys were made with {then}, and the model's generation_config now has "
                f"{since}. Give the change to each call instead, or build the store again from itself."
            )

    def retriever_for(self, model: PreTrainedModel) -> Retriever:
        return self._retrievers.get(self.contents, model)


def find_store(memory: Any) -> Store | None:
    """The store that `memory` is or names, if any."""
    if isinstance(memory, str | os.PathLike):
        folder = hub.find(os.fspath(memory))
        return None if folder is None else Store.open(folder, os.fspath(memory))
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


class _Opened(list[Any]):
    """Memories among which no name is a store's."""


def with_stores_open(memories: Any) -> list[Any]:
    """A list of one memory or of several, with each store in the place of its name."""
    if isinstance(memories, _Opened):
        return memories
    return _Opened(one if (store := find_store(one)) is None else store for one in as_memory_list(memories))


def read_memories(memories: Any, src_lang: str, tgt_lang: str) -> list[Entry]:
    """The entries of one memory or of several. The first has priority, so its entries come last."""
    entries: list[Entry] = []
    for memory in without_partners(with_stores_open(memories), src_lang, tgt_lang):
        entries = (
            with_unique_ids(_read(memory, src_lang, tgt_lang), (entry.id for entry in entries)) + entries
        )
    return entries


def _read(memory: Any, src_lang: str, tgt_lang: str) -> Iterable[Entry]:
    if isinstance(memory, Store):
        check_languages(memory, src_lang, tgt_lang)
        return memory
    try:
        return read_entries(memory, src_lang, tgt_lang)
    except NoEntries as error:
        if isinstance(memory, str | os.PathLike):
            logger.warning("%s", error)
        return []
