"""From what the user gave to a checked `ModelledTable`."""

import dataclasses
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError, one_of
from baytree._core.jit import kernel
from baytree.coalescent.columns.choosing import choose
from baytree.coalescent.columns.transform import Transform
from baytree.coalescent.columns.weights import Weights, weights_by_name
from baytree.coalescent.greedy.duplicates import join_duplicates
from baytree.coalescent.limits import check_cells
from baytree.coalescent.model import alignments, processes
from baytree.coalescent.model.modelled_table import ModelledTable, state_counts
from baytree.coalescent.model.processes import Brownian, Model, Mutation
from baytree.data.columns import listed
from baytree.data.frames import as_table
from baytree.data.table import MISSING, Table

# Squared distances between whitened rows must fit in a float32.
_FARTHEST = 1e15


def default_noise(n_rows: int) -> float:
    """Enough to allow identical rows: 0.5% of the prior's mean branch above a leaf."""
    return 0.01 / n_rows


def prepare(
    data: Any,
    *,
    model: Model = None,
    transform: str | None = None,
    weights: Weights = None,
    scale: str = "columns",
    categorical: Any = None,
    label: Any = None,
    ignore: Any = None,
) -> ModelledTable:
    """Read the data, and complete the model with defaults. The options are those of `fit`."""
    one_of("scale", scale, ["columns", "shared"])
    if not (transform is None or (isinstance(transform, str) and transform == "auto")):
        raise InputError(f"transform must be 'auto' or None, not {transform!r}")
    brownian, mutation = processes.split_model(model)
    table = as_table(data, categorical=categorical, label=label, ignore=ignore)
    if mutation and not brownian and not table.categories:
        if isinstance(data, Table) or categorical is not None:
            raise InputError("the model is a Mutation, but no column is categorical")
        table = as_table(data, categorical=True, label=label, ignore=ignore)
    if brownian and not mutation and not table.numeric.shape[1]:
        raise InputError("the model is a Brownian, but no column is numeric")
    if not mutation or isinstance(mutation.equilibrium, str | None):
        table = alignments.with_all_bases(table)
    n_rows = len(table.numeric)
    check_cells(n_rows, table.numeric.shape[1], sum(map(len, table.categories)))

    chosen = choose(table, scale) if transform and not (brownian or mutation) else Transform()
    given, (table, log_slopes) = table, chosen.apply(table)
    diffusing, centres, spreads = column_moments(table.numeric, keep_constant=brownian is not None)
    if brownian:
        scales, correlation = _given_covariance(brownian, table, diffusing)
    else:
        scales, correlation = _default_scales(spreads, scale), None
    changes = mutation or Mutation(noise=default_noise(n_rows))
    table, equilibrium = _equilibrium(table, changes)
    modelled = ModelledTable(
        table if mutation else given,  # The model may name more categories.
        chosen,
        table,
        log_slopes,
        np.ones(len(diffusing) + len(table.categories)),
        diffusing,
        centres,
        scales,
        correlation,
        brownian.noise if brownian else default_noise(n_rows),
        _each("rate", changes.rate, table, "categorical"),
        equilibrium,
        changes.noise,
        scale,
        brownian_given=brownian is not None,
        mutation_given=mutation is not None,
    )
    if by_name := weights_by_name(weights, given):
        modelled.weights[:] = [by_name.get(name, 1.0) for name in modelled.names]
        if modelled.n_columns and not modelled.weights.any():
            raise InputError(
                "every column that varies has weight 0, so there is nothing to cluster"
            )
    if correlation is not None:
        check_unweighted(modelled)
    if brownian:
        _check_given(modelled)
    return modelled


def check_unweighted(modelled: ModelledTable) -> None:
    """Correlated columns share one likelihood, which can take only one power."""
    if len(set(modelled.split_weights()[0])) > 1:
        raise InputError("with a full covariance, all numeric columns must have the same weight")


