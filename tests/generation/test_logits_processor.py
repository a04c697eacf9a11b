import math

import pytest
import torch
from transformers import LogitsProcessor

from hf_nar import Datastore, KNNConfig, KNNLogitsProcessor
from hf_nar.families.codec import Codec
from hf_nar.retrieval.calibration import CALIBRATIONS
from hf_nar.retrieval.search import KeyTable
from tests.tiny import LANGUAGES, PAIRS, STOCK_FAMILIES, parallel_model, toy_pairs

SOURCES = [source for source, _ in toy_pairs(4, seed=1)]
SCORED = {"return_dict_in_generate": True, "output_scores": True}
SEARCHES = {
    "greedy": {},
    "sampling": {"do_sample": True, "num_return_sequences": 2},
    "beam": {"num_beams": 3},
    "beam sampling": {"num_beams": 3, "do_sample": True},
}


def generate(model, tokenizer, sources, store=None, config=None, **options):
    codec = Codec(model, tokenizer, "en", "de")
    inputs = codec.tokenizer([codec.prefix + text for text in sources], padding=True, return_tensors="pt")
    options = (
        codec.generate_options | {"num_beams": 1, "early_stopping": False, "max_new_tokens": 10} | options
    )
    torch.manual_seed(0)
    if store is None:
        return model.generate(**inputs, **options)
    with KNNLogitsProcessor(model, store, options["num_beams"], config) as knn:
        return model.generate(
            **inputs, **options | {"logits_processor": [*options.get("logits_processor", []), knn]}
        )


class SlowKNN:
    """n-gram kNN-MT for the tiny Marian, one prefix at a time and with none of the package's code."""

    def __init__(self, model, tokenizer, pairs, n, k, weight, temperature):
        self.model, self.tokenizer = model, tokenizer
        self.n, self.k, self.weight, self.temperature = n, k, weight, temperature
        self.entries = []
        for source, target in pairs:
            tokens = tokenizer(text_target=target).input_ids
            for t in range(len(tokens)):
                key, _ = self.run(source, tokens[:t])
                self.entries.append((key.half().float(), tokens[: t + 1][::-1]))

    @torch.no_grad()
    def run(self, source, prefix):
        start = self.model.config.decoder_start_token_id
        inputs = self.tokenizer(source, return_tensors="pt")
        output = self.model(
            **inputs, decoder_input_ids=torch.tensor([[start, *prefix]]), output_hidden_states=True
        )
        return output.decoder_hidden_states[-1][0, -self.n :].mean(dim=0), output.logits[0, -1].softmax(dim=0)

    def step(self, source, prefix):
        """The mixed distribution, and the neighbours' distribution at each offset."""
        query, model_probs = self.run(source, prefix)
        nearest = sorted((float((key - query).square().sum()), value) for key, value in self.entries)[
            : self.k
        ]
        shares = torch.tensor([-distance / self.temperature for distance, _ in nearest]).softmax(dim=0)
        votes = torch.zeros(max(self.n, 2), len(model_probs))
        for share, (_, value) in zip(shares, nearest, strict=True):
            for offset, token in enumerate(value[: len(votes)]):
                votes[offset, token] += share
        return (1 - self.weight) * model_probs + self.weight * votes[0], votes

    def score(self, source, tokens, update):
        probabilities = []
        for t, token in enumerate(tokens):
            mixed, votes = self.step(source, tokens[:t])
            for offset in range(1, min(len(votes), t + 1) if update else 0):
                vote = float(votes[offset, tokens[t - offset]])
                probabilities[t - offset] = (1 - self.weight) * probabilities[t - offset] + self.weight * vote
            probabilities.append(float(mixed[token]))
        return sum(map(math.log, probabilities))


