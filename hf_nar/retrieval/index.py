"""The faiss index of a store that is too large for exact search."""

import importlib.util
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from ..families.processes import is_one_of_several
from .config import DEFAULT_PROBES
from .parts import Part

EXACT_SEARCH_LIMIT = 50_000
_PROJECTED_FROM = 1_000_000  # the index of this many keys holds only their main directions
_BYTE_PER_DIMENSION_LIMIT = 20_000_000  # larger stores are product-quantised
_VARIANCE_KEPT = 0.96
_PRODUCT_QUANTISERS = 64
_TRAINING_KEYS_PER_LIST = 40
# The index ranks by quantised keys, so it fetches extra candidates for the true keys to re-rank.
_OVERFETCH = 4
_GPU_LIMIT = 2048  # of the candidates and of the probes in one search
_GROUPS_SEARCHED = 4
_LARGE_INDEX_ITERATIONS = 5  # of k-means
_ROW_BITS = 32


class IndexFile(NamedTuple):
    """A saved index, and the name of the part in each of its slots."""

    path: Path
    slots: list[str | None]


def has_faiss() -> bool:
    return importlib.util.find_spec("faiss") is not None


def needs_index(parts: Sequence[Part]) -> bool:
    return sum(part.key_count for part in parts) > EXACT_SEARCH_LIMIT


@dataclass
class KeyIndex:
    """A FAISS index of a store's keys.

    A key's id is its part's slot and its row there, so parts come and go without renumbering.
    """

    faiss_index: Any
    slots: list[str | None]  # the name of the part in each slot
    is_on_gpu: bool = False

    @classmethod
    def covering(cls, parts: Sequence[Part], saved: IndexFile | None) -> "KeyIndex":
        """The saved index brought up to date, or a newly trained one."""
        faiss = _import_faiss()
        parts = [part for part in parts if part.key_count]
        index = None
        if saved:
            flags = faiss.IO_FLAG_MMAP if is_current(saved, parts) else 0  # a mapped index is read-only
            try:
                index = cls(faiss.read_index(str(saved.path), flags), list(saved.slots))
            except RuntimeError as error:
                # Otherwise another process has replaced the store since it was opened.
                if saved.path.exists():
                    raise ValueError(
                        f"{saved.path} is damaged. Build the store again from itself."
                    ) from error
        if index is None or 2 * faiss.extract_index_ivf(index.faiss_index).nlist < _list_count(parts):
            index = cls(_train(parts), [])
        index._update(parts)
        return index

    def write(self, path: Path) -> None:
        faiss = _import_faiss()
        with path.open("wb") as file:
            try:
                faiss.write_index(self.faiss_index, faiss.PyCallbackIOWriter(file.write))
            except RuntimeError as error:
                raise OSError(f"Could not write {path}. Is the disk full?") from error

    def on(self, device: torch.device) -> "KeyIndex":
        if device.type != "cuda" or not _import_faiss().get_num_gpus():
            return self
        return KeyIndex(_to_gpus(self.faiss_index, device), self.slots, is_on_gpu=True)

    def search(self, queries: np.ndarray, k: int, probes: int, first_rows: dict[str, int]) -> np.ndarray:
        """Rows of k or more near keys, given the row at which each part starts; -1 where too few exist."""
        faiss, count = _import_faiss(), _OVERFETCH * k
        if self.is_on_gpu:
            if max(k, probes) > _GPU_LIMIT:
                raise ValueError(
                    f"On a GPU, faiss takes a k and probes of at most {_GPU_LIMIT}. Or set exact=True."
                )
            count = min(count, _GPU_LIMIT)
        space = faiss.GpuParameterSpace() if self.is_on_gpu else faiss.ParameterSpace()
        space.set_index_parameter(self.faiss_index, "nprobe", probes)
        _, ids = self.faiss_index.search(queries, count)
        starts = np.array([0 if name is None else first_rows[name] for name in self.slots])
        return np.where(ids < 0, -1, starts[ids >> _ROW_BITS] + (ids & (1 << _ROW_BITS) - 1))

    def _update(self, parts: Sequence[Part]) -> None:
        names = {part.name for part in parts}
        for slot, name in enumerate(self.slots):
            if name is not None and name not in names:
                stale = _import_faiss().IDSelectorRange(slot << _ROW_BITS, slot + 1 << _ROW_BITS)
                self.faiss_index.remove_ids(stale)
                self.slots[slot] = None
        indexed = set(self.slots)
        new = [part for part in parts if part.name not in indexed]
        if not new:
            return
        add = _adder(self.faiss_index)
        for part in new:
            ids = (len(self.slots) << _ROW_BITS) + np.arange(part.offsets[-1])
            # torch widens float16 several times faster than numpy does.
            add(torch.tensor(part.keys.vectors).float().numpy(), ids)
            self.slots.append(part.name)


