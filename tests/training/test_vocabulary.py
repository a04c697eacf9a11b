from hf_nar.training.vocabulary import trim_tokenizer


def test_a_trimmed_tokenizer_splits_its_corpus_as_before_and_spells_the_rest(stock):
    whole = stock("t5")[1]
    trimmed = trim_tokenizer(whole, ["red dog", "red dog cat"], 2)
    assert trimmed.tokenize("dog red") == whole.tokenize("dog red") == ["▁dog", "▁red"]
    assert trimmed.tokenize("cat") == ["▁", "c", "a", "t"]
    assert trimmed.decode(trimmed("red cat").input_ids) == "red cat</s>"


def test_a_tokenizer_with_merges_is_kept_whole(stock):
    whole = stock("bart")[1]
    assert trim_tokenizer(whole, ["red dog"], 2) is whole
