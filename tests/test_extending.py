"""A family and a decoding are each a module and a row. docs/architecture.md describes how."""

import pytest
import torch
import transformers as hf

from hf_nar import Datastore, KNNConfig
from hf_nar.families import bart, registry
from hf_nar.families.family import Family
from hf_nar.generation.decoding import Decoding
from hf_nar.generation.decodings import DECODINGS
from hf_nar.pipeline.backends.stock import StockBackend
from tests.tiny import LANGUAGES, PAIRS, parallel_model, word_tokenizer


class ToyConfig(hf.MarianConfig):
    model_type = "toy"


class ToyFamily(Family):
    """Marian's layers, told their target language by a word before the source."""

    model_types = ("toy",)
    plain_weights = staticmethod(bart.plain_weights)

    def direction(self, config, tokenizer, src_lang, tgt_lang, prefix):
        return super().direction(config, tokenizer, src_lang, tgt_lang, f"{tgt_lang}: ")


def test_a_new_family_gets_its_tags_a_memory_and_the_lean_loop(stock, monkeypatch):
    marian, tokenizer = stock("marian")
    settings = {name: value for name, value in marian.config.to_dict().items() if name != "model_type"}
    model = hf.MarianMTModel(ToyConfig(**settings)).eval()
    monkeypatch.setattr(registry, "FAMILIES", [*registry.FAMILIES, ToyFamily()])
    store = Datastore.build(model, tokenizer, [("small red house", "klein rot haus")], **LANGUAGES)
    assert store.inner.contents.prefix == "de: "

    monkeypatch.delattr(StockBackend, "decode")
    options = {"memory": store, "knn_config": KNNConfig(weight=1.0, k=1), "fast": True, "device": "cpu"}
    translator = hf.pipeline("translation", model=model, tokenizer=tokenizer, **options)
    assert translator("small red  house") == [{"translation_text": "klein rot haus"}]


def left_to_right(model, source, canvas, plan):
    """Each pass settles one more position."""
    rows, places = torch.arange(len(canvas.tokens)), torch.arange(canvas.tokens.shape[1])
    for step in range(plan.max_passes):
        masked = canvas.free & (places >= step)
        canvas.predict(model, source, rows, masked, ~masked)


def test_a_new_decoding_runs_and_saves_on_the_models_that_suit_it(monkeypatch, tmp_path):
    monkeypatch.setitem(DECODINGS, "left_to_right", Decoding(left_to_right, default_passes=2))
    model, tokenizer = parallel_model("cmlm"), word_tokenizer()
    model.generation_config.decoding = "left_to_right"
    model.save_pretrained(tmp_path, tokenizer=tokenizer)
    inputs = tokenizer([PAIRS[0][0]], return_tensors="pt")
    first, second = hf.AutoModel.from_pretrained(tmp_path).generate(**inputs, output_passes=True).pass_masks
    assert first[0, 0]
    assert second.tolist() == [[False, *first[0, 1:].tolist()]]
    with pytest.raises(ValueError, match="no decoding 'left_to_right'"):
        parallel_model("glat").generate(**inputs, decoding="left_to_right")
