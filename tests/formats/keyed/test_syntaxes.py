import json
import re

import javaproperties
import pytest
import yaml
from fluent.syntax import ast, parse
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from tests.formats.keyed.conftest import shout

# Where "dog" is not text, it is written "dgo" here and turned round below.
SAMPLES = {
    "a.json": r"""{ "$schema": "dgo",
	"dgo" : {"a":"Red \"dog\"\n", "n": 1.0e3, "no": null},
	"list": ["cat", "{{dgo}} $t(dgo.key) dog", "dog |||| cats", {"id": "dgo", "a": "dog"}]
}""",
    "messages.json": '{"a": {"message": "dog $dgo$", "description": "dgo", "placeholders": {"x": "dgo"}}}\n',
    "a.arb": """{
  "a": "Red's '{dgo}' {dgo, select, dgo{dog} other{{n, plural, =1{cat} other{{n} cats}}}}",
  "@a": {"description": "dgo"}
}
""",
    "a.yml": """# dgo
---
dgo: &dgo
  plain: Red dog  # dgo
  single: 'dog''s'
  double: "🐕 dog\\t%<dgo>s"
  flow: [dog, {dgo: cat}, ~, 3]
  symbol: :dgo
  tagged: !!str &b dog
  literal: |+  # dgo
    dog
      cat

  folded: >-
    dog

    cat
  other: !dgo dgo
again:
  <<: *dgo
  list:
  - dog
""",
    "a.xml": r"""<?xml version='1.0' encoding='utf-8'?>
<!DOCTYPE resources [<!ENTITY dgo "dgo">]>
<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2"><!-- <string>dgo</string> -->
  <string name='dgo' >
    Red\'s dog &amp; \"cat\"\n
  </string>
  <string name="b" translatable="false">dgo</string>
  <string name="c">@string/dgo</string>
  <string name="d"><a href="dgo>">dog <b>cat</b></a> <xliff:g id="n">dgo %d</xliff:g> &dgo;<br /></string>
  <string name="e"><![CDATA[<i>dog</i> & cat]]></string>
  <string name="f">" dog  cat"</string>
  <string-array name="g"><item>dog</item><item/></string-array>
  <color name="h">dgo</color>
  <item type="string" name="i">dog</item><item type="id" name="j">dgo</item>
</resources>
""",
    "a.strings": r"""/* "dgo" = "dgo"; */
"dgo \"" /* dgo */ = "Red \"dog\"\n%#@dgo@" ; // dgo

dgo="cat";
""",
    "a.properties": r"""# dgo \
! dgo
  dgo\ \=key : Red dog\n\u00e4
dgo	cat's
b=dog''s {0,number,#} '{'dgo {0,choice,0#dog|1<{0} cats}
empty
""".replace("'{'dgo", "'{dgo}'"),
    "a.ftl": """### dgo

# dgo
-dgo = dog
    .gender = dgo
dgo = [Red] { -dgo } {$dgo} { NUMBER($dgo, style: "dgo") }
  cat
    .title =
        dog

        cat
    .accesskey = dgo
c = {{ $dgo ->
 *[dgo] dog
}}
b = dog { $dgo ->
    [dgo] dog { $n ->
        [one] cat
       *[other] { $n } cats
    }
   *[other] cat
}
""",
}


def sample(name):
    return SAMPLES[name].replace("dgo", "dog"), shout(SAMPLES[name]).replace("dgo", "dog")


def keeping_markup(text):
    pieces = re.split(r"(\{+\w+\}+|</?\w+>)", text)
    return "".join(piece if place % 2 else shout(piece) for place, piece in enumerate(pieces))


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize(
    ("mark", "encoding", "newline"),
    [("", "utf-8", "\n"), ("\ufeff", "utf-8", "\r\n"), ("\ufeff", "utf-16-le", "\n")],
)
def test_all_the_text_changes_and_nothing_else_does(translated, name, mark, encoding, newline):
    source, expected = ((mark + text).replace("\n", newline).encode(encoding) for text in sample(name))
    assert translated(name, source, keeping_markup).decode(encoding) == expected.decode(encoding)


def android_text(output):
    """What aapt makes of a string."""
    text, is_quoted = "", False
    raw = "".join(etree.fromstring(output)[0].itertext()).strip()
    assert not raw.startswith(("@", "?"))
    for token in re.findall(r"\\u....|\\.|\s+|.", raw):
        assert token != "'"
        if token == '"':
            is_quoted = not is_quoted
        elif token[0] == "\\":
            text += (
                chr(int(token[2:], 16)) if token[1] == "u" else {"n": "\n", "t": "\t"}.get(token[1], token[1])
            )
        else:
            text += " " if token.isspace() and not is_quoted else token
    return text


def fluent_text(output):
    message, _ = parse(output).body
    pattern = message.value
    if isinstance(select := getattr(pattern.elements[0], "expression", None), ast.SelectExpression):
        pattern = select.variants[0].value
    return "".join(
        part.value if isinstance(part, ast.TextElement) else part.expression.parse()["value"]
        for part in pattern.elements
    )


def yaml_text(output):
    loaded = yaml.safe_load(output)
    assert list(loaded) == ["a", "z"]
    return loaded["a"]


def strings_text(output):
    return json.loads(output.removeprefix("a = ").removesuffix(";").replace("\\U00", "\\u00"))


TEXTS = st.lists(
    st.sampled_from([*"\"'<>&\\\n\r\t {}[]*.#:=,@?!|-ä🐕\x1b\x85\u2028", "]]>", "no", "1", "x", "\n\n"]),
    min_size=1,
).map("".join)
RESOURCES = '<resources><string name="a">{}</string></resources>'


