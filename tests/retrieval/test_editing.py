import random
from dataclasses import replace

import pytest

from hf_nar import KNNConfig
from hf_nar.retrieval import parts
from hf_nar.retrieval.memory import TranslationMemory
from hf_nar.retrieval.shards import Shard, word_hashes
from hf_nar.retrieval.store import Store
from tests.retrieval.test_datastore import build
from tests.tiny import toy_pairs


@pytest.fixture
def saved(stock, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "MAX_TEXT_ENTRIES", 16)
    return build(stock("marian"), toy_pairs(50), knn_config=KNNConfig("similar"), output_dir=tmp_path).inner


def test_an_index_that_was_edited_finds_what_a_new_one_finds(saved, tmp_path):
    rng, expected = random.Random(0), list(saved)
    for number, (source, target) in enumerate(toy_pairs(60, seed=1)):
        if number % 2:
            saved.remove(expected.pop(rng.randrange(len(expected))).id)
        else:
            source = rng.choice([source, rng.choice(expected).source])
            saved.add([{"source": source, "target": target, "context": rng.choice(["", "menu"])}])
            expected.append(list(saved)[-1])
    saved.save(tmp_path)
    edited, new = Store.load(tmp_path).contents.memory, TranslationMemory(expected)
    assert list(edited.entries) == expected
    assert edited.overruled.tolist() == new.overruled.tolist()
    assert edited.index.digest() == new.index.digest()
    assert edited.index.calibration_sample() == new.index.calibration_sample()
    assert all(edited.exact_match(entry.source) == new.exact_match(entry.source) for entry in expected)
    unsharded = replace(
        saved.contents, known_shards=(Shard.of(expected, tuple(p.name for p in saved.contents.parts)),)
    )
    for source, _ in toy_pairs(10, seed=2):
        found = dict(unsharded.memory.similar(source))
        assert found
        assert dict(edited.similar(source)) == pytest.approx(found, abs=0.03)


def test_opening_and_editing_read_and_write_only_what_they_touch(saved, tmp_path, monkeypatch):
    indexed, of = [], Shard.of
    monkeypatch.setattr(Shard, "of", lambda entries, names: indexed.extend(entries) or of(entries, names))
    before, store = {path: path.stat().st_ino for path in tmp_path.glob("*.arrow")}, Store.load(tmp_path)
    store.remove(20, durable=True)
    store.add([("blue", "blau")], durable=True)
    assert saved.contents.memory.similar("blue")
    assert [entry.source for entry in indexed] == ["blue"]
    after = {path: path.stat().st_ino for path in tmp_path.glob("*.arrow")}
    assert (len(before), len(after), len(before.items() & after.items())) == (8, 8, 4)


def test_a_removal_erases_the_words_from_the_index(saved, tmp_path):
    def has_word():
        high_bytes = word_hashes(["secret"]).tobytes()[2:]
        return any(high_bytes in path.read_bytes() for path in tmp_path.glob("text-*"))

    ids = saved.add([("secret dog", "geheim hund")], durable=True)
    assert has_word()
    saved.remove(ids, durable=True)
    assert not has_word()


def test_many_small_additions_leave_few_parts(stock):
    store = build(stock("marian"), [], knn_config=KNNConfig("similar")).inner
    ids = [store.add([(f"red {number}", "rot")])[0] for number in range(300)]
    assert ids == [str(number) for number in range(1, 301)]
    assert len(store.contents.parts) <= 3


def test_a_correction_is_the_best_match_among_many_that_are_nearly_as_good(stock):
    pairs = [(f"could not open the file for reading in {name} mode", "x") for name in range(500)]
    store = build(stock("marian"), [*pairs, *toy_pairs(500)], knn_config=KNNConfig("similar")).inner
    store.add([("could not open the file for reading in mode", "y")])
    assert store.contents.memory.similar("could not open the file for reading in this mode")[0].entry == 1000
