import pytest

from hf_nar.text.rewording import AsSentence, InParts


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
