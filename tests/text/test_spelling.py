import pytest

from hf_nar.text.spelling import UNKNOWN, Speller, restore_compatibility_forms


def restore(translation, source, examples=()):
    def choose(options):
        return next(place for place, option in enumerate(options) if option.endswith(("öffnen", "änderung")))

    speller = Speller(
        source, examples, lambda character: character.isascii() != (character in "<{}äö"), choose
    )
    text, flags = speller.restore(translation.replace("?", UNKNOWN))
    return text, [flag.message for flag in flags]


@pytest.mark.parametrize(
    ("translation", "source", "examples", "expected"),
    [
        ("?ffnen und ?ndern", "Open and change", ["Ändern oder Öffnen"], "Öffnen und Ändern"),
        ("?b? vor ?a?", "{a} after {b}", [], "{b} vor {a}"),
        ("Nimm 5 ?g", "Take 5 µg", [], "Nimm 5 µg"),
        ("add ?Datei>", "add <file>", [], "add <Datei>"),
    ],
)
def test_unknowns_come_from_the_source_or_the_memory(translation, source, examples, expected):
    assert restore(translation, source, examples) == (expected, [])


def test_a_guess_or_a_loss_is_flagged():
    assert restore("?ffnen ?Datei>", "Open <file>") == (
        "Öffnen <Datei>",
        ["guessed the first letter of Öffnen"],
    )
    assert restore("Eine ?nderung", "A change") == ("Eine Änderung", ["guessed the first letter of Änderung"])
    assert restore("a ? b", "a b") == ("a b", ["left out a character that the model cannot spell"])


def test_what_the_tokenizer_normalises_comes_back():
    assert (
        restore_compatibility_forms("109 pro m2, 1090 AcmeTM...", "10⁹ per m², 1090 Acme™…")
        == "10⁹ pro m², 1090 Acme™…"
    )
    assert restore_compatibility_forms("Hello, you", "你好，你") == "Hello, you"
