import io
import json
import os

import pytest

from hf_nar import Datastore, KNNConfig
from tests.formats.test_documents import EMPTY_PO
from tests.tiny import LANGUAGES, PAIRS, parallel_model, word_tokenizer


@pytest.fixture
def model(model_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "memory.csv").write_text('id,en,de\na,red dog,roter Hund\nb,two lines,"zwei\nZeilen"\n')
    (tmp_path / "input.txt").write_bytes("\ufeffred dog\r\n\r\ntwo lines\r\ngreen tree".encode())
    return ["--model", model_folder, "--src", "en", "--tgt", "de", "--device", "cpu"]


def test_translate_writes_one_line_for_each_input_line(cli, model, tmp_path, monkeypatch):
    code, output, _ = cli("translate", "input.txt", *model, "--memory", "memory.csv")
    assert (code, output.split("\n")[:3], output.count("\n")) == (0, ["roter Hund", "", "zwei Zeilen"], 4)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO((tmp_path / "input.txt").read_bytes())))
    assert cli("translate", *model, "--memory", "memory.csv", "-o", "out.txt", "--batch-size", 1)[:2] == (
        0,
        "",
    )
    assert (tmp_path / "out.txt").read_text(encoding="utf-8") == output


def test_translate_fills_a_po_in_place_with_the_files_own_languages(cli, model_folder, tmp_path):
    (tmp_path / "a.po").write_text(EMPTY_PO)
    (tmp_path / "terms.tsv").write_text("file\tDatei\nfiles\tDateien\n")
    code, *_ = cli(
        "translate",
        tmp_path / "a.po",
        "--model",
        model_folder,
        "--memory",
        tmp_path / "terms.tsv",
        "-o",
        tmp_path / "a.po",
    )
    assert code == 0
    assert 'msgstr[0] "Datei"\nmsgstr[1] "Dateien"' in (tmp_path / "a.po").read_text(encoding="utf-8")


def test_translate_takes_a_parallel_model_and_its_options(cli, model):
    parallel_model("disco").save_pretrained("disco", tokenizer=word_tokenizer())
    arguments = ["translate", "input.txt", *model, "--model", "disco", "--memory", "memory.csv"]
    code, output, _ = cli(*arguments, "--decoding", "easy_first", "--iterations", 3, "--length-beam", 2)
    assert (code, output.count("\n")) == (0, 4)
    assert "no option num_beams" in cli(*arguments, "--beams", 4)[2]


def test_the_life_of_a_store(cli, model):
    def exported(*arguments):
        return [json.loads(line) for line in cli("memory", "export", *arguments)[1].splitlines()]

    assert cli("memory", "build", "memory.csv", *model, "-o", "store", "--ngram", 2)[0] == 0
    assert exported("store") == exported("memory.csv", "--src", "en", "--tgt", "de")
    assert exported("store")[0] == {"id": "a", "translation": {"en": "red dog", "de": "roter Hund"}}
    assert cli("memory", "add", "store", "--pair", "red dog", "Rothund")[:2] == (0, "1\n")
    assert cli("translate", "input.txt", *model, "--memory", "store")[1].startswith("Rothund\n")
    assert "entries with keys on demand: 1\n" in cli("memory", "info", "store")[1]

    assert cli("memory", "build", "store", *model[:2], "-o", "store")[0] == 0
    info = cli("memory", "info", "store")[1]
    assert all(
        fact in info for fact in ("entries: 3\n", "n-gram: 2\n", "on demand: 0\n", "tiny-marian", "en to de")
    )
    assert cli("memory", "remove", "store", "b", "--source", "red dog")[1].split() == ["a", "b", "1"]
    assert exported("store") == []


def test_a_store_is_replaced_only_on_request_and_keeps_its_settings_when_rebuilt(cli, model, stock):
    settings = {"prefix": "red ", "knn_config": KNNConfig("all", k=4), "output_dir": "store"}
    Datastore.build(*stock("marian"), PAIRS, **LANGUAGES, **settings)
    assert "--overwrite" in cli("memory", "build", "memory.csv", *model, "-o", "store")[2]
    assert cli("memory", "build", "store", *model, "-o", "store")[0] == 0
    store = Datastore.from_pretrained("store")
    assert (len(store), store.knn_config, store.inner.contents.prefix) == (24, KNNConfig("all", k=4), "red ")
    assert cli("memory", "build", "memory.csv", *model, "-o", "store", "--overwrite")[0] == 0
    assert len(Datastore.from_pretrained("store")) == 2


def test_neither_of_two_aligned_files_is_overwritten(cli, model, tmp_path):
    for language in ("en", "de"):
        (tmp_path / f"train.{language}").write_text("x")
    assert (
        "would overwrite" in cli("translate", "input.txt", *model, "--memory", "train", "-o", "train.de")[2]
    )


def test_an_incomplete_model_folder_is_named(cli, model, stock, tmp_path):
    stock("t5")[0].save_pretrained("t5")
    assert "no tokenizer files" in cli("translate", "input.txt", *model, "--model", "t5")[2]
    os.truncate("t5/model.safetensors", 5000)
    assert "are damaged" in cli("translate", "input.txt", *model, "--model", "t5")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("translate absent.txt MODEL", "absent.txt: No such file"),
        ("translate input.txt MODEL --memory absent.tmx", "absent.tmx: No such file"),
        ("translate input.txt MODEL --model ./absent", "No such model folder"),
        ("translate input.txt MODEL --tgt fr", "translates en to de"),
        ("translate input.txt MODEL --device tpu9", "Cannot use the device"),
        ("translate input.txt MODEL --iterations 4", "is for parallel models"),
        ("translate input.txt MODEL -o absent/out.txt", "its folder does not exist"),
        ("translate input.txt MODEL -o input.txt", "would overwrite"),
        ("translate input.txt MODEL --memory memory.csv -o memory.csv", "would overwrite"),
        ("translate memory.csv MODEL", "Is this the --memory?"),
        ("memory build memory.csv MODEL -o input.txt", "is a file"),
        ("memory export memory.csv", "give --src and --tgt"),
        ("memory export memory.csv --src en --tgt fr", "found 'id', 'en', 'de'"),
        ("memory info memory.csv", "not a datastore"),
        ("memory add memory.csv --pair a b", "not a datastore"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(cli, model, arguments, message, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    code, output, errors = cli(
        *(word for given in arguments.split() for word in (model if given == "MODEL" else [given]))
    )
    assert (code, output, errors.count("\n")) == (1, "", 1)
    assert message in errors
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
