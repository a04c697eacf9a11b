"""Recall, time and memory of the *all* scope's search, at 1 million keys and at 10 million.

python benchmarks/search_scale.py STORE SCRATCH_FOLDER

The large stores are perturbed copies of STORE, and take 1.2 GB of disk for each million 512-wide keys.
Those that SCRATCH_FOLDER already has are used again.
"""

import argparse
import itertools
import json
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from footprint import watching_memory
from transformers import AutoModelForSeq2SeqLM

from hf_nar import Datastore, KNNConfig
from hf_nar.retrieval import storage
from hf_nar.retrieval.parts import Part, digest, key_columns
from hf_nar.retrieval.search import KeyTable

_K = 8
_QUERIES = 256
# A copy moves by this share of the difference of two other keys, so noise has the keys' own covariance.
# In a t5-small store, that is about as far as the nearest key of another sentence.
_NOISE = 0.2


def perturbed(part: Part, copy: int) -> Part:
    generator = torch.Generator().manual_seed(copy)
    vectors = torch.tensor(part.keys.vectors)
    first, second = (vectors[torch.randperm(len(vectors), generator=generator)] for _ in range(2))
    moved = vectors.add_(first.sub_(second), alpha=_NOISE).numpy()
    keys = [
        part.keys_of(entry)._replace(vectors=moved[start:end])
        for entry, (start, end) in enumerate(itertools.pairwise(part.offsets))
    ]
    # With its own source, a copy does not overrule the others.
    entries = [e._replace(id=f"{e.id}-{copy}", source=f"{e.source} {copy}") for e in part.entries]
    table = Part.of_text(entries).table
    for name, column in key_columns(keys).items():
        table = table.append_column(name, column)
    return Part(digest(part.name, copy), table)


def write_parts(originals: Sequence[Part], size: int, folder: Path) -> Iterator[Part]:
    for copy in itertools.count():
        for original in originals:
            if size <= 0:
                return
            name = digest(original.name, copy)
            if storage.finished_part(folder, name, len(original)) is None:
                perturbed(original, copy).write(storage.part_path(folder, name))
            size -= original.offsets[-1]
            yield Part.open(name, storage.part_path(folder, name))


def true_nearest(store: Datastore, queries: torch.Tensor) -> np.ndarray:
    """By comparing each query with every key."""
    distances, rows, start = [], [], 0
    for part in store.inner.contents.parts:
        vectors = torch.tensor(part.keys.vectors).float()
        norms = torch.linalg.vector_norm(vectors, dim=1).square()
        nearest = torch.addmm(norms, queries, vectors.T, alpha=-2).topk(_K, largest=False)
        distances.append(nearest.values)
        rows.append(nearest.indices + start)
        start += len(vectors)
    best = torch.cat(distances, dim=1).topk(_K, largest=False).indices
    return torch.cat(rows, dim=1).gather(1, best).numpy()


@contextmanager
def reporting_cost(task: str) -> Iterator[None]:
    """Print the CPU time, and the whole process's peak memory apart from mapped files."""
    start = time.process_time()
    with watching_memory(with_mapped_files=False) as memory:
        yield
    print(f"{task}: {time.process_time() - start:.0f} core-seconds, {memory.peak / 1e9:.2f} GB", flush=True)


def milliseconds_a_query(table: KeyTable, queries: torch.Tensor, batch_size: int) -> float:
    start = time.perf_counter()
    for batch in queries.split(batch_size):
        table.nearest(batch, _K)
    return 1000 * (time.perf_counter() - start) / len(queries)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("store", help="with its keys computed, and over 1,024 entries")
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    contents = Datastore.from_pretrained(arguments.store).inner.contents
    held_out, *originals = contents.parts
    queries = torch.tensor(held_out.keys.vectors[:: held_out.offsets[-1] // _QUERIES][:_QUERIES]).float()

    folders = {size: arguments.scratch / f"{size}-keys" for size in arguments.sizes}
    for size, folder in folders.items():
        if not storage.is_store(folder):
            with storage.writing(folder):
                parts = tuple(write_parts(originals, size, folder))
                with reporting_cost(f"Indexing {size:,} keys"):
                    storage.write(folder, replace(contents, parts=parts, index=None))
        if not (folder / "truth.json").exists():
            truth = true_nearest(Datastore.from_pretrained(folder), queries)
            (folder / "truth.json").write_text(json.dumps(truth.tolist()))

    model = AutoModelForSeq2SeqLM.from_pretrained(arguments.model)
    tables = {}
    for size, folder in folders.items():
        with reporting_cost(f"Opening and searching {size:,} keys, with the model and the text look-up"):
            store = Datastore.from_pretrained(folder)
            retriever = store.inner.retriever_for(model)
            retriever.start(
                [held_out.entries[0].source], store.inner.settings(KNNConfig("all")), model.device
            )
            table = retriever.table(model.device)
            assert table is not None
            tables[size], found = table, table.nearest(queries, _K)[1]
        truth = np.array(json.loads((folder / "truth.json").read_text()))
        recall = (truth[:, :, None] == found[:, None]).any(axis=-1).mean()
        megabytes = sum(path.stat().st_size for path in folder.glob("*.faiss")) / 1e6
        print(f"  recall@{_K} {recall:.3f}, {len(store):,} entries, index of {megabytes:.0f} MB", flush=True)

    for batch_size in (1, 32):
        rounds = [
            [milliseconds_a_query(table, queries, batch_size) for table in tables.values()]
            for _ in range(arguments.repeats)
        ]
        for size, times in zip(tables, zip(*rounds, strict=True), strict=True):
            ratios = [taken / first for taken, (first, *_) in zip(times, rounds, strict=True)]
            print(
                f"{size:,} keys, {batch_size} queries at a time: {statistics.median(times):.2f} ms a query, "
                f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}) times the first"
            )


if __name__ == "__main__":
    main()
