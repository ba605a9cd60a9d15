"""Exact posteriors of missing cells and ancestors, given one tree and its model."""

from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from baytree._core.arrays import Floats
from baytree.coalescent.columns.domains import Domains
from baytree.coalescent.imputation.gaussian_fill import condition
from baytree.coalescent.imputation.numeric_laws import NumericLaws
from baytree.coalescent.imputation.placement import Sites
from baytree.coalescent.imputation.predictions import Predictions
from baytree.coalescent.imputation.wild_cells import WildCells
from baytree.coalescent.model.beliefs import propagate
from baytree.coalescent.model.messages import Messages
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.data.table import Table

if TYPE_CHECKING:
    from baytree.coalescent.tree import Tree

_gaussian_below = np.vectorize(NormalDist().cdf, otypes=[float])


def predict_missing(tree: "Tree", rows: Table | None) -> Predictions:
    """The posterior of every gap of the fitted rows, or of new ones wherever they may join."""
    tree = tree if rows is None else tree._as_modelled
    laws = _leaf_laws(tree) if rows is None else _placed_laws(tree, rows)
    found = _as_given(tree.modelled, *laws, WildCells(tree.modelled).domains())
    return found.given(tree.table if rows is None else rows)


def _leaf_laws(tree: "Tree") -> tuple[Floats, Floats, Floats]:
    """Standardised means and variances, and shares, from the message that each leaf is sent."""
    modelled = tree.modelled
    beliefs = propagate(modelled, tree.children, tree.heights)
    outside = slice(beliefs.n_nodes, beliefs.n_nodes + modelled.n_rows)
    sites = Sites.below(modelled, Messages._make(part[outside] for part in beliefs.messages))
    return *_correlated(modelled, modelled.table, sites.means, sites.variances), sites.probabilities


def _placed_laws(tree: "Tree", rows: Table) -> tuple[Floats, Floats, Floats]:
    """As `_leaf_laws`, for the mixture over the sites at which each new row may join."""
    sites, n_numeric = tree._branches.sites, len(tree.modelled.diffusing)
    moments = np.hstack([sites.means, sites.means**2 + sites.variances, sites.probabilities])
    mixed = np.vstack([shares @ moments for _, shares in tree._branches.posteriors(rows)])
    means, squares, shares = np.hsplit(mixed, [n_numeric, 2 * n_numeric])
    table = tree.modelled.transform.apply(rows)[0]
    return *_correlated(tree.modelled, table, means, np.abs(squares - means**2)), shares


def _correlated(
    modelled: ModelledTable, rows: Table, means: Floats, variances: Floats
) -> tuple[Floats, Floats]:
    """Undo the whitening. A row's observed cells then speak of its gaps, by their correlation."""
    if modelled.correlation is None or modelled.factor is None:
        return means, variances
    known, means = np.isfinite(variances), means @ modelled.factor.T
    times = np.where(known, variances, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    misses = modelled.standardise(rows.numeric) - means
    shifts, variances, _, _ = condition(np.linalg.inv(modelled.correlation), misses)
    return means + shifts, variances * times[:, None]


def predict_ancestors(tree: "Tree") -> Predictions:
    """The cells of the node that each merge makes."""
    modelled = tree.modelled
    beliefs = propagate(modelled, tree.children, tree.heights)
    nodes = np.arange(modelled.n_rows, beliefs.n_nodes)
    sites = Sites.below(modelled, beliefs.at(nodes, np.zeros(len(nodes))), leaves=False)
    means, variances = sites.means, sites.variances
    if modelled.factor is not None:
        means, variances = means @ modelled.factor.T, variances @ modelled.factor.T**2
    domains = Domains.unlimited(tree.table.numeric.shape[1])
    return _as_given(modelled, means, variances, sites.probabilities, domains)


def _as_given(
    modelled: ModelledTable, means: Floats, variances: Floats, shares: Floats, domains: Domains
) -> Predictions:
    """From the model's standardised columns and its categories, to the table's own."""
    given, transform, n_rows = modelled.given, modelled.transform, len(means)
    # A column that is not in the model is constant, or else empty.
    numbers = np.tile(np.fmax.reduce(modelled.table.numeric, axis=0), (n_rows, 1))
    deviations = 0 * np.abs(numbers)
    numbers[:, modelled.diffusing] = modelled.centres + modelled.scales * means
    deviations[:, modelled.diffusing] = modelled.scales * np.sqrt(variances)

    kept, n_numeric = transform.numeric_kept(given), given.numeric.shape[1]
    centres, spreads = np.empty((2, n_rows, n_numeric))
    centres[:, kept], spreads[:, kept] = numbers[:, : len(kept)], deviations[:, : len(kept)]
    columns = np.append(n_numeric + transform.categorical_kept(given), transform.two_valued)
    each = dict(zip(columns.tolist(), np.split(shares, modelled.starts[1:], axis=1), strict=False))
    for at, column in enumerate(transform.ordered.tolist(), len(kept)):
        n_ranks = len(given.categories[column])
        each[n_numeric + column] = _rank_shares(numbers[:, at], deviations[:, at], n_ranks)
    return Predictions.of(given, NumericLaws(centres, spreads, transform, domains), each)


def _rank_shares(means: Floats, deviations: Floats, n_ranks: int) -> Floats:
    """The probability that a Gaussian is nearest to each of 0, 1, ... An empty column has none."""
    edges = (np.arange(n_ranks - 1) + 0.5 - means[:, None]) / np.fmax(deviations[:, None], 1e-9)
    below = np.where(np.isnan(edges), np.arange(1, n_ranks) / n_ranks, _gaussian_below(edges))
    return np.diff(below, axis=1, prepend=0.0, append=1.0)
