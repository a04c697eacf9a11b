"""Catalogs as gettext reads them, with their contexts, plural forms and headers."""

import gettext
import io
import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_nar.formats.documents import open_document
from hf_nar.formats.po_syntax import parse_entries, quoted
from hf_nar.formats.targets import Target
from tests.formats.test_documents import fill
from tests.formats.test_files import pairs, read

needs_gettext = pytest.mark.skipif(not shutil.which("msgfmt"), reason="gettext is not installed")

RULES = {
    "de": "nplurals=2; plural=(n != 1);",
    "fr": "nplurals=2; plural=(n > 1);",
    "ja": "nplurals=1; plural=0;",
    "ro": "nplurals=3; plural=n==1 ? 0 : (n==0 || (n%100 > 0 && n%100 < 20)) ? 1 : 2;",
    "ru": "nplurals=3; plural=n%10==1 && n%100!=11 ? 0 :"
    " n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2;",
}
TEMPLATE_HEADER = r"""# Its title.
#, fuzzy
msgid ""
msgstr ""
"Project-Id-Version: x\n"
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

"""


def header(language="de"):
    fields = (
        f"Language: {language}\nContent-Type: text/plain; charset=UTF-8\nPlural-Forms: {RULES[language]}\n"
    )
    return f'msgid ""\nmsgstr {quoted(fields)}\n\n'


def plural(singular, other, *targets):
    forms = "".join(f'msgstr[{form}] "{target}"\n' for form, target in enumerate(targets))
    return f'#, c-format\nmsgid "{singular}"\nmsgid_plural "{other}"\n{forms}\n'


def compiled(data):
    command = ["msgfmt", "--check", "--use-fuzzy", "-o", "-", "-"]
    output = subprocess.run(command, input=data, capture_output=True, check=True).stdout
    return gettext.GNUTranslations(io.BytesIO(output))


@pytest.fixture(scope="module")
def t5_folder(stock, tmp_path_factory):
    """A model that takes any pair of languages, given a prefix."""
    folder = tmp_path_factory.mktemp("t5")
    for part in stock("t5"):
        part.save_pretrained(folder)
    return folder


SPELLINGS = {
    '#comment\n#,c-format\nmsgid "red"\nmsgstr "{}"': "red",
    'msgid"r" "ed" msgstr"{}" # after': "red",
    '  msgid\n\n"r\\\ned"\n  msgstr "{}"': "red",
    r'msgid "\a\x41\101\303\244\\n" msgstr "{}"': "\aAAä\\n",
    '# a\u2028b\nmsgid "a\u2028b\x85c\x0cd"\nmsgstr "{}"': "a\u2028b\x85c\x0cd",
    '#~| msgid "a"\n#~ msgid "b"\n#~ "c"\n#~ msgstr ""\nmsgid "red"\nmsgstr "{}"': "red",
}


@pytest.mark.parametrize(("entry", "source"), SPELLINGS.items())
def test_a_memory_and_a_document_read_an_entry_alike(tmp_path, entry, source):
    assert pairs(read(tmp_path, "a.po", header() + entry.format("rot"))) == [(source, "rot")]
    filled = fill(tmp_path, "a.po", (header() + entry.format("")).encode(), {source: "rot"}.get)
    (written,) = (one for one in parse_entries(filled.decode(), "utf-8")[1:] if not one.is_obsolete)
    assert (written.msgid, written.targets[0].text, written.is_fuzzy) == (source, "rot", True)


@needs_gettext
@pytest.mark.parametrize(("entry", "source"), SPELLINGS.items())
def test_gettext_reads_them_so_too(tmp_path, entry, source):
    filled = fill(tmp_path, "a.po", (header() + entry.format("")).encode(), lambda _: "rot")
    assert compiled(filled).gettext(source) == "rot"


@pytest.mark.parametrize("flags", ["#,fuzzy", "#, c-format fuzzy", "#, fuzzy\n\n# Mine."])
def test_a_fuzzy_flag_is_found_and_removed_however_it_is_written(tmp_path, flags):
    content = header() + f'msgid "a"\nmsgstr "b"\n\n{flags}\nmsgid "red"\nmsgstr "alt"\n'
    assert pairs(read(tmp_path, "a.po", content)) == [("a", "b")]
    document = open_document(tmp_path / "a.po", "en", "de")
    document.redo_fuzzy()
    assert pairs(read(tmp_path, "b.po", document.filled([Target("rot", 100)]).data))[1] == ("red", "rot")


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from('\\"\n\x1b7x')))
def test_any_text_is_read_back(text):
    assert parse_entries(f'msgid "a"\nmsgstr {quoted(text)}', "utf-8")[0].targets[0].text == text


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('msgid "a"\n\nmsgid "b"\nmsgstr ""', "msgid_plural or msgstr is missing, at line 6"),
        ('msgid "a"', "msgstr is missing, at line 4"),
        ('msgid "a"\nmsgstr "b\n', "a string is not closed, at line 5"),
        ('msgid "a"\nmsgstr', "msgstr has no string, at line 5"),
        ('msgid "C:\\dir"\nmsgstr ""', r"\\d is no escape, at line 4"),
        ('msgid "\\344"\nmsgstr ""', "is not UTF-8, at line 4"),
        (plural("a", "b", "c").replace("[0]", "[1]"), r"msgstr\[0\] is missing, at line 7"),
        ("<<<<<<< HEAD", "a keyword or a comment is missing, at line 4"),
    ],
)
def test_what_gettext_refuses_gets_its_line_named(tmp_path, entry, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, "a.po", header() + entry)


