import codecs
import tomllib

import lxml.html
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.formats.prose.stand_ins import filled, hostile_text, opened, squeezed, translated

PAGE = """---
title: {0}  # a comment
description: '{0}'
summary: false
tags: [keep, {{title: keep}}]
lang: {lang}
---
{0}
====

## {0} `keep` {{#keep}}

> [!NOTE]
> é {0} **{0}** _{0}_ ~~{0}~~ [{0}](keep "{0}") [{0}][keep] <https://keep.org> $keep$[^keep]\\
> {1} https://keep.org/a_b_~c :keep: <kbd>keep</kbd> <b title="{0}">{0}</b> {{{{ keep_ }}}}

1. [ ] {0}
   * [![{0}](keep.png)]({{{{ site.url }}}}/keep)

         keep

```keep
keep
```

| {0} | {0} &#124; {0} |
|:--|--:|
| `keep` | |

- <p align="center">
    {0} <img alt="{0}">
  </p>

<div translate="no">

keep *this*

</div>

<!-- keep -->
:::keep
{0}
:::

[keep]: http://keep.org
[^keep]: {0}
"""
ENGLISH = PAGE.format("text", "Text", lang="en")
SHOUTED = PAGE.format("TEXT", "TEXT", lang="de").replace("é", "É")


def rendered(markdown):
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)
    return lxml.html.fragment_fromstring(html, create_parent="div")


def test_only_text_and_language_change():
    assert translated(".md", ENGLISH) == SHOUTED


def test_a_byte_order_mark_and_line_ends_are_kept():
    def saved(text):
        return codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()

    assert filled(opened(".md", saved(ENGLISH))) == saved(translated(".md", ENGLISH))


def test_a_wrapped_paragraph_is_one_segment():
    page = "> - One *long\n>   wrapped* sentence \n> with \\*stars\\* &amp; <a\n>   href=x>more</a>.\n"
    assert opened(".md", page).sources == ["One <g1>long wrapped</g1> sentence with *stars* & <g2>more</g2>."]
    assert (
        translated(".md", page)
        == "> - ONE *LONG WRAPPED* SENTENCE WITH \\*STARS\\* & <a\n>   href=x>MORE</a>.\n"
    )


def test_links_keep_their_labels():
    definitions = "\n\n[guide]: a\n[`code`]: b\n"
    assert (
        translated(".md", "See [guide], [guide][], ![guide] and [`code`]." + definitions)
        == "SEE [GUIDE][guide], [GUIDE][guide], ![GUIDE][guide] AND [`code`]." + definitions
    )


@pytest.mark.parametrize(
    ("translation", "written"),
    [
        ("Die <g1>Datei</g1> da", "Die _Datei_ da"),
        ("Der <g1>Datei</g1>name", "Der <em>Datei</em>name"),
        ("这<g1>“文件”</g1>是", "这<em>“文件”</em>是"),
    ],
)
def test_emphasis_survives_any_neighbours(translation, written):
    assert translated(".md", "The _file_ name", translation) == written


@given(hostile_text)
def test_a_translation_stays_text(text):
    page = '# a\n\na\n---\n\n> - a\n\n|a|\n|-|\n\n**a**\n\n[a](b "a")\n\n<div>\na\n</div>\n\na  \nA\n'
    before, after = rendered(page), rendered(translated(".md", page, text))
    assert [element.tag for element in after.iter()] == [element.tag for element in before.iter()]
    assert squeezed(after.text_content()) == squeezed(text) * 9
    assert after.find(".//a").get("title").split() == text.split()


@given(st.permutations(range(6)), st.lists(hostile_text | st.just(""), min_size=7, max_size=7), hostile_text)
def test_markup_survives_any_order(order, gaps, inside):
    page = "> a **b** c _d_ [e] `f` `f` g  \n> h\n\n[e]: x"
    elements = [f"<g{n}>{inside}</g{n}>" for n in (1, 2, 3)] + ["<g4/>", "<g5/>", "<g6/>"]
    meant = [inside] * 3 + ["f", "f", ""]
    translation = gaps[6] + "".join(elements[place] + gaps[place] for place in order)
    after = rendered(translated(".md", page, translation))
    tags = ["strong", "em", "a", "code", "code", "br"]
    assert [element.tag for element in after.find("blockquote/p")] == [tags[place] for place in order]
    assert squeezed(after.text_content()) == squeezed(gaps[6] + "".join(meant[p] + gaps[p] for p in order))


@given(hostile_text, st.sampled_from(["a", "'a'", '"a"', ">-\n  a\n  b", "a\n  b"]))
def test_front_matter_stays_text(text, value):
    written = translated(".md", f"---\ntitle: {value}\nid: a\n---\n", text)
    assert yaml.safe_load(written[4:-4]) == {"title": text.strip(), "id": "a"}
    written = translated(".md", "+++\ntitle = 'a'\n[menu]\ntitle = 'a'\n+++\n", text)
    assert tomllib.loads(written[4:-4]) == {"title": text.strip(), "menu": {"title": "a"}}


def test_a_rule_at_the_top_is_no_front_matter():
    assert translated(".md", "---\nHeading\n---\n") == "---\nHEADING\n---\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a".encode("utf-16-le"), "not UTF-8"),
        ("---\nid: 1\ntitle: a: b\n---\n", "front matter cannot be read.* line 3"),
        ("+++\ntitle = a\n+++\n", "front matter cannot be read.*line 2"),
        ("---\na: " + "[" * 300 + "]" * 300 + "\n---\n", "limit of 256"),
        (">" * 300 + " a", "limit of 256"),
        ("![" * 300 + "a" + "](b)" * 300, "limit of 256"),
    ],
)
def test_refusals(content, message):
    with pytest.raises(ValueError, match=message):
        opened(".md", content)
