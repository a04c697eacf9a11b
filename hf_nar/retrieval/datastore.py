"""The public face of a translation memory and its keys."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..families.processes import Processes
from ..families.prompts import as_prefix
from . import hub
from .config import KNNConfig
from .store import Folder, Store


class Entry(NamedTuple):
    """What iterating over a datastore gives."""

    id: str
    source: str
    target: str


class Datastore:
    """Past translations, and the keys by which one model finds them.

    Make one with `Datastore.build` or `Datastore.from_pretrained`. Threads may share it, and it follows
    what other processes save in its folder.
    """

    def __init__(self, inner: Store) -> None:
        self.inner = inner  # for the package's own use: it may change in any release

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
        prompt: str | None = None,
    ) -> "Datastore":
        """Compute the keys of a memory. Under `accelerate launch`, call it in every process.

        Args:
            dataset: A `datasets` dataset, a file, a list of `(source, target)` pairs, or another store.
                A list of files or stores is in order of priority.
            ngram: How many states each key averages, and how many tokens its value holds. A parallel
                model does best with 2.
            key_pass: Which of a parallel model's passes gives the keys. docs/method.md describes them.
            knn_config: Saved with the store. With `scope="similar"`, no key is computed until it is needed.
            prefix: Text to put before each source, in place of the model family's own.
            prompt: For a decoder-only model, in place of its own. `{text}` stands for the source.
            output_dir: Where to save the store as it is built. A killed build resumes there.
            keep_duplicates: Let all entries with one source vote, as the papers do, not only the newest.
        """
        settings: dict[str, Any] = {
            "ngram": ngram,
            "knn_config": knn_config,
            "prefix": as_prefix(prefix, prompt),
            "output_dir": output_dir,
            "keep_duplicates": keep_duplicates,
            "key_pass": key_pass,
        }
        return cls(
            Store.build(
                model, tokenizer, unwrapped(dataset), src_lang=src_lang, tgt_lang=tgt_lang, **settings
            )
        )

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Folder, **hub_options: Any) -> "Datastore":
        """Open a folder or a Hub repository. `revision`, `token` and the like go to `huggingface_hub`."""
        return cls(Store.load(pretrained_model_name_or_path, **hub_options))

    def save_pretrained(self, save_directory: Folder) -> None:
        """Save the store. Whatever happens meanwhile, the folder holds its earlier store or this one."""
        self.inner.save(save_directory)

    def push_to_hub(self, repo_id: str, **hub_options: Any) -> Any:
        """Upload the store with its text. Takes `private`, `token`, `commit_message` and the like."""
        return (
            hub.upload_store(self.inner.contents, repo_id, **hub_options) if Processes().rank == 0 else None
        )

    def add(self, memory: Any) -> list[str]:
        """Add anything that `build` takes, and return the new entries' ids. They overrule older ones."""
        return self.inner.add(unwrapped(memory))

    def remove(self, ids: Iterable[str | int] = (), *, sources: Iterable[str] = ()) -> list[str]:
        """Remove entries by id or by source text, and return their ids. One that is absent is an error."""
        return self.inner.remove(ids, sources=sources)

    @property
    def src_lang(self) -> str:
        return self.inner.src_lang

    @property
    def tgt_lang(self) -> str:
        return self.inner.tgt_lang

    @property
    def ngram(self) -> int:
        return self.inner.ngram

    @property
    def knn_config(self) -> KNNConfig:
        return self.inner.knn_config

    def __len__(self) -> int:
        return len(self.inner)

    def __iter__(self) -> Iterator[Entry]:
        """The entries, oldest first, each with an `id`, a `source` and a `target`."""
        return (Entry(entry.id, entry.source, entry.target) for entry in self.inner)

    def __repr__(self) -> str:
        direction = f"{self.src_lang} to {self.tgt_lang}"
        return f"Datastore({len(self)} entries, {direction}, n={self.ngram}, for {self.inner.contents.model})"


def inner_store(datastore: Datastore | Store) -> Store:
    """The store behind a `datastore` argument."""
    if not isinstance(datastore, Datastore | Store):
        raise TypeError(f"datastore must be an hf_nar.Datastore, not {type(datastore).__name__}.")
    return datastore.inner if isinstance(datastore, Datastore) else datastore


def unwrapped(memory: Any) -> Any:
    """One memory or several, with each datastore's store in its place."""
    if isinstance(memory, list | tuple):
        return [one.inner if isinstance(one, Datastore) else one for one in memory]
    return memory.inner if isinstance(memory, Datastore) else memory