def prepare_again(modelled: ModelledTable) -> ModelledTable:
    """The table as it was before anything was learned."""
    if not modelled.brownian_given:
        spreads = column_moments(modelled.table.numeric, keep_constant=False)[2]
        modelled = dataclasses.replace(
            modelled, scales=_default_scales(spreads, modelled.scale), correlation=None
        )
    if not modelled.mutation_given:
        equilibrium = _equilibrium(modelled.table, Mutation())[1]
        modelled = dataclasses.replace(
            modelled, rates=np.ones_like(modelled.rates), equilibrium=equilibrium
        )
    return modelled


def _default_scales(spreads: Floats, scale: str) -> Floats:
    """Under the prior, a column's variance is expected to equal that of its diffusion."""
    if scale == "columns" or not len(spreads):
        return spreads
    return np.full(len(spreads), spreads.max() * np.sqrt(np.mean((spreads / spreads.max()) ** 2)))


def column_moments(numeric: Floats, *, keep_constant: bool) -> tuple[Ints, Floats, Floats]:
    """The columns that vary, or else are not empty, and their means and standard deviations."""
    lows, highs, means, deviations = _column_statistics(np.ascontiguousarray(numeric))
    # Differences in the last two bits are a sum's rounding, and not data.
    varies = highs / 2 - lows / 2 > 4e-16 * np.maximum(-lows, highs)
    kept = np.flatnonzero(lows <= highs if keep_constant else varies)
    return kept, means[kept], deviations[kept]


