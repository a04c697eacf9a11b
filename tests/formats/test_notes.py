import re
import shutil
import subprocess

import polib
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from lxml import etree

from hf_nar.formats.documents import open_document
from hf_nar.formats.targets import Target
from tests.formats.test_documents import EMPTY_PO

HEADER = EMPTY_PO[: EMPTY_PO.index("#: a.c")]
ENTRY = 'msgid "dog"\nmsgstr "{}"\n'
PLURAL = 'msgid "dog"\nmsgid_plural "dogs"\nmsgstr[0] "{}"\nmsgstr[1] "{}"\n'
VERSION_1 = (
    '<xliff xmlns:mq="MQXliff" xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0"><file>{}</file></xliff>'
)
SEGMENTED = (
    '<source/><seg-source><mrk mtype="seg" mid="7">a</mrk><mrk mtype="seg" mid="8">b</mrk></seg-source>'
)
VERSION_2 = (
    '<xliff><file><unit id="1">{}<originalData/><segment><source>dog</source></segment></unit></file></xliff>'
)
MODEL, NEAR, EXACT = Target("Hund"), Target("Hund", 85), Target("Hund", 100)
WARNED = EXACT.with_warning("a < b")
MACHINE_NOTE, EXACT_NOTE = "Machine translation by hf-nar.", "Exact match found by hf-nar."
NEAR_NOTE, WARNING_NOTE = "Machine translation by hf-nar, from a match of 85%.", "Warning from hf-nar: a < b."


@pytest.fixture(scope="module")
def fill(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notes")

    def run(name, content, *targets, encoding="utf-8"):
        (folder / name).write_text(content, encoding)
        return open_document(folder / name, "en", "de").filled(targets).data.decode(encoding)

    return run


def notes(xliff):
    return [note.text for note in etree.fromstring(xliff).iter("note")]


@pytest.mark.parametrize(
    ("target", "comments"),
    [
        (MODEL, f"# {MACHINE_NOTE}\n# Mine.\n#, fuzzy, c-format\n"),
        (NEAR, f"# {NEAR_NOTE}\n# Mine.\n#, fuzzy, c-format\n"),
        (EXACT, f"# {EXACT_NOTE}\n# Mine.\n#, c-format\n"),
        (WARNED, f"# {EXACT_NOTE}\n# {WARNING_NOTE}\n# Mine.\n#, fuzzy, c-format\n"),
    ],
)
def test_a_po_entry_says_where_its_latest_target_came_from(fill, target, comments):
    empty = HEADER + "# Mine.\n#, c-format\n" + ENTRY.format("")
    emptied = fill("a.po", empty, Target("alt", 70, ("old", "older"))).replace('"alt"', '""')
    assert (
        fill("a.po", empty, target)
        == fill("a.po", emptied, target)
        == HEADER + comments + ENTRY.format("Hund")
    )


def test_plural_forms_have_their_own_comments_and_an_unreviewed_form_stays_fuzzy(fill):
    first = fill("a.po", HEADER + PLURAL.format("", ""), NEAR, WARNED._replace(text="alt"))
    again = fill("a.po", first.replace('"alt"', '""'), Target("Hunde", 100))
    comments = f"# msgstr[1]: {EXACT_NOTE}\n# msgstr[0]: {NEAR_NOTE}\n#, fuzzy\n"
    assert again == HEADER + comments + PLURAL.format("Hund", "Hunde")


@pytest.mark.parametrize(
    ("entry", "text", "warning"),
    [
        (ENTRY.format(""), "Hund\n", "last line break"),
        (ENTRY.format(""), "犬", "ISO-8859-1 lacks"),
        (PLURAL.format("a", "").replace("dogs", "dog"), "Hunde", "right plural form"),
    ],
)
def test_an_exact_match_that_gettext_should_not_use_is_fuzzy(fill, entry, text, warning):
    filled = fill("a.po", HEADER.replace("UTF-8", "ISO-8859-1") + entry, Target(text, 100))
    assert re.search(f"Warning from hf-nar: .*{warning}.*\n#, fuzzy\n", filled)


@given(st.text('a\\"<&]>#\n\r\0\x1b\x85\u2028\ufffeÖ犬\ud800'))
@example('x\nmsgid "y"\\')
def test_a_warning_stays_one_comment_or_note(fill, warning):
    target = MODEL.with_warning(warning)
    filled = fill(
        "a.po", HEADER.replace("UTF-8", "ISO-8859-1") + ENTRY.format(""), target, encoding="latin-1"
    )
    (entry,) = polib.pofile(filled)
    assert (entry.msgstr, entry.fuzzy, entry.tcomment.count("\n")) == ("Hund", True, 1)
    assert "\\\n" not in filled
    (note,) = notes(fill("a.xlf", VERSION_2.format(""), target))
    assert [note.count(sign) for sign in "<&犬"] == [warning.count(sign) for sign in "<&犬"]


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="gettext is not installed")
def test_msgfmt_counts_only_a_clean_exact_match_as_translated(fill):
    entries = "\n".join(ENTRY.format("").replace("dog", word) for word in "abcd")
    filled = fill("a.po", HEADER + entries, EXACT, EXACT.with_warning("x\n\\"), NEAR, MODEL)
    command = ["msgfmt", "--check", "--statistics", "-o", "-", "-"]
    checked = subprocess.run(command, input=filled.encode(), capture_output=True, check=True)
    assert re.findall(rb"\d+", checked.stderr) == [b"1", b"3"]


