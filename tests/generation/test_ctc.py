"""Aligning, collapsing and the memory under CTC, against enumeration and torch's own loss."""

from itertools import groupby, product

import pytest
import torch
from transformers import pipeline

from hf_nar import Datastore, KNNConfig
from hf_nar.generation.alignments import Spelling
from hf_nar.generation.forced_alignment import ForcedAlignment
from hf_nar.generation.pinning import refine_around
from hf_nar.modeling.family import KEY_PASSES
from tests.generation.test_parallel import SMALL, batch, random_sources, sentences, without_stray_repeats
from tests.tiny import LANGUAGES, PAIRS, parallel_model, toy_pairs, word_tokenizer

PAD, BLANK, MASK = 1, 2, 4
LABELS = torch.tensor([[3, 3, 5, 2, 1], [5, 2, 1, 1, 1], [2, 1, 1, 1, 1], [3, 5, 3, 6, 2]])
REAL = torch.arange(6) < torch.tensor([6, 3, 2, 4])[:, None]
SOURCES = random_sources(0, range(2, 12))


def collapsed(row):
    return [token for token, _ in groupby(row) if token not in (BLANK, PAD)]


def blank_loving_model(**settings):
    model = parallel_model("ctc", output_bias=True, **settings)
    model.lm_head.bias.data[BLANK] = 1.0
    return model


@pytest.mark.parametrize("seed", range(3))
def test_the_alignment_is_the_likeliest_of_all_that_spell_the_target(seed):
    scores = torch.randn(4, 6, 7, generator=torch.manual_seed(seed))
    aligned = Spelling.of(LABELS, BLANK, PAD).aligned(scores, REAL)
    for row, width in enumerate(REAL.sum(dim=1).tolist()):
        target, own = [token for token in LABELS[row].tolist() if token > BLANK], scores[row].tolist()
        paths = [path for path in product([BLANK, 3, 5, 6], repeat=width) if collapsed(path) == target]
        best = max(paths, key=lambda path: sum(own[place][token] for place, token in enumerate(path)))
        assert aligned[row, :width].tolist() == list(best)


def test_the_likelihood_and_its_gradient_are_those_over_the_whole_vocabulary():
    spelling, logits = Spelling.of(LABELS, BLANK, PAD), torch.randn(4, 6, 7, requires_grad=True)
    log_probs = logits.log_softmax(dim=2)
    emissions = log_probs.gather(2, spelling.symbols[:, None].expand(-1, 6, -1))
    found = spelling.log_likelihoods(emissions, REAL)
    given = spelling.symbols[:, 1:], REAL.sum(dim=1), spelling.lengths
    expected = -torch.nn.functional.ctc_loss(log_probs.transpose(0, 1), *given, BLANK, "none")
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(one.sum(), logits, retain_graph=True) for one in (found, expected))
    )


def test_the_canvas_is_widened_in_training_for_a_target_that_would_not_fit():
    model = parallel_model("ctc", canvas_ratio=1.1, canvas_margin=1, max_position_embeddings=16)
    source = torch.tensor([[5] * 9 + [2]])
    for target, width in (([6], 12), ([6] * 8, 15), ([6] * 9, 16)):
        output = model(source, labels=torch.tensor([[*target, 2]]))
        assert output.logits.shape[1] == width
        assert output.loss.isfinite()


def test_glancing_shows_a_share_of_the_mistakes_and_the_loss_keeps_to_what_is_shown():
    model = parallel_model("ctc", dropout=0.0, label_smoothing=0.0, glance_start=0.5, glance_end=0.5).train()
    source, labels, read = torch.tensor([[5, 2]]), torch.tensor([[9, 10, 2]]), []
    model.embed_tokens.register_forward_hook(lambda _, given, __: read.append(given[0][0].tolist()))
    output = model(source, labels=labels)
    shown, log_probs = read[-1], output.logits[0].log_softmax(dim=1)
    first = model(source, decoder_input_ids=torch.full((1, 8), MASK)).logits.detach()
    aligned = Spelling.of(labels, BLANK, PAD).aligned(first, torch.ones(1, 8).bool())
    assert 8 - shown.count(MASK) == int((first.argmax(dim=2) != aligned).sum()) // 2 > 0
    assert all(token in (MASK, wanted) for token, wanted in zip(shown, aligned[0].tolist(), strict=True))
    choices = [[BLANK, 9, 10] if token == MASK else [token] for token in shown]
    totals = [
        sum(log_probs[place, token] for place, token in enumerate(path) if shown[place] == MASK)
        for path in product(*choices)
        if collapsed(path) == [9, 10]
    ]
    torch.testing.assert_close(output.loss, -torch.stack(totals).logsumexp(0) / 2)


def test_generate_collapses_the_likeliest_tokens_of_one_pass():
    model, expected = blank_loving_model(**SMALL), []
    for source in SOURCES:
        canvas = torch.full((1, 2 * len(source) + 4), MASK)
        logits = model(torch.tensor([source]), decoder_input_ids=canvas).logits[0]
        expected.append(collapsed(logits.index_fill(1, torch.tensor([PAD, MASK]), -99).argmax(1).tolist()))
    for side in ("left", "right"):
        output = model.generate(**batch(SOURCES, side), output_passes=True, output_scores=True)
        assert sentences(output.sequences) == expected
    assert output.num_passes.tolist() == [1] * len(SOURCES)
    assert (output.pass_tokens == BLANK).any()
    is_token = output.sequences > MASK
    assert torch.equal(torch.stack(output.scores, 1).argmax(2)[is_token], output.sequences[is_token])
    assert sentences(model.generate(**batch(SOURCES), max_new_tokens=3)) == [row[:2] for row in expected]
    fewer = [without_stray_repeats(*pair) for pair in zip(expected, SOURCES, strict=True)]
    assert sentences(model.generate(**batch(SOURCES), remove_duplicates=True)) == fewer != expected


