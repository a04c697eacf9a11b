"""What the package asks of a model, with the answers that suit most encoder-decoders."""

import copy
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from .directions import Direction, usual_direction
from .forcing import Pairs, label_log_probs, teacher_force
from .logits import is_plain, scan_vocabulary
from .weights import ParallelWeights, Weights

IGNORED_LABEL = -100

Encode = Callable[[list[str]], list[list[int]]]


class Family:
    """How a kind of model is handled, with defaults that serve any encoder-decoder.

    A subclass states how its own models differ, and what more they allow.
    """

    model_types: ClassVar[tuple[str, ...]] = ()
    is_parallel: ClassVar[bool] = False
    is_decoder_only: ClassVar[bool] = False
    # The logits are the output layer's, plus any final_logits_bias. An unknown model may cap or scale them.
    has_plain_logits: ClassVar[bool] = False

    key_pass: str | None = None  # of a parallel model: the pass whose states are keys
    default_ngram: ClassVar[int] = 1  # for a memory that is given as text

    def keyed_by(self, key_pass: str | None) -> "Family":
        """The family with keys from that pass, or from its default one."""
        if key_pass is not None:
            raise ValueError("key_pass is for parallel models. An autoregressive model has one kind of key.")
        return self

    def keying(self, model: PreTrainedModel) -> dict[str, Any]:
        """What the model's keys depend on besides its weights, to be saved with them."""
        return {}

    def serves(self, model: PreTrainedModel) -> bool:
        return model.config.model_type in self.model_types

    def direction(
        self,
        config: PreTrainedConfig,
        tokenizer: PreTrainedTokenizerBase,
        src_lang: str | None,
        tgt_lang: str | None,
        prefix: str | None,
    ) -> Direction:
        return usual_direction(config, tokenizer, src_lang, tgt_lang, prefix)

    def end_id(self, tokenizer: PreTrainedTokenizerBase) -> int:
        return tokenizer.eos_token_id

    def target_encoder(self, tokenizer: PreTrainedTokenizerBase) -> Encode:
        return lambda texts: tokenizer(text_target=texts, verbose=False)["input_ids"]

    def source_decoder(self, tokenizer: PreTrainedTokenizerBase) -> PreTrainedTokenizerBase:
        return decoding_sources(tokenizer) if getattr(tokenizer, "separate_vocabs", False) else tokenizer

    def output_layer(self, model: PreTrainedModel) -> nn.Linear:
        """The layer whose inputs serve as keys and queries."""
        return model.get_output_embeddings()

    def can_scan(self, model: PreTrainedModel) -> bool:
        """Whether `force_labels` does without the model's logits."""
        return self.has_plain_logits and is_plain(self.output_layer(model))

    def force_labels(
        self, model: PreTrainedModel, start_id: int, pairs: Pairs
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """For each label, its key's state and the log-probability that the model gives it."""
        layer = self.output_layer(model)
        if not self.can_scan(model):
            states, logits = self._force(model, start_id, pairs)
            return states, label_log_probs(logits, pairs.labels)
        states, _ = self._force(model, start_id, pairs, with_logits=False)
        log_probs, real = torch.zeros(pairs.labels.shape, device=pairs.labels.device), pairs.real
        log_probs[real], _ = scan_vocabulary(states[real], layer, logits_bias(model), pairs.labels[real])
        return states, log_probs

    def force_distributions(
        self, model: PreTrainedModel, start_id: int, pairs: Pairs
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """For each label, its key's state and the log-probabilities of all tokens in its place."""
        states, logits = self._force(model, start_id, pairs)
        return states.float(), logits.float().log_softmax(dim=-1)

    def loss(self, wrapped: nn.Module, start_id: int, pairs: Pairs, label_smoothing: float) -> torch.Tensor:
        """The training loss. `wrapped` is the model as accelerate prepared it."""
        logits, labels = (
            teacher_force(wrapped, start_id, pairs),
            pairs.labels.masked_fill(~pairs.real, IGNORED_LABEL),
        )
        return nn.functional.cross_entropy(
            logits.flatten(0, 1), labels.flatten(), label_smoothing=label_smoothing
        )

    # A family that has it can use the lean loop.
    plain_weights: Callable[[PreTrainedModel], Weights] | None = None
    # A family that has it converts to a parallel model, of up to so many positions.
    parallel_weights: Callable[[PreTrainedModel, int], ParallelWeights] | None = None

    def _force(
        self, model: PreTrainedModel, start_id: int, pairs: Pairs, with_logits: bool = True
    ) -> tuple[torch.Tensor, torch.Tensor]:
        states: list[torch.Tensor] = []

        def keep(_: nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
            states.append(inputs[0])
            return inputs[0] if with_logits else inputs[0][:, :0]

        with self.output_layer(model).register_forward_pre_hook(keep):
            logits = teacher_force(model, start_id, pairs)
        return states[0], logits


def logits_bias(model: PreTrainedModel) -> torch.Tensor | None:
    return model.final_logits_bias[0] if hasattr(model, "final_logits_bias") else None


def decoding_sources(tokenizer: PreTrainedTokenizerBase) -> PreTrainedTokenizerBase:
    """A copy of the tokenizer that decodes sources.

    One with two vocabularies always decodes with the target's.
    """
    decoder = copy.copy(tokenizer)
    decoder.decoder = {index: token for token, index in tokenizer.encoder.items()}
    decoder.tgt_lang = getattr(tokenizer, "src_lang", None)
    return decoder
