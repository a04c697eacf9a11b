"""The recipes as two accelerate machines. They share one launch, since starting is most of the cost."""

import json

import numpy as np

from hf_nar import Datastore
from tests.launch import RECIPES, run_on_two_machines
from tests.retrieval.test_datastore import all_keys
from tests.tiny import LANGUAGES, toy_pairs

SCRIPT = """
import os, runpy, sys, time
from datetime import timedelta

import torch
from hf_nar.families.processes import Processes
from hf_nar.pipeline import job
from hf_nar.pipeline.setup import Setup
from hf_nar.retrieval import storage

recipes, folder, *model = sys.argv[1:]
os.chdir(folder)
rank, write, translate = Processes().rank, storage.write, Setup.translate

def recipe(name, *arguments):
    sys.argv[1:] = [*arguments, *model]
    try:
        runpy.run_path(f"{recipes}/{name}.py", run_name="__main__")
    except SystemExit as end:
        print(f"{name} ended with {end.code}", file=sys.stderr)

def watched(setup, texts, **options):
    if "dog cat" in texts and fails:
        raise ValueError("No dog here.")
    print(*(f"translating {text}" for text in texts), sep="\\n", file=sys.stderr)
    return translate(setup, texts, **options)

# Indexing takes the main process longer than the others may wait for it in the default group.
torch.distributed.distributed_c10d._set_pg_timeout(timedelta(seconds=0.5))
storage.write = lambda *arguments: time.sleep(1) or write(*arguments)
recipe("build_datastore", "memory.jsonl", "--ngram", "2", "-o", "store")

Setup.translate, job.MAX_STEP_SEGMENTS = watched, 2
os.chdir(folder if rank == 0 else "elsewhere")
for fails in (True, False):
    recipe("translate", "in.txt", "-o", "out.txt", "--memory", f"{folder}/store")
"""
SOURCES = ["red", "green", "small", "large", "house", "dog cat", "tree"]


def test_two_machines_build_and_translate_as_one_process_does(stock, model_folder, cli, tmp_path):
    pairs = toy_pairs(2100, lengths=(3, 5))
    (tmp_path / "memory.jsonl").write_text(
        "".join(json.dumps({"en": en, "de": de}) + "\n" for en, de in pairs)
    )
    (tmp_path / "in.txt").write_text("\n".join(SOURCES) + "\n")
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "elsewhere").mkdir()
    model = "--model", model_folder, "--src", "en", "--tgt", "de"
    main, other = run_on_two_machines(tmp_path / "script.py", RECIPES, tmp_path, *model)

    assert "(1/2): 100%" in main
    assert "(2/2): 100%" in other
    assert "build_datastore ended with 0" in other
    by_two = Datastore.from_pretrained(tmp_path / "store")
    by_one = Datastore.build(*stock("marian"), pairs, **LANGUAGES, ngram=2)
    assert list(by_two) == list(by_one)
    assert all(map(np.array_equal, all_keys(by_two), all_keys(by_one)))

    # The other machine fails in the second step, and the second run takes only that step again.
    assert "error: No dog here.\ntranslate ended with 1\nhf-nar: Resuming" in main
    assert [main.count(f"translating {text}\n") for text in SOURCES] == [1, 0, 1, 0, 2, 0, 2]
    assert [other.count(f"translating {text}\n") for text in SOURCES] == [0, 1, 0, 1, 0, 1, 0]
    alone = cli("translate", tmp_path / "in.txt", *model, "--memory", tmp_path / "store")[1]
    assert (tmp_path / "out.txt").read_text() == alone
    assert len(set(alone.splitlines())) > 2
