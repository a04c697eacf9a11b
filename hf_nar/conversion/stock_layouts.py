"""The settings and weights of each stock family, in the parallel models' terms."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel

Weights = dict[str, torch.Tensor]
Layout = tuple[dict[str, Any], Weights]


def _named(name: str, module: nn.Module, factor: float = 1.0) -> Weights:
    return {f"{name}.{kind}": parameter.float() * factor for kind, parameter in module.named_parameters()}


def _t5(model: PreTrainedModel, max_tokens: int) -> Layout:
    """T5's tensors differ a thousandfold in size, so no one learning rate suits them.

    Dividing each matrix by sqrt(d_model) and multiplying each norm by it changes no output, gives them the
    sizes of an ordinary Transformer's, and keeps the states within half precision.
    """
    config, root = model.config, model.config.d_model**0.5
    weights = _named("embed_tokens", model.shared, 1 / config.d_model)
    for side in ("encoder", "decoder"):
        stack = getattr(model, side)
        weights |= _named(f"{side}.norm", stack.final_layer_norm, root)
        weights[f"{side}.relative_bias.weight"] = _t5_biases(stack.block[0].layer[0].SelfAttention)
        for number, block in enumerate(stack.block):
            layer = f"{side}.layers.{number}"
            *attending, feed_forward = block.layer
            for kind, sublayer in zip(("self", "cross"), attending, strict=False):
                attention = sublayer.SelfAttention if kind == "self" else sublayer.EncDecAttention
                name = f"{layer}.{kind}_attention"
                # T5 does not scale its attention scores.
                weights |= _named(f"{name}.query", attention.q, config.d_kv**0.5 / root)
                for ours, theirs in (("key", attention.k), ("value", attention.v), ("output", attention.o)):
                    weights |= _named(f"{name}.{ours}", theirs, 1 / root)
                weights |= _named(f"{layer}.{kind}_residual.norm", sublayer.layer_norm, root)
            names = {"wi": "expand", "wi_0": "expand", "wi_1": "gated", "wo": "contract"}
            for theirs, module in feed_forward.DenseReluDense.named_children():
                if theirs in names:
                    weights |= _named(f"{layer}.{names[theirs]}", module, 1 / root)
            weights |= _named(f"{layer}.feed_forward_residual.norm", feed_forward.layer_norm, root)

    is_scaled = getattr(config, "scale_decoder_outputs", False)
    is_tied = is_scaled and torch.equal(model.lm_head.weight, model.shared.weight)
    weights |= _named("lm_head", model.lm_head, 1 / config.d_model if is_scaled else 1 / root)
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
    return settings, weights


def _t5_biases(attention: Any) -> torch.Tensor:
    """[distances, heads]. A decoder has none for what follows, so it gets those for what precedes."""
    reach = attention.relative_attention_max_distance
    biases = attention.compute_bias(2 * reach + 1, 2 * reach + 1)[0, :, reach].T.float()
    return torch.cat([biases[: reach + 1], biases[:reach].flip(0)]) if attention.is_decoder else biases


def bart_layer_parts(stack: Any) -> Iterator[tuple[str, nn.Module]]:
    """The modules in the layers of a BART-like encoder or decoder, each with our name for it."""
    for number, block in enumerate(stack.layers):
        layer = f"layers.{number}"
        for kind, theirs in (("self", "self_attn"), ("cross", "encoder_attn")):
            if hasattr(block, theirs):
                for ours, part in (("query", "q"), ("key", "k"), ("value", "v"), ("output", "out")):
                    yield f"{layer}.{kind}_attention.{ours}", getattr(getattr(block, theirs), f"{part}_proj")
                yield f"{layer}.{kind}_residual.norm", getattr(block, f"{theirs}_layer_norm")
        yield f"{layer}.expand", block.fc1
        yield f"{layer}.contract", block.fc2
        yield f"{layer}.feed_forward_residual.norm", block.final_layer_norm


def _bart(model: PreTrainedModel, max_tokens: int) -> Layout:
    """Marian is BART with sinusoids, and without the norm after the embeddings."""
    config, encoder, decoder = model.config, model.get_encoder(), model.get_decoder()
    if not getattr(config, "share_encoder_decoder_embeddings", True):
        raise ValueError("A Marian model with separate vocabularies cannot be converted.")
    shapes = [
        (getattr(config, f"{side}_ffn_dim"), getattr(config, f"{side}_attention_heads"))
        for side in ("encoder", "decoder")
    ]
    if shapes[0] != shapes[1]:
        raise ValueError("A model whose encoder and decoder differ in width or in heads cannot be converted.")
    scale = config.d_model**0.5 if config.scale_embedding else 1.0
    weights = _named("embed_tokens", encoder.embed_tokens) | _named("lm_head", model.lm_head)
    weights["lm_head.bias"] = model.final_logits_bias[0].float()
    for side, stack in (("encoder", encoder), ("decoder", decoder)):
        first = getattr(stack.embed_positions, "offset", 0)
        # Ours are scaled together with the words.
        weights[f"{side}.embed_positions.weight"] = stack.embed_positions.weight[first:][:max_tokens] / scale
        if hasattr(stack, "layernorm_embedding"):
            weights |= _named(f"{side}.embedding_norm", stack.layernorm_embedding)
        for name, module in bart_layer_parts(stack):
            weights |= _named(f"{side}.{name}", module)
    settings = {
        "d_model": config.d_model,
        "ffn_dim": config.encoder_ffn_dim,
        "attention_heads": config.encoder_attention_heads,
        "encoder_layers": config.encoder_layers,
        "decoder_layers": config.decoder_layers,
        "activation_function": config.activation_function,
        "normalize_before": False,
        "scale_embedding": config.scale_embedding,
        "normalize_embedding": hasattr(encoder, "layernorm_embedding"),
        "output_bias": True,
        "tie_word_embeddings": torch.equal(model.lm_head.weight, encoder.embed_tokens.weight),
    }
    return settings, weights


LAYOUTS: dict[str, Callable[[PreTrainedModel, int], Layout]] = {
    "t5": _t5,
    "mt5": _t5,
    "marian": _bart,
    "bart": _bart,
}
