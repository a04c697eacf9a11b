import json
import os
import re
import resource
from contextlib import contextmanager
from pathlib import Path

import pytest
from lxml import etree

from hf_nar.formats.files import read_entries
from hf_nar.pipeline.setup import Setup
from hf_nar.pipeline.translation import Translation
from hf_nar.text.entries import Entry
from hf_nar.text.flags import Flag, Kind
from tests.formats.test_documents import EMPTY_PO

LANGUAGES = ["--src", "en", "--tgt", "de"]


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_text()
        for path in Path(folder).rglob("*")
        if path.is_file()
    }


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def translate(cli, model_folder):
    return lambda *arguments: cli("translate", *arguments, "--model", model_folder, *LANGUAGES)


@pytest.fixture
def seen(monkeypatch):
    """What a stand-in for the model was given. It writes capitals, flags "odd" and stops once at "stop"."""
    sources, stops = [], ["stop"]

    def shout(self, texts, **options):
        if stops and stops[0] in texts:
            stops.clear()
            raise KeyboardInterrupt
        sources.extend(texts)
        return [
            [Translation(text.upper(), [Flag(Kind.NUMBER, "is odd")] * (text == "odd"))] for text in texts
        ]

    monkeypatch.setattr(Setup, "translate", shout)
    monkeypatch.setattr("hf_nar.pipeline.job.MAX_STEP_SEGMENTS", 2)
    return sources