@pytest.mark.parametrize(
    ("target", "marks", "expected"),
    [
        (MODEL, ("needs-review-translation", "mt-suggestion", "MachineTranslated", None), []),
        (NEAR, ("needs-review-translation", "mt-suggestion", "MachineTranslated", "85"), [NEAR_NOTE]),
        (EXACT, ("translated", "exact-match", "PreTranslated", "100"), []),
        (WARNED, ("needs-review-translation", "exact-match", "PreTranslated", "100"), [WARNING_NOTE]),
    ],
)
def test_xliff_1_and_memoq_say_where_the_latest_target_came_from(fill, target, marks, expected):
    content = "\n <source>dog</source>\n <note>Mine</note>\n"
    unit = f'<trans-unit approved="yes" mq:status="NotStarted">{content}</trans-unit>'
    emptied = fill("a.xlf", VERSION_1.format(unit), Target("alt", 70, ("old",))).replace(">alt<", "><")
    filled = fill("a.xlf", emptied, target)
    assert filled == fill("a.xlf", VERSION_1.format(unit), target)
    unit = etree.fromstring(filled).find(".//trans-unit")
    assert (*unit[1].values(), unit.get("{MQXliff}status"), unit.get("{MQXliff}percent")) == marks
    assert (notes(filled), unit.get("approved")) == ([*expected, "Mine"], "no")


def test_a_segmented_unit_has_the_state_of_its_least_certain_segment(fill):
    first = fill("a.xlf", VERSION_1.format(f"<trans-unit>{SEGMENTED}</trans-unit>"), MODEL, Target("alt", 70))
    again = fill("a.xlf", first.replace(">alt<", "><"), EXACT)
    assert '<target state="needs-review-translation" state-qualifier="mt-suggestion">' in again
    assert sorted(notes(again)) == [f"Segment 1: {MACHINE_NOTE}", f"Segment 2: {EXACT_NOTE}"]


def test_trados_segments_have_their_own_origins(fill):
    statuses = '<sdl:seg-defs><sdl:seg id="7"/><sdl:seg id="8" percent="3"/></sdl:seg-defs>'
    filled = fill(
        "a.sdlxliff", VERSION_1.format(f"<trans-unit>{SEGMENTED}{statuses}</trans-unit>"), EXACT, NEAR
    )
    found = [
        [seg.get(name) for name in ("conf", "origin", "percent")] for seg in etree.XML(filled).iter("{*}seg")
    ]
    assert found == [["Translated", "tm", "100"], ["Draft", "mt", "85"]]
    assert notes(filled) == [f"Segment 2: {NEAR_NOTE}"]


@pytest.mark.parametrize("own", ["", "<notes><note>Mine</note></notes>"])
def test_xliff_2_notes_come_first_and_go_with_their_target(fill, own):
    first = fill("a.xlf", VERSION_2.format(own), NEAR.with_warning("a < b"))
    assert notes(first) == ["Mine"] * bool(own) + [NEAR_NOTE, WARNING_NOTE]
    assert [child.tag for child in etree.XML(first)[0][0]] == ["notes", "originalData", "segment"]
    again = fill("a.xlf", first.replace(">Hund<", "><"), EXACT)
    assert (
        f'<unit id="1">{own}<originalData/><segment state="translated" subState="hf-nar:exact-match">'
        in again
    )
