"""Several guesses at the cells of one column, from the other cells of their rows.

They are the column's mean; a regression; the mean of the nearest rows, and the regression plus its
mean error on those; and the guesses of the tree's clades. Nearness is judged anew for each column,
by the others that predict it.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.coalescent.imputation.clades import Clades
from baytree.coalescent.imputation.coordinates import Coordinates
from baytree.coalescent.imputation.gaussian_fill import Gaussian, slopes
from baytree.coalescent.imputation.neighbours import Neighbours

_MOST_DONORS = 50_000
_MOST_AXES = 32  # In which nearness is judged
_RIDGE = 0.1  # Shares the credit for a prediction among columns that nearly repeat each other
_LEAST_RELEVANCE = 0.2  # Of any column, times what the others leave unexplained
_FARTHEST_GUESS = 0.3  # Past the range of a bent column, in ranges. Unbending would magnify more.


class Sample:
    """The rows to learn from, in the order of a tree's leaves, and the clade of each."""

    def __init__(self, coordinates: Coordinates, cells: Floats, clades: Ints) -> None:
        self.coordinates, self.cells, self.clades = coordinates, cells, clades
        self.points = coordinates.of(cells)

    def models(self, used: Ints) -> tuple[list[Gaussian], list[Floats], Clades]:
        """In these coordinates: each view's Gaussian, the points as those fill them, the clades."""
        is_all = len(used) == self.points.shape[2]
        return self._of_all if is_all else self._models(self.points[:, :, used], n_rounds=3)

    @cached_property
    def _of_all(self) -> tuple[list[Gaussian], list[Floats], Clades]:
        return self._models(self.points, n_rounds=10)

    def _models(self, points: Floats, n_rounds: int) -> tuple[list[Gaussian], list[Floats], Clades]:
        gaussians = [Gaussian(view, n_rounds) for view in points]
        filled = [gaussian.fill(view)[0] for gaussian, view in zip(gaussians, points, strict=True)]
        return gaussians, filled, Clades(filled[0], self.clades)


class Guesses(NamedTuple):
    """For some rows."""

    values: Floats  # (guesses, rows, 1 or categories), in the data's units or as probabilities
    trust: Floats  # In each row's neighbours: from 0, if it has no cell to find them by, to 1
    deviations: Floats  # Of the regression, on the column's bent scale
    scatter: Floats  # The deviation among the neighbours, over a complete row's `deviations`


