import gzip

import pytest

from hf_nar.formats.documents import open_document
from hf_nar.formats.files import read_entries
from hf_nar.formats.targets import Target
from tests.formats.test_files import pairs, read

RED = ("red", "rot")


@pytest.mark.parametrize(
    ("content", "line", "expected"),
    [
        ("en,de,note\nHello, world,Hallo Welt\nred,rot\n", 2, [RED]),
        ("id;en;de;note\n1;red;rot;\n\n2;Stop; go;Los;\n", 4, [RED]),
        ("en,de,note\nred,rot\nHello,Hallo, Welt\n", 3, [RED, ("Hello", "Hallo")]),
        ("en,de\nred,rot\nred,rot\nYes, sir\n", 4, [RED, RED, ("Yes", " sir")]),
    ],
)
def test_a_separator_that_seems_to_be_text_gets_its_row_named(tmp_path, caplog, content, line, expected):
    assert pairs(read(tmp_path, "a.csv", content)) == expected
    assert f"Check line {line}: " in caplog.text


@pytest.mark.parametrize(
    "rows", ['red," rot",x', " red, rot,x", "red, rot, x\nblue, blau, y", '"red, or pink",rot,x']
)
def test_spaces_that_are_meant_get_no_warning(tmp_path, caplog, rows):
    assert len(read(tmp_path, "a.csv", f"en,de,note\n{rows}\n")) == rows.count("\n") + 1
    assert not caplog.text


@pytest.mark.parametrize(
    "header",
    [
        "German text,English text",
        "Text (German),Text (English)",
        "Source (de-DE),Target (en-US)",
        "Deutscher Text,Englischer Text",
        "Translation: DE,Original sentence in English",
    ],
)
def test_a_heading_may_say_more_than_its_language(tmp_path, header):
    assert pairs(read(tmp_path, "a.csv", f"{header}\nrot,red\n")) == [RED]


def test_such_headings_for_other_languages_are_no_pair(tmp_path):
    with pytest.raises(ValueError, match="found 'French text', 'English text'"):
        read(tmp_path, "a.csv", "French text,English text\nrouge,red\n")


@pytest.mark.parametrize("header", ["en\tde\n", ""])
def test_a_stray_quote_does_not_halve_cells_of_several_lines(tmp_path, header):
    cells = '"One\ntwo"\t"Eins\nzwei"\n'
    entries = read(tmp_path, "a.tsv", f'{header}{cells}5" disk\t5-Zoll-Diskette\n')
    assert pairs(entries) == [("One\ntwo", "Eins\nzwei"), ('5" disk', "5-Zoll-Diskette")]
    for content in ('"Go\tLos\n' + cells, cells.replace("One", 'A 5" disk')):
        with pytest.raises(ValueError, match=f"line {1 + bool(header)} has unbalanced quotes"):
            read(tmp_path, "a.tsv", header + content)


def test_a_quotation_over_whole_rows_of_a_corpus_is_text(tmp_path):
    rows = [('"Go.', '"Geh.'), ('Now."', 'Jetzt."')]
    assert pairs(read(tmp_path, "a.tsv", "".join(f"{en}\t{de}\n" for en, de in rows))) == rows


def test_a_lone_carriage_return_ends_a_line_only_where_no_line_feed_does(tmp_path):
    expected = [("a\rb", "c"), ("d", "e\rf")]
    (tmp_path / "m.en").write_bytes(b"a\rb\r\nd\r\n")
    assert pairs(read(tmp_path, "m.de", b"c\ne\rf\n")) == expected
    assert pairs(read(tmp_path, "a.tsv", b"en\tde\na\rb\tc\nd\te\rf\n")) == expected
    (tmp_path / "m.en").write_bytes(b"red\rblue\r")
    assert pairs(read(tmp_path, "m.de", b"rot\nblau\n")) == [RED, ("blue", "blau")]
    assert pairs(read(tmp_path, "mac.csv", b'en,de\rred,rot\r"a\nb",c\r')) == [RED, ("a\nb", "c")]
    (tmp_path / "a.txt").write_bytes(b"a\rb\nc\n")
    document = open_document(tmp_path / "a.txt", "en", "de")
    assert document.filled(list(map(Target, document.sources))).data == b"a b\nc\n"


@pytest.mark.parametrize("name", ["a.tsv.gz", "a.jsonl.gz", "a.en.gz", "a.po.gz", "a.tmx.gz", "a.xlf.gz"])
def test_a_packed_line_of_400_megabytes_is_refused_at_the_limit(tmp_path, name):
    # It is cut short, which only a reader that went on to the end would notice.
    data = gzip.compress(b"<xliff><tu>") + (gzip.compress(b"x" * 10**6) * 400)[:-9]
    for path in (name, "a.de.gz"):
        (tmp_path / path).write_bytes(data)
    with pytest.raises(ValueError, match=r"limit of (10 MiB|10,000,000 bytes)"):
        read_entries(tmp_path / name, "en", "de")


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("name", "content", "limit"),
    [
        ("a.csv", "en,de\n" + "x" * 200_000 + ",y", "line 2 .* limit of 100,000 characters\\."),
        ("a.tsv", "x" * 200_000 + "\ty", "line 1 .* limit of 100,000 characters\\."),
        ("a.jsonl", "[" * 100_000, "Line 1 nests deeper than Python's limit of \\d"),
        ("a.tmx", f"<{'x' * 60_000}/>", "limit of 50,000 bytes"),
        ("a.tmx", f'<!DOCTYPE x [<!ENTITY e0 "ha">{LAUGHS}]><tmx>&e9;</tmx>', "limit of 5 times"),
    ],
    ids=["csv", "no header", "jsonl", "name", "entities"],
)
def test_input_past_a_limit_is_told_the_limit(tmp_path, name, content, limit):
    with pytest.raises(ValueError, match=limit):
        read(tmp_path, name, content)
