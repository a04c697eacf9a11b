import json

import pytest
import torch
from sacrebleu.metrics import BLEU
from transformers import GPT2Config, GPT2LMHeadModel

from hf_nar import Datastore
from hf_nar.evaluation.lineup import parse_settings
from hf_nar.fast.parallel import CpuEngine
from hf_nar.retrieval import storage
from tests.tiny import LANGUAGES, parallel_model, toy_pairs, word_tokenizer

PAIRS = toy_pairs(10, lengths=(4, 6))
EN_DE = ("--src", "en", "--tgt", "de")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate")
    model, tokenizer = parallel_model("cmlm"), word_tokenizer()
    model.save_pretrained(folder / "cmlm", tokenizer=tokenizer)
    Datastore.build(model, tokenizer, PAIRS[:8], **LANGUAGES, output_dir=folder / "store")
    (folder / "test.tsv").write_text("en\tde\n" + "".join(f"{s}\t{t}\n" for s, t in PAIRS[6:]))
    (folder / "short.txt").write_text("one\n")
    return folder


@pytest.fixture
def evaluate(cli, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)

    def run(*arguments):
        code, out, err = cli("evaluate", *arguments, "--json", tmp_path / "report.json")
        assert code == 0, err
        return json.loads((tmp_path / "report.json").read_text())["systems"], out, err

    return run


def test_a_memory_is_compared_with_the_model_alone_and_with_copying(evaluate, tmp_path):
    systems, out, err = evaluate("test.tsv", "--model", "cmlm", "--memory", "store", "--plots", tmp_path)
    assert list(systems) == ["no memory", "memory", "copy the best match"]
    assert "2 of the 4 test sentences are in the memory" in err
    full_matches = [system["bleu_by_match"]["100%"]["bleu"] for system in systems.values()]
    assert full_matches[0] < 20
    assert full_matches[1:] == pytest.approx([100, 100])
    memory = systems["memory"]
    assert memory["bleu"] == BLEU().corpus_score(memory["translations"], [[t for _, t in PAIRS[6:]]]).score
    assert f"{memory['bleu']:.2f}" in out
    assert memory["keys"] == sum(len(target.split()) + 1 for _, target in PAIRS[:8])
    assert 0.4 < memory["retrieval_accuracy"] <= 1
    assert len(list(tmp_path.glob("bleu-*.png"))) == 3


def test_the_share_of_flagged_segments_is_reported(evaluate, tmp_path):
    (tmp_path / "pairs.tsv").write_text("en\tde\nred %s\trot\nred\trot\nold\talt\nnew\tneu\n")
    systems, out, _ = evaluate(
        tmp_path / "pairs.tsv", "--model", "cmlm", *EN_DE, "--memory", tmp_path / "pairs.tsv"
    )
    assert (systems["memory"]["flagged"], systems["memory"]["warned"]) == (0.25, 0.25)
    assert "warned" in out


def test_each_system_is_decoded_with_its_own_options(evaluate):
    wanted = [f"--system=decoding=mask_predict, num_iterations={passes}" for passes in (2, 5)]
    systems, _, _ = evaluate("test.tsv", "--model", "cmlm", *EN_DE, "--bare", *wanted)
    assert [system["mean_passes"] for system in systems.values()] == [2, 5]


@pytest.mark.parametrize(
    ("flags", "modes", "signature"),
    [
        ([], ["fast"], "mode:fast|pipeline:yes"),
        (["--no-fast"], ["generate"], "mode:generate|pipeline:yes"),
        (["--bare"], ["generate"], "mode:generate|pipeline:no"),
        (["--system=default", "--system=fast=false"], ["fast", "generate"], "mode:fast+generate|"),
    ],
)
def test_the_mode_is_that_of_translate_and_is_named(evaluate, monkeypatch, flags, modes, signature):
    made, encode = [], CpuEngine.encode
    monkeypatch.setattr(CpuEngine, "encode", lambda *given: made.append(given) or encode(*given))
    systems, out, _ = evaluate("test.tsv", "--model", "cmlm", *EN_DE, *flags)
    assert [system["mode"] for system in systems.values()] == modes
    assert bool(made) == ("fast" in modes)
    assert f"hf-nar: {signature}" in out


