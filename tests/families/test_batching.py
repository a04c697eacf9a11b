from hypothesis import given
from hypothesis import strategies as st

from hf_nar.families.batching import batches_by_length


@given(st.lists(st.integers(1, 60), max_size=60), st.booleans())
def test_each_row_is_in_one_batch_that_keeps_the_limits(lengths, longest_first):
    batches = list(batches_by_length(lengths, 200, 12, longest_first, max_spread=1.5))
    ordered = [index for batch in batches for index in batch]
    assert sorted(ordered) == list(range(len(lengths)))
    assert [lengths[index] for index in ordered] == sorted(lengths, reverse=longest_first)
    for sizes in ([lengths[index] for index in batch] for batch in batches):
        assert len(sizes) <= min(12, 200 // max(sizes))
        assert len(sizes) <= 8 or max(sizes) <= 1.5 * min(sizes)


def test_rows_of_like_length_fill_their_batches():
    assert list(map(len, batches_by_length([9] * 20 + [30] * 9, max_rows=16, max_spread=4))) == [16, 13]
    assert list(map(len, batches_by_length([9] * 12 + [30] * 9, max_rows=16, max_spread=1.5))) == [12, 9]
