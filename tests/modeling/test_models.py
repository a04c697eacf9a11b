import pytest
import torch

from hf_nar.generation.source import KeyValues
from hf_nar.modeling.layers import soft_copy
from tests.tiny import PARALLEL_FAMILIES, parallel_model

PAD, END, MASK = 1, 2, 4
SOURCE = torch.tensor([[5, 6, 7, 8, END]])


def logits(model, target, source=SOURCE):
    return model(source.expand(len(target), -1), decoder_input_ids=torch.tensor(target)).logits


@pytest.mark.parametrize("family", PARALLEL_FAMILIES)
@pytest.mark.parametrize("padding", [[], [PAD, PAD]])
def test_the_decoder_sees_both_directions(family, padding):
    model = parallel_model(family)
    base, left, right = logits(
        model, [[*row, END, *padding] for row in ([9, MASK, 10], [11, MASK, 10], [9, MASK, 11])]
    )
    assert (base[1] - left[1]).abs().max() > 1e-2
    assert (base[1] - right[1]).abs().max() > 1e-2
    torch.testing.assert_close(base[:4], logits(model, [[9, MASK, 10, END]])[0])


@pytest.mark.parametrize("normalize_before", [True, False])
def test_a_disco_position_never_sees_itself(normalize_before):
    model, target = (
        parallel_model("disco", normalize_before=normalize_before, decoder_layers=3),
        [9, 10, 11, 12, END],
    )
    for place in range(4):
        base, changed = logits(model, [target, [*target[:place], 20, *target[place + 1 :]]])
        moved = (base - changed).abs().amax(dim=-1) > 1e-5
        assert moved.tolist() == [other not in (place, 4) for other in range(5)]


def test_disco_trains_each_position_on_its_own_random_context():
    model, targets = parallel_model("disco"), torch.tensor([[9, 10, 11, 12, END, PAD]]).expand(2000, -1)
    visible, predicted = model._training_view(targets, targets > MASK, None)
    assert torch.equal(predicted, targets > MASK)
    assert not visible.diagonal(dim1=1, dim2=2).any()
    assert (visible[:, :4].sum(dim=-1).flatten().bincount() / 8000).tolist() == pytest.approx(
        [0.25] * 4, abs=0.03
    )


def test_cmlm_masks_from_one_token_to_all():
    labels = torch.tensor([[9, 10, 11, 12, END, -100]]).expand(2000, -1)
    masked = parallel_model("cmlm").train()(SOURCE.expand(2000, -1), labels=labels).loss_mask
    assert not masked[:, 4:].any()
    assert (masked.sum(dim=1).bincount() / 2000).tolist() == pytest.approx([0] + [0.25] * 4, abs=0.04)


def test_glat_reveals_as_many_tokens_as_its_schedule_says(tmp_path):
    model = parallel_model("glat", dropout=0.0, glance_start=0.9, glance_end=0.1, glance_steps=4).train()
    labels = torch.tensor([[*range(10, 40), END], [*range(10, 21), END] + [-100] * 19])
    source, free = SOURCE.expand(2, -1), labels > MASK
    for ratio in (90, 70, 50, 30, 10, 10):
        blank = labels.masked_fill(free, MASK).clamp(min=PAD)
        labels[0, :7] = (
            model(source, decoder_input_ids=blank).logits[0, :7].argmax(dim=-1).clamp(min=5)
        )  # some right
        wrong = (model(source, decoder_input_ids=blank).logits.argmax(dim=-1) != labels) & free
        for _ in range(2):  # accumulating gradients does not advance the schedule
            output = model(source, labels=labels)
            assert (free & ~output.loss_mask).sum(dim=1).tolist() == (
                wrong.sum(dim=1) * ratio // 100
            ).tolist()
            output.loss.backward()
        torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True).step()
        model.save_pretrained(tmp_path)  # nor does resuming set it back
        model = type(model).from_pretrained(tmp_path).train()


def test_both_of_glats_passes_have_the_same_dropout():
    model, outputs = parallel_model("glat", dropout=0.5, glance_start=0.0, glance_end=0.0).train(), []
    model.decoder.norm.register_forward_hook(lambda _, __, output: outputs.append(output))
    for _ in range(2):
        model(SOURCE, labels=torch.tensor([[9, 10, 11, END]]))
    torch.testing.assert_close(outputs[0], outputs[1])
    assert not torch.allclose(outputs[1], outputs[2])


