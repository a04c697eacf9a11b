import random
from itertools import groupby

import pytest
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModelForSeq2SeqLM, GenerationConfig

from hf_nar import Datastore, KNNConfig
from tests.generation import literal
from tests.tiny import (
    LANGUAGES,
    LENGTH_FAMILIES,
    PAIRS,
    parallel_model,
    toy_pairs,
    word_tokenizer,
)

PAD, END = 1, 2
SMALL = {"vocab_size": 8}  # five ordinary tokens make runs of repeats common


def random_sources(seed, lengths=(1, 1, 2, 4, 7, 9)):
    rng = random.Random(seed)
    return [[*rng.choices([0, 3, 5, 6, 7], k=length), END] for length in lengths]


def batch(sources, side="right"):
    ids = pad_sequence([torch.tensor(source) for source in sources], True, PAD, padding_side=side)
    return {"input_ids": ids, "attention_mask": (ids != PAD).long()}


def sentences(sequences):
    return [row[: row.index(END)] for row in sequences.tolist()]


def tiny_teacher():
    size = {
        "d_model": 16,
        "encoder_layers": 1,
        "decoder_layers": 1,
        "encoder_ffn_dim": 8,
        "decoder_ffn_dim": 8,
    }
    return AutoModelForSeq2SeqLM.from_config(
        AutoConfig.for_model("bart", **SMALL, **size, init_std=0.5)
    ).eval()


def assert_same_decoding(output, expected, extra_length=0):
    assert sentences(output.sequences) == [hypothesis.tokens for hypothesis in expected]
    assert output.sequences_scores.tolist() == pytest.approx(
        [h.score(extra_length) for h in expected], abs=1e-4
    )
    assert output.num_passes.tolist() == [len(hypothesis.history) for hypothesis in expected]
    for row, hypothesis in enumerate(expected):
        for t, (tokens, probs, masked) in enumerate(hypothesis.history):
            assert output.pass_tokens[t, row, : len(tokens)].tolist() == tokens
            assert output.pass_probabilities[t, row, : len(tokens)].tolist() == pytest.approx(probs, abs=1e-4)
            assert set(output.pass_masks[t, row].nonzero()[:, 0].tolist()) == masked


def with_ties(model):
    """Give every position one of just two probabilities, whatever the order of summation."""

    def coarsen(_, __, logits):
        coarse = torch.full_like(logits, -200.0)
        coarse[..., 0] = -1.0 - (logits[..., 0] > 0).float()
        return coarse.scatter(-1, 5 + logits[..., 5:].argmax(dim=-1, keepdim=True), 0.0)

    model.lm_head.register_forward_hook(coarsen)


