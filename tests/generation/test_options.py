"""The options of the stock `generate()` on a parallel model."""

from inspect import signature

import pytest
import torch
from transformers import (
    GenerationConfig,
    GenerationMixin,
    LogitsProcessorList,
    NoRepeatNGramLogitsProcessor,
    pipeline,
)

from hf_nar import Datastore, KNNConfig
from tests.generation.test_parallel import END, PAD, SMALL, batch, random_sources, sentences
from tests.tiny import LANGUAGES, LENGTH_FAMILIES, PAIRS, PARALLEL_FAMILIES, parallel_model, word_tokenizer

MASK = 4
INPUTS = batch(random_sources(0, (2, 4, 7, 9)))
STOCK = {name for name in vars(GenerationConfig()) if name[0] != "_"} - {"transformers_version"}
ARGUMENTS = signature(GenerationMixin.generate).parameters.keys() - {
    "self",
    "inputs",
    "generation_config",
    "kwargs",
}
WITHOUT_EFFECT = {"use_cache", "disable_compile", "synced_gpus"}


def holds(tokens, phrase):
    return any(tokens[start : start + len(phrase)] == phrase for start in range(len(tokens)))


def ban(token):
    return lambda input_ids, scores: scores.index_fill(1, torch.tensor([token]), -torch.inf)


def written(check):
    return lambda output: check(sentences(output.sequences))


# A value, and what shows that it was honoured. None of it holds without the option.
HONOURED = {
    "max_length": (3, written(lambda rows: max(map(len, rows)) == 2)),
    "max_new_tokens": (3, written(lambda rows: max(map(len, rows)) == 2)),
    "min_length": (20, written(lambda rows: min(map(len, rows)) == 19)),
    "min_new_tokens": (20, written(lambda rows: min(map(len, rows)) == 20)),
    "bad_words_ids": ([[0], [3], [5]], written(lambda rows: set().union(*rows) <= {6, 7})),
    "suppress_tokens": ([0, 3, 5], written(lambda rows: set().union(*rows) <= {6, 7})),
    "begin_suppress_tokens": ([0, 3, 5, 6], written(lambda rows: {row[0] for row in rows} == {7})),
    "logits_processor": ([ban(0), ban(3), ban(5)], written(lambda rows: set().union(*rows) <= {6, 7})),
    "num_return_sequences": (2, written(lambda rows: len(rows) == 8)),
    "output_scores": (True, lambda output: output.scores is not None),
    "output_logits": (True, lambda output: output.logits is not None),
    "output_attentions": (True, lambda output: output.cross_attentions is not None),
    "output_hidden_states": (True, lambda output: output.decoder_hidden_states is not None),
}
TESTED_APART = {"return_dict_in_generate", "renormalize_logits"}


def config_with(**options):
    config = GenerationConfig()
    vars(config).update(options)  # past its own validation, which knows nothing of lengths
    return config


@pytest.mark.parametrize("way", ["argument", "config"])
def test_every_stock_option_is_honoured_or_refused_by_name(way):
    model = parallel_model("cmlm", **SMALL)

    def generate(**options):
        options["return_dict_in_generate"] = True
        return model.generate(
            **INPUTS, **options if way == "argument" else {"generation_config": config_with(**options)}
        )

    plain = generate()
    for name in sorted((STOCK | ARGUMENTS if way == "argument" else STOCK) - TESTED_APART):
        if name in HONOURED:
            value, shows = HONOURED[name]
            assert (shows(plain), shows(generate(**{name: value}))) == (False, True), name
        elif name in WITHOUT_EFFECT:
            assert torch.equal(generate(**{name: True}).sequences, plain.sequences)
        else:
            with pytest.raises(ValueError, match=f"no option {name}\\."):
                generate(**{name: 7})


def test_neutral_values_change_nothing():
    model = parallel_model("cmlm", **SMALL)
    neutral = dict.fromkeys(STOCK | ARGUMENTS) | GenerationConfig._get_default_generation_params()
    neutral |= {"max_length": None, "pad_token_id": PAD, "eos_token_id": [END], "use_cache": False}
    neutral |= {
        "logits_processor": LogitsProcessorList(),
        "stopping_criteria": [],
        "output_attentions": False,
    }
    for options in (neutral, {"generation_config": config_with(**neutral)}):
        assert torch.equal(model.generate(**INPUTS, **options), model.generate(**INPUTS))


