import codecs

import lxml.html
import pytest
from hypothesis import given

from tests.formats.prose.stand_ins import filled, hostile_text, opened, squeezed, translated

PAGE = """<!DOCTYPE html>
<HTML LANG={lang}>
<head>
  <meta charset="utf-8"><meta name="description" content="{0}"><meta name="author" content="acme">
  <title>{0}</title><link rel=stylesheet title="dark" href="a.css">
  <style>p > b {{ color: red }}</style><script>if (a < b) say("<p>hi</p>")</script>
</head>
<!-- a comment -->
<p class = 'x'>
  {0} <a href="?a=1&b=2" title='{0}'>{0}</a> <code>keep</code> &amp; {0}
<p translate=no>keep <img alt="keep"> <span translate="yes">{0}</span>
<p>{0} <img src=a.png alt="{0}"> <q lang="fr">garder <i lang="{lang}">{0}</i></q>
<ul><li class="notranslate">keep<li>{0}</ul>
<pre>keep
  this</pre>
<textarea placeholder="{0}"><img alt="keep"></textarea>
<input type=submit value="{0}"><input type=submit name=act value="keep"><input value="keep">
{{% if a > b %}}{0} {{{{ user["name"] }}}} {0}{{% else %}}<a href="{{% url "x" %}}">{0}</a>{{% endif %}}
{{% assign keep = '</h' | split: "{{{{" %}}{{# it's kept #}}{0}'
{{% highlight c %}}keep

{{{{ keep }}}} keep{{% endhighlight %}}
</HTML>
"""
ENGLISH, SHOUTED = PAGE.format("text", lang="en"), PAGE.format("TEXT", lang="de")


def test_only_text_and_language_change():
    document = opened(".html", ENGLISH, src=None)
    assert document.src_lang == "en"
    assert filled(document).decode() == filled(document).decode() == SHOUTED


def test_a_byte_order_mark_and_line_ends_are_kept():
    def saved(text):
        return codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()

    assert filled(opened(".HTM", saved(ENGLISH))) == saved(SHOUTED)


@pytest.mark.parametrize(
    ("start", "written"),
    [
        ("<html><meta charset=UTF-8>", "Grün"),
        ("", "Grün"),
        ("<html>", "Gr&#252;n"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=iso-8859-1">', "Gr&#252;n"),
    ],
)
def test_a_page_that_does_not_declare_utf_8_stays_ascii(start, written):
    assert translated(".html", f"{start}<p>Green", "Grün") == f"{start}<p>{written}"


def test_wrapped_lines_are_one_segment():
    assert opened(".html", "<p>One\n    long&nbsp;sen&shy;tence</> &lt;3").sources == [
        "One long\xa0sentence <3"
    ]


@given(hostile_text)
def test_a_translation_stays_text(text):
    page = "<div title=a><p title='a'>a</p><img alt=\"a\"></div>"
    root = lxml.html.fromstring(translated(".html", page, text))
    assert [element.tag for element in root.iter()] == ["div", "p", "img"]
    for value in (root.get("title"), root[0].get("title"), root[0].text, root[1].get("alt")):
        assert value.split() == text.split()
    assert squeezed(root.text_content()) == squeezed(text)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<p>Caf\xe9", "Line 1 is not UTF-8"),
        ("<p>a\n<!-- b", "Line 2 has a tag, a comment or a script"),
        ("<p>a\n<a href='b>c", "Line 2 has a tag"),
        ("<p>a\n\n<script>b", "Line 3 has a tag"),
        ("<p>a<![b[ c", "Line 1 has a tag"),
        ("<div>" * 257, "limit of 256"),
    ],
)
def test_refusals(content, message):
    with pytest.raises(ValueError, match=message):
        opened(".html", content)


def test_optional_end_tags_do_not_count_as_nesting():
    assert len(opened(".html", "<table>" + "<tr><td><p>a<td><font>b" * 300).sources) == 600
