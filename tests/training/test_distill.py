import json

import pytest

from hf_nar.families.codec import Codec
from hf_nar.formats.files import read_sources
from hf_nar.pipeline.backends.lean import LeanBackend
from hf_nar.pipeline.decoder import Hypothesis
from hf_nar.text.spelling import UNKNOWN
from hf_nar.training import distillation
from hf_nar.training.decoding import translate_plainly
from tests.launch import run_recipe
from tests.tiny import parallel_model, toy_pairs, word_tokenizer

LANGUAGES = ["--src", "en", "--tgt", "de"]


def written(path):
    return [tuple(json.loads(line)["translation"].values()) for line in path.read_text().splitlines()]


@pytest.fixture
def shouting_teacher(monkeypatch):
    """It fails in each of the three ways on one word. Gives the sources that it was asked for."""
    asked = []

    def translate(model, codec, sources, batch_size, options):
        if len(asked) == 8:
            asked.append("killed")
            raise KeyboardInterrupt
        asked.extend(sources)
        return [Hypothesis(s.upper().replace("DOG", UNKNOWN), "cat" in s, "tree" in s) for s in sources]

    monkeypatch.setattr(distillation, "translate_plainly", translate)
    return asked


def test_two_processes_write_what_the_teacher_generates(corpus, tmp_path):
    teacher, tokenizer, pairs = parallel_model("glat"), word_tokenizer(), toy_pairs(60)
    teacher.save_pretrained(tmp_path / "teacher", tokenizer=tokenizer)
    arguments = [corpus, *LANGUAGES, "--model", tmp_path / "teacher", "--batch-size", 2]
    assert run_recipe("distill", *arguments, "-o", tmp_path / "out.jsonl").count("Saved ") == 1
    generated = teacher.generate(
        **tokenizer([source for source, _ in pairs], padding=True, return_tensors="pt")
    )
    expected = [
        (
            source,
            reference if 3 in ids else tokenizer.decode(ids, skip_special_tokens=True).strip() or reference,
        )
        for (source, reference), ids in zip(pairs, generated.tolist(), strict=True)
    ]
    assert written(tmp_path / "out.jsonl") == expected != pairs
    assert not list(tmp_path.glob("*.parts"))


def test_a_killed_run_resumes_and_failures_keep_their_references(
    cli, corpus, model_folder, shouting_teacher, tmp_path
):
    arguments = [corpus, *LANGUAGES, "--model", model_folder, "--batch-size", 1, "-o", tmp_path / "out.jsonl"]
    assert cli("distill", *arguments)[0] == 130
    assert not (tmp_path / "out.jsonl").exists()
    assert cli("distill", *arguments)[0] == 0
    assert len(shouting_teacher) == len(set(shouting_teacher)) == 61
    assert written(tmp_path / "out.jsonl") == [
        (source, target if {"dog", "cat", "tree"} & set(source.split()) else source.upper())
        for source, target in toy_pairs(60)
    ]
    assert "exists already" in cli("distill", *arguments)[2]


@pytest.mark.parametrize("flags", [[], ["--fast"]])
def test_the_lean_loop_distills_only_when_asked(cli, corpus, model_folder, tmp_path, monkeypatch, flags):
    decode, calls = LeanBackend.decode, []
    monkeypatch.setattr(LeanBackend, "decode", lambda *given: calls.append(1) or decode(*given))
    arguments = [corpus, *LANGUAGES, "--model", model_folder, *flags, "-o", tmp_path / "out.jsonl"]
    assert cli("distill", *arguments)[0] == 0
    assert [source for source, _ in written(tmp_path / "out.jsonl")] == [
        source for source, _ in toy_pairs(60)
    ]
    assert bool(calls) == bool(flags)


def test_source_text_alone_is_enough(cli, model_folder, shouting_teacher, tmp_path):
    (tmp_path / "news.txt").write_bytes(b"\xef\xbb\xbfred house\r\n\r\nold dog\r\nred house\r\n")
    arguments = [tmp_path / "news.txt", *LANGUAGES, "--model", model_folder, "-o", tmp_path / "out.jsonl"]
    assert "left out 1 sources" in cli("distill", *arguments)[2]
    assert written(tmp_path / "out.jsonl") == [("red house", "RED HOUSE")] * 2


def test_pairs_are_not_taken_for_source_text(tmp_path):
    for name, text in {"table.txt": "red\trot\n", "both.en": "red\n", "both.de": "rot\n"}.items():
        (tmp_path / name).write_text(text)
    for name in ("table.txt", "both.en"):
        assert [entry[1:3] for entry in read_sources(str(tmp_path / name), "en", "de")] == [("red", "rot")]


def test_a_stock_teacher_stops_at_a_length_that_fits_the_source(stock):
    model, tokenizer = stock("marian")
    options = {"suppress_tokens": [0, 1, 2, 3]}
    sources = ["red", "red " * 100]
    short, too_long = translate_plainly(model, Codec(model, tokenizer, "en", "de"), sources, 2, options)
    assert short.was_cut
    assert 0 < len(short.text.split()) <= 24
    assert too_long == Hypothesis("", was_cut=True)
