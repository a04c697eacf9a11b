"""What an earlier release saved must still open. Never regenerate these files: add new ones beside them.

`cmlm` and its kin are `tests.tiny.parallel_model` at a smaller size, and each `store` was built with `cmlm`.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from transformers import AutoModel, pipeline

from hf_nar import Datastore, KNNConfig
from hf_nar.families.identity import ModelIdentity
from hf_nar.retrieval import storage
from hf_nar.retrieval.keys import KeyMaker
from tests.tiny import PARALLEL_FAMILIES

SAVED = Path(__file__).parent / "saved" / "format-1"
INPUTS = {"input_ids": torch.tensor([[5, 7, 9, 2]]), "decoder_input_ids": torch.tensor([[4, 8, 4, 2]])}


@pytest.mark.parametrize("family", PARALLEL_FAMILIES)
def test_a_checkpoint_gives_the_logits_that_it_gave_when_saved(family):
    model = AutoModel.from_pretrained(SAVED / family)
    logits = "logits-ctc.json" if family == "ctc" else "logits.json"
    expected = json.loads((SAVED / logits).read_text())[family]
    assert model(**INPUTS).logits[0, :, 5].tolist() == pytest.approx(expected, abs=1e-4)
    assert model.generation_config.length_beam_size == (1 if family == "ctc" else 2)


def test_a_ctc_checkpoint_keeps_its_canvas_and_its_blank():
    output = AutoModel.from_pretrained(SAVED / "ctc").generate(INPUTS["input_ids"], output_passes=True)
    assert output.pass_tokens.tolist() == [[[106, 83, 83, 68, 31, 80, 89, 2, 89]]]
    assert output.sequences.tolist() == [[106, 83, 68, 31, 80, 89, 89, 2]]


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


def test_a_store_of_format_1_is_left_as_it_is_until_it_is_saved(tmp_path):
    folder = shutil.copytree(SAVED / "store", tmp_path / "store")
    files, store = sorted(folder.iterdir()), Datastore.from_pretrained(folder)
    before = store.inner.contents
    assert [match.entry for match in before.memory.similar("old cat")] == [2, 1]
    assert (sorted(folder.iterdir()), storage.saved_version(folder)) == (files, 1)
    store.save_pretrained(folder)
    after = storage.read(folder).contents
    assert (storage.saved_version(folder), len(after.known_shards)) == (2, 1)
    assert [part.table for part in after.parts] == [part.table for part in before.parts]
    assert (after.keys_digest, after.knn_config) == (before.keys_digest, before.knn_config)


def test_a_store_of_format_2_opens_whole():
    contents = Datastore.from_pretrained(SAVED.with_name("format-2") / "store").inner.contents
    assert list(contents.entries) == [
        ("a", "red dog", "rot hund", "", "", ""),
        ("b", "red dog", "rot katze", "", "", ""),
        ("c", "old tree", "alt baum", "menu", "one", "2024-05-06T07:08:09Z"),
    ]
    assert (contents.ngram, contents.knn_config, contents.keep_duplicates) == (2, KNNConfig(k=3), True)
    assert [part.key_count for part in contents.parts] == [6, 0]
    assert contents.model.matches(ModelIdentity.of(AutoModel.from_pretrained(SAVED / "cmlm")))
    assert [match.entry for match in contents.memory.similar("old red dog")] == [1, 0, 2]
    assert contents.memory.exact_match("old tree").id == "c"
