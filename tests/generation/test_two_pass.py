"""A parallel model with a memory: its kinds of key, its ranking, and what it reports."""

import numpy as np
import pytest
import torch

from hf_nar import Datastore, KNNConfig
from hf_nar.pipeline.setup import Setup
from hf_nar.retrieval import index
from tests.generation import literal
from tests.generation.test_parallel import END, PAD, batch, sentences
from tests.tiny import LANGUAGES, PAIRS, parallel_model, word_tokenizer

TOKENIZER = word_tokenizer()
INPUTS = batch(TOKENIZER([f"{source} dog" for source, _ in PAIRS[:4]]).input_ids)


def build(model, pairs=PAIRS[:8], **settings):
    return Datastore.build(model, TOKENIZER, pairs, **LANGUAGES, **settings)


@pytest.mark.parametrize("family", ["glat", "cmlm"])
def test_each_key_pass_gives_the_states_that_it_names(family):
    model = parallel_model(family)
    model.generation_config.decoding = "one_pass" if family == "glat" else "mask_predict"
    source, target = (ids for ids in TOKENIZER(list(PAIRS[0])).input_ids)
    words = range(len(target) - 1)
    draft = torch.tensor([[*(TOKENIZER.mask_token_id for _ in words), END]])
    own = model.generate(**batch([source]), decoder_input_ids=draft, output_logits=True, output_passes=True)
    keys = {
        name: torch.tensor(
            build(model, PAIRS[:1], key_pass=name).inner.contents.parts[0].keys.vectors[:-1]
        ).float()
        for name in ("first", "second", "reference", "mixed")
    }
    second, reference = (
        literal.run(model, source, tokens[:-1], words)[0][:-1]
        for tokens in (own.sequences[0].tolist(), target)
    )
    torch.testing.assert_close(
        [model.lm_head(keys["first"]), keys["second"], keys["reference"], keys["mixed"]],
        [torch.cat(own.logits[:-1]), second, reference, (keys["first"] + reference) / 2],
        atol=0.01,
        rtol=0,
    )


def test_a_key_pass_is_saved_and_kept_by_a_rebuild(cli, stock, tmp_path):
    model = parallel_model("glat")
    model.save_pretrained(tmp_path / "glat", tokenizer=TOKENIZER)
    built = build(model, key_pass="first", output_dir=tmp_path / "store")
    assert (
        cli("memory", "build", tmp_path / "store", "--model", tmp_path / "glat", "-o", tmp_path / "again")[0]
        == 0
    )
    assert "key pass: first\ndecoding: one_pass\n" in cli("memory", "info", tmp_path / "again")[1]
    stores = built, Datastore.from_pretrained(tmp_path / "again"), build(model, key_pass="reference")
    first, again, other = (model.generate(**INPUTS, datastore=store, output_memory=True) for store in stores)
    assert torch.equal(first.neighbour_distances, again.neighbour_distances)
    assert not torch.equal(first.neighbour_distances, other.neighbour_distances)
    with pytest.raises(ValueError, match="one of first, second"):
        build(model, key_pass="third")
    with pytest.raises(ValueError, match="for parallel models"):
        Datastore.build(*stock("marian"), PAIRS, **LANGUAGES, key_pass="first")


def test_keys_of_another_decoding_are_named_or_made_again(tmp_path):
    model, on_demand = parallel_model("cmlm"), {"knn_config": KNNConfig("similar")}
    build(model, output_dir=tmp_path)
    lazy = build(model, **on_demand)

    def distances(store):
        return model.generate(**INPUTS, datastore=store, output_memory=True).neighbour_distances

    distances(lazy)
    model.generation_config.num_iterations = 2
    with pytest.raises(ValueError, match=r"made with num_iterations=4, .* now has num_iterations=2"):
        distances(Datastore.from_pretrained(tmp_path))
    fresh = distances(build(model, **on_demand))
    assert torch.equal(distances(lazy), fresh)
    torch.testing.assert_close(
        distances(build(model, tmp_path, output_dir=tmp_path)), fresh, atol=0.05, rtol=0.01
    )


