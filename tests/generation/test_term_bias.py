import pytest
import torch

from hf_nar.generation.term_bias import Letters, Stem, TermBias

TOKENS = ["▁Kenn", "wort", "▁Ken", "nworte", "▁das", "▁Kennwörter", "zeichen", "kenn"]


class Vocabulary:
    def get_vocab(self):
        return {token: place for place, token in enumerate(TOKENS)}


def total(text, reward):
    bias, tokens = (
        TermBias(Letters(Vocabulary()), [Stem((0, 1), reward)]),
        list(map(TOKENS.index, text.split())),
    )
    scores = torch.zeros(len(tokens), len(TOKENS))
    for place, row in enumerate(scores):
        bias.add_to(row, tokens[:place])
    return scores[range(len(tokens)), tokens].sum().item()


@pytest.mark.parametrize(
    "text", ["▁Kenn wort", "▁das ▁Ken nworte", "▁Kennwörter", "▁das kenn wort", "▁Kenn wort ▁Kenn wort"]
)
def test_a_stem_pays_its_debt_once_however_it_is_spelt(text):
    assert total(text, 4.0) == pytest.approx(0)


@pytest.mark.parametrize("text", ["▁das", "▁Kenn zeichen", "▁das ▁Kenn ▁das wort"])
def test_a_stem_that_is_absent_or_broken_off_earns_nothing(text):
    assert total(text, 4.0) == pytest.approx(-4)


def test_a_penalty_falls_on_each_whole_stem_and_not_on_its_start():
    assert [total(text, -4.0) for text in ("▁Kenn zeichen", "▁Kenn wort", "▁Kenn wort ▁Kennwörter")] == [
        0,
        -4,
        -8,
    ]
