import gzip

import pytest

from hf_nar.formats.glossaries import pairs, reading
from hf_nar.formats.glossaries.deepl import read_deepl_entries
from hf_nar.formats.glossaries.reading import read_glossaries
from hf_nar.text.glossary import Term

TERMS = [
    Term("password", ("Kennwort", "Losung"), ("Passwort",)),
    Term("file size", ("Dateigröße",)),
    Term("Thunderbird", ("Thunderbird",)),
]
TSV = (
    "password\tKennwort\nPassword\tPasswort\tforbidden\npassword\tLosung\tdated, but allowed here\n"
    "file size\tDateigröße\nThunderbird\t\tdo not translate\n"
)
ROWS = [line.split("\t") for line in TSV.replace(",", "").splitlines()]


def table(separator, *header):
    return "".join(separator.join(row) + "\n" for row in [header, *ROWS] if row)


def tig(text, status=""):
    note = status and f'<termNote type="administrativeStatus">{status}Term-admn-sts</termNote>'
    return f"<tig><term>{text}</term>{note}</tig>"


def entry(*sets, flags=""):
    languages = "".join(f'<langSet xml:lang="{code}">{terms}</langSet>' for code, terms in sets)
    return f'<termEntry weblate-flags="{flags}">{languages}</termEntry>'


def tbx(*entries):
    return (
        f'<!DOCTYPE martif SYSTEM "absent.dtd"><martif><text><body>{"".join(entries)}</body></text></martif>'
    )


def multiterm(text):
    for old, new in {
        "martif": "mtf",
        "termEntry": "conceptGrp",
        '<langSet xml:lang="en-US">': '<languageGrp><language lang="EN-US" type="English"/>',
        '<langSet xml:lang="de">': '<languageGrp><language type="Deutsch"/>',
        "langSet": "languageGrp",
        "tig>": "termGrp>",
        '<termNote type="administrativeStatus">': '<descripGrp><descrip type="StatusTerm">',
        "Term-admn-sts</termNote>": "</descrip></descripGrp>",
        "deprecated": "OBSOLETE",
    }.items():
        text = text.replace(old, new)
    return text


TBX = tbx(
    entry(
        ("en-US", tig("password")),
        ("de", tig("Losung", "admitted") + tig("Passwort", "deprecated")),
        ("de", tig("Kennwort", "preferred")),
    ),
    entry(("de", tig("Dateigröße (f.)")), ("en-US", tig("\n file\n <hi>size</hi> [noun] "))),
    entry(("en-US", tig("Thunderbird")), ("de", tig("Thunderbird"))),
    entry(("en-US", tig("orphan"))),
)
TBX_2019 = (
    TBX.replace("<martif>", '<tbx xmlns="urn:iso:std:iso:30042:ed-2" xmlns:min="urn:min">')
    .replace("martif", "tbx")
    .replace("termEntry", "conceptEntry")
    .replace("langSet", "langSec")
    .replace("tig>", "termSec>")
)
SAVED_FORMS = {
    "omegat.txt": "# -*- coding: utf-8 -*-\n#old\tterm\n" + TSV,
    "latin-1.txt": TSV.encode("latin-1"),
    "late latin-1.txt": ("# padding\n" * 30_000 + TSV).encode("latin-1"),
    "utf-16.TXT": TSV.replace("\n", "\r\n").encode("utf-16"),
    "mac.utf8": "\ufeff" + TSV.replace("\n", "\r").replace("ö", "o\u0308").replace(" size", "\u00a0size "),
    "packed.tsv.gz": gzip.compress(TSV.encode()),
    "commas.csv": table(","),
    "semicolons.csv": "sep=;\nTerms, 2024;;\n;;\n" + table(";", "English", "Deutsch", "Status") + ";;\n",
    "joined.csv": 2 * table(",", "Source term", "Target term", "Usage"),
    "brackets.tsv": table("\t", "Term [en]", "Term [de]", "Flags"),
    "columns.csv": "#,de,en,Forbidden,Do not translate,Note\n1,Kennwort; Losung,password,Passwort,no,\n"
    '2,Dateigröße,"file size",,,deprecated\n3,,Thunderbird,FALSE,x,\n',
    "2008.tbx": TBX,
    "ntig.tbx": TBX.replace("<tig>", "<ntig><termGrp>").replace("</tig>", "</termGrp></ntig>"),
    "2019.tbx": TBX_2019,
    "dct.xml": TBX_2019.replace('termNote type="administrativeStatus"', "termNote").replace(
        "termNote", "min:administrativeStatus"
    ),
    "weblate.tbx": tbx(
        entry(("en", tig("password")), ("de", tig("Passwort")), flags="terminology, forbidden"),
        *(entry(("en", tig(source)), ("de", tig(target))) for source, target, *_ in ROWS[:4]),
        entry(("en", tig("Thunderbird")), ("de", tig("")), flags="read-only"),
    ),
    "multiterm.xml": multiterm(TBX).encode("utf-16"),
}