@pytest.mark.parametrize(
    ("name", "content", "read"),
    [
        ("a.json", '{"a": "dog"}', lambda output: json.loads(output)["a"]),
        *(
            ("a.yml", f"a: {value}\nz: 1", yaml_text)
            for value in ("dog", "'dog'", "|-\n  dog", ">- # c\n  dog")
        ),
        ("a.yml", "a: |\n  dog\nz: 1", lambda output: yaml_text(output).removesuffix("\n")),
        ("a.yml", "{a: dog, z: 1}", yaml_text),
        *(("a.xml", RESOURCES.format(value), android_text) for value in ("dog", '"dog"', "<![CDATA[dog]]>")),
        ("a.strings", 'a = "dog";', strings_text),
        ("a.properties", "a dog\nz=1", lambda output: javaproperties.loads(output)["a"]),
        ("a.properties", "a=dog\n#ä", lambda output: javaproperties.loads(output)["a"]),
        *(
            ("a.ftl", f"a ={value}\nz = 1", fluent_text)
            for value in (" dog", "\n  dog", " { $n ->\n *[x] dog\n }")
        ),
    ],
)
@given(text=TEXTS.filter(str.strip))
def test_a_translation_stays_text(translated, name, content, read, text):
    assert read(translated(name, content, lambda _: text)) == text


@given(text=TEXTS)
def test_a_translation_stays_text_between_android_tags(translated, text):
    output = translated("a.xml", RESOURCES.format("<b>dog</b>"), lambda _: f"x{text}<b>x</b>{text}")
    assert android_text(output) == f"x{text}x{text}"
    assert [element.tag for element in etree.fromstring(output).iter()] == ["resources", "string", "b"]


def test_properties_keep_their_encoding(translated):
    for encoding, expected in (("ascii", r"\u00d6\u20ac"), ("latin-1", r"Ö\u20ac"), ("utf-8", "Ö€")):
        comment = "#ä\n".encode(encoding, "ignore")
        output = translated("a.properties", comment + b"a=dog \\\n   cat\n", lambda _: "Ö€")
        assert output == comment + f"a={expected}\n".encode(encoding)


def test_a_key_that_is_its_own_value_gets_one(translated):
    assert translated("a.strings", '"dog";') == '"dog" = "DOG";'


@pytest.mark.parametrize(
    ("name", "content", "tgt", "expected"),
    [
        ("a.arb", '{"@@locale": "en"}', "pt-BR", '{"@@locale": "pt_BR"}'),
        ("a.yml", "en:\n  en: dog\n", "no", '"no":\n  en: DOG\n'),
        ("a.yml", "'en-US':\n  a: dog\n", "de", "'de':\n  a: DOG\n"),
        ("a.yml", "en:\n  a: dog\n", "deu_Latn", "de:\n  a: DOG\n"),
        ("a.arb", '{"@@locale": "en"}', "fr_XX", '{"@@locale": "fr"}'),
        ("a.yml", "nav:\n  a: dog\n", "de", "nav:\n  a: DOG\n"),
        (
            "a.xml",
            '<resources xmlns:tools="t" tools:locale="en"/>',
            "de",
            '<resources xmlns:tools="t" tools:locale="de"/>',
        ),
        ("donottranslate.xml", RESOURCES.format("dog"), "de", RESOURCES.format("dog")),
    ],
)
def test_what_names_the_language_names_the_target(translated, name, content, tgt, expected):
    assert translated(name, content, tgt=tgt) == expected


def test_a_language_has_its_plurals_under_any_name(translated):
    assert "few:" in translated("a.yml", "a: {one: dog, other: dogs}", tgt="Russian")


def test_yes_and_no_are_text_in_yaml(opened):
    assert opened("a.yml", "yes: Yes\nb: Off\nc: false\nd: no").sources == ["Yes", "Off"]


def test_yaml_aliases_are_not_expanded(opened):
    levels = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(100))
    assert opened("a.yml", "a0: &a0 dog\n" + levels).sources == ["dog"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{"a": "b",\n// c\n}', "not valid JSON.*line 2.*no comments"),
        ("a.json", '{"a": "ä"}'.encode("cp1252"), "Line 1 is not UTF-8"),
        *(("a.json", "[" * depth + "]" * depth, "limit of 50") for depth in (51, 100_000)),
        ("a.arb", '{"@@locale": "fr"}', "its language as 'fr', not 'en'"),
        ("a.yml", "a: b\n\tc: d", "not valid YAML.*line 2"),
        ("a.yml", "a: *b", "no anchor"),
        ("a.yml", "a: b\n---\nc: d", "several YAML documents"),
        ("a.yml", "[" * 100_000, "limit of 50"),
        ("a.xml", "<resources><string>", "not well-formed"),
        ("a.xml", "<html/>", "root element is <html>"),
        ("a.xml", RESOURCES.format("<b>" * 60 + "</b>" * 60), "limit of 50"),
        ("a.strings", '"a" = "b";\n/* c */\n"d" = "e"\n', "Line 3"),
        ("a.properties", "a=\\u12", "escape"),
        ("a.ftl", "a = b\nc = { $d\n", "not valid Fluent.*line"),
        ("a.ftl", "a = " + "{" * 5000, "limit of 50"),
        ("a.resx", "<root/>", "a .NET resource file.*--format"),
        ("a.html.erb", "<p>", "a template"),
        ("a.PDF", "%PDF", "a PDF"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_translated_gets_its_cause_named(opened, name, content, message):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        opened(name, content)
