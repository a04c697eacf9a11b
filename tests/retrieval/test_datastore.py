import copy
import sys

import numpy as np
import pytest
import torch
from transformers import pipeline

from hf_nar import Datastore, KNNConfig, KNNLogitsProcessor
from hf_nar.families import identity
from hf_nar.retrieval import index, parts
from hf_nar.retrieval.keys import KeyMaker
from tests.mock_hub import mock_hub
from tests.tiny import LANGUAGES, PAIRS, STOCK_FAMILIES, toy_pairs


def build(model_and_tokenizer, pairs=PAIRS, **options):
    return Datastore.build(*model_and_tokenizer, pairs, **LANGUAGES, **options)


def all_keys(store):
    return [
        np.concatenate(arrays)
        for arrays in zip(*(part.keys for part in store.inner.contents.parts), strict=True)
    ]


def translate(model_and_tokenizer, store, text, scope):
    model, tokenizer = model_and_tokenizer
    with KNNLogitsProcessor(model, store, knn_config=KNNConfig(scope)) as knn:
        output = model.generate(
            **tokenizer(text, return_tensors="pt"), logits_processor=[knn], max_new_tokens=20
        )
    return tokenizer.decode(output[0], skip_special_tokens=True)


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(parts, "ENTRIES_PER_PART", 10)


@pytest.fixture
def small_index(monkeypatch):
    pytest.importorskip("faiss")
    monkeypatch.setattr(index, "EXACT_SEARCH_LIMIT", 50)


@pytest.mark.parametrize("family", STOCK_FAMILIES)
def test_a_saved_store_opens_whole_and_has_no_pickle(stock, family, tmp_path, small_parts):
    store = build(stock(family), ngram=2, knn_config=KNNConfig(k=3))
    store.save_pretrained(tmp_path)
    loaded = Datastore.from_pretrained(tmp_path)
    assert [(entry.source, entry.target) for entry in loaded] == PAIRS
    assert (loaded.src_lang, loaded.tgt_lang, loaded.ngram, loaded.knn_config) == (
        "en",
        "de",
        2,
        KNNConfig(k=3),
    )
    assert all(map(np.array_equal, all_keys(loaded), all_keys(store)))
    assert {path.suffix for path in tmp_path.rglob("*.*")} <= {
        ".json",
        ".arrow",
        ".lock",
        ".spm",
        ".model",
        ".txt",
    }
    codecs = [one.inner.retriever_for(stock(family)[0]).codec for one in (store, loaded)]
    assert codecs[0].encode_targets(["rot hund"]) == codecs[1].encode_targets(["rot hund"])
    assert codecs[1].decode_source(codecs[0].encode_sources(["red dog"])[0]) == "red dog"


def test_another_model_is_refused_by_name_and_the_same_weights_are_not(stock, model_folder):
    model, tokenizer = stock("marian")
    saved = type(model).from_pretrained(model_folder)
    store = build((saved, tokenizer))
    for same in (model, copy.deepcopy(model).half(), copy.deepcopy(model).bfloat16()):
        KNNLogitsProcessor(same, store)
    tuned = copy.deepcopy(model)
    tuned.name_or_path = "team/tuned"
    tuned.get_decoder().layers[1].fc2.weight.data += 1e-5
    with pytest.raises(ValueError, match=r"built for .*tiny-marian .* not for team/tuned"):
        KNNLogitsProcessor(tuned, store)


@pytest.mark.parametrize(
    "change",
    [
        lambda layer: layer.weight.data.add_(1e-3),
        lambda layer: layer.weight.detach()[0, 3:6].add_(1e-3),
        lambda layer: setattr(layer, "weight", torch.nn.Parameter(layer.weight * 2)),
    ],
    ids=["through data", "a few values", "replaced"],
)
def test_weights_are_hashed_again_only_when_they_change(stock, change, monkeypatch):
    model, tokenizer = stock("marian")
    model = copy.deepcopy(model)
    store = build((model, tokenizer), knn_config=KNNConfig("similar"))
    with monkeypatch.context() as patch:
        patch.delattr(identity, "_digest")
        KNNLogitsProcessor(model, store)
    change(model.get_decoder().layers[1].fc2)
    with pytest.raises(ValueError, match="built for"):
        KNNLogitsProcessor(model, store)


def test_a_store_is_rebuilt_for_a_new_model_from_its_own_text(stock, tmp_path):
    old = list(build(stock("marian"), output_dir=tmp_path))
    rebuilt = build(stock("bart"), tmp_path, output_dir=tmp_path)
    assert list(rebuilt) == old
    assert all(map(np.array_equal, all_keys(rebuilt), all_keys(build(stock("bart")))))
    assert len(list(tmp_path.glob("part-*"))) == len(list(tmp_path.glob("tokenizer-*"))) == 1


def test_building_leaves_a_training_model_as_it_was_and_ignores_its_dropout(stock):
    model, tokenizer = stock("marian")
    training = copy.deepcopy(model).train()
    assert all(
        map(np.array_equal, all_keys(build((training, tokenizer))), all_keys(build((model, tokenizer))))
    )
    assert training.training


def test_the_similar_scope_computes_only_the_keys_that_matter_and_only_once(stock, monkeypatch):
    computed, compute = [], KeyMaker.compute
    monkeypatch.setattr(
        KeyMaker, "compute", lambda self, entries: computed.extend(entries) or compute(self, entries)
    )
    store = build(stock("marian"), toy_pairs(500), knn_config=KNNConfig("similar"))
    translate(stock("marian"), store, "x y z", "similar")
    assert computed == []
    for _ in range(2):
        translate(stock("marian"), store, "red dog house", "similar")
    assert 0 < len(computed) == len(set(computed)) < 60


