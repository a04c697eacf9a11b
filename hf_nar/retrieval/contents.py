"""A store at one moment."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from transformers import PreTrainedTokenizerBase

from ..families.identity import ModelIdentity
from . import parts as sizes
from .config import KNNConfig
from .index import IndexFile
from .memory import TranslationMemory
from .parts import Entries, Part, digest
from .shards import Shard


@dataclass(frozen=True, eq=False)
class Contents:
    """All that a store holds and saves. It never changes: an edit makes another, which shares most of it."""

    src_lang: str
    tgt_lang: str
    ngram: int
    prefix: str
    model: ModelIdentity
    tokenizer: Callable[[], PreTrainedTokenizerBase]  # loaded when it is first needed
    knn_config: KNNConfig
    parts: tuple[Part, ...] = ()
    index: IndexFile | None = None
    keep_duplicates: bool = False  # an entry overrules no other with its source
    keying: dict[str, Any] = field(default_factory=dict)  # what else the keys depend on, as JSON
    known_shards: tuple[Shard, ...] = ()  # they need not cover the parts, and may be for others

    @cached_property
    def keys_digest(self) -> str:
        """A digest of all that keys depend on, apart from the entries."""
        keying = [sorted(self.keying.items())] if self.keying else []
        weights = self.model.digests["float32"]
        return digest(weights, self.src_lang, self.tgt_lang, self.prefix, self.ngram, *keying)

    @cached_property
    def entries(self) -> Entries:
        return Entries(self.parts)

    @cached_property
    def shards(self) -> tuple[Shard, ...]:
        """The text index of all the parts, in their order. What is not known is made from the entries."""
        return tuple(_covering(self.parts, self.known_shards))

    @cached_property
    def memory(self) -> TranslationMemory:
        return TranslationMemory(self.entries, self.shards, self.keep_duplicates)

    def serves_as(self, other: "Contents") -> bool:
        """Whether whatever was set up for `other` can use this in its place."""
        names = ("src_lang", "tgt_lang", "prefix")
        return all(getattr(self, n) == getattr(other, n) for n in names) and self.model.matches(other.model)


def _covering(parts: Sequence[Part], known: Sequence[Shard]) -> Iterator[Shard]:
    names, by_first = tuple(part.name for part in parts), {shard.parts[0]: shard for shard in known}

    def known_at(start: int) -> Shard | None:
        shard = by_first.get(names[start])
        return shard if shard and shard.parts == names[start : start + len(shard.parts)] else None

    start = 0
    while start < len(parts):
        shard = known_at(start)
        if shard is None:
            end, size = start + 1, len(parts[start])
            while end < len(parts) and size + len(parts[end]) <= sizes.MAX_TEXT_ENTRIES and not known_at(end):
                end, size = end + 1, size + len(parts[end])
            shard = Shard.of(list(Entries(parts[start:end])), names[start:end])
        yield shard
        start += len(shard.parts)
