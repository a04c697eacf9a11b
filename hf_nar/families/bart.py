"""BART, whose layers Marian, mBART, M2M100 and NLLB have too."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel

from .family import Family, logits_bias
from .weights import Block, Layer, Linear, Norm, ParallelWeights, Places, Stack, Weights, named


def plain_weights(model: PreTrainedModel) -> Weights:
    def layer(module: Any) -> Layer:
        own = module.self_attn
        projections = Linear.of(own.q_proj, own.k_proj, own.v_proj)
        attention = Block(Norm.of(module.self_attn_layer_norm), projections, Linear.of(own.out_proj))
        feed_forward = Block(Norm.of(module.final_layer_norm), Linear.of(module.fc1), Linear.of(module.fc2))
        if not hasattr(module, "encoder_attn"):
            return Layer(attention, feed_forward)
        cross = module.encoder_attn
        cross_attention = Block(
            Norm.of(module.encoder_attn_layer_norm), Linear.of(cross.q_proj), Linear.of(cross.out_proj)
        )
        return Layer(attention, feed_forward, cross_attention, Linear.of(cross.k_proj, cross.v_proj))

    def stack(module: Any) -> Stack:
        norm_first, attention = hasattr(module, "layer_norm"), module.layers[0].self_attn
        return Stack(
            [layer(one) for one in module.layers],
            Norm.of(module.layer_norm) if norm_first else None,
            norm_first,
            model.config.activation_function,
            attention.num_heads,
            attention.scaling,
        )

    def places(module: Any) -> Places:
        embedding, positions = module.embed_tokens, module.embed_positions
        scale = getattr(module, "embed_scale", 1.0)  # only Marian's embedding does not scale itself
        if hasattr(positions, "weights"):
            table = positions.weights[positions.padding_idx + 1 :]
        else:
            table = positions.weight[getattr(positions, "offset", 0) :]
        norm = Norm.of(module.layernorm_embedding) if hasattr(module, "layernorm_embedding") else None

        def embed(tokens: torch.Tensor, depths: torch.Tensor) -> torch.Tensor:
            states = embedding(tokens).float() * scale + table[depths]
            return norm(states) if norm else states

        return Places(embed, lambda offsets: torch.zeros(*offsets.shape, 1, device=offsets.device))

    encoder, decoder = model.get_encoder(), model.get_decoder()
    output = Linear.of(model.lm_head)._replace(bias=logits_bias(model))
    return Weights(stack(encoder), stack(decoder), places(encoder), places(decoder), output)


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


def parallel_weights(model: PreTrainedModel, max_tokens: int) -> ParallelWeights:
    config, encoder, decoder = model.config, model.get_encoder(), model.get_decoder()
    shapes = [
        (getattr(config, f"{side}_ffn_dim"), getattr(config, f"{side}_attention_heads"))
        for side in ("encoder", "decoder")
    ]
    if shapes[0] != shapes[1]:
        raise ValueError("A model whose encoder and decoder differ in width or in heads cannot be converted.")
    scale = config.d_model**0.5 if config.scale_embedding else 1.0
    weights = named("embed_tokens", encoder.embed_tokens) | named("lm_head", model.lm_head)
    weights["lm_head.bias"] = model.final_logits_bias[0].float()
    for side, stack in (("encoder", encoder), ("decoder", decoder)):
        first = getattr(stack.embed_positions, "offset", 0)
        # Ours are scaled together with the words.
        weights[f"{side}.embed_positions.weight"] = stack.embed_positions.weight[first:][:max_tokens] / scale
        if hasattr(stack, "layernorm_embedding"):
            weights |= named(f"{side}.embedding_norm", stack.layernorm_embedding)
        for name, module in bart_layer_parts(stack):
            weights |= named(f"{side}.{name}", module)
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
    return ParallelWeights(settings, weights)


class BartFamily(Family):
    model_types = ("bart",)
    has_plain_logits = True
    plain_weights = staticmethod(plain_weights)
    parallel_weights = staticmethod(parallel_weights)
