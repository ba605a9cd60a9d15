"""How many clusters to cut from a tree.

Each cut is scored as a partition under a Dirichlet-process mixture. A cluster's categorical columns
are independent, and its numeric ones are Gaussian, correlated or not. Some independent columns may
ignore the clusters and follow the whole table's law. Without those, each column of a wide table
would charge a cluster for its parameters, and single rows would win even on pure noise.

A curved cluster takes many Gaussians. So in few columns, where empty space can be seen, groups that
it parts are left whole unless the mixture's cuts follow valleys in the density.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from baytree._core.arrays import Array, Floats, Ints
from baytree.coalescent import linkages
from baytree.coalescent.clusters.cluster_marginal import (
    GaussianPrior,
    log_gamma,
    log_gaussian,
    log_rising,
)
from baytree.coalescent.default.design import Design
from baytree.coalescent.default.graph import Groups, nearest, neighbour_graph
from baytree.coalescent.imputation.exact import leaf_laws
from baytree.coalescent.imputation.gaussian_fill import Gaussian
from baytree.coalescent.limits import FEW_COLUMNS
from baytree.coalescent.model.modelled_table import ModelledTable, smallest_steps

if TYPE_CHECKING:
    from baytree.coalescent.tree import Tree

MOST_SUGGESTED = 50
_ROWS_FOR_GAPS = 3000
_VALLEY = 1.5  # Rows on its floor have this many times the room of others in their clusters.
_MOST_CORRELATED = 200  # Columns
_DIRICHLET_ROWS = 2.0, 10.0
_CLUSTERED_SHARES = 0.5, 0.1, 0.01  # Of the columns, besides all and none

# On standardised columns, from clusters far narrower than the table to ones that overlap
_PRIORS = (
    GaussianPrior(0.005, 1.0, 0.001),
    GaussianPrior(0.2, 1.0, 0.02),
    GaussianPrior(6.0, 9.0, 1.0),
)


class _Cuts:
    """The cuts into 1, 2, ... clusters. Arrays have a row for each cluster of any of them."""

    def __init__(self, tree: "Tree") -> None:
        n_rows = tree.modelled.n_rows
        splits = np.arange(n_rows - 2, -1, -1)[: MOST_SUGGESTED - 1]
        nodes = np.append(2 * n_rows - 2, tree.children[splits]).tolist()
        self._parents = [nodes.index(n_rows + split) for split in splits]
        self._finest = {
            nodes.index(node): tree.rows_under(node)
            for node in linkages.roots(tree.children, len(splits) + 1)
        }
        self.sizes = self.totals(lambda rows: np.float64(len(rows)))

    def totals(self, statistic: Callable[[Ints], Any]) -> Floats:
        """A statistic that adds over rows, for each cluster."""
        found = {at: statistic(rows) for at, rows in self._finest.items()}
        for step, parent in reversed(list(enumerate(self._parents))):
            found[parent] = found[2 * step + 1] + found[2 * step + 2]
        return np.array([found[at] for at in range(len(found))], np.float64)

    def column_totals(self, cells: Array) -> Floats:
        return self.totals(lambda rows: cells[rows].sum(axis=0))

    def summed(self, scores: Floats) -> Floats:
        """For each cut, the sum of its clusters' scores."""
        gains = scores[1::2] + scores[2::2] - scores[self._parents]
        return np.cumsum(np.concatenate([scores[:1], gains]), axis=0)


def suggest_count(tree: "Tree") -> int:
    """The number of clusters, up to `MOST_SUGGESTED`, whose partition is most probable."""
    cuts = _Cuts(tree)
    scores = cuts.summed(log_gamma(cuts.sizes))
    if len(tree.modelled.diffusing):
        scores += _numeric_scores(tree, cuts)
    if len(tree.modelled.equilibrium):
        scores += _categorical_scores(tree.modelled, cuts)
    # The smallest of counts that tie but for rounding
    return _mend_curves(tree, 1 + int(np.argmax(scores >= scores.max() - 1e-6)))


def _mend_curves(tree: "Tree", count: int) -> int:
    """The groups that empty space parts, if the further cuts up to `count` follow no valleys."""
    modelled, design = tree.modelled, Design()
    if len(modelled.equilibrium) or len(modelled.diffusing) > FEW_COLUMNS:
        return count
    rows = np.random.default_rng(0).permutation(modelled.n_rows)[:_ROWS_FOR_GAPS]
    cells = modelled.standardise(modelled.table.numeric[rows])
    complete = ~np.isnan(cells).any(axis=1)
    points, firsts = np.unique(cells[complete], axis=0, return_index=True)
    if count < 3 or (size := len(points)) <= design.n_neighbours:
        return count
    rows = rows[complete][firsts]
    graph, _ = neighbour_graph(Groups(points, np.ones(size), np.zeros(size)), design)

    def crossing(clusters: Ints) -> Floats:
        return np.asarray(
            (graph.weights * (clusters[graph.neighbours] != clusters[:, None])).sum(1)
        )

    # Even one stray row sends more weight than this across a cut.
    parted = next((k for k in range(1, count) if crossing(tree.cut(k + 1)[rows]).sum() > 0.3), 1)
    if parted == 1:
        return count
    clusters = tree.cut(count)[rows]
    room = np.log(nearest(points, 2 * design.reach)[1][:, -1] + 1e-300)
    usual = np.bincount(clusters, room) / np.maximum(np.bincount(clusters), 1)
    valley = np.average(room - usual[clusters], weights=crossing(clusters))
    return parted if valley < math.log(_VALLEY) else count


