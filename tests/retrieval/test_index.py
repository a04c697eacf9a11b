import numpy as np
import pytest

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
    found = key_index.search(queries, 1, {part.name: ROWS * i for i, part in enumerate(parts)})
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
