"""Segments as projects have them, from the source to the finished text, with a scripted model."""

import re

import numpy as np
import pytest

from hf_nar.pipeline.decoder import Decoder, Hypothesis
from hf_nar.pipeline.setup import Setup
from hf_nar.retrieval.keys import KeyMaker


@pytest.fixture
def translate(stock, monkeypatch):
    """Translate with a model that writes the answers to each text in turn, and the last one ever after."""

    def run(text, answers, memory=None, language="de"):
        left = {source: [some] if isinstance(some, str) else list(some) for source, some in answers.items()}

        def decode(_, requests, batch_size):
            turns = (left[request.model_text] for request in requests)
            return [[Hypothesis(some.pop(0) if some[1:] else some[0])] for some in turns]

        monkeypatch.setattr(Decoder, "__call__", decode)
        ((translation,),) = Setup.of(*stock("marian"), "en", language, memory=memory).translate([text])
        return translation

    return run


@pytest.mark.parametrize(
    ("source", "answers", "expected"),
    [
        (
            "The shop closes at 6 pm.",
            {"The shop closes at 6 pm.": "Er schließt um 18 Uhr."},
            "Er schließt um 18 Uhr.",
        ),
        (
            "room",
            {"room": "Sehr freundliches Personal, gutes Frühstücksbuffet.", "1. Room": "1. Zimmer"},
            "Zimmer",
        ),
        ("location", {"location": "Die Lage ist gut.", "1. Location": "1. Ort"}, "Ort"),
        ("Use --inactive here.", {"Use --inactive here.": "Nimm hier --inaktiv."}, "Nimm hier --inactive."),
        ("Call getName", {"Call getName": "Rufe Namen auf", "Call %1": "Rufe %1 auf"}, "Rufe getName auf"),
        (
            'It said "Do not go there".',
            {
                'It said "Do not go there".': 'Da stand "Do not go there".',
                'It said "%1".': 'Da stand "%1".',
                "Do not go there": "Geh nicht hin.",
            },
            'Da stand "Geh nicht hin".',
        ),
    ],
)
def test_the_model_s_faults_are_mended_without_a_warning(translate, source, answers, expected):
    translation = translate(source, answers)
    assert (translation.text, translation.warnings) == (expected, [])


@pytest.mark.parametrize(
    ("source", "memory", "expected"),
    [
        ("_Save", ("Save", "Speichern"), "_Speichern"),
        ("Save", ("Sa_ve", "Spei_chern"), "Speichern"),
        ("&Save", ("Sa_ve", "Spei_chern"), "Spei&chern"),
        ("Sa\xadve the\nfile.", ("Save the file.", "Datei sichern."), "Datei\nsichern."),
    ],
)
def test_an_entry_in_another_form_is_a_match_but_not_an_exact_one(translate, source, memory, expected):
    translation = translate(source, {}, [memory])
    assert (translation.text, translation.match) == (expected, 99)


def test_an_entry_in_the_same_form_is_exact(translate):
    translation = translate("_Save", {}, [("_Save", "Spei_chern"), ("Save", "Sichern")])
    assert (translation.text, translation.match) == ("Spei_chern", 100)


def test_a_near_match_for_one_sentence_does_not_cost_the_other(translate):
    answers = {"Close the red file.": "Rote Datei zu.", "Go home.": "Geh heim."}
    memory = [("Close the red file now.", "Rote Datei jetzt zu.")]
    assert translate("Close the red file. Go home.", answers, memory).text == "Rote Datei zu. Geh heim."


def test_a_near_match_does_not_lend_its_unit(translate):
    memory = [("Take 5 mg daily", "Täglich 5 mg nehmen")]
    assert translate("Take 5 g daily", {"Take 5 g daily": memory[0][1]}, memory).text == "Täglich 5 g nehmen"


DICTIONARY = {"rot": "red", "Hund": "dog", "Haus": "house", "alt": "old"}


@pytest.fixture
def knows_words(monkeypatch):
    """Make a token likely if the source has the word that it is a part of."""

    def log_probs(self, pairs):
        for pair in pairs:
            row = []
            for word in re.finditer(r"\w+|\S", pair.target):
                size = len(self.codec.encode_targets([pair.target[: word.end()]])[0]) - 1 - len(row)
                row += [-9.0 * (DICTIONARY.get(word[0], "") not in pair.source)] * size
            yield np.array([*row, 0.0])

    monkeypatch.setattr(KeyMaker, "log_probs", lambda *arguments: list(log_probs(*arguments)))


@pytest.mark.usefixtures("knows_words")
@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("The <b>red</b> dog, <i>old</i> house", "Haus <i>alt</i>, Hund <b>rot</b>"),
        ("The <b><i>red dog</i></b>, old house", "Haus alt, <b><i>Hund rot</i></b>"),
        ("The red dog, [old house](a.md)", "[Haus alt](a.md), Hund rot"),
    ],
)
@pytest.mark.parametrize("is_known", [False, True])
def test_a_pair_of_tags_goes_where_its_words_went(translate, source, expected, is_known):
    pair = "The red dog, old house", "Haus alt, Hund rot"
    translation = translate(source, {} if is_known else dict([pair]), [pair] if is_known else None)
    assert (translation.text, translation.flags) == (expected, [])


@pytest.mark.usefixtures("knows_words")
def test_where_the_words_cannot_be_found_the_model_places_the_tags(translate):
    translation = translate(
        "The <b>big</b> dog", {"The big dog": "Der Hund", "The %1 big %2 dog": "%1 Der %2 Hund"}
    )
    assert (translation.text, translation.warnings) == ("<b>Der</b> Hund", [])
