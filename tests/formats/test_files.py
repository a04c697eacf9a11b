import csv
import gzip
import io
import json

import datasets
import polib
import pytest

from hf_nar.formats.files import read_entries
from hf_nar.text.entries import Entry

PAIRS = [("Open, then save", "Öffnen; dann speichern"), ('Say "hi"', 'Sag "hallo"'), ("a < b", "a < b?")]


def table(separator, header=("en", "de"), **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n", **options).writerows(
        [header, *PAIRS] if header else PAIRS
    )
    return text.getvalue()


def tmx(units, prolog=""):
    body = "".join(
        f"<tu {attributes}>"
        + "".join(f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in sides.items())
        + "</tu>"
        for attributes, sides in units
    )
    return f'{prolog}<tmx version="1.4"><header/><body>{body}</body></tmx>'


def read(folder, name, content, src="en", tgt="de"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_entries(folder / name, src, tgt)


def pairs(entries):
    return [(entry.source, entry.target) for entry in entries]


JSON_LINES = "".join(json.dumps({"translation": {"en": en, "de": de}}) + "\n" for en, de in PAIRS)
TMX = tmx(
    [
        ("", {"EN-US": en.replace("<", "&lt;"), "fr": "-", "de-DE": de.replace("<", "&lt;")})
        for en, de in PAIRS
    ]
)
SAVED_FORMS = {
    "clean.csv": table(","),
    "semicolons.csv": table(";"),
    "tabs.CSV": table("\t"),
    "all quoted.csv": table(",", quoting=csv.QUOTE_ALL),
    "windows.csv": "\ufeff" + table(",").replace("\n", "\r\n"),
    "excel hint.csv": "sep=;\n" + table(";"),
    "title.csv": 'Project "X, 2024\n,\n' + table(",", ("EN", "De ")) + ",\n\n",
    "names.csv": table(";", ("English", "Deutsch")),
    "german names.csv": table(";", ("Englisch", "Deutsch")),
    "roles.csv": table(",", ("Source", "Target")),
    "no header.csv": table(";", None),
    "joined.csv": table(",") + "en,de\n",
    "spreadsheet.tsv": table("\t"),
    "all quoted.tsv": table("\t", quoting=csv.QUOTE_ALL),
    "corpus.tsv": "".join(f"{en}\t{de}\n" for en, de in PAIRS),
    "reordered.tsv": "de\tnote\ten\n" + "".join(f"{de}\t\t{en}\t\n" for en, de in PAIRS),
    "clean.jsonl": JSON_LINES,
    "windows.jsonl": "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "flat.jsonl": "\n".join(json.dumps({"DE": de, "EN": en}) for en, de in PAIRS),
    "packed.jsonl.gz": gzip.compress(JSON_LINES.encode()),
    "clean.tmx": TMX,
    "version 1.1.tmx": TMX.replace("xml:lang", "lang"),
    "utf-16.tmx": ('<?xml version="1.0" encoding="UTF-16"?><!DOCTYPE tmx SYSTEM "tmx14.dtd">' + TMX).encode(
        "utf-16"
    ),
    "packed.tmx.gz": gzip.compress(TMX.encode()),
}


@pytest.mark.parametrize("name", SAVED_FORMS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, name):
    entries = read(tmp_path, name, SAVED_FORMS[name])
    assert entries == [Entry(str(number), *pair) for number, pair in enumerate(PAIRS, 1)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", table(",", ("en", "fr")), "found 'en', 'fr'"),
        ("a.csv", "en,de\nred,rot\nyes, please,ja\n", "Line 3 has 3 columns"),
        ("a.csv", 'en,de\n"red,rot\ngreen,grün\n', "line 2 has unbalanced quotes"),
        ("a.csv", "en,de,de\na,b,c\n", "two columns named 'de'"),
        ("a.csv", table(",", ("text_de", "text_en")), "found 'text_de', 'text_en'"),
        ("a.csv", "x" * 200_000 + ",y", "header row"),
        ("a.tmx", tmx([("", {"en": "a", "de-AT": "b"}), ("", {"en": "c", "de-CH": "d"})]), "de-AT or de-CH"),
        ("a.tsv", "1\tred\trot\n", "header row"),
        ("a.csv", table(",").encode("cp1252"), "Line 2 is not UTF-8"),
        ("a.csv", "en,de\na,b\n".encode("utf-16-le"), "not UTF-8"),
        ("a.csv", "en,de\n", "no entries"),
        ("a.csv", "en,de\n,rot\n", "no sources"),
        ("a.csv", "en,de\nred,\n", "no targets.*1 with no target"),
        ("a.jsonl", JSON_LINES + '{"en": "x', "Line 4 is not one whole JSON object"),
        ("a.jsonl", '{"en": "x", "de": 5}', "Line 1 has 5 where text should be"),
        ("a.jsonl", JSON_LINES.replace('"de"', '"fr"'), "found 'en', 'fr'"),
        ("a.jsonl", json.dumps({"en": "x" * 100_001, "de": "y"}), "The limit is 100,000"),
        ("a.jsonl.gz", gzip.compress(JSON_LINES.encode())[:-9], "ended before"),
        ("a.tmx", TMX[:-20], "not well-formed XML"),
        ("a.tmx", TMX.replace("de-DE", "es"), "found 'EN-US', 'fr', 'es'"),
        ("a.tmx", "<html/>", "no TMX translation units"),
        ("a.tmx", tmx([("", {"en": "<hi>" * 300 + "</hi>" * 300, "de": "x"})]), "limit of 256"),
        ("a.xlf", TMX, "not XLIFF"),
        ("a.po", "this is no catalog", "not a valid gettext catalog"),
        ("a.mo", "nor", "not a valid gettext catalog"),
        ("a.docx", "x", "Unknown kind of file"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_read_gets_its_cause_named(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        read(tmp_path, name, content)


def test_quotes_in_a_corpus_tsv_are_text(tmp_path):
    assert pairs(read(tmp_path, "a.tsv", '"Yes"\t"Ja"\nNo\tNein\n')) == [('"Yes"', '"Ja"'), ("No", "Nein")]
    assert pairs(read(tmp_path, "a.tsv", '"Go on\t"Weiter\nNo\tNein\n')) == [
        ('"Go on', '"Weiter'),
        ("No", "Nein"),
    ]


@pytest.mark.parametrize("row", [("English", "Deutsch"), ("German", "Deutsch")])
def test_names_of_languages_among_the_pairs_are_no_header(tmp_path, row):
    rows = [("Open", "Öffnen"), row, ("Save", "Sichern")]
    assert pairs(read(tmp_path, "a.tsv", "".join(f"{en}\t{de}\n" for en, de in rows))) == rows


def test_a_line_break_code_leaves_a_space_and_a_rival_variant_is_counted(tmp_path, caplog):
    content = tmx([("", {"en": "one<ph>&lt;br/></ph>two", "DE": "alt", "de": "neu"})]).replace('"DE"', '"de"')
    assert pairs(read(tmp_path, "a.tmx", content)) == [("one two", "neu")]
    assert "1 with a later variant" in caplog.text


def test_ids_are_kept_and_id_can_be_indonesian(tmp_path):
    assert read(tmp_path, "a.csv", "ID,en,de\nx7,red,rot\n") == [Entry("x7", "red", "rot")]
    assert read(tmp_path, "a.jsonl", '{"id": 7, "translation": {"en": "red", "de": "rot"}}') == [
        Entry("7", "red", "rot")
    ]
    assert read(tmp_path, "a.csv", "en,id\nred,merah\n", tgt="id") == [Entry("1", "red", "merah")]
    assert read(tmp_path, "a.jsonl", '{"en": "red", "id": "merah"}', tgt="id") == [Entry("1", "red", "merah")]


def test_tmx_inline_codes_and_skipped_units(tmp_path, caplog):
    marked = '<bpt i="1">{\\b </bpt>Save<ept i="1">}</ept> <hi>the</hi><!-- note --> file<ph>&lt;br></ph>'
    units = [
        ('tuid="a"', {"en": marked, "de": "Sichern"}),
        ("", {"en": "x", "fr": "y"}),
        ("", {"en": "x", "de": " "}),
    ]
    assert read(tmp_path, "a.tmx", tmx(units)) == [Entry("a", "Save the file", "Sichern")]
    assert "skipped 2 (1 with one of the two languages missing, 1 with no target)" in caplog.text


def test_the_newest_of_conflicting_tmx_units_comes_last(tmp_path):
    dated = [("2024", "red", "neu"), ("2023", "blue", "blau"), ("2020", "red", "alt")]
    units = [(f'changedate="{year}0101T000000Z"', {"en": en, "de": de}) for year, en, de in dated]
    assert pairs(read(tmp_path, "a.tmx", tmx(units))) == [("red", "alt"), ("blue", "blau"), ("red", "neu")]


@pytest.mark.parametrize("suffix", ["tmx", "xlf"])
def test_external_entities_are_never_fetched(tmp_path, suffix):
    (tmp_path / "secret").write_text("SECRET")
    prolog = f'<!DOCTYPE x [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    xliff = "<xliff><file><trans-unit><source>&e;</source><target>x</target></trans-unit></file></xliff>"
    content = tmx([("", {"en": "&e;", "de": "x"})], prolog) if suffix == "tmx" else prolog + xliff
    with pytest.raises(ValueError, match="Entity 'e' not defined"):
        read(tmp_path, f"a.{suffix}", content)


def test_po_and_mo(tmp_path, caplog):
    catalog = polib.POFile()
    catalog.metadata = {"Language": "de", "Content-Type": "text/plain; charset=UTF-8"}
    catalog.append(
        polib.POEntry(
            msgid="%d file", msgid_plural="%d files", msgstr_plural={0: "%d Datei", 1: "%d Dateien"}
        )
    )
    catalog.append(polib.POEntry(msgid="Open", msgstr="Öffnen"))
    catalog.append(polib.POEntry(msgid="Guess", msgstr="Rate", flags=["fuzzy"]))
    catalog.append(polib.POEntry(msgid="Gone", msgstr="Weg", obsolete=True))
    expected = [("%d file", "%d Datei"), ("%d files", "%d Dateien"), ("Open", "Öffnen")]
    assert pairs(read(tmp_path, "a.po", str(catalog))) == expected
    assert "1 with the fuzzy flag" in caplog.text
    assert pairs(read(tmp_path, "a.mo", catalog.to_binary())) == expected
    assert pairs(read(tmp_path, "a.po", str(catalog), "de", "en")) == [pair[::-1] for pair in expected]
    with pytest.raises(ValueError, match="found 'de'"):
        read(tmp_path, "a.po", str(catalog), tgt="fr")


@pytest.mark.parametrize(
    ("pattern", "given"), [("train.{}", "train.en"), ("train.{}", "train"), ("{}.txt", "de.txt")]
)
def test_two_aligned_files(tmp_path, pattern, given):
    (tmp_path / pattern.format("en")).write_text("red\n\nblue\n")
    (tmp_path / pattern.format("de")).write_text("rot\r\n\r\nblau")
    assert pairs(read_entries(tmp_path / given, "en", "de")) == [("red", "rot"), ("blue", "blau")]
    (tmp_path / pattern.format("de")).write_text("rot\nblau\n")
    with pytest.raises(ValueError, match="3 lines and the target file has 2"):
        read_entries(tmp_path / given, "en", "de")


def test_datasets(tmp_path):
    dataset = datasets.Dataset.from_list([{"translation": {"en": en, "de": de}} for en, de in PAIRS])
    splits = datasets.DatasetDict(test=dataset.select([0]), train=dataset)
    splits.save_to_disk(tmp_path / "saved")
    dataset.to_parquet(tmp_path / "a.parquet")
    for memory in (
        dataset,
        splits,
        dataset.to_iterable_dataset(),
        tmp_path / "saved",
        tmp_path / "a.parquet",
        PAIRS,
    ):
        assert pairs(read_entries(memory, "en", "de")) == PAIRS


def test_real_files_give_their_expected_counts(shared_data, cli):
    folder = shared_data / "formats"
    with (folder / "EXPECTED.tsv").open() as expectations:
        rows = list(csv.DictReader(expectations, delimiter="\t"))
    assert rows
    for row in rows:
        code, output, errors = cli(
            "memory", "export", folder / row["file"], "--src", row["source_lang"], "--tgt", row["target_lang"]
        )
        assert output.count("\n") == int(row["complete_pairs"]), row["file"]
        assert code == 0 if output else "no targets" in errors
        code, _, errors = cli(
            "memory", "export", folder / row["file"], "--src", row["source_lang"], "--tgt", "ja"
        )
        assert code == 1
        assert "but found" in errors, row["file"]
