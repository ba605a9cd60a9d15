"""A table together with every parameter of its model: all that a likelihood needs but the tree."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.coalescent.model.messages import Messages, Process, blank_messages, write_leaves
from baytree.coalescent.model.processes import Brownian, Mutation
from baytree.data.table import MISSING, Table


def state_counts(table: Table) -> Ints:
    """How often each category of each column occurs, column after column."""
    starts = np.cumsum([0, *map(len, table.categories)])
    return np.bincount((table.codes + starts[:-1])[table.codes != MISSING], minlength=starts[-1])


def smallest_steps(numeric: Floats) -> Floats:
    """The least difference between two values of each column, or infinity if it has none."""
    steps = np.diff(np.sort(numeric, axis=0), axis=0)
    return np.asarray(np.min(steps, axis=0, where=steps > 0, initial=np.inf))


@dataclass(frozen=True, eq=False)
class ModelledTable:
    """Data and parameters. Vary the parameters with `dataclasses.replace`."""

    table: Table
    diffusing: Ints  # The numeric columns in the model; the next three are for those alone.
    centres: Floats
    scales: Floats  # Roots of the diagonal of the Brownian covariance
    correlation: Floats | None
    numeric_noise: float
    rates: Floats
    equilibrium: Floats  # Of each categorical column in turn
    categorical_noise: float
    scale: str
    brownian_given: bool  # A given half of the model is never learned.
    mutation_given: bool

    def state(self) -> dict[str, Any]:
        """What a saved result holds, and what `ModelledTable(**state)` takes."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def n_rows(self) -> int:
        return len(self.table.numeric)

    @property
    def n_columns(self) -> int:
        """Columns in the model: the diffusing ones, and then the categorical ones."""
        return len(self.diffusing) + len(self.rates)

    @property
    def is_given(self) -> bool:
        """Whether the user fixed every parameter."""
        return (self.brownian_given or not len(self.diffusing)) and (
            self.mutation_given or not len(self.rates)
        )

    @property
    def given(self) -> Table:
        """The data, as they were read."""
        return self.table

    @property
    def weights(self) -> Floats:
        """The power on the likelihood of each of `n_columns`."""
        return np.ones(self.n_columns)

    @cached_property
    def starts(self) -> Ints:
        """Where each categorical column's states begin in `equilibrium`, and then its length."""
        return np.cumsum([0, *map(len, self.table.categories)])

    @cached_property
    def factor(self) -> Floats | None:
        """The Cholesky factor of the correlation."""
        return None if self.correlation is None else np.linalg.cholesky(self.correlation)

    @property
    def log_units(self) -> Floats:
        """The log of what one whitened unit is worth, in each diffusing column."""
        return np.log(self.scales if self.factor is None else self.scales * np.diag(self.factor))

    @cached_property
    def log_constant(self) -> float:
        """What turns a sum of log Z into a log likelihood, in the data's units."""
        n_contrasts = np.isfinite(self.table.numeric).sum(axis=0)[self.diffusing] - 1
        counts = state_counts(self.table)
        seen = counts > 0
        return float(counts[seen] @ np.log(self.equilibrium[seen]) - n_contrasts @ self.log_units)

    def standardise(self, numeric: Floats) -> Floats:
        """The diffusing columns of some rows, each in units of its own scale."""
        return np.ascontiguousarray((numeric[:, self.diffusing] - self.centres) / self.scales)

    def without_units(self) -> "ModelledTable":
        """This table, standardised to the same bits in any units, unless its model was given.

        Rounded data are full of ties, which a greedy method would otherwise settle by the last
        bits of each unit's arithmetic. Cells move by about 1e-8 of their column's finest step.
        """
        if self.brownian_given or not len(self.diffusing):
            return self
        cells = self.standardise(self.table.numeric)
        steps = np.clip(smallest_steps(cells[:: 1 + len(cells) // 64]), 1e-200, 1.0)
        grid = np.exp2(np.rint(np.log2(steps)) - 26)
        return replace(
            self,
            table=replace(self.table, numeric=np.rint(cells / grid) * grid),
            diffusing=np.arange(len(grid)),
            centres=np.zeros(len(grid)),
            scales=np.ones(len(grid)),
        )

    def whiten(self, numeric: Floats) -> tuple[Floats, Floats]:
        """The means and variances of these rows' messages."""
        means = self.standardise(numeric)
        missing = np.isnan(means)
        if not missing.any():
            if self.factor is not None:
                means = np.linalg.solve(self.factor, means.T).T
            return means, np.full((len(means), min(1, means.shape[1])), self.numeric_noise)
        variances = np.zeros_like(means)
        if self.factor is not None:
            # Each column is regressed on those before it. Where one of them is missing, its share
            # becomes independent noise: this is the approximation.
            for column, (weights, own) in enumerate(
                zip(self.factor, np.diag(self.factor), strict=True)
            ):
                explained = means[:, :column] @ weights[:column]
                unknown = variances[:, :column] @ weights[:column] ** 2
                gap = missing[:, column]
                means[:, column] = np.where(gap, 0.0, (means[:, column] - explained) / own)
                variances[:, column] = np.where(gap, 1.0, unknown / own**2)
        means[missing], variances[missing] = 0.0, np.inf
        return means, variances + self.numeric_noise

    def indicators(self, codes: Ints) -> Floats:
        """(rows, states): 1 at each cell's category, unless the model rules it out."""
        rows, columns = np.nonzero(codes != MISSING)
        found = np.zeros((len(codes), len(self.equilibrium)))
        found[rows, self.starts[columns] + codes[rows, columns]] = 1.0
        return found * (self.equilibrium > 0)

    def cells(self, weights: Floats | None = None) -> tuple[Floats, Ints]:
        """The numeric and categorical cells of the columns that have any weight."""
        numeric, categorical = self._split(weights)
        return self.table.numeric[:, self.diffusing[numeric > 0]], self.table.codes[
            :, categorical > 0
        ]

    def leaves(
        self,
        weights: Floats | None = None,
        *,
        n_nodes: int | None = None,
        rows: Table | None = None,
    ) -> tuple[Process, Messages]:
        """The process, and messages with the leaves filled in.

        `weights` has one power for each of `n_columns`; columns with none are left out. There is
        room for `n_nodes`, by default those of one tree. `rows` stand in for the table's own.
        """
        table = self.table if rows is None else rows
        n_rows = len(table.numeric)
        numeric, categorical = self._split(weights)
        means, variances = self.whiten(table.numeric)
        if not numeric.all():
            means = means[:, numeric > 0]
            shared = variances.shape[1] == 1
            variances = variances[:, : int(numeric.any())] if shared else variances[:, numeric > 0]
        kept, sizes = categorical > 0, np.diff(self.starts)
        process = Process(
            numeric[numeric > 0],
            categorical[kept],
            self.rates[kept],
            np.cumsum(np.append(0, sizes[kept])),
            self.equilibrium[np.repeat(kept, sizes)],
        )
        messages = blank_messages(
            n_nodes or 2 * n_rows - 1, means.shape[1], variances.shape[1], len(process.equilibrium)
        )
        messages.means[:n_rows], messages.variances[:n_rows] = means, variances
        if len(process.equilibrium):
            codes = np.ascontiguousarray(table.codes[:, kept])
            write_leaves(process, codes, self.categorical_noise, messages.excess)
        return process, messages

    def _split(self, weights: Floats | None) -> tuple[Floats, Floats]:
        weights = np.ones(self.n_columns) if weights is None else np.asarray(weights, np.float64)
        return weights[: len(self.diffusing)], weights[len(self.diffusing) :]

    def brownian(self) -> Brownian | None:
        """The numeric half of the model. A column left out of it has variance 1."""
        n_numeric = self.table.numeric.shape[1]
        if not n_numeric:
            return None
        if self.correlation is None:
            covariance: Floats = np.ones(n_numeric)
            covariance[self.diffusing] = self.scales**2
        else:
            covariance = np.eye(n_numeric)
            block = np.ix_(self.diffusing, self.diffusing)
            covariance[block] = self.correlation * np.outer(self.scales, self.scales)
        return Brownian(covariance, self.numeric_noise)

    def mutation(self) -> Mutation | None:
        """The categorical half of the model."""
        if not len(self.rates):
            return None
        each = zip(
            self.table.categories, np.split(self.equilibrium, self.starts[1:-1]), strict=True
        )
        equilibrium = [dict(zip(names, shares.tolist(), strict=True)) for names, shares in each]
        return Mutation(self.rates, equilibrium, self.categorical_noise)
