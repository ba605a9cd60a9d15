"""Independent normal errors, whose variance is learned and may drift (West and Harrison, 1997).

The variance is inverse gamma, so the next error is Student's t with scale^2 = squares / freedom.
An error adds 1 to the freedom and its square to the squares, and both then shrink by a discount.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.jit import bare_kernel
from baytree.context.autoregression.leaf import PRIOR_FREEDOM

_LEAST_SHARE = 1e-2


class Variances(NamedTuple):
    """What is known of the variance of each of several rows of errors, which share their gaps."""

    discount: float
    freedom: float
    squares: Floats
    least: Floats  # A long run of exact forecasts must not discount the squares to nothing.

    @classmethod
    def around(cls, guesses: Floats, discount: float) -> "Variances":
        return cls(discount, PRIOR_FREEDOM, PRIOR_FREEDOM * guesses, _LEAST_SHARE * guesses)

    def learn(self, errors: Floats) -> tuple["Variances", Floats, Floats, Floats]:
        """Returns what is known after the errors, and the freedom, squares and surprise of each."""
        freedom, heights = np.empty((2, errors.shape[1] + 1))
        squares = np.empty((len(errors), len(freedom)))
        freedom[0], squares[:, 0] = self.freedom, self.squares
        _accumulate(errors, self.discount, self.least, freedom, squares, heights)
        after = self._replace(freedom=float(freedom[-1]), squares=squares[:, -1].copy())
        freedom, squares = freedom[:-1], squares[:, :-1]
        surprises = (freedom + 1) * np.log(squares + errors**2) - freedom * np.log(squares)
        return after, freedom, squares, surprises / 2 - heights[:-1]


@bare_kernel
def _accumulate(
    errors: Floats,
    discount: float,
    least: Floats,
    freedom: Floats,
    squares: Floats,
    heights: Floats,
) -> None:
    """`heights` gets the part of each log density that the rows share."""
    for at in range(errors.shape[1]):
        is_gap, half = math.isnan(errors[0, at]), (freedom[at] + 1) / 2
        freedom[at + 1] = freedom[at] if is_gap else discount * 2 * half
        heights[at] = math.lgamma(half) - math.lgamma(half - 0.5) - math.log(math.pi) / 2
        for row in range(len(errors)):
            added = max(discount * (squares[row, at] + errors[row, at] ** 2), least[row])
            squares[row, at + 1] = squares[row, at] if is_gap else added
