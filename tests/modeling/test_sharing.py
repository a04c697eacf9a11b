import json

import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoModelForSeq2SeqLM, AutoTokenizer

from tests.mock_hub import mock_hub
from tests.tiny import PARALLEL_FAMILIES, parallel_model, word_tokenizer

INPUTS = {"input_ids": torch.tensor([[5, 6, 7, 2]]), "decoder_input_ids": torch.tensor([[4, 9, 4, 2]])}


@pytest.mark.parametrize("family", PARALLEL_FAMILIES)
@pytest.mark.parametrize("tied", [True, False])
def test_saving_and_loading_twice_keeps_logits_defaults_and_tokenizer(family, tied, tmp_path):
    original = parallel_model(family, tie_word_embeddings=tied, src_lang="en", tgt_lang="de")
    lengths = 2 if original.predicts_length else 1
    original.generation_config.update(
        length_beam_size=lengths, remove_duplicates=True, allow_custom_entries=True
    )
    original.save_pretrained(tmp_path / "first", tokenizer=word_tokenizer())
    AutoModel.from_pretrained(tmp_path / "first").save_pretrained(tmp_path / "second")
    model = AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "second")

    assert type(model) is type(original)
    assert type(AutoConfig.from_pretrained(tmp_path / "second")) is type(original.config)
    assert (model.lm_head.weight is model.embed_tokens.weight) == tied
    assert torch.equal(model(**INPUTS).logits, original(**INPUTS).logits)
    assert (model.generation_config.length_beam_size, model.generation_config.remove_duplicates) == (
        lengths,
        True,
    )
    assert AutoTokenizer.from_pretrained(tmp_path / "second")("red dog") == word_tokenizer()("red dog")
    card = (tmp_path / "second" / "README.md").read_text()
    assert "pipeline_tag: translation" in card
    assert f"Length candidates: {lengths}" in card


def test_an_edited_card_is_kept_and_bad_defaults_are_not_saved(tmp_path):
    model = parallel_model("cmlm")
    (tmp_path / "README.md").write_text("mine")
    model.save_pretrained(tmp_path)
    assert (tmp_path / "README.md").read_text() == "mine"
    model.generation_config.decoding = "easy_first"
    with pytest.raises(ValueError, match="no decoding 'easy_first'"):
        model.save_pretrained(tmp_path)


def test_a_pushed_model_loads_in_a_fresh_process_without_importing_the_package(tmp_path):
    describe = """
import json, torch
inputs = {"input_ids": torch.tensor([[5, 6, 7, 2]]), "decoder_input_ids": torch.tensor([[4, 9, 4, 2]])}
facts = [[str(type(m)), m.generation_config.remove_duplicates, m(**inputs).logits.tolist()] for m in models]
print(json.dumps(facts))
"""
    with mock_hub(tmp_path / "home") as (repositories, run_python):
        repositories["team/glat"]["README.md"] = b"mine"
        pushed = run_python(f"""
from tests.tiny import *
models = [parallel_model(family) for family in PARALLEL_FAMILIES]
for model in models:
    model.generation_config.remove_duplicates = True
    model.push_to_hub("team/" + model.config.model_type, tokenizer=word_tokenizer())
{describe}""")
        # The second trip starts from a model that came through the loader.
        loaded = run_python(f"""
from transformers import AutoModel, AutoModelForSeq2SeqLM
models = []
for family in {PARALLEL_FAMILIES}:
    model = AutoModelForSeq2SeqLM.from_pretrained("team/" + family, trust_remote_code=True)
    model.save_pretrained({str(tmp_path)!r} + "/" + family, push_to_hub=True, repo_id="again/" + family)
    models.append(AutoModel.from_pretrained("again/" + family, trust_remote_code=True))
{describe}""")
        after_import = run_python(f"""
import hf_nar
from transformers import AutoModel, pipeline
models = [AutoModel.from_pretrained("again/" + family) for family in {PARALLEL_FAMILIES}]
assert pipeline("translation", model="again/cmlm")("red dog")[0]["translation_text"]
{describe}""")
    assert json.loads(pushed) == json.loads(loaded) == json.loads(after_import)
    assert {"README.md", "tokenizer.json", "model.safetensors"} < set(repositories["again/cmlm"])
    assert [name for name in repositories["again/cmlm"] if name.endswith(".py")] == ["modeling_hf_nar.py"]
    assert repositories["team/glat"]["README.md"] == b"mine"
