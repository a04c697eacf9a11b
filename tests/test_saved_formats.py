"""What an earlier release saved must still open. Never regenerate these files: add new ones beside them.

`cmlm` and its kin are `tests.tiny.parallel_model` at a smaller size, and `store` was built with `cmlm`.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from transformers import AutoModel, pipeline

from hf_nar import Datastore, KNNConfig
from hf_nar.retrieval.keys import KeyMaker
from tests.tiny import PARALLEL_FAMILIES

SAVED = Path(__file__).parent / "saved" / "format-1"
INPUTS = {"input_ids": torch.tensor([[5, 7, 9, 2]]), "decoder_input_ids": torch.tensor([[4, 8, 4, 2]])}


@pytest.mark.parametrize("family", PARALLEL_FAMILIES)
def test_a_checkpoint_gives_the_logits_that_it_gave_when_saved(family):
    model = AutoModel.from_pretrained(SAVED / family)
    expected = json.loads((SAVED / "logits.json").read_text())[family]
    assert model(**INPUTS).logits[0, :, 5].tolist() == pytest.approx(expected, abs=1e-4)
    assert model.generation_config.length_beam_size == 2


def test_checkpoints_load_under_trust_remote_code_without_importing_the_package_first(tmp_path):
    program = """
import json, sys, torch
from transformers import AutoModelForSeq2SeqLM
assert "hf_nar" not in sys.modules
inputs = {name: torch.tensor(ids) for name, ids in json.load(sys.stdin).items()}
models = [AutoModelForSeq2SeqLM.from_pretrained(folder, trust_remote_code=True) for folder in sys.argv[1:]]
print(json.dumps([model(**inputs).logits[0, :, 5].tolist() for model in models]))
"""
    root = Path(__file__).parents[1]
    shipped = [root / "examples" / "models" / name for name in ("cmlm-en-de", "glat-en-de")]
    folders = [*shipped, *(SAVED / family for family in PARALLEL_FAMILIES)]
    result = subprocess.run(
        [sys.executable, "-c", program, *folders],
        input=json.dumps({name: ids.tolist() for name, ids in INPUTS.items()}),
        cwd=root,
        env=os.environ | {"HF_MODULES_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    for folder, logits in zip(folders, json.loads(result.stdout), strict=True):
        expected = AutoModel.from_pretrained(folder)(**INPUTS).logits[0, :, 5].tolist()
        assert logits == pytest.approx(expected, abs=1e-4)


def test_a_store_opens_whole_and_its_keys_are_still_those_of_its_model():
    store = Datastore.from_pretrained(SAVED / "store")
    assert list(store) == [("a", "red dog", "rot hund"), ("b", "old tree", "alt baum"), ("1", "cat", "katze")]
    assert (store.ngram, store.knn_config) == (2, KNNConfig(k=3))
    model = AutoModel.from_pretrained(SAVED / "cmlm")
    tokenizer = store.inner.contents.tokenizer()
    translator = pipeline("translation", model=model, tokenizer=tokenizer, memory=store, device="cpu")
    assert translator("cat") == [{"translation_text": "katze"}]
    (computed,) = KeyMaker(model, store.inner.retriever_for(model).codec, 2).compute(list(store)[:1])
    for saved, now in zip(store.inner.contents.parts[0].keys_of(0), computed, strict=True):
        assert saved == pytest.approx(now, abs=1e-2)
