"""Which words of a translation stand for a part of its source, by the model alone."""

from collections.abc import Sequence

import numpy as np

from ..retrieval.keys import KeyMaker

BLANK = "X"  # unlike a gap, it leaves the article its reason to be there

Place = tuple[int, int]


def token_margins(own: np.ndarray, blanked: np.ndarray) -> np.ndarray:
    """What each token of a translation loses when a part of its source is blanked out or changed, in nats."""
    if len(own) != len(blanked):  # a pair that is too long for the model has no scores
        return np.zeros(0)
    return np.nan_to_num(own, neginf=0.0) - np.nan_to_num(blanked, neginf=0.0)


def token_places(scorer: KeyMaker, text: str, words: Sequence[Place]) -> list[Place]:
    beginnings = [text[:end] for word in words for end in word]
    counts = [len(tokens) - 1 for tokens in scorer.codec.encode_targets(beginnings)]  # less </s>
    return list(zip(counts[::2], counts[1::2], strict=True))
