"""A store that threads and processes share."""

import copy
import json
import os
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from transformers import pipeline

from hf_nar import Datastore, KNNConfig
from hf_nar.retrieval import parts, storage
from hf_nar.retrieval.keys import KeyMaker
from hf_nar.retrieval.store import Store
from tests.retrieval.test_datastore import all_keys, build
from tests.retrieval.test_storage import needs_fork, start
from tests.tiny import LANGUAGES, PAIRS, toy_pairs

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
ON_DEMAND = {"knn_config": KNNConfig("similar")}


@pytest.fixture
def folder(stock, tmp_path):
    build(stock("marian"), output_dir=tmp_path / "store", **ON_DEMAND)
    return tmp_path / "store"


@pytest.fixture
def translator(stock):
    model, tokenizer = stock("marian")
    return pipeline("translation", model=model, tokenizer=tokenizer, max_new_tokens=8, **LANGUAGES)


@pytest.fixture
def computed(monkeypatch):
    """The entries whose keys have been computed."""
    entries, compute = [], KeyMaker.compute
    monkeypatch.setattr(KeyMaker, "compute", lambda self, some: entries.extend(some) or compute(self, some))
    return entries


@pytest.fixture
def restless_threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def text(translator, source, memory):
    return translator(source, memory=memory)[0]["translation_text"]


def pairs_of(store):
    return [(entry.source, entry.target) for entry in store]


@pytest.mark.parametrize("way", ["in memory", "durably", "durably, with an object each"])
def test_four_threads_that_add_40_entries_leave_40_with_40_ids(stock, tmp_path, way, restless_threads):
    shared = build(stock("marian"), [], output_dir=tmp_path).inner

    def add_ten(thread):
        store = Store.load(tmp_path) if "each" in way else shared
        sources = [f"red {thread} {number}" for number in range(10)]
        return [(*store.add([(one, "rot")], durable="durably" in way), one) for one in sources]

    with ThreadPoolExecutor(4) as threads:
        added = [one for ten in threads.map(add_ten, range(4)) for one in ten]
    assert len(dict(added)) == 40
    assert sorted((entry.id, entry.source) for entry in shared) == sorted(added)
    assert len(Store.load(tmp_path)) == (40 if "durably" in way else 0)


@needs_fork
def test_50_kills_during_edits_lose_nothing_that_was_acknowledged(folder, monkeypatch):
    monkeypatch.setattr(parts, "MAX_TEXT_ENTRIES", 32)
    rng, expected = random.Random(0), set(dict(PAIRS))
    for run in range(50):
        acknowledgements, to_parent = os.pipe()

        def edit(run=run, to_parent=to_parent):
            store = Store.load(folder)
            for step in count():
                if step % 3 < 2:
                    store.add([(f"red {run} {step}", "rot")], durable=True)
                else:
                    store.remove(sources=f"red {run} {step - 2}", durable=True)
                os.write(to_parent, b".")

        def change(step, run=run):
            return {f"red {run} {step if step % 3 < 2 else step - 2}"}

        process = start(edit)
        os.close(to_parent)
        with open(acknowledgements, "rb", buffering=0) as pipe:
            assert pipe.read(1)
            time.sleep(rng.uniform(0, 0.03))
            process.kill()
            process.join()
            done = 1 + len(pipe.readall())
        for step in range(done):
            expected ^= change(step)
        store = Store.load(folder)
        found = {entry.source for entry in store}
        assert found in (expected, expected ^ change(done))
        assert store.contents.known_shards == store.contents.shards
        assert all(map(store.exact_match, found - expected))
        expected = found


def test_a_durable_edit_that_cannot_be_saved_is_not_made(folder, monkeypatch):
    store = Store.load(folder)

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        store.add([("blue", "blau")], durable=True)
    assert pairs_of(store) == pairs_of(Store.load(folder)) == PAIRS


