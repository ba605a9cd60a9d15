"""Forecasts with intervals, from mixtures of Student's t or from simulated paths."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from baytree._core.arrays import Array, Bools, Floats, Ints
from baytree._core.result import Result
from baytree.context.autoregression.one_step import Laws
from baytree.data.calendars import Calendar

_NEGLIGIBLE_WEIGHT = 1e-10
_LAST_STEP = 1e-5  # Of the scale. Newton's method then leaves an error near its square.
_MOST_STEPS = 200
_WIDEST_LOG = 2.0  # A log's scale counts up to this in a mean or a first guess.
_LARGEST_LOG = 280.0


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
    calendar
        The series' regular dates, or None.
    """

    mean: Floats
    lower: Floats
    upper: Floats
    level: float
    observed: Floats
    history: Floats
    calendar: Calendar | None = None

    _axes: ClassVar = {"mean": "N", "lower": "N", "upper": "N", "observed": "N", "history": "h"}

    @property
    def dates(self) -> list[str] | None:
        """The date of each value forecast, if the series has regular dates."""
        return self.calendar.labels(self.start, self.start + len(self)) if self.calendar else None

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


def means_of(laws: Laws) -> Floats:
    """The exponential of Student's t has no mean, so exp(location + lift scale^2 / 2) stands in."""
    rows = np.repeat(np.arange(len(laws.sizes)), laws.sizes)
    weight, location, scale, _, lift = laws.components.T
    means = _unlogged(location + lift * np.minimum(scale, _WIDEST_LOG) ** 2 / 2, lift > 0)
    return np.where(laws.sizes > 0, np.bincount(rows, weight * means, len(laws.sizes)), np.nan)


def summarise_laws(laws: Laws, tails: Floats) -> Floats:
    """Three rows: the mean of each law, and its quantile at each of the two `tails`."""
    summary, has_law = np.full((3, len(laws.sizes)), np.nan), laws.sizes > 0
    summary[0] = means_of(laws)
    if has_law.any():
        kept = laws.components[:, 0] > _NEGLIGIBLE_WEIGHT * tails[0]
        rows = np.repeat(np.cumsum(has_law) - 1, laws.sizes)[kept]
        summary[1:, has_law] = _quantiles(rows, laws.components[kept], tails[0])
    return summary


def _unlogged(values: Floats, is_log: Bools) -> Floats:
    return np.exp(np.minimum(values, _LARGEST_LOG), where=is_log, out=values.copy())


def _quantiles(rows: Ints, components: Floats, tail: float) -> Floats:
    """Newton's method on both tails of all the mixtures at once, kept within brackets."""
    from scipy.special import betaln, ndtri, stdtr

    n_laws = int(rows[-1]) + 1
    sides, rows = np.repeat([-1.0, 1.0], n_laws), np.append(rows, rows + n_laws)
    weight, location, scale, freedom, lift = np.tile(components.T, 2)
    firsts, is_log, outward = np.flatnonzero(np.diff(rows, prepend=-1)), lift > 0, sides[rows]
    # Each component's quantile lies between its centre and that with two degrees of freedom.
    farthest = (1 - 2 * tail) / math.sqrt(2 * tail * (1 - tail))
    ends = _unlogged(np.array([location, location + outward * farthest * scale]), is_log)
    low = np.minimum.reduceat(ends.min(axis=0), firsts)
    high = np.maximum.reduceat(ends.max(axis=0), firsts)
    normal = -ndtri(tail)
    reach = np.where(is_log, np.minimum(scale, _WIDEST_LOG), scale) * outward
    guesses = _unlogged(location + reach * (normal + (normal**3 + normal) / (4 * freedom)), is_log)
    quantile = np.clip(np.bincount(rows, weight * guesses), low, high)
    tolerance = _LAST_STEP * np.minimum.reduceat(np.where(is_log, guesses, 1.0) * scale, firsts)
    height = weight / scale * np.exp(-betaln(freedom / 2, 0.5)) / np.sqrt(freedom)
    own = np.arange(len(rows))
    for _ in range(_MOST_STEPS):
        row, free, of_log = rows[own], freedom[own], is_log[own]
        at = quantile[row]
        slope = np.where(of_log, np.maximum(at, 1e-300), 1.0)
        standard = (np.where(of_log, np.log(slope), at) - location[own]) / scale[own]
        is_possible = ~of_log | (at > 0)
        standard[~is_possible] = -np.inf
        beyond = np.bincount(row, weight[own] * stdtr(free, -outward[own] * standard), len(firsts))
        excess = sides * (tail - beyond)
        low, high = np.where(excess < 0, quantile, low), np.where(excess < 0, high, quantile)
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            density = height[own] * (1 + standard**2 / free) ** (-(free + 1) / 2) / slope
            moved = quantile - excess / np.bincount(row, density, len(firsts))
        moved = np.where((low <= moved) & (moved <= high), moved, (low + high) / 2)
        is_open = np.abs(moved - quantile) > tolerance
        quantile[row] = moved[row]
        if not len(own := own[is_open[row]]):
            break
    return np.asarray(quantile.reshape(2, -1), float)


def summarise_paths(paths: Floats, lifts: Floats, tails: Floats) -> Floats:
    """As `summarise_laws`, for each row of `paths`. Columns modelled on logs have `lifts`.

    A rare draw of explosive coefficients leaves the true mean undefined, so paths count only up to
    three times the width of the 90% interval beyond it. On logs the mean would soon be ruled by
    rare paths too, so there it keeps the ratio to the geometric mean that it has at the first step.
    """
    is_log = lifts > 0
    ranked = np.sort(paths, axis=1)  # Several times quicker than np.quantile.
    part, whole = np.modf(np.append(tails, [0.05, 0.95]) * (len(is_log) - 1))
    below = whole.astype(np.int64)
    above = np.minimum(below + 1, len(is_log) - 1)
    lower, upper, low, high = (ranked[:, below] * (1 - part) + ranked[:, above] * part).T
    reach = 3 * (high - low)
    clipped = np.clip(paths, (low - reach)[:, None], (high + reach)[:, None], out=ranked)
    total = clipped @ ~is_log
    if is_log.any():
        least = 1e-9 * (np.abs(high) + reach) + 1e-300
        logs = np.log(np.maximum(clipped.compress(is_log, axis=1), least[:, None]))
        lift = lifts[is_log].mean() * min(logs[0].std(), _WIDEST_LOG) ** 2 / 2
        total += logs.shape[1] * np.exp(logs.mean(axis=1) + lift)
    return np.array([total / len(is_log), lower, upper])
