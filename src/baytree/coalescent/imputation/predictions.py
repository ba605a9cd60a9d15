"""The posterior of cells that were not observed: a table's gaps, or a tree's ancestors."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.floats import check_level
from baytree._core.result import Result, Saveable
from baytree.data.table import MISSING, Table


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(Saveable):
    """A law for every cell of some rows. An observed cell is certain.

    Attributes
    ----------
    means, deviations
        (rows, numeric columns), in the data's units. NaN in a column that was never observed.
    categories
        The values of each categorical column, by name.
    shares
        (rows, categories of all columns in turn). `probabilities` splits them by column.
    errors
        Sorted sizes of errors on held-out cells, in deviations. None if the laws are Gaussian.
    """

    means: Floats
    deviations: Floats
    categories: dict[Hashable, tuple[Hashable, ...]]
    shares: Floats
    errors: Floats | None = None

    @cached_property
    def probabilities(self) -> dict[Hashable, Floats]:
        """For each categorical column, a (rows, categories) array."""
        stops = np.cumsum([len(names) for names in self.categories.values()], dtype=np.int64)
        return dict(zip(self.categories, np.split(self.shares, stops, axis=1), strict=False))

    @cached_property
    def codes(self) -> Ints:
        """(rows, categorical columns): the index of each cell's most probable category."""
        codes = np.full((len(self.shares), len(self.categories)), MISSING, np.int32)
        for column, shares in enumerate(self.probabilities.values()):
            if shares.size:
                codes[:, column] = shares.argmax(axis=1)
        return codes

    def interval(self, level: float = 0.9) -> tuple[Floats, Floats]:
        """The low and high ends of each numeric cell's central interval."""
        check_level(level)
        reach = NormalDist().inv_cdf((1 + level) / 2)
        if self.errors is not None:
            reach = float(np.quantile(self.errors, level))
        return self.means - reach * self.deviations, self.means + reach * self.deviations

    @staticmethod
    def average(each: Sequence["Predictions"], weights: Floats) -> "Predictions":
        """The mixture of several laws for the same cells, with its mean and variance."""
        pairs = list(zip(weights / weights.sum(), each, strict=True))
        # Measured from the first, so that an observed cell stays exactly as it is.
        first = each[0].means
        means = first + sum(weight * (one.means - first) for weight, one in pairs)
        variances = sum(w * (one.deviations**2 + (one.means - means) ** 2) for w, one in pairs)
        errors = [one.errors for one in each if one.errors is not None]
        return replace(
            each[0],
            means=means,
            deviations=np.sqrt(variances),
            shares=np.asarray(sum(weight * one.shares for weight, one in pairs)),
            errors=np.sort(np.concatenate(errors)) if errors else None,
        )

    def __repr__(self) -> str:
        return (
            f"<Predictions for {len(self.means):,} rows: {self.means.shape[1]} numeric and "
            f"{len(self.categories)} categorical columns>"
        )


class Cell(NamedTuple):
    """One gap. A numeric one has an interval, and a categorical one has probabilities."""

    row: int
    label: Hashable
    column: Hashable
    value: Hashable
    low: float | None
    high: float | None
    probabilities: dict[Hashable, float] | None


@dataclass(frozen=True, eq=False, repr=False)
class MissingCells(Result):
    """The gaps of a table and their posteriors. Iterating gives a `Cell` for each, row by row.

    A column with no observed cell cannot be filled, and is left out.

    Attributes
    ----------
    predictions
        The same as arrays, over all cells.
    level
        The probability of each interval.
    """

    table: Table
    predictions: Predictions
    level: float = 0.9

    @property
    def filled(self) -> Any:
        """The kind of table that was given, with means and most probable categories in its gaps."""
        return self.table.restore(self.predictions.means, self.predictions.codes)

    @cached_property
    def _gaps(self) -> tuple[Ints, Ints]:
        """Rows, and columns counted with the numeric ones first, in the table's own order."""
        table, predictions = self.table, self.predictions
        numeric = np.isnan(table.numeric) & ~np.isnan(predictions.means)
        categorical = (table.codes == MISSING) & (predictions.codes != MISSING)
        categorical.flat[table.unseen] = False
        place = {name: index for index, name in enumerate(table.columns)}
        order = np.argsort([place[name] for name in table.numeric_names + table.categorical_names])
        rows, columns = np.nonzero(np.hstack([numeric, categorical])[:, order])
        return rows, order[columns]

    def __len__(self) -> int:
        return len(self._gaps[0])

    def __iter__(self) -> Iterator[Cell]:
        table, predictions = self.table, self.predictions
        names = table.numeric_names + table.categorical_names
        lows, highs = predictions.interval(self.level)
        for row, column in zip(*(indices.tolist() for indices in self._gaps), strict=True):
            name, where = names[column], (row, column)
            if column < lows.shape[1]:
                mean, low, high = (float(part[where]) for part in (predictions.means, lows, highs))
                yield Cell(row, table.labels[row], name, mean, low, high, None)
            else:
                shares = predictions.probabilities[name][row]
                categories = predictions.categories[name]
                law = dict(zip(categories, shares.tolist(), strict=True))
                yield Cell(
                    row, table.labels[row], name, categories[shares.argmax()], None, None, law
                )

    def __repr__(self) -> str:
        return f"<MissingCells: {len(self):,} in {len(self.table):,} rows, at level {self.level:g}>"
