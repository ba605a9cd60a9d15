"""Exact posteriors of missing cells and ancestors, given one tree and its model."""

from typing import TYPE_CHECKING

import numpy as np

from baytree._core.arrays import Floats
from baytree.coalescent.imputation.as_given import Estimates, domains_of, of_all_cells, of_gaps
from baytree.coalescent.imputation.gaussian_fill import regress
from baytree.coalescent.imputation.predictions import Predictions
from baytree.coalescent.imputation.sites import Sites
from baytree.coalescent.model.beliefs import propagate
from baytree.coalescent.model.messages import Messages

if TYPE_CHECKING:
    from baytree.coalescent.tree import Tree


def predict_missing(tree: "Tree") -> Predictions:
    """The posterior of every gap."""
    return of_gaps(
        tree.modelled, tree.table, Estimates(*leaf_laws(tree)), domains_of(tree.modelled)
    )


def leaf_laws(tree: "Tree") -> tuple[Floats, Floats, Floats]:
    """Standardised means and variances, and shares, from the message that each leaf is sent."""
    modelled = tree.modelled
    beliefs = propagate(modelled, tree.children, tree.heights)
    outside = slice(beliefs.n_nodes, beliefs.n_nodes + modelled.n_rows)
    sites = Sites.below(modelled, Messages._make(part[outside] for part in beliefs.messages))
    means, variances = sites.means, sites.variances
    if modelled.correlation is not None and modelled.factor is not None:
        # A row's observed cells also speak of its gaps, through the correlation.
        cells = modelled.standardise(modelled.table.numeric)
        known = np.isfinite(variances)
        times = np.where(known, variances, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
        means = means @ modelled.factor.T
        (shifts,), variances = regress(modelled.correlation, np.isnan(cells), (cells - means)[None])
        means, variances = means + shifts, variances * times[:, None]
    return means, variances, sites.probabilities


def predict_ancestors(tree: "Tree") -> Predictions:
    """The cells of the node that each merge makes."""
    modelled = tree.modelled
    beliefs = propagate(modelled, tree.children, tree.heights)
    nodes = np.arange(modelled.n_rows, beliefs.n_nodes)
    sites = Sites.below(modelled, beliefs.at(nodes, np.zeros(len(nodes))), leaves=False)
    means, variances = sites.means, sites.variances
    if modelled.factor is not None:
        means, variances = means @ modelled.factor.T, variances @ modelled.factor.T**2
    return of_all_cells(modelled, Estimates(means, variances, sites.probabilities))
