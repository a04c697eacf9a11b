import copy
import json

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, LlamaConfig, LlamaForCausalLM, pipeline

from hf_nar import Datastore
from hf_nar.cli.options import load_model
from hf_nar.families.loading import AutoModelForTranslation
from hf_nar_launcher.main import make_parser
from tests.mock_hub import mock_hub
from tests.tiny import LANGUAGES, PAIRS


@pytest.fixture(scope="module", params=[torch.float16, torch.bfloat16])
def half_folder(request, stock, tmp_path_factory):
    (model, tokenizer), folder = stock("marian"), tmp_path_factory.mktemp("half")
    copy.deepcopy(model).to(request.param).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def test_a_half_checkpoint_runs_in_float32_on_a_cpu_unless_another_precision_is_chosen(half_folder):
    def by_command(*flags):
        arguments = make_parser().parse_args(
            ["translate", "-", "--model", half_folder, "--device", "cpu", *flags]
        )
        return load_model(arguments)[0].dtype

    def by_pipeline(**options):
        return pipeline("translation", model=half_folder, device="cpu", **options).model.dtype

    assert by_command() == by_pipeline() == torch.float32
    assert by_command("--dtype", "float16") == by_pipeline(dtype="float16") == torch.float16
    assert by_pipeline(model_kwargs={"dtype": torch.bfloat16}) == torch.bfloat16


def test_a_model_that_the_caller_loaded_keeps_its_precision(half_folder):
    model = AutoModelForSeq2SeqLM.from_pretrained(half_folder)
    assert (
        pipeline("translation", model=model, tokenizer=half_folder, device="cpu").model.dtype != torch.float32
    )


def test_a_store_of_a_half_checkpoint_serves_it_in_float32(half_folder):
    half = pipeline(
        "translation", model=AutoModelForSeq2SeqLM.from_pretrained(half_folder), tokenizer=half_folder
    )
    store = Datastore.build(half.model, half.tokenizer, PAIRS, **LANGUAGES)
    source, target = PAIRS[0]
    assert pipeline("translation", model=half_folder, memory=store)(source) == [{"translation_text": target}]


def test_a_decoder_only_model_gets_its_own_class(tmp_path):
    config = LlamaConfig(
        vocab_size=8, hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=2
    )
    LlamaForCausalLM(config).save_pretrained(tmp_path)
    assert isinstance(AutoModelForTranslation.from_pretrained(str(tmp_path)), LlamaForCausalLM)


_PROBE = """
import contextlib, io, json, huggingface_hub, hf_nar
from hf_nar.cli.main import main

def command(*arguments):
    with contextlib.redirect_stderr(io.StringIO()) as errors:
        main(["translate", {text!r}, "--src", "en", "--tgt", "de", *arguments])
    return errors.getvalue()

def store(name, **options):
    try:
        return str(len(hf_nar.Datastore.from_pretrained(name, **options)))
    except OSError as error:
        return str(error)

said = {{
    "gated": [
        command("--model", "me/gated"),
        command("--model", {model!r}, "--memory", "me/gated"),
        store("me/gated"),
    ],
    "subfolder": [command("--model", "me/all"), command("--model", "me/all/inner")],
    "no such folder or repository": [store("me/none")],
    "me/all/other is not a datastore": [store("me/all", subfolder="other")],
    "24": [store("me/all", subfolder="inner"), store({folder!r}, subfolder="inner")],
}}
huggingface_hub.constants.HF_HUB_OFFLINE = True
said["offline mode is on"] = [command("--model", "me/none"), store("me/none")]
said["24"].append(store("me/all", subfolder="inner"))
print(json.dumps(said))
"""


def test_what_keeps_a_repository_from_loading_is_named(stock, model_folder, tmp_path):
    folder, text = tmp_path / "all", tmp_path / "input.txt"
    Datastore.build(*stock("marian"), PAIRS, **LANGUAGES).save_pretrained(folder / "inner")
    text.write_text("red dog")
    with mock_hub(tmp_path / "home") as (repositories, run_python):
        files = filter(lambda path: path.is_file(), folder.rglob("*"))
        repositories["me/all"] = {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
        repositories["me/gated"] = {"config.json": b"{}"}
        said = json.loads(
            run_python(_PROBE.format(text=str(text), model=str(model_folder), folder=str(folder)))
        )
    assert {cause: [one for one in messages if cause not in one] for cause, messages in said.items()} == {
        cause: [] for cause in said
    }
