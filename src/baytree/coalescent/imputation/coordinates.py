"""Rows as points, and which of their coordinates predict each column.

A number is one standardised coordinate, and so is the indicator of each common category. If a
narrow table has bent columns, a second view follows in which none is bent, since a sum or a
multiple of skewed columns is linear only as given.
"""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.coalescent.columns.curves import Bends
from baytree.coalescent.imputation.gaussian_fill import BLOCK
from baytree.coalescent.model.preparation import column_moments

_MOST_INDICATORS = 16  # For one column. Only neighbours predict its rarer categories.
# In a wide table, a column is predicted by its best correlates and by the table's main components.
_MOST_CORRELATES, _N_COMPONENTS, _ROWS_TO_CHOOSE_BY = 24, 16, 1000
_COLUMNS_AT_ONCE = 64
_N_PARTS = 4  # A column's components leave out its part of the table, or they would give it away.


class Coordinates:
    """Learned from (rows, columns) cells, with codes for categories and NaN for gaps.

    Attributes
    ----------
    categories
        Of each column that has them, commonest first.
    owners
        The column of each coordinate. A constant or empty column has none.
    centres, units
        (views, coordinates)
    spreads
        The deviation of each indicator, and 1 for other coordinates.
    """

    def __init__(self, cells: Floats, categories: dict[int, Floats], bends: Bends) -> None:
        self.categories, self.bends = categories, bends
        matches = [categories.get(at, [np.nan])[:_MOST_INDICATORS] for at in range(cells.shape[1])]
        matches = [each[:1] if len(each) == 2 else each for each in matches]  # One tells the other.
        self.owners = np.repeat(np.arange(len(matches)), [len(each) for each in matches])
        self._matches = np.concatenate(matches)
        self._n_views = 1 + (len(bends.columns) > 0 and len(self.owners) <= BLOCK)
        self._is_bent = np.isin(np.arange(cells.shape[1]), bends.columns)
        views = self._views(cells[:, self.owners])
        kept = column_moments(views[-1], keep_constant=False)[0]
        self.owners, self._matches = self.owners[kept], self._matches[kept]
        moments = [column_moments(view[:, kept], keep_constant=True)[1:] for view in views]
        self.centres, self.units = np.array(moments).transpose(1, 0, 2)
        self.spreads = np.where(np.isnan(self._matches), 1.0, self.units[0])

        self._axes = np.empty((len(kept), 0))
        self._correlates: dict[int, Ints] = {}
        if len(kept) > BLOCK:
            sample = views[0, :: 1 + len(cells) // _ROWS_TO_CHOOSE_BY, kept].T
            sample = np.nan_to_num((sample - self.centres[0]) / self.units[0])
            self._sample = sample.astype(np.float32)
            self._squares = self._sample**2
            parts = (self.spreads * (self.owners % _N_PARTS != part) for part in range(_N_PARTS))
            self._axes = np.hstack([_main_axes(sample, scales) for scales in parts])
            self.spreads = np.append(self.spreads, np.ones(self._axes.shape[1]))

    def _views(self, cells: Floats, at: Ints | slice = slice(None)) -> Floats:
        """From the cells of the `owners` of some coordinates."""
        owners, matches = self.owners[at], self._matches[at]
        straight = np.where(np.isnan(cells) | np.isnan(matches), cells, cells == matches)
        views = np.array([straight] * self._n_views)
        is_bent = self._is_bent[owners]
        views[0][:, is_bent] = self.bends.of(owners[is_bent]).forward(straight[:, is_bent])[0]
        return views

    def of(self, cells: Floats) -> Floats:
        """(views, rows, coordinates), of which any components are the last."""
        points = (self._views(cells[:, self.owners]) - self.centres[:, None]) / self.units[:, None]
        if not self._axes.size:
            return np.asarray(points)
        components = np.nan_to_num(points[0]) @ self._axes
        return np.dstack([points, np.broadcast_to(components, (len(points), *components.shape))])

    def fill_in(self, points: Floats, cells: Floats, rows: Ints, column: int) -> None:
        """Bring the `points` of some `cells` up to date, once these gaps have been filled."""
        own = self.own(column)
        views = self._views(cells[rows[:, None], self.owners[own]], own)
        views = (views - self.centres[:, None, own]) / self.units[:, None, own]
        points[:, rows[:, None], own] = views
        points[:, rows, len(self.owners) :] += views[0] @ self._axes[own]

    def own(self, column: int) -> Ints:
        """The coordinates of a column."""
        return np.arange(*self.owners.searchsorted([column, column + 1]))

    def used_for(self, column: int) -> Ints:
        """The coordinates of a column and of its predictors."""
        if not self._axes.size:
            return np.arange(len(self.owners))
        if column not in self._correlates:
            self._find_correlates(column - column % _COLUMNS_AT_ONCE)
        first = len(self.owners) + column % _N_PARTS * (width := self._axes.shape[1] // _N_PARTS)
        return np.sort(np.r_[self.own(column), self._correlates[column], first : first + width])

    def _find_correlates(self, first: int) -> None:
        """For a batch of columns, since one product of matrices is far quicker than many."""
        batch = slice(*self.owners.searchsorted([first, first + _COLUMNS_AT_ONCE]))
        evidences = (self._sample[:, batch].T @ self._sample) ** 2
        evidences /= self._squares[:, batch].T @ self._squares + 1e-30
        for column in np.unique(self.owners[batch]).tolist():
            own = self.own(column)
            evidence = evidences[own - batch.start].max(axis=0)
            evidence[own] = 0.0
            # Chance alone would seldom give any coordinate this much.
            found = np.flatnonzero(evidence > 2 * np.log(len(own) * len(evidence)))
            best = np.argsort(-evidence[found], kind="stable")[:_MOST_CORRELATES]
            self._correlates[column] = found[best]


def _main_axes(sample: Floats, scales: Floats) -> Floats:
    """Those of the scaled sample, by subspace iteration. Its components have variance 1."""
    points = sample * scales
    scores = np.random.default_rng(0).normal(size=(len(points), min(len(points), _N_COMPONENTS)))
    for _ in range(4):
        axes = np.linalg.qr(points.T @ scores)[0]
        scores = points @ axes
    return np.asarray(scales[:, None] * axes / (scores.std(axis=0) + 1e-9))
