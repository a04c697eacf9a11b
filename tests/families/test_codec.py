import copy

import pytest

from hf_nar.families.codec import Codec
from tests.tiny import STOCK_FAMILIES, parallel_model, word_tokenizer


@pytest.mark.parametrize("family", STOCK_FAMILIES)
def test_text_survives_each_side(stock, family):
    codec = Codec(*stock(family), "en", "de")
    assert codec.decode_source(codec.encode_sources(["red dog"])[0]) == "red dog"
    assert codec.decode_target(codec.encode_targets(["rot hund"])[0]) == "rot hund"
    assert codec.encode_targets(["rot </s> hund"])[0].count(codec.end_id) == 1


@pytest.mark.parametrize(
    ("family", "source_token", "option", "target_token"),
    [
        ("mbart", "en_XX", "decoder_start_token_id", "de_DE"),
        ("mbart50", "en_XX", "forced_bos_token_id", "de_DE"),
        ("m2m100", "__en__", "forced_bos_token_id", "__de__"),
        ("nllb", "eng_Latn", "forced_bos_token_id", "deu_Latn"),
    ],
)
def test_language_tokens(stock, family, source_token, option, target_token):
    model, tokenizer = stock(family)
    before = tokenizer.tgt_lang
    codec = Codec(model, tokenizer, "en-GB", "de-AT")
    assert tokenizer.convert_tokens_to_ids(source_token) in codec.encode_sources(["red"])[0]
    assert codec.generate_options == {option: tokenizer.convert_tokens_to_ids(target_token)}
    assert tokenizer.tgt_lang == before
    with pytest.raises(ValueError, match=r"no language 'gsw'. It has .*de"):
        Codec(model, tokenizer, "en", "gsw")


def test_t5_takes_its_prefix_and_search_from_its_configuration(stock):
    codec = Codec(*stock("t5"), "en-US", "de")
    assert (codec.prefix, codec.generate_options["num_beams"]) == ("to German: ", 2)
    with pytest.raises(ValueError, match="translates en to de"):
        Codec(*stock("t5"), "en", "fr")
    assert Codec(*stock("t5"), "en", "fr", prefix="to French: ").prefix == "to French: "


def test_a_multilingual_marian_gets_its_target_tag(stock):
    model, tokenizer = stock("marian")
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.target_lang = "gmw"
    tokenizer.encoder |= {">>deu<<": 900, ">>nld<<": 901}
    assert Codec(model, tokenizer, "en", "nl").encode_sources(["red"])[0][0] == 901


def test_a_one_direction_model_refuses_another(stock):
    parallel = parallel_model("cmlm", src_lang="en", tgt_lang="de"), word_tokenizer()
    for model, tokenizer in (stock("marian"), stock("fsmt"), parallel):
        with pytest.raises(ValueError, match="translates en to de, not en to fr"):
            Codec(model, tokenizer, "en", "fr")
