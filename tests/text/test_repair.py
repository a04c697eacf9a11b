import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from hf_nar.text.masking import Masked
from hf_nar.text.repair import Requirements

PLACEHOLDERS = [
    "%s",
    "%d",
    "%.2f",
    "%2$s",
    "%(name)s",
    "{name}",
    "{0}",
    "{{x}}",
    "https://example.org/a?b=1",
    "<br/>",
]
WORD = st.sampled_from(["red", "dog", "house", "17", "2.5"])
SOURCE = st.recursive(
    st.lists(WORD | st.sampled_from(PLACEHOLDERS), min_size=1, max_size=4).map(" ".join),
    lambda inner: (
        st.tuples(inner, st.sampled_from([" ", ", "]), inner).map("".join)
        | inner.map("<b>{}</b>".format)
        | inner.map('<a href="x 1">{}</a>'.format)
    ),
    max_leaves=4,
)


def repair(source, translation, symbols="", choose=lambda options: 0):
    text, flags = Requirements(Masked(source), "en", "de", symbols).repair(translation, choose)
    return text, [flag.message for flag in flags]


@given(SOURCE)
def test_markup_survives_a_round_trip(source):
    assert "<" not in Masked(source).text
    assert "{" not in Masked(source).text
    assert repair(source, Masked(source).text) == (source, [])


@given(SOURCE, st.randoms(use_true_random=False))
def test_markup_and_numbers_survive_a_model_that_drops_repeats_and_shuffles(source, rng):
    words = Masked(source).text.split()
    garbled = [word for word in [*words, "%x", "%99"] for _ in range(rng.choice([0, 1, 1, 2]))]
    rng.shuffle(garbled)
    translation, flags = repair(source, " ".join(garbled))

    def kept(text):
        return re.findall(
            "|".join(map(re.escape, [*PLACEHOLDERS, "<b>", "</b>", "</a>", "%x", "%99", "17", "2.5"])), text
        )

    assert Counter(kept(translation)) == Counter(kept(source))
    assert re.findall(r"%[sd.]", translation) == re.findall(r"%[sd.]", source)
    etree.fromstring(f"<root>{translation}</root>")
    assert flags or Counter(kept(Masked(source).unmask(" ".join(garbled)))) == Counter(kept(source))


@pytest.mark.parametrize(
    ("source", "translation"),
    [
        ("Take 2.5 mg", "2,5 mg nehmen"),
        ("See section 4.4", "Siehe Abschnitt 4.4"),
        ("1,000 or 12,345.5 units", "1.000 oder 12 345,5 Einheiten"),
        ("1 000 or 20000 units", "1000 oder 20.000 Einheiten"),
        ("At 10:30 on day 3", "Am Tag 3 um 10.30"),
        ("At -20 or 2-8 or 2 - 8", "Bei −20 oder 2 bis 8 oder 2 -8"),
        ("800 mg –1,400 mg", "800 mg bis 1400 mg"),
        ("From 2 °C to 8 °C", "2 °C -8 °C"),
        ("It costs $5, or 4 euros", "Es kostet 5 $ oder 4 €"),
        ("Save 20%off", "20 % sparen"),
        ("A 5% solution, 7% salt", "Eine 5%ige Lösung, 7%-Salzgehalt"),
        ("Copy %1$s to %2$s", "Nach %2$s kopiere %1$s"),
        ("git add <file>", "git add <Datei>"),
    ],
)
def test_a_faithful_translation_is_left_alone(source, translation):
    assert repair(source, translation) == (translation, [])