@pytest.mark.parametrize("scope", ["similar", "all"])
def test_an_entry_too_long_for_the_model_serves_as_an_exact_match(stock, scope, caplog):
    model, tokenizer = stock("marian")
    long_pair = ("red dog " * 100, "roter Hund")
    for pairs in ([long_pair], [long_pair, *PAIRS]):
        store = build((model, tokenizer), pairs)
        translator = pipeline(
            "translation", model=model, tokenizer=tokenizer, memory=store, knn_config=KNNConfig(scope)
        )
        assert translator([long_pair[0], "red dog " * 3])[0] == {"translation_text": "roter Hund"}
    assert "1 entries are over 64 tokens" in caplog.text


@pytest.mark.parametrize("search", ["similar", "all", "all by index"])
def test_adding_and_removing_take_effect_at_once_and_last(stock, search, tmp_path, small_parts, request):
    if search == "all by index":
        request.getfixturevalue("small_index")
    marian, scope, (source, target) = stock("marian"), search.split()[0], PAIRS[12]
    store = build(marian, output_dir=tmp_path)
    assert (store.inner.contents.index is not None) == (search == "all by index")

    def translations():
        now = translate(marian, store, source, scope)
        store.save_pretrained(tmp_path)
        return {now, translate(marian, Datastore.from_pretrained(tmp_path), source, scope)}

    assert translations() == {target}
    assert store.add([(source, "wasser tisch wasser")]) == ["25"]
    assert translations() == {"wasser tisch wasser"}
    assert store.remove("25") == ["25"]
    assert translations() == {target}
    assert store.remove(sources=[source]) == ["13"]
    assert target not in translations()
    assert translate(marian, store, PAIRS[13][0], scope) == PAIRS[13][1]


def test_removal_really_removes_the_text(stock, tmp_path, small_parts):
    def on_disk():
        return b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())

    store = build(stock("marian"), [*PAIRS, ("secret dog", "geheim hund")], output_dir=tmp_path)
    assert b"secret" in on_disk()
    with pytest.raises(ValueError, match=r"no entry '99'\. Nothing was removed"):
        store.remove([25, 99])
    store.remove([25])
    store.save_pretrained(tmp_path)
    assert b"secret" not in on_disk()
    assert b"geheim" not in on_disk()
    assert all(map(np.allclose, all_keys(store)[1:2], all_keys(build(stock("marian")))[1:2]))
    store.remove([entry.id for entry in store])
    store.save_pretrained(tmp_path)
    assert len(Datastore.from_pretrained(tmp_path)) == 0


@pytest.mark.parametrize("quantised", [False, True])
def test_the_index_finds_what_exact_search_finds(stock, quantised, tmp_path, monkeypatch):
    pytest.importorskip("faiss")
    model, pairs, cpu = stock("marian")[0], toy_pairs(300), torch.device("cpu")
    queries = torch.tensor(all_keys(build(stock("marian"), toy_pairs(20, seed=5)))[0]).float()
    exact = build(stock("marian"), pairs).inner.retriever_for(model).table(cpu)
    monkeypatch.setattr(index, "EXACT_SEARCH_LIMIT", 50)
    if quantised:
        monkeypatch.setattr(index, "_BYTE_PER_DIMENSION_LIMIT", 50)
    build(stock("marian"), pairs).save_pretrained(tmp_path)
    monkeypatch.setattr(index, "_train", None)  # the saved one must be used
    indexed = Datastore.from_pretrained(tmp_path).inner.retriever_for(model).table(cpu)
    found, expected = indexed.nearest(queries, 4)[0], exact.nearest(queries, 4)[0]
    assert torch.isclose(found, expected, atol=1e-3).float().mean() > 0.95
    distances, _ = indexed.nearest(queries, 5000)  # more than the lists hold
    assert distances[:, -1].isinf().all()


def test_a_large_store_without_faiss_still_serves_the_similar_scope(stock, monkeypatch):
    monkeypatch.setattr(index, "EXACT_SEARCH_LIMIT", 50)
    monkeypatch.setitem(sys.modules, "faiss", None)
    store = build(stock("marian"))
    assert translate(stock("marian"), store, PAIRS[0][0], "similar") == PAIRS[0][1]
    with pytest.raises(ImportError, match="Install faiss-cpu or faiss-gpu"):
        translate(stock("marian"), store, PAIRS[0][0], "all")


def test_a_store_goes_to_the_hub_and_back(model_folder, tmp_path):
    with mock_hub(tmp_path) as (repositories, run_python):
        output = run_python(f"""
import hf_nar
from transformers import pipeline
from tests.tiny import PAIRS, LANGUAGES
translator = pipeline("translation", model={str(model_folder)!r})
pairs = [*PAIRS, ("secret", "geheim")]
store = hf_nar.Datastore.build(translator.model, translator.tokenizer, pairs, **LANGUAGES)
store.push_to_hub("team/memory", private=True)
store.remove(sources="secret")
store.push_to_hub("team/memory")
print(len(hf_nar.Datastore.from_pretrained("team/memory")))
print(translator(PAIRS[0][0].capitalize(), memory="team/memory", explain=True)[0]["matches"][0]["target"])
""")
    assert output.splitlines() == [str(len(PAIRS)), PAIRS[0][1]]
    assert b"secret" not in b"".join(repositories["team/memory"].values())
    assert b"tiny-marian" in repositories["team/memory"]["README.md"]
