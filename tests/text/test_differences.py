import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_nar.text.differences import Wording


@pytest.mark.parametrize(
    ("ours", "theirs", "rivals"),
    [
        ("Do not stop.", "Do stop.", ["Do stop."]),
        ("It is safe.", "It is safe today.", ["It is safe today."]),
        ("safe to use", "Not safe to use", ["Not safe to use"]),
        ("Give 5 g daily", "Give 7 mg weekly", ["Give 5 mg weekly"]),
        ("Open the red file", "Shut the old file", ["Shut the red file", "Open the old file"]),
        ("Open %s, <b>now</b> 1!", "open %d now 2", []),
        ("不要关门", "要关门", ["要关门"]),
        ("दवा न लें", "दवा लें", ["दवा लें"]),
        ("लड़का आया", "लड़की आया", ["लड़की आया"]),
    ],
)
def test_each_difference_in_words_gives_a_rival(ours, theirs, rivals):
    wording = Wording(ours)
    assert [wording.reverted([one]) for one in wording.differences(Wording(theirs))] == rivals


TEXTS = st.lists(st.sampled_from(["red", "Dog", "not,", "%s", "12", "tree."]), max_size=7).map(" ".join)


@given(TEXTS, TEXTS)
def test_reverting_every_difference_gives_the_other_texts_words(ours, theirs):
    wording, other = Wording(ours), Wording(theirs)
    assert Wording(wording.reverted(wording.differences(other))).words == other.words
