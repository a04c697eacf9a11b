import json
import pickle
from itertools import chain, repeat

import numpy as np
import pytest
import torch
from transformers import GenerationConfig, pipeline
from transformers.pipelines.pt_utils import KeyDataset

from hf_nar import Datastore, KNNConfig
from hf_nar.families.codec import Codec
from hf_nar.pipeline.decoder import Decoder, Hypothesis
from hf_nar.retrieval.keys import KeyMaker
from hf_nar.retrieval.memory import TranslationMemory
from tests.tiny import (
    LANGUAGES,
    LENGTH_FAMILIES,
    PAIRS,
    PARALLEL_FAMILIES,
    STOCK_FAMILIES,
    parallel_model,
    toy_pairs,
    word_tokenizer,
)

SOURCES = list(dict(toy_pairs(5, seed=1)))


@pytest.fixture
def make(stock):
    def make(family="marian", task="translation", languages=LANGUAGES, **options):
        parallel = family in PARALLEL_FAMILIES
        model, tokenizer = (parallel_model(family), word_tokenizer()) if parallel else stock(family)
        return pipeline(task, model=model, tokenizer=tokenizer, device="cpu", **languages, **options)

    return make


@pytest.fixture
def model_writes(monkeypatch):
    """Put a function from a source to its hypotheses in the model's place, and collect the sources."""

    def install(write):
        seen = []

        def decode(_, requests, batch_size):
            seen.extend(request.model_text for request in requests)
            return [[Hypothesis(text) for text in write(request.model_text)] for request in requests]

        monkeypatch.setattr(Decoder, "__call__", decode)
        return seen

    return install


@pytest.fixture
def no_exact_matches(monkeypatch):
    """Random models do not generalise, so an entry's own source has to go through the model."""
    monkeypatch.setattr(TranslationMemory, "exact_match", lambda *_: None)


def texts(results):
    return [result["translation_text"] for result in results]


@pytest.mark.parametrize("family", STOCK_FAMILIES + PARALLEL_FAMILIES)
def test_without_a_memory_it_equals_generate_on_each_sentence(make, family):
    translator = make(family, batch_size=2, max_new_tokens=6)
    model = translator.model
    codec = Codec(model, translator.tokenizer, "en", "de")
    # A random model writes digits and unknowns, which the pipeline would mend.
    with torch.no_grad(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            Codec,
            "decode_target",
            lambda _, ids: " ".join("w" * (token + 1) for token in ids if token != codec.end_id),
        )
        outputs = [
            model.generate(
                torch.tensor(codec.encode_sources([source])), **codec.generate_options, max_new_tokens=6
            )[0]
            for source in SOURCES
        ]
        expected = [
            codec.decode_target(output.tolist()[family not in PARALLEL_FAMILIES :]) for output in outputs
        ]
        assert texts(translator(SOURCES)) == expected


@pytest.mark.parametrize("family", STOCK_FAMILIES)
@pytest.mark.parametrize("scope", ["similar", "all"])
@pytest.mark.usefixtures("no_exact_matches")
def test_a_memory_steers_every_stock_family(make, family, scope):
    translator = make(family, memory=[("small red house", "klein rot haus")], knn_config=KNNConfig(scope))
    assert texts(translator("small red house", num_beams=1)) == ["klein rot haus"]


@pytest.mark.parametrize("family", LENGTH_FAMILIES)
@pytest.mark.parametrize("scope", ["similar", "all"])
@pytest.mark.usefixtures("no_exact_matches")
def test_a_memory_steers_a_parallel_model(make, family, scope):
    translator = make(family, memory=[("small red house", "klein rot haus")], knn_config=KNNConfig(scope))
    translator.model.length_head.bias.data[3] = 100.0  # as many tokens as the source has words
    assert texts(translator("small red house", memory=None, length_beam_size=1)) != ["klein rot haus"]
    assert texts(translator("small red house", length_beam_size=1)) == ["klein rot haus"]


@pytest.mark.parametrize(("family", "options"), [("t5", {}), ("t5", {"fast": True}), ("glat", {})])
def test_each_sentence_is_looked_up_once(make, family, options, monkeypatch):
    asked, similar = [], TranslationMemory.similar
    monkeypatch.setattr(
        TranslationMemory,
        "similar",
        lambda self, text, *rest: asked.append(text) or similar(self, text, *rest),
    )
    make(family, memory=PAIRS[:3], max_new_tokens=8, **options)(SOURCES)
    assert sorted(asked) == sorted(SOURCES)


