import copy

import numpy as np
import pytest
import torch

from hf_nar.families import family as stock_family
from hf_nar.families import logits
from hf_nar.families.codec import Codec
from hf_nar.modeling import family as parallel_family
from hf_nar.retrieval import keys
from hf_nar.text.entries import Entry
from tests.tiny import LANGUAGES, PAIRS, STOCK_FAMILIES, parallel_model, word_tokenizer


@pytest.mark.parametrize("size", [1, 7, 100])
def test_a_scan_gives_what_the_whole_softmax_does(size, monkeypatch):
    monkeypatch.setattr(logits, "_TOKENS_PER_CPU_SLICE", size)
    torch.manual_seed(0)
    layer, states, labels = torch.nn.Linear(8, 30), 100 * torch.randn(60, 8), torch.arange(60) % 30
    added = torch.randn(30).index_fill(0, torch.tensor([0, 1, 29]), -torch.inf)
    with torch.no_grad():
        whole = (layer(states) + added).log_softmax(dim=1)
        log_probs, best = logits.scan_vocabulary(states, layer, added, labels)
    torch.testing.assert_close(log_probs, whole[torch.arange(60), labels], atol=1e-4, rtol=1e-5)
    assert torch.equal(best, whole.argmax(dim=1))


@pytest.mark.parametrize("family", [*STOCK_FAMILIES, "glat"])
def test_keys_are_those_of_the_models_own_logits(stock, family, monkeypatch):
    model, tokenizer = (parallel_model(family), word_tokenizer()) if family == "glat" else stock(family)
    if hasattr(model, "final_logits_bias"):
        model = copy.deepcopy(model)
        model.final_logits_bias.uniform_()
    maker = keys.KeyMaker(model, Codec(model, tokenizer, **LANGUAGES), ngram=1)
    entries = [Entry("", *pair) for pair in PAIRS]
    monkeypatch.setattr(logits, "_TOKENS_PER_CPU_SLICE", 16)
    scanned = maker.compute(entries)
    for module in (stock_family, parallel_family):
        monkeypatch.setattr(module, "is_plain", lambda _: False)
    for ours, whole in zip(scanned, maker.compute(entries), strict=True):
        np.testing.assert_array_equal(ours.vectors, whole.vectors)
        np.testing.assert_allclose(ours.log_probs, whole.log_probs, rtol=2e-3, atol=1e-4)


def test_a_large_vocabulary_does_not_shrink_the_batches_of_keys(stock, monkeypatch):
    model, tokenizer = stock("nllb")
    maker = keys.KeyMaker(model, Codec(model, tokenizer, **LANGUAGES), ngram=1)
    rows = [[5] * 20] * 16
    monkeypatch.setattr(model.lm_head, "out_features", 256_000)
    assert len(list(maker._batches(rows, rows))) == 1
    monkeypatch.setattr(stock_family, "is_plain", lambda _: False)  # its logits are held whole
    assert len(list(maker._batches(rows, rows))) == 8
