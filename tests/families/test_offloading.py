import pytest
from transformers import AutoModelForSeq2SeqLM, pipeline

from hf_nar import Datastore
from tests.tiny import LANGUAGES, PAIRS, parallel_model, word_tokenizer

TEXTS = [f"{source} water" for source, _ in PAIRS[:3]]


def partly_on_disk(model, folder, embedding):
    """A copy of the model, with either its decoder's layers or all the rest offloaded."""
    model.save_pretrained(folder)
    layers = next(
        name for name, _ in model.named_modules() if name.endswith(("decoder.layers", "decoder.block"))
    )
    rest = [
        name.removesuffix(".weight").removesuffix(".bias")
        for name in model.state_dict()
        if layers not in name
    ]
    places = dict.fromkeys(rest, embedding) | {layers: "cpu" if embedding == "disk" else "disk"}
    places |= {name: "cpu" for name in rest if "positions" in name}  # Marian's are not in its file
    return AutoModelForSeq2SeqLM.from_pretrained(folder, device_map=places, offload_folder=folder / "offload")


@pytest.mark.parametrize("embedding", ["disk", "cpu"])
@pytest.mark.parametrize("family", ["t5", "marian", "nllb", "cmlm"])
def test_an_offloaded_model_translates_with_a_memory_as_it_does_in_memory(stock, family, embedding, tmp_path):
    model, tokenizer = (parallel_model(family), word_tokenizer()) if family == "cmlm" else stock(family)
    offloaded = partly_on_disk(model, tmp_path, embedding)
    assert any(parameter.is_meta for parameter in offloaded.parameters())

    def translate(model, memory, **options):
        translator = pipeline("translation", model=model, tokenizer=tokenizer, memory=memory, **LANGUAGES)
        return translator(TEXTS, **options, **({} if family == "cmlm" else {"max_new_tokens": 6}))

    settings = LANGUAGES | {"ngram": 2 if family == "cmlm" else 1}  # as for plain pairs
    expected = translate(model, PAIRS)
    assert expected != translate(model, None)
    assert translate(offloaded, Datastore.build(model, tokenizer, PAIRS, **settings)) == expected
    assert translate(offloaded, PAIRS, fast=family != "cmlm") == expected
    assert translate(model, Datastore.build(offloaded, tokenizer, PAIRS, **settings)) == expected
