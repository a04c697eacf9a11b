import copy

import pytest
import torch
from transformers import pipeline

from hf_nar import Datastore, KNNConfig
from hf_nar.retrieval import index
from tests.tiny import LANGUAGES, PAIRS, PARALLEL_FAMILIES, parallel_model, word_tokenizer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.mark.parametrize("family", ["marian", *PARALLEL_FAMILIES])
@pytest.mark.parametrize("search", ["similar", "all", "all by index"])
def test_the_gpu_translates_as_the_cpu_does(stock, family, search, monkeypatch):
    if search == "all by index":
        pytest.importorskip("faiss")
        monkeypatch.setattr(index, "EXACT_SEARCH_LIMIT", 50)
    model, tokenizer = stock(family) if family == "marian" else (parallel_model(family), word_tokenizer())
    results = []
    for device in ("cpu", "cuda"):
        moved = copy.deepcopy(model).to(device)
        config = KNNConfig(search.split()[0])
        store = Datastore.build(moved, tokenizer, PAIRS, **LANGUAGES, ngram=2, knn_config=config)
        translator = pipeline("translation", model=moved, tokenizer=tokenizer, memory=store, device=device)
        results.append(translator([f"{source} dog" for source, _ in PAIRS[:4]], max_new_tokens=12))
    assert results[0] == results[1]


@pytest.mark.parametrize("family", PARALLEL_FAMILIES)
def test_a_training_step_in_half_precision(family):
    model, ids = parallel_model(family).cuda().train(), torch.tensor([[5, 6, 7, 2]], device="cuda")
    with torch.autocast("cuda", torch.float16):
        loss = model(ids, labels=ids).loss
    loss.backward()
    assert loss.isfinite()
