"""What `generate(fast=True)` decodes with: int8 on a CPU, and half precision and graphs on a GPU."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import nn
from transformers import PreTrainedModel

from ..families.identity import weights_state
from ..families.runtime import cuda_has_bfloat16
from ..families.weights import Linear
from ..generation.source import Source
from .cpu.parallel import StackGraphs, log_probs_graph
from .cpu.rounding import without_autocast
from .cpu.threads import torch_on_one_thread
from .graphs import MAX_GRAPHED_POSITIONS, Graphed, graphable_attention
from .twin import Operation, make_twin

_GRAPHED_WIDTH_STEP = 16

# Kept beside the model and not on it, so the model saves, copies and pickles as before.
_made: WeakKeyDictionary[nn.Module, tuple[object, "Engine"]] = WeakKeyDictionary()


def fast_model(model: PreTrainedModel, shortlist: Sequence[int] | None) -> "FastModel":
    """The stand-in for a parallel model. It is made on first use, and again if the weights change or move."""
    state = weights_state(model)
    if model not in _made or _made[model][0] != state:
        if not _is_plain(model):
            raise ValueError("fast=True needs a model that is on one device, with a plain output layer.")
        kind = {"cpu": CpuEngine, "cuda": CudaEngine}.get(model.device.type, HalfEngine)
        _made[model] = state, kind(model)
    engine = _made[model][1]
    return FastModel(engine, engine.head(shortlist))


def suits_fast_mode(model: PreTrainedModel) -> bool:
    """Whether fast mode is safe unasked. A user's own class may need more of a layer than a twin has."""
    return type(model).__module__.startswith("hf_nar.") and _is_plain(model)


def _is_plain(model: PreTrainedModel) -> bool:
    return type(model.lm_head) is nn.Linear and len({p.device for p in model.parameters()}) == 1


class Head:
    """An output layer over the `tokens` that a sentence may hold, among a shortlist if there is one."""

    def __init__(
        self, model: PreTrainedModel, shortlist: Sequence[int] | None, prepare: Callable[[Linear], Operation]
    ) -> None:
        config, layer = model.config, model.lm_head
        tokens = set(range(config.vocab_size))
        if shortlist is not None:
            if strange := [token for token in shortlist if token not in tokens]:
                raise ValueError(f"shortlist takes token ids below {config.vocab_size}, not {strange[0]!r}.")
            tokens = {*shortlist, config.eos_token_id}
        banned = {getattr(config, name) for name in config.conventions.banned}
        tokens -= banned
        if not tokens - {config.eos_token_id}:
            raise ValueError("shortlist has no token that a sentence can hold.")
        rows = [*sorted(tokens), *([] if config.conventions.renormalizes else banned)]
        index = torch.tensor(rows, dtype=torch.long, device=layer.weight.device)
        self.tokens = index[: len(tokens)]
        self._log_probs = prepare(Linear.of(layer).rows(index))

    def log_probs(self, states: torch.Tensor) -> torch.Tensor:
        return self._log_probs(states)[..., : len(self.tokens)]