def test_a_removal_counts_at_once_while_another_thread_translates(folder, translator, restless_threads):
    store, stop = Datastore.from_pretrained(folder), threading.Event()

    def keep_translating():
        while not stop.is_set():
            assert text(translator, PAIRS[0][0], store) == PAIRS[0][1]

    with ThreadPoolExecutor(1) as threads:
        other = threads.submit(keep_translating)
        try:
            for _ in range(10):
                ids = store.add([(PAIRS[1][0], "geheim")])
                assert text(translator, PAIRS[1][0], store) == "geheim"
                store.remove(ids)
                assert text(translator, PAIRS[1][0], store) == PAIRS[1][1]
        finally:
            stop.set()
        other.result()


@pytest.mark.parametrize("given", ["by name", "as an object", "first of two", "second of two"])
def test_a_pipeline_follows_what_a_command_saves(folder, translator, cli, given):
    memory = {
        "by name": folder,
        "as an object": Datastore.from_pretrained(folder),
        "first of two": [folder, [("green", "grün")]],
        "second of two": [[("green", "grün")], folder],
    }[given]
    source, target = PAIRS[0]
    assert text(translator, source, memory) == target
    assert cli("memory", "add", folder, "--pair", source, "geheim")[:2] == (0, "25\n")
    assert text(translator, source, memory) == "geheim"
    assert cli("memory", "remove", folder, "--source", source)[0] == 0
    (result,) = translator(source, memory=memory, explain=True)
    assert result["matches"]
    assert source not in {match["source"] for match in result["matches"]}


def test_a_stream_follows_corrections_from_the_next_segment_on(folder, translator):
    store, seen = Datastore.from_pretrained(folder), []
    for number, (result,) in enumerate(translator(iter([PAIRS[0][0]] * 9), memory=store)):
        seen.append(result["translation_text"])
        if number in (0, 1, 5):
            store.add([(PAIRS[0][0], f"fix {number}")])
    assert seen == [PAIRS[0][1], "fix 0", *["fix 1"] * 4, *["fix 5"] * 3]


def test_a_list_or_file_that_has_changed_is_read_again(translator, tmp_path, monkeypatch):
    pairs, records, file = [("red", "alt")], [{"en": "red", "de": "alt"}], tmp_path / "memory.tsv"
    changes = [
        (pairs, lambda: pairs.append(("red", "neuer"))),
        (records, lambda: records[0].update(de="neuer")),
        (file, lambda: file.write_text("red\tneuer\n")),
    ]
    file.write_text("red\talt\n")
    for memory, change in changes:
        assert text(translator, "red", memory) == "alt"
        change()
        assert text(translator, "red", memory) == "neuer"
        with monkeypatch.context() as patch:
            patch.delattr(Store, "build")
            assert text(translator, "red", memory) == "neuer"
    file.unlink()
    assert text(translator, "red", file) == "neuer"


def test_unsaved_edits_stay_on_top_of_what_another_writer_saves(folder, caplog):
    ours, theirs = Datastore.from_pretrained(folder), Store.load(folder)
    assert ours.add([("blue", "ours")]) == ["25"]
    ours.remove([2, 3])
    assert theirs.add([("blue", "theirs")], durable=True) == ["25"]
    theirs.remove([3, 4], durable=True)
    merged = [PAIRS[0], *PAIRS[4:], ("blue", "theirs"), ("blue", "ours")]
    assert pairs_of(ours) == merged
    assert "25 is now 26" in caplog.text
    assert pairs_of(theirs) == [*PAIRS[:2], *merged[1:-1]]
    ours.save_pretrained(folder)
    assert pairs_of(theirs) == merged


def test_a_store_for_another_model_in_the_folder_is_neither_followed_nor_overwritten(stock, folder, caplog):
    store = Datastore.from_pretrained(folder)
    build(stock("bart"), PAIRS[:2], output_dir=folder, **ON_DEMAND)
    assert pairs_of(store) == PAIRS
    assert caplog.text.count("another model") == 1
    with pytest.raises(ValueError, match="changed since it was opened"):
        store.save_pretrained(folder)


def test_a_copy_is_edited_apart(folder):
    store = Datastore.from_pretrained(folder)
    other = copy.deepcopy(store)
    other.remove(1)
    assert (len(store), len(other)) == (24, 23)


