"""Following a glossary, with the real t5-small and the shipped CMLM."""

import json
import re
from pathlib import Path

import pytest
from lxml import html
from transformers import pipeline

from hf_nar.pipeline.decoder import Decoder
from hf_nar.pipeline.explanation import explanation_page
from hf_nar.text.glossary import Term
from tests.test_t5_small import translate, translator  # noqa: F401

CMLM = Path(__file__).parents[2] / "examples" / "models" / "cmlm-en-de"
KENNWORT = {"password": "Kennwort"}


@pytest.fixture
def t5(translator):  # noqa: F811
    return translator


@pytest.fixture
def requests(monkeypatch):
    """The texts that are decoded."""
    seen, decode = [], Decoder.__call__

    def recording(self, some, batch_size):
        seen.extend(one.model_text for one in some)
        return decode(self, some, batch_size)

    monkeypatch.setattr(Decoder, "__call__", recording)
    return seen


@pytest.mark.parametrize(
    "options", [{}, {"fast": True}, {"no_repeat_ngram_size": 4}], ids=["default", "fast", "stock loop"]
)
def test_a_term_comes_once_in_its_place_and_with_its_ending(t5, options):
    glossary = KENNWORT | {"report": "Report", "document": "Beleg", "provider": "Provider"}
    sources = [
        "Enter your <b>password</b>.",
        "The report is empty.",
        "Address of the provider",
        "All documents",
    ]
    assert translate(t5, sources, glossary=glossary, **options) == [
        "Geben Sie Ihr <b>Kennwort</b> ein.",
        "Der Report ist leer.",
        "Adresse des Providers",
        "Alle Belege",
    ]


def test_a_term_that_ends_like_the_models_word_takes_over_its_ending(t5, requests):
    sources = ["Never share passwords with colleagues.", "Enter the password and repeat the password."]
    assert translate(t5, sources, glossary=KENNWORT) == [
        "Niemals Kennwörter mit Kollegen teilen.",
        "Geben Sie das Kennwort ein und wiederholen Sie das Kennwort.",
    ]
    assert len(requests) == 2


def test_a_swap_neither_loses_nor_repeats_a_part_of_a_compound(t5):
    glossary = KENNWORT | {"solution for injection": "Injektionslösung"}
    sources = ["Enter the user password.", "Shake the solution for injection."]
    compound, phrase = translate(t5, sources, glossary=glossary, fast=True)
    assert "Benutzer" in compound
    assert re.findall(r"Injektion\w*", phrase) == ["Injektionslösung"]


def test_a_term_does_not_keep_the_sources_plural(t5):
    (text,) = translate(t5, "Could not get layers for image %d", glossary={"layer": "Ebene"}, fast=True)
    assert re.findall(r"Ebene\w*", text) == ["Ebenen"]


def test_a_sentence_that_has_its_terms_or_none_is_decoded_once(t5, requests):
    sources = ["Open the file.", "Hello {password}"]
    results = t5(sources, glossary=KENNWORT | {"file": ["Akte", "Datei"]})
    assert len(requests) == 2
    assert results == t5(sources)


def test_the_glossary_outranks_a_near_match_whose_other_words_stay(t5):
    memory = [("Enter the password of the account.", "Das Passwort des Zugangs eingeben.")]
    (text,) = translate(t5, "Enter the password of the new account.", memory=memory, glossary=KENNWORT)
    assert re.search("Kennwort.*Zugang", text)


def test_an_exact_match_that_breaks_the_glossary_is_kept_and_flagged(t5):
    glossary = [Term("password", ("Kennwort",), ("Passwort",))]
    (result,) = t5("Password", memory=[("Password", "Passwort")], glossary=glossary, explain=True)
    assert result["translation_text"] == "Passwort"
    assert result["warnings"] == [
        "the exact match lacks 'Kennwort', the term for 'password'",
        "the exact match has 'Passwort', which is forbidden for 'password'",
    ]


def test_a_forbidden_term_is_avoided_where_none_is_prescribed(t5):
    (result,) = t5("The car is red.", glossary=[Term("car", (), ("Auto",))], explain=True)
    assert "Auto" in result["model_text"]
    assert re.search("Wagen|Fahrzeug", result["translation_text"])
    assert result["warnings"] == []


def test_a_file_or_a_dict_that_changes_is_read_again(t5, tmp_path):
    path, given = tmp_path / "terms.tsv", {}
    for target in ("Kennwort", "Zugangscode"):
        path.write_text(f"password\t{target}\n")
        given["password"] = target
        for glossary in (path, given, zip(given, given.values(), strict=True)):
            assert target in translate(t5, "Your password", glossary=glossary, fast=True)[0]
    assert translate(t5, "Your password", fast=True) == ["Ihr Passwort"]


def test_the_page_marks_terms_and_shows_them_as_text(t5):
    results = t5("Call R&D about the password.", glossary=KENNWORT | {"R&D": "<i>F&E"}, explain=True)
    page = html.fromstring(explanation_page(results, "t5"))
    assert {"R&D", "password", "Kennwort"} <= set(page.xpath("//section//u/text()"))
    assert not page.xpath("//i")
    assert "R&D → <i>F&E" in page.text_content()


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("Wagen", "Ich habe gestern den Wagen gewaschen."),
        ("Fahrzeug", "Ich habe gestern das Fahrzeug gewaschen."),
    ],
)
def test_a_parallel_model_fits_the_article_and_keeps_the_rest(term, expected):
    cmlm = pipeline("translation", model=str(CMLM), device="cpu")
    (result,) = cmlm("I washed the car yesterday.", glossary={"car": term}, explain=True)
    assert result["translation_text"] == expected
    assert [one["target_spans"] for one in result["terms"]] == [[(21, 21 + len(term))]]


def test_the_commands_take_glossaries_in_order_of_priority(cli, tmp_path):
    files = {
        "first.tsv": "car\tFahrzeug\n",
        "second.csv": "en,de\ncar,Kutsche\nbook,Band\n",
        "in.txt": "This is my car.\n",
        "test.tsv": "This is my car.\tDas ist mein Fahrzeug.\nThis is my dog.\tDas ist mein Hund.\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    options = ["--model", CMLM, "--src", "en", "--tgt", "de"]
    options += ["--glossary", tmp_path / "first.tsv", "--glossary", tmp_path / "second.csv"]
    assert cli("translate", tmp_path / "in.txt", *options)[:2] == (0, "Das ist mein Fahrzeug.\n")

    assert cli("evaluate", tmp_path / "test.tsv", *options, "--json", tmp_path / "out.json")[0] == 0
    systems = json.loads((tmp_path / "out.json").read_text())["systems"]
    assert {name: (one["terms"], one["term_success"]) for name, one in systems.items()} == {
        "default": (1, 0),
        "default with glossary": (1, 1),
    }

    code, _, errors = cli("translate", tmp_path / "in.txt", *options, "-o", tmp_path / "first.tsv")
    assert (code, "would overwrite" in errors) == (1, True)
    assert (tmp_path / "first.tsv").read_text() == files["first.tsv"]
