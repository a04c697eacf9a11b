"""hf-nar convert, and the files that it must refuse."""

import collections
import shutil

import numpy as np
import pytest
import torch
import transformers as hf

from hf_nar.conversion.checkpoint import find_checkpoint, read_checkpoint
from tests.conversion.published import SYMBOLS, WIDTH, Published


@pytest.fixture
def refusal(cli, tmp_path):
    def run(*arguments):
        code, _, errors = cli("convert", *arguments, "-o", tmp_path / "out")
        assert (code, errors.count("\n")) == (1, 1)
        assert not (tmp_path / "out").exists()
        return errors

    return run


def test_an_archives_folder_converts_and_translates(cli, tmp_path):
    Published("mask_predict").write(tmp_path / "archive", half=True)
    assert cli("convert", tmp_path / "archive", "-o", tmp_path / "out")[0] == 0
    shutil.rmtree(tmp_path / "archive")
    assert hf.AutoModel.from_pretrained(tmp_path / "out").dtype == torch.float32
    (tmp_path / "in.txt").write_text("red dog\n\nsmall cat\n")
    code, output, _ = cli("translate", tmp_path / "in.txt", "--model", tmp_path / "out")
    assert (code, [bool(line) for line in output.splitlines()]) == (0, [True, False, True])


def test_a_stock_model_converts_though_its_trainer_left_pt_files(cli, model_folder, tmp_path):
    folder = shutil.copytree(model_folder, tmp_path / "stock")
    torch.save({}, folder / "optimizer.pt")
    code, _, errors = cli("convert", folder, "-o", tmp_path / "out", "--architecture", "glat")
    assert (code, "Fine-tune it" in errors) == (0, True)
    assert hf.AutoConfig.from_pretrained(tmp_path / "out").model_type == "glat"


def test_options_of_the_other_kind_are_refused(refusal, model_folder, tmp_path):
    assert "for a .pt checkpoint" in refusal(model_folder, "--bpe-codes", "codes")
    assert "for a stock model" in refusal(Published("glat").write(tmp_path), "--architecture", "cmlm")


def test_an_output_folder_with_files_is_left_alone(cli, tmp_path):
    code, _, errors = cli("convert", Published("glat").write(tmp_path), "-o", tmp_path)
    assert (code, "exists" in errors, (tmp_path / "config.json").exists()) == (1, True, False)


def test_which_file_of_a_folder_is_taken(tmp_path):
    (tmp_path / "checkpoint1.pt").touch()
    assert find_checkpoint(tmp_path).name == "checkpoint1.pt"
    (tmp_path / "checkpoint2.pt").touch()
    with pytest.raises(ValueError, match="holds 2 checkpoints"):
        find_checkpoint(tmp_path)
    (tmp_path / "checkpoint_best.pt").touch()
    assert find_checkpoint(tmp_path).name == "checkpoint_best.pt"
    with pytest.raises(ValueError, match="Unpack it"):
        find_checkpoint(tmp_path / "maskPredict_en_de.tar.gz")


@pytest.mark.parametrize("kind", ["mask_predict", "fairseq"])  # a pre-zip file and a zip file
def test_a_file_that_names_another_callable_is_refused_and_not_run(refusal, tmp_path, kind):
    class Copier:
        def __reduce__(self):
            return shutil.copyfile, (str(tmp_path / "dict.en.txt"), str(tmp_path / "ran"))

    path = Published(kind).write(tmp_path, last_optimizer_state=Copier())
    assert "shutil.copyfile" in refusal(path)
    assert not (tmp_path / "ran").exists()


def test_a_trainers_other_objects_load_and_stay_forbidden_to_other_code(tmp_path):
    extras = [np.float64(27.0), np.arange(4), collections.defaultdict(dict, a=1)]
    path = Published("fairseq").write(tmp_path, extra_state=extras)
    allowed = set(torch.serialization.get_safe_globals())
    assert read_checkpoint(path).flags["arch"] == "cmlm_transformer"
    assert set(torch.serialization.get_safe_globals()) == allowed


