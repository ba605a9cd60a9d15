"""A table together with every parameter of its model: all that a likelihood needs but the tree."""

from collections.abc import Hashable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.stored import require, require_array
from baytree._core.text import counted
from baytree.coalescent.columns.domains import likely_codes
from baytree.coalescent.columns.transform import Transform
from baytree.coalescent.model.alignments import is_alignment
from baytree.coalescent.model.messages import Messages, Process, blank_messages, write_leaves
from baytree.coalescent.model.processes import Brownian, Mutation
from baytree.data.columns import listed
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

    given: Table  # As it was read
    transform: Transform
    table: Table  # As the model sees it. Every field below is about this one.
    log_slopes: Floats  # Of the transform, summed over each of its curved columns
    weights: Floats  # The power on the likelihood of each of `n_columns`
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
        """What a saved result holds."""
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        del state["table"], state["log_slopes"]
        return state | {"transform": self.transform.state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "ModelledTable":
        """The checked inverse of `state`."""
        given = state["given"]
        transform = Transform.from_state(
            state["transform"], given.numeric.shape[1], given.codes.shape[1]
        )
        table, log_slopes = transform.apply(given)
        found = replace(cls(**state, table=table, log_slopes=log_slopes), transform=transform)
        found._check()
        return found

    @staticmethod
    def from_version_1(state: dict[str, Any]) -> dict[str, Any]:
        """Today's state, from one of a time when columns had no transform or weight."""
        state["given"] = state.pop("table")
        weights = np.ones(len(state["diffusing"]) + len(state["rates"]))
        return state | {"transform": Transform().state(), "weights": weights}

    def _check(self) -> None:
        n_diffusing, last, tiny = len(self.diffusing), self.table.numeric.shape[1] - 1, 5e-324
        require_array(self.diffusing, "diffusing", "i", None, low=0, high=last)
        require((np.diff(self.diffusing) > 0).all(), "lists of columns rise")
        require_array(self.centres, "centres", "f", n_diffusing, low=-np.inf)
        require_array(self.scales, "scales", "f", n_diffusing, low=tiny)
        require_array(self.rates, "rates", "f", len(self.table.categories), low=tiny)
        require_array(self.equilibrium, "equilibrium", "f", self.starts[-1], low=0, high=1)
        require_array(self.weights, "weights", "f", self.n_columns, low=0)
        require(self.numeric_noise >= 0 and self.categorical_noise >= 0, "noise is at least 0")
        if self.correlation is not None:
            require_array(self.correlation, "correlation", "f", n_diffusing, n_diffusing)
            require(self.factor is not None, "the correlation is positive definite")

    @property
    def names(self) -> list[Hashable]:
        """Of the `n_columns`."""
        numeric = self.table.numeric_names
        return [*(numeric[column] for column in self.diffusing), *self.table.categorical_names]

    def notes(self) -> tuple[str, ...]:
        """What a person should know of how the columns were treated."""
        given, transform, notes = self.given, self.transform, []
        if len(columns := transform.fences.columns):
            count = int(transform.fences.outside(transform.curved(given)[0]).sum())
            names = listed([given.numeric_names[column] for column in columns])
            notes.append(
                f"{counted(count, 'wild cell')}, in {names}, {'was' if count == 1 else 'were'} "
                "drawn in towards the rest"
            )
        if not self.brownian_given and (codes := likely_codes(given)):
            notes.append(
                f"the small whole numbers in {listed(codes)} are taken as amounts; if they are "
                "codes for categories, declare them categorical"
            )
        return tuple(notes)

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
    def is_alignment(self) -> bool:
        """Whether the columns are sites of DNA or RNA, which share one law and one rate."""
        return is_alignment(self.table)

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
        """What turns a sum of log Z into a log likelihood of the data as given."""
        n_contrasts = np.isfinite(self.table.numeric).sum(axis=0)[self.diffusing] - 1
        numeric, categorical = self.split_weights()
        counts = state_counts(self.table) * np.repeat(categorical, np.diff(self.starts))
        seen = counts > 0
        units = (numeric * n_contrasts) @ self.log_units - self.log_jacobian(self.log_slopes)
        return float(counts[seen] @ np.log(self.equilibrium[seen]) - units)

    def log_jacobian(self, log_slopes: Floats, powers: Floats | None = None) -> Floats:
        """What the transform adds to a log density, from its (..., curved columns) log slopes.

        `powers` stand in for the weights of the diffusing columns.
        """
        weights = np.zeros(self.table.numeric.shape[1])
        weights[self.diffusing] = self.split_weights()[0] if powers is None else powers
        kept = self.transform.numeric_kept(self.given)
        return log_slopes @ weights[kept.searchsorted(self.transform.curved_columns)]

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
            transform=Transform(),
            log_slopes=np.empty(0),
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
        numeric, categorical = self.split_weights(weights)
        table = self.table
        return table.numeric[:, self.diffusing[numeric > 0]], table.codes[:, categorical > 0]

    def leaves(
        self,
        weights: Floats | None = None,
        *,
        n_nodes: int | None = None,
        all_columns: bool = False,
    ) -> tuple[Process, Messages]:
        """The process, and messages with the leaves filled in.

        `weights` multiply the columns' own, and those left with none go, unless `all_columns`.
        There is room for `n_nodes`, by default those of one tree.
        """
        table, n_rows = self.table, self.n_rows
        numeric, categorical = self.split_weights(weights)
        means, variances = self.whiten(table.numeric)
        used, kept = (numeric > 0) | all_columns, (categorical > 0) | all_columns
        if not used.all():
            means, shared = means[:, used], variances.shape[1] == 1
            variances = variances[:, : int(used.any())] if shared else variances[:, used]
        sizes = np.diff(self.starts)
        process = Process(
            numeric[used],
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

    def split_weights(self, factors: Floats | None = None) -> tuple[Floats, Floats]:
        """The weights, times any factors, of the diffusing columns and of the categorical ones."""
        weights = self.weights * (1.0 if factors is None else factors)
        return weights[: len(self.diffusing)], weights[len(self.diffusing) :]

    def brownian(self) -> Brownian | None:
        """The model of the given numeric columns. One that is left out of it has variance 1."""
        n_numeric, transform = self.given.numeric.shape[1], self.transform
        if not n_numeric:
            return None
        kept, variances = transform.numeric_kept(self.given), np.ones(n_numeric)
        variances[transform.two_valued] = np.nanvar(self.given.numeric[:, transform.two_valued], 0)
        count = self.diffusing.searchsorted(len(kept))
        columns, scales = kept[self.diffusing[:count]], self.scales[:count]
        variances[columns] = scales**2
        if self.correlation is None:
            return Brownian(variances, self.numeric_noise)
        covariance = np.diag(variances)
        block = self.correlation[:count, :count] * np.outer(scales, scales)
        covariance[np.ix_(columns, columns)] = block
        return Brownian(covariance, self.numeric_noise)

    def mutation(self) -> Mutation | None:
        """The model of the given categorical columns. An ordered one has the defaults."""
        given, kept = self.given, self.transform.categorical_kept(self.given)
        if not given.categories:
            return None
        rates, shares = np.ones(len(given.categories)), np.split(self.equilibrium, self.starts[1:])
        rates[kept], laws = self.rates[: len(kept)], dict(zip(kept.tolist(), shares, strict=False))
        for column in self.transform.ordered.tolist():
            codes = given.codes[:, column]
            counts = 1 + np.bincount(codes[codes >= 0], minlength=len(given.categories[column]))
            laws[column] = counts / counts.sum()
        equilibrium = [
            dict(zip(names, laws[column].tolist(), strict=True))
            for column, names in enumerate(given.categories)
        ]
        return Mutation(rates, equilibrium, self.categorical_noise)