def test_bans_and_processors_go_by_the_collapsed_tokens():
    model, seen = blank_loving_model(**SMALL), []
    plain = sentences(model.generate(**batch(SOURCES)))
    first = max(plain, key=len)[0]
    later = sentences(model.generate(**batch(SOURCES), begin_suppress_tokens=[first]))
    assert [first] not in [row[:1] for row in later]
    assert sentences(model.generate(**batch(SOURCES), suppress_tokens=[BLANK])) == plain
    watch = [lambda written, scores: seen.append(written.tolist()) or scores]
    frames = model.generate(**batch(SOURCES), logits_processor=watch, output_passes=True).pass_tokens[0]
    for row, written in zip(frames.tolist(), seen[7], strict=True):
        assert written == [PAD] * (len(written) - len(collapsed(row[:7]))) + collapsed(row[:7])


@pytest.mark.parametrize(
    "options",
    [
        {"length_beam_size": 2},
        {"num_return_sequences": 2},
        {"ranking": "joint"},
        {"length_reward": 1},
        {"prune_lengths": True},
        {"teacher": object()},
        {"min_new_tokens": 2},
        {"num_iterations": 2},
        {"decoder_input_ids": torch.tensor([[MASK, 2]])},
    ],
)
def test_an_option_that_cannot_apply_is_named(options):
    with pytest.raises(ValueError, match=f"takes no .*{next(iter(options))}"):
        parallel_model("ctc").generate(torch.tensor([[5, 2]]), **options)


@torch.no_grad()
def test_forcing_shares_out_the_alignments_probability_and_anchors_each_label():
    model, inputs = parallel_model("ctc"), batch(SOURCES[:4])
    source = model.encode(inputs["input_ids"], inputs["attention_mask"].bool())
    alignment = ForcedAlignment.of(model, source, LABELS)
    real = alignment.tokens != PAD
    total = alignment.log_probs.gather(2, alignment.tokens[..., None])[..., 0].where(real, 0).sum(dim=1)
    torch.testing.assert_close((alignment.label_log_probs() * (LABELS != PAD)).sum(dim=1), total)
    assert torch.equal(alignment.by_label(alignment.tokens)[LABELS != PAD], LABELS[LABELS != PAD])


def test_a_token_beside_a_term_is_predicted_again_but_never_as_a_blank():
    model = parallel_model("ctc", output_bias=True)
    for loved, expected in ((20, [9, 20, 11, 2]), (BLANK, [9, 10, 11, 2])):
        model.lm_head.bias.data[loved] = model.lm_head.bias.data.max() + 50
        assert refine_around(model, [5, 6, 2], [9, 10, 11, 2], 1) == expected


@pytest.mark.parametrize("key_pass", KEY_PASSES)
@pytest.mark.parametrize("ngram", [1, 2])
def test_a_memory_writes_its_tokens_where_the_model_has_blanks(key_pass, ngram):
    model, tokenizer = parallel_model("ctc", output_bias=True), word_tokenizer()
    model.lm_head.bias.data[BLANK] = 10
    (source, target), config = PAIRS[0], KNNConfig(k=1, weight=1.0)
    store = Datastore.build(
        model, tokenizer, PAIRS[:1], **LANGUAGES, ngram=ngram, key_pass=key_pass, knn_config=config
    )
    inputs = tokenizer([source], return_tensors="pt")
    assert sentences(model.generate(**inputs)) == [[]]
    (written,) = sentences(model.generate(**inputs, datastore=store))
    assert {*written} <= {*tokenizer(target).input_ids}
    assert written


@pytest.mark.parametrize("ngram", [1, 2, 3])
def test_a_source_finds_the_keys_of_its_own_translation_at_no_distance(ngram):
    model, tokenizer = blank_loving_model(), word_tokenizer()
    model.lm_head.bias.data[[0, 3, *range(37, len(tokenizer))]] = -99  # only whole words
    inputs = tokenizer([PAIRS[0][0]], return_tensors="pt")
    (own,) = sentences(model.generate(**inputs))
    store = Datastore.build(
        model, tokenizer, [(PAIRS[0][0], tokenizer.decode(own))], **LANGUAGES, ngram=ngram
    )
    output = model.generate(**inputs, datastore=store, output_memory=True)
    found = output.neighbour_positions[..., 0][output.neighbour_distances[..., 0] < 1e-3].tolist()
    assert len(own) > 3
    assert {*found} >= {*range(len(own))}


@pytest.mark.parametrize("scope", ["similar", "all"])
def test_with_a_memory_a_sentence_does_not_depend_on_its_batch(scope):
    sources = list(dict(toy_pairs(5, seed=1)))
    parts = {"model": blank_loving_model(), "tokenizer": word_tokenizer(), "device": "cpu", **LANGUAGES}
    translator = pipeline("translation", **parts, memory=PAIRS, knn_config=KNNConfig(scope))
    assert translator(sources, batch_size=1) == translator(sources) != translator(sources, memory=None)
