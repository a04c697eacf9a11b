"""CTC alignments (Graves et al., 2006): the ways to spell a target on a canvas with blanks and repeats.

A target's `symbols` are the blank and then its tokens. `emissions` are their log-probabilities at each
position of the canvas, as [rows, positions, symbols].
"""

from typing import NamedTuple

import torch
from torch.nn import functional

from .masks import continues_run

IMPOSSIBLE = -1e4  # as a log-probability. Infinities would make gradients NaN.


class Spelling(NamedTuple):
    """Targets as CTC sees them."""

    symbols: torch.Tensor  # [rows, 1 + tokens]: the blank, the tokens, and then blanks as padding
    lengths: torch.Tensor

    @classmethod
    def of(cls, labels: torch.Tensor, blank_id: int, pad_id: int) -> "Spelling":
        is_token = (labels != blank_id) & (labels != pad_id)
        order = (~is_token).argsort(dim=1, stable=True)
        tokens = labels.masked_fill(~is_token, blank_id).gather(1, order)
        return cls(functional.pad(tokens, (1, 0), value=blank_id), is_token.sum(dim=1))

    @property
    def repeats(self) -> torch.Tensor:
        """Which tokens equal the one before, and so need a blank in between."""
        return continues_run(self.symbols, self.symbols != self.symbols[:, :1])[:, 1:]

    @property
    def widths(self) -> torch.Tensor:
        """The fewest positions that each target fits on."""
        return self.lengths + self.repeats.sum(dim=1)

    def log_likelihoods(self, emissions: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
        """Each target's log-probability over all its alignments, and 0 for one that does not fit."""
        widths = real.sum(dim=1)
        columns = (self.symbols[:, 1:, None] == self.symbols[:, None]).byte().argmax(dim=2)
        # torch's gradient holds only for normalised scores. Each position's total is a factor of every path.
        totals = emissions.logsumexp(dim=2)
        normalised = (emissions - totals[..., None]).transpose(0, 1)
        losses = functional.ctc_loss(
            normalised, columns, widths, self.lengths, reduction="none", zero_infinity=True
        )
        return ((totals * real).sum(dim=1) - losses) * (self.widths <= widths)

    def aligned(self, scores: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
        """Each position's token in the likeliest alignment, by Viterbi's algorithm.

        `scores` cover the vocabulary. Every alignment takes one from each position, so logits will do.
        """
        (rows, width), count = real.shape, self.symbols.shape[1]
        emissions = (
            scores.gather(2, self.symbols[:, None].expand(-1, width, -1)).float().clamp(min=IMPOSSIBLE)
        )
        # Even states are the blanks round the tokens, and odd ones the tokens.
        states = torch.arange(2 * count - 1, device=emissions.device)
        columns = (states + 1) // 2 * (states % 2)
        only_blanks = torch.where(columns == 0, 0.0, -torch.inf)
        by_state = torch.where(real[..., None], emissions[..., columns], only_blanks)
        # A state is reached from two back, from one back, or from itself.
        moves = emissions.new_zeros(rows, len(states), 3)
        moves[:, ::2, 0] = -torch.inf
        moves[:, 1::2, 0].masked_fill_(self.repeats, -torch.inf)
        totals = emissions.new_full((rows, len(states) + 2), -torch.inf)
        totals[:, 2] = 0
        windows, current, choices = totals.unfold(1, 3, 1), totals[:, 2:], []
        for emitted in by_state.unbind(1):
            best, choice = (windows + moves).max(dim=2)
            torch.add(best, emitted, out=current)
            choices.append(choice)

        origins = (torch.stack(choices) + states - 2).clamp(min=0)
        ends = (2 * self.lengths[:, None] - torch.arange(2, device=states.device)).clamp(min=0)
        path = [ends.gather(1, current.gather(1, ends).argmax(dim=1, keepdim=True))]
        for position in range(width - 1, 0, -1):
            path.append(origins[position].gather(1, path[-1]))
        return self.symbols.gather(1, columns[torch.cat(path[::-1], dim=1)])
