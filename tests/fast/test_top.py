import pytest
import torch

from hf_nar.fast.top import highest


@pytest.mark.parametrize("width", [3, 1000, 8192, 32100])
def test_the_highest_are_those_of_topk(width):
    scores = torch.randn(4, width, generator=torch.Generator().manual_seed(0))
    scores[1, -2:] += 9  # past the last whole block
    scores[2, :8] += 9  # all in one
    scores[3, 1:] = -torch.inf
    (values, tokens), expected = highest(scores, 8), scores.topk(min(8, width))
    assert values.equal(expected.values)
    assert scores.gather(1, tokens).equal(values)
    assert all(len(set(row)) == len(row) for row in tokens.tolist())