def test_a_call_is_over_its_config_and_that_over_the_checkpoint():
    model = parallel_model("cmlm", **SMALL)
    vars(model.generation_config).update(decoding="mask_predict", num_iterations=7, max_new_tokens=6)
    output = model.generate(**INPUTS, generation_config=GenerationConfig(max_length=4), output_passes=True)
    assert output.pass_tokens.shape == (7, 4, 4)
    assert model.generate(**INPUTS).shape[1] == 6
    assert (
        model.generate(**INPUTS, generation_config=GenerationConfig(max_new_tokens=3), max_length=5).shape[1]
        == 5
    )
    with pytest.raises(ValueError, match="no option do_sample"):
        model.generate(**INPUTS, generation_config=GenerationConfig(max_new_tokens=3, do_sample=True))


def test_the_pipeline_takes_a_config_and_bans():
    model, tokenizer = parallel_model("cmlm"), word_tokenizer()
    model.generation_config.num_return_sequences = 2
    translator = pipeline("translation", model=model, tokenizer=tokenizer, device="cpu")
    others = sorted(set(range(len(tokenizer))) - {tokenizer.convert_tokens_to_ids("▁rot")})
    config = GenerationConfig(suppress_tokens=others)
    results = translator("red dog", generation_config=config)
    assert [set(one["translation_text"].split()) for one in results] == [{"rot"}, {"rot"}]


def test_what_a_trainer_left_in_a_checkpoint_neither_cuts_nor_stops_it(caplog):
    model, inputs = parallel_model("cmlm", **SMALL), batch(random_sources(0, [30]))
    whole, config = model.generate(**inputs), model.generation_config
    config.update(**config._get_default_generation_params(), defaults_only=True)
    config.num_beams = 4
    assert whole.shape[1] > config.max_length
    assert torch.equal(model.generate(**inputs), whole)
    assert "no option num_beams" in caplog.text
    assert model.generate(**inputs, generation_config=GenerationConfig(max_length=20)).shape[1] == 20


@pytest.mark.parametrize("family", PARALLEL_FAMILIES)
@pytest.mark.parametrize("fast", [False, True])
def test_no_banned_phrase_is_written_by_any_decoding(family, fast):
    model, inputs = parallel_model(family, **SMALL), batch(random_sources(0, range(3, 12)))
    for decoding in model.decodings:
        options = inputs | {"decoding": decoding, "fast": fast, "remove_duplicates": True}
        phrases = []
        for _ in range(3):
            phrases.append(max(sentences(model.generate(**options, bad_words_ids=phrases)), key=len)[:2])
            rows = sentences(model.generate(**options, bad_words_ids=phrases))
            assert not any(holds(row, phrase) for row in rows for phrase in phrases)


def test_a_processor_runs_in_each_pass_and_sees_the_tokens_on_the_left():
    model, calls = parallel_model("cmlm", **SMALL), []
    options = INPUTS | {"decoding": "mask_predict", "output_passes": True}

    def watch(input_ids, scores):
        calls.append((len(input_ids), len(scores)))
        return scores

    plain, watched = model.generate(**options), model.generate(**options, logits_processor=[watch])
    assert all(torch.equal(plain[field], watched[field]) for field in plain)
    assert set(calls) == {(20, 20)}
    banned = int(plain.sequences[0, 0])
    assert banned not in model.generate(**options, logits_processor=[ban(banned)]).pass_tokens

    no_pairs = [NoRepeatNGramLogitsProcessor(2)]
    for row in sentences(model.generate(**INPUTS, decoding="one_pass", logits_processor=no_pairs)):
        assert len({tuple(row[i : i + 2]) for i in range(len(row) - 1)}) == len(row) - 1
    with pytest.raises(ValueError, match="leave no token"):
        model.generate(**INPUTS, suppress_tokens=[0, 3, 5, 6, 7])


def test_renormalized_scores_ignore_a_shift():
    model, shift = parallel_model("glat", **SMALL), [lambda _, scores: scores - 1]
    plain, shifted, renormalized = (
        model.generate(**INPUTS, return_dict_in_generate=True, **options).sequences_scores
        for options in (
            {},
            {"logits_processor": shift},
            {"logits_processor": shift, "renormalize_logits": True},
        )
    )
    torch.testing.assert_close([shifted, renormalized], [plain - 1, plain])