@contextmanager
def files_of_at_most(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_folder_is_translated_and_kept_up_to_date(translate, seen):
    write(
        {
            "en/a.json": '{"a": "dog"}',
            "en/b/c.txt": "dog\n",
            "en/d.pdf": "",
            "en/.e.txt": "x",
            "f.ftl": "f = cat",
        }
    )
    code, _, errors = translate("en", "f.ftl", "-o", "en/de")
    assert (code, seen) == (0, ["dog", "cat"])
    assert contents("en/de") == {"a.json": '{"a": "DOG"}', "b/c.txt": "DOG\n", "f.ftl": "f = CAT"}
    assert "(1 .pdf)" in errors

    write(
        {"en/de/a.json": '{"a": "Hund"}', "en/de/b/c.txt": "Hund\n", "en/a.json": '{"a": "dog", "b": "tree"}'}
    )
    os.utime("en/de/b/c.txt", (0, 0))
    code, _, errors = translate("en", "f.ftl", "-o", "en/de", "--update")
    assert (code, seen[2:]) == (0, ["tree"])
    assert contents("en/de") == {
        "a.json": '{"a": "Hund", "b": "TREE"}',
        "b/c.txt": "Hund\n",
        "f.ftl": "f = CAT",
    }
    assert "Check en/de/b/c.txt: kept it, although its source is newer" in errors


def test_format_overrides_the_name_and_picks_from_a_folder(translate, seen, monkeypatch):
    write({"en/a.ini": "a=dog\n", "en/b.yaml": "b: cat\n"})
    assert translate("en/a.ini", "--format", "properties")[1] == "a=DOG\n"
    assert translate("en/a.ini", "--format", "text")[1] == "A=DOG\n"
    assert translate("en", "--format", "YML", "-o", "de")[0] == 0
    assert contents("de") == {"b.yaml": "b: CAT\n"}
    with open("en/b.yaml") as file:
        monkeypatch.setattr("sys.stdin", file)
        assert translate("--format", "yaml")[1] == "b: CAT\n"


def test_an_android_file_without_text_is_not_copied(translate, seen):
    resources = '<resources><{0} name="a">red</{0}></resources>'
    write({f"values/{kind}s.xml": resources.format(kind) for kind in ("color", "string")})
    assert translate("values", "-o", "values-de")[0] == 0
    assert list(contents("values-de")) == ["strings.xml"]


def test_an_update_from_standard_input_keeps_a_text(translate, seen, monkeypatch):
    write({"en.txt": "dog\n", "de.txt": "Hund\n"})
    with open("en.txt") as file:
        monkeypatch.setattr("sys.stdin", file)
        assert translate("-o", "de.txt", "--update")[0] == 0
    assert Path("de.txt").read_text() == "Hund\n"


def test_fuzzy_entries_are_redone_on_request(translate, seen):
    header = EMPTY_PO[: EMPTY_PO.index("#. note")]
    write({"a.po": header + '#, fuzzy\n#| msgid "old"\nmsgid "odd"\nmsgstr ""\n"alt"\n'})
    assert translate("a.po")[1].endswith('"alt"\n')
    notes = "# Machine translation by hf-nar.\n# Warning from hf-nar: is odd.\n"
    assert translate("a.po", "--redo-fuzzy")[1] == header + notes + '#, fuzzy\nmsgid "odd"\nmsgstr "ODD"\n'


def test_a_po_says_how_well_the_memory_matched(translate):
    entries = "".join(
        f'msgid "{source}"\nmsgstr ""\n\n' for source in ("a red dog runs", "a red cat runs", "tree")
    )
    write({"a.po": EMPTY_PO[: EMPTY_PO.index("#: a.c")] + entries, "m.csv": "en,de\na red dog runs,Hund\n"})
    lines = translate("a.po", "--memory", "m.csv")[1].splitlines()
    assert [line for line in lines if "by hf-nar" in line] == [
        "# Exact match found by hf-nar.",
        "# Machine translation by hf-nar, from a match of 75%.",
        "# Machine translation by hf-nar.",
    ]


@pytest.mark.parametrize("update", [[], ["--update"]])
def test_an_interrupted_job_resumes_with_its_warnings(translate, seen, update):
    write({"en/a.json": '{"a": "odd"}', "en/a.txt": "odd\n", "en/b.txt": "b\nc\nd\nstop\n"})
    assert translate("en", "-o", "de", *update)[0] == 130
    (journal,) = set(contents("de")) - {"a.json", "a.txt"}
    assert journal.startswith(".")
    with open(f"de/{journal}", "a") as file:
        file.write('\n{"settings": "cut sh')
    code, _, errors = translate("en", "-o", "de", "--batch-size", 1, *update)
    assert (code, seen) == (0, ["odd", "b", "c", "d", "stop"])
    assert contents("de") == {"a.json": '{"a": "ODD"}', "a.txt": "ODD\n", "b.txt": "B\nC\nD\nSTOP\n"}
    assert errors.count("Check segment 1 ('odd'): is odd.") == 2


def test_a_documents_own_warning_is_counted_and_fails_a_strict_job(translate, seen):
    write({"a.json": '{"a": "{n, plural, one", "b": "dog"}'})
    assert translate("a.json")[0] == 0
    code, output, errors = translate("a.json", "--strict")
    assert (code, json.loads(output)["b"]) == (3, "DOG")
    assert "Check a.json: left a untranslated" in errors
    assert "1 warning (document 1)" in errors


def test_a_resumed_update_keeps_a_finished_documents_warnings(translate, seen):
    write({"en/a.json": '{"a": "{n, plural, one", "b": "dog"}', "en/b.txt": "stop\n"})
    assert translate("en", "-o", "de", "--update")[0] == 130
    code, _, errors = translate("en", "-o", "de", "--update", "--strict")
    assert (code, errors.count("Check de/a.json: left a untranslated")) == (3, 1)


@pytest.mark.parametrize("change", [["--beams", 2], ["--memory", "m.csv"], ["--no-fast"]])
def test_a_job_with_other_settings_starts_afresh(translate, seen, change):
    write({"a.txt": "b\nc\nstop\n", "m.csv": "en,de\nx,y\n"})
    translate("a.txt", "-o", "b.txt")
    assert translate("a.txt", "-o", "b.txt", *change)[0] == 0
    assert seen == ["b", "c", "b", "c", "stop"]


def test_a_job_resumes_in_the_same_mode_by_another_name(translate, seen):
    write({"a.txt": "b\nc\nstop\n"})
    translate("a.txt", "-o", "b.txt")
    assert translate("a.txt", "-o", "b.txt", "--fast")[0] == 0
    assert seen == ["b", "c", "stop"]


@pytest.mark.parametrize("before", [{}, {"a.yml": "old"}])
def test_a_full_disk_leaves_no_half_of_a_file_and_loses_no_work(translate, seen, before):
    comment = "#" * 2_000_000
    write({"a.yml": f"a: dog\n{comment}"} | {f"de/{name}": text for name, text in before.items()})
    with files_of_at_most(1_000_000):
        code, _, errors = translate("a.yml", "-o", "de/")
    assert (code, errors) == (1, "hf-nar: error: de/a.yml: File too large.\n")
    assert {name: text for name, text in contents("de").items() if "jsonl" not in name} == before
    assert translate("a.yml", "-o", "de/")[0] == 0
    assert (contents("de"), seen) == ({"a.yml": f"a: DOG\n{comment}"}, ["dog"])


def test_a_resumed_job_explains_all_its_segments(translate, seen):
    write({"a.txt": "first\nsecond\nstop\n"})
    translate("a.txt", "-o", "b.txt")
    assert translate("a.txt", "-o", "b.txt", "--explain", "page.html")[0] == 0
    assert all(word in Path("page.html").read_text() for word in ("FIRST", "STOP"))


def test_a_store_gives_a_keyed_file_its_languages(cli, model_folder):
    write({"en.yml": "en:\n  a: dog\n", "de.yml": "de:\n  a: Hund\n"})
    assert cli("memory", "build", "de.yml", "--model", model_folder, *LANGUAGES, "-o", "store")[0] == 0
    assert cli("translate", "en.yml", "--model", model_folder, "--memory", "store")[1] == "de:\n  a: Hund\n"
    assert "give --tgt" in cli("translate", "en.yml", "--model", model_folder)[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("en", "give -o FOLDER"),
        ("en -o de.json", "not a folder"),
        ("en - -o de", "Standard input"),
        ("en -o en", "would overwrite"),
        ("en en.json -o de", "would overwrite"),
        ("en.json -o de.json --memory en.json", "would overwrite"),
        ("en.json --update", "give it as -o"),
        ("en.json --format pdf", "The formats are .*json"),
        ("en bad.json -o de", "bad.json: It is not valid JSON"),
        ("en.json -o bad.json --update", "bad.json: It is not valid JSON"),
        ("empty -o de", "no files that can be translated"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(translate, seen, arguments, message):
    files = dict.fromkeys(("en/en.json", "en.json", "de.json", "empty/.x"), '{"a": "dog"}') | {
        "bad.json": "{"
    }
    write(files)
    code, _, errors = translate(*arguments.split())
    assert (code, errors.count("\n"), seen, contents(".")) == (1, 1, [], files)
    assert re.search(message, errors)


def test_analyze_counts_segments_and_words_by_band(cli):
    sources = [
        "Open the file.",
        "Open the file.",
        "Open the <b>file</b>.",
        "Open the door.",
        "%s",
        "猫が好き",
    ]
    write(
        {
            "en/a.json": json.dumps(sources),
            "en/b.txt": "Open the door.\n\nOpen the file. Don't wait, {name}!\n",
            "m.csv": "en,de\nOpen the file.,Datei öffnen.\n",
        }
    )
    code, output, _ = cli("analyze", "en", "--memory", "m.csv", *LANGUAGES)
    rows = [line.replace(" ", "").split("|")[1:4] for line in output.splitlines()[2:]]
    assert (code, [" ".join(row) for row in rows if row[1] != "0"]) == (
        0,
        ["100% 3 9", "Repetitions 1 3", "95-99% 1 3", "75-84% 1 3", "0-49% 2 6", "Total 8 24"],
    )
    assert cli("analyze", "en/b.txt")[1].splitlines()[-1].split()[3:6:2] == ["3", "8"]
    assert "give --src and --tgt" in cli("analyze", "en/b.txt", "--memory", "m.csv")[2]


def test_memory_export_writes_a_tmx_that_reads_back(cli):
    pairs = [{"id": '"<', "en": " a < b & ]]>\r\n", "de": "\tc\\ "}, {"en": "\x1b[1m", "de": "x"}]
    write({"m.jsonl": "\n".join(map(json.dumps, pairs))})
    code, _, errors = cli("memory", "export", "m.jsonl", *LANGUAGES, "-o", "m.TMX")
    assert (code, read_entries("m.TMX", "en", "de")) == (0, [Entry(*pairs[0].values())])
    assert "Left out entry '2'" in errors
    assert etree.parse("m.TMX").find("header").get("srclang") == "en"
    assert cli("memory", "export", "m.jsonl", *LANGUAGES, "--format", "tmx")[1] == Path("m.TMX").read_text()
    assert "would overwrite" in cli("memory", "export", "m.TMX", *LANGUAGES, "-o", "m.TMX")[2]
    assert ".tmx or .jsonl" in cli("memory", "export", "m.TMX", *LANGUAGES, "-o", "m.csv")[2]
    assert (
        'xml:lang="de"' in cli("memory", "export", "m.TMX", "--src=en", "--tgt=deu_Latn", "--format=tmx")[1]
    )