def _some_columns(gains: Floats) -> Floats:
    """The best log Bayes factor of each cut, from that of each of its columns."""
    mixed = [
        np.logaddexp(math.log(share) + gains, math.log1p(-share)).sum(axis=1)
        for share in _CLUSTERED_SHARES
    ]
    return np.asarray(np.max([gains.sum(axis=1), *mixed], axis=0, initial=0.0))


def _categorical_scores(modelled: ModelledTable, cuts: _Cuts) -> Floats:
    """Each cut's log Bayes factor against cells drawn from the equilibrium."""
    counts = cuts.totals(lambda rows: modelled.indicators(modelled.table.codes[rows]).sum(axis=0))
    firsts = np.unique(modelled.starts)[:-1]
    totals, seen, scores = np.add.reduceat(counts, firsts, axis=1), counts > 0, []
    for strength in _DIRICHLET_ROWS:
        states = np.zeros_like(counts)
        weights = np.broadcast_to(strength * modelled.equilibrium, counts.shape)[seen]
        states[seen] = log_rising(weights, counts[seen])
        gains = np.add.reduceat(states, firsts, axis=1) - log_rising(strength, totals)
        scores.append(_some_columns(cuts.summed(gains)))
    return np.asarray(np.max(scores, axis=0))


def _numeric_scores(tree: "Tree", cuts: _Cuts) -> Floats:
    """Each cut's log Bayes factor against one Gaussian for each column."""
    cells = tree.modelled.standardise(tree.modelled.table.numeric)
    seen = ~np.isnan(cells)
    # A column's rounding is spread in every cluster, or each of its few values would make one.
    rounding = np.minimum(smallest_steps(cells), 1e15) ** 2 / 12
    spreads = np.sqrt(np.nanvar(cells, axis=0) + rounding)
    cells, rounding = cells / spreads, seen * rounding / spreads**2
    counts, sums, squares = map(
        cuts.column_totals, (seen, np.nan_to_num(cells), np.nan_to_num(cells) ** 2 + rounding)
    )
    unclustered = -(squares + counts * math.log(2)) / 2
    independent = np.array(
        [
            log_gaussian(prior, counts, sums[..., None], squares[..., None, None])
            for prior in _PRIORS
        ]
    )
    scores = [_some_columns(cuts.summed(each - unclustered)) for each in independent]
    if 1 < len(spreads) <= _MOST_CORRELATED:
        laws = [(cells, rounding)] if seen.all() else _laws_of_gaps(tree, cells, spreads)
        correlated = [_log_correlated(cuts, cells, rounding, *law) for law in laws]
        # Correlation has even odds in each cluster.
        either = np.logaddexp(independent.sum(axis=2), np.max(correlated, axis=0)) - math.log(2)
        scores += [cuts.summed(each - unclustered.sum(axis=1)) for each in either]
    return np.asarray(np.max(scores, axis=0))


def _laws_of_gaps(tree: "Tree", cells: Floats, spreads: Floats) -> list[tuple[Floats, Floats]]:
    """The gaps' means and variances by the tree, and by one Gaussian for the whole table."""
    (tree_means, tree_variances, _), whole = leaf_laws(tree), Gaussian(cells)
    (shifts,), variances = whole.regress(np.isnan(cells), (cells - whole.mean)[None])
    return [
        (tree_means / spreads, tree_variances / spreads**2),
        (whole.mean + shifts, variances),
    ]


def _log_correlated(
    cuts: _Cuts, cells: Floats, rounding: Floats, means: Floats, variances: Floats
) -> Floats:
    """(priors, clusters): marginals under a full covariance.

    With gaps this is the variational lower bound for these laws of them. Filled gaps, taken as
    data, would be copies of neighbouring rows, and make clusters out of noise.
    """
    gaps = np.isnan(cells)
    cells, variances = np.where(gaps, means, cells), np.where(gaps, variances + 1e-12, rounding)
    products = cuts.totals(lambda rows: cells[rows].T @ cells[rows])
    products += cuts.column_totals(variances)[:, None] * np.eye(cells.shape[1])
    entropies = cuts.column_totals(
        np.log(np.where(gaps, 2 * math.e * variances, 1)).sum(axis=1) / 2
    )
    sums = cuts.column_totals(cells)
    return np.array(
        [entropies + log_gaussian(each, cuts.sizes, sums, products) for each in _PRIORS]
    )
