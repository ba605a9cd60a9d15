"""The rows of a table as points: a coordinate for each numeric column and for each category."""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.coalescent.default.design import Design
from baytree.coalescent.default.graph import nearest
from baytree.coalescent.imputation.gaussian_fill import Gaussian
from baytree.coalescent.model.modelled_table import ModelledTable, state_counts
from baytree.data.table import MISSING

_MANY = 4  # Numbers swamp categories once they have this many times their variance.
_PREDICTING_CATEGORIES = 32  # The most evenly split ones help to fill gaps in numbers.
_FEWEST_VALUES = 30  # Distinct ones, for a column to have a bulk


class Points:
    """Centred and weighted coordinates, with each gap at its expected value.

    That is by a regression on the row's other cells, or for a category by rows like its own.

    Attributes
    ----------
    sample
        The points of the rows that the rest is learned from.
    rounding
        Variance that each coordinate keeps, even among rows that agree on it. Without it, a column
        of few values would seem to split the rows perfectly.
    """

    def __init__(self, modelled: ModelledTable, sample: Ints, design: Design) -> None:
        table, n_numeric = modelled.table, len(modelled.diffusing)
        self._modelled, self._gaussian = modelled, None
        self._n_donors = design.n_donors
        self._donors: Floats = np.empty((0, 0))
        self._columns = np.repeat(np.arange(len(modelled.rates)), np.diff(modelled.starts))
        n_seen = np.maximum((table.codes != MISSING).sum(axis=0), 1)
        self._frequencies = state_counts(table) / n_seen[self._columns]
        if np.isnan(table.numeric).any():
            means, variances = modelled.whiten(table.numeric[sample])
            spreads = self._frequencies * (1 - self._frequencies)
            self._predicting = np.argsort(-spreads, kind="stable")[:_PREDICTING_CATEGORIES]
            known = self._indicators(table.codes[sample])[:, self._predicting]
            numbers = np.where(np.isinf(variances), np.nan, means)
            self._gaussian = Gaussian(np.hstack([numbers, 2 * known]))  # Even splits: variance 1

        weights = modelled.weights / modelled.weights.mean()
        self._scales: Floats = np.sqrt(
            np.append(weights[:n_numeric], (weights[n_numeric:] * modelled.rates)[self._columns])
        )
        steps, bulks = _steps_and_bulks(modelled.standardise(table.numeric[sample]))
        if modelled.scale == "columns" and not modelled.brownian_given:
            # A small far group inflates a column's deviation, and so would hide its own gap.
            self._scales[:n_numeric] *= np.maximum(design.narrowest_bulk / bulks, 1)
        self.sample = self.of(sample)
        steps = np.append(steps, np.ones(len(self._columns))) * self._scales
        self.rounding = np.minimum(design.rounding * steps**2, 2 * self.sample.var(axis=0))

        # Rounding does not rise with these, or whitening would take the rise away again.
        numeric, categorical = np.hsplit(self.sample, [n_numeric])
        if numeric.any() and categorical.any() and not modelled.is_given:
            weights = _category_weights(numeric, categorical, self._columns, design)
            self._scales[n_numeric:] *= np.sqrt(weights)
            self.rounding[n_numeric:] *= design.category_weight
            self.sample = self.of(sample)
        if design.n_donors and (table.codes == MISSING).any():
            self._donors = self.sample
            self.sample = self.of(sample)

    def of(self, rows: Ints | slice) -> Floats:
        """The points of some rows."""
        modelled = self._modelled
        points, variances = modelled.whiten(modelled.table.numeric[rows])
        codes, n_numeric = modelled.table.codes[rows], points.shape[1]
        indicators = self._indicators(codes)
        if self._gaussian is not None:
            numbers = np.where(np.isinf(variances), np.nan, points)
            cells = np.hstack([numbers, 2 * indicators[:, self._predicting]]) - self._gaussian.mean
            missing, cells = np.isnan(cells), np.nan_to_num(cells)
            points = (cells + self._gaussian.regress(missing, cells[None])[0][0])[:, :n_numeric]
        if not len(self._columns):
            return np.asarray(points * self._scales)
        points = np.hstack([points, indicators]) * self._scales
        if len(self._donors):
            gaps = (codes == MISSING)[:, self._columns]
            gappy = np.flatnonzero(gaps.any(axis=1))
            guesses = self._shares_of_donors(points[gappy]) @ self._donors[:, n_numeric:]
            points[gappy, n_numeric:] += gaps[gappy] * guesses
        return np.asarray(points)

    def _indicators(self, codes: Ints) -> Floats:
        """Centred, and so zero in a gap."""
        gaps = (codes == MISSING)[:, self._columns]
        return np.where(gaps, 0.0, self._modelled.indicators(codes) - self._frequencies)

    def _shares_of_donors(self, points: Floats) -> Floats:
        """(points, donors): shares among the few donors at the least angle from each point."""
        lengths = np.linalg.norm(self._donors, axis=1) + 1e-300
        likeness = points @ self._donors.T / lengths
        rank = -min(self._n_donors, len(lengths))
        chosen = (likeness >= np.partition(likeness, rank)[:, rank, None]) & (likeness > 0)
        return np.asarray(chosen / np.maximum(chosen.sum(axis=1, keepdims=True), 1))


def _category_weights(
    numeric: Floats, categorical: Floats, columns: Ints, design: Design
) -> Floats:
    """Raise a few categories towards the weight of many numbers, as far as the numbers agree.

    A column's agreement is its correlation between rows that are neighbours by the numbers alone.
    """
    parity = numeric.var(axis=0).sum() / (categorical.var(axis=0).sum() or 1.0)
    rise = max(min(parity, design.most_category_weight) - _MANY, 0.0)
    around = categorical[nearest(numeric, design.reach)[0]].mean(axis=1)
    shared, own = (
        np.bincount(columns, (categorical * each).sum(axis=0)) for each in (around, categorical)
    )
    agreement = np.clip(shared / np.maximum(own, 1e-300), 0, 1)
    return np.asarray(design.category_weight + rise * agreement[columns] ** 2)


def _steps_and_bulks(cells: Floats) -> tuple[Floats, Floats]:
    """Of each column's distinct values: the median gap, and the deviation that deciles imply."""
    values, columns = np.sort(cells, axis=0), np.arange(cells.shape[1])
    gaps = np.diff(values, axis=0, prepend=-np.inf)
    counts = (gaps > 0).sum(axis=0)
    values, gaps = (np.sort(np.where(gaps > 0, each, np.inf), axis=0) for each in (values, gaps))
    steps = np.where(counts > 1, gaps[(counts - 1) // 2, columns], 0.0)
    bulks, many = np.ones(len(columns)), columns[counts >= _FEWEST_VALUES]
    tails = counts[many] // 10
    bulks[many] = (values[counts[many] - 1 - tails, many] - values[tails, many]) / 2.56
    return steps, bulks
