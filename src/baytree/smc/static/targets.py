"""The targets of the static samplers: a base density, tilted by a score."""

from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats
from baytree.smc import checks
from baytree.smc.priors import Prior
from baytree.smc.static.calls import Caller, Function
from baytree.smc.static.support import Support


class ScoredPoints(NamedTuple):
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
        self,
        prior: Prior,
        caller: Caller,
        name: str,
        score: Function,
        gradient: Function | None = None,
    ) -> None:
        self.prior, self.caller, self.name = prior, caller, name
        self.n_calls = 0
        self.level = 0.0
        self.step = 0
        self.has_gradient = gradient is not None
        self._scores, self._gradients = [score], [gradient]

    def evaluate(self, x: Floats, floor: Floats | None = None) -> ScoredPoints:
        """Users' functions are called only where the prior has density, of a log above `floor`."""
        base = self.prior.log_density(x, self.step)
        if floor is not None:
            base[base < floor] = -np.inf
        for earlier in self._scores[:-1]:
            base += self._score(earlier, x, base)
        return ScoredPoints(x, base, self._score(self._scores[-1], x, base))

    def absorb(
        self, points: ScoredPoints, score: Function, gradient: Function | None
    ) -> ScoredPoints:
        """Make the present score part of the base, and start on another."""
        self._scores.append(score)
        self._gradients.append(gradient)
        self.level = 0.0
        base = points.base + points.score
        return ScoredPoints(points.x, base, self._score(score, points.x, base))

    def forget(self) -> None:
        """Go back to the target as it was before the last `absorb`."""
        del self._scores[-1], self._gradients[-1]
        self.level = 1.0

    def log_density(self, points: ScoredPoints) -> Floats:
        return points.base + self.level * points.score if self.level else points.base

    def unbound_log_density(self, z: Floats, support: Support, floor: float = -np.inf) -> Floats:
        """In the coordinates of `support.unbind`, as `floor` is. It is zero on a bound."""
        if not support.bounded().any():
            return self.log_density(self.evaluate(z, np.full(1, floor)))
        x = support.bind(z)
        log_slopes = support.unbind(x)[1]
        inside, logs = finite_rows(log_slopes), np.full(len(z), -np.inf)
        if inside.any():
            log_slope = log_slopes[inside].sum(axis=1)
            logs[inside] = self.log_density(self.evaluate(x[inside], floor - log_slope)) + log_slope
        return logs

    def force(self, x: Floats, *, strict: bool = False) -> Floats:
        """The gradient of the log density, or zero where it has none.

        A trajectory may stray where the density is zero. With `strict`, no point has.
        """
        total = self.prior.gradient(x, self.step)
        inside = finite_rows(total)
        for gradient in self._gradients if self.level else self._gradients[:-1]:
            assert gradient is not None
            slopes = np.zeros_like(x)
            if inside.any():
                found = self._call(gradient, "gradient", x[inside], gradient=True)
                slopes[inside] = self.prior.pull_back(x[inside], found)
            if strict:
                checks.refuse_nan(np.where(np.isnan(slopes), np.nan, 0.0), "gradient", self.step)
            total += self.level * slopes if gradient is self._gradients[-1] else slopes
        total[~finite_rows(total)] = 0.0
        return total

    def _score(self, function: Function, x: Floats, base: Floats) -> Floats:
        scores, wanted = np.full(len(x), -np.inf), np.flatnonzero(base > -np.inf)
        if len(wanted):
            scores[wanted] = self._call(function, self.name, x.take(wanted, axis=0))
        return checks.refuse_nan(scores, self.name, self.step)

    def _call(self, function: Function, name: str, x: Floats, *, gradient: bool = False) -> Floats:
        """The function may overwrite `x`."""
        self.n_calls += len(x)
        values = self.prior.values(x)
        return self.sign * self.caller(function, name, values, self.step, gradient=gradient)


class Exceedance(Target):
    """The prior, restricted to where the score is at least the level."""

    def log_density(self, points: ScoredPoints) -> Floats:
        return np.where(points.score >= self.level, points.base, -np.inf)
