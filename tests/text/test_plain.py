import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_nar.text.entries import Entry
from hf_nar.text.inflection import Inflection
from hf_nar.text.plain import Plain

ENGLISH = Inflection("en")


def plain(source, similar=(), language="en"):
    return Plain(source, ENGLISH, language, lambda _: similar)


@pytest.mark.parametrize(
    ("source", "read", "written", "restored"),
    [
        ("_Save", "Save", "Speichern", "_Speichern"),
        ("E&xit", "Exit", "Beenden", "&Beenden"),
        ("~Help", "Help", "Hilfe", "~Hilfe"),
        ("Show hi_dden rows", "Show hidden rows", "Zeige die Zeilen", "Zeige _die Zeilen"),
        ("_Open %s", "Open %s", "%s öffnen", "%s ö_ffnen"),
        ("_Input/output", "Input/output", "Ein-/Ausgabe", "E_in-/Ausgabe"),
        ("Every _5 minutes", "Every 5 minutes", "Alle 5 Minuten", "Alle _5 Minuten"),
        ("_Save as...", "Save as...", "另存为...", "另存为(_S)..."),
        ("_Save", "Save", "Сохранить", "_Сохранить"),
        ("保存(&S)", "保存", "Save", "&Save"),
        ("&Cut && paste", "Cut & paste", "Couper & coller", "&Couper && coller"),
        ("_Edit my_file", "Edit my_file", "my_file ändern", "my_fil_e ändern"),
        ("<u>O</u>pen it", "Open it", "Ouvrir", "<u>O</u>uvrir"),
        ("In\xadsur\u200bance by Al\xadlianz", "Insurance by Allianz", "Von Allianz", "Von Al\xadlianz"),
        ("A pass&shy;word", "A password", "Ein Passwort", "Ein Passwort"),
        ("A **red** _dog_", "A <m1>red</m1> <m2>dog</m2>", "<m2>Hund</m2>, <m1>rot</m1>", "_Hund_, **rot**"),
        ("See [it](a.md)", "See <m1>it</m1>", "<m1>Es</m1> sehen", "[Es](a.md) sehen"),
        ("See `it <a.html>`_", "See <m1>it</m1>", "<m1>Es</m1> sehen", "`Es <a.html>`_ sehen"),
        ("Turn the\r\nlamp off.", "Turn the lamp off.", "Mach die Lampe aus.", "Mach die\r\nLampe aus."),
        ("The pay-\nment is due.", "The payment is due.", "Zahlung fällig.", "Zahlung\nfällig."),
        ("Send it to\nAnna.\nBye", "Send it to Anna.\nBye", "An Anna.\nTschüss", "An\nAnna.\nTschüss"),
        ("Run the\n`a b` tool.", "Run the\n`a b` tool.", "Starte\n`a b`.", "Starte\n`a b`."),
        ("Now run the\n`a b` tool.", "Now run the `a b` tool.", "`a b` an", "`a b`\nan"),
    ],
)
def test_the_model_reads_plain_words_and_the_translation_gets_the_form_back(source, read, written, restored):
    assert plain(source).text == read
    assert plain(source).restore(written) == restored


@pytest.mark.parametrize(
    "source",
    [
        "AT&T and R&D",
        "Tom & Jerry",
        "Set user_name first",
        "pg_dump failed",
        "Call _exit() now",
        "Open ~/notes or ~anna/notes",
        "About ~5 mg",
        "Fish &amp; chips",
        "Use `_private` or __init__",
        "Match *.txt and *.c",
        "2*x*3 or a * b * c",
        "H<sub>2</sub>O",
        "می\u200cخواهم",
        "Last name\nPostal code\nPhone number",
        "red apples\nfresh bread\nwhole milk",
        "Things to buy\napples\nbread",
        "Sign in\nEnter your name.",
        "Connection has failed\nTry again.",
        "Dear Anna,\nthanks for the letter.",
        "Choose one of these\n- red\n- green.",
        "error: the disk is full\nhint: delete a file.",
        "  -e script, --expression=script\n      add the script to the commands.",
        "start  start the job\nstop   stop the job.",
    ],
)
def test_what_only_looks_like_it_is_left_alone(source):
    assert plain(source).text == source


@pytest.mark.parametrize(
    ("source", "written", "restored"),
    [
        ("_Save it", "Es spei_chern", "Es spei_chern"),
        ("&Save it", "Es spei_chern", "Es spei&chern"),
        ("Save it", "Es spei_chern", "Es speichern"),
        ("_Save it", "_Es spei_chern", "_Es speichern"),
        ("_Save it", "保存(_A)", "保存(_A)"),
        ("Save it", "保存(_A)", "保存"),
    ],
)
def test_an_entry_s_accelerator_stays_only_if_the_source_has_one(source, written, restored):
    assert plain(source).restore(written, [Entry("1", "S_ave", "")]) == restored


def test_marks_that_the_memory_has_stay_in_sight():
    assert plain("A **red** dog", ["A **red** cat"]).text == "A **red** dog"


def test_a_translation_keeps_the_margin_and_the_indent():
    source = "  -q, --quiet  do not print any of the messages that a job\n               has written"
    assert plain(source).restore("  -q, --quiet  " + "Wort " * 19 + "Ende").split("\n") == [
        "  -q, --quiet  " + " ".join(["Wort"] * 8),
        " " * 15 + " ".join(["Wort"] * 8),
        " " * 15 + "Wort Wort Wort Ende",
    ]


def test_unspaced_lines_are_joined_and_wrapped_without_spaces():
    lines = plain("请在离开房间之前把所有的\n灯都关掉。", language="zh")
    assert lines.text == "请在离开房间之前把所有的灯都关掉。"
    assert lines.restore("電気を消して。") == "電気を消\nして。"


WORDS = [
    "Red",
    "dog",
    "_Save",
    "E&xit",
    "in\xadsur\u200bance",
    "**big**",
    "_old_",
    "[a b](c.md)",
    "`x_y`",
    "%s",
]


@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=8).map(" ".join))
def test_a_line_survives_a_round_trip(source):
    assert plain(source).restore(plain(source).text) == source


@given(
    st.lists(st.sampled_from(["Red", "dog", "the", "end.", "\n", "\r\n", " ", "  ", "-", "%s"])).map(" ".join)
)
def test_wrapping_changes_only_white_space(source):
    assert plain(source).restore(plain(source).text).split() == source.split()