@kernel
def _column_statistics(numeric: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Least, greatest, mean and standard deviation, with no copy of the table."""
    n_rows, n_columns = numeric.shape
    lows, highs = np.full(n_columns, np.inf), np.full(n_columns, -np.inf)
    counts, sums, squares = np.zeros(n_columns), np.zeros(n_columns), np.zeros(n_columns)
    for row in range(n_rows):
        for column in range(n_columns):
            cell = numeric[row, column]
            lows[column] = cell if cell < lows[column] else lows[column]
            highs[column] = cell if cell > highs[column] else highs[column]
            counts[column] += cell == cell
    # From the middle of the range and in halves of it, nothing overflows or cancels.
    middles = np.where(counts > 0, lows / 2 + highs / 2, 0.0)
    units, counts = (
        np.where(lows < highs, np.maximum(highs / 2 - lows / 2, 1e-307), 1.0),
        np.maximum(counts, 1),
    )
    inverses = 1 / units
    for row in range(n_rows):
        for column in range(n_columns):
            cell = (numeric[row, column] - middles[column]) * inverses[column]
            sums[column] += cell if cell == cell else 0.0
    means = sums / counts
    for row in range(n_rows):
        for column in range(n_columns):
            cell = (numeric[row, column] - middles[column]) * inverses[column] - means[column]
            squares[column] += cell * cell if cell == cell else 0.0
    return lows, highs, middles + units * means, units * np.sqrt(squares / counts)


def _each(name: str, value: Any, table: Table, kind: str) -> Floats:
    if not np.ndim(value):
        return np.full(list(table.columns.values()).count(kind), value)
    _check_length(name, len(value), table, kind)
    return np.array(value)


def _check_length(name: str, length: int, table: Table, kind: str) -> None:
    others = [column for column, role in table.columns.items() if role != kind]
    if length != (n_columns := len(table.columns) - len(others)):
        rest = f"; these are not: {listed(others)}" if others and n_columns else ""
        raise InputError(f"{name} is for {length} columns, but {n_columns} are {kind}{rest}")


def _given_covariance(model: Brownian, table: Table, kept: Ints) -> tuple[Floats, Floats | None]:
    covariance = _each("covariance", model.covariance, table, "numeric")
    if covariance.ndim == 1:
        return np.sqrt(covariance[kept]), None
    scales = np.sqrt(np.diag(covariance)[kept])
    correlation = covariance[np.ix_(kept, kept)] / np.outer(scales, scales)
    return scales, correlation if np.triu(correlation, 1).any() else None


def check_observed(table: Table) -> None:
    """With no cell to go on, any one tree would be arbitrary."""
    if np.isnan(table.numeric).all() and (table.codes == MISSING).all():
        raise InputError("every cell is missing, so there is nothing to cluster")


def encode_rows(modelled: ModelledTable, rows: Any) -> Table:
    """New rows, checked and in the columns of the table as it was given."""
    table = modelled.given.encode(rows)
    for row, column in _too_far(modelled, modelled.transform.apply(table)[0])[:1]:
        name = modelled.table.numeric_names[modelled.diffusing[column]]
        raise InputError(
            f"row {table.labels[row]!r}, column {name!r} is too far from the fitted data: over "
            f"{_FARTHEST:g} standard deviations"
        )
    return table


def _too_far(modelled: ModelledTable, table: Table) -> Ints:
    with np.errstate(over="ignore"):
        return np.argwhere(np.abs(modelled.standardise(table.numeric)) > _FARTHEST)


def _check_given(modelled: ModelledTable) -> None:
    numeric, _ = modelled.cells()
    if len(_too_far(modelled, modelled.table)):
        raise InputError("the covariance is far too small for the spread of these data")
    if not modelled.numeric_noise:
        rows = np.flatnonzero(~np.isnan(numeric).all(axis=1))
        twins = join_duplicates(numeric[rows], np.empty((len(rows), 0), np.int32))
        if len(twins):
            raise duplicate_error(modelled.table, *rows[twins[0]])


def duplicate_error(table: Table, first: int, second: int) -> InputError:
    """Why these two rows cannot be fitted without noise."""
    return InputError(
        f"rows {table.labels[first]!r} and {table.labels[second]!r} are duplicates in the numeric "
        "cells that both have, so with noise=0 the density is unbounded; give the Brownian model "
        "a small noise, or leave model unset"
    )


def _equilibrium(table: Table, model: Mutation) -> tuple[Table, Floats]:
    """The flat equilibrium, and the table with any categories that only the model names."""
    sizes = np.array([len(names) for names in table.categories], np.int64)
    counts = state_counts(table)
    if model.equilibrium is None and alignments.is_alignment(table):
        return table, alignments.shared_law(table, counts)
    if model.equilibrium is None:
        totals = np.repeat((table.codes != MISSING).sum(axis=0), sizes)
        return table, np.where(totals, counts / np.maximum(totals, 1), 1 / np.repeat(sizes, sizes))
    if isinstance(model.equilibrium, str):
        return table, 1 / np.repeat(sizes, sizes)

    each, shared = processes.listed_frequencies(model.equilibrium)
    if not shared:
        _check_length("equilibrium", len(each), table, "categorical")
    categories, shares = [], []
    seen = iter(counts)
    for column, (name, names) in enumerate(
        zip(table.categorical_names, table.categories, strict=True)
    ):
        given = _by_category(each[0 if shared else column], names, name)
        for category in names:
            if next(seen) and not given.get(category):
                raise InputError(
                    f"column {name!r} holds {category!r}, which the equilibrium rules out"
                )
        categories.append(tuple(dict.fromkeys([*names, *given])))
        shares += [given.get(category, 0.0) for category in categories[-1]]
    return dataclasses.replace(table, categories=tuple(categories)), np.array(shares)


def _by_category(
    frequencies: processes.Frequencies, categories: tuple[Hashable, ...], column: Hashable
) -> dict[Hashable, float]:
    shares = processes.probabilities(frequencies).tolist()
    if isinstance(frequencies, Mapping):
        return dict(zip(frequencies, shares, strict=True))
    if all(category in range(len(shares)) for category in categories):
        return dict(enumerate(shares))
    if len(shares) != len(categories):
        raise InputError(
            f"the equilibrium has {len(shares)} probabilities, but column {column!r} has "
            f"{len(categories)} categories; give a mapping from category to probability"
        )
    return dict(zip(categories, shares, strict=True))