def test_shapes_of_input_and_output(make):
    translator = make(max_new_tokens=5)
    listed = translator(SOURCES)
    assert [list(result) for result in listed] == [["translation_text"]] * 5
    assert translator(SOURCES[0]) == listed[:1]
    assert translator([]) == []
    rows = [{"text": source} for source in SOURCES]
    for stream in (iter(SOURCES), KeyDataset(rows, "text")):
        assert list(translator(stream, batch_size=1)) == [[result] for result in listed]
    assert len(translator(SOURCES[0], num_beams=3, num_return_sequences=2)) == 2
    assert [
        len(ranked) for ranked in translator(["", *SOURCES[:2]], do_sample=True, num_return_sequences=3)
    ] == [3] * 3
    with pytest.raises(TypeError, match="Input 2 is None"):
        translator(["red", None])


def test_call_options_go_on_to_generate(make):
    translator = make()
    short = translator(SOURCES, max_new_tokens=3)
    assert short != translator(SOURCES)
    assert short == translator(SOURCES, generate_kwargs={"max_length": 4}, truncation=True)
    assert short == translator(SOURCES, generation_config=GenerationConfig(max_new_tokens=3))
    with pytest.raises(ValueError, match="num_beam"):
        translator(SOURCES, num_beam=2)
    with pytest.raises(ValueError, match="decoding is for parallel models"):
        translator(SOURCES, decoding="mask_predict")


def test_a_task_name_gives_the_languages(make):
    named = make("nllb", "translation_en_to_zh", {})
    assert named(SOURCES) == make("nllb", languages={})(SOURCES, src_lang="eng_Latn", tgt_lang="zho_Hans")
    assert named(SOURCES) != make("nllb", "translation_en_to_de", {})(SOURCES)
    with pytest.raises(KeyError, match="Unknown task"):
        make(task="translation_en")


def test_a_saved_pipeline_loads_without_remote_code(make, tmp_path):
    make().save_pretrained(tmp_path)
    assert "custom_pipelines" not in json.loads((tmp_path / "config.json").read_text())
    assert pipeline("translation", model=str(tmp_path), device="cpu")(SOURCES) == make()(SOURCES)


def test_exact_matches_come_back_verbatim_and_blanks_stay_blank(make, model_writes):
    seen = model_writes(lambda source: [source.upper()])
    translator = make(
        memory=[("Open {file}.", "„{file}“ Öffnen ½"), ("One. Two.", "Beide."), ("42", "zweiundvierzig")]
    )
    inputs = [
        "Open {file}.",
        " Open {file}.\n",
        "",
        " \t",
        "One. Two.",
        "<b>One. Two.</b>",
        "New one. Open {file}.",
        "42",
        "43",
    ]
    expected = [
        "„{file}“ Öffnen ½",
        " „{file}“ Öffnen ½\n",
        "",
        " \t",
        "Beide.",
        "<b>Beide.</b>",
        "NEW ONE. „{file}“ Öffnen ½",
        "zweiundvierzig",
        "43",
    ]
    assert texts(translator(inputs)) == expected
    assert seen == ["New one."]


def test_tags_are_placed_in_the_wording_of_an_untagged_exact_match(make):
    (result,) = make(memory=[("24/7 red {x}", "immer rot {x}")])("24/7 <b>red</b> {x}", explain=True)
    assert result["translation_text"].replace("<b>", "").replace("</b>", "").split() == [
        "immer",
        "rot",
        "{x}",
    ]
    assert result["translation_text"].index("<b>") < result["translation_text"].index("</b>")
    assert [warning[:14] for warning in result["warnings"]] == ["put <b> around"]


@pytest.mark.parametrize(
    "text", ["Use <command>first. Then stop</command> here.", "<note>\nRed dog\n</note>"]
)
def test_a_pair_of_tags_may_span_sentences_and_lines(make, model_writes, text):
    model_writes(lambda source: [source.upper()])
    assert texts(make()(text)) == [text.upper().replace("COMMAND", "command").replace("NOTE", "note")]


