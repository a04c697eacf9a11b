from functools import cache
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from hf_nar.cli.main import main
from tests import tiny
from tests.multilingual import write_checkpoint

settings.register_profile("seeded", derandomize=True, max_examples=150, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)  # tiny models are faster so


@pytest.fixture(scope="session", autouse=True)
def _cache_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_NAR_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def stock(tmp_path_factory):
    """stock(family) gives a model and its tokenizer, which tests must not change."""
    return cache(lambda family, seed=0: tiny.stock_model(family, tmp_path_factory.mktemp(family), seed))


@pytest.fixture(scope="session")
def model_folder(stock, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "tiny-marian"
    for part in stock("marian"):
        part.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real corpora are not beside the checkout")
    return folder


@pytest.fixture
def cli(capsys):
    """Run hf-nar in this process, and give its exit code, output and errors."""

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def multilingual(tmp_path_factory):
    """multilingual(name) gives a model and its tokenizer, which tests must not change."""

    @cache
    def load(name, **options):
        folder = write_checkpoint(name, tmp_path_factory.mktemp(name), **options)
        return AutoModelForSeq2SeqLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)

    return load
