import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from hf_nar.families.weights import Linear
from hf_nar.fast.cpu import prepared
from hf_nar.fast.cpu.output import OutputLayer

MATRIX = torch.randn(64, 32, generator=torch.Generator().manual_seed(0))
STATES = torch.linspace(-1, 1, 64).view(2, 32)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_NAR_CACHE", str(tmp_path / "Zwischenspeicher ä"))
    monkeypatch.setattr(prepared, "_MIN_KEPT_BYTES", 0)
    return prepared.cache_folder()


def logits(matrix=MATRIX, keep=True):
    found = OutputLayer(Linear((matrix,)), keep=keep)(STATES)
    torch.testing.assert_close(found, STATES @ matrix.T, atol=0.3, rtol=0)
    return found


def test_a_model_is_rounded_once(folder, monkeypatch):
    first = logits()
    monkeypatch.delattr(prepared, "rounded")
    assert logits(MATRIX.clone()).equal(first)


def test_one_changed_weight_gets_a_file_of_its_own(folder):
    changed = MATRIX.clone()
    changed[17, 1] += 2
    assert not logits(changed).equal(logits())
    assert len(list(folder.iterdir())) == 2


def test_a_file_that_was_cut_short_is_made_again(folder):
    first, (path,) = logits(), folder.iterdir()
    path.write_bytes(path.read_bytes()[:100])
    assert logits().equal(first)


def test_two_that_start_at_once_leave_one_whole_file(folder, monkeypatch):
    both_writing, rounded = threading.Barrier(2), prepared.rounded
    monkeypatch.setattr(prepared, "rounded", lambda *given: (both_writing.wait(20), rounded(*given))[1])
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(logits, [MATRIX, MATRIX])
    assert first.equal(second)
    assert [path.suffix for path in folder.iterdir()] == [".int8"]


def test_an_interruption_leaves_nothing(folder, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(prepared, "rounded", interrupt)
    with pytest.raises(KeyboardInterrupt):
        logits()
    assert not list(folder.iterdir())


def test_it_works_without_a_cache(folder):
    unkept = logits(keep=False)
    assert not folder.exists()
    folder.parent.write_text("a file where the folder should be")
    assert logits().equal(unkept)


def test_a_full_cache_loses_the_files_that_were_used_longest_ago(folder, monkeypatch):
    paths = []
    for age, factor in ((9, 1.0), (8, 0.5)):
        logits(MATRIX * factor)
        paths += set(folder.iterdir()) - set(paths)
        os.utime(paths[-1], (0, paths[-1].stat().st_mtime - age * 3600))
    logits()
    monkeypatch.setattr(prepared, "_MAX_CACHE_BYTES", paths[0].stat().st_size * 2)
    logits(MATRIX / 4)
    assert [path.exists() for path in paths] == [True, False]
