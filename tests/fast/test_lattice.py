from collections import Counter
from itertools import groupby, product

import numpy as np
import pytest

from hf_nar.fast import lattice
from hf_nar.fast.drafts import Drafter, Together
from hf_nar.fast.lattice import Lattice


def chances(guesser, prefix):
    state = guesser.start(0)
    for token in prefix:
        state = guesser.extend(state, token)
    return dict(guesser.guess(state))


@pytest.mark.parametrize("prefix", [(), (5,), (5, 5), (6, 5), (5, 6, 6)])
def test_chances_are_those_of_ctc_given_the_prefix(monkeypatch, prefix):
    for name, value in {
        "_JUMP": 0,
        "_ADDED": 0,
        "_SUBSTITUTED": 0,
        "_FIRST_TRUST": 1,
        "_TRUST_LOST": 0,
        "_MIN_CHANCE": -1,
    }.items():
        monkeypatch.setattr(lattice, name, value)
    monkeypatch.setattr(lattice, "_distances", lattice._distances.__wrapped__)
    canvas, symbols = np.random.default_rng(0).dirichlet([3, 3, 3], 7), (None, 5, 6)
    following = Counter()
    for path in product(range(3), repeat=len(canvas)):
        tokens = (*(symbols[column] for column, _ in groupby(path) if column), "end")
        if tokens[: len(prefix)] == prefix:
            following[tokens[len(prefix)]] += canvas[range(len(canvas)), path].prod()
    expected = {token: following[token] / following.total() for token in (5, 6)}
    assert chances(Lattice([5, 6], canvas[:, 1:], canvas[:, 0]), prefix) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("prefix", "expected"),
    [
        ([3, 4], 5),
        ([3, 4, 5, 6, 4], 7),  # a token that the draft has twice
        ([3, 99, 5], 6),  # substituted
        ([3, 99, 98, 4], 5),  # added
        ([3, 6], 4),  # left out
        ([3, 7, 8, 5], 6),  # moved
    ],
)
def test_a_draft_is_rejoined_after_a_disagreement(prefix, expected):
    found = chances(Lattice.of_text([3, 4, 5, 6, 4, 7, 8]), prefix)
    assert max(found, key=found.get) == expected


def test_a_draft_that_has_been_wrong_is_trusted_less():
    draft = Lattice.of_text([3, 4, 5, 6, 7, 8])
    assert chances(draft, [97, 98, 99, 6])[7] < 0.7 * chances(draft, [3, 4, 5, 6])[7]


def test_an_empty_draft_guesses_nothing():
    assert chances(Lattice.of_text([]), [3] * 400) == {}


def test_a_token_that_a_memory_and_a_drafter_agree_on_is_likelier():
    memory, drafter = Drafter([([0, 3, 1], 0.5), ([0, 4, 1], 0.5)]), Lattice.of_text([3])
    both = chances(Together(memory, drafter), [])
    assert both[3] > chances(memory, [])[3] > both[4] > 0
    assert sum(both.values()) <= 1 + 1e-9
