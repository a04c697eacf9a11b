"""The branches of a choice as whole sentences, and keys and plural forms in a memory."""

import json
from itertools import product

import pytest
from fluent.syntax import FluentParser, ast
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_nar.formats.files import read_entries
from hf_nar.formats.targets import Target
from hf_nar.text.messages.icu import read_pattern
from hf_nar.text.messages.message import Message
from hf_nar.text.messages.patterns import Choice, Code
from hf_nar.text.messages.plurals import Plurals, with_count

FILES = "{n, plural, one {# file} other {# files}}"


def arb(message):
    return json.dumps({"a": message}, ensure_ascii=False)


@pytest.mark.parametrize(
    ("name", "content", "sources"),
    [
        ("a.json", arb(f"Found {FILES}."), ["Found {n} file.", "Found {n} files."]),
        ("a.json", arb("Open file{n, plural, one {} other {s}}"), ["Open file", "Open files"]),
        (
            "a.json",
            arb("{g, select, f {She} other {He}} has " + FILES),
            ["She has {n} file", "She has {n} files", "He has {n} file", "He has {n} files"],
        ),
        ("a.ftl", "a = See { $n ->\n [one] it\n *[other] them\n } now", ["See it now", "See them now"]),
        ("a.properties", "a=See {0,choice,1#it|1<them} at {1}", ["See it at {1}", "See them at {1}"]),
        ("a.properties", "a=A | {0,choice,1#it|1<them}", ["A | {0_choice}", "it", "them"]),
    ],
)
def test_each_branch_is_a_sentence(opened, name, content, sources):
    assert opened(name, content).sources == sources


@pytest.mark.parametrize(
    "message",
    [
        f"You have {FILES}.",
        f"It''s #1: {FILES} and {FILES.replace('n,', 'm,')}, '{{'ok'}}'",
        "{g, select, f {Her {x}} other {His {x}}} is {n, plural, offset:1 one {one} other {# more}}!",
        " and ".join([FILES] * 12),
    ],
)
def test_text_that_all_branches_share_goes_back_outside(translated, message):
    assert translated("a.json", arb(message), str) == arb(message.replace("''s", "'s"))


@pytest.mark.parametrize(
    ("message", "translations", "expected"),
    [
        (
            f"Deleted {FILES}.",
            ["Es wurde {n} Datei gelöscht.", "Es wurden {n} Dateien gelöscht."],
            "Es {n, plural, one {wurde # Datei gelöscht} other {wurden # Dateien gelöscht}}.",
        ),
        (
            f"<b>{FILES}</b>",
            ["<b>{n} Datei</b>", "<b>{n} Dateien</b>"],
            "{n, plural, one {<b># Datei</b>} other {<b># Dateien</b>}}",
        ),
        (
            "{n, plural, other {# by}} {m, plural, one {one} other {#}}",
            ["Einer: {n}", "{m}: {n}"],
            "{n, plural, other {{m, plural, one {Einer: {n, number}} other {#: {n, number}}}}}",
        ),
        (
            "{n, plural, offset:1 other {# by}} {g, select, f {her} other {him}}",
            ["Sie {n}", "Er {n}"],
            "{n, plural, offset:1 other {{g, select, f {Sie N} other {Er N}}}}".replace(
                "N", "{n, plural, offset:1 other {#}}"
            ),
        ),
    ],
)
def test_text_that_differs_stays_in_its_branch(translated, message, translations, expected):
    by_source = {}

    def translate(source):  # a form that is made from another has that one's source
        if source not in by_source:
            by_source[source] = translations[len(by_source)]
        return by_source[source]

    assert translated("a.json", arb(message), translate, tgt="de" if "file" in message else "tlh") == arb(
        expected
    )


@pytest.mark.parametrize(
    ("singular", "plural", "expected"),
    [
        ("One file", "%d files", "%d file"),
        ("A file was moved to %s", "%d files were moved to %s", "%d file was moved to %s"),
        ("Every day", "Every {n} days", "Every {n} day"),
        ("Last week", "%d weeks ago", "%d weeks ago"),
        ("Yesterday evening", "%d days", "%d days"),
        ("Once", "Times: %d", "Times: %d"),
    ],
)
def test_a_singular_gets_the_plurals_number(singular, plural, expected):
    assert with_count(singular, plural) == expected


@pytest.mark.parametrize(
    "write",
    [
        lambda forms: {f"a_{name}": text for name, text in forms.items()},
        lambda forms: {"a": "{n, plural," + "".join(f" {name} {{{forms[name]}}}" for name in forms) + "}"},
    ],
)
def test_a_memory_keeps_every_form_that_a_document_asks_for(tmp_path, opened, write):
    source = json.dumps(write({"one": "One file", "other": "{n} files"}))
    forms = {"one": "{n} файл", "few": "{n} файла", "many": "{n} файлов", "other": "{n} файла"}
    (tmp_path / "en.json").write_text(source)
    (tmp_path / "ru.json").write_text(json.dumps(write(forms)))
    entries = {entry.plural: entry for entry in read_entries(tmp_path / "ru.json", "en", "ru")}
    assert {name: entry.target for name, entry in entries.items()} == forms
    document = opened("a.json", source, "ru")
    asked = [(text, *usage[:2]) for text, usage in zip(document.sources, document.usages, strict=True)]
    assert asked == [(entries[name].source, entries[name].context, name) for name in forms]
    assert not document.filled([Target(text, 100, plural=name) for name, text in forms.items()]).warnings


def icu_messages(inner):
    choice = st.builds(
        "{{{}, {}, one {{{}}} other {{{}}}}}".format, st.sampled_from("nm"), st.just("plural"), inner, inner
    )
    return st.lists(inner | choice, max_size=3).map("".join)


def rendered(pattern, labels):
    def text_of(part):
        if isinstance(part, Choice):
            return rendered(next(b.pattern for b in part.branches if b.label == labels[part.name]), labels)
        if isinstance(part, Code):
            return f"[{part.name}]" if part.name else part.raw.strip("'")
        return part

    return "".join(map(text_of, pattern.parts))


WORDS = st.sampled_from(["dog ", "a dog", " ", ". ", "# ", "{x}", "l'' ", "(", "<b>dog</b>"])


@settings(max_examples=60)
@given(st.lists(WORDS, max_size=2).map("".join), st.recursive(WORDS, icu_messages, max_leaves=8))
def test_a_message_says_the_same_wherever_its_text_has_moved(start, rest):
    source = start + "{m, plural, one {# dog} other {#}} " + rest
    message = Message(read_pattern(source), Plurals("de"))
    written = message.written((one.text.replace("dog", "Hund") for one in message.segments()), pytest.fail)
    for labels in product(("one", "other"), repeat=2):
        before, after = (
            rendered(read_pattern(text), dict(zip("nm", labels, strict=True))) for text in (source, written)
        )
        assert after == before.replace("dog", "Hund")


def test_fluent_stays_valid_with_several_lines_in_each_branch(translated):
    selector = "{ $n ->\n      [one] a dog\n     *[other] { $n } dogs\n    }"
    content = f"a =\n    See\n    {selector} and\n    {selector.replace('$n', '$m')}\n    now.\n"
    output = translated("a.ftl", content, lambda text: f"{text.count('dogs')} {text}\n* {len(text)}")
    assert [type(entry) for entry in FluentParser().parse(output).body] == [ast.Message]
    assert output.count("now.") == 4
