"""What the parallel models share: the encoder, the decoder and the loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import nn
from transformers import PreTrainedModel, initialization
from transformers.utils import ModelOutput, can_return_tuple

from ..families.family import IGNORED_LABEL
from ..fast.cpu.parallel import StackWeights
from ..fast.parallel import FastModel, fast_model
from ..fast.twin import Blueprint
from ..generation.decoding import FILLS_MASKS
from ..generation.masks import lowest
from ..generation.output import Layers
from ..generation.parallel import ParallelGenerationMixin
from ..generation.source import Source
from . import lengths
from .configuration import ParallelConfig
from .encoder import Encoder
from .glancing import UpdateCounter
from .layers import Attention, Layer, Stack, soft_copy
from .plain import stack_weights
from .recording import recording
from .sharing import SharingMixin


@dataclass
class ParallelModelOutput(ModelOutput):
    """What a parallel model's `forward()` returns.

    Args:
        loss: The mean loss of the predicted tokens, plus the weighted loss of the length.
        logits: [batch, target positions, vocabulary].
        length_logits: Class i is a target (without </s>) i - max_length_offset tokens longer than the source.
            With `length_classes`, it is a target of i tokens, </s> and any <s> included.
        loss_mask: The positions that the loss covers.
        encoder_last_hidden_state: With `output_hidden_states` or `output_attentions`, as are the rest. They
            cover the length token and the start token too, in a layout that has one.
    """

    loss: torch.Tensor | None = None
    logits: torch.Tensor | None = None
    length_logits: torch.Tensor | None = None
    loss_mask: torch.Tensor | None = None
    decoder_hidden_states: Layers | None = None
    decoder_attentions: Layers | None = None
    cross_attentions: Layers | None = None
    encoder_last_hidden_state: torch.Tensor | None = None
    encoder_hidden_states: Layers | None = None
    encoder_attentions: Layers | None = None


class ParallelTranslationModel(SharingMixin, PreTrainedModel, ParallelGenerationMixin):
    """The base of the parallel architectures.

    A target is its tokens and then </s>, which is given unless the layout predicts it.
    The name must not contain "PreTrainedModel", or can_generate() is false for its subclasses.
    """

    config: ParallelConfig
    abilities: ClassVar[tuple[str, ...]] = (FILLS_MASKS,)
    attends_to_own_states = True  # self-attention's keys and values come from the same states as its queries
    copies_source_words = (
        False  # the decoder reads the source's embeddings, and not only the encoder's states
    )
    predicts_length = True
    # Otherwise the Trainer takes the loss for one that is already divided among accumulation steps.
    accepts_loss_kwargs = False
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    _no_split_modules: ClassVar[list[str]] = ["Layer"]
    _tied_weights_keys: ClassVar[dict[str, str]] = {"lm_head.weight": "embed_tokens.weight"}

    def __init__(self, config: ParallelConfig) -> None:
        super().__init__(config)
        config.check()
        self.embed_tokens = nn.Embedding(config.vocab_size, config.d_model)
        self.embed_source = (
            nn.Embedding(config.source_vocab_size, config.d_model) if config.source_vocab_size else None
        )
        self.length_token = nn.Embedding(1, config.d_model) if config.conventions.length_token else None
        self.encoder = Encoder(config)
        layers = [Layer(config, self._cross_attention(i)) for i in range(config.decoder_layers)]
        self.decoder = Stack(config, layers, config.count_from_end, config.conventions.start_id is not None)
        self.copy_value = nn.Linear(config.d_model, config.d_model, bias=False) if config.soft_copy else None
        if self.predicts_length:
            self.length_head = nn.Linear(config.d_model, lengths.class_count(config))
        self.lm_head = nn.Linear(config.d_model, config.vocab_size, bias=config.output_bias)
        self._add_modules()
        self.post_init()
        self.get_encoder()

    def get_encoder(self, modality: str | None = None) -> Encoder:
        self.encoder.borrowed = (self.embed_source or self.embed_tokens, self.length_token)
        return self.encoder

    @can_return_tuple
    def forward(
        self,
        input_ids: torch.Tensor | None = None,
        attention_mask: torch.Tensor | None = None,
        decoder_input_ids: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        return_logits: bool = True,
        inputs_embeds: torch.Tensor | None = None,
        encoder_outputs: Sequence[torch.Tensor] | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        **kwargs: Any,
    ) -> ParallelModelOutput:
        """Compute the logits and, given `labels`, the loss.

        With `labels` alone, the model's own objective picks what to hide; in evaluation mode it hides all.
        `decoder_input_ids` fix that choice: the hidden positions are those that hold `mask_token_id`.
        `return_logits=False` spares the output layer the positions that the loss does not cover.
        """
        if kwargs.get("decoder_inputs_embeds") is not None:
            raise ValueError("A parallel model takes no decoder_inputs_embeds. Give decoder_input_ids.")
        pad_id, wanted = (
            self.config.pad_token_id,
            self.encoder.wanted(output_hidden_states, output_attentions),
        )
        source, encoder_fields = self._read(
            input_ids, attention_mask, inputs_embeds, encoder_outputs, *wanted
        )
        targets = None if labels is None else labels.masked_fill(labels == IGNORED_LABEL, pad_id)
        if decoder_input_ids is not None:
            tokens, predicted = decoder_input_ids, decoder_input_ids == self.config.mask_token_id
            visible = ~predicted
        elif targets is not None:
            tokens, visible, predicted = self._view(targets, source)
        else:
            raise ValueError(
                "forward() needs labels or decoder_input_ids. The Trainer's label_smoothing_factor takes the "
                "labels away: leave it at 0, and set label_smoothing in the model's configuration."
            )
        states, decoder_fields = self._decode_recording(tokens, visible, source, *wanted)
        layers = encoder_fields | decoder_fields
        if targets is None:
            return ParallelModelOutput(None, self.lm_head(states), source.length_logits, **layers)
        logits = self.lm_head(states) if return_logits else None
        covered = self.lm_head(states[predicted]) if logits is None else logits[predicted]
        loss = self._view_loss(covered, tokens, predicted, targets, source)
        return ParallelModelOutput(loss, logits, source.length_logits, predicted, **layers)

    def encode(self, input_ids: torch.Tensor, real: torch.Tensor) -> Source:
        states = self.encoder.run(self._source_words(input_ids), real, self.length_token)
        return self._source(input_ids, real, states)

    def decode(self, tokens: torch.Tensor, visible: torch.Tensor, source: Source) -> torch.Tensor:
        """The states that feed the output layer. What `tokens` hold where not `visible` has no effect."""
        start_id = self.config.conventions.start_id
        if start_id is None:
            return self._decode(tokens, visible, source)
        tokens = nn.functional.pad(tokens, (1, 0), value=start_id)
        return self._decode(tokens, nn.functional.pad(visible, (1, 0), value=True), source)[:, 1:]

    def token_log_probs(self, states: torch.Tensor) -> torch.Tensor:
        """Log-probabilities over the tokens that can stand inside a sentence."""
        layout, logits = self.config.conventions, self.lm_head(states.to(self.dtype)).float()
        banned = [getattr(self.config, name) for name in layout.banned]
        if layout.renormalizes:
            logits[..., banned] = -torch.inf
            return logits.log_softmax(dim=-1)
        return logits.log_softmax(dim=-1).index_fill(
            -1, torch.tensor(banned, device=logits.device), -torch.inf
        )

    def writable_log_probs(self, states: torch.Tensor) -> torch.Tensor:
        """The same, since only fast mode has a shortlist."""
        return self.token_log_probs(states)

    def best_tokens(self, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The log-probability of each state's likeliest token, and that token."""
        return self.token_log_probs(states).max(dim=-1)

    def likeliest_lengths(self, source: Source, count: int) -> torch.Tensor:
        return lengths.likeliest(self.config, source.length_logits, source.real, count)

    def length_log_probs(self, source: Source, candidates: torch.Tensor) -> torch.Tensor:
        return lengths.log_probs(self.config, source.length_logits, source.real, candidates)

    def target_lengths(self, targets: torch.Tensor) -> torch.Tensor:
        if not ((targets == self.config.eos_token_id).sum(dim=1) == 1).all():
            raise ValueError(
                f"Each target must end with one </s> (id {self.config.eos_token_id}). Check that the "
                "tokenizer adds it, and that the configuration has the tokenizer's special ids."
            )
        return (targets != self.config.pad_token_id).sum(dim=1) - 1

    def masked_at(self, source: Source, labels: torch.Tensor, place: int) -> tuple[torch.Tensor, int]:
        """What the decoder reads to predict a target's token at `place` again, and at which position."""
        tokens = labels.clone()
        tokens[0, place] = self.config.mask_token_id
        return tokens, place

    def _fast(self, shortlist: Sequence[int] | None) -> FastModel:
        return fast_model(self, shortlist)

    def plain_weights(self) -> dict[str, StackWeights]:
        """The weights of each stack that a CPU's engine can run in place of the model's code."""
        found = {name: stack_weights(getattr(self, name), self.config) for name in ("encoder", "decoder")}
        return {name: weights for name, weights in found.items() if weights}

    def blueprint(self) -> Blueprint:
        """The parts that a GPU's engine may replace with cheaper ones."""
        layers = [module for module in self.modules() if isinstance(module, Layer)]
        owners = [module for module in self.modules() if isinstance(module, Attention | Layer)]
        products = {
            part
            for owner in owners
            for part in owner.children()
            if type(part) is nn.Linear and part.out_features > 1
        }
        attentions = [layer.self_attention for layer in layers] if self.attends_to_own_states else []
        return Blueprint(products, {one: weights for one in attentions if (weights := one.plain_weights())})

    def _cross_attention(self, layer: int) -> Attention:
        return Attention(self.config)

    def _add_modules(self) -> None:
        """Add the modules of a subclass that has parameters of its own."""

    def _view(self, targets: torch.Tensor, source: Source) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """What the decoder reads to learn the targets, which of that is visible, and which is predicted."""
        free = targets != self.config.pad_token_id
        if not self.config.conventions.predicts_end:
            free &= targets != self.config.eos_token_id
        return targets, *(self._training_view(targets, free, source) if self.training else (~free, free))

    def _view_loss(
        self,
        logits: torch.Tensor,
        tokens: torch.Tensor,
        predicted: torch.Tensor,
        targets: torch.Tensor,
        source: Source,
    ) -> torch.Tensor:
        """The loss of a view whose decoder read `tokens`, which here are the targets themselves."""
        return self._loss(logits, predicted, targets, source)

    def _training_view(
        self, targets: torch.Tensor, free: torch.Tensor, source: Source
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The training objective: which tokens are visible, and which are predicted."""
        raise NotImplementedError

    def _source_words(self, input_ids: torch.Tensor) -> torch.Tensor:
        if input_ids.is_floating_point():  # embedded already
            return input_ids
        return (self.embed_source or self.embed_tokens)(input_ids)

    def _source(self, input_ids: torch.Tensor, real: torch.Tensor, states: torch.Tensor) -> Source:
        if self.length_token is None:
            summary = (states * real[..., None]).sum(dim=1) / real.sum(dim=1, keepdim=True).clamp(min=1)
        else:
            summary, states = states[:, 0], states[:, 1:]
        key_values = self.decoder.read_source(states, real)
        copy_values = None if self.copy_value is None else self.copy_value(states) / self.decoder.scale
        length_logits = self.length_head(summary) if self.predicts_length else summary[:, :0]
        return Source(input_ids, real, length_logits, key_values, copy_values)

    def _read(
        self,
        input_ids: torch.Tensor | None,
        attention_mask: torch.Tensor | None,
        inputs_embeds: torch.Tensor | None,
        encoder_outputs: Sequence[torch.Tensor] | None,
        hidden_states: bool = False,
        attentions: bool = False,
    ) -> tuple[Source, dict[str, Any]]:
        """The source, from any form in which an encoder-decoder takes it, and the encoder's output fields."""
        if encoder_outputs is not None and input_ids is None and inputs_embeds is None:
            if self.copies_source_words:
                raise ValueError(f"{type(self).__name__} needs input_ids beside encoder_outputs.")
            inputs_embeds = encoder_outputs[0][
                :, int(self.length_token is not None) :
            ]  # only its shape counts
        words, real = self.encoder.inputs(input_ids, attention_mask, inputs_embeds)
        with recording(self.encoder, hidden_states, attentions) as record:
            if encoder_outputs is None:
                source = self.encode(words, real)
            else:
                source = self._source(words, real, encoder_outputs[0])
        if record.last is None:
            return source, {}
        return source, {
            "encoder_last_hidden_state": record.last,
            "encoder_hidden_states": record.hidden_states(),
            "encoder_attentions": record.attentions(),
        }

    def _decode_recording(
        self,
        tokens: torch.Tensor,
        visible: torch.Tensor,
        source: Source,
        hidden_states: bool,
        attentions: bool,
    ) -> tuple[torch.Tensor, dict[str, Any]]:
        """What `decode` gives, and the decoder's output fields."""
        with recording(self.decoder, hidden_states, attentions) as record:
            states = self.decode(tokens, visible, source)
        return states, {
            "decoder_hidden_states": record.hidden_states(),
            "decoder_attentions": record.attentions(),
            "cross_attentions": record.attentions(cross=True),
        }

    def _decode(self, tokens: torch.Tensor, visible: torch.Tensor, source: Source) -> torch.Tensor:
        real = tokens != self.config.pad_token_id
        words = self.embed_tokens(tokens.masked_fill(~visible, self.config.mask_token_id))
        states = self.decoder.enter(self._shifted(words) + self._target_positions(real, source))
        return self._run_decoder(states, real[:, None], source, real=real)

    def _target_positions(self, real: torch.Tensor, source: Source) -> torch.Tensor:
        """What each position knows before it sees any target token."""
        positions = self.decoder.positions(real)
        if source.copy_values is None:
            return positions
        return positions + soft_copy(source.copy_values, source.real, real)

    def _shifted(self, words: torch.Tensor) -> torch.Tensor:
        """The embeddings moved one position on, if the model has a `shift_token_id`.

        A decoder that was autoregressive predicts each token from the position of the one before.
        """
        if self.config.shift_token_id is None:
            return words
        start = self.embed_tokens.weight[self.config.shift_token_id].expand(len(words), 1, -1)
        return torch.cat([start.to(words), words[:, :-1]], dim=1)

    def _run_decoder(
        self,
        states: torch.Tensor,
        allowed: torch.Tensor,
        source: Source,
        context: torch.Tensor | None = None,
        positions: torch.Tensor | None = None,
        real: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """Run the decoder's layers. `positions`, if given, are added again before every layer."""
        real = torch.ones_like(states[..., 0], dtype=torch.bool) if real is None else real
        allowed, source_allowed = self.decoder.self_attention_mask(allowed), source.real[:, None, None]
        added = None if positions is None else self.decoder.enter(positions)
        return self.decoder.run_layers(
            states, allowed, real, source.key_values, source_allowed, context, added
        )

    def _loss(
        self, logits: torch.Tensor, predicted: torch.Tensor, targets: torch.Tensor, source: Source
    ) -> torch.Tensor:
        """The tokens' mean loss plus the length's weighted loss.

        `logits` are those of the `predicted` positions.
        """
        length_loss = -self.length_log_probs(source, self.target_lengths(targets)[:, None]).mean()
        token_loss = nn.functional.cross_entropy(
            logits.float(),
            targets[predicted],
            reduction="sum",
            label_smoothing=self.config.label_smoothing,
        )
        return token_loss / predicted.sum().clamp(min=1) + self.config.length_loss_weight * length_loss

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Embedding):
            initialization.normal_(module.weight, std=self.config.d_model**-0.5)
        elif isinstance(module, UpdateCounter):
            initialization.zeros_(module.count)
            initialization.zeros_(module.last_seen)
        else:
            super()._init_weights(module)


def random_subset(allowed: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
    """In each row, `counts` of the allowed positions, drawn uniformly."""
    return lowest(torch.rand(allowed.shape, device=allowed.device), allowed, counts)


def random_below(limits: torch.Tensor) -> torch.Tensor:
    """For each limit, a whole number drawn uniformly from 0 .. limit - 1."""
    return (torch.rand(limits.shape, device=limits.device) * limits).long()
