"""A linear layer in int8, for the CPU."""

import warnings

import torch
from torch import nn

# Without VNNI, an x86 CPU sums pairs of products in 16 bits, so one side must give up a bit. Weights,
# whose scales are their own, miss it far less than activations do.
_LARGEST_WEIGHT = 63
_TINY = 1e-12
# Without .op, every call first searches its arguments in Python, for the compiler's sake.
_FIXED_SCALE_PRODUCT = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.op


class Int8Linear(nn.Module):
    """A linear layer that multiplies in int8, and takes and gives float32.

    It keeps no reference to `weight`, and cannot be trained or saved.
    torch's kernel has one scale for its whole input, which T5's few huge activations would set. So each
    column is first weighted by how much the layer listens to it, and each row gets a scale of its own.
    """

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None = None) -> None:
        super().__init__()
        weight = weight.detach().float()
        self.out_features, self.in_features = weight.shape
        self._bias = None if bias is None else bias.detach().float().clone()
        self._column_scales = weight.square().mean(dim=0).sqrt().clamp(min=_TINY)
        self._tiny = torch.tensor(_TINY**2)
        weight = weight / self._column_scales
        steps = (weight.abs().amax(dim=1) / _LARGEST_WEIGHT).clamp(min=_TINY).double()
        with warnings.catch_warnings():
            # Its successor, torchao, is several times slower than float32 on a CPU unless it is compiled.
            warnings.filterwarnings("ignore", ".*quantize_per_channel.*deprecated")
            zeros = torch.zeros(len(steps), dtype=torch.long)
            quantised = torch.quantize_per_channel(weight, steps, zeros, 0, torch.qint8)
        self._packed = torch.ops.quantized.linear_prepack(quantised, None)
        self._has_fixed_scale = torch.backends.quantized.engine in ("x86", "fbgemm")  # ARM's lacks it

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        states = torch.addcmul(self._tiny, states, self._column_scales)  # so that no row is all zeros
        row_scales = states.abs().amax(dim=-1, keepdim=True)
        states.div_(row_scales)
        if self._has_fixed_scale:  # so that no row depends on the others
            result = _FIXED_SCALE_PRODUCT(states, 1 / 127, 128, self._packed)
        else:
            result = torch.ops.quantized.linear_dynamic(states, self._packed)
        if self._bias is None:
            return result.mul_(row_scales)
        return torch.addcmul(self._bias, result, row_scales, out=result)

    __call__ = forward  # hooks are not worth their time here
