"""The generator of the filters and the static samplers.

Normal draws are most of the cost of a typical model, and Numba's build of NumPy's algorithm makes
them three times as fast. Entering Numba is slow, so small requests are served from a stock.
"""

import math
from typing import Any

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.interrupts import uninterrupted
from baytree._core.jit import kernel

_STOCK = 2**14
_NUMBERS = (float, int)


class QuickNormals(np.random.Generator):
    """A NumPy generator whose plain requests for arrays of normal draws are quicker."""

    _stock: Floats = np.empty(0)

    def standard_normal(self, size: Any = None, *options: Any, **named: Any) -> Any:
        if not options and not named:
            if type(size) is int and size > 0:
                return self._take(size)
            if type(size) is tuple and size and all(type(n) is int and n > 0 for n in size):
                return self._take(math.prod(size)).reshape(size)
        return super().standard_normal(size, *options, **named)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        if isinstance(scale, _NUMBERS) and 0 <= scale < math.inf:
            if isinstance(loc, _NUMBERS) and size is not None:
                return loc + scale * self.standard_normal(size)
            if type(loc) is np.ndarray and loc.dtype == float and loc.ndim and size is None:
                return loc + scale * self.standard_normal(loc.shape)
        return super().normal(loc, scale, size)

    def mark(self) -> tuple[Any, Floats]:
        """Its present state, for `rewind`."""
        return self.bit_generator.state, self._stock

    def rewind(self, mark: tuple[Any, Floats]) -> None:
        self.bit_generator.state, self._stock = mark

    def _take(self, n: int) -> Floats:
        if n > _STOCK // 4:
            return self._fresh(n)
        if n > len(self._stock):
            self._stock = self._fresh(_STOCK)
        draws, self._stock = self._stock[:n].copy(), self._stock[n:]
        return draws

    def _fresh(self, n: int) -> Floats:
        draws = np.empty(n)
        uninterrupted(_fill, self, draws)
        return draws


@kernel
def _fill(rng: np.random.Generator, draws: Floats) -> None:
    for i in range(len(draws)):
        draws[i] = rng.standard_normal()