def until_end(row, tokenizer):
    tokens = row.tolist()[1:]
    return tokens[: tokens.index(tokenizer.eos_token_id) + 1] if tokenizer.eos_token_id in tokens else tokens


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("scope", ["similar", "all"])
@pytest.mark.parametrize("weight", [0.0, 1e-30])  # the second goes through all the arithmetic
def test_weight_zero_gives_the_stock_output_and_scores(stock, search, scope, weight):
    model, tokenizer = stock("marian")
    store = Datastore.build(model, tokenizer, PAIRS, **LANGUAGES, ngram=2)
    expected = generate(model, tokenizer, SOURCES, **SEARCHES[search], **SCORED)
    config = KNNConfig(scope=scope, weight=weight)
    output = generate(model, tokenizer, SOURCES, store, config, **SEARCHES[search], **SCORED)
    assert torch.equal(output.sequences, expected.sequences)
    tolerance = {"atol": 0, "rtol": 0} if weight == 0 else {}
    torch.testing.assert_close(output.scores, expected.scores, **tolerance)
    torch.testing.assert_close(output.get("sequences_scores"), expected.get("sequences_scores"), **tolerance)


@pytest.mark.parametrize("scope", ["similar", "all"])
def test_unigram_keys_equal_plain_knn_mt(stock, scope):
    model, tokenizer = stock("marian")
    # Every entry shares a word with every input, so that both scopes hold the same keys.
    pairs = [(f"{source} .", target) for source, target in PAIRS[:10]]
    sources = [f"{source} ." for source in SOURCES]
    store = Datastore.build(model, tokenizer, pairs, **LANGUAGES)
    slow = SlowKNN(model, tokenizer, pairs, n=1, k=4, weight=0.6, temperature=5.0)
    output = generate(model, tokenizer, sources, store, KNNConfig(scope, 4, 0.6, 5.0), **SCORED)
    for row, source in enumerate(sources):
        tokens = until_end(output.sequences[row], tokenizer)
        for t, token in enumerate(tokens):
            expected, _ = slow.step(source, tokens[:t])
            torch.testing.assert_close(output.scores[t][row].softmax(dim=0), expected, atol=1e-3, rtol=0)
            assert token == expected.argmax()


