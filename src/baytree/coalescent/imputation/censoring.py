"""Where between their bounds the censored cells of a table lie.

One stand-in for every "<0.5" would look like a pile of equal values, and teach the imputer to be
sure of it. So each such column gets a Gaussian or log-Gaussian law, by the likelihood of its values
and bounds, and its censored cells are drawn from that law given their rows (stochastic EM).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.coalescent.imputation.coordinates import Coordinates
from baytree.coalescent.imputation.gaussian_fill import Gaussian
from baytree.coalescent.imputation.numeric_laws import cut_gaussian
from baytree.data.table import Table

_Censored = dict[int, tuple[Ints, Floats]]  # By column: rows, and their (rows, 2) bounds

_LEVELS = 0.005, 0.995  # Of draws
_N_SWEEPS = 8
_MOST_TURNS = 4  # In a sweep. Columns that share a turn are not drawn given each other.


class Marginal(NamedTuple):
    """A Gaussian law for x, or for log(x + shift)."""

    shift: float | None
    centre: float = 0.0
    unit: float = 1.0

    def scores(self, values: Floats) -> Floats:
        """In standard deviations from the centre."""
        if self.shift is not None:
            with np.errstate(divide="ignore"):
                values = np.log(np.maximum(values + self.shift, 0.0))
        return (values - self.centre) / self.unit

    def values(self, scores: Floats) -> Floats:
        """The inverse of `scores`."""
        values = self.centre + self.unit * scores
        return values if self.shift is None else np.exp(values) - self.shift


class Censoring:
    """Learned from a table and its `cells`, whose stand-ins it replaces with draws.

    `coordinates` are those of the cells as they come.
    """

    def __init__(self, table: Table, cells: Floats, coordinates: Coordinates) -> None:
        censored, rng = _censored(table), np.random.default_rng(0)
        self._coordinates, self._marginals = coordinates, {}
        for column, (rows, bounds) in censored.items():
            marginal = _best_marginal(np.delete(cells[:, column], rows), bounds)
            scores = cut_gaussian(rng.uniform(*_LEVELS, len(rows)), *marginal.scores(bounds).T)
            self._marginals[column], cells[rows, column] = marginal, marginal.values(scores)
        n_turns = min(len(censored), _MOST_TURNS)
        for step in range(_N_SWEEPS * n_turns):
            self._gaussian = Gaussian(self._points(cells), n_rounds=3)
            turn = dict(list(censored.items())[step % n_turns :: n_turns])
            self._put(cells, turn, lambda count: rng.uniform(*_LEVELS, count))

    def put_medians(self, table: Table, cells: Floats) -> None:
        """Replace the stand-ins among the `cells` of any rows."""
        self._put(cells, _censored(table), lambda count: np.full(count, 0.5))

    def _points(self, cells: Floats) -> Floats:
        """The censored columns' scores, and then the other columns' coordinates."""
        scores = [law.scores(cells[:, column]) for column, law in self._marginals.items()]
        others = np.flatnonzero(~np.isin(self._coordinates.owners, list(self._marginals)))
        points = np.column_stack([*scores, self._coordinates.of(cells)[0][:, others]])
        return np.where(np.isinf(points), np.nan, points)

    def _put(self, cells: Floats, censored: _Censored, levels: Callable[[int], Floats]) -> None:
        """Write quantiles of the censored cells, given their bounds and the rest of their rows."""
        points = self._points(cells)
        asked = [(at, column) for at, column in enumerate(self._marginals) if column in censored]
        for at, column in asked:
            points[censored[column][0], at] = np.nan
        means, variances = self._gaussian.fill(points)
        for at, column in asked:
            (rows, bounds), marginal = censored[column], self._marginals[column]
            mean, deviation = means[rows, at], np.sqrt(variances[rows, at])
            ends = (marginal.scores(bounds).T - mean) / deviation
            with np.errstate(invalid="ignore"):  # A new row's bounds may be outside the law.
                scores = mean + deviation * cut_gaussian(levels(len(rows)), *ends)
            cells[rows, column] = marginal.values(scores)


def _censored(table: Table) -> _Censored:
    rows, columns = np.divmod(table.censored, table.numeric.shape[1])
    order = np.argsort(columns, kind="stable")
    found, firsts = np.unique(columns[order], return_index=True)
    parts = zip(found.tolist(), np.split(order, firsts[1:]), strict=False)
    return {column: (rows[part], table.bounds[part]) for column, part in parts}


def _best_marginal(values: Floats, bounds: Floats) -> Marginal:
    values = values[~np.isnan(values)]
    shifts: list[float | None] = [None]
    if (
        min(values.min(initial=0.0), bounds.min()) >= 0
        and (bounds > 0).any(where=np.isfinite(bounds), axis=1).all()
    ):
        shifts.append(0.0 if values.all() else values[values > 0].min(initial=1.0))
    return min((_fit(shift, values, bounds) for shift in shifts), key=lambda fit: fit[0])[1]


def _fit(shift: float | None, values: Floats, bounds: Floats) -> tuple[float, Marginal]:
    """Minus the log likelihood, and the law. A weak prior holds it where few values are known."""
    from scipy.optimize import minimize
    from scipy.special import log_ndtr

    bounds, counts = np.unique(bounds, axis=0, return_counts=True)
    known = Marginal(shift).scores(np.append(values, bounds))
    known = known[np.isfinite(known)]
    start = Marginal(shift, float(np.median(known)), float(np.ptp(known)) / 4 or 1.0)
    scores, ends = start.scores(values), start.scores(bounds).T
    total, squares = scores.sum(), scores @ scores

    def cost(parameters: Floats) -> float:
        mean, log_unit = parameters
        lows, highs = (ends - mean) / np.exp(log_unit)
        less, more = log_ndtr(np.where(lows > 0, [-highs, -lows], [lows, highs]))
        inside = more + np.log1p(1e-12 - np.exp(less - more))
        misses = (squares - 2 * mean * total + len(scores) * mean**2) / np.exp(2 * log_unit)
        prior = (mean / 10) ** 2 + log_unit**2
        return float((misses + prior) / 2 + len(scores) * log_unit - counts @ inside)

    found = minimize(cost, [0.0, 0.0], method="L-BFGS-B", bounds=[(-30, 30), (-3, 3)])
    log_slopes = len(values) * np.log(start.unit * np.sqrt(2 * np.pi))
    log_slopes += 0.0 if shift is None else np.log(values + shift).sum()
    centre, unit = start.centre + start.unit * found.x[0], start.unit * np.exp(found.x[1])
    return found.fun + log_slopes, Marginal(shift, centre, unit)
