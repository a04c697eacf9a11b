import copy

import pytest
import torch
from transformers import pipeline

from hf_nar import Datastore, KNNConfig
from hf_nar.families.codec import Codec
from hf_nar.fast import parallel as fast
from hf_nar.pipeline.backends.backend import Task
from hf_nar.pipeline.decoder import Decoder, Request
from hf_nar.retrieval import index
from tests import causal
from tests.fast.test_parallel import INPUTS, MODELS, relative_error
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


@pytest.mark.parametrize("beams", [1, 2])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_memory_steers_a_decoder_only_model(dtype, beams):
    model, tokenizer = copy.deepcopy(causal.model()).to("cuda", dtype), causal.tokenizer()
    store = Datastore.build(model, tokenizer, PAIRS[:8], **LANGUAGES, knn_config=KNNConfig(k=1, weight=1.0))
    decoder = Decoder(
        Task(model, Codec(model, tokenizer, "en", "de"), store.inner, None, {"num_beams": beams})
    )
    found = decoder([Request(source, source) for source, _ in PAIRS[:3]], batch_size=8)
    assert [ranked[0].text for ranked in found] == [target for _, target in PAIRS[:3]]


@pytest.mark.parametrize("family", PARALLEL_FAMILIES)
def test_a_training_step_in_half_precision(family):
    model, ids = parallel_model(family).cuda().train(), torch.tensor([[5, 6, 7, 2]], device="cuda")
    with torch.autocast("cuda", torch.float16):
        loss = model(ids, labels=ids).loss
    loss.backward()
    assert loss.isfinite()


@pytest.mark.parametrize(("family", "settings"), MODELS)
def test_graphs_compute_nearly_what_the_model_does(family, settings):
    model = parallel_model(family, init_std=0.15, d_model=32, **settings).cuda()
    engine = fast.CudaEngine(model)
    for _ in ("captured", "replayed"):
        assert 0 < relative_error(engine, model, "cuda") < 0.03
    assert len(engine._decode._graphs._graphs) == 1


@pytest.mark.parametrize("family", PARALLEL_FAMILIES)
def test_graphs_translate_as_the_same_code_does_without_them(family, monkeypatch):
    model, tokenizer = parallel_model(family).cuda(), word_tokenizer()
    store = Datastore.build(model, tokenizer, PAIRS, **LANGUAGES)
    batches = [
        tokenizer([source for source, _ in PAIRS[start : start + 4]], padding=True, return_tensors="pt")
        for start in (0, 4, 0)
    ]

    def translations(model):
        return [
            model.generate(**inputs.to("cuda"), fast=True, length_beam_size=1, datastore=store).tolist()
            for inputs in batches
        ]

    graphed = translations(model)
    monkeypatch.setattr(fast, "Graphed", lambda function: function)
    assert graphed == translations(copy.deepcopy(model))


def test_a_fast_pass_does_not_wait_for_the_host():
    model, ids = parallel_model("cmlm").cuda(), INPUTS["input_ids"].cuda()
    runner = model._fast(None)

    def one_pass():
        return runner.best_tokens(runner.decode(ids, ids > 5, runner.encode(ids, ids != 1)).flatten(0, 1))[1]

    captured = one_pass()
    torch.cuda.set_sync_debug_mode("error")
    try:
        replayed = one_pass()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.equal(replayed, captured)
