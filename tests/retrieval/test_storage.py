import json
import multiprocessing
import os
import random
import shutil
import signal
import sys
import time

import pytest

from hf_nar import Datastore
from hf_nar.cli.main import main
from hf_nar.retrieval import index, parts
from hf_nar.retrieval.keys import KeyMaker
from tests.retrieval.test_datastore import all_keys, build
from tests.tiny import PAIRS, toy_pairs

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="forks")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture
def folder(stock, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "ENTRIES_PER_PART", 10)
    monkeypatch.setattr(index, "EXACT_SEARCH_LIMIT", 50)
    build(stock("marian"), output_dir=tmp_path / "store")
    return tmp_path / "store"


@pytest.fixture
def changes(stock, folder):
    return {
        "build": lambda: build(stock("marian"), toy_pairs(30, seed=1), output_dir=folder),
        "add": lambda: main(["memory", "add", str(folder), "--pair", "blue " * 300, "blau"]),
        "remove": lambda: main(["memory", "remove", str(folder), "3", "15"]),
    }


def state(folder):
    """All that the store holds, read in full."""
    store = Datastore.from_pretrained(folder)
    contents = store.inner.contents
    keyed = [part for part in contents.parts if part.has_keys]
    indexed = contents.index and index.KeyIndex.covering(keyed, contents.index).faiss_index.ntotal
    return list(store), [array.tobytes() for part in keyed for array in part.keys], indexed


def start(function):
    process = multiprocessing.get_context("fork").Process(target=function)
    process.start()
    return process


def restore(folder, backup):
    shutil.rmtree(folder)
    shutil.copytree(backup, folder)


@needs_fork
@pytest.mark.parametrize("change", ["build", "add", "remove"])
def test_a_kill_at_any_of_50_moments_leaves_the_store_as_before_or_as_after(
    folder, changes, change, tmp_path
):
    before, backup = state(folder), shutil.copytree(folder, tmp_path / "backup")
    began = time.monotonic()
    start(changes[change]).join()
    duration, after = time.monotonic() - began, state(folder)
    assert after != before
    rng, killed = random.Random(0), 0
    for _ in range(50):
        restore(folder, backup)
        process = start(changes[change])
        time.sleep(rng.uniform(0, duration))
        process.kill()
        process.join()
        killed += process.exitcode == -signal.SIGKILL
        if state(folder) == before:
            changes[change]()  # what the kill left behind is no obstacle
        assert state(folder) == after
    assert killed


@needs_fork
@pytest.mark.parametrize("change", ["build", "add", "remove"])
def test_running_out_of_space_leaves_the_store_as_before_or_as_after(folder, changes, change, tmp_path):
    import resource

    before, backup = state(folder), shutil.copytree(folder, tmp_path / "backup")
    changes[change]()
    after, outcomes = state(folder), []
    for size in (2**power for power in range(6, 20)):
        restore(folder, backup)

        def limited(size=size):
            sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115  (pytest's own are files too)
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
            changes[change]()

        start(limited).join()
        outcomes.append([before, after].index(state(folder)))
    assert outcomes[0] == 0
    assert outcomes[-1] == 1


def test_an_interrupted_build_resumes(stock, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "ENTRIES_PER_PART", 10)
    expected, computed, compute = all_keys(build(stock("marian"))), [], KeyMaker.compute

    def interrupted_once(self, entries):
        computed.append(len(entries))
        if len(computed) == 3:
            raise KeyboardInterrupt
        return compute(self, entries)

    monkeypatch.setattr(KeyMaker, "compute", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        build(stock("marian"), output_dir=tmp_path)
    store = build(stock("marian"), output_dir=tmp_path)
    assert computed == [10, 10, 4, 4]
    assert [array.tobytes() for array in all_keys(store)] == [array.tobytes() for array in expected]


def test_an_index_that_goes_just_as_it_is_read_is_made_again(folder, monkeypatch):
    faiss, before = pytest.importorskip("faiss"), state(folder)
    read_index = faiss.read_index

    def too_late(path, flags):
        os.remove(path)
        return read_index(path, flags)

    monkeypatch.setattr(faiss, "read_index", too_late)
    assert state(folder) == before


@needs_fork
def test_two_writers_lose_nothing_and_readers_go_on(folder):
    def writer(name, first_id):
        def write():
            for number in range(8):
                assert main(["memory", "add", str(folder), "--pair", f"{name} {number}", "x"]) == 0
                assert main(["memory", "remove", str(folder), str(first_id + number)]) == 0

        return write

    opened_earlier = Datastore.from_pretrained(folder)
    writers = [start(writer("one", 1)), start(writer("two", 9))]
    while any(process.is_alive() for process in writers):
        assert len(state(folder)[0]) in (24, 25, 26)
    assert [process.exitcode for process in writers] == [0, 0]
    added = {f"{name} {number}" for name in ("one", "two") for number in range(8)}
    assert {entry.source for entry in Datastore.from_pretrained(folder)} == added | set(dict(PAIRS[16:]))

    assert list(opened_earlier) == list(Datastore.from_pretrained(folder))


def edit_manifest(folder, **changes):
    manifest = folder / "datastore.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: os.truncate(next(folder.glob("part-*")), 100), "has 100 bytes"),
        (lambda folder: next(folder.glob("part-*")).unlink(), "is missing"),
        (lambda folder: os.truncate(folder / "datastore.json", 100), "Cannot open the datastore"),
        (lambda folder: (folder / "datastore.json").write_text('{"size": 1}'), "not written by hf-nar"),
        (lambda folder: (folder / "datastore.json").unlink(), "not a datastore"),
        (lambda folder: edit_manifest(folder, format_version=99), "format version 99"),
        (lambda folder: edit_manifest(folder, tokenizer="../store"), "is missing"),
    ],
)
def test_a_damaged_or_foreign_store_gets_a_clear_error_and_can_be_built_again(stock, folder, damage, message):
    before = state(folder)
    damage(folder)
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        Datastore.from_pretrained(folder)
    build(stock("marian"), output_dir=folder)
    assert state(folder) == before


def test_saving_leaves_the_users_own_files_alone(stock, folder):
    (folder / "part-list.arrow").write_text("mine")
    build(stock("marian"), PAIRS[:1]).save_pretrained(folder)
    assert (folder / "part-list.arrow").read_text() == "mine"
