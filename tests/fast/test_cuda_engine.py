"""Without a GPU, the engine runs the same code with no graphs."""

import copy
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from hf_nar.families.registry import family_of
from hf_nar.fast import cuda, engines
from hf_nar.fast.passes import TorchEngine
from hf_nar.fast.tree import Rows, Tree
from tests.fast.test_loop import LEAN_FAMILIES, by_generate, by_lean_loop, set_up

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
SOURCES = [[5, 6, 7, 2], [8, 2], [9, 5] * 17 + [2]]


@pytest.fixture
def placed(stock, monkeypatch):
    """placed(family) gives a model whose lean loop has this engine, with caches that soon must grow."""
    monkeypatch.setattr(cuda, "_MIN_SLOTS", 8)
    if DEVICE.type == "cpu":
        monkeypatch.setattr(engines, "TorchEngine", lambda weights: cuda.CudaEngine(weights, halve=False))
    return lambda family: (copy.deepcopy(stock(family)[0]).to(DEVICE), stock(family)[1])


def forced(decoder, lengths):
    tokens = [5 + place % 7 for length in lengths for place in range(length)]
    paths = [list(range(end + 1)) for length in lengths for end in range(length)]
    return decoder.run(Tree(Rows(lengths, DEVICE), tokens, paths))


@pytest.mark.parametrize("family", LEAN_FAMILIES)
@pytest.mark.parametrize("beams", [1, 3])
def test_in_float32_it_gives_what_generate_gives(placed, family, beams):
    *system, options = set_up(*placed(family), num_beams=beams)
    expected = by_generate(*system, **options)
    for batch_size in (1, 3, 4):
        assert by_lean_loop(*system, batch_size=batch_size, **options)[0] == expected


@pytest.mark.parametrize("family", ["t5", "marian", "mbart"])
@pytest.mark.parametrize(
    ("dtype", "halve"), [(torch.float32, True), (torch.float16, True), (torch.bfloat16, False)]
)
@torch.inference_mode()
def test_half_precision_computes_nearly_what_the_model_does(placed, family, dtype, halve):
    model, _ = placed(family)
    read = family_of(model).plain_weights
    exact = TorchEngine(read(model))
    expected = exact.logits(forced(exact.start(SOURCES, 16), [3, 9, 1]))
    engine = cuda.CudaEngine(read(copy.deepcopy(model).to(dtype)), halve=halve)
    for _ in ("captured", "replayed"):
        logits = engine.logits(forced(engine.start(SOURCES, 16), [3, 9, 1]))
        assert logits.dtype == torch.float32
        assert 0 < (logits - expected).norm() / expected.norm() < 0.1


def test_batches_at_once_have_a_workspace_each_and_later_ones_use_those(placed):
    model, _ = placed("t5")
    engine = cuda.CudaEngine(family_of(model).plain_weights(model), halve=False)

    @torch.inference_mode()
    def states(*sources):
        decoders = [engine.start([source], 16) for source in sources]
        return torch.cat([forced(decoder, [5]) for decoder in decoders])

    alone = torch.cat([states(source) for source in SOURCES])
    assert len(engine._idle) == 1
    torch.testing.assert_close(states(*SOURCES), alone)
    assert len(engine._idle) == len(SOURCES)
    with ThreadPoolExecutor(3) as pool:
        torch.testing.assert_close(torch.cat(list(pool.map(states, SOURCES * 4))), alone.repeat(4, 1))
    assert torch.backends.cuda.flash_sdp_enabled()
