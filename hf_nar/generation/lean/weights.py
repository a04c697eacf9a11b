"""A stock model's weights as plain functions, with projections fused and, on a CPU, packed."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import nn
from torch.nn import functional
from transformers import PreTrainedModel

from ...retrieval.identity import weights_state
from ..int8 import Int8Linear

Precision = Literal["own", "float16", "int8"]  # the last two are for a CPU
Function = Callable[[torch.Tensor], torch.Tensor]
Fuse = Callable[..., Function]  # makes one function of some linear layers, whose outputs it joins

_T5_TYPES = ("t5", "mt5")
_BART_TYPES = ("marian", "bart", "mbart", "m2m_100")
# Anything else, such as an adapter or a quantised layer, computes more than its weights show.
_PLAIN_MODULES = ("torch.nn.modules.", "transformers.models.", "transformers.activations")


class Block(NamedTuple):
    """`last(f(first(x)))` added to x, where f is attention or an activation."""

    norm: Function
    first: Function
    last: Function


class Layer(NamedTuple):
    attention: Block  # `first` gives queries, keys and values
    feed_forward: Block  # `first` includes the activation
    cross_attention: Block | None = None  # `first` gives queries
    read_source: Function | None = None  # gives cross-attention's keys and values


class Stack(NamedTuple):
    embed: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]  # takes tokens and their positions
    layers: list[Layer]
    finish: Function
    heads: int
    bias: Function  # from a key's position minus its query's, to what each head adds to their score


class Weights(NamedTuple):
    encoder: Stack
    decoder: Stack
    output: Function
    output_weight: torch.Tensor
    output_bias: torch.Tensor | None
    attention_scale: float | None
    norm_first: bool


_copies: WeakKeyDictionary[nn.Module, tuple[object, dict[Precision, Weights]]] = WeakKeyDictionary()


def is_supported(model: PreTrainedModel) -> bool:
    return (
        model.config.model_type in _T5_TYPES + _BART_TYPES
        and all(type(module).__module__.startswith(_PLAIN_MODULES) for module in model.modules())
        and not hasattr(model, "_hf_hook")  # spread over devices by accelerate
    )


def weights_of(model: PreTrainedModel, precision: Precision) -> Weights:
    """Made once, and again when the model changes."""
    state = weights_state(model)
    if model not in _copies or _copies[model][0] != state:
        _copies[model] = state, {}
    made = _copies[model][1]
    if precision not in made:
        read = _read_t5 if model.config.model_type in _T5_TYPES else _read_bart
        made[precision] = read(model, partial(_fuse, precision=precision))
    return made[precision]


def _fuse(*layers: nn.Linear, precision: Precision, bias: torch.Tensor | None = None) -> Function:
    weight = torch.cat([layer.weight for layer in layers]) if len(layers) > 1 else layers[0].weight
    if layers[0].bias is not None:
        bias = torch.cat([layer.bias for layer in layers])
    if precision == "int8":
        return Int8Linear(weight, bias).forward
    if precision == "float16" and torch.backends.quantized.engine in ("x86", "fbgemm"):  # ARM's lacks it
        # Only the weights are halved. The arithmetic is float32's.
        packed = torch.ops.quantized.linear_prepack_fp16(
            weight.float(), None if bias is None else bias.float()
        )
        return lambda states: torch.ops.quantized.linear_dynamic_fp16.default(states, packed)
    return lambda states: functional.linear(states.to(weight.dtype), weight, bias).float()


def _read_t5(model: PreTrainedModel, fuse: Fuse) -> Weights:
    def norm(module: Any, factor: float = 1.0) -> Function:
        weight = module.weight.float() * factor
        return lambda states: functional.rms_norm(states, weight.shape, weight, module.variance_epsilon)

    def feed_forward(module: Any) -> Block:
        dense = module.DenseReluDense
        is_gated = hasattr(dense, "wi_0")
        widen = fuse(dense.wi_0, dense.wi_1) if is_gated else fuse(dense.wi)

        def first(states: torch.Tensor) -> torch.Tensor:
            if not is_gated:
                return dense.act(widen(states))
            gates, values = widen(states).chunk(2, dim=-1)
            return dense.act(gates) * values

        return Block(norm(module.layer_norm), first, fuse(dense.wo))

    def layer(parts: Any) -> Layer:
        own = parts[0].SelfAttention
        attention = Block(norm(parts[0].layer_norm), fuse(own.q, own.k, own.v), fuse(own.o))
        if len(parts) == 2:
            return Layer(attention, feed_forward(parts[1]))
        cross = parts[1].EncDecAttention
        cross_attention = Block(norm(parts[1].layer_norm), fuse(cross.q), fuse(cross.o))
        return Layer(attention, feed_forward(parts[2]), cross_attention, fuse(cross.k, cross.v))

    def stack(module: Any, factor: float) -> Stack:
        first, embedding = module.block[0].layer[0].SelfAttention, module.embed_tokens

        def bias(offsets: torch.Tensor) -> torch.Tensor:
            sizes = first.relative_attention_num_buckets, first.relative_attention_max_distance
            buckets = first._relative_position_bucket(offsets, not first.is_decoder, *sizes)
            return first.relative_attention_bias(buckets).float()

        layers = [layer(block.layer) for block in module.block]
        finish = norm(module.final_layer_norm, factor)
        return Stack(lambda tokens, _: embedding(tokens).float(), layers, finish, first.n_heads, bias)

    config = model.config
    factor = config.d_model**-0.5 if config.model_type == "t5" and config.scale_decoder_outputs else 1.0
    stacks = stack(model.encoder, 1.0), stack(model.decoder, factor)
    return Weights(
        *stacks, fuse(model.lm_head), model.lm_head.weight, None, attention_scale=1.0, norm_first=True
    )


def _read_bart(model: PreTrainedModel, fuse: Fuse) -> Weights:
    def norm(module: nn.LayerNorm | None) -> Function:
        if module is None:
            return lambda states: states
        weight, bias = module.weight.float(), module.bias.float()
        return lambda states: functional.layer_norm(states, weight.shape, weight, bias, module.eps)

    def layer(module: Any) -> Layer:
        own, widen, activate = module.self_attn, fuse(module.fc1), module.activation_fn
        attention = Block(
            norm(module.self_attn_layer_norm), fuse(own.q_proj, own.k_proj, own.v_proj), fuse(own.out_proj)
        )
        feed_forward = Block(norm(module.final_layer_norm), lambda x: activate(widen(x)), fuse(module.fc2))
        if not hasattr(module, "encoder_attn"):
            return Layer(attention, feed_forward)
        cross = module.encoder_attn
        cross_attention = Block(
            norm(module.encoder_attn_layer_norm), fuse(cross.q_proj), fuse(cross.out_proj)
        )
        return Layer(attention, feed_forward, cross_attention, fuse(cross.k_proj, cross.v_proj))

    def stack(module: Any) -> Stack:
        embedding, places = module.embed_tokens, module.embed_positions
        scale = getattr(module, "embed_scale", 1.0)  # only Marian's embedding does not scale itself
        if hasattr(places, "weights"):
            table = places.weights[places.padding_idx + 1 :]
        else:
            table = places.weight[getattr(places, "offset", 0) :]
        normalise = norm(getattr(module, "layernorm_embedding", None))
        return Stack(
            lambda tokens, positions: normalise(embedding(tokens).float() * scale + table[positions]),
            [layer(one) for one in module.layers],
            norm(getattr(module, "layer_norm", None)),
            module.layers[0].self_attn.num_heads,
            lambda offsets: torch.zeros(*offsets.shape, 1, device=offsets.device),
        )

    encoder, decoder = model.get_encoder(), model.get_decoder()
    bias = model.final_logits_bias[0] if hasattr(model, "final_logits_bias") else None
    return Weights(
        stack(encoder),
        stack(decoder),
        fuse(model.lm_head, bias=bias),
        model.lm_head.weight,
        bias,
        attention_scale=None,
        norm_first=hasattr(decoder, "layer_norm"),
    )
