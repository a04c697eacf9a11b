"""Contrastive decoding: favouring the tokens that fit a source better than they fit its rival.

The rival is the source with a near match's words in place of its own. Where the model has the same view of
both, nothing changes and the memory's wording stands.
"""

from typing import Any

import torch
from transformers import PreTrainedModel

# docs/method.md says how it was set.
_STRENGTH = 0.75


def contrast_bonus(own: torch.Tensor, rival: torch.Tensor) -> torch.Tensor:
    """What each token's score gains, given the model's log-probabilities for the source and for the rival."""
    return (_STRENGTH * (own - rival)).nan_to_num(0.0, posinf=0.0, neginf=0.0)


def contrasted(mixed: torch.Tensor, own: torch.Tensor, rival: torch.Tensor) -> torch.Tensor:
    return (mixed + contrast_bonus(own, rival)).log_softmax(dim=-1)


def parent_beams(input_ids: torch.Tensor, earlier: torch.Tensor) -> torch.Tensor:
    """Which `earlier` beam of its sentence each beam continues. Both are [sentences, beams, tokens]."""
    return (input_ids[:, :, None, :-1] == earlier[:, None]).all(dim=-1).int().argmax(dim=-1)


class RivalDecoder:
    """Reads the beams of a stock `generate()`, a step at a time, as translations of the rivals."""

    def __init__(self, model: PreTrainedModel, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> None:
        self._model, self._sources = model, (input_ids, attention_mask.long())
        self._inputs: dict[str, Any] = {}
        self._earlier: torch.Tensor | None = None

    def log_probs(self, written: torch.Tensor) -> torch.Tensor:
        """For each row of tokens so far, the log-probabilities of the next."""
        by_sentence = written.unflatten(0, (len(self._sources[0]), -1))
        beams, new = by_sentence.shape[1], written
        if self._earlier is None:
            self._encode(beams)
        else:
            firsts = torch.arange(0, len(written), beams, device=written.device)
            rows = parent_beams(by_sentence, self._earlier) + firsts[:, None]
            self._inputs["cache"].reorder_cache(rows.flatten())
            new = written[:, -1:]
        output = self._model(**self._inputs, decoder_input_ids=new, use_cache=True)
        self._inputs["cache"], self._earlier = output.cache, by_sentence.clone()
        return output.logits[:, -1].float().log_softmax(dim=-1)

    def _encode(self, beams: int) -> None:
        input_ids, mask = self._sources
        encoded = self._model.get_encoder()(input_ids=input_ids, attention_mask=mask)
        states, input_ids, mask = (
            one.repeat_interleave(beams, dim=0) for one in (encoded[0], input_ids, mask)
        )
        self._inputs = {
            "input_ids": input_ids,
            "attention_mask": mask,
            "encoder_outputs": type(encoded)(last_hidden_state=states),
        }
