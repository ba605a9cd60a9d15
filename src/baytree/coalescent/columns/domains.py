"""The values that a numeric column can hold, as far as its own cells show."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree.coalescent.columns.choosing import MOST_LEVELS, count_distinct, ranked_sample
from baytree.data.table import Table

_FEWEST_CELLS = 10  # Fewer may be whole, or repeat, by chance.
_CELLS_PER_LEVEL = 4
_PILE = 0.05  # An end of a column's range is a limit if it has this share of the cells.


class Domains(NamedTuple):
    """One entry for each numeric column."""

    lows: Floats
    highs: Floats
    whole: Bools
    levels: Floats  # (columns, `MOST_LEVELS`): every value of a column that has few, and then NaN

    @classmethod
    def unlimited(cls, n_columns: int) -> "Domains":
        """Columns that can hold any number."""
        ends, levels = np.full(n_columns, np.inf), np.full((n_columns, MOST_LEVELS), np.nan)
        return cls(-ends, ends, np.zeros(n_columns, np.bool_), levels)

    @classmethod
    def of(cls, numeric: Floats, integers: Bools) -> "Domains":
        """From cells that are not wild, and from which columns are of an integer type."""
        found = cls.unlimited(numeric.shape[1])
        for column, cells in enumerate(numeric.T):
            values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
            if not len(values):
                continue
            is_long = counts.sum() >= _FEWEST_CELLS
            found.whole[column] = (is_long or integers[column]) and (values % 1 == 0).all()
            if is_long and len(values) <= min(MOST_LEVELS, counts.sum() / _CELLS_PER_LEVEL):
                found.levels[column, : len(values)] = values
                found.lows[column], found.highs[column] = values[0], values[-1]
            else:
                found.lows[column] = _least(values, counts)
                found.highs[column] = -_least(-values[::-1], counts[::-1])
        return found

    def nearest(self, values: Floats) -> Floats:
        """The nearest that each of (rows, columns) values can be."""
        values = np.clip(np.where(self.whole, np.rint(values), values), self.lows, self.highs)
        for column in np.flatnonzero(~np.isnan(self.levels[:, 0])):
            levels = self.levels[column][~np.isnan(self.levels[column])]
            middles = levels[:-1] / 2 + levels[1:] / 2
            values[:, column] = levels[middles.searchsorted(values[:, column])]
        return values + 0.0  # Never -0.0


def _least(values: Floats, counts: Ints) -> float:
    """The lower limit of a column with these sorted, distinct values."""
    if counts[0] >= max(_PILE * counts.sum(), _CELLS_PER_LEVEL, counts[1:2].sum()):
        return float(values[0])
    if values[0] > 0:  # One step above zero, so that logarithms and ratios still work
        return float(np.diff(values, prepend=0.0).min())
    if values[0] == 0:
        return 0.0
    # Shares and correlations stop at 1, and percentages at 100.
    if values[0] >= -1 and values[-1] <= 1 and counts.sum() >= _FEWEST_CELLS:
        return -1.0
    return -100.0 if values[0] >= -100 and values[-1] <= 0 else -np.inf


def likely_codes(table: Table) -> list[Hashable]:
    """The numeric columns that count 0, 1, 2, ... or 1, 2, 3, ..., as codes for categories do."""
    ranked = ranked_sample(table.numeric)
    seen, n_values = ~np.isnan(ranked), count_distinct(ranked)
    is_small = (ranked >= 0) & (ranked <= MOST_LEVELS) & (ranked == np.rint(ranked))
    repeats = seen.sum(axis=1) >= np.maximum(_CELLS_PER_LEVEL * n_values, _FEWEST_CELLS)
    found = (is_small == seen).all(axis=1) & (n_values > 2) & (ranked[:, 0] <= 1) & repeats
    return [table.numeric_names[column] for column in np.flatnonzero(found)]
