"""The checks and the other ways, with a scripted model."""

import numpy as np
import pytest
from transformers import pipeline

from hf_nar.pipeline.decoder import Decoder, Hypothesis
from hf_nar.pipeline.finishing import Finisher
from hf_nar.pipeline.trial import Trial, Way
from hf_nar.retrieval.keys import KeyMaker
from tests import causal
from tests.formats.test_documents import EMPTY_PO
from tests.tiny import LANGUAGES, parallel_model, word_tokenizer

MEMORY = [("Move the red file", "Rote Datei verschieben")]
COPY, RIGHT, OWN = "Rote Datei verschieben", "Rote Datei kopieren", "Kopieren Sie die rote Datei"
DIFFERENCE = "the source has 'Copy' where entry 1 has 'Move'"
RETRIED = "translated again {}, after a first try with a fault ({})"


@pytest.fixture
def script(monkeypatch):
    """Say what the model writes in each way, and each text's margin. Gives the ways that were tried."""

    def install(margins=(), **by_way):
        margins = dict(margins)
        tried, requests = [], Trial.requests
        monkeypatch.setattr(
            Trial, "requests", lambda self, way, one: tried.append(way) or requests(self, way, one)
        )

        def decode(_, some, batch_size):
            write = by_way[tried[-1].name.lower()]
            return [[Hypothesis(write(one.model_text) if callable(write) else write)] for one in some]

        def log_probs(_, pairs):
            return [
                -np.array(margins.get(pair.target, 0.0), ndmin=1) * (pair.source == MEMORY[0][0])
                for pair in pairs
            ]

        monkeypatch.setattr(Decoder, "__call__", decode)
        monkeypatch.setattr(KeyMaker, "log_probs", log_probs)
        monkeypatch.setattr("hf_nar.pipeline.explanation.Setup.without_memory", lambda self: self)
        return tried

    return install


@pytest.fixture
def translate(stock):
    def run(text, memory=None, is_prompted=False):
        model, tokenizer = (causal.model(), causal.tokenizer()) if is_prompted else stock("marian")
        translator = pipeline("translation", model=model, tokenizer=tokenizer, device="cpu", **LANGUAGES)
        (result,) = translator(text, memory=memory, explain=True)
        return result["translation_text"], result["flags"], result["warnings"]

    return run


def test_a_translation_that_shows_the_difference_is_not_tried_again(script, translate):
    tried = script({RIGHT: 8}, as_asked=RIGHT)
    assert translate("Copy the red file", MEMORY) == (RIGHT, [], [])
    assert set(tried) == {Way.AS_ASKED}


def test_a_copy_that_fits_the_entry_better_gives_way_with_a_note(script, translate):
    script({COPY: -4, RIGHT: 8}, as_asked=COPY, contrasted=RIGHT)
    assert translate("Copy the red file", MEMORY) == (
        RIGHT,
        [f"{DIFFERENCE}, and the translation follows the source"],
        [],
    )


@pytest.mark.parametrize(
    ("second", "margin"),
    [
        (COPY, -4),
        ("Rote Datei löschen", 3),
        ("Rote Datei copy", 12),
        ("Datei Datei Datei", 12),
        ("Rote Datei kopieren verschieben", [14, -6]),
        ("Rote Datei", 4.9),
    ],
)
def test_the_models_own_translation_beats_any_other_that_is_wrong(script, translate, second, margin):
    script(
        {COPY: -4, second: margin, OWN: 9}, as_asked=COPY, contrasted=second, reworded=COPY, model_alone=OWN
    )
    warning = f"{DIFFERENCE}, so the memory's wording was not used"
    assert translate("Copy the red file", MEMORY) == (OWN, [warning], [warning])


def test_a_prompted_model_without_its_examples_does_not_win_by_its_margin(script, translate):
    script({COPY: -4, RIGHT: -1, OWN: 9}, as_asked=COPY, contrasted=RIGHT, model_alone=OWN)
    assert translate("Copy the red file", MEMORY)[0] == OWN
    warning = f"{DIFFERENCE}, and the translation may follow the entry"
    assert translate("Copy the red file", MEMORY, is_prompted=True) == (RIGHT, [warning], [warning])


def test_a_prompted_models_retry_wins_if_it_passes_or_mends_a_broken_attempt(script, translate):
    script({COPY: -4, RIGHT: 8}, as_asked=COPY, contrasted=RIGHT)
    assert translate("Copy the red file", MEMORY, is_prompted=True)[::2] == (RIGHT, [])
    loop = "Datei Datei Datei"
    script({loop: 8, OWN: 9}, as_asked=loop, reworded=loop, model_alone=OWN)
    assert translate("Copy the red file", MEMORY, is_prompted=True)[::2] == (OWN, [])


def test_a_broken_translation_of_the_models_own_does_not_win(script, translate):
    source = "Copy the red file"
    script({COPY: -4, source: 30}, as_asked=COPY, contrasted=COPY, model_alone=source)
    warning = f"{DIFFERENCE}, and the translation may follow the entry"
    assert translate(source, MEMORY) == (COPY, [warning], [warning])


@pytest.mark.parametrize(("margin", "is_warning"), [(-0.5, False), (1.0, True), (3.0, False)])
def test_a_copy_stays_between_synonyms_and_is_flagged(script, translate, margin, is_warning):
    script({COPY: margin, OWN: 0.5}, as_asked=COPY, contrasted=COPY, model_alone=OWN)
    text, flags, warnings = translate("Shift the red file", MEMORY)
    assert (text, bool(warnings)) == (COPY, is_warning)
    assert is_warning or flags == ["the translation is that of entry 1, whose source differs"]


