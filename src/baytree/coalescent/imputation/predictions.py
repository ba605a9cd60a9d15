"""The posterior of cells that were not observed: a table's gaps, or a tree's ancestors."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.floats import check_level
from baytree._core.result import Result, Saveable
from baytree._core.stored import require, require_array
from baytree.coalescent.columns.domains import Domains
from baytree.coalescent.columns.transform import Transform
from baytree.coalescent.imputation.numeric_laws import NumericLaws
from baytree.data.table import MISSING, Table


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(Saveable):
    """A law for every cell of some rows. An observed cell is certain.

    Attributes
    ----------
    categories
        The values of each categorical column, by name.
    shares
        (rows, categories of all columns in turn). `probabilities` splits them by column.
    """

    laws: NumericLaws
    categories: dict[Hashable, tuple[Hashable, ...]]
    shares: Floats

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        return self.laws.moments()

    @property
    def means(self) -> Floats:
        """(rows, numeric columns), in the data's units. NaN in a column that was never observed."""
        return self._moments[0]

    @property
    def deviations(self) -> Floats:
        """The standard deviations about `means`."""
        return self._moments[1]

    @cached_property
    def values(self) -> Floats:
        """The nearest to `means` that each column can hold: whole, say, and not negative."""
        return self.laws.held(self.means)

    @property
    def errors(self) -> Floats | None:
        """Sorted sizes of standardised errors on held-out cells. None if the laws are Gaussian."""
        return self.laws.errors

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
            codes[:, column] = shares.argmax(axis=1) if shares.size else MISSING
        return codes

    def interval(self, level: float = 0.9) -> tuple[Floats, Floats]:
        """The low and high ends of each numeric cell's central interval."""
        check_level(level)
        return self.laws.quantiles((1 - level) / 2), self.laws.quantiles((1 + level) / 2)

    @classmethod
    def of(cls, table: Table, laws: NumericLaws, shares: dict[int, Floats]) -> "Predictions":
        """With `shares` by two-valued or categorical column. The numeric columns count first."""
        for column, (low, high) in zip(
            laws.transform.two_valued, laws.transform.pairs, strict=True
        ):
            share = shares[column][:, 1].clip(0, 1)
            laws.centres[:, column] = low * (1 - share) + high * share
            laws.spreads[:, column] = (high - low) * np.sqrt(share * (1 - share))
        n_rows, n_numeric = laws.centres.shape
        each = (shares[n_numeric + column] for column in range(len(table.categories)))
        return cls(
            replace(laws, transform=replace(laws.transform, ordered=laws.transform.ordered[:0])),
            dict(zip(table.categorical_names, table.categories, strict=True)),
            np.hstack([np.empty((n_rows, 0)), *each]),
        )

    def given(self, rows: Table) -> "Predictions":
        """Make the observed cells of these rows certain, and bound their censored ones."""
        observed = ~np.isnan(rows.numeric)
        self.laws.centres[observed], self.laws.spreads[observed] = rows.numeric[observed], 0.0
        for shares, codes in zip(self.probabilities.values(), rows.codes.T, strict=True):
            shares[codes != MISSING] = codes[codes != MISSING, None] == np.arange(shares.shape[1])
        return replace(self, laws=replace(self.laws, censored=rows.censored, bounds=rows.bounds))

    @staticmethod
    def average(each: Sequence["Predictions"], weights: Floats) -> "Predictions":
        """The mixture of several laws for the same cells, with its mean and variance."""
        weights = weights / weights.sum()
        # Measured from the first, so that an observed cell stays exactly as it is.
        first, pairs = each[0].laws, [(w, one.laws) for w, one in zip(weights, each, strict=True)]
        centres = first.centres + sum(w * (one.centres - first.centres) for w, one in pairs)
        variances = sum(w * (one.spreads**2 + (one.centres - centres) ** 2) for w, one in pairs)
        laws = replace(first, centres=centres, spreads=np.sqrt(variances))
        shares = sum(weight * one.shares for weight, one in zip(weights, each, strict=True))
        return replace(each[0], laws=laws, shares=np.asarray(shares))

    def __repr__(self) -> str:
        return (
            f"<Predictions for {len(self.means):,} rows: {self.means.shape[1]} numeric and "
            f"{len(self.categories)} categorical columns>"
        )

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"laws": self.laws.state()}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        laws = NumericLaws.from_state(state["laws"])
        n_states = map(len, state["categories"].values())
        require_array(state["shares"], "shares", "f", len(laws.centres), sum(n_states))
        return super()._from_state(state | {"laws": laws})

    @classmethod
    def _from_version_1(cls, state: dict[str, Any]) -> dict[str, Any]:
        means, deviations, errors = map(state.pop, ("means", "deviations", "errors"))
        domains = Domains.unlimited(means.shape[1])
        laws = NumericLaws(means, deviations, Transform(), domains, errors)
        return state | {"laws": laws.state()}


class Cell(NamedTuple):
    """One gap. A numeric one has an interval, and a categorical one has probabilities.

    The value is the most probable category, or the nearest to the mean that the column can hold.
    """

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
        """The kind of table that was given, with each gap's `Cell.value` in it."""
        return self.table.restore(self.predictions.values, self.predictions.codes)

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
        numbers = predictions.values, *predictions.interval(self.level)
        for row, column in zip(*(indices.tolist() for indices in self._gaps), strict=True):
            label, name = table.labels[row], names[column]
            if column < table.numeric.shape[1]:
                value, low, high = (part.item(row, column) for part in numbers)
                yield Cell(row, label, name, value, low, high, None)
            else:
                shares = predictions.probabilities[name][row].tolist()
                law = dict(zip(predictions.categories[name], shares, strict=True))
                yield Cell(row, label, name, max(law, key=law.__getitem__), None, None, law)

    def __repr__(self) -> str:
        return f"<MissingCells: {len(self):,} in {len(self.table):,} rows, at level {self.level:g}>"

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        table, predictions = state["table"], state["predictions"]
        categories = dict(zip(table.categorical_names, table.categories, strict=True))
        agree = predictions.laws.centres.shape == table.numeric.shape
        require(agree and predictions.categories == categories, "predictions are of the table")
        return super()._from_state(state)
