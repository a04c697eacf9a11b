import shutil
import subprocess

import polib
import pytest
from lxml import etree

from hf_nar.formats.documents import open_document
from hf_nar.formats.drafts import WithDrafts
from hf_nar.formats.files import read_entries
from hf_nar.formats.targets import Target
from hf_nar.text.entries import Entry

PO = r"""# A translator's header.
msgid ""
msgstr ""
"Project-Id-Version: x\n"
"PO-Revision-Date: 2024-01-01 00:00+0000\n"
"Last-Translator: nobody\n"
"Language-Team: none\n"
"MIME-Version: 1.0\n"
"Content-Transfer-Encoding: 8bit\n"
"Language: de\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=2; plural=n != 1;\n"

#: a.c:1
msgid "Done"
msgstr ""
"Fer"
"tig"

{mark}#. note
#, {fuzzy}c-format
msgctxt "menu"
msgid ""
"Say \"%s\"\n"
msgstr "{0}"

{mark}{flag}msgid "file"
msgid_plural "files"
msgstr[0] "{1}"
msgstr[1] "{2}"

#~ msgid "Old"
#~ msgstr ""
"""
EMPTY_PO = PO.format("", "", "", mark="", fuzzy="", flag="")
XLIFF_1 = """<?xml version="1.0" encoding="UTF-8"?>
<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" \
xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0" version="1.2">
<!-- kept --><file source-language="en" target-language="de"><body>
  <trans-unit id="done"><source>Done</source><target>Fertig</target></trans-unit>
  <group translate="no"><trans-unit id="locked"><source>Acme</source></trans-unit></group>
  <trans-unit id="tags">
    <source>A <g id="1">red</g> <bpt id="2">&lt;i&gt;</bpt>dog<ept id="2">&lt;/i&gt;</ept>\
<x id="3"/> &amp; co</source>{0}
    <note>kept</note>
  </trans-unit>
  <trans-unit id="trados"><source>One. Two.</source><seg-source><mrk mtype="seg" mid="1">One.</mrk> \
<mrk mtype="seg" mid="2">Two.</mrk></seg-source>{1}\
<sdl:seg-defs><sdl:seg id="1"{2}/><sdl:seg id="2" locked="true"/>\
</sdl:seg-defs></trans-unit>
</body></file></xliff>
"""
XLIFF_2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en"{0}>
<file id="f"><unit id="1"><segment{1}><source><pc id="1">red</pc> <ph id="2"/></source>{2}</segment>
</unit></file></xliff>"""


def shout(text):
    """A translation that keeps tags, placeholders and escapes."""
    for word in ("Say", "file", "red", "dog", "One"):
        text = text.replace(word, word.upper())
    return text


def fill(*arguments, **options):
    return fill_with_warnings(*arguments, **options).data


def fill_with_warnings(folder, name, content, translate=shout, tgt="de"):
    (folder / name).write_bytes(content)
    document = open_document(folder / name, None, tgt)
    return document.filled([Target(translate(source)) for source in document.sources])


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_po_gets_its_empty_targets_filled_and_nothing_else(tmp_path, newline):
    marks = {"mark": "# Machine translation by hf-nar.\n", "fuzzy": "fuzzy, ", "flag": "#, fuzzy\n"}
    expected = PO.format(r"SAY \"%s\"\n", "FILE", "FILEs", **marks)
    filled = fill(tmp_path, "a.po", EMPTY_PO.replace("\n", newline).encode())
    assert filled.decode() == expected.replace("\n", newline)
    assert fill(tmp_path, "a.po", filled) == filled


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="gettext is not installed")
def test_a_filled_po_passes_msgfmt(tmp_path):
    filled = fill(tmp_path, "a.po", EMPTY_PO.encode())
    checked = subprocess.run(["msgfmt", "--check", "--use-fuzzy", "-o", tmp_path / "a.mo", "-"], input=filled)
    assert checked.returncode == 0


def test_po_escapes_and_filled_plural_forms_are_kept(tmp_path):
    entry = (
        '\nmsgid "\\ared \\033[1m"\nmsgid_plural "\\033[1mred \\\\a"\nmsgstr[0] "\\aeins"\nmsgstr[1] "{}"\n'
    )
    filled = fill(tmp_path, "a.po", (EMPTY_PO + entry.format("")).encode())
    assert filled.decode().endswith(entry.format("\\033[1mRED \\\\a"))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_target_that_only_copies_its_source_counts_as_empty(tmp_path, encoding):
    unit = '<trans-unit id="{}"><source>dog</source><target state="{}">dog</target></trans-unit>'
    content = (
        f"\ufeff<xliff><file>{unit.format(1, 'needs-translation')}{unit.format(2, 'final')}</file></xliff>"
    )
    filled = fill(tmp_path, "a.xlf", content.encode(encoding)).decode(encoding)
    assert (filled[0], filled.count(">DOG</target>"), filled.count(">dog</target>")) == ("\ufeff", 1, 1)
    assert read_entries(tmp_path / "a.xlf", "en", "de") == [Entry("2", "dog", "dog")]


def test_a_po_keeps_its_character_set(tmp_path):
    content = EMPTY_PO.replace("UTF-8", "ISO-8859-1").encode()
    filled, warnings = fill_with_warnings(tmp_path, "a.po", content, lambda _: "„Öl“")
    assert r'msgstr[0] "\"Öl\""'.encode("latin-1") in filled
    assert "replaced characters that ISO-8859-1 lacks" in warnings[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_xliff_1_gets_its_empty_targets_filled_and_nothing_else(tmp_path, encoding):
    def saved(text):
        return (
            text.replace("UTF-8", encoding.removesuffix("-sig").upper())
            .replace("\n", "\r\n")
            .encode(encoding)
        )

    target = (
        '\n    <target state="needs-review-translation" state-qualifier="mt-suggestion">A <g id="1">RED</g> '
        '<bpt id="2">&lt;i&gt;</bpt>DOG<ept id="2">&lt;/i&gt;</ept><x id="3"/> &amp; co</target>'
    )
    segmented = '<target><mrk mtype="seg" mid="1">ONE.</mrk> <mrk mtype="seg" mid="2"/></target>'
    expected = XLIFF_1.format(target, segmented, ' conf="Draft" origin="mt" origin-system="hf-nar"')
    assert fill(tmp_path, "a.sdlxliff", saved(XLIFF_1.format("", "", ""))).decode(encoding) == saved(
        expected
    ).decode(encoding)


def test_xliff_2_tags_may_move(tmp_path):
    filled = fill(
        tmp_path, "a.xlf", XLIFF_2.format("", "", "").encode(), lambda _: "<g3/> <g1>rot & <b></g1>"
    )
    target = '<target><ph id="2"/> <pc id="1">rot &amp; &lt;b&gt;</pc></target>'
    state = ' state="translated" subState="hf-nar:machine-translation"'
    assert filled.decode() == XLIFF_2.format(' trgLang="de"', state, target)


@pytest.mark.parametrize("translation", ["rot", "</g1>rot<g1><g3/>", "<g1>\x01</g1><g3/>"])
def test_a_translation_that_would_break_the_xliff_is_left_out_and_reported(tmp_path, translation):
    content = XLIFF_2.format("", "", "").encode()
    filled, (warning,) = fill_with_warnings(tmp_path, "a.xlf", content, lambda _: translation)
    assert filled.decode() == XLIFF_2.format("", "", "<target/>")
    assert "left unit 1 empty" in warning


def test_a_file_in_other_languages_is_refused(tmp_path):
    for name, content in (("a.po", EMPTY_PO), ("a.xlf", XLIFF_1.format("", "", ""))):
        with pytest.raises(ValueError, match=r"but found.*'de'"):
            fill(tmp_path, name, content.encode(), tgt="fr")


def test_real_files_keep_their_translations_and_gain_the_rest(shared_data, tmp_path):
    paths = [path for path in (shared_data / "formats").iterdir() if path.suffix not in (".tmx", ".tsv")]
    assert paths
    for path in paths:
        document = open_document(path, None, None)
        copy = tmp_path / path.name
        copy.write_bytes(document.filled([Target(source) for source in document.sources]).data)
        assert open_document(copy, None, None).sources == [], path.name
        if not document.sources and path.suffix == ".po":
            assert copy.read_bytes() == path.read_bytes()
        elif not document.sources:
            assert etree.canonicalize(from_file=str(copy)) == etree.canonicalize(from_file=str(path))
        elif path.suffix == ".po":
            assert list(map(str, polib.pofile(str(copy)).translated_entries())) == list(
                map(str, polib.pofile(str(path)).translated_entries())
            )
        elif "untranslated" not in path.name:
            languages = document.src_lang, document.tgt_lang
            assert set(read_entries(path, *languages)) < set(read_entries(WithDrafts(copy), *languages))
