"""The rows of a table as points: a coordinate for each numeric column and for each category."""

from dataclasses import replace

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import kernel
from baytree.coalescent.default.design import Design
from baytree.coalescent.default.graph import nearest
from baytree.coalescent.imputation.gaussian_fill import Gaussian
from baytree.coalescent.model.modelled_table import ModelledTable, state_counts
from baytree.data.table import MISSING

_MANY = 4  # Numbers swamp categories once they have this many times their variance.
_PREDICTING_CATEGORIES = 32  # The most evenly split ones help to fill gaps in numbers.
_WIDEST_GAP = 300  # In units. Beside a wider one, the other columns would be lost to rounding.
_VALUES_PER_GAP, _MOST_GAPS = 25, 8  # More cuts would leave little deviation in any column.


def weighed_columns(modelled: ModelledTable) -> ModelledTable:
    """Without the columns of weight 0, which must not even help to fill gaps."""
    if modelled.weights.all():
        return modelled
    table, (numeric, categorical) = modelled.table, (w > 0 for w in modelled.split_weights())
    kept = replace(
        table,
        numeric=table.numeric[:, modelled.diffusing[numeric]],
        codes=table.codes[:, categorical],
        categories=tuple(table.categories[each] for each in np.flatnonzero(categorical)),
    )
    return replace(
        modelled,
        table=kept,
        weights=modelled.weights[modelled.weights > 0],
        diffusing=np.arange(numeric.sum()),
        centres=modelled.centres[numeric],
        scales=modelled.scales[numeric],
        correlation=modelled.correlation if numeric.any() else None,
        rates=modelled.rates[categorical],
        equilibrium=modelled.equilibrium[np.repeat(categorical, np.diff(modelled.starts))],
    )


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
    numeric_share
        Of the spread, how much is in the numeric columns.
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
        cells = modelled.standardise(table.numeric[sample])
        steps, units = _steps_and_units(np.sort(cells.T.copy()), design.clear_gap)
        if modelled.scale == "columns" and not modelled.brownian_given:
            # A small far group inflates a column's deviation, and so would hide its own gap.
            self._scales[:n_numeric] /= units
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
        spreads = self.sample.var(axis=0)
        self.numeric_share = float(spreads[:n_numeric].sum() / (spreads.sum() or 1.0))

    def of(self, rows: Ints | slice) -> Floats:
        """The points of some rows."""
        modelled = self._modelled
        points, variances = modelled.whiten(modelled.table.numeric[rows])
        codes, n_numeric = modelled.table.codes[rows], points.shape[1]
        indicators = self._indicators(codes)
        if self._gaussian is not None:
            numbers = np.where(np.isinf(variances), np.nan, points)
            cells = np.hstack([numbers, 2 * indicators[:, self._predicting]])
            points = (self._gaussian.fill(cells)[0] - self._gaussian.mean)[:, :n_numeric]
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
    variances = numeric.var(axis=0)
    parity = variances.sum() / (categorical.var(axis=0).sum() or 1.0)
    rise = max(min(parity, design.most_category_weight * variances.mean()) - _MANY, 0.0)
    around = categorical[nearest(numeric, design.reach)[0]].mean(axis=1)
    shared, own = (
        np.bincount(columns, (categorical * each).sum(axis=0)) for each in (around, categorical)
    )
    agreement = np.clip(shared / np.maximum(own, 1e-300), 0, 1)
    return np.asarray(design.category_weight + rise * agreement[columns] ** 2)


@kernel
def _steps_and_units(ranked: Floats, clear_gap: float) -> tuple[Floats, Floats]:
    """Of each sorted standard column: the median step, and the deviation between its clear gaps.

    Both are of its distinct values. The widest few gaps are clear if they dwarf that deviation.
    """
    steps, units = np.zeros(len(ranked)), np.ones(len(ranked))
    for column in range(len(ranked)):
        cells = ranked[column][~np.isnan(ranked[column])]
        values = np.concatenate((cells[:1], cells[1:][cells[1:] > cells[:-1]]))
        gaps = np.sort(values[1:] - values[:-1])
        steps[column] = gaps[(len(gaps) - 1) // 2] if len(gaps) else 0.0
        for gap in gaps[len(gaps) - min(len(values) // _VALUES_PER_GAP, _MOST_GAPS) :]:
            deviation = _deviation_between(values, gap)
            if gap > clear_gap * deviation:
                units[column] = min(max(deviation, gap / _WIDEST_GAP), 1.0)
                break
    return steps, units


@kernel
def _deviation_between(values: Floats, gap: float) -> float:
    """Pooled over the stretches of sorted values that gaps of this width part."""
    scatter = mean = count = 0.0
    for at, value in enumerate(values):
        count = 1.0 if value - values[at - 1] >= gap else count + 1.0
        scatter += (value - mean) ** 2 * (count - 1.0) / count
        mean += (value - mean) / count
    return float(np.sqrt(scatter / len(values)))
