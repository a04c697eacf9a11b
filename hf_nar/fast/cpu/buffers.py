"""Memory that one batch hands on to the next, since a new page costs more to touch than to use."""

import math
import weakref
from collections import deque

import numpy as np

_HEADROOM = 2  # pages that nothing touches take no memory


class Buffers:
    """Gives arrays, and takes each one's memory back when no view of it is left."""

    def __init__(self, most_kept: int) -> None:
        self._free: deque[np.ndarray] = deque(maxlen=most_kept)

    def zeros(self, *shape: int) -> np.ndarray:
        size = math.prod(shape)
        try:
            memory = self._free.pop()
        except IndexError:
            memory = None
        if memory is None or len(memory) < size:
            memory = np.empty(_HEADROOM * size, np.float32)
        array = np.frombuffer(memory.data, np.float32, size)  # so that it is the base of its own views
        weakref.finalize(array, self._free.append, memory)
        array.fill(0)
        return array.reshape(shape)
