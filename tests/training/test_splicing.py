from hf_nar.training.splicing import splice


def test_sentences_are_joined_at_a_shared_word():
    sentences = ["Dogs run in parks.", "Cats sleep in beds.", "Nothing shared here."]
    assert sorted(splice(sentences, 20)) == ["Cats sleep in parks.", "Dogs run in beds."]
    assert len(splice(sentences * 9, 1)) == 1


def test_text_with_nothing_to_join_gives_nothing():
    assert splice([], 5) == splice(["Save", "Open file"], 5) == splice(["a b c", "d b e"], 0) == []
