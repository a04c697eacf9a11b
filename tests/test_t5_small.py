"""The README's example, with the real model."""

import re
from pathlib import Path

import pytest
from sacrebleu import corpus_chrf
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, pipeline

import hf_nar
from hf_nar.pipeline.backends.stock import StockBackend
from tests.evaluation.test_extraction import write_memory

ROOT = Path(__file__).parents[1]
MODEL = "google-t5/t5-small"


@pytest.fixture(scope="module")
def translator():
    try:
        model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(MODEL), AutoTokenizer.from_pretrained(MODEL)
    except OSError:
        pytest.skip(f"{MODEL} cannot be downloaded")
    return pipeline("translation_en_to_de", model=model, tokenizer=tokenizer, device="cpu")


def translate(translator, texts, **options):
    return [result["translation_text"] for result in translator(texts, **options)]


def test_the_readme_shows_what_the_example_gives(translator):
    sources = (ROOT / "examples" / "messages.txt").read_text(encoding="utf-8").splitlines()
    alone, guided = (
        translate(translator, sources),
        translate(translator, sources, memory=ROOT / "examples" / "memory.tsv"),
    )
    readme = (ROOT / "README.md").read_text(encoding="utf-8").replace("`", "")
    rows = [f"| {' | '.join(row)} |" for row in zip(sources, alone, guided, strict=True)]
    assert [row for row in rows if row not in readme] == []


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Open the file.", "Öffnen Sie die Datei."),
        ("Hello {name}, you have {count} new messages.", "Hallo {name}, Sie haben {count} neue Nachrichten."),
        ("  Copy %1$s to %2$s\n", "  Kopieren Sie %1$s auf %2$s\n"),
        ("The <b>old <i>house</i></b> was sold.", "Das <b>alte <i>Haus</i></b> wurde verkauft."),
        ("Take 5 µg per m².", "Nehmen Sie 5 µg pro m²."),
    ],
)
def test_what_the_vocabulary_lacks_survives(translator, source, expected):
    assert translate(translator, source) == [expected]


@pytest.mark.parametrize(("beams", "agreement"), [(1, 93), (4, 90)])
def test_fast_mode_translates_as_well_as_generate(translator, monkeypatch, beams, agreement):
    """The pairs are model-written. Weights rounded to 5 bits bring the greedy agreement down to 90."""
    lines = (ROOT / "tests" / "data" / "prose.tsv").read_text(encoding="utf-8").splitlines()[1:]
    sources, references = zip(*(line.split("\t") for line in lines), strict=True)
    exact = translate(translator, sources, num_beams=beams)
    monkeypatch.setattr(StockBackend, "decode", None)
    fast = translate(translator, sources, num_beams=beams, fast=True)
    assert corpus_chrf(fast, [exact]).score > agreement
    # On so few sentences, one synonym is worth half a point.
    assert corpus_chrf(fast, [references]).score > corpus_chrf(exact, [references]).score - 3


def test_the_memorys_number_does_not_overwrite_the_inputs(translator, caplog):
    caplog.set_level("INFO", "hf_nar")
    memory = [
        ("The recommended dose is 5 mg once daily.", "Die empfohlene Dosis beträgt 5 mg einmal täglich.")
    ]
    source = "The recommended dose is 50 mg once daily."
    assert " 50 mg" in translate(translator, source, memory=memory)[0]
    assert "Check segment" not in caplog.text
    forced = translate(translator, source, memory=memory, knn_config=hf_nar.KNNConfig(weight=1.0, k=1))
    assert forced == ["Die empfohlene Dosis beträgt 50 mg einmal täglich."]
    assert "in place of 5" in caplog.text


NEAR_MATCHES = [
    (
        "The injection should be postponed.",
        "Die Injektion sollte aufgeschoben werden.",
        "should",
        "should not",
        "nicht aufgeschoben",
    ),
    (
        "The maximum dose is two tablets a day.",
        "Die maximale Dosis liegt bei zwei Tabletten täglich.",
        "maximum",
        "minimum",
        "(minimale Dosis|Mindestdosis) liegt bei",
    ),
    (
        "It is not recommended for children.",
        "Es wird nicht für Kinder angeraten.",
        "children",
        "adults",
        "Erwachsene angeraten",
    ),
]


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("scope", ["similar", "all"])
def test_the_source_wins_where_it_differs_and_the_memory_elsewhere(translator, scope, fast):
    sources = [source.replace(old, new) for source, _, old, new, _ in NEAR_MATCHES]
    options = {
        "memory": [case[:2] for case in NEAR_MATCHES],
        "knn_config": hf_nar.KNNConfig(scope),
        "fast": fast,
    }
    for case, text in zip(NEAR_MATCHES, translate(translator, sources, **options), strict=True):
        assert re.search(case[-1], text)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("YOUR PASSWORD HAS EXPIRED", "IHR PASSWORT IST ABGELAUFEN"),
        ("room", "Zimmer|Raum"),
        ("thanks for the help. the printer works again. see you on monday.", "Drucker.*Montag"),
        ("Never share your <g1>secret key</g1> with other people.", "<g1>.*</g1>.*anderen"),
    ],
)
def test_what_the_model_fails_on_is_put_to_it_in_another_way(translator, source, expected):
    assert re.search(expected, translate(translator, source)[0])


def test_a_memorys_term_reaches_a_new_sentence_through_the_extracted_glossary(translator, cli, tmp_path):
    memory, terms = write_memory(tmp_path), tmp_path / "terms.tsv"
    options = ["--model", MODEL, "--src", "en", "--tgt", "de", "--device", "cpu", "--min-count", 5]
    assert cli("glossary", "extract", memory, *options, "-o", terms)[0] == 0
    source = "I forgot my password again."
    assert translate(translator, source, memory=memory) == ["Ich habe mein Passwort wieder vergessen."]
    assert translate(translator, source, memory=memory, glossary=terms) == [
        "Ich habe mein Kennwort wieder vergessen."
    ]


@pytest.mark.parametrize(
    ("source", "memory", "pattern"),
    [
        ("The shop closes at 6 pm.", None, "18 Uhr"),
        ("room", None, "^(Zimmer|Raum)$"),
        ("Use --inactive to list stopped jobs.", None, " --inactive,? "),
        (
            "_Save all files",
            [("Save file", "Datei speichern")],
            "(?i)^(?=[^_]*_[^_]*$)(?=.*_speichern).*alle Dateien",
        ),
        ("I have <b>not</b> received your <i>letter</i>.", None, "<i>Brief</i> <b>nicht</b> erhalten"),
    ],
)
def test_a_hard_segment_comes_out_right(translator, source, memory, pattern):
    assert re.search(pattern, translate(translator, source, memory=memory)[0])
