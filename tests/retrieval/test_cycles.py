import torch

from hf_nar import Datastore, KNNConfig
from hf_nar.retrieval.cycles import allowed_repeats, count_repeats
from tests.generation.test_logits_processor import generate
from tests.tiny import LANGUAGES


def test_repeats_are_counted_after_the_last_two_tokens():
    written = torch.tensor([[1, 2, 3, 1, 2, 4, 9, 2, 3, 1, 2, 3, 1, 2]])
    assert count_repeats(written, torch.tensor([[3, 4, 1]])).tolist() == [[2, 1, 0]]
    assert count_repeats(written[:, :1], torch.tensor([[1]])).tolist() == [[0]]


def test_a_source_that_repeats_itself_allows_more():
    assert [allowed_repeats(text) for text in ("", "open file", "%s, %s, %s")] == [2, 2, 4]


def test_a_memory_stops_voting_for_a_cycle_that_the_source_lacks(stock):
    model, tokenizer = stock("t5")

    def rounds(source, config=None):
        store = Datastore.build(model, tokenizer, [(source, "rot haus " * 8)], **LANGUAGES)
        output = generate(model, tokenizer, [source], store, config, max_new_tokens=12)
        return tokenizer.decode(output[0], skip_special_tokens=True).startswith("rot haus " * 5)

    assert not rounds("red house")
    assert rounds("red house " * 8)
    assert rounds("red house", KNNConfig(weight=0.9, k=1))  # the papers' fixed weight is left as it is
