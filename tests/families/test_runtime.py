import pytest
import torch
from torch import nn

from hf_nar.families.runtime import evaluating


@pytest.mark.parametrize("modes", [(False, False), (False, True), (True, False), (True, True)], ids=str)
def test_no_part_drops_out_and_each_gets_its_own_mode_back(modes):
    model = nn.Sequential(nn.Dropout(1.0))
    model.training, model[0].training = modes
    with evaluating(model):
        assert model(torch.ones(1)) == 1
    assert (model.training, model[0].training) == modes
