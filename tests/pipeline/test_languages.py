import copy

import pytest
from transformers import pipeline

from hf_nar.pipeline.backends.backend import Row
from hf_nar.pipeline.backends.stock import StockBackend
from hf_nar.pipeline.setup import Setup
from tests.multilingual import MODELS, write_checkpoint
from tests.tiny import PAIRS


@pytest.mark.parametrize(
    ("family", "given"),
    [
        ("marian", {}),
        ("fsmt", {}),
        ("t5", {}),
        ("t5", {"tgt_lang": "de"}),
        ("bart", {"prefix": "translate English to German: "}),
    ],
)
def test_languages_come_from_the_model_or_the_prefix(stock, family, given, caplog):
    assert Setup.of(*stock(family), **given).languages == ("en", "de")
    assert not caplog.messages
    records = [{"de": target, "en": source} for source, target in PAIRS]
    ((best,),) = Setup.of(*stock(family), memory=records, **given).translate([PAIRS[0][0]])
    assert best.text == PAIRS[0][1]


@pytest.mark.parametrize("name", ["nllb", "m2m100", "mbart50", "madlad"])
def test_an_assumed_source_language_gets_one_warning(multilingual, name, caplog):
    model, tokenizer = multilingual(name)
    caplog.clear()
    assert Setup.of(model, tokenizer, tgt_lang="de").languages[1] == "de"
    (message,) = caplog.messages
    assert "English" in message
    assert "src_lang" in message


def test_a_tokenizer_that_was_set_to_its_languages_needs_no_more(multilingual, caplog):
    model, tokenizer = multilingual("nllb")
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.src_lang, tokenizer.tgt_lang = "fra_Latn", "deu_Latn"
    assert Setup.of(model, tokenizer).languages == ("fra_Latn", "deu_Latn")
    assert not caplog.messages


@pytest.mark.parametrize("name", MODELS)
def test_a_multilingual_model_is_never_run_from_english_to_english(multilingual, name):
    model, tokenizer = multilingual(name)
    tokenizer = copy.deepcopy(tokenizer)
    if name in ("nllb", "mbart50"):
        tokenizer(text_target="rot")  # after this, its target language is its source's
    with pytest.raises(ValueError, match="needs tgt_lang"):
        pipeline("translation", model=model, tokenizer=tokenizer)("red dog")


def test_a_model_that_names_no_language_gets_a_warning(stock, caplog):
    Setup.of(*stock("bart"))
    assert "Give src_lang and tgt_lang" in caplog.text


@pytest.mark.parametrize(
    ("own", "asked"), [("no", "nb"), ("no", "nn"), ("tl", "fil"), ("sh", "hr"), ("zh", "cmn_Hant")]
)
def test_a_one_direction_model_takes_any_code_of_its_language(stock, own, asked):
    model, tokenizer = stock("marian")
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.target_lang = own
    assert Setup.of(model, tokenizer, "en", asked).languages == ("en", asked)


@pytest.fixture
def read(monkeypatch):
    """The ids of each source that a model is given. It answers with them."""
    seen = []

    def decode(_, sources, *rest):
        seen.extend(sources)
        return [[Row(source[-3:])] for source in sources]

    monkeypatch.setattr(StockBackend, "decode", decode)
    return seen


@pytest.mark.parametrize("given", [{}, {"tgt_lang": "fr"}, {"prefix": ""}])
@pytest.mark.parametrize(
    ("name", "tags"), [("marian", [">>pob<<", ">>deu<<"]), ("madlad", ["<2pt>", "<2de>"])]
)
def test_a_text_s_own_tag_is_the_target_tag_of_all_its_sentences(multilingual, read, name, tags, given):
    model, tokenizer = multilingual(name)
    translator = pipeline("translation", model=model, tokenizer=tokenizer, src_lang="en", **given)
    results = translator([f"{tags[0]} Red. Old.", f"{tags[1]}7", f"{tags[1]} red"])
    expected = [f"{tags[0]} Red.", f"{tags[0]} Old.", f"{tags[1]} red"]
    assert all(ids in read for ids in tokenizer(expected)["input_ids"])
    assert all(tokenizer.decode(ids).startswith(tuple(tags)) for ids in read)
    assert results[1] == {"translation_text": "7"}


def test_an_own_tag_must_be_for_the_memory_s_language(multilingual):
    model, tokenizer = multilingual("marian")
    translator = pipeline("translation_en_to_de", model=model, tokenizer=tokenizer, memory=PAIRS)
    assert translator(f">>deu<< {PAIRS[0][0]}") == [{"translation_text": PAIRS[0][1]}]
    with pytest.raises(ValueError, match="tag for pob, but the memory is for de"):
        translator(">>pob<< red")


@pytest.mark.parametrize("name", MODELS)
def test_a_folder_with_only_sentencepiece_files_translates(cli, name, tmp_path):
    (tmp_path / "memory.tsv").write_text("en\tpt-BR\n" + "".join(f"{a}\t{b}\n" for a, b in PAIRS))
    (tmp_path / "in.txt").write_text(f"{PAIRS[0][0]}\n{PAIRS[1][0]} water\n")
    (tmp_path / "model").mkdir()
    options = ["--model", write_checkpoint(name, tmp_path / "model"), "--memory", tmp_path / "memory.tsv"]
    code, output, _ = cli(
        "translate", tmp_path / "in.txt", "--src", "en_US", "--tgt", "pt_BR", "--fast", *options
    )
    assert (code, output.splitlines()[0], output.count("\n")) == (0, PAIRS[0][1], 2)


def test_a_catalog_s_script_reaches_the_model(cli, tmp_path):
    (tmp_path / "app.po").write_text('msgid ""\nmsgstr "Language: sr@latin\\n"\n\nmsgid "red"\nmsgstr ""\n')
    (tmp_path / "model").mkdir()
    code, _, errors = cli(
        "translate", tmp_path / "app.po", "--model", write_checkpoint("nllb", tmp_path / "model")
    )
    assert code == 1
    assert "no language 'sr@latin'" in errors