def test_a_memory_given_as_text_has_keys_of_two_tokens():
    assert Setup.of(parallel_model("glat"), TOKENIZER, **LANGUAGES, memory=PAIRS).store.ngram == 2


@pytest.mark.parametrize("prune_lengths", [False, True])
def test_scores_and_order_are_those_after_the_memorys_pass(prune_lengths):
    model = parallel_model("cmlm")
    options = INPUTS | {"datastore": build(model), "output_passes": True, "prune_lengths": prune_lengths}
    options |= {} if prune_lengths else {"num_return_sequences": 5}
    plain, output = (
        model.generate(**options),
        model.generate(**options, output_memory=True, output_scores=True),
    )
    assert torch.equal(output.pass_tokens[:-1], plain.pass_tokens)
    assert torch.equal(output.pass_tokens[-1], output.sequences)
    assert not torch.equal(output.pass_tokens[-2], output.sequences)

    is_word = (output.sequences != PAD) & (output.sequences != END)
    chosen = (
        torch.stack(output.scores, dim=1).gather(-1, output.sequences[..., None])[..., 0].where(is_word, 0.0)
    )
    torch.testing.assert_close(chosen, output.pass_probabilities[-1].log())
    torch.testing.assert_close(output.sequences_scores, chosen.sum(dim=1) / is_word.sum(dim=1))
    assert (output.sequences_scores.view(4, -1).diff() <= 0).all()


@pytest.mark.parametrize("search", [{"scope": "similar"}, {"scope": "all"}, {"scope": "all", "exact": False}])
def test_the_neighbours_name_the_tokens_that_won(search):
    pytest.importorskip("faiss")
    model = parallel_model("glat")
    store = build(model)
    store.remove(sources=[PAIRS[1][0]])
    output = model.generate(
        **INPUTS, datastore=store, knn_config=KNNConfig(k=1, weight=1.0, **search), output_memory=True
    )
    targets = TOKENIZER([entry.target for entry in store]).input_ids
    voted = output.neighbour_weights[..., 0] == 1
    origins = zip(output.neighbour_entries[voted][:, 0], output.neighbour_positions[voted][:, 0], strict=True)
    assert [targets[entry][place] for entry, place in origins] == output.sequences[voted].tolist()
    assert voted.sum() > sum(map(len, sentences(output.sequences))) / 2
    assert torch.equal(output.neighbour_entries[..., 0] == -1, output.sequences == PAD)


def test_a_memory_with_nothing_to_say_reports_no_neighbours():
    model = parallel_model("glat")
    output = model.generate(**batch(TOKENIZER(["zzz"]).input_ids), datastore=build(model), output_memory=True)
    assert output.neighbour_entries is None


def test_exact_search_does_without_the_index(monkeypatch):
    pytest.importorskip("faiss")
    model = parallel_model("glat")
    store = build(model, PAIRS)

    def distances(**search):
        config = KNNConfig("all", k=60, **search)
        return model.generate(
            **INPUTS, datastore=store, knn_config=config, output_memory=True
        ).neighbour_distances

    exact = distances()
    monkeypatch.setattr(index, "EXACT_SEARCH_LIMIT", 0)
    assert torch.equal(distances(exact=True), exact)
    assert not np.allclose(distances(exact=False, probes=1), exact, atol=0.01)
    assert np.allclose(distances(exact=False, probes=99), exact, atol=0.01)


@pytest.mark.parametrize(("keep_duplicates", "voters"), [(False, {1}), (True, {0, 1})])
def test_all_targets_of_one_source_can_vote(keep_duplicates, voters):
    model, source = parallel_model("glat"), PAIRS[0][0]
    store = build(model, [(source, "rot haus"), (source, "alt baum")], keep_duplicates=keep_duplicates)
    output = model.generate(**INPUTS, datastore=store, knn_config=KNNConfig("all"), output_memory=True)
    assert set(output.neighbour_entries.unique().tolist()) - {-1} == voters
