"""Nearest-neighbour search for one batch of sentences, in each of the two scopes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from .config import DEFAULT_PROBES, Settings
from .index import KeyIndex
from .memory import Match
from .parts import Keys, Part
from .votes import Neighbours

_DISTANCES_AT_ONCE = 2**27


def _nearest(
    queries: torch.Tensor, vectors: torch.Tensor, norms: torch.Tensor, k: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Squared distances and rows of the k nearest vectors. An infinite norm rules a vector out."""
    partial = norms.unsqueeze(-2) - 2 * queries @ vectors.mT
    partial, rows = partial.topk(min(k, partial.shape[-1]), largest=False)
    return (partial + queries.square().sum(dim=-1, keepdim=True)).clamp(min=0), rows


class SimilarSearch:
    """The search of the *similar* scope: each sentence has its own few entries, searched exactly."""

    def __init__(
        self, candidates: Sequence[Sequence[tuple[Match, Keys]]], settings: Settings, device: torch.device
    ) -> None:
        sentences = [[(match, keys) for match, keys in found if len(keys.tokens)] for found in candidates]
        blank = next(((match, keys) for found in sentences for match, keys in found))
        filled = [found or [blank] for found in sentences]

        def padded(arrays: list[list[np.ndarray]]) -> torch.Tensor:
            rows = [torch.from_numpy(np.concatenate(sentence)) for sentence in arrays]
            return pad_sequence(rows, batch_first=True).to(device)

        self._log_probs = padded([[keys.log_probs for _, keys in found] for found in filled]).float()
        self._tokens = padded(
            [[_ngrams(keys.tokens, settings.span) for _, keys in found] for found in filled]
        )
        self._similarity = padded(
            [[np.full(len(keys.tokens), match.similarity, "f") for match, keys in found] for found in filled]
        )
        self._origins = padded(
            [[_origins(match.entry, len(keys.tokens)) for match, keys in found] for found in filled]
        )
        self._k = min(settings.k, self._tokens.shape[1])
        counts = torch.tensor([sum(len(keys.tokens) for _, keys in found) for found in sentences])
        # Padding would treble a CPU's work, while a GPU is better off with one product for the batch.
        self._group_size = size = 1 if device.type == "cpu" else len(filled)
        self._groups = []
        for start in range(0, len(filled), size):
            group = [[keys.vectors for _, keys in found] for found in filled[start : start + size]]
            vectors = padded(group).float()
            if vectors.shape[1] < self._k:
                vectors = pad(vectors, (0, 0, 0, self._k - vectors.shape[1]))
            is_padding = (torch.arange(vectors.shape[1]) >= counts[start : start + size, None]).to(device)
            self._groups.append((vectors, vectors.square().sum(dim=-1).masked_fill(is_padding, torch.inf)))

    def __call__(self, queries: torch.Tensor) -> Neighbours:
        groups = zip(queries.split(self._group_size), self._groups, strict=True)
        found = [_nearest(own, vectors, norms, self._k) for own, (vectors, norms) in groups]
        distances, rows = map(torch.cat, zip(*found, strict=True))
        picked = torch.arange(len(rows), device=rows.device)[:, None, None], rows
        columns = self._tokens, self._log_probs, self._similarity, self._origins
        return Neighbours(distances, *(column[picked] for column in columns))


def _origins(entry: int, count: int) -> np.ndarray:
    return np.stack([np.full(count, entry, np.int64), np.arange(count)], axis=1)


def _ngrams(tokens: np.ndarray, span: int) -> np.ndarray:
    earlier = np.arange(len(tokens))[:, None] - np.arange(span)
    return np.where(earlier >= 0, tokens[earlier.clip(min=0)], -1).astype(np.int64)


