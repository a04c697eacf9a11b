import copy
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from hf_nar.pipeline.setup import Setup
from hf_nar.pipeline.translation import Translation
from tests.server.serving import new_store, pair, serving, sole

# A tiny model writes nonsense, so these come back as exact matches.
ENTRIES = [
    ("red house", "rotes Haus"),
    ("small dog", "kleiner Hund"),
    ('Open {0} & "save" {1}.', "{1} „sichern“ & {0} öffnen."),
    ("Save <b>the file</b>.", "<b>Die Datei</b> sichern."),
]


@pytest.fixture(scope="session")
def tiny_model(stock):
    model, tokenizer = copy.deepcopy(stock("marian"))
    model.generation_config.max_new_tokens = 8  # of nonsense
    return model, tokenizer


@pytest.fixture(scope="session")
def t5_small():
    name = "google-t5/t5-small"
    try:
        return AutoModelForSeq2SeqLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    except OSError:
        pytest.skip(f"{name} cannot be downloaded")


@pytest.fixture(scope="session")
def served(tiny_model, tmp_path_factory):
    """A server whose memory is ENTRIES. Tests may add to it, under sources of their own."""
    store = new_store(tmp_path_factory.mktemp("served") / "store", tiny_model, ENTRIES)
    with serving(tiny_model, sole(pair(memory=store))) as client:
        yield client


@pytest.fixture
def serve(tiny_model):
    with ExitStack() as stack:
        yield lambda settings, model=tiny_model: stack.enter_context(serving(model, settings))


@pytest.fixture
def shouting(monkeypatch):
    """Puts str.upper in the pipeline's place, and notes its batches. It waits while `gate` is clear."""
    spy = SimpleNamespace(batches=[], gate=threading.Event(), entered=threading.Event())

    def translate(_, texts, **options):
        spy.batches.append(list(texts))
        spy.entered.set()
        assert spy.gate.wait(30)
        return [[Translation(text.upper())] for text in texts]

    def hold():
        spy.batches.clear()
        spy.gate.clear()
        spy.entered.clear()

    spy.hold = hold
    spy.gate.set()
    monkeypatch.setattr(Setup, "translate", translate)
    yield spy
    spy.gate.set()
