"""Exact posteriors of missing cells and ancestors, given one tree and its model."""

from typing import TYPE_CHECKING

import numpy as np

from baytree._core.arrays import Floats
from baytree.coalescent.imputation.gaussian_fill import regress
from baytree.coalescent.imputation.predictions import Predictions
from baytree.coalescent.imputation.sites import Sites
from baytree.coalescent.model.beliefs import propagate
from baytree.coalescent.model.messages import Messages
from baytree.coalescent.model.modelled_table import Problem
from baytree.data.table import MISSING, Table

if TYPE_CHECKING:
    from baytree.coalescent.tree import Tree


def predict_missing(tree: "Tree") -> Predictions:
    """Each leaf's cells, from the message that the rest of the tree sends it."""
    problem = tree.problem
    beliefs = propagate(problem, tree.children, tree.heights)
    outside = slice(beliefs.n_nodes, beliefs.n_nodes + problem.n_rows)
    sites = Sites.below(problem, Messages._make(part[outside] for part in beliefs.messages))
    means, variances = sites.means, sites.variances
    if problem.correlation is not None and problem.factor is not None:
        # A row's observed cells also speak of its gaps, through the correlation.
        cells = problem.standardise(problem.table.numeric)
        known = np.isfinite(variances)
        times = np.where(known, variances, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
        means = means @ problem.factor.T
        (shifts,), variances = regress(problem.correlation, np.isnan(cells), (cells - means)[None])
        means, variances = means + shifts, variances * times[:, None]
    return with_observed(problem, problem.table, means, variances, sites.probabilities)


def predict_ancestors(tree: "Tree") -> Predictions:
    """The cells of the node that each merge makes."""
    problem = tree.problem
    beliefs = propagate(problem, tree.children, tree.heights)
    nodes = np.arange(problem.n_rows, beliefs.n_nodes)
    sites = Sites.below(problem, beliefs.at(nodes, np.zeros(len(nodes))), leaves=False)
    means, variances = sites.means, sites.variances
    if problem.factor is not None:
        means, variances = means @ problem.factor.T, variances @ problem.factor.T**2
    return _in_data_units(problem, means, variances, sites.probabilities)


def with_observed(
    problem: Problem, rows: Table, means: Floats, variances: Floats, shares: Floats
) -> Predictions:
    """Predictions for the gaps of these rows, from standardised ones. Other cells are certain."""
    seen = np.repeat(rows.codes != MISSING, np.diff(problem.starts), axis=1)
    shares = np.where(seen, problem.indicators(rows.codes), shares)
    predictions = _in_data_units(problem, means, variances, shares)
    observed = ~np.isnan(rows.numeric)
    predictions.means[observed], predictions.deviations[observed] = rows.numeric[observed], 0.0
    return predictions


def _in_data_units(
    problem: Problem, means: Floats, variances: Floats, shares: Floats
) -> Predictions:
    table = problem.table
    # A column that is not in the model is constant, or else empty.
    values = np.tile(np.fmax.reduce(table.numeric, axis=0), (len(means), 1))
    deviations = 0 * np.abs(values)
    values[:, problem.diffusing] = problem.centres + problem.scales * means
    deviations[:, problem.diffusing] = problem.scales * np.sqrt(variances)
    categories = dict(zip(table.categorical_names, table.categories, strict=True))
    return Predictions(values, deviations, categories, shares)