def test_trailing_comments_take_linear_time(tmp_path):
    tail = "# a comment\n" * 50_000  # minutes, if each were scanned from each
    filled = fill(tmp_path, "a.po", (header() + 'msgid "red"\nmsgstr ""\n' + tail).encode())
    assert filled.decode().endswith('msgstr "RED"\n' + tail)


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("de", {"one": "One file", "other": "%d files"}),
        ("fr", {"one": "%d file", "other": "%d files"}),
        ("ja", {"other": "%d files"}),
        ("ru", {"one": "%d file", "few": "%d files", "many": "%d files"}),
    ],
)
@pytest.mark.parametrize("is_template", [False, True])
def test_each_form_suits_the_numbers_that_select_it(tmp_path, language, expected, is_template):
    slots = [""] * (2 if is_template else len(expected))
    content = (TEMPLATE_HEADER if is_template else header(language)) + plural("One file", "%d files", *slots)
    (tmp_path / "a.po").write_text(content)
    document = open_document(tmp_path / "a.po", "en", language)
    assert [usage.plural for usage in document.usages] == list(expected)
    assert document.sources == list(expected.values())
    filled = document.filled([Target(text, 100, plural=name) for name, text in expected.items()]).data
    entries = read(tmp_path, "b.po", filled, tgt=language)
    assert {entry.plural: entry.source for entry in entries} == expected


@needs_gettext
@pytest.mark.parametrize("start", ["", TEMPLATE_HEADER, re.sub("Plural-Forms.*n", "", TEMPLATE_HEADER)])
@pytest.mark.parametrize(
    ("language", "name", "forms"),
    [("pl", "pl", "2012"), ("ja", "ja", "0000"), ("pt-br", "pt_BR", "0011"), ("sr-Latn", "sr@latin", "2012")],
)
def test_a_template_gets_its_languages_header_and_forms(tmp_path, start, language, name, forms):
    numbers = iter("0123")
    content = (start + plural("%d file", "%d files", "", "")).encode()
    catalog = compiled(fill(tmp_path, "a.pot", content, lambda _: f"%d ż{next(numbers)}", language))
    assert catalog.info()["language"] == name
    assert [catalog.ngettext("%d file", "", n) for n in (0, 1, 2, 5)] == [f"%d ż{form}" for form in forms]


@pytest.mark.parametrize(
    ("language", "entries"),
    [
        (
            "de",
            'msgctxt "verb"\nmsgid "Empty"\nmsgstr "Leeren"\n\n'
            'msgctxt "state"\nmsgid "Empty"\nmsgstr "Leer"\n',
        ),
        ("de", plural("%d fish", "%d fish", "%d Fisch", "%d Fische")),
        ("ro", plural("%d day", "%d days", "%d zi", "%d zile", "%d de zile")),
    ],
    ids=["contexts", "equal sources", "three forms"],
)
@pytest.mark.parametrize("kept_in", ["memory.po", "memory.tmx", "store"])
def test_a_memory_fills_each_context_and_form_with_its_own(
    tmp_path, cli, t5_folder, language, entries, kept_in
):
    (tmp_path / "memory.po").write_text(header(language) + entries)
    (tmp_path / "a.po").write_text(header(language) + re.sub(r'(msgstr\S* )".*"', r'\1""', entries))
    languages, model = ["--src", "en", "--tgt", language], ["--model", t5_folder, "--prefix", ""]
    if kept_in != "memory.po":
        action = ["build", *model] if kept_in == "store" else ["export"]
        assert cli("memory", *action, tmp_path / "memory.po", *languages, "-o", tmp_path / kept_in)[0] == 0
    code, output, _ = cli("translate", tmp_path / "a.po", *model, *languages, "--memory", tmp_path / kept_in)
    assert (code, re.sub("# Exact.*\n", "", output)) == (0, header(language) + entries)
