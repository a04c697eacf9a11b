import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_nar.text import markup
from hf_nar.text.code import SourceCode, find_code
from hf_nar.text.entries import Entry
from hf_nar.text.markup import find_markup
from hf_nar.text.masking import Masked
from hf_nar.text.repair import Requirements
from hf_nar.text.rewording import WithoutCode

MARKUP = [
    *["$name", "$user.name", "$(folder)", "$USER$", "${a:-b c}", "#{file}", ":field", "%SENDER%", "%count%"],
    *["[[name]]", "__name__", "<%= user.name %>", "<?= $a ?>", "{{{html}}}", "{n, number, currency}"],
    *["{% if a > 1 %}", "{# note #}", "<% end %>", "{{#each rows}}"],
    *[
        "`make all`",
        "``a `b` c``",
        ":ref:`guide`",
        "<code>rm old</code>",
        '<b translate="no">Red <i>dog</i></b>',
    ],
    *['<span class="big notranslate">Red dog</span>', "👩🏽\u200d💻", "🇨🇦", "❤️", "1️⃣", "🏳️\u200d🌈", "😍"],
]
CODE = [
    *[
        "--dry-run",
        "-q",
        "/etc/app.conf",
        "~/.config/app",
        r"C:\Program Files\App\a.exe",
        "src/main.py",
        "a.zip",
    ],
    *[
        ".gitignore",
        "example.org/help",
        "max_count",
        "getUserName",
        "reload()",
        "@anna",
        "#sale",
        "$1",
        "9f8a7b6",
    ],
]


def texts_of(*parts):
    sequences = st.lists(st.tuples(st.sampled_from(parts), st.sampled_from([" ", ", ", ". "])), min_size=1)
    return sequences.map(lambda pairs: "".join(map("".join, pairs)).strip())


@pytest.mark.parametrize("markup", MARKUP)
def test_the_model_never_reads_markup(markup):
    assert Masked(f"Red {markup}, dog").text == "Red %1, dog"


@pytest.mark.parametrize("code", CODE)
def test_code_is_found_whole(code):
    assert [span.text for span in find_code(f"Use ({code}) or {code}.")] == [code, code]


@pytest.mark.parametrize(
    "text",
    [
        "It costs $5, US$7 or $1 million at 10:30",
        "Note: Lehrer:innen and/or 5 mg /day, e.g. on an iPhone -- or not",
        "Neither `a' nor `b' is <file_name>",
        "COVID-19 and 20%off or 5% more, 100%",
    ],
)
def test_language_is_neither_markup_nor_code(text):
    assert find_markup(text) + find_code(text) == []


def test_a_conversion_in_code_stays_in_sight():
    assert [span.text for span in find_markup("Run `rm %s` at %H%M")] == ["%s", "%H", "%M"]


@given(texts_of(*MARKUP, *CODE, "red", "dog", "%s", "17"))
def test_masking_and_restoring_gives_the_text_back(source):
    masked = Masked(source)
    without_code = WithoutCode(masked.text)
    copied = without_code.restore(without_code.parts[0])
    assert not find_code(without_code.parts[0])
    assert SourceCode(masked.text).restore(copied) == (masked.text, [])
    assert Requirements(masked, "en", "de").repair(copied, lambda _: 0) == (source, [])


def test_a_template_s_statements_keep_their_order():
    requirements = Requirements(Masked("A {% if a %}red{% endif %} dog"), "en", "de")
    assert requirements.repair("Ein %2 roter %1 Hund", lambda _: 0)[0].split("roter")[0] == "Ein {% if a %}"


def test_backticks_for_quotes_are_left_alone():
    assert Requirements(Masked("Use 'ls'"), "en", "de").repair("Nimm `ls`", lambda _: 0) == ("Nimm `ls`", [])


@pytest.mark.parametrize(
    ("written", "restored", "kinds"),
    [
        ("Die --all-Option, a_b-Wert", "Die --all-Option, a_b-Wert", []),
        ("Nimm --alle und a_b", "Nimm --all und a_b", ["mended"]),
        ("Nimm --all und AB", "Nimm --all und AB", ["code"]),
    ],
)
def test_code_is_kept_letter_for_letter(written, restored, kinds):
    text, flags = SourceCode("Use --all and a_b").restore(written)
    assert (text, [flag.kind for flag in flags]) == (restored, kinds)


def test_a_name_that_the_memory_translates_may_be_translated():
    assert SourceCode("Give FILE_NAME", [Entry("1", "Take FILE_NAME", "Nimm DATEINAME")]).spans == []


@given(
    st.lists(st.sampled_from([*MARKUP, "www.a.de", "☀️", "✂🏽", "1⃣", "a@b.de"]) | st.characters(), max_size=4)
)
def test_no_markup_lacks_a_sign_of_it(parts):
    for found in markup._MARKUP.finditer("".join(parts)):
        assert markup._SIGN_OF_MARKUP.search(found.string, found.start())
