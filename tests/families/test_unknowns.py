import pytest
from transformers import pipeline

from hf_nar.families.codec import Codec
from hf_nar.pipeline.backends.backend import Row
from hf_nar.pipeline.backends.stock import StockBackend
from tests.multilingual import MODELS


@pytest.mark.parametrize("name", MODELS)
def test_an_unknown_character_keeps_its_place_and_its_spaces(multilingual, name):
    codec = Codec(*multilingual(name), "en", "de")
    for text in ("5 µg rot", "rot § hund", "ro☃t", "rot☃ hund", "☃ rot"):
        (ids,) = codec.encode_targets([text])
        assert ids.count(codec.end_id) == 1
        assert codec.decode_target(ids) == text.translate(dict.fromkeys(map(ord, "µ§☃"), "\ufffd"))


@pytest.mark.parametrize("name", MODELS)
def test_a_model_that_copies_gives_back_what_it_cannot_spell(multilingual, name, monkeypatch):
    model, tokenizer = multilingual(name)
    copied = Row(Codec(model, tokenizer, "en", "de").encode_targets(["5 µg ☃ rot"])[0])
    monkeypatch.setattr(StockBackend, "decode", lambda _, sources, *rest: [[copied]] * len(sources))
    translator = pipeline("translation_en_to_de", model=model, tokenizer=tokenizer)
    assert translator("5 µg ☃ red") == [{"translation_text": "5 µg ☃ rot"}]


def test_a_vocabulary_with_bytes_spells_any_character(multilingual):
    model, tokenizer = multilingual("madlad", byte_fallback=True)
    before = tokenizer("☃")["input_ids"]
    codec = Codec(model, tokenizer, "en", "de")
    assert codec.decode_target(codec.encode_targets(["rot ☃ hund"])[0]) == "rot ☃ hund"
    assert tokenizer("☃")["input_ids"] == before
