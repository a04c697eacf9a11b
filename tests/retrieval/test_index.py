from types import SimpleNamespace

import numpy as np
import pytest
import torch

from hf_nar.retrieval import index
from hf_nar.retrieval.parts import Keys, Part, key_columns
from hf_nar.text.entries import Entry

faiss = pytest.importorskip("faiss")
WIDTH, ROWS = 128, 500


def part_of(seed, directions):
    """Keys that vary in only so many directions."""
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(WIDTH, WIDTH)))[0][:directions]
    vectors = np.random.default_rng(seed).normal(size=(ROWS, directions)) @ basis
    keys = Keys(vectors.astype(np.float16), np.zeros(ROWS, np.int32), np.zeros(ROWS, np.float16))
    table = Part.of_text([Entry(str(seed), "a", "b")]).table
    for name, column in key_columns([keys]).items():
        table = table.append_column(name, column)
    return Part(f"part {seed}", table)


def finds_own_keys(key_index, parts):
    queries = np.concatenate([part.keys.vectors for part in parts], dtype=np.float32)
    found = key_index.search(queries, 1, 16, {part.name: ROWS * i for i, part in enumerate(parts)})
    return (found[:, 0] == np.arange(len(queries))).mean() > 0.99


@pytest.mark.parametrize(("directions", "kept"), [(20, 64), (128, 128)])
def test_a_large_index_keeps_the_directions_that_matter_and_can_be_edited(
    directions, kept, tmp_path, monkeypatch
):
    monkeypatch.setattr(index, "_PROJECTED_FROM", 2 * ROWS)
    first, second, third = (part_of(seed, directions) for seed in (1, 2, 3))
    built = index.KeyIndex.covering([first, second], None)
    assert faiss.extract_index_ivf(built.faiss_index).code_size == kept
    built.write(tmp_path / "index")
    saved = index.IndexFile(tmp_path / "index", built.slots)

    monkeypatch.setattr(index, "_train", None)  # the saved one must be used
    for parts in ([first, second], [second, third]):
        opened = index.KeyIndex.covering(parts, saved)
        assert opened.faiss_index.ntotal == 2 * ROWS
        assert finds_own_keys(opened, parts)


@pytest.fixture
def gpus(monkeypatch):
    """Stands in for faiss-gpu with three GPUs, by real shards on the CPU. Gives the GPUs of each clone."""
    clones = []

    def clone(whole, options, gpus):
        clones.append(gpus)
        sharded = faiss.IndexShards(whole.d, False, False)
        for rank in range(len(gpus) if options.shard else 1):
            shard = faiss.clone_index(whole)
            shard.reset()
            whole.copy_subset_to(shard, faiss.InvertedLists.SUBSET_TYPE_ID_MOD, len(gpus), rank)
            sharded.add_shard(shard)
        return sharded

    monkeypatch.setattr(faiss, "get_num_gpus", lambda: 3)
    monkeypatch.setattr(faiss, "GpuMultipleClonerOptions", SimpleNamespace, raising=False)
    monkeypatch.setattr(faiss, "GpuParameterSpace", faiss.ParameterSpace, raising=False)
    monkeypatch.setattr(faiss, "index_cpu_to_gpus_list", clone)
    return clones


def test_one_process_shards_over_all_gpus_and_one_of_several_keeps_to_its_own(gpus, monkeypatch):
    parts = [part_of(seed, 20) for seed in (1, 2)]
    built = index.KeyIndex.covering(parts, None)
    assert built.on(torch.device("cpu")) is built
    assert finds_own_keys(built.on(torch.device("cuda")), parts)
    monkeypatch.setenv("WORLD_SIZE", "3")
    built.on(torch.device("cuda", 2))
    assert gpus == [[0, 1, 2], [2]]


def test_a_gpu_is_never_asked_for_more_than_its_limit(gpus):
    part = part_of(1, 20)
    on_cpu, query, rows = index.KeyIndex.covering([part], None), np.zeros((1, WIDTH), "f"), {part.name: 0}
    on_gpu = on_cpu.on(torch.device("cuda"))
    assert [one.search(query, 600, 1, rows).shape[1] for one in (on_cpu, on_gpu)] == [2400, 2048]
    for k, probes in ((2049, 1), (1, 2049)):
        with pytest.raises(ValueError, match="at most 2048"):
            on_gpu.search(query, k, probes, rows)


def test_more_probes_reach_more_keys():
    part = part_of(1, 20)
    built, query = index.KeyIndex.covering([part], None), np.zeros((1, WIDTH), "f")
    few, every = ((built.search(query, ROWS, probes, {part.name: 0}) >= 0).sum() for probes in (1, 1000))
    assert 0 < few < every == ROWS
