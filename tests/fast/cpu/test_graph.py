import numpy as np
import pytest
import torch

from hf_nar.families.weights import Linear
from hf_nar.fast.cpu import threads
from hf_nar.fast.cpu.graph import Graph
from hf_nar.fast.cpu.rounding import rounded


def product_of(linear, **options):
    graph = Graph()
    session = graph.session({"result": graph.product(graph.input("states"), linear, **options)})
    return lambda states: torch.from_numpy(session({"states": states.numpy()})[0])


def error(found, expected):
    return float((found - expected).norm() / expected.norm())


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("inputs", [1, 33, 96, 256])
@pytest.mark.parametrize("is_mixed", [False, True])
def test_a_product_is_close_to_float32s(inputs, is_mixed):
    linear = Linear((torch.randn(1100, inputs), torch.randn(7, inputs).half()), torch.randn(1107))
    states = torch.randn(5, inputs)
    expected = states @ torch.cat([one.float() for one in linear.matrices]).T + linear.bias
    assert error(product_of(linear, is_mixed=is_mixed)(states), expected) < 0.02


def test_a_row_depends_on_no_other_and_zeros_give_the_bias():
    linear = Linear((torch.randn(40, 64),), torch.randn(40))
    multiply, states = product_of(linear), torch.randn(3, 64) * torch.tensor([[1e-6], [1e6], [0]])
    assert multiply(states).equal(torch.cat([multiply(row[None]) for row in states]))
    assert multiply(states)[2].equal(linear.bias)


def test_a_huge_input_that_the_layer_hardly_reads_does_not_drown_the_rest():
    matrix, states = torch.randn(40, 64), torch.randn(5, 64)
    matrix[:, 3] /= 1000
    states[:, 3] *= 1000
    assert error(product_of(Linear((matrix,)))(states), states @ matrix.T) < 0.02


def test_mixing_makes_rounding_finer():
    matrix, states = torch.randn(200, 256), torch.randn(50, 256)
    matrix[:, 0] = matrix[:, 0].sign()
    states[:, 0] = 40
    plain, mixed = (
        error(product_of(Linear((matrix,)), is_mixed=is_mixed)(states), states @ matrix.T)
        for is_mixed in (False, True)
    )
    assert mixed < 0.8 * plain


def test_rectified_products_are_close_to_float32s_even_where_the_relu_leaves_nothing():
    first = Linear((torch.randn(96, 64),), -torch.rand(96) - 0.1)
    last = Linear((torch.randn(40, 96) * torch.rand(96),), torch.randn(40))
    graph, states = Graph(), torch.randn(5, 64) * torch.tensor([[1], [3], [0], [1e-3], [1]])
    session = graph.session({"result": graph.rectified_products(graph.input("states"), first, last, None)})
    found = torch.from_numpy(session({"states": states.numpy()})[0])
    expected = (states @ first.matrices[0].T + first.bias).relu() @ last.matrices[0].T + last.bias
    assert error(found, expected) < 0.02
    assert found[2].equal(last.bias)
    assert found[3].equal(last.bias)


@pytest.mark.parametrize("flushes", [False, True])
def test_a_session_leaves_the_threads_handling_of_denormals_as_it_was(flushes):
    if not torch.set_flush_denormal(flushes):
        pytest.skip("this processor has no such mode")
    try:
        product_of(Linear((torch.randn(4, 8),)))(torch.randn(1, 8))
        assert bool(torch.tensor(1e-30) * 1e-10 == 0) == flushes
    finally:
        torch.set_flush_denormal(False)


def test_the_largest_products_do_not_overflow_16_bits():
    matrix = torch.randn(300, 64).sign() * (1 + torch.rand(300, 64) / 4)
    pairs = rounded(Linear((matrix,)), False).matrix.astype(int).reshape(32, 2, -1).sum(axis=1)
    assert np.abs(pairs).max() in (127, 128)
    states = torch.ones(8, 64)
    assert error(product_of(Linear((matrix,)))(states), states @ matrix.T) < 0.02


def test_threads_follow_the_size_of_the_products_up_to_torchs_number(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    assert [threads.threads_for(size) for size in (16 * 16, 512 * 1024, 4096 * 4096)] == [1, 4, 8]


def test_torch_gets_its_threads_back_after_an_error():
    @threads.torch_on_one_thread()
    def fail():
        raise KeyError(torch.get_num_threads())

    torch.set_num_threads(2)
    try:
        with pytest.raises(KeyError, match="1"):
            fail()
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)
