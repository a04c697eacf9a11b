import copy

import pytest
import torch
import transformers as hf

from hf_nar.conversion.stock import convert_stock
from hf_nar.families.batching import pad_rows
from hf_nar.families.codec import Codec
from hf_nar.modeling.layers import Stack
from tests.tiny import PAIRS


def family_member(stock, family):
    """With no tensor left at a constant, which would hide one that is not carried over."""
    model, tokenizer = stock("t5" if family in ("flan", "mt5") else family)
    torch.manual_seed(0)
    if family in ("flan", "mt5"):
        size = {"vocab_size": len(tokenizer), "d_model": 16, "d_kv": 4, "d_ff": 32, "num_heads": 3}
        layers = {"num_layers": 2, "num_decoder_layers": 1, "feed_forward_proj": "gated-gelu"}
        kind = hf.T5Config if family == "flan" else hf.MT5Config
        config = kind(**size, **layers, tie_word_embeddings=False, decoder_start_token_id=0)
        model = hf.AutoModelForSeq2SeqLM.from_config(config)
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight))
    model = copy.deepcopy(model).eval()
    for tensor in model.state_dict().values():
        tensor += 0.05 * torch.randn_like(tensor)
    return model, tokenizer


@pytest.mark.parametrize("architecture", ["cmlm", "glat"])
@pytest.mark.parametrize("family", ["t5", "flan", "mt5", "marian", "bart"])
def test_looking_only_backwards_it_is_the_stock_model(stock, family, architecture, tmp_path, monkeypatch):
    model, tokenizer = family_member(stock, family)
    convert_stock(model, tokenizer, architecture, "en", "de").save_pretrained(tmp_path)
    converted = hf.AutoModelForSeq2SeqLM.from_pretrained(tmp_path)
    codec, (sources, targets) = Codec(model, tokenizer, "en", "de"), zip(*PAIRS[:3], strict=True)
    assert Codec(converted, converted.tokenizer, "en", "de").prefix == codec.prefix
    input_ids, mask = pad_rows(codec.encode_sources(sources), tokenizer.pad_token_id, "cpu")
    labels, real = pad_rows(codec.encode_targets(targets), tokenizer.pad_token_id, "cpu")
    shifted = torch.nn.functional.pad(labels[:, :-1], (1, 0), value=codec.start_id)
    expected = model(input_ids, mask.long(), decoder_input_ids=shifted).logits
    assert not torch.allclose(converted(input_ids, mask, labels).logits[real], expected[real], atol=1e-2)

    def causal(allowed):
        return Stack.self_attention_mask(converted.decoder, allowed.expand(-1, labels.shape[1], -1).tril())

    monkeypatch.setattr(converted.decoder, "self_attention_mask", causal)
    torch.testing.assert_close(
        converted(input_ids, mask, labels).logits[real], expected[real], atol=1e-4, rtol=0
    )


def test_t5s_decoder_sees_what_follows_as_it_saw_what_precedes(stock):
    biases = convert_stock(*stock("t5"), "cmlm", "en", "de").decoder.relative_bias.weight
    assert torch.equal(biases, biases.flip(0))
    assert biases.std() > 0


@pytest.mark.parametrize(
    ("family", "architecture", "message"),
    [
        ("m2m100", "cmlm", "M2M100"),
        ("marian_separate", "cmlm", "separate vocab"),
        ("t5", "disco", "not to disco"),
    ],
)
def test_what_cannot_be_converted_is_refused_by_name(stock, family, architecture, message):
    with pytest.raises(ValueError, match=message):
        convert_stock(*stock(family), architecture, "en", "de")
