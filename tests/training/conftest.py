import pytest

from tests.tiny import toy_pairs

TINY_RECIPE = """
vocabulary = 340
steps = 6
batch_tokens = 64
update_tokens = 256
warmup_steps = 2
validate_every = 2
average = 2

[model]
d_model = 16
ffn_dim = 32
encoder_layers = 1
decoder_layers = 1
"""


@pytest.fixture
def corpus(tmp_path):
    path = tmp_path / "corpus.tsv"
    path.write_text("en\tde\n" + "".join(f"{source}\t{target}\n" for source, target in toy_pairs(60)))
    return path


@pytest.fixture
def training(corpus, tmp_path):
    """The arguments of a tiny run, but for its output."""
    (tmp_path / "tiny.toml").write_text(TINY_RECIPE)
    return [corpus, "--src", "en", "--tgt", "de", "--recipe", tmp_path / "tiny.toml"]
