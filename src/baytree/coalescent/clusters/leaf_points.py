"""Some of a tree's rows as points, from left to right, for judging where they thin out.

Three things would look like groups and are not. Copies of a row count once, unless they are a
pile far above the rest. A missing number is drawn at random, since its expected value would pile
rows up. And a category or a rounded number stands for a whole step, over which `along` and
`spread_out` smear it.
"""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.coalescent import linkages
from baytree.coalescent.default.view import main_axes
from baytree.coalescent.dendrogram import Dendrogram
from baytree.coalescent.imputation.gaussian_fill import Gaussian
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.data.table import MISSING

_MOST_ROWS, _MOST_CELLS = 4000, 20_000_000
_FEWEST_OF_A_CLUSTER = 15
_N_AXES = 48
_CATEGORY_STEP = 1.2  # In standard deviations of a numeric column
_PILE, _MANY_VALUES = 0.1, 10  # A share of the rows, and a column's number of values
_COPIES_BY_CHANCE = 3  # A row may stand this many times as often as independent columns would give.
_FAR_MORE = 10  # A pile of one row is a group if it has this many times the copies of the others.


class LeafPoints:
    """Up to some thousands of rows, with a few from each of the cut into `n_clusters`.

    Attributes
    ----------
    places
        Of each row in the tree's `leaf_order`. They rise.
    points
        (rows, axes): their principal components.
    rounding
        The covariance that steps hide.
    """

    def __init__(self, tree: Dendrogram, n_clusters: int) -> None:
        modelled, rng = tree._prepared, np.random.default_rng(0)
        places = _spaced_places(tree, n_clusters)
        self.places = places[without_repeats(modelled, tree.leaf_order[places])]
        numbers, codes = _cells(modelled, tree.leaf_order[self.places])

        numeric, categorical = (np.sqrt(each[each > 0]) for each in modelled.split_weights())
        numbers -= _means(numbers)
        spreads = np.sqrt(_means(numbers**2))
        numbers /= np.where(spreads, spreads, 1)
        units = numeric * (spreads if modelled.scale == "shared" else 1.0)
        self._steps = units * _ties(numbers)[1]
        indicators, self._starts = _indicators(codes)
        self._widths = widths = _CATEGORY_STEP * np.repeat(categorical, np.diff(self._starts))
        cells = np.hstack([units * _filled(numbers, rng), widths * indicators])

        self._axes = main_axes(cells, _N_AXES, rng)
        self.points = cells @ self._axes
        hidden = np.append((self._steps**2).mean(axis=0), widths**2 / 2) / 12
        self.rounding = (self._axes.T * hidden) @ self._axes
        self._stepped = np.flatnonzero(self._steps.any(axis=0))
        self._shifts = rng.random(len(cells)) - 0.5

    def along(self, rows: slice, direction: Floats) -> Floats:
        """Where rows lie in a direction. Each is smeared over the longest of its steps there."""
        numeric, states = np.split(self._axes @ direction, [self._steps.shape[1]])
        steps = self._steps[rows, self._stepped] * np.abs(numeric[self._stepped])
        longest = steps.max(axis=1, initial=0.0)
        if len(states):
            states, firsts = states * self._widths, self._starts[:-1]
            ranges = np.maximum.reduceat(states, firsts) - np.minimum.reduceat(states, firsts)
            longest = np.maximum(longest, ranges.max())
        return np.asarray(self.points[rows] @ direction + longest * self._shifts[rows])

    def spread_out(self) -> Floats:
        """The points, each smeared over all its steps."""
        steps = np.hstack([self._steps, np.tile(self._widths, (len(self.points), 1))])
        steps *= np.random.default_rng(1).normal(0, 0.5, steps.shape)
        return np.asarray(self.points + steps @ self._axes)


