"""Parameters whose updates have a closed form, given a tree: full covariances and equilibria."""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.coalescent.model.beliefs import Beliefs
from baytree.coalescent.model.modelled_table import ModelledTable, state_counts


def learn_correlation(
    modelled: ModelledTable, children: Ints, beliefs: Beliefs
) -> tuple[Floats, Floats]:
    """New scales and correlation, from the independent contrast at each merge.

    An inverse Wishart prior adds as many imagined contrasts as there are columns, each with the
    same variances and no correlation. So the result is positive definite even when d > n.
    """
    messages, n_columns = beliefs.messages, len(modelled.diffusing)
    left, right = children.T
    spreads = messages.variances[left] + messages.variances[right]
    spreads += beliefs.lengths[children].sum(axis=1, keepdims=True)
    contrasts = (messages.means[left] - messages.means[right]) / np.sqrt(spreads)
    # A contrast that is missing a column has the present covariance there.
    unseen = np.broadcast_to(np.isinf(spreads), contrasts.shape).sum(axis=0)
    scatter = contrasts.T @ contrasts + np.diag(unseen)
    if modelled.factor is not None:
        scatter = modelled.factor @ scatter @ modelled.factor.T
    variances = (np.diag(scatter) + 1) / (len(children) + 1)
    covariance = (scatter + n_columns * np.diag(variances)) / (len(children) + n_columns)
    scales = np.sqrt(np.diag(covariance))
    return modelled.scales * scales, covariance / np.outer(scales, scales)


def learn_equilibrium(modelled: ModelledTable, beliefs: Beliefs) -> Floats:
    """One EM step: the expected draws of each category, at the root and along the branches.

    Only a branch's last draw shows. A Dirichlet prior adds one draw of every category that occurs.
    """
    sizes, q = np.diff(modelled.starts), modelled.equilibrium
    firsts, sizes = modelled.starts[:-1][sizes > 0], sizes[sizes > 0]
    rates = np.repeat(modelled.rates, np.diff(modelled.starts))
    excess, n_nodes, n_rows = beliefs.messages.excess, beliefs.n_nodes, modelled.n_rows

    def per_column(values: Floats) -> Floats:
        return np.repeat(np.add.reduceat(values, firsts, axis=-1), sizes, axis=-1)

    below, above = excess[:n_nodes].copy(), excess[n_nodes:-1]
    lengths = beliefs.lengths[:, None].copy()
    # A leaf's noise is part of its branch here, so its message is that of the bare cell.
    below[:n_rows] *= np.exp(rates * modelled.categorical_noise)
    lengths[:n_rows] += modelled.categorical_noise
    lengths[-1] = np.inf
    kept = np.exp(-rates * lengths)
    draws = (1 - kept) * q * (1 + below) / (1 + kept * per_column(q * below * above))
    informative = per_column(np.abs(below)) > 0
    counts = (draws * informative).sum(axis=0) + (state_counts(modelled.table) > 0)
    totals = per_column(counts)
    return np.where(totals > 0, counts / np.maximum(totals, 1), q)
