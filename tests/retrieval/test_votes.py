import pytest
import torch

from hf_nar import KNNConfig
from hf_nar.retrieval.calibration import calibration_for
from hf_nar.retrieval.config import resolve
from hf_nar.retrieval.votes import Neighbours, count_votes, distance_unit


def weight(distance=0.5, similarity=0.5, here=-1.0, there=-1.0, unit=1.0):
    distances, log_probs, similarities, current = (
        torch.full((1, 1, 1), v) for v in (distance**2, there, similarity, here)
    )
    neighbours = Neighbours(
        distances, torch.zeros(1, 1, 1, 1), log_probs, similarities, torch.zeros(1, 1, 1, 2)
    )
    settings = resolve(KNNConfig(), 1), calibration_for(None, 1)
    return count_votes(neighbours, current, torch.ones(1), unit, *settings).weight.item()


def test_the_weight_falls_as_input_and_neighbour_get_less_alike():
    assert (
        weight(distance=0.1)
        > weight()
        > weight(distance=2)
        > weight(distance=9)
        == pytest.approx(0, abs=1e-9)
    )
    assert weight(similarity=0.9) > weight() > weight(similarity=0.1)
    assert weight(distance=float("inf")) == 0


def test_a_token_is_doubted_only_if_the_model_liked_it_better_in_its_own_sentence():
    assert weight(here=-9.0, there=-9.0) == weight() > weight(here=-9.0, there=-1.0)


def test_calibration_is_free_of_scale_and_of_repeats():
    vectors, tokens = torch.randn(20, 8, generator=torch.Generator().manual_seed(0)), torch.arange(20) % 7
    unit = distance_unit(vectors, tokens)
    assert distance_unit(300 * vectors, tokens) == pytest.approx(300 * unit, rel=1e-4)
    assert distance_unit(vectors.repeat(3, 1), tokens.repeat(3)) == pytest.approx(unit, rel=1e-4)
    assert weight(distance=150, unit=300) == pytest.approx(weight())


@pytest.mark.parametrize(
    "setting", [{"scope": "some"}, {"k": 0}, {"weight": 1.5}, {"temperature": 0}, {"gate": "on"}]
)
def test_a_setting_out_of_range_is_refused(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        KNNConfig(**setting)