class KeyTable:
    """All the keys of a store as one run of rows, left where they are on disk."""

    def __init__(
        self, parts: Sequence[Part], overruled: np.ndarray, index: KeyIndex | None, device: torch.device
    ) -> None:
        lengths = np.concatenate([np.diff(part.offsets) for part in parts])
        self._entry_starts = np.concatenate([[0], np.cumsum(lengths)])
        self._parts = [part for part in parts if part.offsets[-1]]
        self._part_starts = np.cumsum([0, *(part.offsets[-1] for part in self._parts)])
        self._first_rows = {part.name: int(self._part_starts[i]) for i, part in enumerate(self._parts)}
        self._overruled = overruled
        self._index = index.on(device) if index else None
        if index is None:
            vectors = np.concatenate([part.keys.vectors for part in self._parts], dtype=np.float32)
            self._vectors = torch.from_numpy(vectors).to(device)
            ruled_out = torch.from_numpy(np.repeat(overruled, lengths)).to(device)
            self._norms = self._vectors.square().sum(dim=-1).masked_fill(ruled_out, torch.inf)

    def nearest(
        self, queries: torch.Tensor, k: int, probes: int = DEFAULT_PROBES
    ) -> tuple[torch.Tensor, np.ndarray]:
        """Squared distances and rows of the nearest keys, each [queries, k]."""
        if self._index is None:
            chunks = queries.split(max(1, _DISTANCES_AT_ONCE // len(self._vectors)))
            exact = [_nearest(chunk, self._vectors, self._norms, k) for chunk in chunks]
            distances, rows = map(torch.cat, zip(*exact, strict=True))
            return distances, rows.cpu().numpy()
        found = self._index.search(queries.cpu().numpy(), k, probes, self._first_rows)
        ruled_out = (found < 0) | self._overruled[self.entries(found.clip(min=0))]
        found = found.clip(min=0)
        vectors = torch.from_numpy(self.take("vectors", found)).to(queries.device).float()
        distances = (vectors - queries[:, None]).square().sum(dim=-1)
        distances[torch.from_numpy(ruled_out)] = torch.inf
        distances, best = distances.topk(k, largest=False)
        return distances, np.take_along_axis(found, best.cpu().numpy(), axis=1)

    def entries(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._entry_starts, rows, side="right") - 1

    def origins(self, rows: np.ndarray) -> np.ndarray:
        entries = self.entries(rows)
        return np.stack([entries, rows - self._entry_starts[entries]], axis=-1)

    def ngrams(self, rows: np.ndarray, span: int) -> np.ndarray:
        earlier = rows[..., None] - np.arange(span)
        in_sentence = earlier >= self._entry_starts[self.entries(rows)][..., None]
        return np.where(in_sentence, self.take("tokens", earlier.clip(min=0)), -1).astype(np.int64)

    def take(self, column: str, rows: np.ndarray) -> np.ndarray:
        owners = np.searchsorted(self._part_starts, rows, side="right") - 1
        example = getattr(self._parts[0].keys, column)
        taken = np.empty(rows.shape + example.shape[1:], example.dtype)
        for owner in np.unique(owners):
            owned = owners == owner
            taken[owned] = getattr(self._parts[owner].keys, column)[rows[owned] - self._part_starts[owner]]
        return taken


class AllSearch:
    """The search of the *all* scope: every sentence searches every key."""

    def __init__(self, table: KeyTable, matches: Sequence[Sequence[Match]], settings: Settings) -> None:
        self._table, self._settings = table, settings
        self._similarities = [dict(found) for found in matches]

    def __call__(self, queries: torch.Tensor) -> Neighbours:
        distances, rows = self._table.nearest(queries.flatten(0, 1), self._settings.k, self._settings.probes)
        rows = rows.reshape(*queries.shape[:2], -1)
        origins = self._table.origins(rows)
        entries = origins[..., 0].reshape(len(rows), -1).tolist()
        similarity = [
            [similarities.get(entry, 0.0) for entry in found]
            for similarities, found in zip(self._similarities, entries, strict=True)
        ]
        return Neighbours(
            distances.view(rows.shape),
            torch.from_numpy(self._table.ngrams(rows, self._settings.span)).to(queries.device),
            torch.from_numpy(self._table.take("log_probs", rows)).to(queries),
            torch.tensor(similarity, device=queries.device).view(rows.shape),
            torch.from_numpy(origins).to(queries.device),
        )
