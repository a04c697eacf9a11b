from functools import cache

from hypothesis import given
from hypothesis import strategies as st

from hf_nar.families.codec import Codec
from hf_nar.text.entries import Entry
from hf_nar.training.batches import TokenBatches
from hf_nar.training.vocabulary import train_tokenizer
from tests.tiny import parallel_model, toy_pairs, word_tokenizer


def test_an_epoch_has_each_pair_that_fits_once_in_full_batches(caplog):
    pairs = [Entry("", source, target + " rot" * (len(source) % 3)) for source, target in toy_pairs(200)]
    tokenizer = word_tokenizer()
    codec = Codec(parallel_model("cmlm"), tokenizer, "en", "de")
    batches = TokenBatches([*pairs, Entry("", "red " * 20, "rot")], codec, 40, max_tokens=12, seed=0)
    assert "Leaving out 1 pairs" in caplog.text

    def texts(ids):
        return tokenizer.batch_decode(ids.clamp(min=1), skip_special_tokens=True)

    epochs = []
    for epoch in range(2):
        found = [batches[epoch * batches.per_epoch + number] for number in range(batches.per_epoch)]
        sizes = sorted(batch.labels.numel() for batch in found)
        assert 30 < sizes[1] <= sizes[-1] <= 40
        epochs.append([set(zip(texts(b.input_ids), texts(b.labels), strict=True)) for b in found])
        assert sorted(pair for batch in epochs[-1] for pair in batch) == sorted(pair[1:3] for pair in pairs)
    assert sum(batch in epochs[0] for batch in epochs[1]) < batches.per_epoch / 4


@cache
def trained_tokenizer():
    return train_tokenizer([f"{text}, 12." for pair in toy_pairs(50) for text in pair], 450)


@given(st.text(st.characters(codec="utf-8", exclude_characters="▁"), min_size=1))
def test_a_trained_tokenizer_gives_any_text_back(text):
    ids = trained_tokenizer()(text, split_special_tokens=True)["input_ids"]
    assert trained_tokenizer().decode(ids, skip_special_tokens=True) == text


def test_words_signs_digits_and_unseen_characters_are_pieces_of_their_own():
    expected = ["▁hund", ",", "▁1", "2", "<0xC3>", "<0x96>"]
    assert trained_tokenizer().tokenize("hund, 12Ö") == expected