@pytest.mark.parametrize(
    ("source", "translation", "expected", "flag"),
    [
        ("Take 50 mg", "5 mg nehmen", "50 mg nehmen", "wrote the source's 50 in place of 5"),
        ("Take 2.5 mg", "25 mg nehmen", "2.5 mg nehmen", "in place of 25"),
        ("Take 2.5 mg", "0,5 mg nehmen", "2,5 mg nehmen", "in place of 0,5"),
        ("Take 1,500 mg", "5 mg nehmen", "1.500 mg nehmen", "in place of 5"),
        ("Store at -20 °C", "Bei 20 °C lagern", "Bei -20 °C lagern", "-20 in place of 20"),
        ("Store at 20 °C", "Bei -20 °C lagern", "Bei 20 °C lagern", "20 in place of -20"),
        ("Take 1.500 mg", "1.500 mg nehmen", "1,500 mg nehmen", "in place of 1.500"),
        ("Take 1,500 mg", "1,500 mg nehmen", "1.500 mg nehmen", "in place of 1,500"),
        ("It costs $50", "Es kostet €50", "Es kostet $50", "$ in place of €"),
        ("Take 5 g", "5 mg nehmen", "5 g nehmen", "g in place of mg"),
        ("Keep below 40 °F", "Unter 40 °C halten", "Unter 40 °F halten", "°F in place of °C"),
        ("If > 5", "Falls < 5", "Falls > 5", "> in place of <"),
        ("Take a tablet", "Eine 5 Tablette", "Eine Tablette", "removed 5"),
        ("File %s is gone", "Datei %d fehlt", "Datei %s fehlt", "in place of %d"),
        ("File %s is gone", "Datei % fehlt", "Datei %s fehlt", "in place of %"),
        ("File %.250s is gone", "Datei %,250s fehlt", "Datei %.250s fehlt", "in place of %,250s"),
        ("File is gone", "Datei %s fehlt", "Datei fehlt", "removed %s"),
        ("Cannot open {path}", "Kann nicht öffnen", "Kann nicht öffnen {path}", "put back {path}"),
        ("%s has %d", "%d hat %s", "%s hat %d", "placeholders back in the source's order"),
        (
            "A <b>red</b> dog",
            "Ein %2 roter %1 Hund",
            "Ein <b>roter</b> Hund",
            "tags back in the source's order",
        ),
        ("Take 5 µg daily", "Nimm 5 täglich", "Nimm 5 µg täglich", "put back µ"),
    ],
)
def test_a_fault_is_mended_and_flagged(source, translation, expected, flag):
    mended, flags = repair(source, translation, symbols="µ")
    assert mended == expected
    assert len(flags) == 1
    assert flag in flags[0]


def test_the_model_chooses_where_a_dropped_placeholder_goes():
    wanted = "Kann %s nicht öffnen"
    assert (
        repair("Cannot open %s", "Kann nicht öffnen", choose=lambda options: options.index(wanted))[0]
        == wanted
    )


def test_an_extra_number_stays_flagged_if_the_model_itself_wants_it():
    kept = repair(
        "Take a pair of tablets", "2 Tabletten", choose=lambda options: options.index("2 Tabletten")
    )
    assert kept == ("2 Tabletten", ["the number 2 is not in the source"])


def test_markup_that_the_memory_has_is_not_masked():
    assert Masked("Hello {name}", ["Goodbye {name}"]).text == "Hello {name}"
    assert Masked("Hello {name} %1", ["Goodbye {user}"]).text == "Hello %2 %1"


@pytest.mark.parametrize(
    ("source", "translation"),
    [
        ("5 mcg", "5 µg"),
        ("2 mL", "2 ml"),
        ("5 g", "5 Gramm"),
        ("5 grams", "5 g"),
        ("4 GB", "4 Go"),
        ("4 KB", "4 kB"),
    ],
)
def test_a_unit_may_be_spelt_in_another_way(source, translation):
    assert repair(source, translation) == (translation, [])


@pytest.mark.parametrize(
    ("source", "translation", "examples", "is_warning"),
    [
        ("Take 50 mg", "5 mg nehmen", ["5 mg einnehmen"], False),
        ("Take 50 mg", "5 mg nehmen", ["25 mg einnehmen"], True),
        ("File %s is gone", "Datei %d fehlt", [], False),
        ("12 Side effects", "Nebenwirkungen", [], False),
        ("Side effects in 12 cases", "Nebenwirkungen in Fällen", [], True),
    ],
)
def test_a_mend_that_is_nearly_always_right_is_only_a_note(source, translation, examples, is_warning):
    _, (flag,) = Requirements(Masked(source), "en", "de", "", examples).repair(translation, lambda _: 0)
    assert flag.is_warning == is_warning
