"""Search over all of a memory's keys, under each reading of "n-gram key"."""

from collections.abc import Sequence
from typing import NamedTuple

import faiss
import numpy as np
import torch

from hf_nar.evaluation.forcing import Found
from hf_nar.retrieval.store import Store
from hf_nar.retrieval.votes import Neighbours, distance_unit

_BLOCK = 128
_SCORES_AT_ONCE = 2**29
_UNIT_SAMPLE = 400
_KEYS_PER_CLUSTER = 640
_TRAINING_KEYS_PER_CLUSTER = 40


class Layout(NamedTuple):
    """How n states make one key."""

    ngram: int = 1
    shares: tuple[float, ...] | None = None  # concatenate, with these parts in the distance; or else average
    whole: bool = False  # no key, and no query, for a sentence's first n - 1 tokens

    def keys(self, lagged: Sequence[torch.Tensor], positions: torch.Tensor) -> torch.Tensor:
        """`lagged[i]` are the states i tokens back, and may be anything before a sentence's start."""
        states = [lagged[i].float() * (positions >= i)[..., None] for i in range(self.ngram)]
        if self.shares:
            return torch.cat([s * share**0.5 for s, share in zip(states, self.shares, strict=True)], dim=-1)
        return sum(states[1:], states[0]) / (positions + 1).clamp(max=self.ngram)[..., None]


class States(NamedTuple):
    """One row for each target token of a memory."""

    vectors: torch.Tensor
    tokens: torch.Tensor
    positions: torch.Tensor

    @classmethod
    def of(cls, store: Store, device: torch.device) -> "States":
        parts = store.contents.parts
        columns = (
            [part.keys.vectors for part in parts],
            [part.keys.tokens.astype(np.int64) for part in parts],
            [np.arange(length) for part in parts for length in np.diff(part.offsets)],
        )
        return cls(*(torch.from_numpy(np.concatenate(column)).to(device) for column in columns))


class Table:
    """Exact, and wholly on the device."""

    def __init__(self, states: States, layout: Layout, span: int) -> None:
        """Each neighbour brings `span` tokens: its own and those before it."""
        self.layout = layout
        vectors, tokens, positions = states
        self._values = torch.stack([tokens.roll(i).masked_fill(positions < i, -1) for i in range(span)], -1)
        stride = max(1, len(tokens) // _UNIT_SAMPLE)

        def keys(rows: torch.Tensor) -> torch.Tensor:
            return layout.keys(
                [vectors[(rows - i).clamp(min=0)] for i in range(layout.ngram)], positions[rows]
            )

        rows = torch.arange(len(tokens), device=tokens.device)
        sample = keys(rows[::stride])
        self.unit = distance_unit(sample, tokens[::stride])
        # Centred and scaled, keys lose little in half precision, which is many times faster on a GPU.
        self._centre = sample.mean(dim=0)
        self._scale = float((sample - self._centre).norm(dim=-1).mean())
        dtype = torch.float16 if vectors.is_cuda else torch.float32
        size = len(tokens) + -len(tokens) % _BLOCK
        self._keys = torch.zeros(size, sample.shape[1], dtype=dtype, device=tokens.device)
        self._norms = torch.full((size,), torch.inf, dtype=dtype, device=tokens.device)
        for chunk in rows.split(2**16):
            scaled = (keys(chunk) - self._centre) / self._scale
            self._keys[chunk] = scaled.to(dtype)
            norms = scaled.square().sum(dim=-1).masked_fill(self._is_partial(positions[chunk]), torch.inf)
            self._norms[chunk] = norms.to(dtype)

    def search(
        self, lagged: Sequence[torch.Tensor], positions: torch.Tensor, k: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Squared distances, [queries, k], nearest first, and tokens, [queries, k, span]."""
        queries = (self.layout.keys(lagged, positions) - self._centre) / self._scale
        chunks = queries.to(self._keys.dtype).split(max(1, _SCORES_AT_ONCE // len(self._keys)))
        rows = torch.cat([self._nearest(chunk, k) for chunk in chunks])
        distances = (self._keys[rows].float() - queries[:, None]).square().sum(dim=-1) * self._scale**2
        unusable = self._norms[rows].isinf() | self._is_partial(positions)[:, None]
        distances, order = distances.masked_fill(unusable, torch.inf).sort(dim=-1)
        return distances, self._values[rows.gather(1, order).clamp(max=len(self._values) - 1)]

    def lookup(self, sources: list[str], states: torch.Tensor, k: int) -> Found:
        """For `hf_nar.evaluation.forcing.force`. The papers' votes need nothing but distances."""
        shape = states.shape[:2]
        positions = torch.arange(shape[1], device=states.device).repeat(shape[0])
        lagged = [states.flatten(0, 1).roll(i, dims=0) for i in range(self.layout.ngram)]
        distances, tokens = (found.unflatten(0, shape) for found in self.search(lagged, positions, k))
        zeros = torch.zeros_like(distances)
        neighbours = Neighbours(distances, tokens[..., : self.layout.ngram], zeros, zeros, zeros[..., None])
        return Found(neighbours, torch.ones(len(sources), device=states.device), self.unit)

    def _is_partial(self, positions: torch.Tensor) -> torch.Tensor:
        return positions < (self.layout.ngram - 1 if self.layout.whole else 0)

    def _nearest(self, queries: torch.Tensor, k: int) -> torch.Tensor:
        """The k nearest keys lie in the k blocks with the nearest keys, and amin is cheaper than topk."""
        scores = torch.nn.functional.linear(-2 * queries, self._keys, self._norms).unflatten(1, (-1, _BLOCK))
        blocks = scores.amin(dim=-1).topk(min(k, scores.shape[1]), largest=False).indices
        inside = scores.gather(1, blocks[..., None].expand(-1, -1, _BLOCK)).flatten(1)
        places = inside.topk(k, largest=False).indices
        return blocks.gather(1, places // _BLOCK) * _BLOCK + places % _BLOCK


class ClusteredTable(Table):
    """Searches only the `probes` clusters nearest to each query, which a CPU can afford."""

    def __init__(self, states: States, layout: Layout, span: int, probes: int) -> None:
        super().__init__(states, layout, span)
        self._rows = self._norms.isfinite().nonzero()[:, 0]
        keys = self._keys[self._rows].float().cpu().numpy()
        width, clusters = keys.shape[1], 1 + len(keys) // _KEYS_PER_CLUSTER
        self._index = faiss.IndexIVFFlat(faiss.IndexFlatL2(width), width, clusters)
        self._index.cp.max_points_per_centroid, self._index.nprobe = _TRAINING_KEYS_PER_CLUSTER, probes
        self._index.train(keys)
        self._index.add(keys)

    def _nearest(self, queries: torch.Tensor, k: int) -> torch.Tensor:
        """Where the clusters hold fewer than k keys, the last key of all stands in, at its true distance."""
        _, found = self._index.search(queries.float().cpu().numpy(), k)
        return self._rows[torch.from_numpy(found).to(queries.device)]
