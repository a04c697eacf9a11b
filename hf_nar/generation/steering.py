"""Bans and logits processors in a pass that predicts many tokens at once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch

Processor = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


@dataclass(frozen=True)
class Steering:
    """What a call changes in the scores of each position.

    A pass's tokens are chosen from left to right, so that a processor sees what it would in any decoder:
    a start token and the tokens so far, and the scores of the next.
    """

    start_id: int
    banned: Sequence[int]
    banned_before: Mapping[int, int]  # for some tokens, the first position that they may take
    banned_phrases: Sequence[Sequence[int]]
    processors: Sequence[Processor]
    renormalizes: bool

    def choose(
        self, tokens: torch.Tensor, where: tuple[torch.Tensor, ...], log_probs: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The best score and token of each place in `where`, for which `log_probs` has a row."""
        rows, positions = where
        tokens = tokens.index_put(where, tokens.new_tensor(-1))  # undecided, so part of no phrase
        best = log_probs.new_zeros(len(rows))
        for position in positions.unique().tolist():
            here = positions == position
            scores = log_probs.new_zeros(len(tokens), log_probs.shape[1])  # a row keeps its number
            scores[rows[here]] = log_probs[here]
            best[here], tokens[rows[here], position] = self.scores(tokens, position, scores)[rows[here]].max(
                1
            )
        if not best.isfinite().all():
            raise ValueError("The bans and logits processors leave no token for a position.")
        return best, tokens[where]

    def scores(self, tokens: torch.Tensor, position: int, log_probs: torch.Tensor) -> torch.Tensor:
        """The scores of each row's token at `position`."""
        scores = log_probs.clone()
        too_early = (token for token, first in self.banned_before.items() if position < first)
        scores[:, [*self.banned, *too_early]] = -torch.inf
        for phrase in self.banned_phrases:
            # Tokens on the right may stay from an earlier pass, so any place in a phrase can complete it.
            for place in range(
                max(0, position + len(phrase) - tokens.shape[1]), min(len(phrase), position + 1)
            ):
                agrees = tokens[:, position - place :][:, : len(phrase)] == tokens.new_tensor(phrase)
                agrees[:, place] = True
                scores[agrees.all(dim=1), phrase[place]] = -torch.inf
        written = torch.nn.functional.pad(tokens[:, :position], (1, 0), value=self.start_id)
        return self.processed(written, scores, log_probs)

    def processed(self, written: torch.Tensor, scores: torch.Tensor, log_probs: torch.Tensor) -> torch.Tensor:
        for processor in self.processors:
            scores = processor(written, scores)
        scores = scores.masked_fill(
            log_probs.isneginf(), -torch.inf
        )  # padding is no word, whatever its score
        return scores.log_softmax(dim=-1) if self.renormalizes else scores

    def has_banned_phrase(self, tokens: torch.Tensor) -> torch.Tensor:
        found = torch.zeros(len(tokens), dtype=torch.bool, device=tokens.device)
        for phrase in self.banned_phrases:
            if len(phrase) <= tokens.shape[1]:
                found |= (tokens.unfold(1, len(phrase), 1) == tokens.new_tensor(phrase)).all(dim=2).any(dim=1)
        return found
