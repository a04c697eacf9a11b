"""The inputs and outputs that any encoder-decoder has."""

import pytest
import torch

from tests.tiny import LENGTH_FAMILIES, PARALLEL_FAMILIES, parallel_model

INPUTS = {"input_ids": torch.tensor([[5, 6, 7, 2], [8, 2, 1, 1]])}
MASK = {"attention_mask": (INPUTS["input_ids"] != 1).long()}
LABELS = {"labels": torch.tensor([[9, 10, 2], [11, 2, -100]])}
MODELS = [*((family, {}) for family in PARALLEL_FAMILIES), ("cmlm", {"layout": "mask_predict"})]


@pytest.mark.parametrize(("family", "settings"), MODELS)
def test_embeddings_and_the_encoders_output_stand_for_the_ids(family, settings):
    model = parallel_model(family, **settings)
    embedded = {"inputs_embeds": model.get_input_embeddings()(INPUTS["input_ids"])}
    encoded = model.get_encoder()(**INPUTS, **MASK)
    assert torch.equal(model.get_encoder()(**embedded, **MASK).last_hidden_state, encoded[0])
    with_ids = INPUTS if family == "glat" else {}
    for inputs in (embedded, {"encoder_outputs": encoded} | with_ids):
        assert torch.equal(model(**inputs, **MASK, **LABELS).logits, model(**INPUTS, **LABELS).logits)
        assert torch.equal(model.generate(**inputs, **MASK), model.generate(**INPUTS))
    changed = model(**INPUTS, encoder_outputs=(encoded[0].flip(-1),), **LABELS)
    assert not torch.equal(changed.logits, model(**INPUTS, **LABELS).logits)


def test_a_missing_or_doubled_source_is_named():
    model = parallel_model("glat")
    with pytest.raises(ValueError, match="needs input_ids beside encoder_outputs"):
        model.generate(encoder_outputs=model.get_encoder()(**INPUTS))
    for inputs in ({}, INPUTS | {"inputs_embeds": torch.zeros(2, 4, 16)}):
        with pytest.raises(ValueError, match="input_ids or inputs_embeds"):
            model.generate(**inputs)


@pytest.mark.parametrize("family", LENGTH_FAMILIES)
def test_hidden_states_and_attentions_are_those_that_the_model_used(family):
    model, used = parallel_model(family), []
    assert list(model(**INPUTS, **LABELS)) == ["loss", "logits", "length_logits", "loss_mask"]
    attention = model.decoder.layers[-1].cross_attention
    attention.register_forward_hook(lambda _, given, result: used.append((given[1].values, result)))
    output = model(**INPUTS, **LABELS, output_hidden_states=True, output_attentions=True)

    assert [len(output.encoder_hidden_states), len(output.decoder_hidden_states)] == [2, 3]
    assert torch.equal(model.lm_head(output.decoder_hidden_states[-1]), output.logits)
    assert torch.equal(output.encoder_hidden_states[-1], model.get_encoder()(**INPUTS).last_hidden_state)
    attentions = output.encoder_attentions, output.decoder_attentions, output.cross_attentions
    assert [tuple(torch.stack(one).shape) for one in attentions] == [
        (1, 2, 2, 4, 4),
        (2, 2, 2, 3, 3),
        (2, 2, 2, 3, 4),
    ]
    values, result = used[0]
    torch.testing.assert_close(
        attention.output((output.cross_attentions[-1] @ values).transpose(1, 2).flatten(2)), result
    )


def test_attentions_suit_gradient_checkpointing():
    model = parallel_model("glat").train()
    model.gradient_checkpointing_enable()
    output = model(**INPUTS, **LABELS, output_attentions=True)
    assert len(output.cross_attentions) == 2  # and none of the glance
    output.loss.backward()


@pytest.mark.parametrize(("family", "decoding"), [("cmlm", "mask_repeat_predict"), ("disco", "easy_first")])
def test_generate_gives_the_states_of_each_pass(family, decoding):
    model = parallel_model(family)
    output = model.generate(**INPUTS, decoding=decoding, output_passes=True, output_hidden_states=True)
    for layers, tokens, masked in zip(
        output.decoder_hidden_states, output.pass_tokens, output.pass_masks, strict=True
    ):
        assert torch.equal(model.best_tokens(layers[-1][:, : masked.shape[1]][masked])[1], tokens[masked])
