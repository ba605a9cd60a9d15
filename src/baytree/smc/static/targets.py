"""The targets of the static samplers: a base density, tilted by a score."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from baytree._core.arrays import Bools, Floats
from baytree._core.slicing import slices
from baytree.smc import checks
from baytree.smc.priors import Prior

RowFunction: TypeAlias = Callable[[Floats], Any]

# A likelihood's temporaries are often (particles, data), which must not grow with the particles.
_ROWS_PER_CALL = 256


class Points(NamedTuple):
    """Positions, with the log of the base density and the score at each."""

    x: Floats
    base: Floats
    score: Floats


def finite_rows(values: Floats) -> Bools:
    return np.isfinite(np.einsum("ij->i", values))  # type: ignore[no-any-return]


class Target:
    """base(x) exp(level * score(x)), where the base is the prior times all earlier scores."""

    sign = 1.0  # The score is this times what the user's function returns.

    def __init__(
        self, prior: Prior, name: str, score: RowFunction, gradient: RowFunction | None = None
    ) -> None:
        self.prior, self.name = prior, name
        self.level = 0.0
        self.step = 0
        self.has_gradient = gradient is not None
        self._scores, self._gradients = [score], [gradient]

    def evaluate(self, x: Floats) -> Points:
        """Users' functions are called only where the prior has some density."""
        base = self.prior.log_density(x, self.step)
        for earlier in self._scores[:-1]:
            base += self._score(earlier, x, base)
        return Points(x, base, self._score(self._scores[-1], x, base))

    def absorb(self, points: Points, score: RowFunction, gradient: RowFunction | None) -> Points:
        """Make the present score part of the base, and start on another."""
        self._scores.append(score)
        self._gradients.append(gradient)
        self.level = 0.0
        base = points.base + points.score
        return Points(points.x, base, self._score(score, points.x, base))

    def log_density(self, points: Points) -> Floats:
        return points.base + self.level * points.score if self.level else points.base

    def force(self, x: Floats, *, strict: bool = False) -> Floats:
        """The gradient of the log density, or zero where it has none.

        A trajectory may stray where the density is zero. With `strict`, no point has.
        """
        total = self.prior.gradient(x, self.step)
        inside = finite_rows(total)
        for gradient in self._gradients if self.level else self._gradients[:-1]:
            assert gradient is not None
            slopes = self._call(gradient, "gradient", x, inside, x.shape[1:], 0.0)
            if strict:
                checks.refuse_nan(np.where(np.isnan(slopes), np.nan, 0.0), "gradient", self.step)
            total += self.level * slopes if gradient is self._gradients[-1] else slopes
        total[~finite_rows(total)] = 0.0
        return total

    def _score(self, function: RowFunction, x: Floats, base: Floats) -> Floats:
        scores = self._call(function, self.name, x, base > -np.inf, (), -np.inf)
        return checks.refuse_nan(scores, self.name, self.step)

    def _call(
        self,
        function: RowFunction,
        name: str,
        x: Floats,
        wanted: Bools,
        row_shape: tuple[int, ...],
        otherwise: float,
    ) -> Floats:
        values, indices = np.empty((len(x), *row_shape)), wanted.nonzero()[0]
        if len(indices) < len(x):
            values.fill(otherwise)
        for part in slices(len(indices), budget=_ROWS_PER_CALL):
            rows = indices[part]
            outcome = function(x.take(rows, axis=0))
            if len(rows) == 1 and np.ndim(outcome) == len(row_shape):  # SciPy squeezes a lone row.
                outcome = np.asarray(outcome)[None]
            values[rows] = self.sign * checks.returned(
                outcome, (len(rows), *row_shape), name, self.step
            )
        return values


class Exceedance(Target):
    """The prior, restricted to where the score is at least the level."""

    def log_density(self, points: Points) -> Floats:
        return np.where(points.score >= self.level, points.base, -np.inf)
