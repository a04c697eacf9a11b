import json

import pytest

XLIFF = '<resources xmlns:xliff="x"><string name="a">{}</string></resources>'
ANDROID = '<resources>\n  <plurals name="a">\n{}  </plurals>\n</resources>'


def lines(template, forms):
    return "".join(template.format(*form) for form in forms.items())


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.xml", lambda forms: ANDROID.format(lines('    <item quantity="{}">{}</item>\n', forms))),
        ("a.yml", lambda forms: "a:\n" + lines("  {}: a {}\n", forms) + "b: 1\n"),
        ("a.yml", lambda forms: json.dumps({"a": forms})),
        ("a.json", lambda forms: json.dumps({f"a_{name}": text for name, text in forms.items()}, indent=2)),
        ("a.json", lambda forms: json.dumps({"a": "{n, plural," + lines(" {} {{{}}}", forms) + "}"})),
        (
            "a.ftl",
            lambda forms: "a = { $n ->\n" + lines("   [{}] {}\n", forms).replace(" [ot", "*[ot") + "}\n",
        ),
    ],
)
@pytest.mark.parametrize(
    ("tgt", "expected"),
    [
        ("de", {"one": "one DOG", "other": "%d DOGs"}),
        ("ja", {"other": "%d DOGs"}),
        ("pl", {"one": "one DOG", "few": "%d DOGs", "many": "%d DOGs", "other": "%d DOGs"}),
        ("ru", {"one": "%d DOG"} | dict.fromkeys(("few", "many", "other"), "%d DOGs")),  # "one" serves 21
        ("tlh", {"one": "one DOG", "other": "%d DOGs"}),
    ],
)
def test_a_plural_gets_the_targets_categories(translated, warned, name, write, tgt, expected):
    content = write({"one": "one dog", "other": "%d dogs"})
    assert translated(name, content, tgt=tgt) == write(expected)
    assert ("check the grammar" in warned(name, content, tgt=tgt)) == ("few" in expected)


@pytest.mark.parametrize(
    ("source", "tgt", "keys"),
    [
        ("a_other a_one a_zero", "ja", "a_other a_zero"),
        ("a_ordinal_one a_ordinal_two a_ordinal_other", "de", "a_ordinal_other"),
        ("reason_other b", "pl", "reason_other b"),
        ("one other b", "pl", "one other b"),
    ],
)
def test_only_plurals_change_their_keys(translated, source, tgt, keys):
    output = translated("a.json", json.dumps(dict.fromkeys(source.split(), "dog")), tgt=tgt)
    assert list(json.loads(output)) == keys.split()


def test_an_exact_count_stands_for_a_category_that_serves_no_other(translated):
    output = translated("a.arb", '{"a": "{n, plural, =1{dog} other{# dogs}}"}', tgt="pl")
    assert output == '{"a": "{n, plural, =1{DOG} few{# DOGs} many{# DOGs} other{# DOGs}}"}'


def test_codes_reach_the_model_as_placeholders_and_branches_as_sentences(opened):
    icu = '{"a": "On {d, date, short}: {n, plural, one {# dog} other {# dogs}}"}'
    assert opened("a.json", icu).sources == ["On {d_date_short}: {n} dog", "On {d_date_short}: {n} dogs"]
    assert opened("a.ftl", "a = { $x } or { x }\nb = { $x }").sources == ["{x} or {x1}"]


@pytest.mark.parametrize(
    ("name", "content", "translation", "expected"),
    [
        ("a.json", '{"a": "{n, select, other {dog {x}}}"}', "l'{x} d'a {'}", "l''{x} d'a '{''}'"),
        ("a.json", '{"a": "{n, plural, other {dog}}"}', "#1 dogs'", "'#'1 dogs''"),
        ("a.arb", '{"a": "dog {x}"}', "l'{x}", '"l\'{x}"'),
        ("a.arb", '{"a": "dog\'\'s {x}"}', "d'a {x}", "d''a {x}"),
        ("a.properties", "a=dog {0}", "d'a {0} }", "d''a {0} '}'"),
        ("a.properties", "a=dog", "d'a", "d'a"),
    ],
)
def test_a_translation_stays_text_in_a_message_syntax(translated, name, content, translation, expected):
    assert expected in translated(name, content, lambda _: translation, tgt="ja")


@pytest.mark.parametrize(
    ("name", "content", "translation", "cause"),
    [
        ("a.json", '{"a": "{n, plural, one {dog} other {dogs}"}', "x", "not a valid ICU message"),
        ("a.json", '{"a": "{n, plural, one {dog}}"}', "x", "no 'other' branch"),
        ("a.json", json.dumps({"a": "{n, select, x {" * 60 + "}}" * 60}), "x", "limit of 50"),
        ("a.json", json.dumps({"a": "{n, plural, other {" * 20 + "}}" * 20}), "x", "limit of 1,000"),
        ("a.json", '{"a": "dog"}', " ", "is empty"),
        ("a.arb", '{"a": "dog"}', "{", "cannot quote"),
        ("a.ftl", "a = dog { $n }", "Hund", "other tags or placeholders"),
        ("a.xml", XLIFF.format("<b>dog</b>"), "</b>Hund<b>", "do not nest"),
        ("a.xml", XLIFF.format("<xliff:g>%s</xliff:g> dog <xliff:g>%d</xliff:g>"), "{d} {s}", "reorders"),
        ("a.xml", XLIFF.format("{n, plural, other {<b>dog</b>}}"), "x", "mixes an ICU message"),
    ],
)
def test_a_message_that_would_break_is_left_and_reported(
    translated, warned, name, content, translation, cause
):
    assert translated(name, content, lambda _: translation) == content
    warnings = warned(name, content, lambda _: translation)
    assert "left a untranslated" in warnings
    assert cause in warnings
