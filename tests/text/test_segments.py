import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_nar.text import segments
from hf_nar.text.markup import find_markup

FRAGMENTS = [
    "Red",
    "dog",
    " ",
    " ",
    ". ",
    ", ",
    "\n",
    "\t",
    "%s",
    "<b>",
    "</b>",
    '<a title="A. B">',
    "{name}",
    "好。",
    "   ",
    "|",
    "{% if a %}",
    "👩🏽\u200d💻",
    "\ue000",
]


def translatable(text, language="en", limit=100, is_known=False):
    pieces = segments.cut(text, language, lambda piece: len(piece) <= limit, lambda _: is_known)
    return [piece.text for piece in pieces if piece.translatable]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('It works. "Does it?" Yes!', ["It works.", '"Does it?"', "Yes!"]),
        (
            "Dr. Smith met J. Doe, e.g. In Rome. See No. 5.",
            ["Dr. Smith met J. Doe, e.g. In Rome.", "See No. 5."],
        ),
        ("Stop • if ill. → Tell us. • Wait", ["Stop", "• if ill.", "→ Tell us.", "• Wait"]),
        ("It took approx. 5 minutes. 20 left.", ["It took approx. 5 minutes.", "20 left."]),
        ("1. Member States agree.", ["1. Member States agree."]),
        ("  first line\n\n\tsecond\tthird \n", ["first line", "second", "third"]),
        ("<p><b>All bold.</b></p>", ["All bold."]),
        ("<b>One.</b> <b>Two.</b>", ["One.", "Two."]),
        ("<b>Not</b> all <b>bold</b>", ["<b>Not</b> all <b>bold</b>"]),
        ("你好。再见！", ["你好。", "再见！"]),
        ("%s: 42 <br/> https://example.org", []),
        ("/etc/app.conf\n--all, -a\n:D\nx\n`red dog`", []),
        ("  -q, --quiet  say nothing\nstop    stop the job", ["say nothing", "stop the job"]),
        ("Name    Last change\nSize:  25 kB", ["Name", "Last change", "Size:", "25 kB"]),
        ("A slip  of the thumb.  Next.", ["A slip  of the thumb.", "Next."]),
        ("| Name | `a|b` or c |", ["Name", "`a|b` or c"]),
        ("## Title\n> - [x] Done\n.. note:: Old\n# of items", ["Title", "Done", "Old", "# of items"]),
        ("{% if a %}Sign out{% else %}Sign in{% endif %}", ["Sign out", "Sign in"]),
        ("It is {% if a %}on{% endif %}.", ["It is {% if a %}on{% endif %}."]),
        ("Great! 😍 I ❤️ it 👍🏿", ["Great!", "I ❤️ it"]),
    ],
)
def test_what_goes_to_the_model(text, expected):
    assert translatable(text) == expected


def test_a_line_that_the_memory_knows_stays_whole_if_it_fits():
    assert translatable("One two. Three.", is_known=True) == ["One two. Three."]
    assert translatable("One two. Three.", is_known=True, limit=10) == ["One two.", "Three."]


def test_a_long_sentence_is_cut_at_its_strongest_break():
    assert translatable("aa bb, cc; dd ee ff gg", limit=12) == ["aa bb, cc;", "dd ee ff gg"]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join), st.integers(6, 40))
def test_cutting_loses_nothing_and_splits_no_markup(text, limit):
    pieces = segments.cut(text, "en", lambda piece: len(piece) <= limit, lambda _: False)
    assert "".join(piece.text for piece in pieces) == text
    assert [span.text for piece in pieces for span in find_markup(piece.text)] == [
        span.text for span in find_markup(text)
    ]


def test_translations_of_unspaced_sentences_are_spaced():
    pieces = segments.cut("你好。再见。", "zh", lambda _: True, lambda _: False)
    assert segments.join(pieces, iter(["Hello.", "Bye."])) == "Hello. Bye."
    assert segments.join(pieces, iter(["はい。", "いいえ。"])) == "はい。いいえ。"


def test_columns_stay_where_they_were_if_there_is_room():
    pieces = segments.cut("Size    Date    Owner\nSum     Day", "en", lambda _: True, lambda _: False)
    written = iter(["Dateigröße", "Am", "Wer", "Summe", "Tag"])
    assert segments.join(pieces, written) == "Dateigröße  Am  Wer\nSumme   Tag"
