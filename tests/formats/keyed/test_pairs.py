import json
import re

import pytest

from hf_nar.formats.aligned import without_partners
from hf_nar.formats.files import read_entries
from hf_nar.text.entries import Entry
from tests.formats.test_documents import EMPTY_PO

STRING = '<string name="{}">{}</string>'


def resources(*lines):
    return "<resources>\n" + "".join(f"  {line}\n" for line in lines) + "</resources>"


@pytest.mark.parametrize(
    ("name", "source", "existing", "expected"),
    [
        (
            "a.json",
            json.dumps({"a": "dog", "b": {"c": "dog", "d": "cat", "e": {"f": "cat"}}, "g": "cat"}, indent=4),
            json.dumps({"b": {"old": "alt", "c": "Hund"}, "g": ""}, indent=2),
            '{\n  "a": "DOG",\n  "b": {\n    "old": "alt",\n    "c": "Hund",\n    "d": "CAT",\n'
            '    "e": {\n        "f": "CAT"\n    }\n  },\n  "g": "CAT"\n}',
        ),
        (
            "a.arb",
            '{"@@locale": "en", "a": "dog", "@a": {}, "b": "cat", "@b": {}}',
            '{"@@locale": "de", "a": "Hund", "@a": {}}',
            '{"@@locale": "de", "a": "Hund", "@a": {}, "b": "CAT", "@b": {}}',
        ),
        (
            "a.yml",
            "en:\n  a: dog\n  b:\n    c: |\n      cat\n  d: cat\n  p: {one: dog, other: dogs}\n",
            "# Mine\nde:\n    a: Hund # sic\n    d:\n    p: {other: '{count} Hunde'}",
            "# Mine\nde:\n    a: Hund # sic\n    b:\n      c: |\n        CAT\n    d: CAT\n"
            "    p: {other: '{count} Hunde'}",
        ),
        (
            "a.xml",
            resources(STRING.format("a", "dog"), '<string translatable="false"/>', STRING.format("b", "cat")),
            resources(STRING.format("a", "@string/x") + " <!-- sic -->"),
            resources(STRING.format("a", "@string/x") + " <!-- sic -->", STRING.format("b", "CAT")),
        ),
        (
            "a.strings",
            '/* Head */\n\n/* A */\na = "dog";\n\n/* B */\nb = "cat";\n',
            '"a" = "Hund"; // sic\n',
            '"a" = "Hund"; // sic\n\n/* B */\nb = "CAT";\n',
        ),
        ("a.properties", "a=dog\nb=cat\nc=cat\n", "#x\r\nc=\r\na:Hund", "#x\r\nc=CAT\r\na:Hund\r\nb=CAT"),
        (
            "a.ftl",
            "a = dog\n    .b = cat\n# C\nc = cat\n",
            "a = Hund\nold = alt\n",
            "a = Hund\n    .b = CAT\n# C\nc = CAT\nold = alt\n",
        ),
        ("a.json", '{"a": "dog"}', "", '{"a": "DOG"}'),
        ("a.yml", "en:\n  a: dog\n", "# Mine\nde:\n", "# Mine\nde:\n  a: DOG\n"),
        ("a.ftl", "a = dog\n", "# Mine\n", "# Mine\n\na = DOG\n"),
        (
            "a.xml",
            '<resources xmlns:xliff="x" xmlns:b="y">\n <string>dog <xliff:g>1</xliff:g></string></resources>',
            "<resources><!-- Mine -->\n</resources>",
            '<resources xmlns:xliff="x"><!-- Mine -->\n <string>DOG <xliff:g>1</xliff:g></string>\n'
            "</resources>",
        ),
    ],
)
def test_an_update_keeps_the_existing_file_and_adds_what_is_new(
    opened, translated, name, source, existing, expected
):
    assert translated(name, source, existing=existing) == expected
    assert opened(name, source, existing=expected).sources == []


def test_an_update_names_what_it_cannot_merge(opened, warned):
    source = '{"a": ["dog", "cat"], "b": {"c": "dog"}, "d": "cat"}'
    existing = '{"a": ["Katze"], "b": "Hund", "d": ["Katze"]}'
    assert opened("a.json", source, existing=existing).sources == []
    assert re.findall(r"kept (\w), although", warned("a.json", source, existing=existing)) == ["a", "b", "d"]
    with pytest.raises(ValueError, match=r"old-a\.yml: Cannot add a\.c"):
        opened("a.yml", "a:\n  b: dog\n  c: cat", existing="a: {b: Hund}")
    with pytest.raises(ValueError, match="as 'fr', not 'de'"):
        opened("a.yml", "en:\n  b: dog", existing="fr:\n  b: chien")


def test_an_update_adds_a_templates_new_entries_to_a_catalog(translated):
    existing = EMPTY_PO[: EMPTY_PO.index("#. note")].replace("nplurals=2", "nplurals=3")
    output = translated("a.po", EMPTY_PO.replace("UTF-8", "CHARSET"), existing=existing)
    assert output.startswith(existing)
    assert (output.count('msgid "Done"'), output.count('"files"'), "Old" in output) == (1, 3, False)
    with pytest.raises(ValueError, match="msgmerge"):
        translated("a.po", EMPTY_PO.replace("#~ ", ""), existing=EMPTY_PO)