def test_several_memories_are_in_order_of_priority(make, stock, tmp_path):
    (tmp_path / "first.tsv").write_text("red\tfirst\n")
    store = Datastore.build(
        *stock("marian"), [("red", "second"), ("dog", "old"), ("dog", "hund")], **LANGUAGES
    )
    assert texts(make(memory=[tmp_path / "first.tsv", store])(["red", "dog"])) == ["first", "hund"]
    assert texts(make(memory=[store, tmp_path / "first.tsv"])(["red", "dog"])) == ["second", "hund"]


def test_a_store_among_several_memories_stays_live(make, stock):
    store = Datastore.build(*stock("marian"), [("red", "first"), ("dog", "hund")], **LANGUAGES)
    translator = make(memory=[store, [("red", "second")]])
    assert texts(translator("red")) == ["first"]
    store.remove(sources="red")
    assert texts(translator("red")) == ["second"]


def test_a_pipeline_can_be_pickled(make):
    # A new model: a shared one may carry hooks that transformers itself cannot pickle.
    translator = make("cmlm", memory=PAIRS)
    expected = translator(SOURCES)
    assert pickle.loads(pickle.dumps(translator))(SOURCES) == expected


def test_a_store_brings_its_languages_and_its_changes(make, stock):
    store = Datastore.build(*stock("nllb"), PAIRS, **LANGUAGES)
    translator = make("nllb", languages={}, memory=store)
    store.add([("blue", "blau")])
    assert texts(translator("blue")) == ["blau"]
    with pytest.raises(ValueError, match="is en to de, not en to zh"):
        translator("blue", tgt_lang="zh")


def test_long_input_is_split_and_nothing_is_lost(make, model_writes):
    seen = model_writes(lambda source: [source.upper()])
    translator, text = make(), "Red dog. " * 40 + "And green tree, " * 60 + "end " + "x" * 100
    assert texts(translator(text))[0].replace(" ", "") == text.upper().replace(" ", "")
    assert max(len(translator.tokenizer(source).input_ids) for source in seen) <= 32
    with pytest.raises(ValueError, match="The limit is 100,000"):
        translator("x" * 100_001)


def test_a_translation_that_reaches_the_limit_is_flagged(make, caplog):
    make()("red dog", max_new_tokens=4, min_new_tokens=4)
    assert "Check segment 1 ('red dog')" in caplog.text
    assert "may be cut off" in caplog.text


def test_a_translation_that_stops_far_too_soon_is_flagged(make):
    translator = make("t5", forced_bos_token_id=5, sequence_bias=[[[1], 100.0]], num_beams=1, explain=True)
    short, long = translator(["red dog", "red dog " * 10])
    assert (short["flags"], len(long["flags"])) == ([], 1)
    assert "may be incomplete" in long["flags"][0]


def test_a_beam_that_keeps_the_number_wins_and_otherwise_the_source_does(make, model_writes, caplog):
    caplog.set_level("INFO", "hf_nar")
    translator = make(memory=[("Take 5 mg daily", "5 mg pro Tag")])
    model_writes(lambda _: ["5 mg pro Tag", "50 mg am Tag"])
    assert texts(translator("Take 50 mg daily")) == ["50 mg am Tag"]
    assert "Check segment" not in caplog.text
    model_writes(lambda _: ["5 mg pro Tag"])
    assert texts(translator("Take 50 mg daily")) == ["50 mg pro Tag"]
    assert "wrote the source's 50 in place of 5" in caplog.text


def test_explain_gives_matches_supplied_words_and_flags(make, model_writes, monkeypatch):
    monkeypatch.setattr(
        KeyMaker, "log_probs", lambda _, pairs: [np.array([-9.0 * ("red" in pair.source)]) for pair in pairs]
    )
    outputs = chain([["ein kleines Heim"]], repeat(["ein kleines Haus"]))
    model_writes(lambda _: next(outputs))
    memory = [
        {"id": "a7", "en": "a small red house", "de": "ein kleines rotes Heim"},
        {"en": "cat", "de": "Katze"},
    ]
    assert make(memory=memory)("a small old house", explain=True) == [
        {
            "translation_text": "ein kleines Heim",
            "source_text": "a small old house",
            "model_text": "ein kleines Haus",
            "matches": [
                {"id": "a7", "match": 75, "source": "a small red house", "target": "ein kleines rotes Heim"}
            ],
            "memory_words": [{"word": "Heim", "start": 12, "end": 16}],
            "flags": [],
            "warnings": [],
        }
    ]
