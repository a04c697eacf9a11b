"""The encoder, which can also be called alone, as `get_encoder()` of any encoder-decoder can."""

from typing import Any

import torch
from torch import nn
from transformers.modeling_outputs import BaseModelOutput

from .configuration import ParallelConfig
from .layers import Layer, Stack
from .recording import recording


class Encoder(Stack):
    """A parallel model's encoder."""

    # The model's word embeddings and length token. In a tuple, they are not saved a second time.
    borrowed: tuple[nn.Embedding, nn.Embedding | None]

    def __init__(self, config: ParallelConfig) -> None:
        super().__init__(config, [Layer(config) for _ in range(config.encoder_layers)])
        self.config = config

    def forward(
        self,
        input_ids: torch.Tensor | None = None,
        attention_mask: torch.Tensor | None = None,
        inputs_embeds: torch.Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        return_dict: bool | None = None,
        **kwargs: Any,
    ) -> BaseModelOutput | tuple[Any, ...]:
        (words, real), (embed, length_token) = (
            self.inputs(input_ids, attention_mask, inputs_embeds),
            self.borrowed,
        )
        with recording(self, *self.wanted(output_hidden_states, output_attentions)) as record:
            states = self.run(embed(words) if inputs_embeds is None else words, real, length_token)
        output = BaseModelOutput(states, record.hidden_states(), record.attentions())
        return output.to_tuple() if return_dict is False else output

    def run(self, words: torch.Tensor, real: torch.Tensor, length_token: nn.Embedding | None) -> torch.Tensor:
        """The states of the embedded `words`, after that of the length token if there is one."""
        embeddings = words + self.positions(real)
        if length_token is not None:
            embeddings = torch.cat([length_token.weight.expand(len(real), 1, -1), embeddings], dim=1)
            real = nn.functional.pad(real, (1, 0), value=True)
        return self.run_layers(self.enter(embeddings), self.self_attention_mask(real[:, None]), real)

    def inputs(
        self,
        input_ids: torch.Tensor | None,
        attention_mask: torch.Tensor | None,
        inputs_embeds: torch.Tensor | None,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The ids or the embeddings, and which of them are not padding."""
        if input_ids is not None and inputs_embeds is None:
            words, real = input_ids, input_ids != self.config.pad_token_id
        elif input_ids is None and inputs_embeds is not None:
            words, real = inputs_embeds, torch.ones_like(inputs_embeds[..., 0], dtype=torch.bool)
        else:
            raise ValueError("The model needs input_ids or inputs_embeds, and not both.")
        return words, real if attention_mask is None else attention_mask.bool()

    def wanted(self, hidden_states: bool | None, attentions: bool | None) -> tuple[bool, bool]:
        """Whether a call is to return each, by its arguments or else by the configuration."""
        return (
            self.config.output_hidden_states if hidden_states is None else hidden_states,
            self.config.output_attentions if attentions is None else attentions,
        )