def read(folder, name, content, src="en", tgt="de"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_glossaries(folder / name, src, tgt)


@pytest.mark.parametrize("name", SAVED_FORMS)
def test_every_saved_form_gives_the_same_terms(tmp_path, name):
    assert read(tmp_path, name, SAVED_FORMS[name]) == TERMS


@pytest.mark.parametrize(
    "content",
    [
        '"location","source","target","id","fuzzy","context"\n"","a, b","c; d","","False",""\n',
        '"a, b",c,en,de\n"a, b",e,en,fr\n"a, b",d,EN,DE\nf,g,de,en\n',
        'sep=,\nTerms,,,\n"a, b",c,en,de,note\n"a, b",d,en,de\n',
        'Source,Target,From,To\n"a, b",c,en,de\n"a, b",e,en,fr\n"a, b",d,en,de\n',
    ],
)
def test_exports_of_weblate_and_deepl(tmp_path, content):
    assert read(tmp_path, "terms.csv", content) == [Term("a, b", ("c", "d"))]


def test_terms_that_look_like_a_header_or_like_synonyms(tmp_path, caplog):
    rows = [("English", "Englisch"), ("R and D", "F&amp;E"), ("and|or", "und|oder")]
    terms = read(tmp_path, "a.tsv", "\n".join(map("\t".join, rows)))
    assert terms == [Term(source, (target,)) for source, target in rows]
    assert "column 1 as en" in caplog.text


def test_regions(tmp_path):
    content = tbx(
        entry(("en-GB", tig("lorry")), ("en-US", tig("truck")), ("pt-BR", tig("a")), ("pt-PT", tig("b"))),
        entry(("en", tig("bus")), ("pt-PT", tig("c"))),
        entry(("en", tig("car")), ("PT-br", tig("d"))),
    )
    expected = [Term("lorry", ("a",)), Term("truck", ("a",)), Term("car", ("d",))]
    assert read(tmp_path, "a.tbx", content, "en-US", "pt_BR") == expected
    with pytest.raises(ValueError, match="pt-BR or pt-PT"):
        read(tmp_path, "a.tbx", content, tgt="pt")
    general = content.replace("pt-PT", "pt")
    assert [term.targets[0] for term in read(tmp_path, "a.tbx", general, tgt="pt-BR")] == [*"aacd"]


def test_an_outdated_source_term_gets_the_approved_translation(tmp_path):
    assert Term("Passwort", ("password",)) in read(tmp_path, "a.tbx", TBX, "de", "en")


def test_the_first_glossary_wins(tmp_path):
    (tmp_path / "a.tsv").write_text(TSV)
    only_forbids = Term("file size", (), ("Umfang",))
    later = {"File size": ["Umfang", "Größe"], "pane": "Bereich"}
    assert read_glossaries(
        [("PASSWORD", "Passwort"), only_forbids, later, tmp_path / "a.tsv"], "en", "de"
    ) == [
        Term("PASSWORD", ("Passwort",)),
        Term("file size", ("Größe",), ("Umfang",)),
        Term("pane", ("Bereich",)),
        TERMS[2],
    ]


def test_pairs_of_one_glossary_are_synonyms():
    assert read_glossaries(zip("aa", "bc", strict=True), "en", "de") == [Term("a", ("b", "c"))]
    assert read_glossaries([[["a", "b"]], [["a", "c"]]], "en", "de") == [Term("a", ("b",))]


@pytest.mark.parametrize("given", [3, {"a": None}, {"a": []}, {" ": "b"}, [("a", "b", "c")], [("a",)], b"a"])
def test_objects_that_are_no_glossary(given):
    with pytest.raises(ValueError, match="glossary"):
        read_glossaries(given, "en", "de")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xlsx", "PK", "Unknown kind of file"),
        ("a.csv", "", "no term in both"),
        ("a.tbx", "", "not well-formed"),
        ("a.tbx", TBX[:-20], "not well-formed"),
        ("a.xml", "<tmx/>", "neither TBX nor MultiTerm"),
        ("a.tbx", TBX.replace('"de"', '"fr"'), "found 'en-US', 'fr'"),
        ("a.csv", "Concept,English,French\n1,file,fichier\n", "'English', 'French'. A header"),
        ("a.csv", "English,Status\nfile,preferred\n", "must name both languages"),
        ("a.csv", "file,\x1b[1mDatei\n", "control character"),
        ("a.csv", "file,fichier,en,fr\n", "found 'en to fr'"),
        ("a.csv", "file,Datei,en,de\npane,Bereich\nrow,Zeile,en,de\n", "Line 2 lacks the two languages"),
        ("a.csv", "en,de,file,Datei\nen,de,pane,Bereich\n", "Every row has 'en' in column 1"),
        ("a.txt", "file Datei\npane Bereich\n", "one column"),
        ("a.csv", "en,de\nfile,Datei,Akte\n", "Line 2 has 3 columns"),
        ("a.tsv", "a\t" + "b" * 1025, "limit is 1,024"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        read(tmp_path, name, content)


@pytest.mark.parametrize(("module", "limit"), [(pairs, "MAX_PAIRS"), (reading, "MAX_FILE_BYTES")])
def test_limits(tmp_path, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 4)
    with pytest.raises(ValueError, match="limit"):
        read(tmp_path, "a.tsv", TSV)


def test_deepl_entries_are_taken_literally():
    expected = [Term("#tag", ('"a; b"',)), Term("en", ("de",))]
    assert read_deepl_entries('#tag\t"a; b"\r\n\r\nen\tde') == expected
    assert read_deepl_entries('#tag,"""a; b""",en,de\nen,de\n', "csv") == expected
    for entries in ("a\tb\nc", "a\tb\nc\t ", "a\tb\nc\td\te"):
        with pytest.raises(ValueError, match="Line 2"):
            read_deepl_entries(entries)


@pytest.mark.parametrize(
    ("name", "language", "count"),
    [
        ("tbx2008-basic.en-fr-de.tbx", "fr", 7),
        ("tbx2019-astronomy.en-es.tbx", "es", 92),
        ("omegat-latin1.en-de.txt", "de", 31),
        ("multiterm-cls.multilingual.xml", "de", 36),
    ],
)
def test_real_files_read_whole(shared_data, name, language, count):
    path = shared_data / "glossaries" / name
    assert sum(len(term.targets + term.forbidden) for term in read_glossaries(path, "en", language)) == count
