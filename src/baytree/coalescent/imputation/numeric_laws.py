"""The law of each numeric cell, from the model's scale back to what its column can hold."""

from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.stored import require, require_array
from baytree.coalescent.columns.choosing import MOST_LEVELS
from baytree.coalescent.columns.domains import Domains
from baytree.coalescent.columns.transform import Transform

# Gauss-Legendre nodes, as probabilities. The outermost stop short, or else a wide law on a log
# scale would take its mean from values far beyond any that were seen.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_NODES, _WEIGHTS = np.clip((_NODES + 1) / 2, 0.02, 0.98), _WEIGHTS / 2


@dataclass(frozen=True, eq=False)
class NumericLaws:
    """Each cell is its centre plus its spread times an error, on the scale of its column's bend.

    A cell with no spread is certain, and its centre is in the data's units. A two-valued column
    has its mean for a centre. A censored cell's law is cut off at its bounds.
    """

    centres: Floats
    spreads: Floats
    transform: Transform
    domains: Domains
    errors: Floats | None = None  # Sorted sizes, or None for Gaussian errors
    censored: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    bounds: Floats = field(default_factory=lambda: np.empty((0, 2)))

    def moments(self) -> tuple[Floats, Floats]:
        """Means and standard deviations, in the data's units."""
        means, deviations, bends = self.centres.copy(), self.spreads.copy(), self.transform.bends
        is_plain = np.ones(means.shape, np.bool_)
        is_plain[:, bends.columns] = is_plain.flat[self.censored] = False
        cells = np.flatnonzero(~is_plain & (self.spreads > 0))
        values = np.array([self._quantiles(cells, node) for node in _NODES])
        means.flat[cells] = _WEIGHTS @ values
        deviations.flat[cells] = np.hypot.reduce((values - means.flat[cells]).T * _WEIGHTS**0.5, 1)
        # A blend estimates the mean itself, and its law lies around it.
        if self.errors is not None:
            cells = np.setdiff1d(cells, self.censored, assume_unique=True)
            means.flat[cells] = bends.backward_each(self.centres.flat[cells], cells % len(means.T))
        return means, deviations

    def quantiles(self, levels: float | Floats) -> Floats:
        """At one probability, or at one for each cell. They are values that the columns hold."""
        values, cells = self.centres.copy(), np.flatnonzero(self.spreads > 0)
        each = np.ravel(levels)[cells] if np.ndim(levels) else levels
        values.flat[cells] = self._quantiles(cells, each)
        within_bounds = values.flat[self.censored]
        columns, (lows, highs) = self.transform.two_valued, self.transform.pairs.T
        low_shares = (highs - self.centres[:, columns]) / (highs - lows)
        is_low = np.broadcast_to(levels, values.shape)[:, columns] <= low_shares
        values[:, columns] = np.where(is_low, lows, highs)
        values.flat[self.censored] = within_bounds
        return self.held(values)

    def held(self, values: Floats) -> Floats:
        """The nearest values that the uncertain cells can hold, and the other cells as they are."""
        nearest = self.domains.nearest(values)
        cut, (lows, highs) = values.flat[self.censored], self.bounds.T
        whole = self.domains.whole[self.censored % len(values.T)] & holds_whole_numbers(self.bounds)
        cut = np.where(whole, np.rint(cut), cut)
        nearest.flat[self.censored] = cut.clip(lows + whole, highs - whole)
        is_certain = ~(self.spreads > 0)
        is_certain.flat[self.censored] = False
        return np.where(is_certain, self.centres, nearest)

    def _quantiles(self, cells: Ints, levels: float | Floats) -> Floats:
        """Of the uncertain cells at these sorted flat indices."""
        columns, bends = cells % self.centres.shape[1], self.transform.bends
        centres, spreads = self.centres.flat[cells], self.spreads.flat[cells]
        levels = np.asarray(levels)
        values = centres + spreads * self._errors_at(levels)
        if (is_cut := np.isin(cells, self.censored)).any():
            order = self.censored.argsort()
            bounds = self.bounds[order[self.censored[order].searchsorted(cells[is_cut])]].T
            ends = [bends.forward_each(end, columns[is_cut]) for end in bounds]
            low, high = (np.array(ends) - centres[is_cut]) / spreads[is_cut]
            errors = cut_gaussian(np.broadcast_to(levels, cells.shape)[is_cut], low, high)
            values[is_cut] = centres[is_cut] + spreads[is_cut] * errors
        return bends.backward_each(values, columns)

    def _errors_at(self, levels: Floats) -> Floats:
        if self.errors is None:
            return np.asarray(np.vectorize(NormalDist().inv_cdf, otypes=[float])(levels))
        places = np.abs(2 * levels - 1) * (len(self.errors) - 1)
        sizes = np.interp(places, np.arange(len(self.errors)), self.errors)
        return np.asarray(np.copysign(sizes, levels - 0.5))

    def state(self) -> dict[str, Any]:
        """What a saved result holds."""
        return vars(self) | {"transform": self.transform.state(), "domains": self.domains._asdict()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "NumericLaws":
        """The checked inverse of `state`."""
        require_array(centres := state["centres"], "centres", "f", None, None)
        n_columns, domains = centres.shape[1], Domains(**state["domains"])
        transform = Transform.from_state(state["transform"], n_columns, 0)
        laws = replace(cls(**state), transform=transform, domains=domains)
        require_array(laws.spreads, "spreads", "f", *centres.shape)
        for values, kind in zip(domains[:3], "ffb", strict=True):
            require_array(values, "a column's domain", kind, n_columns)
        require_array(domains.levels, "levels", "f", n_columns, MOST_LEVELS)
        require_array(laws.censored, "censored", "i", None, low=0, high=centres.size - 1)
        require_array(laws.bounds, "bounds", "f", len(laws.censored), 2)
        if laws.errors is not None:
            require_array(laws.errors, "errors", "f", None, low=0)
            require(len(laws.errors), "errors is not empty")
        return laws


def holds_whole_numbers(bounds: Floats) -> Bools:
    """Whether each pair is whole, with a whole number between: "<5" is, but not "<1" or "<2.5"."""
    return np.asarray((np.rint(bounds) == bounds).all(axis=1) & (bounds[:, 0] + 1 < bounds[:, 1]))


def cut_gaussian(levels: Floats, lows: Floats, highs: Floats) -> Floats:
    """Quantiles of a standard Gaussian between bounds, however far into a tail they lie."""
    from scipy.special import log_ndtr, ndtri_exp

    signs = np.where(lows > 0, -1.0, 1.0)  # The lower tail has the digits.
    from_low, from_high = log_ndtr(signs * lows), log_ndtr(signs * highs)
    logs = np.logaddexp(np.log1p(-levels) + from_low, np.log(levels) + from_high)
    return np.asarray(signs * ndtri_exp(logs))