def test_ccan_attention_equals_its_formula():
    attention = parallel_model("ccan", radius=1).decoder.layers[0].cross_attention
    queries, keys, values = torch.randn(3, 1, 2, 7, 8)
    allowed = (torch.arange(7) < 6).view(1, 1, 1, 7)
    result = attention.attend(queries, KeyValues(keys, values), allowed)
    for head in range(2):
        for place in range(7):
            query = queries[0, head, place] / 8**0.5
            scores, real_values = keys[0, head, :6] @ query, values[0, head, :6]
            near = slice(max(0, int(scores.argmax()) - 1), int(scores.argmax()) + 2)
            gate = attention.gate(query).sigmoid()
            expected = gate * (scores.softmax(0) @ real_values) + (1 - gate) * (
                scores[near].softmax(0) @ real_values[near]
            )
            torch.testing.assert_close(result[0, head, place], expected)


def test_ccan_is_local_only_in_the_chosen_layers():
    layers = parallel_model("ccan", local_layers=[1]).decoder.layers
    assert [hasattr(layer.cross_attention, "gate") for layer in layers] == [False, True]


def test_the_loss_is_the_masked_tokens_and_the_length():
    model, labels = parallel_model("cmlm", label_smoothing=0.0), torch.tensor([[9, 10, 11, END]])
    output = model(SOURCE, decoder_input_ids=torch.tensor([[MASK, 10, MASK, END]]), labels=labels)
    tokens = -(output.logits[0, 0].log_softmax(0)[9] + output.logits[0, 2].log_softmax(0)[11]) / 2
    length = -output.length_logits[0].log_softmax(0)[3 - 5 + model.config.max_length_offset]
    torch.testing.assert_close(output.loss, tokens + 0.1 * length)


@pytest.mark.parametrize("family", PARALLEL_FAMILIES)
def test_every_parameter_learns_with_checkpointing_and_mixed_precision(family):
    model = parallel_model(family).train()
    model.activation_checkpointing_enable()
    with torch.autocast("cpu", torch.bfloat16):
        model(SOURCE, labels=torch.tensor([[9, 10, 11, 12, 13, END]])).loss.backward()
    assert [
        name
        for name, value in model.named_parameters()
        if value.grad is None or not value.grad.isfinite().all()
    ] == []
    assert model.to(torch.bfloat16).generate(SOURCE)[0, -1] == END


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="must end with one </s>"):
        parallel_model("cmlm")(SOURCE, labels=torch.tensor([[9, 10]]))
    with pytest.raises(ValueError, match="three different ids"):
        parallel_model("cmlm", mask_token_id=PAD)
    with pytest.raises(ValueError, match="multiple of attention_heads"):
        parallel_model("cmlm", attention_heads=3)
    with pytest.raises(ValueError, match="local_layers from 0 to 1"):
        parallel_model("ccan", local_layers=[2])


@pytest.mark.parametrize("family", PARALLEL_FAMILIES)
def test_padding_moves_neither_the_soft_copy_nor_the_count_from_the_end(family):
    model = parallel_model(family, soft_copy=True, count_from_end=True, relative_reach=2)
    padded = logits(model, [[9, MASK, 10, END, PAD, PAD]], torch.tensor([[PAD, 5, 6, 7, 8, END, PAD]]))
    torch.testing.assert_close(padded[:, :4], logits(model, [[9, MASK, 10, END]]))


def test_the_soft_copy_keeps_to_the_same_share_of_the_source():
    weights = soft_copy(torch.eye(9)[None], torch.ones(1, 9).bool(), torch.ones(1, 3).bool())
    assert weights.argmax(dim=-1).tolist() == [[1, 4, 7]]


@pytest.mark.parametrize("family", PARALLEL_FAMILIES)
def test_the_loss_is_the_same_without_the_logits(family):
    model, losses = parallel_model(family).train(), []
    for wanted in (True, False):
        torch.manual_seed(0)
        output = model(SOURCE, labels=torch.tensor([[9, 10, 11, 12, END]]), return_logits=wanted)
        assert (output.logits is not None) == wanted
        losses.append(output.loss)
    torch.testing.assert_close(*losses)