def test_a_system_that_fast_mode_cannot_serve_is_not_called_fast(evaluate, model_folder):
    system = "--system=no_repeat_ngram_size=2,max_new_tokens=4"
    systems, _, _ = evaluate("test.tsv", "--model", model_folder, *EN_DE, "--fast", system)
    assert [system["mode"] for system in systems.values()] == ["generate"]


def test_word_senses_are_scored_with_the_memory_and_without(evaluate, model_folder, tmp_path):
    items = [
        {"source": source, "reference": target, "errors": [{"contrastive": target.split(" ", 1)[1]}]}
        for source, target in PAIRS[6:]
    ]
    (tmp_path / "items.json").write_text(json.dumps(items))
    memory = ("--memory", "test.tsv", "--system", "ngram=2,k=1,weight=0.99")
    systems, _, _ = evaluate(
        "--contrastive", tmp_path / "items.json", "--model", model_folder, *EN_DE, *memory
    )
    # A random model prefers what is shorter.
    assert [system["contrastive_accuracy"] for system in systems.values()] == [0, 1]
    assert systems["memory ngram=2 k=1 weight=0.99"]["contrastive_p"] == 2 / 16


def test_a_file_of_translations_needs_no_model_however_it_was_saved(evaluate, tmp_path):
    lines = [target for _, target in PAIRS[6:9]] + [""]
    (tmp_path / "clean").write_text("\n".join(lines) + "\n")
    (tmp_path / "windows").write_text("\r\n".join(lines) + "\r\n\r\n", encoding="utf-8-sig")
    systems, _, _ = evaluate(
        "test.tsv", *EN_DE, *(f"--hypotheses={tmp_path / n}" for n in ("clean", "windows"))
    )
    assert [system["translations"] for system in systems.values()] == [lines, lines]


def test_perplexity_covers_the_references_and_empty_translations(evaluate, tmp_path):
    tokenizer = word_tokenizer()
    size = {"vocab_size": len(tokenizer), "n_embd": 8, "n_layer": 1, "n_head": 1}
    model = GPT2LMHeadModel(GPT2Config(bos_token_id=0, eos_token_id=2, **size))
    torch.nn.init.zeros_(model.lm_head.weight)  # every token is as likely as any other
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "judge")
    (tmp_path / "empty").write_text("\n" * 4)
    files = ("--hypotheses", tmp_path / "empty", "--language-model", tmp_path / "judge")
    systems, _, _ = evaluate("test.tsv", *EN_DE, *files)
    assert [system["perplexity"] for system in systems.values()] == [
        None,
        pytest.approx(len(tokenizer), 1e-4),
    ]


def test_settings_are_read_as_typed():
    expected = {"k": 8, "weight": 0.5, "gate": False, "scope": "all", "model": "1"}
    assert parse_settings("k=8, weight = .5 gate=False,scope=all,model=1,") == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model cmlm", "Give a file of test pairs"),
        ("test.tsv", "Give --model"),
        ("test.tsv --hypotheses short.txt", "short.txt: It has 1 lines, and the test set has 4"),
        ("test.tsv --model cmlm --system fast", "not a list of NAME=VALUE"),
        ("test.tsv --model cmlm --system fast=no", "fast must be true or false"),
        ("test.tsv --model cmlm --system k=4", "give --memory"),
        ("test.tsv --model cmlm --system passes=4", "no option passes"),
        ("test.tsv --model cmlm --memory store --system weight=half", "weight must be"),
        ("test.tsv --model cmlm --memory store --system ngram=0", "ngram must be"),
        ("test.tsv --model cmlm --json test.tsv", "would overwrite"),
        ("test.tsv --model cmlm --plots test.tsv", "takes a folder"),
    ],
)
def test_a_mistake_gets_one_line(cli, folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder)
    code, out, err = cli("evaluate", *EN_DE, *arguments.split())
    assert (code, out) == (1, "")
    assert message in err.splitlines()[-1]


def test_build_and_export_open_their_first_store_once(cli, folder, tmp_path, monkeypatch):
    opened, read = [], storage.read
    monkeypatch.setattr(storage, "read", lambda path: opened.append(path) or read(path))
    assert cli("memory", "export", folder / "store")[0] == 0
    assert cli("memory", "build", folder / "store", "--model", folder / "cmlm", "-o", tmp_path)[0] == 0
    assert opened.count(folder / "store") == 2