def test_an_update_adds_new_units_to_an_xliff_file(translated, warned):
    file, unit = (
        "<xliff><file><body>{}</body></file></xliff>",
        '<trans-unit id="{}"><source>{}</source>{}</trans-unit>',
    )
    kept = unit.format("a", "dog", "<target>Hund</target>")
    source = file.format(unit.format("a", "dogs", "") + unit.format("b", "cat", ""))
    output = translated("a.xlf", source, existing=file.format(kept))
    assert kept + '<trans-unit id="b">' in output
    assert ">CAT</target>" in output
    assert "kept unit a" in warned("a.xlf", source, existing=file.format(kept))


@pytest.mark.parametrize(
    ("source", "target", "template"),
    [
        ("en.json", "de.json", '{{"a": "{}"}}'),
        ("en-US/app.json", "de_DE/app.json", '{{\n"a": "{}"\n}}'),
        ("app_en.arb", "app_de.arb", '{{"a": "{}"}}'),
        ("devise.en.yml", "devise.de.yml", "a: {}"),
        ("values/strings.xml", "values-de-rAT/strings.xml", resources(STRING.format("a", "{}"))),
        ("Base.lproj/A.strings", "de.lproj/A.strings", 'a = "{}";'),
        ("messages.properties", "messages_de.properties", "a={}"),
        ("en/ui/main.ftl", "de/ui/main.ftl", "a = {}"),
    ],
)
def test_either_file_of_a_pair_is_a_memory(tmp_path, source, target, template):
    paths = [tmp_path / source, tmp_path / target]
    for path, text in zip(paths, ("dog", "Hund"), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(template.format(text))
    assert [read_entries(path, "en", "de") for path in paths] == [[Entry("a", "dog", "Hund", "a")]] * 2
    assert without_partners(paths, "en", "de") == paths[:1]
    with pytest.raises(ValueError, match=r"counterpart|found 'a'"):
        read_entries(paths[0], "en", "fr")


def test_a_pairs_entries_are_the_segments_that_its_documents_ask_for(tmp_path, opened, caplog):
    source = "a = { $n ->\n [one] dog\n *[other] { $n } dogs\n }\nb = new\nc = { $x } cat"
    (tmp_path / "en.ftl").write_text(source)
    (tmp_path / "de.ftl").write_text("c = { $y } Katze\na = {$n ->\n *[other] {$n} Hunde\n [one] Hund\n }")
    entries = read_entries(tmp_path / "de.ftl", "en", "de")
    assert entries == [
        Entry("a.one", "dog", "Hund", "a.one", "one"),
        Entry("a.other", "{n} dogs", "{n} Hunde", "a.other", "other"),
    ]
    assert opened("a.ftl", source).sources[:2] == [entry.source for entry in entries]
    assert "1 with no target, 1 with other codes" in caplog.text


def test_a_message_that_does_not_parse_is_counted_as_skipped(tmp_path, caplog):
    for language in ("en", "de"):
        (tmp_path / f"{language}.json").write_text('{"a": "{n, plural, one", "b": "dog"}')
    assert len(read_entries(tmp_path / "en.json", "en", "de")) == 1
    assert "1 with invalid syntax" in caplog.text


def test_lists_of_different_lengths_are_not_paired(tmp_path):
    (tmp_path / "en.json").write_text('{"a": ["cat", "dog"], "b": ["dog"]}')
    (tmp_path / "de.json").write_text('{"a": ["Hund"], "b": ["Hund"]}')
    assert read_entries(tmp_path / "en.json", "en", "de") == [Entry("b.0", "dog", "Hund", "b.0")]


def test_json_lines_are_no_pair_whatever_their_names(tmp_path):
    paths = [tmp_path / "memory.json", tmp_path / "memory.de.json"]
    for path in paths:
        path.write_text('{"en": "dog", "de": "Hund"}\n{"en": "cat", "de": "Katze"}\n')
    assert without_partners(paths, "en", "de") == paths
    assert [entry.target for entry in read_entries(paths[0], "en", "de")] == ["Hund", "Katze"]


@pytest.mark.parametrize(("language", "sources"), [("en", ["cat"]), ("de", [])])
def test_an_update_takes_over_only_targets_in_its_own_language(opened, language, sources):
    header = 'msgid ""\nmsgstr "Language: {}\\n"\n\n'
    catalog = header.format(language) + 'msgid "cat"\nmsgstr "cat"\n'
    assert opened("a.po", catalog, existing=header.format("de")).sources == sources
    file = '<xliff><file target-language="{}"><body>{}</body></file></xliff>'
    unit = '<trans-unit id="a"><source>cat</source><target>cat</target></trans-unit>'
    assert opened("a.xlf", file.format(language, unit), existing=file.format("de", "")).sources == sources


def test_mixed_line_ends_stay_and_a_new_line_ends_like_its_neighbour(translated):
    assert translated("a.properties", "a=dog\r\n#\rb=cat \\\n  cat\n") == "a=DOG\r\n#\rb=CAT CAT\n"
    updated = translated("a.properties", "a=dog\nb=cat\nc=dog\nd=cat\n", existing="a=Hund\r\nc=Hund\n")
    assert updated == "a=Hund\r\nb=CAT\r\nc=Hund\nd=CAT\n"
