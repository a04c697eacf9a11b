"""Running a finished graph."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import onnxruntime
import torch

Arrays = Mapping[str, np.ndarray]


@contextmanager
def _flushing_denormals() -> Iterator[None]:
    """Sharp attention has weights under 1e-38, with which an Intel processor takes twice as long."""
    was_flushing = math.ulp(0.0) * 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)


class Session:
    """A graph that is ready to run. It leaves the calling thread's arithmetic as it was."""

    def __init__(self, model: bytes, options: onnxruntime.SessionOptions) -> None:
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        with _flushing_denormals():
            self.runtime = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def __call__(self, inputs: Arrays) -> list[np.ndarray]:
        with _flushing_denormals():
            return self.runtime.run(None, inputs)


class Binding:
    """Runs a session on arrays that it keeps between runs. One that is read and written is not copied."""

    def __init__(self, session: Session) -> None:
        self._runtime, self._bound = session.runtime, session.runtime.io_binding()

    def read_from(self, inputs: Arrays) -> None:
        for name, array in inputs.items():
            self._bound.bind_cpu_input(name, array)

    def write_to(self, outputs: Arrays) -> None:
        """The arrays are contiguous, and the caller keeps them alive."""
        for name, array in outputs.items():
            self._bound.bind_output(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)

    def run(self) -> None:
        with _flushing_denormals():
            self._runtime.run_with_iobinding(self._bound)
