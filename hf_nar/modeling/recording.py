"""A stack's hidden states and attention weights, taken by hooks so that an ordinary pass pays nothing."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch

from ..generation.output import Layers
from .layers import Attention, Stack


@dataclass
class Record:
    """What one run of a stack went through. What was not asked for is None."""

    last: torch.Tensor | None = None
    entering: list[torch.Tensor] = field(default_factory=list)  # each layer
    attending: list[tuple[bool, Attention, tuple[Any, ...]]] = field(default_factory=list)

    def hidden_states(self) -> Layers | None:
        return (*self.entering, self.last) if self.entering and self.last is not None else None

    def attentions(self, cross: bool = False) -> Layers | None:
        # Not in the hooks, because a checkpointed layer must do the same work when it is run again.
        return (
            tuple(one.weights(*given) for is_cross, one, given in self.attending if is_cross == cross) or None
        )


@contextmanager
def recording(stack: Stack, hidden_states: bool, attentions: bool) -> Iterator[Record]:
    record, thread = Record(), threading.get_ident()
    with ExitStack() as hooks:

        def watch(module: Any, keep: Callable[[Any, tuple[Any, ...], torch.Tensor], None]) -> None:
            hooks.enter_context(
                module.register_forward_hook(
                    lambda *call: keep(*call) if threading.get_ident() == thread else None
                )
            )

        if hidden_states or attentions:
            watch(stack.norm, lambda _, __, states: setattr(record, "last", states))
        for layer in stack.layers if hidden_states else ():
            watch(layer, lambda _, given, __: record.entering.append(given[0]))
        for layer in stack.layers if attentions else ():
            watch(layer.self_attention, lambda one, given, _: record.attending.append((False, one, given)))
            if hasattr(layer, "cross_attention"):
                watch(
                    layer.cross_attention, lambda one, given, _: record.attending.append((True, one, given))
                )
        yield record