def test_bans_hold_against_a_memory_and_within_a_shortlist():
    model, tokenizer = parallel_model("glat"), word_tokenizer()
    options = batch(tokenizer([source for source, _ in PAIRS]).input_ids)
    memory = {
        "datastore": Datastore.build(model, tokenizer, PAIRS, **LANGUAGES),
        "knn_config": KNNConfig(weight=1.0, k=1),
    }
    first = sentences(model.generate(**options, **memory))[0]
    for bans in (
        {"suppress_tokens": first[:1]},
        {"logits_processor": [ban(first[0])]},
        {"bad_words_ids": [first[:2]]},
    ):
        assert not any(
            holds(row, first[:2]) for row in sentences(model.generate(**options, **memory, **bans))
        )
    listed = model.generate(**options, fast=True, shortlist=[5, 6], suppress_tokens=[5])
    assert set().union(*sentences(listed)) == {6}


@pytest.mark.parametrize("layout", [None, "mask_predict"])
def test_the_least_length_survives_removed_duplicates_and_a_predicted_end(layout):
    model = parallel_model("cmlm", **SMALL, layout=layout, output_bias=True)
    model.lm_head.bias.data[[END, 5]] = torch.tensor([200.0, 100.0])
    rows = sentences(model.generate(**INPUTS, remove_duplicates=True, min_new_tokens=6))
    assert min(map(len, rows)) >= 6


@pytest.mark.parametrize("options", [{}, {"remove_duplicates": True}, {"suppress_tokens": [5]}])
def test_scores_are_those_that_chose_each_token(options):
    model = parallel_model("cmlm", **SMALL)
    output = model.generate(
        **INPUTS, **options, return_dict_in_generate=True, output_scores=True, output_logits=True
    )
    assert torch.equal(
        torch.stack(output.scores, dim=1).argmax(dim=-1), output.sequences.where(output.sequences != PAD, END)
    )
    assert [logits.shape for logits in output.logits] == [scores.shape for scores in output.scores]


@pytest.mark.parametrize("family", LENGTH_FAMILIES)
def test_a_draft_is_kept_and_its_masks_are_filled(family):
    model, inputs = parallel_model(family, **SMALL), batch(random_sources(0, (2, 4, 7)))
    draft = torch.tensor(
        [[5, MASK, MASK, 6, 6, END], [MASK, 7, END, PAD, PAD, PAD], [6, 6, END, PAD, PAD, PAD]]
    )
    for decoding in model.decodings:
        output = model.generate(**inputs, decoder_input_ids=draft, decoding=decoding, output_passes=True)
        assert torch.equal(output.sequences == draft, draft != MASK)
        assert output.sequences_scores.isfinite().all()
        logits = model(**inputs, decoder_input_ids=draft).logits.index_fill(
            -1, torch.tensor([PAD, END, MASK]), -torch.inf
        )
        assert torch.equal(output.pass_tokens[0][draft == MASK], logits.argmax(dim=-1)[draft == MASK])

    own = model.generate(**inputs, length_beam_size=1)
    assert torch.equal(
        model.generate(**inputs, decoder_input_ids=own.where((own == PAD) | (own == END), MASK)), own
    )
    assert torch.equal(
        model.generate(**inputs, decoder_input_ids=draft, labels=draft, length_beam_size=1), own
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decoder_input_ids": torch.tensor([[5, MASK]])}, "then </s>"),
        ({"decoder_input_ids": torch.tensor([[PAD, 5, END]])}, "no start token"),
        ({"decoder_input_ids": torch.tensor([[5, END, 5]])}, "then padding"),
        ({"decoder_input_ids": torch.tensor([[5, END]] * 2)}, "with 1 rows"),
        ({"decoder_input_ids": torch.tensor([[8, END]])}, "from 0 to 7"),
        ({"decoder_input_ids": torch.tensor([[5, 5, END]]), "max_length": 2}, "longer than max_length"),
        ({"decoder_input_ids": torch.tensor([[5, END]]), "num_return_sequences": 2}, "one length"),
        ({"bad_words_ids": [5]}, "each of bad_words_ids must be a list"),
        ({"suppress_tokens": [8]}, "below 8"),
        ({"min_length": 9, "max_length": 8}, "asks for more than"),
        ({"min_length": 99}, "the model's 63 tokens"),
    ],
)
def test_a_wrong_draft_ban_or_limit_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        parallel_model("cmlm", **SMALL).generate(**batch(random_sources(0, [3])), **options)
