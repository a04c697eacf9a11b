import io

import pytest

from hf_nar.formats.control_characters import ControlsMarked
from hf_nar.formats.records import json_lines
from hf_nar.formats.tmx import tmx_lines
from hf_nar.text.entries import Entry
from tests.formats.test_files import pairs, read, tmx


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1"])
@pytest.mark.parametrize("control", ["\x1e", "\0", "&#x1E;", "&#11;", "&#xFFFF;", "<![CDATA[\x0b]]>"])
def test_a_control_character_costs_only_its_unit(tmp_path, caplog, control, encoding):
    rows = [("Close&#9;it", "Schließen"), (f"Top{control}shelf", "Fach"), ("Empty&#10;it", "Leeren")]
    prolog = f'<?xml version="1.0" encoding="{encoding}"?>'
    content = tmx([("", {"en": en, "de": de}) for en, de in rows], prolog).encode(encoding)
    assert pairs(read(tmp_path, "a.tmx", content)) == [("Close\tit", "Schließen"), ("Empty\nit", "Leeren")]
    assert "skipped unit 2, which has a control character" in caplog.text


@pytest.mark.parametrize("size", range(3, 12))
def test_a_reference_is_found_wherever_the_stream_is_cut(size):
    stream = ControlsMarked(io.BytesIO(b"<a>&amp;b&#x0001E;&#32;&#1;</a>"))
    assert b"".join(iter(lambda: stream.read(size), b"")) == b"<a>&amp;b&#xFDD0;&#32;&#xFDD0;</a>"


@pytest.mark.parametrize(("name", "write"), [("a.tmx", tmx_lines), ("a.jsonl", json_lines)])
def test_an_export_keeps_contexts_plural_forms_and_dates(tmp_path, name, write):
    entries = [
        Entry("1", "%d files", "%d de fișiere", "a < b", "other", "2024-03-01T10:20:30Z"),
        Entry("2", "red", "roșu"),
    ]
    assert read(tmp_path, name, "".join(write(entries, "en", "ro")), tgt="ro") == entries


def test_contexts_and_dates_of_other_tools(tmp_path):
    content = tmx([('creationdate="20200102T030405Z"', {"en": "Open", "de": "Offen"})])
    entry = Entry("1", "Open", "Offen", "state", "", "2020-01-02T03:04:05Z")
    for kind, context in (("id", "state"), ("x-Context", "")):  # OmegaT's key, and Trados's hash
        labelled = content.replace("<tuv", f'<prop type="{kind}">state</prop><tuv', 1)
        assert read(tmp_path, "a.tmx", labelled) == [entry._replace(context=context)]
    assert read(tmp_path, "a.csv", "Key,en,de,Date\nstate,Open,Offen,2020-01-02 04:04:05+01:00\n") == [entry]
