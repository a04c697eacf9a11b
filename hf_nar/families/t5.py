"""T5, and with it Flan-T5, mT5 and MADLAD."""

from typing import Any

import torch
from transformers import PreTrainedModel

from .family import Family
from .weights import Block, Layer, Linear, Norm, ParallelWeights, Places, Stack, Weights, named


def _plain_weights(model: PreTrainedModel) -> Weights:
    config = model.config

    def norm(module: Any, factor: float = 1.0) -> Norm:
        return Norm(module.weight.detach().float() * factor, None, module.variance_epsilon)

    def feed_forward(module: Any) -> Block:
        dense = module.DenseReluDense
        widen = Linear.of(dense.wi_0, dense.wi_1) if hasattr(dense, "wi_0") else Linear.of(dense.wi)
        return Block(norm(module.layer_norm), widen, Linear.of(dense.wo))

    def layer(parts: Any) -> Layer:
        own = parts[0].SelfAttention
        attention = Block(norm(parts[0].layer_norm), Linear.of(own.q, own.k, own.v), Linear.of(own.o))
        if len(parts) == 2:
            return Layer(attention, feed_forward(parts[1]))
        cross = parts[1].EncDecAttention
        cross_attention = Block(norm(parts[1].layer_norm), Linear.of(cross.q), Linear.of(cross.o))
        return Layer(attention, feed_forward(parts[2]), cross_attention, Linear.of(cross.k, cross.v))

    def stack(module: Any, factor: float) -> Stack:
        layers, final_norm = [layer(one.layer) for one in module.block], norm(module.final_layer_norm, factor)
        return Stack(layers, final_norm, True, config.dense_act_fn, config.num_heads, attention_scale=1.0)

    def places(module: Any) -> Places:
        first, embedding = module.block[0].layer[0].SelfAttention, module.embed_tokens

        def bias(offsets: torch.Tensor) -> torch.Tensor:
            sizes = first.relative_attention_num_buckets, first.relative_attention_max_distance
            buckets = first._relative_position_bucket(offsets, not first.is_decoder, *sizes)  # noqa: SLF001
            return first.relative_attention_bias(buckets).float()

        return Places(lambda tokens, _: embedding(tokens).float(), bias)

    factor = config.d_model**-0.5 if config.model_type == "t5" and config.scale_decoder_outputs else 1.0
    stacks = stack(model.encoder, 1.0), stack(model.decoder, factor)
    return Weights(*stacks, places(model.encoder), places(model.decoder), Linear.of(model.lm_head))


def _parallel_weights(model: PreTrainedModel, max_tokens: int) -> ParallelWeights:
    """T5's weights in a parallel model's terms, rescaled.

    T5's tensors differ a thousandfold in size, so no one learning rate suits them.
    Dividing each matrix by sqrt(d_model) and multiplying each norm by it changes no output, gives them the
    sizes of an ordinary Transformer's, and keeps the states within half precision.
    """
    config, root = model.config, model.config.d_model**0.5
    weights = named("embed_tokens", model.shared, 1 / config.d_model)
    for side in ("encoder", "decoder"):
        stack = getattr(model, side)
        weights |= named(f"{side}.norm", stack.final_layer_norm, root)
        weights[f"{side}.relative_bias.weight"] = _relative_biases(stack.block[0].layer[0].SelfAttention)
        for number, block in enumerate(stack.block):
            layer = f"{side}.layers.{number}"
            *attending, feed_forward = block.layer
            for kind, sublayer in zip(("self", "cross"), attending, strict=False):
                attention = sublayer.SelfAttention if kind == "self" else sublayer.EncDecAttention
                name = f"{layer}.{kind}_attention"
                # T5 does not scale its attention scores.
                weights |= named(f"{name}.query", attention.q, config.d_kv**0.5 / root)
                for ours, theirs in (("key", attention.k), ("value", attention.v), ("output", attention.o)):
                    weights |= named(f"{name}.{ours}", theirs, 1 / root)
                weights |= named(f"{layer}.{kind}_residual.norm", sublayer.layer_norm, root)
            names = {"wi": "expand", "wi_0": "expand", "wi_1": "gated", "wo": "contract"}
            for theirs, module in feed_forward.DenseReluDense.named_children():
                if theirs in names:
                    weights |= named(f"{layer}.{names[theirs]}", module, 1 / root)
            weights |= named(f"{layer}.feed_forward_residual.norm", feed_forward.layer_norm, root)

    is_scaled = getattr(config, "scale_decoder_outputs", False)
    is_tied = is_scaled and torch.equal(model.lm_head.weight, model.shared.weight)
    weights |= named("lm_head", model.lm_head, 1 / config.d_model if is_scaled else 1 / root)
    settings = {
        "d_model": config.d_model,
        "ffn_dim": config.d_ff,
        "attention_heads": config.num_heads,
        "head_dim": config.d_kv,
        "encoder_layers": config.num_layers,
        "decoder_layers": config.num_decoder_layers,
        "activation_function": config.dense_act_fn,
        "gated_ffn": config.is_gated_act,
        "rms_norm": True,
        "layer_norm_eps": config.layer_norm_epsilon / config.d_model,
        "relative_reach": config.relative_attention_max_distance,
        "tie_word_embeddings": is_tied,
    }
    return ParallelWeights(settings, weights)


def _relative_biases(attention: Any) -> torch.Tensor:
    """The attention's position biases, as [distances, heads].

    A decoder has none for what follows, so it gets those for what precedes.
    """
    reach = attention.relative_attention_max_distance
    biases = attention.compute_bias(2 * reach + 1, 2 * reach + 1)[0, :, reach].T.float()
    return torch.cat([biases[: reach + 1], biases[:reach].flip(0)]) if attention.is_decoder else biases


class T5Family(Family):
    model_types = ("t5", "mt5")
    has_plain_logits = True
    plain_weights = staticmethod(_plain_weights)
    parallel_weights = staticmethod(_parallel_weights)
