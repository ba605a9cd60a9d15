"""Weigh thresholds and orders by evidence, and set the leaves' prior, for one series of values."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from baytree._core.arrays import Floats
from baytree.context.autoregression.leaf import LeafPrior, leaf_of
from baytree.context.autoregression.regimes import RegimeSettings
from baytree.context.autoregression.screening import screen
from baytree.context.autoregression.values import (
    framed,
    highest_affordable,
    is_scored,
    repeats_often,
    thinned,
)
from baytree.context.prior import log_split_of

Cuts: TypeAlias = tuple[int, ...]
"""Thresholds, as the number of values below each."""

MOST_CHOICES = 16

_PARENT_WEIGHT = 0.5  # In observations.
_USUAL_ORDER, _HIGH_ORDER = 5, 25
_HIGH_ORDER_NATS = 3.0
_VALUES_PER_LAG = 8
_SEARCHED_VALUES, _PROBED_VALUES = 100_000, 5_000
_GRID = np.linspace(0.1, 0.9, 17)
_TIE = 1e-9  # Of the scale. Values that close are equal but for rounding, and are never parted.
_ROUNDING = 1e-15  # What each observation may add to the error of a standardised sum of squares.
_FRUITLESS_HALVINGS = 3
_SHARPENINGS = 3
_MOST_GROWTH = 1.02  # A step. A steady wave or line has 1, give or take its noise.
_LONG_SHOT = 5.0  # Nats behind, from which one more threshold may still win.


class RegimeOptions(NamedTuple):
    """What the user fixed. None leaves a setting to the evidence."""

    thresholds: Floats | None
    bins: range
    order: int | None
    max_order: int | None
    depth: int
    beta: float | None
    prior: LeafPrior | None


class RegimeSearch:
    """Starts from one linear fit. Thresholds lie between neighbouring values."""

    def __init__(self, series: Floats, options: RegimeOptions, whole_scale: float = 0.0) -> None:
        """`whole_scale` is that of the values before a baseline was taken out, if one was."""
        self._options = options
        # With both given, the model is the papers', whose regimes know nothing of each other.
        self._is_fixed = is_fixed = options.thresholds is not None and options.order is not None
        self._values = thinned(framed(series), _PROBED_VALUES if is_fixed else _SEARCHED_VALUES)
        self._sorted = np.sort(self._values[~np.isnan(self._values)])
        self._centre = float(self._sorted.mean())
        scale, precision = float(self._sorted.std()), math.sqrt(_ROUNDING * max(len(series), 100))
        least_noise = precision * max(scale, whole_scale)
        self._scale = max(scale, least_noise)
        self._least_variance = (least_noise / self._scale) ** 2
        self._lowest = options.order or 0
        self.order = self._highest_order() if options.order is None else options.order
        self._prior = options.prior or self._linear_prior(self._values, self.order)
        self._evidences: dict[Cuts, Floats] = {}
        self._n_refinements: Counter[Cuts] = Counter()
        self._best: Cuts = ()
        if options.thresholds is not None:
            self._lower_noise(())

    def _linear_prior(self, values: Floats, order: int) -> LeafPrior:
        """Centred on one autoregression of all the values, and with its noise."""
        times = np.flatnonzero(is_scored(values, order))
        lags = np.array([0, *range(1, order + 1), 0])
        rows = (values[times[:, None] - lags] - self._centre) / self._scale
        rows[:, 0] = 1.0
        products = rows.T @ rows
        steady = products + self._least_variance * np.eye(order + 2)
        explained = steady[-1, :-1] @ np.linalg.lstsq(steady[:-1, :-1], steady[-1, :-1])[0]
        variance = (steady[-1, -1] - explained) / max(len(rows) - order - 1, 1)
        variance = min(max(variance, self._least_variance), 1.0)
        parent = products * (_PARENT_WEIGHT / max(len(rows), 1) / variance)
        shared = () if self._is_fixed else tuple(map(tuple, parent.tolist()))
        return LeafPrior(self._centre, self._scale, self._scale * math.sqrt(variance), shared, True)

    def _highest_order(self) -> int:
        """The usual one, unless a linear fit is clearly best at a higher one."""
        if self._options.max_order is not None:
            return highest_affordable(self._values, self._options.max_order)
        values = thinned(self._values, _PROBED_VALUES)
        most = min(max(len(self._sorted) // _VALUES_PER_LAG, _USUAL_ORDER), _HIGH_ORDER)
        if (highest := highest_affordable(values, most)) <= _USUAL_ORDER:
            return highest
        leaf = leaf_of(highest, self._options.prior or self._linear_prior(values, highest))
        [evidences] = screen(values, leaf, 0, np.zeros((1, 0)), 0, -1.0)
        is_clear = evidences.max() > evidences[: _USUAL_ORDER + 1].max() + _HIGH_ORDER_NATS
        return int(evidences.argmax()) if is_clear else _USUAL_ORDER

    def log_weight(self) -> float:
        """The log of the prior times the evidence, for the best choice so far."""
        return self._log_posterior(self._best)

    def is_explosive(self) -> bool:
        """Whether the linear fit of the best order grows without bound."""
        size = self._lowest + int(self._evidences_of([()])[0].argmax()) + 1
        products = np.array(self._prior.parent)
        coefficients = np.linalg.lstsq(products[:size, :size], products[-1, :size])[0]
        return bool((np.abs(np.roots([1.0, *-coefficients[1:]])) > _MOST_GROWTH).any())

    def choices(self, least: float = -math.inf) -> list[tuple[RegimeSettings, float]]:
        """The likeliest thresholds and orders with their log weights, down to `least`.

        Beside the best thresholds there are only those of the grid, lest near-copies count twice.
        """
        listed = [cuts for cuts in self._n_refinements if not self._n_refinements[cuts]]
        listed = [cuts for cuts in [(), *listed] if len(cuts) + 1 in self._options.bins]
        listed = list(dict.fromkeys([self._best, *listed]))
        priors = np.array([self._log_prior(cuts) for cuts in listed])
        weights = np.array(self._evidences_of(listed)) + priors[:, None]
        relative = (weights.max() - weights).round(6)  # Rounding must not settle a tie.
        ranked = np.argsort(relative, axis=None, kind="stable")[:MOST_CHOICES].tolist()
        return [
            (self._settings(listed[row], self._lowest + column), float(weights[row, column]))
            for row, column in (divmod(at, weights.shape[1]) for at in ranked)
            if weights[row, column] >= least
        ]

    def add_thresholds(self, rival: float = -math.inf) -> None:
        """Add them from a grid of quantiles one at a time, and refine the best set.

        This stops early if they stay far behind the log weight `rival`.
        """
        self._cuts = 1 + np.flatnonzero(np.diff(self._sorted) >= _TIE * self._scale)
        if self._options.thresholds is not None or not len(self._cuts):
            return
        bins, cuts, found = self._options.bins, self._best, []
        self._grid = sorted(set(self._nearest_cuts(_GRID * len(self._sorted))))
        while len(cuts) < min(bins[-1] - 1, len(self._grid)):
            cuts = self._with_one_more(cuts)
            for which in range(len(cuts) if len(cuts) > 1 else 0):
                cuts = self._with_one_more(cuts[:which] + cuts[which + 1 :])
            found.append(cuts)
            if self._log_posterior(cuts) < rival - _LONG_SHOT:
                self._best = max([(), *found], key=self._log_posterior)
                return
        allowed = [cuts for cuts in found if len(cuts) + 1 in bins] or [cuts]
        cuts = max(allowed, key=self._log_posterior)
        if not self._lower_noise(cuts):
            self._best = self._refined(cuts)
            return
        # The leaves are sharp, so a second threshold may only be mending an inexact first.
        for _ in range(_SHARPENINGS):
            allowed = [self._refined(cuts) for cuts in allowed]
            self._best = max(allowed, key=self._log_posterior)
            if not self._lower_noise(self._best):
                break

    def _log_prior(self, cuts: Cuts) -> float:
        """Uniform over orders, bins and the grid, and halved for each step that led off it."""
        ways = (self.order + 1 - self._lowest) * len(self._options.bins)
        placements = math.comb(len(self._grid), len(cuts)) if cuts else 1
        return -math.log(ways * placements << self._n_refinements[cuts])

    def _log_posterior(self, cuts: Cuts) -> float:
        return self._evidence(cuts) + self._log_prior(cuts)

    def _lower_noise(self, cuts: Cuts) -> bool:
        """Halve the prior's noise while that gains a nat. Returns whether it did.

        Leaves may fit far better than one line does, and too high a guess would widen intervals.
        """
        if self._options.prior is not None or repeats_often(self._values):
            return False
        first, least = self._prior, self._scale * math.sqrt(self._least_variance)
        while self._prior.noise > 2 * least:
            evidence, before = self._evidence(cuts), (self._prior, self._evidences)
            self._prior, self._evidences = replace(self._prior, noise=self._prior.noise / 2), {}
            if self._evidence(cuts) < evidence + 1.0:
                self._prior, self._evidences = before
                break
        return self._prior is not first

    def _with_one_more(self, cuts: Cuts) -> Cuts:
        tried = [tuple(sorted((*cuts, cut))) for cut in self._grid if cut not in cuts]
        self._n_refinements.update(dict.fromkeys(tried, 0))
        return self._best_of(tried)

    def _refined(self, cuts: Cuts) -> Cuts:
        """Try ever smaller steps. Each doubles the choice, so it must double the evidence."""
        step, fruitless = len(self._sorted) * (_GRID[1] - _GRID[0]) / 2, 0
        while step >= 1 and fruitless < _FRUITLESS_HALVINGS:
            fruitless += 1
            for which in range(len(cuts)):
                others = cuts[:which] + cuts[which + 1 :]
                near = self._nearest_cuts(cuts[which] + np.array([-step, step]))
                moved = self._best_of([cuts, *((*others, at) for at in near if at not in others)])
                if self._evidence(moved) > self._evidence(cuts) + math.log(2):
                    self._n_refinements[moved] = self._n_refinements[cuts] + 1
                    cuts, fruitless = moved, 0
            step /= 2
        return cuts

    def _best_of(self, candidates: Iterable[Cuts]) -> Cuts:
        listed = [tuple(sorted(cuts)) for cuts in candidates]
        scores = np.max(self._evidences_of(listed), axis=1)
        # Rounding, which follows the unit, must not settle a tie.
        return listed[int(np.argmax(scores >= scores.max() - 1e-6))]

    def _evidence(self, cuts: Cuts) -> float:
        return float(self._evidences_of([cuts])[0].max())

    def _evidences_of(self, listed: list[Cuts]) -> list[Floats]:
        """For each set of cuts, the log evidence of each order."""
        unknown = [cuts for cuts in listed if cuts not in self._evidences]
        for size in set(map(len, unknown)):
            alike = [cuts for cuts in unknown if len(cuts) == size]
            edges, leaf = self._thresholds(alike), leaf_of(self.order, self._prior)
            log_split = log_split_of(self._options.beta, edges.shape[1] + 1)
            found = screen(self._values, leaf, self._lowest, edges, self._options.depth, log_split)
            self._evidences.update(zip(alike, found, strict=True))
        return [self._evidences[cuts] for cuts in listed]

    def _thresholds(self, alike: list[Cuts]) -> Floats:
        if self._options.thresholds is not None:
            return self._options.thresholds[None]
        above = np.array(alike, np.int64)
        return (self._sorted[above - 1] + self._sorted[above]) / 2

    def _settings(self, cuts: Cuts, order: int) -> RegimeSettings:
        [edges] = self._thresholds([cuts])
        # With one bin, contexts could only set apart the values after a gap.
        depth = self._options.depth if len(edges) else 0
        log_split = log_split_of(self._options.beta, len(edges) + 1)
        return RegimeSettings(edges, order, depth, log_split, self._prior)

    def _nearest_cuts(self, ranks: Floats) -> list[int]:
        at = self._cuts.searchsorted(ranks)
        below, above = self._cuts[np.maximum(at - 1, 0)], self._cuts.take(at, mode="clip")
        return list(np.where(ranks - below <= above - ranks, below, above).tolist())
