"""Which of several given translations the model prefers."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from ..retrieval.keys import KeyMaker
from ..text.entries import Entry


def likeliest(scorer: KeyMaker, choices: Sequence[tuple[str, Sequence[str]]]) -> list[int]:
    """For each source, the place of its likeliest translation."""
    pairs = [Entry("", source, text) for source, texts in choices for text in texts]
    totals = (log_probs.sum() for log_probs in scorer.log_probs(pairs))
    return [int(np.argmax(list(islice(totals, len(texts))))) for _, texts in choices]
