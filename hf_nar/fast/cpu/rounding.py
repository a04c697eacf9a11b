"""Rounding a linear layer to int8.

A product rounds its input too, with a scale for each token, which T5's few huge activations would set. So
each input is first weighted by how much the layer listens to it, and the matrix is divided by the same.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from ...families.weights import Linear

VERSION = 1  # of what `rounded` gives, since it is kept on disk
LARGEST = 127
_TINY = 1e-12
_LARGEST_MIXER = 128
_ROWS_AT_ONCE = 1024  # so that no float copy of a whole matrix is made


class Rounded(NamedTuple):
    """A matrix in int8."""

    input_weights: np.ndarray  # float32, [inputs]
    steps: np.ndarray  # float32, [outputs]
    matrix: np.ndarray  # int8, [inputs, outputs]


def without_autocast() -> torch.autocast:
    """A graph takes only float32, whatever precision the caller has asked of torch."""
    return torch.autocast("cpu", enabled=False)


def mixer(inputs: int) -> torch.Tensor:
    """A Hadamard matrix, which spreads an outlier over a block of inputs and changes no product.

    The output layer needs it: its input's outliers would cause most of a model's rounding error.
    """
    matrix = torch.ones(1, 1)
    while len(matrix) < math.gcd(inputs, _LARGEST_MIXER):
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5, matrix)
    return matrix


def rounded(linear: Linear, is_mixed: bool) -> Rounded:
    outputs, inputs = linear.shape
    squares = sum((rows.square().sum(dim=0) for rows in _slices(linear)), torch.zeros(inputs))
    input_weights, mixing = (squares / outputs).sqrt().clamp(min=_TINY), mixer(inputs)
    steps, matrix, start = np.empty(outputs, np.float32), np.empty((inputs, outputs), np.int8), 0
    for rows in _slices(linear):
        rows = rows / input_weights
        if is_mixed:
            with without_autocast():
                rows = (rows.reshape(-1, len(mixing)) @ mixing).view(rows.shape)
        # Without VNNI, an x86 CPU adds the products of two neighbours in 16 bits. Those cannot overflow if
        # the two weights add up to at most 128, as they do after rounding.
        pairs = rows[:, : inputs - 1 : 2] + rows[:, 1::2]
        step = (torch.cat([rows, pairs], dim=1).abs().amax(dim=1) / LARGEST).clamp(min=_TINY)
        own = slice(start, start := start + len(rows))
        steps[own], matrix[:, own] = step.numpy(), (rows / step[:, None]).round().to(torch.int8).T.numpy()
    return Rounded(input_weights.numpy(), steps, matrix)


def _slices(linear: Linear) -> Iterator[torch.Tensor]:
    return (rows.float() for matrix in linear.matrices for rows in matrix.split(_ROWS_AT_ONCE))
