"""One distribution of a prior, seen as a law on rows of numbers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from baytree._core.arrays import Floats
from baytree._core.errors import InputError
from baytree._core.slicing import slices
from baytree.smc import checks
from baytree.smc.static.support import LARGEST, Support

_LOG_SMALLEST_SHARE = -690.0  # So that a share's log and reciprocal are finite.


class Law:
    """One distribution, over `width` coordinates."""

    def __init__(self, law: Any) -> None:
        # SciPy's laws of one variable take arrays of parameters, as independent coordinates.
        self._elementwise = hasattr(law, "logcdf") and hasattr(law, "support")
        can_draw = hasattr(law, "rvs") or (self._elementwise and hasattr(law, "sample"))
        if not (can_draw and hasattr(law, "logpdf")):
            raise InputError(
                "the prior must be a continuous distribution with rvs and logpdf, such as "
                f"scipy.stats.norm(0, 1), or a list of those, not {type(law).__name__}"
            )
        self._law = law
        if self._elementwise:
            self.shape = np.broadcast_shapes(*map(np.shape, [*law.support(), law.logpdf(0.0)]))
        else:
            self.shape = np.shape(law.rvs(size=2, random_state=np.random.default_rng(0)))[1:]
        self.width = int(np.prod(self.shape))
        bounds = law.support() if self._elementwise else (-np.inf, np.inf)
        if _family(law) == "vonmises_gen":  # SciPy draws from one turn, but its density repeats.
            bounds = -np.pi, np.pi
        self.support = Support(*(np.full(self.shape, end, float).ravel() for end in bounds))
        self._formula = _formula(law)

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        """Draws of a very wide law may overflow. They are held just past where it is cut off."""
        shape = (n, *self.shape)
        with np.errstate(over="ignore", divide="ignore"):
            if hasattr(self._law, "rvs"):
                draws = self._law.rvs(size=shape if self._elementwise else n, random_state=rng)
            else:
                draws = self._law.sample(n, rng=rng)
        draws = np.reshape(draws, shape) if n == 1 else draws  # SciPy squeezes a lone draw.
        draws = checks.returned(draws, shape, "prior.rvs", 0).reshape(n, self.width)
        return checks.refuse_nan(draws.clip(-2 * LARGEST, 2 * LARGEST), "prior.rvs", 0)

    def terms(self, x: Floats, step: int) -> Floats:
        """A column of log densities, or one for each coordinate if these are independent."""
        if self._formula is not None:
            return self._formula(x)
        try:
            values = self._law.logpdf(x.reshape(len(x), *self.shape))
        except ValueError as error:
            raise InputError(
                f"prior.logpdf failed at step {step}: {error} (it must take any rows of numbers, "
                "so write a law on a sphere or on matrices in unconstrained coordinates)"
            ) from None
        if np.size(values) in (len(x), x.size):
            values = np.reshape(values, (len(x), -1))
        else:
            checks.returned(values, (len(x),), "prior.logpdf", step)
        # A density is infinite where a value has been rounded onto a bound.
        cut = (values == np.inf) | (np.abs(x).max(axis=1, keepdims=True) > LARGEST)
        if self._elementwise:
            cut |= (x < self.support.lower) | (x > self.support.upper)
        return checks.refuse_nan(np.where(cut, -np.inf, values), "prior.logpdf", step)

    def gradient(self, x: Floats, steps: Floats, step: int) -> Floats:
        """By central differences. It is not finite outside the support."""
        if hasattr(self._law, "gradient"):
            slopes = checks.returned(self._law.gradient(x), x.shape, "prior.gradient", step)
            return np.where(self.terms(x, step).min(axis=1)[:, None] > -np.inf, slopes, np.nan)
        if self._elementwise:
            return (self.terms(x + steps, step) - self.terms(x - steps, step)) / (2 * steps)
        shifts = np.concatenate([np.diag(steps), -np.diag(steps)])
        slopes = np.empty_like(x)
        for rows in slices(len(x), shifts.size, budget=2**16):
            shifted = (x[rows, None] + shifts).reshape(-1, self.width)
            ends = self.terms(shifted, step).sum(axis=1).reshape(-1, 2, self.width)
            slopes[rows] = (ends[:, 0] - ends[:, 1]) / (2 * steps)
        return slopes

    def values(self, x: Floats) -> Floats:
        """The parameters at these coordinates, as users see them."""
        return x

    def coordinates(self, values: Floats) -> Floats:
        """The inverse of `values`."""
        return values

    def pull_back(self, x: Floats, slopes: Floats) -> Floats:
        """A gradient with respect to the values, as one with respect to the coordinates `x`."""
        return slopes


class Simplex(Law):
    """A Dirichlet law. Its coordinates are the logs of each share's ratio to the last share."""

    def __init__(self, law: Any) -> None:
        self._alpha = np.asarray(law.alpha, dtype=float)
        self.shape, self.width = self._alpha.shape, len(self._alpha) - 1
        if not self.width:
            raise InputError("a Dirichlet prior needs at least two shares")
        self.support = Support(np.full(self.width, -np.inf), np.full(self.width, np.inf))
        self._log_beta = special.gammaln(self._alpha).sum() - special.gammaln(self._alpha.sum())

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        # The logs of gamma variates, which themselves underflow if alpha is small.
        shape = (n, *self.shape)
        logs = np.log(rng.gamma(self._alpha + 1, size=shape))
        logs -= rng.standard_exponential(shape) / self._alpha
        return np.asarray(logs[:, :-1] - logs[:, -1:])

    def terms(self, x: Floats, step: int) -> Floats:
        return np.asarray(self._log_shares(x) @ self._alpha - self._log_beta)[:, None]

    def gradient(self, x: Floats, steps: Floats, step: int) -> Floats:
        return np.asarray(self._alpha - self._alpha.sum() * self.values(x))[:, :-1]

    def values(self, x: Floats) -> Floats:
        return np.exp(np.maximum(self._log_shares(x), _LOG_SMALLEST_SHARE))

    def coordinates(self, values: Floats) -> Floats:
        if values.min() <= 0 or not np.allclose(values.sum(axis=1), 1):
            raise InputError("the shares of a Dirichlet parameter must be positive, and sum to one")
        return np.log(values[:, :-1] / values[:, -1:])

    def pull_back(self, x: Floats, slopes: Floats) -> Floats:
        shares = self.values(x)
        terms = shares * slopes
        return np.asarray(terms - shares * terms.sum(axis=1, keepdims=True))[:, :-1]

    def _log_shares(self, x: Floats) -> Floats:
        logs = np.column_stack([x, np.zeros(len(x))])
        logs -= logs.max(axis=1, keepdims=True)
        return np.asarray(logs - np.log(np.exp(logs).sum(axis=1, keepdims=True)))


def read_law(law: Any) -> Law:
    return Simplex(law) if _family(law) == "dirichlet_frozen" else Law(law)


def _family(law: Any) -> str | None:
    """The name of a SciPy law's class."""
    home = type(getattr(law, "dist", law))
    return home.__name__ if home.__module__.startswith("scipy.") else None


def _formula(law: Any) -> Callable[[Floats], Floats] | None:
    """The log density of the two commonest laws. SciPy's checks cost more than most likelihoods."""
    if _family(law) == "norm_gen":
        return partial(_log_normal, np.ravel(law.mean()), np.ravel(law.std()))
    if _family(law) == "uniform_gen":
        return partial(_log_uniform, *map(np.ravel, law.support()))
    return None


def _log_normal(mean: Floats, std: Floats, x: Floats) -> Floats:
    return -0.5 * ((x - mean) / std) ** 2 - np.log(std * np.sqrt(2 * np.pi))  # type: ignore[no-any-return]


def _log_uniform(lower: Floats, upper: Floats, x: Floats) -> Floats:
    return np.where((x >= lower) & (x <= upper), -np.log(upper - lower), -np.inf)
