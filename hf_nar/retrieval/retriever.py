"""A store put to work with one model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from transformers import PreTrainedModel

from ..families.codec import Codec
from ..families.processes import Processes
from .building import add_keys
from .calibration import Calibration, calibration_for
from .config import Settings
from .contents import Contents
from .cycles import allowed_repeats, count_repeats
from .index import KeyIndex, needs_index
from .keys import KeyMaker
from .memory import Match
from .parts import Keys, Part, ready_for_keys
from .search import AllSearch, KeyTable, SimilarSearch
from .votes import MIN_SIMILARITY, Neighbours, Votes, count_votes, distance_unit, sentence_gate

_MIN_ENTRIES = 12
_MAX_ENTRIES = 48
_SHARE_OF_BEST = 0.5


@dataclass(frozen=True)
class Retrieval:
    """The search for one batch of sentences."""

    search: Callable[[torch.Tensor], Neighbours]  # takes queries of [sentences, queries, width]
    gate: torch.Tensor
    unit: float
    settings: Settings
    matches: Sequence[Sequence[Match]]  # each sentence's
    allowed_repeats: torch.Tensor
    ngram: int
    key_pass: str | None  # of a parallel model

    @property
    def calibration(self) -> Calibration:
        return calibration_for(self.key_pass, self.ngram)

    def votes(
        self, neighbours: Neighbours, log_probs: torch.Tensor, written: torch.Tensor | None = None
    ) -> Votes:
        """The neighbours' votes, less those that would feed a cycle.

        `written` holds the tokens so far, for each query.
        """
        votes = count_votes(neighbours, log_probs, self.gate, self.unit, self.settings, self.calibration)
        if written is None or not self.settings.gate:
            return votes
        # These votes are lost, not shared out, so a cycle costs more the harder the memory pushes for it.
        is_lost = count_repeats(written, neighbours.tokens[..., 0]) >= self.allowed_repeats[:, None, None]
        return votes._replace(shares=votes.shares.masked_fill(is_lost, 0.0))


class Retriever:
    """Finds matches and keys for one model, in a store's contents at one moment."""

    def __init__(
        self, contents: Contents, model: PreTrainedModel, earlier: "Retriever | None" = None
    ) -> None:
        """`earlier` is the retriever from before an edit. The keys that it has computed carry over."""
        self.model, self.contents, self.memory = model, contents, contents.memory
        self.maker: KeyMaker
        self.keyed: Contents | None = None  # the latest contents that were given all their keys
        if (
            earlier
            and earlier.maker.is_current(model)
            and earlier.contents.keys_digest == contents.keys_digest
        ):
            self.maker, self.keyed = earlier.maker, earlier.keyed
        else:
            codec = Codec(model, contents.tokenizer(), contents.src_lang, contents.tgt_lang, contents.prefix)
            self.maker = KeyMaker(model, codec, contents.ngram, contents.keying.get("key_pass"))
        self.codec = self.maker.codec
        self._tables: dict[tuple[torch.device, bool | None], KeyTable | None] = {}
        self._units: dict[KeyMaker, float] = {}
        self._found: dict[str, list[Match]] | None = None

    @contextmanager
    def remembering_matches(self) -> Iterator[None]:
        """Within the block, each text is looked up once."""
        self._found = {}
        try:
            yield
        finally:
            self._found = None

    def matches(self, text: str, gate: bool = True) -> list[Match]:
        """The entries that the *similar* scope searches for `text`."""
        known = {} if self._found is None else self._found
        if text not in known:
            known[text] = self.memory.similar(text, _MAX_ENTRIES)
        found = known[text]
        if not found or (gate and found[0].similarity <= MIN_SIMILARITY):
            return []
        # A close match needs little help. Without one, many loose matches add up to the domain's wording.
        min_similarity = found[0].similarity * _SHARE_OF_BEST
        return [
            match
            for rank, match in enumerate(found)
            if rank < _MIN_ENTRIES or match.similarity >= min_similarity
        ]

    def start(
        self, texts: Sequence[str], settings: Settings, device: torch.device, quick: KeyMaker | None = None
    ) -> Retrieval | None:
        """The search for a batch, or None if the memory has nothing to say on any of `texts`.

        If `quick` is given, it computes the missing keys, and only for each sentence's first few matches.
        """
        if settings.weight == 0 or not self.memory.entries:
            return None
        if settings.scope == "all":
            matches = [self.memory.similar(text) for text in texts]
        else:
            matches = [self.matches(text, settings.gate) for text in texts]
            if quick or self.codec.family.is_decoder_only:  # whose every entry costs a whole prompt
                matches = list(map(self._affordable, matches))
        gate = sentence_gate(torch.tensor([found[0].similarity if found else 0.0 for found in matches]))
        if settings.gate and not gate.any():
            return None

        maker = quick or self.maker
        search: Callable[[torch.Tensor], Neighbours]
        if settings.scope == "all":
            table = self.table(device, settings.exact)
            if table is None:
                return None
            search = AllSearch(table, matches, settings)
        else:
            keys = self._keys([match.entry for found in matches for match in found], maker)
            if not any(len(entry_keys.tokens) for entry_keys in keys.values()):
                return None
            candidates = [[(match, keys[match.entry]) for match in found] for found in matches]
            search = SimilarSearch(candidates, settings, device)
        repeats = torch.tensor([allowed_repeats(text) for text in texts], device=device)
        kind = maker.ngram, maker.family.key_pass
        return Retrieval(search, gate.to(device), self._unit(maker), settings, matches, repeats, *kind)

    def targets(self, entries: Sequence[int]) -> list[list[int]]:
        """The tokens of the entries' targets."""
        stored = {entry: keys.tokens.tolist() for entry, keys in self._stored_keys(entries).items()}
        missing = [entry for entry in entries if entry not in stored]
        if missing:
            texts = [self.memory.entries[entry].target for entry in missing]
            stored.update(zip(missing, self.codec.encode_targets(texts), strict=True))
        return [stored[entry] for entry in entries]

    def token_counts(self, vocabulary_size: int) -> np.ndarray:
        """How many stored keys each token has."""
        tokens = (part.keys.tokens for part in self.contents.parts if part.has_keys)
        counts = (np.bincount(some, minlength=vocabulary_size) for some in tokens)
        return sum(counts, np.zeros(vocabulary_size, np.int64))

    def _affordable(self, matches: list[Match]) -> list[Match]:
        first, rest = matches[:_MIN_ENTRIES], matches[_MIN_ENTRIES:]
        stored = self._stored_keys([match.entry for match in rest])
        return first + [match for match in rest if match.entry in stored]

    def _keys(self, entries: Sequence[int], maker: KeyMaker) -> dict[int, Keys]:
        """The entries' keys, from the parts that have keys and otherwise from the model."""
        keys = self._stored_keys(entries)
        missing = [entry for entry in entries if entry not in keys]
        computed = maker.cached([self.memory.entries[entry] for entry in missing])
        return keys | dict(zip(missing, computed, strict=True))

    def _stored_keys(self, entries: Sequence[int]) -> dict[int, Keys]:
        located = {entry: self.contents.entries.locate(entry) for entry in entries}
        return {entry: part.keys_of(row) for entry, (part, row) in located.items() if part.has_keys}

    def _unit(self, maker: KeyMaker) -> float:
        if maker not in self._units:
            self._units[maker] = self._measure_unit(maker)
        return self._units[maker]

    def _measure_unit(self, maker: KeyMaker) -> float:
        sample = self.memory.index.calibration_sample()
        keys = [entry_keys for entry_keys in self._keys(sample, maker).values() if len(entry_keys.tokens)]
        if not keys:
            return 1.0
        vectors, tokens, _ = (torch.from_numpy(np.concatenate(arrays)) for arrays in zip(*keys, strict=True))
        return distance_unit(vectors.float(), tokens)

    def table(self, device: torch.device, exact: bool | None = None) -> KeyTable | None:
        """All the keys, as the *all* scope searches them."""
        if (device, exact) not in self._tables:
            parts = self._parts_with_keys()
            has_keys = any(part.offsets[-1] for part in parts)
            is_indexed = has_keys and (needs_index(parts) if exact is None else not exact)
            index = KeyIndex.covering(parts, self.contents.index) if is_indexed else None
            self._tables[device, exact] = (
                KeyTable(parts, self.memory.overruled, index, device) if has_keys else None
            )
        return self._tables[device, exact]

    def _parts_with_keys(self) -> Sequence[Part]:
        """The store's parts, each with its keys.

        The *all* scope cannot wait for a key to be asked for, so missing ones are computed now.
        """
        contents = self.contents
        if all(part.has_keys for part in contents.parts):
            return contents.parts
        self._scratch = TemporaryDirectory(prefix="hf-nar-", ignore_cleanup_errors=True)
        parts = add_keys(
            ready_for_keys(contents.parts),
            self.maker,
            contents.keys_digest,
            Path(self._scratch.name),
            Processes(alone=True),
            donors=[self.keyed] if self.keyed else [],
        )
        new = [part for part in parts if part not in contents.parts]
        self.keyed = replace(contents, parts=tuple(new))
        return parts


class Retrievers:
    """Keeps a store's latest retriever, for the store and its snapshots."""

    def __init__(self) -> None:
        self._latest: Retriever | None = None

    def get(self, contents: Contents, model: PreTrainedModel) -> Retriever:
        latest = self._latest  # read once, since another thread may replace it
        if latest is None or latest.contents is not contents or not latest.maker.is_current(model):
            self._latest = latest = Retriever(contents, model, latest)
        return latest
