import os
import tempfile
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


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:100],
        lambda data: bytes(len(data)),
        lambda data: data[:-1] + bytes([data[-1] ^ 64]),
    ],
    ids=["emptied", "cut short", "zeroed", "one bit"],
)
def test_a_damaged_file_is_made_again(folder, damage):
    first, (path,) = logits(), folder.iterdir()
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert logits().equal(first)
    assert path.read_bytes() == whole


def test_whoever_may_read_the_users_files_may_read_the_cache(folder, tmp_path):
    logits()
    (path,), ordinary = folder.iterdir(), tmp_path / "ordinary"
    ordinary.touch()
    assert path.stat().st_mode == ordinary.stat().st_mode


def test_the_folder_may_start_with_a_tilde(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("HF_NAR_CACHE", "~/kept")
    assert prepared.cache_folder() == tmp_path / "kept" / "engines"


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


def test_it_works_with_no_folder_to_write_to_and_says_so_once(folder, monkeypatch, caplog):
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    unkept = logits(keep=False)
    assert not folder.exists()
    folder.parent.write_text("a file where the folder should be")
    assert logits().equal(unkept)
    assert logits().equal(unkept)
    assert caplog.text.count("HF_NAR_CACHE") == 1


def test_a_full_disk_leaves_no_half_file(folder):
    resource = pytest.importorskip("resource")
    unkept, limits = logits(keep=False), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        found = logits()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert found.equal(unkept)
    assert not list(folder.iterdir())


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


def test_tidying_takes_what_a_killed_process_left_and_nothing_of_the_users(folder, monkeypatch):
    folder.mkdir(parents=True)
    left, being_written, foreign = (
        folder / name for name in ("a" * 32 + ".part", "b" * 32 + ".part", "a.plan")
    )
    for path in (left, being_written, foreign):
        path.write_bytes(b"some")
    for path in (left, foreign):
        os.utime(path, (0, 0))
    logits()
    assert not left.exists()
    monkeypatch.setattr(prepared, "_MAX_CACHE_BYTES", 0)
    logits(MATRIX / 2)
    assert being_written.exists()
    assert foreign.exists()


def test_a_session_does_not_depend_on_the_memory_that_it_was_read_from(monkeypatch):
    buffers, in_memory = [], prepared.Prepared.in_memory
    monkeypatch.setattr(
        prepared.Prepared, "in_memory", lambda self: buffers.append(in_memory(self)) or buffers[-1]
    )
    layer = OutputLayer(Linear((MATRIX,)), keep=False)
    before, (buffer,) = layer(STATES), buffers
    buffer[:] = bytes(len(buffer))
    assert layer(STATES).equal(before)