class FastModel:
    """Stands in for the model during one `generate()`."""

    def __init__(self, engine: "Engine", head: Head) -> None:
        self._engine, self._head, self.config = engine, head, engine.twin.config
        self.encode, self.decode, self.threads = engine.encode, engine.decode, engine.threads

    def best_tokens(self, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        found = [self._engine.best(self._head, some) for some in states.split(self._engine.positions_at_once)]
        log_probs, places = (torch.cat(tensors) for tensors in zip(*found, strict=True))
        return log_probs, self._head.tokens[places]

    def token_log_probs(self, states: torch.Tensor) -> torch.Tensor:
        """Log-probabilities over the whole vocabulary, as a memory's words need not be on the shortlist."""
        return self._spread(self._engine.head(None), states)

    def writable_log_probs(self, states: torch.Tensor) -> torch.Tensor:
        """Log-probabilities over the whole vocabulary, which are -inf off the shortlist."""
        return self._spread(self._head, states)

    def listed_log_probs(self, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Log-probabilities over only the tokens that may be written, and those tokens in rising order."""
        return self._head.log_probs(states), self._head.tokens

    def _spread(self, head: Head, states: torch.Tensor) -> torch.Tensor:
        log_probs = states.new_full((*states.shape[:-1], self.config.vocab_size), -torch.inf)
        return log_probs.index_copy_(-1, head.tokens, head.log_probs(states))


class Engine:
    """Runs a twin of the model in the way that suits its device."""

    positions_at_once: int

    def __init__(self, twin: PreTrainedModel) -> None:
        self.twin = twin
        # For torch's work in and between the passes.
        self.threads: Callable[[], AbstractContextManager[None]] = nullcontext
        self._heads: dict[tuple[int, ...] | None, Head] = {}

    def encode(self, input_ids: torch.Tensor, real: torch.Tensor) -> Source:
        raise NotImplementedError

    def decode(self, tokens: torch.Tensor, visible: torch.Tensor, source: Source) -> torch.Tensor:
        raise NotImplementedError

    def best(self, head: Head, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The highest log-probability for each state, and its place among the head's tokens."""
        return head.log_probs(states).max(dim=-1)

    def head(self, shortlist: Sequence[int] | None) -> Head:
        key = None if shortlist is None else tuple(shortlist)
        head = self._heads.get(key)
        if head is None:
            head = Head(self.twin, key, self._output_layer)
            # The whole vocabulary's is kept, and the latest shortlist's.
            kept = {old: value for old, value in self._heads.items() if None in (old, key)}
            self._heads = kept | {key: head}
        return head

    def _output_layer(self, linear: Linear) -> Operation:
        """What turns states into the log-probabilities of the layer's outputs."""
        raise NotImplementedError


class CpuEngine(Engine):
    """An engine whose stacks are int8 graphs. A stack with a part of the user's own runs as it is."""

    positions_at_once = 256  # more logits would only spill the cache

    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__(make_twin(model))
        stacks = model.plain_weights()
        for name, weights in stacks.items():
            graphs, stack = StackGraphs(weights), getattr(self.twin, name)
            stack.run_layers, stack.read_source = graphs.run_layers, graphs.read_source
        # A first pass makes the graphs, which take as many threads as torch has at that time.
        tokens = torch.tensor([[model.config.mask_token_id, model.config.eos_token_id]])
        real = torch.ones_like(tokens, dtype=torch.bool)
        self.decode(tokens, tokens == model.config.eos_token_id, self.encode(tokens[:, 1:], real[:, 1:]))
        if len(stacks) == 2:
            self.threads = torch_on_one_thread

    def encode(self, input_ids: torch.Tensor, real: torch.Tensor) -> Source:
        with torch.inference_mode(), without_autocast(), self.threads():
            return self.twin.encode(input_ids, real)

    def decode(self, tokens: torch.Tensor, visible: torch.Tensor, source: Source) -> torch.Tensor:
        with torch.inference_mode(), without_autocast(), self.threads():
            return self.twin.decode(tokens, visible, source)

    def best(self, head: Head, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        log_probs = head.log_probs(states).numpy()
        places = log_probs.argmax(axis=-1, keepdims=True)  # several times as quick as torch's
        best = np.take_along_axis(log_probs, places, axis=-1)
        return torch.from_numpy(best[..., 0]), torch.from_numpy(places[..., 0])

    def _output_layer(self, linear: Linear) -> Operation:
        return log_probs_graph(linear)


class HalfLinear:
    """A linear layer in half precision."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        dtype = _half_dtype(weight.device)
        self._weight, self._bias = (
            weight.detach().to(dtype),
            None if bias is None else bias.detach().to(dtype),
        )

    def __call__(self, states: torch.Tensor) -> torch.Tensor:
        return nn.functional.linear(states.to(self._weight.dtype), self._weight, self._bias)


class HalfEngine(Engine):
    """An engine whose products are in half precision.

    The residual stream, where T5 would overflow, stays in float32.
    """

    positions_at_once = 8192

    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__(make_twin(model, model.blueprint(), HalfLinear))
        self._device_type, self._dtype = model.device.type, _half_dtype(model.device)

    def encode(self, input_ids: torch.Tensor, real: torch.Tensor) -> Source:
        with self._half_precision():
            return self.twin.encode(input_ids, real)

    def decode(self, tokens: torch.Tensor, visible: torch.Tensor, source: Source) -> torch.Tensor:
        with self._half_precision():
            return self.twin.decode(tokens, visible, source).float()

    def _output_layer(self, linear: Linear) -> Operation:
        layer = HalfLinear(linear.matrices[0], linear.bias)
        return lambda states: layer(states).log_softmax(dim=-1, dtype=torch.float32)

    @contextmanager
    def _half_precision(self) -> Iterator[None]:
        # A graph cannot use autocast's cache.
        with (
            torch.autocast(self._device_type, self._dtype, cache_enabled=False),
            graphable_attention(),
        ):
            yield


class CudaEngine(HalfEngine):
    """An engine that pads widths to a few sizes, and replays each pass from the graph of its size."""

    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__(model)
        encode, decode = super().encode, super().decode
        self._encode = Graphed(lambda input_ids, real: encode(input_ids, real).tensors())
        self._decode = Graphed(
            lambda tokens, visible, *source: [decode(tokens, visible, Source.of_tensors(source))]
        )

    def encode(self, input_ids: torch.Tensor, real: torch.Tensor) -> Source:
        extra = self._padding(input_ids)
        if extra is None:
            return super().encode(input_ids, real)
        input_ids = nn.functional.pad(input_ids, (0, extra), value=self.twin.config.pad_token_id)
        return Source.of_tensors(self._encode(input_ids, nn.functional.pad(real, (0, extra))))

    def decode(self, tokens: torch.Tensor, visible: torch.Tensor, source: Source) -> torch.Tensor:
        extra = self._padding(tokens)
        if extra is None or self._padding(source.input_ids) != 0:
            return super().decode(tokens, visible, source)
        padded = nn.functional.pad(tokens, (0, extra), value=self.twin.config.pad_token_id)
        visible = nn.functional.pad(visible, (0, extra) * (visible.dim() - 1))
        return self._decode(padded, visible, *source.tensors())[0][:, : tokens.shape[1]]

    def _padding(self, ids: torch.Tensor) -> int | None:
        """How many positions to add to `ids` for a graph, or None if no graph should run them.

        Past the model's limit, checking lengths waits for the host.
        """
        rows, width = ids.shape
        padded = width + -width % _GRAPHED_WIDTH_STEP
        fits = padded <= self.twin.config.max_position_embeddings and rows * padded <= MAX_GRAPHED_POSITIONS
        return padded - width if fits else None


def _half_dtype(device: torch.device) -> torch.dtype:
    is_old = device.type == "cuda" and not cuda_has_bfloat16()
    return torch.float16 if is_old else torch.bfloat16
