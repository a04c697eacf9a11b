"""`fast=True` for stock models, from the pipeline and the command line."""

import copy
import pickle

import pytest
import torch
from transformers import pipeline

from hf_nar import Datastore, KNNConfig, KNNLogitsProcessor
from hf_nar.fast import engines
from hf_nar.pipeline.backends import lean
from hf_nar.pipeline.backends.choice import backend_for
from hf_nar.pipeline.backends.stock import StockBackend
from hf_nar.pipeline.setup import Setup
from hf_nar.retrieval.keys import KeyMaker
from hf_nar.retrieval.memory import TranslationMemory
from tests.tiny import LANGUAGES, PAIRS, STOCK_FAMILIES, parallel_model, toy_pairs, word_tokenizer

SOURCES = list(dict(toy_pairs(3, seed=1)))


def make(model, tokenizer, **options):
    options = {"max_new_tokens": 6, "device": "cpu"} | LANGUAGES | options
    return pipeline("translation", model=model, tokenizer=tokenizer, **options)


@pytest.fixture
def warnings(monkeypatch):
    seen = []
    monkeypatch.setattr(lean, "_warn_once", seen.append)
    return seen


@pytest.mark.parametrize("family", STOCK_FAMILIES)
def test_a_memory_steers_every_family_and_only_fsmt_needs_generate(stock, family, monkeypatch, warnings):
    monkeypatch.setattr(TranslationMemory, "exact_match", lambda *_: None)
    translator = make(*stock(family), memory=[("small red house", "klein rot haus")], fast=True)
    assert translator("small red house", max_new_tokens=30) == [{"translation_text": "klein rot haus"}]
    assert bool(warnings) == (family == "fsmt")


@pytest.mark.parametrize(
    "options",
    [{"no_repeat_ngram_size": 1}, {"bad_words_ids": [[5, 6]]}, {"eos_token_id": [2, 5]}, {"do_sample": True}],
    ids=str,
)
def test_an_option_that_the_loop_lacks_is_still_obeyed(stock, options, warnings):
    translator, results = make(*stock("marian"), **options), []
    for fast in (False, True):
        torch.manual_seed(0)
        results.append(translator(SOURCES[0], fast=fast))
    assert results[0] == results[1]
    assert next(iter(options)) in warnings[0]


def test_options_at_their_defaults_are_no_obstacle(stock, warnings):
    defaults = {"do_sample": False, "no_repeat_ngram_size": 0, "repetition_penalty": 1.0, "top_k": 50}
    make(*stock("marian"), fast=True, **defaults)(SOURCES[0])
    assert warnings == []


def test_mistakes_are_named_as_without_it(stock):
    translator = make(*stock("marian"), fast=True)
    with pytest.raises(ValueError, match="num_beam"):
        translator(SOURCES, num_beam=2)
    with pytest.raises(ValueError, match="num_return_sequences"):
        translator(SOURCES, num_beams=2, num_return_sequences=3)


def test_a_layer_that_is_more_than_its_weights_is_not_bypassed(stock, warnings):
    class Adapted(torch.nn.Linear):
        def forward(self, states):
            return super().forward(states) + 1

    model, tokenizer = stock("marian")
    model = copy.deepcopy(model)
    model.get_decoder().layers[0].fc1 = Adapted(16, 32)
    assert make(model, tokenizer)(SOURCES[0], fast=True) == make(model, tokenizer)(SOURCES[0])
    assert "this MarianMTModel" in warnings[0]


def test_the_model_is_left_as_it_was_and_its_changes_are_followed(stock, monkeypatch):
    model, tokenizer = stock("t5")
    model = copy.deepcopy(model)
    store, before = (
        Datastore.build(model, tokenizer, PAIRS[:2], **LANGUAGES),
        pickle.dumps(model.state_dict()),
    )
    translator = make(model, tokenizer, fast=True)
    first = translator(SOURCES)
    translator(SOURCES, memory=store)
    with monkeypatch.context() as patch:
        patch.delattr(engines, "CpuEngine")  # nothing is prepared twice
        translator(SOURCES, memory=store)
        assert translator(SOURCES) == first
    torch.testing.assert_close(model.state_dict(), pickle.loads(before), atol=0, rtol=0)
    KNNLogitsProcessor(model, store)

    model.load_state_dict(stock("t5", 1)[0].state_dict())
    assert first != translator(SOURCES) == make(*stock("t5", 1), fast=True)(SOURCES)
    with pytest.raises(ValueError, match="built for"):
        make(*stock("marian"), fast=True, memory=store)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_several_translations_and_the_length_limit(stock, dtype):
    model, tokenizer = stock("marian")
    translator = make(copy.deepcopy(model).to(dtype), tokenizer, fast=True, explain=True, memory=PAIRS[:2])
    ranked = translator(PAIRS[0][0] + " dog", num_beams=3, num_return_sequences=3, min_new_tokens=6)
    assert len(ranked) == 3
    assert all("may be cut off" in result["flags"][0] for result in ranked)
    forced = {"forced_eos_token_id": 2, "max_new_tokens": 1}
    assert len(translator("dog", num_beams=3, num_return_sequences=3, **forced)) == 3