@pytest.mark.parametrize("source", ["the store", "the store's name", "its text, less the entry"])
def test_building_again_after_a_removal_computes_no_key(stock, tmp_path, monkeypatch, computed, source):
    monkeypatch.setattr(parts, "ENTRIES_PER_PART", 10)
    store = build(stock("marian"), output_dir=tmp_path)
    store.remove(1)
    store.save_pretrained(tmp_path)
    before = all_keys(store)
    computed.clear()
    memory = {"the store": store, "the store's name": tmp_path}.get(source, PAIRS[1:])
    rebuilt = build(stock("marian"), memory, output_dir=None if memory is store else tmp_path)
    assert computed == []
    assert [array.tobytes() for array in all_keys(rebuilt)] == [array.tobytes() for array in before]


@pytest.mark.parametrize("scope", ["similar", "all"])
def test_keys_computed_on_demand_outlast_an_edit(stock, computed, scope):
    model, store = stock("marian")[0], build(stock("marian"), toy_pairs(12), **ON_DEMAND).inner

    def search():
        store.retriever_for(model).start(["red dog house"], store.settings(KNNConfig(scope)), model.device)

    search()
    computed.clear()
    store.add([("red dog blue house", "rot hund blau haus")])
    store.remove(1)
    search()
    assert {entry.source for entry in computed} == {"red dog blue house"}


@pytest.mark.parametrize("scope", ["similar", "all"])
def test_a_store_may_start_empty(model_folder, translator, cli, tmp_path, scope):
    (tmp_path / "new.tmx").write_text('<tmx version="1.4"><header srclang="en"/><body/></tmx>')
    folder, options = tmp_path / "store", {"knn_config": KNNConfig(scope)}
    assert cli("memory", "build", "--model", model_folder, "--src", "en", "--tgt", "de", "-o", folder)[0] == 0
    alone = translator("red dog")
    for memory in ([], tmp_path / "new.tmx", folder):
        assert translator("red dog", memory=memory, **options) == alone
    assert cli("memory", "add", folder, "--pair", "red dog", "rot hund")[:2] == (0, "1\n")
    assert translator("red dog", memory=folder, **options) == [{"translation_text": "rot hund"}]


@pytest.mark.parametrize("keeps", [False, True])
def test_entries_with_one_source_are_all_kept_on_request(stock, model_folder, cli, tmp_path, keeps):
    pairs = [("red dog", "rot hund"), ("red dog", "rot katze")]
    build(stock("marian"), pairs, keep_duplicates=keeps, output_dir=tmp_path)
    assert cli("memory", "build", tmp_path, "--model", model_folder, "-o", tmp_path)[0] == 0
    memory = Store.load(tmp_path).contents.memory
    assert [match.entry for match in memory.similar("red")] == ([1, 0] if keeps else [1])
    assert memory.overruled.tolist() == [not keeps, False]
    assert memory.exact_match("red dog").target == "rot katze"


def test_a_search_finds_words_on_either_side_newest_first(stock):
    store = build(stock("marian"), [("Café (old)", "alt"), ("tea", "Tee")], **ON_DEMAND).inner
    store.add([("new cafe\u0301", "neu")])
    wanted = [("CAFÉ", 9), ("café", 1), ("ALT café", 9), ("(old", 9), ("", 2), ("t.a", 9)]
    found = [[entry.target for entry in store.search(*one)] for one in wanted]
    assert found == [["neu", "alt"], ["neu"], ["alt"], ["alt"], ["neu", "Tee"], []]


@pytest.mark.parametrize("damage", ["missing", "cut", "emptied", "of another release"])
def test_a_text_index_that_cannot_be_used_is_made_again(folder, damage):
    expected, (file,) = Store.load(folder).contents.memory.similar("red dog"), folder.glob("text-*")
    data, manifest = file.read_bytes(), json.loads(storage.revision(folder))
    file.unlink()
    if damage == "of another release":
        manifest["text_index"][0]["file"] = f"text-{'0' * 24}.arrow"
        (folder / manifest["text_index"][0]["file"]).write_bytes(data)
        (folder / storage.MANIFEST).write_text(json.dumps(manifest))
    elif damage != "missing":
        file.write_bytes(data[: len(data) // 2 * (damage == "cut")])
    store = Store.load(folder)
    assert store.contents.memory.similar("red dog") == expected
    store.save(folder)
    assert [path.read_bytes() for path in folder.glob("text-*")] == [data]