class Guesser:
    """For one column. Its `donors` are rows of the sample that have it, and `values` are theirs."""

    def __init__(self, sample: Sample, column: int) -> None:
        coordinates, cells = sample.coordinates, sample.cells[:, column]
        own, bends = coordinates.own(column), coordinates.bends
        self._centres, self._units = coordinates.centres[:, own], coordinates.units[:, own]
        self.used = coordinates.used_for(column)
        self._own = self.used.searchsorted(own)
        self.bend = bends.of(np.array([column])) if column in bends.columns else None

        seen = np.flatnonzero(~np.isnan(cells))
        self.donors = seen[:: 1 + len(seen) // _MOST_DONORS]
        self.values = cells[self.donors, None]
        if column in coordinates.categories:
            self.values = 1.0 * (self.values == coordinates.categories[column])

        self._gaussians, filled, self._clades = sample.models(self.used)
        points = [view[self.donors] for view in filled]
        self._places, self._residuals = points[0][:, self._own[0]], []
        for gaussian, view in zip(self._gaussians, points, strict=True):
            to_errors = slopes(gaussian.precisions[0], self._own)
            self._residuals.append(view @ to_errors - gaussian.mean @ to_errors)

        relevance = self._relevance(points[0]) * coordinates.spreads[self.used]
        relevance[self._own] = -1.0
        self._axes = np.argsort(-relevance, kind="stable")[: -len(own)][:_MOST_AXES]
        self._scales = relevance[self._axes] / relevance[self._axes].sum()
        self._neighbours = Neighbours(points[0][:, self._axes])

    def _relevance(self, points: Floats) -> Floats:
        """Of each coordinate: by its slope and correlation, and by any curve that those miss."""
        covariance = self._gaussians[0].covariances[0]
        steady = slopes(np.linalg.inv(covariance + _RIDGE * np.eye(len(covariance))), self._own)
        linear = np.sqrt(np.abs(steady * covariance[:, self._own]).max(axis=1))
        step = 1 + len(points) // 1000
        curved = _curves(points[::step], left := self._residuals[0][::step, 0])
        curved[self._own] = 0.0
        unexplained = np.sqrt(max(left.var() - curved.max() ** 2, 1e-12))
        return np.asarray(linear + curved + _LEAST_RELEVANCE * unexplained)

    def guess(self, points: Floats, rows: Ints, selves: Ints | None = None) -> Guesses:
        """At some rows of (views, rows, coordinates). Donors `selves` have no say in their own."""
        own, views = self._own, points[:, rows[:, None], self.used]
        truths, views[:, :, own] = views[:, :, own], np.nan
        laws = [gaussian.fill(view) for gaussian, view in zip(self._gaussians, views, strict=True)]
        filled, variances = laws[0]
        scales = self._scales * (1 - variances[:, self._axes].clip(0, 1))
        near, weights = self._neighbours.of(filled[:, self._axes], scales, selves)
        trust = 1 - (1 - scales.sum(axis=1, keepdims=True)) ** 2

        guesses = []
        for view, gaussian in enumerate(self._gaussians):
            linear = laws[view][0][:, own]
            if selves is not None:
                # A regression that never saw a row misses it by 1 / (1 - leverage) times as much.
                leverages = gaussian.leverages(laws[view][0], len(self.donors))[:, None]
                linear = truths[view] + (linear - truths[view]) / (1 - leverages)
                filled[:, own] = truths[0]
            moves = [0 * linear, *(weights @ self._residuals[view][near]).swapaxes(0, 1)]
            if not view:
                fitted = None if selves is None else rows
                moves += [*self._clades.guess(filled, own, fitted) - linear]
            guesses.append(self._as_given(view, linear + trust * np.array(moves)))
        local, regressed = (weights @ self.values[near]).swapaxes(0, 1), guesses[-1][0]
        usual = np.broadcast_to(self.values.mean(axis=0), (1, *regressed.shape))
        values = np.concatenate([*guesses, usual, regressed + trust * (local - regressed)])

        around = np.array([self._places[near], self._residuals[0][near, 0]])
        around -= (weights[:, 1] * around).sum(axis=2, keepdims=True)
        scatter = np.sqrt((weights[:, 1] * around**2).sum(axis=2).min(axis=0))
        scatter *= np.sqrt(self._gaussians[0].precisions[0][own[0], own[0]])
        deviations = self._units[0, 0] * np.sqrt(variances[:, own[0]])
        return Guesses(values, trust[:, 0], deviations, scatter)

    def _as_given(self, view: int, places: Floats) -> Floats:
        """The values at some places in the column's own coordinates."""
        if self.bend and not view:
            low, high, reach = self._places.min(), self._places.max(), np.ptp(self._places)
            places = places.clip(low - _FARTHEST_GUESS * reach, high + _FARTHEST_GUESS * reach)
            return self.bend.backward(self._centres[0] + self._units[0] * places)
        values = self._centres[view] + self._units[view] * places
        # Categories with no coordinate share what probability is left.
        n_others = self.values.shape[1] - len(self._own)
        left = (1 - values.sum(axis=2, keepdims=True)) / max(n_others, 1)
        return np.dstack([values, left.repeat(n_others, axis=2)])


def _curves(points: Floats, errors: Floats) -> Floats:
    """How much of the errors' deviation each coordinate explains by bins, well beyond chance."""
    bins = ((points.clip(-2, 1.9) + 2) * 2).astype(np.int64) + 8 * np.arange(points.shape[1])
    each = errors.repeat(points.shape[1])
    counts, sums, squares = (
        np.bincount(bins.ravel(), weights, 8 * points.shape[1]) for weights in (None, each, each**2)
    )
    gains = ((sums**2 - 3 * squares) / np.maximum(counts, 1)).reshape(-1, 8).sum(axis=1)
    return np.asarray(np.sqrt(gains.clip(0) / len(errors)))