def test_of_two_close_entries_the_one_that_was_copied_counts(script, translate):
    script({COPY: -4, RIGHT: 8}, as_asked=COPY, contrasted=RIGHT)
    assert translate("Copy the red file", [*MEMORY, ("Copy the red dog", "Roten Hund kopieren")])[0] == RIGHT


def test_case_and_punctuation_are_no_difference(script, translate):
    script({COPY: -4}, as_asked=COPY)
    assert translate("move the red file!", MEMORY) == (COPY, [], [])


def test_a_word_that_other_entries_vouch_for_spares_the_model(script, translate):
    script({RIGHT: -4}, as_asked=RIGHT)
    assert translate("Copy the red file", [*MEMORY, ("Copy it", "Es kopieren")]) == (RIGHT, [], [])


def test_a_dropped_sentence_is_translated_alone(script, translate):
    parts = {"Many thanks.": "Vielen Dank.", "the dog runs": "Der Hund läuft"}
    script(as_asked="Vielen Dank.", reworded=parts.get)
    assert translate("Many thanks. the dog runs") == (
        "Vielen Dank. Der Hund läuft",
        [RETRIED.format("in another form", "omission")],
        [],
    )


def test_what_the_memory_made_the_model_drop_comes_from_the_model_alone(script, translate):
    whole = "Kleiner alter grüner Tisch am Wasserfenster"
    script(as_asked="Tisch am Wasser", model_alone=whole)
    result = translate(
        "small old green table water window",
        [("small old red dog cat tree", "Kleiner alter Hund")],
    )
    assert result == (whole, [RETRIED.format("without the memory", "omission")], [])


def test_a_terse_translation_stays_if_the_parts_are_no_longer(script, translate):
    script(
        as_asked="Danke, Hund läuft", reworded={"Many thanks.": "Danke.", "the dog runs": "Hund läuft"}.get
    )
    assert translate("Many thanks. the dog runs") == ("Danke, Hund läuft", [], [])


def test_a_fault_is_a_warning_only_if_no_way_mends_it(script, translate):
    script(as_asked="Ö Ö Ö Ö", reworded="Roter Hund.")
    assert translate("red dog") == ("Roter Hund", [RETRIED.format("in another form", "loop")], [])
    script(as_asked="rot rot rot", reworded="Hund Hund Hund")
    assert translate("red dog")[::2] == ("rot rot rot", ["the translation repeats 'rot' again and again"])


@pytest.mark.parametrize("written", ["21/50 3/50 3 3 3 3/50", "21/50 3 Jahre."])
def test_a_translation_with_several_stray_numbers_is_made_again(script, translate, written):
    script(as_asked=written, model_alone="2 Jahre.")
    assert translate("2 years.", [("3 years.", "21/50 3 Jahre.")]) == (
        "2 Jahre.",
        [RETRIED.format("without the memory", "number")],
        [],
    )


@pytest.mark.parametrize(("is_removable", "expected"), [(True, "2 Jahre."), (False, "2 Jahre lang.")])
def test_one_stray_number_costs_the_memorys_wording_only_if_it_would_stay(
    script, translate, monkeypatch, is_removable, expected
):
    script(as_asked="2 Jahre 50.", model_alone="2 Jahre lang.")
    monkeypatch.setattr(Finisher, "_likeliest", lambda *_: int(not is_removable))
    text, _, warnings = translate("2 years.", [("3 years.", "3 Jahre 50.")])
    assert (text.replace(" .", "."), warnings) == (expected, [])


@pytest.mark.parametrize("option", ["min_new_tokens", "min_length"])
@pytest.mark.parametrize(("family", "fast"), [("marian", False), ("marian", True), ("cmlm", False)])
def test_a_retry_is_as_long_as_was_asked(stock, monkeypatch, family, fast, option):
    model, tokenizer = (parallel_model(family), word_tokenizer()) if family == "cmlm" else stock(family)
    lengths = []

    def looping(_, row, *source):
        lengths.append(len(row.tokens))
        return Hypothesis("rot rot rot")

    monkeypatch.setattr(Decoder, "_hypothesis", looping)
    translator = pipeline("translation", model=model, tokenizer=tokenizer, device="cpu", **LANGUAGES)
    translator("red dog", fast=fast, num_beams=1, **{option: 50})
    assert len(lengths) == 2
    assert min(lengths) >= 50


def test_a_faulty_exact_match_stays_and_is_a_warning(translate):
    assert translate("red %s", [("red %s", "rot")])[::2] == ("rot", ["the target of entry 1 lacks %s"])


def test_strict_fails_on_a_warning_but_not_on_a_note_and_still_writes(script, cli, model_folder, tmp_path):
    (tmp_path / "memory.tsv").write_text("\t".join(MEMORY[0]))
    (tmp_path / "in.po").write_text(
        EMPTY_PO.partition("\n\n")[0] + '\n\nmsgid "Copy the red file"\nmsgstr ""\n'
    )
    command = ["translate", tmp_path / "in.po", "--model", model_folder, "--memory", tmp_path / "memory.tsv"]
    script({COPY: -4, RIGHT: 8}, as_asked=COPY, contrasted=RIGHT)
    code, output, errors = cli(*command, "--strict")
    assert (code, "75%" in output, "Warning" in output) == (0, True, False)
    assert errors.endswith("Segments: 1, with 0 warnings and 1 note (difference followed 1).\n")

    script({COPY: -4, OWN: 9}, as_asked=COPY, contrasted=COPY, model_alone=OWN)
    code, output, errors = cli(*command, "--strict")
    assert (code, "75%" in output, OWN in output, DIFFERENCE in output) == (3, False, True, True)
    assert errors.endswith("with 1 warning (near match 1) and 0 notes.\n")
    assert cli(*command)[0] == 0
