import pytest
import torch

from hf_nar.fast.int8 import Int8Linear


def row_errors(weight, bias, states):
    exact = torch.nn.functional.linear(states, weight, bias)
    return (Int8Linear(weight, bias)(states) - exact).norm(dim=-1) / exact.norm(dim=-1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("trouble", ["none", "a huge row", "a huge column", "all at their largest", "zeros"])
def test_every_row_is_close_to_the_exact_product(trouble):
    torch.manual_seed(0)
    weight, bias, states = torch.randn(48, 64), torch.randn(48), torch.randn(2, 5, 64)
    if trouble == "a huge row":
        states[0, 0] *= 1e4
    elif trouble == "a huge column":
        states[..., 3] *= 1e3
        weight[:, 3] /= 1e3
    elif trouble == "all at their largest":  # would overflow the kernel's 16-bit sums at 8 bits a side
        weight, states = torch.ones_like(weight), torch.ones_like(states)
    elif trouble == "zeros":
        states[0, 0], weight[0], weight[:, 0] = 0, 0, 0
    before = states.clone()
    assert row_errors(weight, bias, states).max() < 0.03
    assert torch.equal(states, before)


@pytest.mark.skipif(torch.backends.quantized.engine != "x86", reason="only x86 kernels take a fixed scale")
def test_a_row_does_not_depend_on_the_others():
    torch.manual_seed(0)
    layer, states = Int8Linear(torch.randn(48, 64)), torch.randn(9, 64)
    assert torch.equal(layer(states), torch.cat([layer(row[None]) for row in states]))
