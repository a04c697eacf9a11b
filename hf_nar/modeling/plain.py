"""Handing a stack's layers to an engine as plain weights."""

from torch import nn
from transformers.activations import ACT2FN

from ..families import weights
from ..fast.cpu.layers import ACTIVATIONS
from ..fast.cpu.parallel import StackWeights
from .architectures import is_own
from .configuration import ParallelConfig
from .layers import Layer, Residual, Stack

_PLAIN_PARTS = (nn.ModuleList, nn.Linear, nn.LayerNorm, nn.RMSNorm, nn.Dropout, nn.Identity)


def stack_weights(stack: Stack, config: ParallelConfig) -> StackWeights | None:
    """The stack's weights, or None if it computes more than they show, as with a user's own attention."""
    if config.activation_function not in ACTIVATIONS or not is_own(type(stack)) or not len(stack.layers):
        return None
    plain = (*_PLAIN_PARTS, type(ACT2FN[config.activation_function]))
    for part in (*stack.layers.modules(), stack.norm):
        if not (type(part) in plain or is_own(type(part))) or _is_altered(part):
            return None
    layers = [layer for layer in stack.layers if isinstance(layer, Layer)]
    crossing = {number: one.cross_attention for number, one in enumerate(layers) if one.reads_source}
    return StackWeights(
        weights.Stack(
            list(map(_layer, layers)),
            _norm(stack.norm) if config.normalize_before else None,
            config.normalize_before,
            config.activation_function,
            config.attention_heads,
            config.head_width**-0.5,
        ),
        {number: found for number, one in crossing.items() if (found := one.locality())},
    )


def _is_altered(part: nn.Module) -> bool:
    return bool(part._forward_hooks or part._forward_pre_hooks or "forward" in vars(part))  # noqa: SLF001


def _layer(layer: Layer) -> weights.Layer:
    linear, own = weights.Linear.of, layer.self_attention

    def block(residual: Residual, first: weights.Linear, last: nn.Linear) -> weights.Block:
        return weights.Block(_norm(residual.norm), first, linear(last))

    attention = block(layer.self_residual, linear(own.query, own.key, own.value), own.output)
    widen = linear(layer.expand) if layer.gated is None else linear(layer.expand, layer.gated)
    feed_forward = block(layer.feed_forward_residual, widen, layer.contract)
    if not layer.reads_source:
        return weights.Layer(attention, feed_forward)
    cross = layer.cross_attention
    cross_attention = block(layer.cross_residual, linear(cross.query), cross.output)
    return weights.Layer(attention, feed_forward, cross_attention, linear(cross.key, cross.value))


def _norm(norm: nn.Module) -> weights.Norm:
    if isinstance(norm, nn.LayerNorm):
        return weights.Norm.of(norm)
    assert isinstance(norm, nn.RMSNorm)
    return weights.Norm(norm.weight.detach().float(), None, norm.eps or 0.0)
