"""More source text for a teacher to translate, made from the text at hand."""

import random
from collections import defaultdict
from collections.abc import Sequence

_TRIES_PER_SPLICE = 5
_SPARE_TRIES = 100


def splice(sentences: Sequence[str], count: int, seed: int = 0) -> list[str]:
    """Up to `count` new sentences, each the head of one and the tail of another, joined at a shared word.

    Many are nonsense, but they still show a student what its teacher does with familiar words in new places.
    """
    split = [sentence.split() for sentence in sentences]
    cuts = [(words, place) for words in split for place in range(1, len(words) - 1)]
    by_word = defaultdict(list)
    for words, place in cuts:
        by_word[words[place]].append((words, place))
    chooser, known = random.Random(seed), {" ".join(words) for words in split}
    longest = max(map(len, split), default=0)
    made: list[str] = []
    for _ in range(_TRIES_PER_SPLICE * count + _SPARE_TRIES if cuts and count > 0 else 0):
        head, end = chooser.choice(cuts)
        tail, start = chooser.choice(by_word[head[end]])
        words = head[:end] + tail[start:]
        if len(words) <= longest and (sentence := " ".join(words)) not in known:
            known.add(sentence)
            made.append(sentence)
            if len(made) == count:
                break
    return made
