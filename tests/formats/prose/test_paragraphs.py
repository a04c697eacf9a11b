import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_nar.formats.language_tags import language_tag
from hf_nar.formats.prose.sharing import share_out
from tests.formats.prose.stand_ins import opened, translated, warned

PAGE = '<p>Click <b>the red button</b> or read <a href="x">the guide</a> <img src="i"> first.</p>'


@pytest.mark.parametrize(
    ("page", "sources"),
    [
        (PAGE, ["Click <g1>the red button</g1> or read <g2>the guide</g2> <g3/> first."]),
        ("<a><b> Whole </b></a>", ["Whole"]),
        ("<a>Home</a> | <a>About</a>", ["Home", "About"]),
        ("<i class=icon></i> Save <img>", ["Save"]),
        ("<a><code>x</code></a> is<b> big </b>now", ["<g1/> is <g2>big</g2> now"]),
        ("Acme Ltd<br>High Street", ["Acme Ltd", "High Street"]),
        ("Build fast<br>web sites", ["Build fast<g1/>web sites"]),
        ("Type &lt;g1&gt; <b>here</b>", ["Type <g1> <gg1>here</gg1>"]),
        ("<p>12.5 %</p><p> </p>", []),
    ],
)
def test_segments(page, sources):
    assert opened(".html", page).sources == sources


def test_tags_follow_their_words():
    assert (
        translated(".html", PAGE, "Erst <g3/> <g2> die Hilfe </g2>, dann <g1>Rot</g1>.")
        == '<p>Erst <img src="i"> <a href="x">die Hilfe</a> , dann <b>Rot</b>.</p>'
    )


@pytest.mark.parametrize(
    "translation",
    [
        "Drücke den roten Knopf oder lies die Hilfe zuerst.",
        "Drücke <g1>den roten <g2>Knopf</g1> oder lies die Hilfe</g2> <g3/> zuerst.",
        "Drücke </g1>den roten Knopf<g1> oder lies <g2>die Hilfe</g2> <g3/> zuerst.",
        "Drücke <g1></g1>den roten Knopf oder lies <g2>die Hilfe</g2> <g3/> zuerst.",
        "Drücke <g1>den roten Knopf</g1> oder lies <g2>die Hilfe</g2> <g3/><g3/><g9> zuerst.",
    ],
)
def test_broken_tags_lose_neither_text_nor_markup(translation):
    assert (
        translated(".html", PAGE, translation)
        == '<p>Drücke <b>den roten Knopf</b> oder lies <a href="x">die Hilfe</a> <img src="i"> zuerst.</p>'
    )
    assert "guessed where the formatting goes" in warned(".html", PAGE, translation)[0]


def test_text_that_looks_like_a_closing_tag_is_text():
    assert translated(".html", "End <b>&lt;/p&gt; tag</b> now") == "END <b>&lt;/P&gt; TAG</b> NOW"


def test_an_empty_translation_keeps_the_source():
    assert translated(".html", PAGE, " <g3/>") == PAGE
    assert "its translation is empty" in warned(".html", PAGE, " <g3/>")[0]


@pytest.mark.parametrize(
    ("text", "weights", "shares"),
    [
        ("aa bb cc dd", [1, 1], ["aa bb ", "cc dd"]),
        (
            "Wenn es regnet, bleiben wir alle zu Hause",
            [1, 1],
            ["Wenn es regnet, ", "bleiben wir alle zu Hause"],
        ),
        ("aa bb cc", [100, 1, 1], ["aa ", "bb ", "cc"]),
        ("aa", [1, 0, 1], ["aa", "", ""]),
        ("如果下雨，我们就待在家里。", [1, 1], ["如果下雨，", "我们就待在家里。"]),
    ],
)
def test_sharing(text, weights, shares):
    assert [text[share] for share in share_out(text, weights)] == shares


@given(st.text("ab ,.字", max_size=60), st.lists(st.integers(0, 50), min_size=1, max_size=8).filter(any))
def test_shares_add_up(text, weights):
    assert "".join(text[share] for share in share_out(text, weights)) == text


@pytest.mark.parametrize(
    ("label", "tag"), [("pt_br", "pt-BR"), ("deu_Latn", "de"), ("German", "de"), ("zho_Hant", "zh-Hant")]
)
def test_language_tags(label, tag):
    assert language_tag(label) == tag