def test_from_cold_fewer_keys_are_computed(stock, monkeypatch):
    asked, cached = [], KeyMaker.cached
    monkeypatch.setattr(KeyMaker, "cached", lambda self, some: asked.append(len(some)) or cached(self, some))
    translator = make(*stock("t5"), memory=[(f"red dog house {number}", "rot") for number in range(20)])
    for fast, expected in ((True, 12), (False, 20)):
        asked.clear()
        translator("red dog house", fast=fast)
        assert asked[0] == expected


def test_a_parallel_model_gets_the_option(monkeypatch):
    model, seen = parallel_model("glat"), []
    generate = model.generate
    monkeypatch.setattr(model, "generate", lambda *a, **k: seen.append(k["fast"]) or generate(*a, **k))
    make(model, word_tokenizer(), fast=True)(SOURCES[0])
    assert seen == [True]


@pytest.fixture
def decoded_by(monkeypatch):
    """The modes in which sentences have been decoded, retries aside."""
    seen = set()

    def spy(task):
        backend = backend_for(task)
        is_fast = task.options["fast"] if task.codec.family.is_parallel else type(backend) is not StockBackend
        if not task.is_retry:
            seen.add("fast" if is_fast else "generate")
        return backend

    monkeypatch.setattr("hf_nar.pipeline.decoder.backend_for", spy)
    return seen


@pytest.fixture
def command(cli, tmp_path):
    def run(model, tokenizer, *flags):
        for part in (model, tokenizer):
            part.save_pretrained(tmp_path / "model")
        (tmp_path / "input.txt").write_text("red dog\n\ngreen tree\n")
        arguments = ["--model", tmp_path / "model", "--src", "en", "--tgt", "de", "--device", "cpu", *flags]
        code, output, errors = cli("translate", tmp_path / "input.txt", *arguments)
        assert (code, len(output.splitlines())) == (0, 3), errors

    return run


@pytest.mark.parametrize("family", ["marian", "glat"])
@pytest.mark.parametrize(
    ("flags", "mode"), [(["--batch-size", 2], "fast"), (["--fast"], "fast"), (["--no-fast"], "generate")]
)
def test_the_command_is_fast_unless_told_not_to_be(stock, command, decoded_by, family, flags, mode):
    command(*((parallel_model(family), word_tokenizer()) if family == "glat" else stock(family)), *flags)
    assert decoded_by == {mode}


@pytest.mark.parametrize("flags", [[], ["--fast"]])
def test_where_it_does_not_apply_only_a_command_that_asked_warns(stock, command, decoded_by, warnings, flags):
    command(*stock("fsmt"), *flags)
    assert (decoded_by, bool(warnings)) == ({"generate"}, bool(flags))


def test_a_users_own_parallel_class_is_not_made_fast_unasked():
    model = parallel_model("cmlm")
    assert Setup.of(model, word_tokenizer(), "en", "de").suits_fast_mode()
    model.__class__ = type("Mine", (type(model),), {"__module__": __name__})
    assert not Setup.of(model, word_tokenizer(), "en", "de").suits_fast_mode()


@pytest.mark.parametrize(
    ("beams", "config", "mode"),
    [(3, None, "generate"), (1, None, "fast"), (3, KNNConfig(beam_update=False), "fast")],
)
def test_a_beam_update_is_left_to_generate(stock, decoded_by, warnings, beams, config, mode):
    store = Datastore.build(*stock("marian"), PAIRS[:2], **LANGUAGES, ngram=2)
    make(*stock("marian"), memory=store, num_beams=beams, knn_config=config, fast=True)(SOURCES[0])
    assert decoded_by == {mode}
    assert any("beam update" in warning for warning in warnings) == (mode == "generate")


@pytest.mark.parametrize("kind", ["t5", "glat", "ctc"])
def test_it_runs_under_a_callers_autocast(stock, kind):
    model, tokenizer = stock(kind) if kind == "t5" else (parallel_model(kind), word_tokenizer())
    with torch.autocast("cpu", torch.bfloat16):
        found = make(copy.deepcopy(model), tokenizer, fast=True)(SOURCES)
        guided = make(model, tokenizer, fast=True, memory=PAIRS)(SOURCES)
    assert found == make(model, tokenizer, fast=True)(SOURCES)
    assert guided != found
