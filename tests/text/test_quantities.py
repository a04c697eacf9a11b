import datetime

import pytest
from babel import dates, numbers, units
from hypothesis import given
from hypothesis import strategies as st

from hf_nar.text.masking import Masked
from hf_nar.text.numbers import locale_of
from hf_nar.text.repair import Requirements

LOCALES = st.sampled_from(
    ["de", "de-CH", "fr", "es", "es-MX", "pt", "ru", "pl", "hi", "ar-EG", "zh", "ja", "ko"]
)
SCRIPTS = st.sampled_from([0x30, 0x30, 0x660, 0x6F0, 0x966, 0xFF10])


def repair(source, translation, languages=("en", "de")):
    return Requirements(Masked(source), *languages).repair(translation, lambda _: 0)


def assert_left_alone(ours, theirs, language):
    assert repair(f"Red {ours} dog", f"Rot {theirs} Hund", ("en", language)) == (f"Rot {theirs} Hund", [])


@given(
    st.decimals(-(10**9), 10**9, places=2) | st.integers(-(10**12), 10**12), LOCALES, SCRIPTS, st.booleans()
)
def test_a_number_in_any_spelling_of_the_locale_is_left_alone(value, language, zero, is_grouped):
    written = numbers.format_decimal(
        value, locale=locale_of(language), group_separator=is_grouped, numbering_system="default"
    )
    written = written.translate({0x30 + digit: zero + digit for digit in range(10)})
    assert_left_alone(numbers.format_decimal(value, locale="en"), written, language)


@given(st.integers(1, 999), st.integers(3, 11), LOCALES, st.sampled_from(["short", "long"]), st.booleans())
def test_a_large_amount_in_the_locale_s_own_steps_is_left_alone(digits, power, language, style, has_word):
    def compact(locale, style):
        return numbers.format_compact_decimal(value, format_type=style, locale=locale, fraction_digits=2)

    value = digits * 10**power
    ours = compact("en", "long") if has_word else f"{value:,}"
    assert_left_alone(ours, compact(locale_of(language), style), language)


@given(st.times(), LOCALES, st.sampled_from(["h:mm a", "HH:mm"]), st.sampled_from(["short", "H:mm", "HH.mm"]))
def test_a_time_on_the_locale_s_clock_is_left_alone(time, language, ours, theirs):
    written = dates.format_time(time, theirs, locale=locale_of(language))
    assert_left_alone(dates.format_time(time, ours, locale="en"), written, language)


STYLES = st.sampled_from(["short", "medium", "long"])


@given(
    st.dates(datetime.date(1950, 1, 1), datetime.date(2049, 1, 1)),
    LOCALES,
    STYLES | st.just("y-MM-dd"),
    STYLES,
)
def test_a_date_in_the_locale_s_order_is_left_alone(date, language, ours, theirs):
    written = dates.format_date(date, theirs, locale_of(language))
    assert_left_alone(dates.format_date(date, ours, "en"), written, language)


@given(st.integers(3, 5000), LOCALES, st.sampled_from(["mile", "foot", "kilogram", "milliliter"]), st.data())
def test_a_measure_in_words_or_symbols_is_left_alone(value, language, unit, data):
    ours, theirs = (
        units.format_unit(value, unit, data.draw(st.sampled_from(["short", "long"])), locale=locale)
        for locale in ("en", locale_of(language))
    )
    assert_left_alone(ours, theirs, language)


