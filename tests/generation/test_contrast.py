import pytest
import torch

from hf_nar import Datastore, KNNConfig
from hf_nar.families.batching import pad_rows
from hf_nar.families.codec import Codec
from hf_nar.fast.loop import LeanLoop
from hf_nar.generation.contrast import RivalDecoder
from hf_nar.pipeline.backends.backend import Task
from hf_nar.pipeline.backends.choice import backend_for
from tests.tiny import LANGUAGES, PAIRS, PARALLEL_FAMILIES, STOCK_FAMILIES, parallel_model, word_tokenizer

SOURCES = [source + " dog" for source, _ in PAIRS[:4]]
RIVALS = [source for source, _ in PAIRS[4:8]]


def set_up(model, tokenizer, **options):
    store = Datastore.build(model, tokenizer, PAIRS, **LANGUAGES).inner
    return Task(model, Codec(model, tokenizer, **LANGUAGES), store, KNNConfig(weight=0.2), options)


def decode(task, rivals):
    encode = task.codec.encode_sources
    groups = backend_for(task).decode(encode(SOURCES), SOURCES, rivals and encode(rivals))
    return [group[0].tokens for group in groups]


@pytest.mark.parametrize("family", STOCK_FAMILIES)
@torch.no_grad()
def test_the_rivals_cache_follows_beams_that_trade_places(stock, family):
    model, tokenizer = stock(family)
    codec = Codec(model, tokenizer, **LANGUAGES)
    input_ids, mask = pad_rows(codec.encode_sources(SOURCES[:2]), tokenizer.pad_token_id, model.device)
    rivals, written = RivalDecoder(model, input_ids, mask), torch.full((4, 1), codec.start_id)
    sources = {"input_ids": input_ids[[0, 0, 1, 1]], "attention_mask": mask.long()[[0, 0, 1, 1]]}
    for step, parents in enumerate([[0, 0, 2, 2], [1, 0, 3, 3], [1, 1, 3, 2], [0, 1, 2, 3]]):
        whole = model(**sources, decoder_input_ids=written, use_cache=False).logits[:, -1].log_softmax(-1)
        torch.testing.assert_close(rivals.log_probs(written), whole, atol=1e-4, rtol=1e-4)
        written = torch.cat([written[parents], torch.arange(4)[:, None] + 7 + step], dim=1)


@pytest.mark.parametrize("family", ["t5", "mbart", *PARALLEL_FAMILIES])
def test_a_rival_changes_the_translation_unless_it_is_the_source_itself(stock, family):
    is_parallel = family in PARALLEL_FAMILIES
    parts = (parallel_model(family), word_tokenizer()) if is_parallel else stock(family)
    task = set_up(*parts, max_length=10, **({} if is_parallel else {"num_beams": 2}))
    assert decode(task, None) == decode(task, SOURCES) != decode(task, RIVALS)


@pytest.mark.parametrize("family", ["t5", "marian"])
def test_the_lean_loop_contrasts_as_generate_does(stock, family):
    task = set_up(*stock(family), max_length=8, num_beams=3, early_stopping=True)
    encode, end_id = task.codec.encode_sources, task.codec.end_id
    loop = LeanLoop(*task[:5], exact=True)
    expected = [row[: row.index(end_id) + 1] if end_id in row else row for row in decode(task, RIVALS)]
    assert [group[0] for group in loop(encode(SOURCES), SOURCES, encode(RIVALS))] == expected
