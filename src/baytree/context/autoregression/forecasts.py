"""Forecasts with intervals, from mixtures of Student's t or from simulated paths."""

import math
from dataclasses import dataclass

import numpy as np

from baytree._core.arrays import Array, Floats, Ints
from baytree._core.result import Result
from baytree.context.autoregression.sequential import Laws

_NEGLIGIBLE_WEIGHT = 1e-10
_LAST_STEP = 1e-5  # Of the scale. Newton's method then leaves an error near its square.
_MOST_STEPS = 200


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Result):
    """Forecasts of consecutive values, from `Autoregression.predict` or `.forecast`.

    Attributes
    ----------
    mean, lower, upper
        The point forecasts, and the ends of their equal-tailed intervals. They are NaN where a
        gap has taken one of the lags.
    level
        The probability that each interval holds.
    observed
        The values that were forecast; NaN where they are not known.
    history
        The series before them.
    """

    mean: Floats
    lower: Floats
    upper: Floats
    level: float
    observed: Floats
    history: Floats

    @property
    def start(self) -> int:
        """The index of the first value forecast."""
        return len(self.history)

    @property
    def mean_squared_error(self) -> float:
        """Of `mean`, over the values that were observed; NaN if none was."""
        return self._average((self.observed - self.mean) ** 2)

    @property
    def coverage(self) -> float:
        """The share of the observed values that fell in their intervals; NaN if none was."""
        return self._average((self.lower <= self.observed) & (self.observed <= self.upper))

    def _average(self, scores: Array) -> float:
        is_scored = ~np.isnan(self.observed - self.mean)
        return float(scores[is_scored].mean()) if is_scored.any() else math.nan

    def __len__(self) -> int:
        return len(self.mean)

    def __repr__(self) -> str:
        if not math.isnan(self.coverage):
            found = (
                f"mean_squared_error={self.mean_squared_error:.4g}, coverage={self.coverage:.3f}"
            )
        elif len(self):
            found = f"first {self.mean[0]:.4g} in [{self.lower[0]:.4g}, {self.upper[0]:.4g}]"
        else:
            found = "empty"
        return f"Forecast(n={len(self):,}, level={self.level:g}, {found})"


def summarise_laws(laws: Laws, tails: Floats) -> Floats:
    """Three rows: the mean of each law, and its quantile at each of the two `tails`."""
    rows = np.repeat(np.arange(len(laws.sizes)), laws.sizes)
    summary = np.full((3, len(laws.sizes)), np.nan)
    has_law = laws.sizes > 0
    weight, location = laws.components.T[:2]
    mean = np.bincount(rows, weight * location, len(has_law))
    summary[0, has_law] = mean[has_law]
    kept = weight > _NEGLIGIBLE_WEIGHT * tails[0]
    rows, components = rows[kept], laws.components[kept]
    components[:, 1] -= mean[rows]
    rows = (np.cumsum(has_law) - 1)[rows]
    summary[1, has_law] = mean[has_law] + _lower_quantiles(rows, components, tails[0])
    components[:, 1] *= -1
    summary[2, has_law] = mean[has_law] - _lower_quantiles(rows, components, tails[0])
    return summary


def _lower_quantiles(rows: Ints, components: Floats, tail: float) -> Floats:
    """Newton's method on all the mixtures at once, with bisection where it leaves its bracket."""
    from scipy.special import betaln, ndtri, stdtr

    if not len(rows):
        return np.zeros(0)
    weight, location, scale, freedom = np.ascontiguousarray(components.T)
    firsts = np.flatnonzero(np.diff(rows, prepend=-1))
    # Each component's quantile lies between its centre and that with two degrees of freedom.
    farthest = (2 * tail - 1) / math.sqrt(2 * tail * (1 - tail))
    low = np.minimum.reduceat(location + farthest * scale, firsts)
    high = np.maximum.reduceat(location, firsts)
    normal = ndtri(tail)
    guesses = location + scale * (normal + (normal**3 + normal) / (4 * freedom))
    quantile = np.clip(np.bincount(rows, weight * guesses), low, high)
    tolerance = _LAST_STEP * np.minimum.reduceat(scale, firsts)
    height = weight / scale * np.exp(-betaln(freedom / 2, 0.5)) / np.sqrt(freedom)
    is_open = np.ones(len(firsts), np.bool_)
    for _ in range(_MOST_STEPS):
        own = np.flatnonzero(is_open[rows])
        if not len(own):
            break
        row, free = rows[own], freedom[own]
        standard = (quantile[row] - location[own]) / scale[own]
        excess = np.bincount(row, weight[own] * stdtr(free, standard), len(firsts)) - tail
        density = height[own] * (1 + standard**2 / free) ** (-(free + 1) / 2)
        low, high = np.where(excess < 0, quantile, low), np.where(excess < 0, high, quantile)
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            moved = quantile - excess / np.bincount(row, density, len(firsts))
        moved = np.where((low <= moved) & (moved <= high), moved, (low + high) / 2)
        quantile, before = np.where(is_open, moved, quantile), quantile
        is_open = np.abs(quantile - before) > tolerance
    return np.asarray(quantile)


def summarise_paths(paths: Floats, tails: Floats) -> Floats:
    """As `summarise_laws`, for each column of `paths`.

    A rare draw of explosive coefficients leaves the true mean undefined, so paths count only up to
    three times the width of the 90% interval beyond it.
    """
    lower, upper, low, high = np.quantile(paths, [*tails, 0.05, 0.95], axis=0)
    reach = 3 * (high - low)
    return np.array([np.clip(paths, low - reach, high + reach).mean(axis=0), lower, upper])
