"""Scoring along a translation must give what decoding gives it."""

import pytest
import torch

from hf_nar import Datastore, KNNConfig, KNNLogitsProcessor
from hf_nar.evaluation.forcing import force_store
from hf_nar.families import forcing
from hf_nar.families.codec import Codec
from hf_nar.generation.two_pass import follow_memory
from hf_nar.modeling.family import forced_canvas
from tests.tiny import LANGUAGES, PAIRS, parallel_model, toy_pairs, word_tokenizer

TESTS = [*toy_pairs(3, seed=1), ("zzz", "rot")]  # the last is like no entry
CONFIGS = [KNNConfig(), KNNConfig("all", k=3, weight=0.6, temperature=4.0)]


def forced_totals(model, store, config, pairs):
    """From one wide search, as in tuning."""
    (forced,) = force_store(model, pairs, [store.inner], KNNConfig(config.scope, k=32, gate=False))
    return forced.totals(store.inner.settings(config))


@pytest.mark.parametrize("config", CONFIGS)
def test_forced_scores_are_those_of_the_logits_processor(stock, config, monkeypatch):
    model, tokenizer = stock("t5")
    codec, store = (
        Codec(model, tokenizer, **LANGUAGES),
        Datastore.build(model, tokenizer, PAIRS, **LANGUAGES, ngram=2),
    )
    expected = []
    for source, target in TESTS:
        input_ids, (labels,) = torch.tensor(codec.encode_sources([source])), codec.encode_targets([target])
        scores = []

        def follow(written, mixed, labels=labels, scores=scores):
            label = labels[written.shape[1] - 1]
            scores.append(mixed.log_softmax(-1)[0, label].item())
            return torch.zeros_like(mixed).index_fill(1, torch.tensor(label), 1.0)

        with KNNLogitsProcessor(model, store, knn_config=config) as knn:
            model.generate(input_ids, logits_processor=[knn, follow], max_length=30)
        expected.append(sum(scores))
    assert forced_totals(model, store, config, TESTS) == pytest.approx(expected, abs=1e-2)
    monkeypatch.setattr(forcing, "_MAX_TOKENS_PER_BATCH", 1)
    assert forced_totals(model, store, config, TESTS) == pytest.approx(expected, abs=1e-2)


@pytest.mark.parametrize("config", CONFIGS)
@pytest.mark.parametrize("key_pass", ["first", "mixed"])
@torch.no_grad()
def test_forced_scores_are_those_of_two_pass_decoding(config, key_pass):
    model, tokenizer = parallel_model("glat"), word_tokenizer()
    store = Datastore.build(model, tokenizer, PAIRS, **LANGUAGES, ngram=3, key_pass=key_pass)
    codec = store.inner.retriever_for(model).codec
    source, target = TESTS[0]
    input_ids, labels = (
        torch.tensor(codec.encode_sources([source])),
        torch.tensor(codec.encode_targets([target])),
    )
    encoded, canvas = forced_canvas(model, input_ids, torch.ones_like(input_ids), labels)
    retrieval = store.inner.retriever_for(model).start([source], store.inner.settings(config), model.device)
    follow_memory(model, encoded, canvas, retrieval)

    codec.encode_targets = lambda _: canvas.tokens.tolist()
    (total,) = forced_totals(model, store, config, [(source, "")])
    assert total == pytest.approx(canvas.log_probs.sum().item(), abs=1e-3)
