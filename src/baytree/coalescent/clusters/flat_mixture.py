"""How well a partition of a table's rows predicts new rows.

Each cluster is one Gaussian, with independent categories. A row is scored jointly with its best
cluster, so splitting a group costs its rows log 2, and gains only if the halves lie apart.
"""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.coalescent.imputation.gaussian_fill import Gaussian
from baytree.coalescent.model.modelled_table import ModelledTable, smallest_steps
from baytree.data.table import Table

_PRIOR_ROWS = 2.0  # Of the whole table, that each cluster's shares of categories include


def log_joint(modelled: ModelledTable, clusters: Ints, rows: Table) -> Floats:
    """The log density of each new row's observed cells and its cluster, in the data's units."""
    table, (new, log_slopes) = modelled.table, modelled.transform.apply(rows, by_row=True)
    is_used, categorical = modelled.split_weights()[0] > 0, modelled.split_weights()[1] > 0
    cells, asked = (modelled.standardise(each.numeric)[:, is_used] for each in (table, new))
    members = np.split(np.argsort(clusters, kind="stable"), np.cumsum(np.bincount(clusters))[:-1])
    centres = np.array([_mean(cells[own], np.nanmean(cells, axis=0)) for own in members])
    # In units of the spread within clusters, which rounding keeps above zero
    scatter = np.nansum((cells - centres[clusters]) ** 2, axis=0) + np.nanvar(cells, axis=0)
    rounding = np.minimum(smallest_steps(cells), 1e15) ** 2 / 12
    units = np.sqrt(scatter / (~np.isnan(cells)).sum(axis=0) + rounding)
    seen = modelled.indicators(new.codes) * categorical.repeat(np.diff(modelled.starts))

    best = np.full(len(new), -np.inf)
    for own, centre in zip(members, centres, strict=True):
        logs = Gaussian((cells[own] - centre) / units).log_densities((asked - centre) / units)
        logs += seen @ _log_shares(modelled, table.codes[own])
        best = np.maximum(best, logs + np.log(len(own) / len(table)))
    log_units = ~np.isnan(asked) @ np.log(units * modelled.scales[is_used])
    return np.asarray(best - log_units + modelled.log_jacobian(log_slopes, is_used * 1.0))


def _mean(cells: Floats, otherwise: Floats) -> Floats:
    counts = (~np.isnan(cells)).sum(axis=0)
    return np.where(counts, np.nansum(cells, axis=0) / np.maximum(counts, 1), otherwise)


def _log_shares(modelled: ModelledTable, codes: Ints) -> Floats:
    counts = modelled.indicators(codes).sum(axis=0) + _PRIOR_ROWS * modelled.equilibrium
    totals = np.repeat((codes >= 0).sum(axis=0) + _PRIOR_ROWS, np.diff(modelled.starts))
    return np.asarray(np.log(np.maximum(counts / totals, 1e-300)))