MASK_PREDICT = {
    ("mask_predict", None): lambda steps: {},
    ("mask_repeat_predict", None): lambda steps: {
        "uses_repeats": lambda t: t >= steps // 2,
        "stop_early": True,
    },
    ("mask_repeat_predict", "L"): lambda steps: {
        "uses_repeats": lambda t: t >= steps // 2,
        "stop_early": True,
        "stops_from": steps // 2,
    },
    ("mask_repeat_predict", "W"): lambda steps: {"uses_repeats": lambda t: t >= steps // 2},
    ("mask_repeat_predict", "A"): lambda steps: {"uses_repeats": lambda t: True, "stop_early": True},
    ("mask_repeat_predict", "F"): lambda steps: {
        "uses_repeats": lambda t: t < steps // 2,
        "stop_early": True,
    },
}


@pytest.mark.parametrize(("decoding", "variant"), MASK_PREDICT)
@pytest.mark.parametrize(
    ("family", "steps", "ties"),
    [("cmlm", 2, False), ("cmlm", 7, False), ("cmlm", 5, True), ("disco", 4, False), ("ccan", 3, False)],
)
def test_mask_predict_and_its_variants_equal_the_literal_algorithm(family, steps, ties, decoding, variant):
    model, sources = parallel_model(family, seed=steps, **SMALL), random_sources(steps)
    beam = 1 if ties else 3  # tied candidates would be told apart by rounding alone
    if ties:
        with_ties(model)
    options = {"decoding": decoding, "mask_repeat_variant": variant, "num_iterations": steps}
    output = model.generate(**batch(sources), **options, length_beam_size=beam, output_passes=True)
    literal_options = MASK_PREDICT[decoding, variant](steps)
    expected = [literal.mask_predict(model, source, beam, steps, **literal_options) for source in sources]
    assert any(literal.runs_of_repeats(hypothesis.history[0][0]) for hypothesis in expected)
    assert_same_decoding(output, expected)


@pytest.mark.parametrize("decoding", ["easy_first", "mask_repeat_easy_first"])
@pytest.mark.parametrize(
    ("seed", "steps", "ties"), [(0, 2, False), (1, 6, False), (2, 6, False), (3, 5, True)]
)
def test_easy_first_equals_the_literal_algorithm(decoding, seed, steps, ties):
    model, sources = parallel_model("disco", seed, **SMALL), random_sources(seed)
    beam = 1 if ties else 3
    if ties:
        with_ties(model)
    output = model.generate(
        **batch(sources), decoding=decoding, num_iterations=steps, length_beam_size=beam, output_passes=True
    )
    expected = [
        literal.easy_first(model, source, beam, steps, decoding != "easy_first") for source in sources
    ]
    assert any(literal.runs_of_repeats(hypothesis.history[0][0]) for hypothesis in expected)
    assert_same_decoding(output, expected, extra_length=1)


@pytest.mark.parametrize("beam", [1, 3])
def test_glat_takes_one_pass(beam):
    model, sources = parallel_model("glat", **SMALL), random_sources(0)
    output = model.generate(**batch(sources), length_beam_size=beam, output_passes=True)
    assert_same_decoding(output, [literal.mask_predict(model, source, beam, 1) for source in sources])


@pytest.mark.parametrize(
    "decoding", ["mask_predict", "mask_repeat_predict", "easy_first", "mask_repeat_easy_first"]
)
def test_a_target_of_one_token(decoding):
    model, sources = parallel_model("disco", **SMALL), random_sources(0, (1, 5))
    model.length_head.bias.data = -100.0 * torch.arange(9)  # as short as can be
    output = model.generate(**batch(sources), decoding=decoding, length_beam_size=1)
    assert [len(tokens) for tokens in sentences(output)] == [1, 2]
    assert sentences(output)[0] == literal.mask_predict(model, sources[0], 1, 1).tokens


@pytest.mark.parametrize("family", ["glat", "cmlm"])
@pytest.mark.parametrize("n", [1, 2, 3])
@pytest.mark.parametrize("scope", ["similar", "all"])
def test_two_pass_knn_equals_the_literal_algorithm(family, n, scope, monkeypatch):
    model, tokenizer = parallel_model(family, seed=n), word_tokenizer()
    model.length_head.bias.data[2] = 100.0  # as many tokens as the source has words, less one
    # Every source shares the full stop, so that both scopes hold the same keys.
    pairs = [(f"{source}.", target) for source, target in toy_pairs(10, lengths=(1, 5))]
    sources = tokenizer(
        [f"{source}." for source in ["dog", "red dog", *dict(toy_pairs(4, seed=1))]]
    ).input_ids
    refine = (
        {"steps": 1} if family == "glat" else {"steps": 4, **MASK_PREDICT["mask_repeat_predict", None](4)}
    )

    entries = []
    for source, target in pairs:
        source, target = tokenizer(source).input_ids, tokenizer(target).input_ids
        with monkeypatch.context() as patch:
            patch.setattr(literal, "lengths", lambda *_, target=target: [len(target) - 1])
            keys = literal.windows(model, source, literal.mask_predict(model, source, 1, **refine).tokens, n)
        entries += [(key.half().float(), target[: t + 1][::-1]) for t, key in enumerate(keys)]
    hypotheses = [literal.mask_predict(model, source, 1, **refine) for source in sources]
    expected = [
        literal.two_pass(model, source, hypothesis, entries, n, k=4, weight=0.6, temperature=5.0)
        for source, hypothesis in zip(sources, hypotheses, strict=True)
    ]
    assert [len(tokens) for tokens in expected[:2]] == [1, 2]
    assert expected != [hypothesis.tokens for hypothesis in hypotheses]

    store = Datastore.build(model, tokenizer, pairs, **LANGUAGES, ngram=n)
    config = KNNConfig(scope, k=4, weight=0.6, temperature=5.0)
    output = model.generate(**batch(sources), length_beam_size=1, datastore=store, knn_config=config)
    assert sentences(output) == expected


@pytest.mark.parametrize("family", LENGTH_FAMILIES)
@pytest.mark.parametrize("scope", [None, "similar", "all"])
def test_output_depends_on_neither_batch_mates_nor_padding_side(family, scope):
    model, tokenizer = parallel_model(family), word_tokenizer()
    sources = tokenizer([PAIRS[0][0], "zzz", *dict(toy_pairs(4, seed=1))]).input_ids
    options = {"length_beam_size": 3, "num_return_sequences": 2}
    if scope:
        options["datastore"] = Datastore.build(
            model, tokenizer, PAIRS, **LANGUAGES, ngram=2, knn_config=KNNConfig(scope)
        )
    for decoding in model.decodings:
        alone = [
            row
            for source in sources
            for row in sentences(model.generate(**batch([source]), decoding=decoding, **options))
        ]
        for side in ("left", "right"):
            assert sentences(model.generate(**batch(sources, side), decoding=decoding, **options)) == alone


def test_weight_zero_leaves_the_output_alone():
    model, tokenizer = parallel_model("glat"), word_tokenizer()
    store, inputs = (
        Datastore.build(model, tokenizer, PAIRS, **LANGUAGES),
        batch(tokenizer(list(dict(PAIRS))).input_ids),
    )
    assert torch.equal(
        model.generate(**inputs, datastore=store, knn_config=KNNConfig(weight=0)), model.generate(**inputs)
    )
    assert not torch.equal(model.generate(**inputs, datastore=store), model.generate(**inputs))


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_teacher_ranks_the_length_candidates(side):
    model, sources = parallel_model("cmlm", **SMALL), random_sources(0)
    teacher = tiny_teacher()
    candidates = sentences(model.generate(**batch(sources), length_beam_size=4, num_return_sequences=4))
    expected = [
        min(
            (teacher(torch.tensor([source]), labels=torch.tensor([[*tokens, END]])).loss.item(), tokens)
            for tokens in candidates[4 * row : 4 * row + 4]
        )
        for row, source in enumerate(sources)
    ]
    output = model.generate(
        **batch(sources, side), length_beam_size=4, teacher=teacher, return_dict_in_generate=True
    )
    assert sentences(output.sequences) == [tokens for _, tokens in expected] != candidates[::4]
    assert output.sequences_scores.tolist() == pytest.approx([-loss for loss, _ in expected], abs=1e-4)


def without_stray_repeats(tokens, source):
    def longest(token):
        return max([1, *(len(list(run)) for theirs, run in groupby(source) if theirs == token)])

    return [token for token, run in groupby(tokens) for _ in list(run)[: longest(token)]]


def test_remove_duplicates_cuts_runs_down_to_those_of_the_source():
    model, sources = parallel_model("cmlm", **SMALL), random_sources(0, lengths=range(1, 20))
    plain = sentences(model.generate(**batch(sources)))
    expected = list(map(without_stray_repeats, plain, sources))
    collapsed = [[token for token, _ in groupby(tokens)] for tokens in plain]
    assert sentences(model.generate(**batch(sources), remove_duplicates=True)) == expected
    assert plain != expected != collapsed


@pytest.mark.parametrize("family", LENGTH_FAMILIES)
def test_joint_ranking_counts_the_length_and_the_repeats(family):
    model, sources = parallel_model(family, **SMALL), random_sources(0, lengths=range(1, 20))
    options = {**batch(sources), "length_beam_size": 4, "return_dict_in_generate": True}
    plain = model.generate(**options, num_return_sequences=4)
    length_log_probs = model(
        **batch(sources), labels=torch.tensor([[5, END]] * 19)
    ).length_logits.log_softmax(-1)
    scored = [[] for _ in sources]
    for row, tokens in enumerate(sentences(plain.sequences)):
        source = sources[row // 4]
        prior = length_log_probs[row // 4, len(tokens) - len(source) + model.config.max_length_offset]
        repeats = len(tokens) - len(without_stray_repeats(tokens, source))
        score = plain.sequences_scores[row] + (prior.detach() - 1.5 * repeats) / len(tokens)
        scored[row // 4].append((float(score), tokens))
    joint = model.generate(**options, ranking="joint")
    assert (
        sentences(joint.sequences) == [max(found)[1] for found in scored] != sentences(plain.sequences)[::4]
    )
    assert joint.sequences_scores.tolist() == pytest.approx([max(found)[0] for found in scored], abs=1e-4)


@pytest.mark.parametrize("ranked_by", ["tokens", "joint", "teacher"])
def test_a_length_reward_divides_each_score_by_a_power_of_the_length(ranked_by):
    model, sources = parallel_model("cmlm", **SMALL), random_sources(0, lengths=range(1, 20))
    options = {**batch(sources), "length_beam_size": 4, "return_dict_in_generate": True}
    options |= {"teacher": tiny_teacher()} if ranked_by == "teacher" else {"ranking": ranked_by}
    plain = model.generate(**options, num_return_sequences=4)
    scored = [
        (score / len(tokens) ** 1.5, tokens)
        for score, tokens in zip(plain.sequences_scores.tolist(), sentences(plain.sequences), strict=True)
    ]
    scores, expected = zip(*(max(scored[row : row + 4]) for row in range(0, len(scored), 4)), strict=True)
    rewarded = model.generate(**options, length_reward=1.5)
    assert sentences(rewarded.sequences) == list(expected) != sentences(plain.sequences)[::4]
    assert rewarded.sequences_scores.tolist() == pytest.approx(scores, abs=1e-4)


def test_pruning_keeps_the_length_that_a_reward_favours():
    model = parallel_model("cmlm", **SMALL)
    options = {**batch(random_sources(0, lengths=range(1, 9))), "decoding": "mask_predict"}
    whole = sentences(model.generate(**options, length_reward=10))
    pruned = sentences(model.generate(**options, length_reward=10, prune_lengths=True))
    assert pruned == whole != sentences(model.generate(**options, prune_lengths=True))


def test_a_length_reward_is_saved_with_the_model(tmp_path):
    model, inputs = parallel_model("cmlm", **SMALL), batch(random_sources(0))
    plain, rewarded = (sentences(model.generate(**inputs, length_reward=reward)) for reward in (0, 3))
    model.generation_config.length_reward = 3
    model.save_pretrained(tmp_path)
    loaded = AutoModelForSeq2SeqLM.from_pretrained(tmp_path)
    assert sentences(loaded.generate(**inputs)) == rewarded != plain
    assert sentences(loaded.generate(**inputs, length_reward=0)) == plain


def test_work_is_done_once_and_only_where_it_is_needed():
    model, sizes = (
        parallel_model("cmlm", **SMALL),
        {"encoder": [], "cross keys": [], "decoder": [], "logits": []},
    )
    layer = model.decoder.layers[0]
    for module, seen in zip(
        (model.encoder.layers[0], layer.cross_attention.key, layer, model.lm_head),
        sizes.values(),
        strict=True,
    ):
        module.register_forward_pre_hook(lambda _, inputs, seen=seen: seen.append(len(inputs[0])))
    options = {"num_iterations": 10, "length_beam_size": 3, "num_return_sequences": 3, "output_passes": True}
    output = model.generate(**batch(random_sources(0)), **options)
    assert sizes["encoder"] == sizes["cross keys"] == [6]
    assert sizes["decoder"] == [int((output.num_passes > t).sum()) for t in range(len(output.pass_masks))]
    assert sizes["decoder"][-1] < sizes["decoder"][0] == 18
    assert sizes["logits"] == output.pass_masks.sum(dim=(1, 2)).tolist()


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("cmlm", {"num_iteration": 3}, "no option num_iteration. It has decoding, num_iterations"),
        ("cmlm", {"num_beams": 4}, "no option num_beams.*length_beam_size"),
        ("cmlm", {"do_sample": True}, "no option do_sample"),
        ("cmlm", {"decoding": "easy_first"}, "It has mask_repeat_predict, mask_predict, one_pass"),
        ("glat", {"decoding": "mask_predict"}, "It has one_pass"),
        ("glat", {"num_iterations": 4}, "one_pass"),
        ("cmlm", {"num_iterations": 0}, "at least 1"),
        (
            "cmlm",
            {"decoding": "mask_predict", "mask_repeat_variant": "A"},
            "is for decoding='mask_repeat_predict'",
        ),
        ("cmlm", {"length_penalty": 2.0}, "no option length_penalty.*length_reward"),
        *(("cmlm", {"length_reward": wrong}, "from -10 to 10") for wrong in ("2", 11, float("nan"))),
        ("cmlm", {"mask_repeat_variant": "X"}, "'W', 'A', 'F'"),
        ("cmlm", {"num_return_sequences": 6}, "length_beam_size, which is 5"),
        ("cmlm", {"length_beam_size": 10}, "9 length classes"),
        ("cmlm", {"knn_config": KNNConfig()}, "needs a datastore"),
    ],
)
def test_a_wrong_option_is_an_error_that_lists_the_right_ones(family, options, message):
    with pytest.raises(ValueError, match=message):
        parallel_model(family).generate(**batch(random_sources(0)), **options)


def test_the_call_overrides_the_checkpoint_and_labels_are_not_read():
    model, inputs = parallel_model("cmlm", **SMALL), batch(random_sources(0))
    model.generation_config = GenerationConfig(
        decoding="mask_repeat_predict", mask_repeat_variant="W", num_iterations=6
    )

    def passes(**options):
        return set(model.generate(**inputs, **options, return_dict_in_generate=True).num_passes.tolist())

    assert (passes(), passes(decoding="mask_predict", num_iterations=2), passes(decoding="one_pass")) == (
        {6},
        {2},
        {1},
    )
    from_trainer = {"labels": torch.full((6, 30), 5), "synced_gpus": False, "num_beams": 1}
    assert torch.equal(model.generate(**inputs, **from_trainer), model.generate(**inputs))
    assert model.generate(**inputs, max_length=3).shape[1] == 3


def test_a_source_past_the_limit_is_refused():
    with pytest.raises(ValueError, match=r"65 tokens.*at most 64"):
        parallel_model("cmlm").generate(**batch(random_sources(0, [64])))
