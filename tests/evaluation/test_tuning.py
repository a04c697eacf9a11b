import numpy as np
import pytest

from hf_nar import Datastore, KNNConfig
from hf_nar.evaluation import tuning
from hf_nar.evaluation.tuning import Choice, Trial
from hf_nar.modeling.family import KEY_PASSES
from hf_nar.retrieval import index
from tests.tiny import LANGUAGES, PAIRS, parallel_model, toy_pairs, word_tokenizer

LONG_PAIRS = toy_pairs(12, lengths=(5, 5))


@pytest.fixture
def glat(tmp_path, monkeypatch):
    """It knows a translation's length and nothing else, so all its quality comes from the memory."""
    monkeypatch.setattr(tuning, "KS", (1,))
    monkeypatch.setattr(tuning, "_TEMPERATURES", ())
    model, tokenizer = parallel_model("glat"), word_tokenizer()
    model.length_head.bias.data[2] = 100.0  # one token for each word of the source but its full stop
    model.save_pretrained(tmp_path / "glat", tokenizer=tokenizer)
    return model, tokenizer


def test_pooled_keys_are_those_that_the_model_gives(stock, tmp_path):
    model, tokenizer = stock("t5")
    single, triple = (Datastore.build(model, tokenizer, PAIRS, **LANGUAGES, ngram=n) for n in (1, 3))
    pooled = tuning.variant(single.inner, 3, tmp_path, left_out={PAIRS[0][0]})
    assert list(pooled) == list(triple.inner)[1:]
    ours, theirs = pooled.contents.parts[0], triple.inner.contents.parts[0]
    np.testing.assert_allclose(ours.keys.vectors, theirs.keys.vectors[theirs.offsets[1] :], atol=2e-3)


def test_only_a_significant_gain_replaces_the_store_s_settings():
    own, lucky, better, worse = (Choice(n, KNNConfig()) for n in range(1, 5))
    trials = [Trial(own, 30, None), Trial(lucky, 33, 0.2), Trial(worse, 20, 0.001), Trial(better, 32, 0.01)]
    assert tuning._winner(trials[:3]) == own
    assert tuning._winner(trials) == better


def test_tuning_replaces_useless_settings_and_loses_no_entry(cli, glat, tmp_path, monkeypatch):
    pytest.importorskip("faiss")
    monkeypatch.setattr(index, "EXACT_SEARCH_LIMIT", 50)
    memory = [(f"{source}.", target) for source, target in LONG_PAIRS]
    # The same words and tokens, but not an exact match.
    (tmp_path / "dev.tsv").write_text("en\tde\n" + "".join(f"{s}!\t{t}\n" for s, t in LONG_PAIRS))
    store = tmp_path / "store"
    Datastore.build(*glat, memory, **LANGUAGES, knn_config=KNNConfig(weight=0.0), output_dir=store)
    code, out, err = cli(
        "memory", "tune", store, "--model", tmp_path / "glat", "--validation", tmp_path / "dev.tsv"
    )
    assert code == 0
    scores = [float(line.split("|")[2]) for line in out.splitlines()[2:]]
    assert scores[0] < 10 < 50 < max(scores)
    tuned = Datastore.from_pretrained(store)
    assert f"Saved {Choice(tuned.ngram, tuned.knn_config, tuned.inner.contents.keying['key_pass'])} in" in err
    for tried in (*(f"key_pass={name}" for name in KEY_PASSES), "scope=all", "probes=64", "exact=True"):
        assert tried in out
    assert tuned.knn_config.weight != 0
    assert [entry[1:] for entry in tuned] == memory


@pytest.mark.parametrize(("n", "key_pass", "scope"), [(3, None, None), (1, "first", None), (1, None, "all")])
def test_another_kind_of_key_or_the_scope_all_is_saved_with_its_keys(glat, tmp_path, n, key_pass, scope):
    Datastore.build(*glat, PAIRS, **LANGUAGES, knn_config=KNNConfig("similar"), output_dir=tmp_path / "store")
    tuning.apply(Choice(n, KNNConfig(scope, k=4), key_pass), *glat, tmp_path / "store")
    saved, built = (
        Datastore.from_pretrained(tmp_path / "store"),
        Datastore.build(*glat, PAIRS, **LANGUAGES, ngram=n, key_pass=key_pass),
    )
    assert (saved.ngram, saved.knn_config) == (n, KNNConfig(scope, k=4))
    assert np.array_equal(
        saved.inner.contents.parts[0].keys.vectors, built.inner.contents.parts[0].keys.vectors
    )


def test_held_out_pairs_cannot_find_themselves(cli, glat, tmp_path):
    # Paired at random, a target can be had only from its own entry.
    pairs = toy_pairs(50, lengths=(5, 5))
    unrelated = [(f"{source}.", target) for (source, _), (_, target) in zip(pairs, pairs[::-1], strict=True)]
    Datastore.build(*glat, unrelated, **LANGUAGES, output_dir=tmp_path / "store")
    code, out, err = cli("memory", "tune", tmp_path / "store", "--model", tmp_path / "glat")
    assert (code, "along 10 pairs" in err) == (0, True)
    assert max(float(line.split("|")[2]) for line in out.splitlines()[2:]) < 20
    assert len(Datastore.from_pretrained(tmp_path / "store")) == 50

    code, _, err = cli("memory", "tune", tmp_path / "store", "--model", tmp_path / "glat", "--limit", 5)
    assert (code, "needs at least 10 pairs" in err) == (1, True)
