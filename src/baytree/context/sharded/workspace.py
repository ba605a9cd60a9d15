"""Memory that one part after another reuses, since fresh pages cost a tenth of a fit's time."""

import math
import threading
from typing import Any

import numpy as np

from baytree._core.arrays import Array


class Workspace(threading.local):
    """Each thread has its own, and it is sent to other processes empty."""

    def __init__(self) -> None:
        self._held: dict[str, Array] = {}

    def empty(self, name: str, dtype: Any, *shape: int) -> Array:
        """Like `np.empty`, but over the array that last had this name."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if name not in self._held or len(self._held[name]) < size:
            self._held[name] = np.empty(size, np.uint8)
        return np.ndarray(shape, dtype, self._held[name])

    def __reduce__(self) -> tuple[Any, ...]:
        return Workspace, ()