def _spaced_places(tree: Dendrogram, n_clusters: int) -> Ints:
    sizes, starts = tree._layout
    roots = linkages.roots(tree.children, n_clusters)
    width = len(tree._prepared.diffusing) + len(tree._prepared.equilibrium)
    counts = np.maximum(
        sizes[roots] * min(_MOST_ROWS, _MOST_CELLS // width) // sizes[-1], _FEWEST_OF_A_CLUSTER
    )
    spaced = [
        start + size * np.arange(count) // count
        for start, size, count in zip(
            starts[roots], sizes[roots], np.minimum(counts, sizes[roots]), strict=True
        )
    ]
    return np.sort(np.concatenate(spaced))


def _cells(modelled: ModelledTable, rows: Ints) -> tuple[Floats, Ints]:
    """Of the columns that have weight."""
    numeric, categorical = modelled.split_weights()
    numbers = modelled.standardise(modelled.table.numeric[rows])
    return numbers[:, numeric > 0], modelled.table.codes[rows][:, categorical > 0]


def _means(cells: Floats) -> Floats:
    return np.asarray(np.nansum(cells, axis=0) / np.maximum((cells == cells).sum(axis=0), 1))


def _ties(cells: Floats) -> tuple[Ints, Floats]:
    """For each cell, how many in its column are equal to it, and if any other is, its step.

    That is the further of the next values above and below, but at most twice the nearer. A pile
    among many values, as of zeros, is like a category, and reaches to the middle of the rest.
    """
    counts, steps = np.ones(cells.shape, np.int64), np.zeros(cells.shape)
    for column in np.flatnonzero((np.diff(np.sort(cells, axis=0), axis=0) == 0).any(axis=0)):
        seen = ~np.isnan(cells[:, column])
        values, at, tallies = np.unique(
            cells[seen, column], return_inverse=True, return_counts=True
        )
        gaps = np.pad(np.diff(values), 1, "edge") if len(values) > 1 else np.zeros(2)
        nearer, further = np.sort([gaps[:-1], gaps[1:]], axis=0)
        widths, top = np.minimum(further, 2 * nearer) * (tallies > 1), tallies.argmax()
        if tallies[top] > _PILE * len(at) and len(values) > _MANY_VALUES:
            widths[top] = max(widths[top], 2 * np.median(abs(values[at[at != top]] - values[top])))
        counts[seen, column], steps[seen, column] = tallies[at], widths[at]
    return counts, steps


def without_repeats(modelled: ModelledTable, rows: Ints) -> Ints:
    """Which of these rows to keep: of any copies, as many as chance would make, or a whole pile."""
    n_rows, (numbers, codes) = len(rows), _cells(modelled, rows)
    gaps = np.hstack([np.isnan(numbers), codes == MISSING])
    cells = np.where(gaps, np.pi, np.hstack([numbers, codes]))
    keys = (cells * np.random.default_rng(0).random(cells.shape[1])).sum(axis=1)
    order = np.argsort(keys, kind="stable")
    _, starts, copies = np.unique(keys[order], return_index=True, return_counts=True)
    firsts = order[starts]
    if len(firsts) == n_rows:
        return np.arange(n_rows)
    expected = n_rows * np.exp(np.log(_ties(cells)[0][firsts] / n_rows).sum(axis=1))
    natural = np.minimum(copies // copies.min(), (_COPIES_BY_CHANCE * expected).astype(int))
    usual = copies[copies <= _PILE * n_rows].max(initial=0)
    is_pile = copies > max(_FAR_MORE * usual, _PILE * n_rows, _COPIES_BY_CHANCE)
    is_pile &= 2 * gaps[firsts].sum(axis=1) < gaps.shape[1]  # Blank rows are not known to be alike.
    allowed = np.where(is_pile, copies, np.maximum(natural, 1))
    return np.sort(order[np.arange(n_rows) < np.repeat(starts + allowed, copies)])


def _filled(numbers: Floats, rng: np.random.Generator) -> Floats:
    if not np.isnan(numbers).any():
        return numbers
    means, variances = Gaussian(numbers).fill(numbers)
    return np.asarray(means + np.sqrt(variances) * rng.normal(size=means.shape))


def _indicators(codes: Ints) -> tuple[Floats, Ints]:
    """Centred, and so zero in a gap, and where each column's begin."""
    sizes = codes.max(axis=0, initial=0) + 1
    starts, columns = np.cumsum(np.append(0, sizes)), np.repeat(np.arange(len(sizes)), sizes)
    cells = codes[:, columns]
    found = np.where(cells == MISSING, np.nan, cells == np.arange(len(columns)) - starts[columns])
    return np.nan_to_num(found - _means(found)), starts