def is_current(saved: IndexFile, parts: Sequence[Part]) -> bool:
    return set(saved.slots) - {None} == {part.name for part in parts if part.key_count}


def _import_faiss() -> Any:
    if not has_faiss():
        raise ImportError(
            f"Searching all of over {EXACT_SEARCH_LIMIT:,} keys needs faiss. Install faiss-cpu or faiss-gpu."
        )
    import faiss

    faiss.omp_set_num_threads(torch.get_num_threads())  # it may have an OpenMP runtime of its own
    return faiss


def _to_gpus(faiss_index: Any, device: torch.device) -> Any:
    """The index in shards over all visible GPUs, unless each has a process and so a copy of its own."""
    faiss = _import_faiss()
    gpus = [device.index or 0] if is_one_of_several() else list(range(faiss.get_num_gpus()))
    options = faiss.GpuMultipleClonerOptions()
    options.shard = True
    options.useFloat16 = True  # 64 product quantisers do not fit a GPU's shared memory otherwise
    return faiss.index_cpu_to_gpus_list(faiss_index, options, gpus)


def _list_count(parts: Sequence[Part]) -> int:
    total = sum(part.offsets[-1] for part in parts)
    return max(1, int(min(2 * math.sqrt(total), total / _TRAINING_KEYS_PER_LIST)))


def _train(parts: Sequence[Part]) -> Any:
    faiss = _import_faiss()
    total, lists = sum(part.offsets[-1] for part in parts), _list_count(parts)
    stride = max(1, total // (lists * _TRAINING_KEYS_PER_LIST))
    sample = np.concatenate([part.keys.vectors[::stride] for part in parts], dtype=np.float32)
    projection = _main_directions(sample) if total >= _PROJECTED_FROM else None
    if projection is not None:
        sample = projection.apply(sample)
    width = sample.shape[1]
    coding = "SQ8" if total <= _BYTE_PER_DIMENSION_LIMIT else f"PQ{math.gcd(width, _PRODUCT_QUANTISERS)}np"
    inverted = faiss.index_factory(width, f"IVF{lists},{coding}")
    inverted.nprobe = DEFAULT_PROBES
    if projection is None:
        inverted.train(sample)
        return inverted

    inverted.cp.niter = _LARGE_INDEX_ITERATIONS
    inverted.train(sample)
    return faiss.IndexPreTransform(projection, inverted)


def _main_directions(sample: np.ndarray) -> Any:
    """A projection that keeps nearly all the variance. t5-small's states need 128 of their 512 dimensions."""
    faiss, width = _import_faiss(), sample.shape[1]
    sample = np.ascontiguousarray(sample[:: max(1, len(sample) // (100 * width))])
    variances = np.linalg.eigvalsh(np.cov(sample.T))[::-1]
    needed = 1 + int(np.searchsorted(variances.cumsum(), _VARIANCE_KEPT * variances.sum()))
    kept = min(width, math.ceil(needed / _PRODUCT_QUANTISERS) * _PRODUCT_QUANTISERS)
    # The random rotation gives each quantiser an equal share of the variance.
    projection = faiss.PCAMatrix(width, kept, 0, True)
    projection.train(sample)
    return projection


def _adder(faiss_index: Any) -> Callable[[np.ndarray, np.ndarray], None]:
    """A function that adds keys to the index, with their ids.

    A large index finds a key's list among the nearest groups of lists, which is several times quicker.
    """
    faiss = _import_faiss()
    if not isinstance(faiss_index, faiss.IndexPreTransform):
        return faiss_index.add_with_ids
    from faiss.contrib.ivf_tools import add_preassigned

    inverted = faiss.extract_index_ivf(faiss_index)
    centroids = inverted.quantizer.reconstruct_n()
    grouped = faiss.index_factory(inverted.d, f"IVF{math.isqrt(inverted.nlist)},Flat")
    grouped.cp.min_points_per_centroid = 1
    grouped.train(centroids)
    grouped.add(centroids)
    grouped.nprobe = _GROUPS_SEARCHED

    def add(vectors: np.ndarray, ids: np.ndarray) -> None:
        projected = faiss_index.chain.at(0).apply(vectors)
        lists = grouped.assign(projected, 1)[:, 0].clip(min=0)  # a key with no list would be lost
        add_preassigned(inverted, projected, lists, ids)
        faiss_index.ntotal = inverted.ntotal

    return add
