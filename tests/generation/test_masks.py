import torch
from hypothesis import given
from hypothesis import strategies as st

from hf_nar.generation.masks import select_masks
from tests.generation import literal

# Few tokens and few probabilities, so that runs and ties are common.
SENTENCE = st.lists(
    st.tuples(st.integers(0, 2), st.sampled_from([0.1, 0.4, 0.5, 0.9])), min_size=1, max_size=12
)


def masks(sentences, step, steps, repeats_first):
    width = max(map(len, sentences)) + 1
    # The padding repeats a real token and is the least probable, to tempt the selection.
    padded = torch.tensor([sentence + [(0, 0.0)] * (width - len(sentence)) for sentence in sentences])
    free = torch.arange(width) < torch.tensor([len(sentence) for sentence in sentences])[:, None]
    selected = select_masks(padded[..., 0].long(), padded[..., 1], free, step, steps, repeats_first)
    return [set(row.nonzero()[:, 0].tolist()) for row in selected]


@given(st.lists(SENTENCE, min_size=1, max_size=4), st.integers(1, 9), st.integers(1, 9), st.booleans())
def test_selection_equals_the_literal_one(sentences, step, remaining, repeats_first):
    expected = [
        literal.choose_masks(*zip(*sentence, strict=True), step, step + remaining, repeats_first)
        for sentence in sentences
    ]
    assert masks(sentences, step, step + remaining, repeats_first) == expected


def test_figure_1_of_the_mr_p_paper():
    # The second pass's output. The paper counts two runs in it, so its two commas are kept apart here.
    line = "A shel@@ proof wall wall is prerequisite for a school school school school ,1 ,2 which has been "
    words = (line + "done by the current fast@@ forti@@ work .").split()
    probs = [0.875, 0.231, 0.457, 0.652, 0.817, 0.866, 0.391, 0.733, 0.672, 0.815, 0.811, 0.645, 0.681, 0.228]
    probs += [0.316, 0.327, 0.470, 0.377, 0.492, 0.303, 0.737, 0.615, 0.520, 0.151, 0.654, 0.902]
    sentence = [(words.index(word), prob) for word, prob in zip(words, probs, strict=True)]

    def masked_probs(repeats_first):
        return sorted(probs[place] for place in masks([sentence], 2, 3, repeats_first)[0])

    assert masked_probs(False) == [0.151, 0.228, 0.231, 0.303, 0.316, 0.327, 0.377, 0.391]
    # wall 0.817 and school 0.815 stay.
    assert masked_probs(True) == [0.151, 0.228, 0.231, 0.303, 0.645, 0.652, 0.681, 0.811]
