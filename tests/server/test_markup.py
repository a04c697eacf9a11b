import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_nar.pipeline.translation import Translation
from hf_nar.server.markup import html, trados, weblate, xml
from hf_nar.server.markup.xml import TagOptions


def finished(prepared, *texts):
    return prepared.finish([Translation(text) for text in texts or prepared.sources])


@pytest.mark.parametrize(
    ("text", "options", "sources"),
    [
        ('Open <x id="5"></x> &amp; <x id="12"></x>', {"ignored": ["x"]}, ["Open {0} & {1}"]),
        ("Keep {0} and <k>this <k>nested</k> too</k>.", {"ignored": ["k"]}, ["Keep {0} and {1}."]),
        ("Press <b a='1>'>Save</b> <!-- a > b --> &product;", {}, None),
        ("Type &lt;b&gt; for <b>bold</b>", {}, ["Type <b> for {0}bold</b>"]),
        ("<?xml version='1.0'?><d>\n<t>One</t>\n<p>Two <i>b</i></p></d>", {}, ["One", "Two <i>b</i>"]),
        ("<p><a>One</a> <a>two</a></p>", {"non_splitting": ["a"]}, ["<a>One</a> <a>two</a>"]),
        ("<a>One</a> <a>two</a>", {"detects_outline": False}, ["<a>One</a> <a>two</a>"]),
        ("One<br/>Two <b>c</b>", {"splitting": ["br"]}, ["One", "Two <b>c</b>"]),
        ('<x id="0"></x> <![CDATA[a < b]]>', {"ignored": ["x"]}, []),
        ("&amp;lt; stays <lone> &amp;amp;", {}, ["&lt; stays {0} &amp;"]),
    ],
)
def test_xml_becomes_segments_and_comes_back_byte_for_byte(text, options, sources):
    prepared = xml.prepare(text, TagOptions(**options))
    assert sources is None or prepared.sources == sources
    assert finished(prepared) == text


def test_what_a_translation_adds_to_xml_stays_text():
    prepared = xml.prepare("It&#x27;s <b>on</b>", TagOptions())
    assert prepared.sources == ["It's <b>on</b>"]
    assert finished(prepared, "<b>an</b> & <script> {7}") == "<b>an</b> &amp; &lt;script&gt; {7}"


PARTS = ["a", " ", "<b>", "</b>", "<x>", "</x>", "<y/>", "&amp;", "&lt;", "&gt;", "{0}", "&z;", "<!--c-->"]


@given(st.lists(st.sampled_from(PARTS)).map("".join))
def test_any_xml_comes_back_as_it_was(text):
    assert finished(xml.prepare(text, TagOptions(["x"]))) == text


def test_html_is_read_as_a_page_is():
    text = '<p title="red">a &amp; <k>b</k></p><p translate="no">c</p><script>d</script>'
    prepared = html.prepare(text, ("en", "de"), ["k"])
    assert prepared.sources == ["red", "a & {0}"]
    assert finished(prepared, "rot", "{0} < x") == text.replace("red", "rot").replace(
        "a &amp; <k>b</k>", "<k>b</k> &lt; x"
    )


def test_the_placeholders_of_weblate_are_numbered_in_order_on_both_sides():
    prepared = weblate.prepare("[X0X] of {0} in [X14X]")
    assert prepared.sources == ["{1} of {0} in {2}"]
    assert finished(prepared, "In {2}: {1} von {0}") == "In [X14X]: [X0X] von {0}"
    assert weblate.as_entry("[X0X] in [X7X]", "[X7X]: [X0X]")[1:3] == ("{0} in {1}", "{1}: {0}")


def test_the_words_of_trados_become_markup_and_come_back_as_whole_words():
    prepared = trados.prepare("Click  TAGPAIRSTART Save TAGPAIREND  for  PLACEHOLDER  PLACEHOLDER .")
    assert prepared.sources == ["Click <g1>Save</g1> for {0}{1}."]
    assert finished(prepared, "Für {0}{1} <g1>sichern</g1>.") == (
        "Für PLACEHOLDER PLACEHOLDER TAGPAIRSTART sichern TAGPAIREND."
    )
    assert finished(trados.prepare("a TAGPAIREND PLACEHOLDERS")) == "a TAGPAIREND PLACEHOLDERS"
