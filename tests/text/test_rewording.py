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


def test_sentences_are_parts_that_need_no_warning():
    parts = InParts("many thanks. it works again. see you")
    assert (parts.parts, parts.flags) == (["many thanks.", "it works again.", "see you"], [])


def test_clauses_are_joined_into_one_sentence_with_a_warning():
    parts = InParts("Yes, if it rains all day, the games stop.")
    assert parts.parts == ["Yes, if it rains all day,", "the games stop."]
    assert parts.flags[0].is_warning
    assert (
        parts.join(["Wenn es regnet.", "Die Spiele enden."], ["für die"])
        == "Wenn es regnet, die Spiele enden."
    )
    assert parts.join(["Wenn es regnet,", "Spiele enden."], []) == "Wenn es regnet, Spiele enden."