@pytest.mark.parametrize(
    ("source", "translation", "languages"),
    [
        ("The shop closes at 6 pm.", "Der Laden schließt um 18 Uhr.", "en de"),
        ("At 6 p.m. sharp", "Um 6 Uhr abends", "en de"),
        ("From 9 am to 5 pm", "Von 9 bis 17:00 Uhr", "en de"),
        ("From 6 to 8 pm", "Von 18 bis 20 Uhr", "en de"),
        ("From 6 am to 6 pm", "Von 6 bis 18 Uhr", "en de"),
        ("At 12 am", "Um Mitternacht", "en de"),
        ("At 6 in the evening", "Um 18 Uhr", "en de"),
        ("At 7:30 PM", "À 19 h 30", "en fr"),
        ("At 7:30 PM", "晚上7点半", "en zh"),
        ("Um 18 Uhr", "At 6 p.m.", "de en"),
        ("Es sind 12 am Tisch", "There are 12 at the table", "de en"),
        ("It cost 5,000,000", "花了500万", "en zh"),
        ("It cost 120 million", "1億2000万かかった", "en ja"),
        ("5 to 10 million", "500万至1000万", "en zh"),
        ("有500万人", "There are 5 million people", "zh en"),
        ("1.5 billion or $5m", "1,5 Mrd. oder 5 Millionen $", "en de"),
        ("With 2 billion", "Mit 2 Milliarden", "en de"),
        ("5 miles at 40 °F", "8 km bei 4 °C", "en de"),
        ("5-10 miles", "8 bis 16 Kilometern", "en de"),
        ("Take 1,000 mg", "1 g nehmen", "en de"),
        ("It costs 5 pounds", "Es kostet 5 £", "en de"),
        ("It costs £5", "Es kostet 5 Pfund", "en de"),
        ("Take 2 tablets 3 times", "Dreimal zwei Tabletten nehmen", "en de"),
        ("Take two tablets twice", "2 Tabletten 2-mal nehmen", "en de"),
        ("Take 1 tablet", "Eine Tablette nehmen", "en de"),
        ("At 4:00 p.m.", "Um sechzehn Uhr", "en de"),
        ("It is 93 million miles", "Es sind 150 Millionen Kilometer", "en de"),
        ("The 3rd try", "Der dritte Versuch", "en de"),
    ],
)
def test_a_right_value_is_left_alone(source, translation, languages):
    assert repair(source, translation, languages.split()) == (translation, [])


@pytest.mark.parametrize(
    ("source", "translation", "language", "mended", "is_warning"),
    [
        ("At 6 pm", "Um 6 Uhr", "de", "Um 18 Uhr", False),
        ("At 12:15 am", "Um 12:15 Uhr", "de", "Um 0:15 Uhr", False),
        ("At 6 am", "Um 18 Uhr", "de", "Um 6 Uhr", False),
        ("At 6 pm", "Um 17 Uhr", "de", "Um 18 Uhr", True),
        ("From 6 to 8 pm", "Von 6 bis 8 Uhr", "de", "Von 18 bis 20 Uhr", False),
        ("From 9 to 5 pm", "Von 9 bis 5 Uhr", "de", "Von 9 bis 17 Uhr", False),
        ("6 people at 6 pm", "Um 6 Uhr 6 Leute", "de", "Um 18 Uhr 6 Leute", True),
        ("Take 2 in the evening", "Abends 14 nehmen", "de", "Abends 2 nehmen", True),
        ("It cost 5,000,000", "花了50万", "zh", "花了500万", True),
        ("It cost 5 million", "花了5万", "zh", "花了500万", True),
        ("9" * 40, "5万", "zh", "9" * 40 + "万", True),
        ("4 billion", "4 Billionen", "de", "4 Milliarden", True),
        ("It is 10 feet high", "Es ist 10 Meter hoch", "de", "Es ist 10 Fuß hoch", True),
        ("Take 5 grams", "5 mg nehmen", "de", "5 Gramm nehmen", True),
        ("It costs £30", "Es kostet 30 Euro", "de", "Es kostet 30 £", True),
        ("Take 2 tablets twice", "Zweimal Tabletten nehmen", "de", "Zweimal 2 Tabletten nehmen", True),
    ],
)
def test_a_wrong_value_is_mended(source, translation, language, mended, is_warning):
    text, flags = repair(source, translation, ("en", language))
    assert (text, any(flag.is_warning for flag in flags)) == (mended, is_warning)
    assert flags