@pytest.mark.parametrize(("n", "update"), [(1, False), (1, True), (2, False), (2, True), (3, True)])
def test_beam_scores_equal_a_slow_recomputation(stock, n, update):
    model, tokenizer = stock("marian")
    store = Datastore.build(model, tokenizer, PAIRS[:10], **LANGUAGES, ngram=n)
    slow = SlowKNN(model, tokenizer, PAIRS[:10], n, k=4, weight=0.5, temperature=5.0)
    config = KNNConfig("all", 4, 0.5, 5.0, beam_update=update)
    options = {"num_beams": 3, "num_return_sequences": 3, "length_penalty": 0.0, "min_new_tokens": 0}
    output = generate(model, tokenizer, SOURCES, store, config, **options, **SCORED)
    hypotheses = [until_end(row, tokenizer) for row in output.sequences]
    assert max(map(len, hypotheses)) > n
    expected = [slow.score(SOURCES[row // 3], tokens, update) for row, tokens in enumerate(hypotheses)]
    assert output.sequences_scores.tolist() == pytest.approx(expected, abs=5e-3)


def test_the_beam_update_outlasts_renormalization(stock):
    model, tokenizer = stock("marian")
    store = Datastore.build(model, tokenizer, PAIRS[:10], **LANGUAGES, ngram=2)
    (without, _), (plain, renormalized) = (
        [
            generate(
                model, tokenizer, SOURCES, store, config, num_beams=3, renormalize_logits=on, **SCORED
            ).sequences_scores
            for on in (False, True)
        ]
        for config in (KNNConfig("all", 4, 0.5, 5.0, beam_update=update) for update in (False, True))
    )
    torch.testing.assert_close(renormalized, plain)
    assert not torch.allclose(without, plain, atol=0.01)


def test_the_calibrated_update_has_the_strength_of_its_calibration(stock, monkeypatch):
    model, tokenizer = stock("marian")
    store = Datastore.build(model, tokenizer, PAIRS[:10], **LANGUAGES, ngram=2)

    def scores(strength, **config):
        monkeypatch.setitem(CALIBRATIONS, None, [CALIBRATIONS[None][0]._replace(update=strength)])
        return generate(
            model, tokenizer, SOURCES, store, KNNConfig(**config), num_beams=3, **SCORED
        ).sequences_scores

    assert torch.equal(scores(0.0), scores(1.0, beam_update=False))
    assert not torch.equal(scores(0.0), scores(0.5))
    assert torch.equal(scores(0.0, weight=0.5), scores(1.0, weight=0.5))


def test_the_neighbours_of_each_step_name_the_tokens_that_won(stock):
    model, tokenizer = stock("marian")
    store = Datastore.build(model, tokenizer, PAIRS[:10], **LANGUAGES)
    with KNNLogitsProcessor(model, store, knn_config=KNNConfig(k=1, weight=1.0), output_memory=True) as knn:
        output = model.generate(**tokenizer([PAIRS[3][0]], return_tensors="pt"), logits_processor=[knn])
    steps = [(step.entries.item(), step.positions.item(), step.weights.item()) for step in knn.neighbours]
    assert steps == [(3, place, 1.0) for place in range(output.shape[1] - 1)]


class Force(LogitsProcessor):
    def __init__(self, targets):
        self.targets = targets

    def __call__(self, input_ids, scores):
        forced = torch.full_like(scores, -math.inf)
        for row, target in enumerate(self.targets):
            forced[row, target[min(input_ids.shape[1], len(target)) - 1]] = 0
        return forced


@pytest.mark.parametrize("family", STOCK_FAMILIES)
@pytest.mark.parametrize("n", [1, 3])
def test_keys_at_decoding_time_equal_keys_at_build_time(stock, family, n, monkeypatch):
    model, tokenizer = stock(family)
    store = Datastore.build(model, tokenizer, PAIRS[:3], **LANGUAGES, ngram=n)
    stored = [store.inner.contents.parts[0].keys_of(entry) for entry in range(3)]
    queries, nearest = [], KeyTable.nearest
    monkeypatch.setattr(
        KeyTable, "nearest", lambda self, q, *rest: queries.append(q) or nearest(self, q, *rest)
    )
    force = Force([keys.tokens.tolist() for keys in stored])
    sources = [source for source, _ in PAIRS[:3]]
    generate(model, tokenizer, sources, store, KNNConfig("all"), logits_processor=[force], max_new_tokens=60)
    for row, keys in enumerate(stored):
        decoded = torch.stack(queries, dim=1)[row, : len(keys.tokens)]
        torch.testing.assert_close(decoded, torch.tensor(keys.vectors).float(), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("family", STOCK_FAMILIES)
@pytest.mark.parametrize("scope", ["similar", "all"])
@pytest.mark.parametrize("beams", [1, 3])
def test_a_memory_of_one_pair_is_followed_by_default(stock, family, scope, beams):
    model, tokenizer = stock(family)
    source, target = "small red house", "klein rot haus"
    store = Datastore.build(model, tokenizer, [(source, target)], **LANGUAGES, knn_config=KNNConfig(scope))
    output = generate(model, tokenizer, [source], store, num_beams=beams, max_new_tokens=30)
    assert Codec(model, tokenizer, "en", "de").decode_target(output[0].tolist()) == target


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("invalid_values", [{}, {"remove_invalid_values": True}])
def test_banned_and_forced_tokens_stay_so(stock, beams, invalid_values):
    model, tokenizer = stock("marian")
    source, target = PAIRS[0]
    store = Datastore.build(model, tokenizer, PAIRS, **LANGUAGES)
    config = KNNConfig("all", weight=1.0, temperature=0.1)
    remembered = tokenizer(text_target=target).input_ids
    assert (
        generate(model, tokenizer, [source], store, config, max_new_tokens=30)[0, 1:].tolist() == remembered
    )

    rules = {
        "bad_words_ids": [[token] for token in remembered[:-1]],
        "forced_bos_token_id": 3,
        "min_length": 8,
    }
    tokens = generate(model, tokenizer, [source], store, config, num_beams=beams, **rules, **invalid_values)[
        0
    ]
    assert tokens[1] == 3
    assert not set(tokens.tolist()) & set(remembered[:-1])
    assert tokenizer.eos_token_id not in tokens[:8].tolist()


@pytest.mark.parametrize("scope", ["similar", "all"])
@pytest.mark.parametrize(("n", "beams"), [(1, 1), (1, 3), (2, 3)])
def test_output_does_not_depend_on_batch_mates(stock, scope, n, beams):
    model, tokenizer = stock("t5")
    store = Datastore.build(model, tokenizer, PAIRS, **LANGUAGES, ngram=n, knn_config=KNNConfig(scope))
    sources = [PAIRS[0][0] + " dog", "zzz", *SOURCES]
    together = generate(model, tokenizer, sources, store, num_beams=beams)
    alone = [generate(model, tokenizer, [source], store, num_beams=beams)[0] for source in sources]
    assert [until_end(row, tokenizer) for row in together] == [until_end(row, tokenizer) for row in alone]
    assert together.tolist() != generate(model, tokenizer, sources, num_beams=beams).tolist()


@pytest.mark.parametrize("scope", ["similar", "all"])
def test_the_gate_shuts_for_an_unrelated_input_and_a_fixed_weight_does_not(stock, scope):
    model, tokenizer = stock("marian")
    store = Datastore.build(model, tokenizer, PAIRS, **LANGUAGES, knn_config=KNNConfig(scope))
    sources = ["a b c d e f g h i j k l dog", PAIRS[0][0]]
    stock_scores = generate(model, tokenizer, sources, **SCORED).scores[0]
    gated = generate(model, tokenizer, sources, store, **SCORED).scores[0]
    fixed = generate(model, tokenizer, sources, store, KNNConfig(weight=0.5), **SCORED).scores[0]
    assert torch.equal(gated[0], stock_scores[0])
    assert not torch.allclose(gated[1], stock_scores[1])
    assert not torch.allclose(fixed[0], stock_scores[0])


def test_one_block_serves_several_calls_and_leaves_no_hook(stock):
    model, tokenizer = stock("marian")
    store = Datastore.build(model, tokenizer, PAIRS, **LANGUAGES, ngram=2)
    with KNNLogitsProcessor(model, store) as knn:
        outputs = [
            model.generate(
                **tokenizer(source, return_tensors="pt"),
                logits_processor=[knn],
                num_beams=2,
                max_new_tokens=10,
            )
            for source in SOURCES
        ]
    for source, output in zip(SOURCES, outputs, strict=True):
        assert torch.equal(output, generate(model, tokenizer, [source], store, num_beams=2))
    assert not any(module._forward_pre_hooks for module in model.modules())


def test_misuse_is_named(stock):
    model, tokenizer = stock("marian")
    store = Datastore.build(model, tokenizer, PAIRS, **LANGUAGES)
    inputs = {**tokenizer(PAIRS[0][0], return_tensors="pt"), "max_new_tokens": 8}
    knn = KNNLogitsProcessor(model, store, num_beams=3)
    with pytest.raises(RuntimeError, match="`with` block"):
        model.generate(**inputs, logits_processor=[knn])
    with knn, pytest.raises(ValueError, match="same num_beams"):
        model.generate(**inputs, logits_processor=[knn], num_beams=2)
    with KNNLogitsProcessor(model, store) as knn, pytest.raises(RuntimeError, match="assisted"):
        model.generate(**inputs, logits_processor=[knn], assistant_model=stock("marian", 1)[0])
    with pytest.raises(TypeError, match="datastore=store"):
        KNNLogitsProcessor(parallel_model("cmlm"), store)
