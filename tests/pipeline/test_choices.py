"""ICU messages, plural forms and width limits on their way through the pipeline, with a scripted model."""

from dataclasses import replace

import pytest

from hf_nar.pipeline.decoder import Decoder, Hypothesis
from hf_nar.pipeline.setup import Setup
from hf_nar.text.usage import Usage

FILES = "See {n, plural, one {# file} other {# files}}."
GERMAN = {"See %1 file.": "Sieh %1 Datei.", "See %1 files.": "Sieh %1 Dateien."}
ROMANIAN = {
    "See 1 file.": "Vezi 1 fişier.",
    "See 13 files.": "Vezi 13 fişiere.",
    "See 20 files.": "Vezi 20 de fişiere.",
}


@pytest.fixture
def translate(stock, monkeypatch):
    def run(text, script, tgt="de", memory=None, usage=None):
        def decode(_, requests, batch_size):
            return [list(map(Hypothesis, script[one.model_text].split("|"))) for one in requests]

        monkeypatch.setattr(Decoder, "__call__", decode)
        setup = replace(Setup.of(*stock("marian"), "en", "de", memory=memory), languages=("en", tgt))
        ((result,),) = setup.translate([text], usages=[usage] if usage else ())
        return result.text, result.warnings

    return run


def test_a_message_is_translated_as_sentences(translate):
    assert translate(FILES, GERMAN) == ("Sieh {n, plural, one {# Datei} other {# Dateien}}.", [])
    assert translate(FILES, GERMAN, "ja") == ("Sieh {n, plural, other {# Dateien}}.", [])
    assert translate("{n, select, other {{x}}}", {}) == ("{n, select, other {{x}}}", [])


def test_a_number_shows_the_model_each_form(translate):
    expected = "Vezi {n, plural, one {# fişier} few {# fişiere} other {# de fişiere}}."
    assert translate(FILES, ROMANIAN, "ro") == (expected, [])


def test_a_form_that_loses_its_number_is_made_with_the_placeholder(translate):
    script = ROMANIAN | {"See 13 files.": "Vezi 15 fişiere.", "See %1 files.": "Vezi %1 dosare."}
    text, (warning,) = translate(FILES, script, "ro")
    assert "few {# dosare}" in text
    assert "(few), so check the grammar" in warning


def test_a_number_may_not_reorder_printfs_placeholders(translate):
    script = {"20 files in %s": "În %s: 20 de fişiere", "%d files in %s": "%d fişiere în %s"}
    usage = Usage(plural="other", counter="%d")
    assert translate("%d files in %s", script, "ro", usage=usage) == ("%d fişiere în %s", [])


def test_an_ordinal_loses_its_english_ending_or_gets_a_warning(translate):
    message = "Your {n, selectordinal, one {#st} other {#th}} try"
    expected = "Ihr {n, selectordinal, other {#.}} Versuch"
    assert translate(message, {"Your 14th try": "Ihr 14. Versuch"}) == (expected, [])
    script = {"Your 14th try": "Ihr 14th Versuch", "Your %1 th try": "Ihr %1 th Versuch"}
    assert translate(message, script)[1] == ["the ordinal still has the English ending 'th'"]


def test_the_memory_may_have_a_whole_message_or_its_sentences(translate):
    whole = "{n, plural, other {Dateien: #}}"
    assert translate(FILES, {}, memory=[(FILES, whole)])[0] == whole
    memory = [("See {n} file.", "Eine ({n})"), ("See {n} files.", "Viele ({n})")]
    assert translate(FILES, {}, memory=memory) == ("{n, plural, one {Eine (#)} other {Viele (#)}}", [])


def test_a_message_that_does_not_parse_is_text_with_a_warning(translate):
    text, warnings = translate("Write {n, plural, …", {"Write {n, plural, …": "Schreib {n, plural, …"})
    assert text == "Schreib {n, plural, …"
    assert "not a valid ICU message" in warnings[0]


@pytest.mark.parametrize(("limit", "expected"), [(None, "Abspeichern"), (8, "Sichern"), (3, "Abspeichern")])
def test_the_first_hypothesis_that_fits_is_chosen(translate, limit, expected):
    script = dict.fromkeys(["Save", "Save."], "Abspeichern|Speichern|Sichern")
    assert translate("<b>Save</b>", script, usage=Usage(max_width=limit))[0] == f"<b>{expected}</b>"