@pytest.mark.parametrize("kind", ["mask_predict", "fairseq"])
def test_a_damaged_file_is_named(refusal, tmp_path, kind):
    path = Published(kind).write(tmp_path)
    whole = path.read_bytes()
    for damaged in (whole[:-200], whole[:900], b"", b"<html>Quota exceeded</html>"):
        path.write_bytes(damaged)
        assert f"{path}: It is not a PyTorch checkpoint" in refusal(path)
    torch.save({"weight": torch.zeros(1)}, path)
    assert "not a fairseq checkpoint" in refusal(path)
    assert "No such file" in refusal(tmp_path / "missing.pt")


@pytest.mark.parametrize(
    ("kind", "flags", "named"),
    [
        ("fairseq", {"arch": "levenshtein_transformer"}, "--arch levenshtein_transformer"),
        ("fairseq", {"cross_self_attention": True}, "--cross-self-attention"),
        ("fairseq", {"src_embedding_copy": True}, "--src-embedding-copy"),
        ("fairseq", {"activation_fn": "mish"}, "--activation-fn mish"),
        ("fairseq", {"decoder_attention_heads": 4}, "--decoder-attention-heads"),
        ("fairseq", {"encoder_normalize_before": True}, "--encoder-normalize-before"),
        ("glat", {"src_embedding_copy": False}, "without --src-embedding-copy"),
        ("glat", {"arch": "cmlm_transformer", "src_embedding_copy": False}, "changed cmlm_transformer"),
        ("mask_predict", {"no_dec_token_positional_embeddings": True}, "--no-dec-token-positional"),
        ("mask_predict", {"encoder_layers": None}, "lack --encoder-layers"),
        ("disco", {"encoder_normalize_before": True, "decoder_normalize_before": True}, "in DisCo's code"),
    ],
)
def test_what_cannot_be_reproduced_is_refused_by_name(refusal, tmp_path, kind, flags, named):
    assert named in refusal(Published(kind, **flags).write(tmp_path))


@pytest.mark.parametrize(
    ("name", "weight", "problem"),
    [
        ("decoder.extra.weight", torch.zeros(1), "no place for: decoder.extra.weight"),
        ("decoder.copy_attn.weight", torch.zeros(WIDTH, 3), "another shape"),
        ("decoder.copy_attn.weight", None, "lacks a tensor"),
    ],
)
def test_no_tensor_is_dropped_or_left_random(refusal, tmp_path, name, weight, problem):
    reference = Published("glat")
    reference.weights = {
        key: value for key, value in (reference.weights | {name: weight}).items() if value is not None
    }
    assert problem in refusal(reference.write(tmp_path))


def test_languages_come_from_the_checkpoint_and_must_agree_with_it(cli, refusal, tmp_path):
    assert "translates en to de, not de to en" in refusal(
        Published("glat").write(tmp_path), "--src", "de", "--tgt", "en"
    )
    path = Published("glat", source_lang="src", target_lang="tgt").write(tmp_path)
    assert "Give --src and --tgt" in refusal(path)
    assert cli("convert", path, "--src", "en", "--tgt", "de", "-o", tmp_path / "out")[0] == 0
    assert hf.AutoTokenizer.from_pretrained(tmp_path / "out").tgt_lang == "de"


def test_another_models_dictionary_is_refused(refusal, tmp_path):
    path, other = Published("mask_predict").write(tmp_path), tmp_path / "other.txt"
    other.write_text("red 1\n")
    assert f"has 1 symbols, and the model was trained with {len(SYMBOLS)}" in refusal(
        path, "--dictionary", other
    )
    other.write_text("".join(f"{symbol} 1\n" for symbol in SYMBOLS[::-1]))
    assert "differ" in refusal(path, "--dictionary", tmp_path / "dict.en.txt", other)
    (tmp_path / "dict.de.txt").unlink()
    assert "has no dict.de.txt" in refusal(path)


def test_codes_beside_the_checkpoint_are_found_and_wrong_ones_get_a_warning(cli, tmp_path):
    path = Published("fairseq").write(tmp_path)
    (tmp_path / "bpecodes").write_text("r e 9\nre d</w> 8\n")
    code, _, errors = cli("convert", path, "-o", tmp_path / "out")
    assert (code, errors.count("not the ones that the model was trained with")) == (0, 1)
    assert hf.AutoTokenizer.from_pretrained(tmp_path / "out").tokenize("red rest") == [
        "red",
        "re@@",
        "s@@",
        "t",
    ]
