import pytest

from hf_nar.text.flags import Kind
from hf_nar.text.rewording import AsSentence, InParts, first_form, second_form


@pytest.mark.parametrize(
    ("text", "given", "written", "restored"),
    [
        ("room", "Room.", "Zimmer.", "Zimmer"),
        ("DO NOT OPEN %s!", "Do not open %s!", "%s nicht öffnen!", "%s NICHT ÖFFNEN!"),
        ("wait here.", "Wait here.", "Hier warten.", "Hier warten."),
    ],
)
def test_a_fragment_goes_as_a_sentence_and_comes_back_in_its_own_form(text, given, written, restored):
    assert AsSentence(text).parts == [given]
    assert AsSentence(text).restore(written) == restored


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("many thanks. it works again. see you", ["many thanks.", "it works again.", "see you"]),
        ("%s: if it rains; the games stop", ["%s: if it rains;", "the games stop"]),
        ("If it rains, the games (all of them) stop.", ["If it rains, the games (all of them) stop."]),
    ],
)
def test_only_what_can_stand_alone_is_a_part(text, parts):
    assert InParts(text).parts == parts


def test_clauses_are_joined_into_one_sentence():
    parts = InParts("it rains; the games stop.")
    assert parts.join(["Es regnet.", "Die Spiele enden."], ["für die"]) == "Es regnet; die Spiele enden."
    assert parts.join(["Es regnet;", "Spiele enden."], ["für die"]) == "Es regnet; Spiele enden."


@pytest.mark.parametrize(
    ("text", "closest", "first", "second"),
    [
        ("WARNING", "", "Warning.", "Warning"),
        ("NATO", "", "NATO", "NATO."),
        ("SAVE CHANGES", "Save changes", "Save changes", "Save changes."),
        ("DROP TABLE", "DROP INDEX", "DROP TABLE", "Drop table."),
        ("the bus is late.", "", "The bus is late.", "The bus is late"),
        ("How To Grow Tomatoes Fast", "", "How To Grow Tomatoes Fast", "How to grow tomatoes fast."),
    ],
)
def test_the_forms_in_which_a_piece_is_tried(text, closest, first, second):
    form = first_form(text, closest, bool(closest))
    assert form.parts == [first]
    assert second_form(text, form, {Kind.UNTRANSLATED}).parts == [second]
