"""One context tree, with the autoregression at each leaf."""

import math
from dataclasses import dataclass

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError
from baytree._core.jit import bare_kernel
from baytree._core.result import Result
from baytree.context.autoregression.leaf import (
    PRIOR_FREEDOM,
    Leaf,
    Work,
    factorise,
    load,
    new_work,
    solve_coefficients,
)
from baytree.context.autoregression.model import Regimes
from baytree.context.index.nodes import UNSEEN
from baytree.context.trees.shapes import Shape

MAX_LEAVES = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class RegressionTree(Result):
    """A context tree of an `Autoregression`. Arrays have a row for each leaf.

    At a leaf, ``x[t] = intercept + coefficients @ (x[t-1], ..., x[t-order]) + noise * e[t]``, with
    e standard normal. A leaf with no observations shows the prior.

    Attributes
    ----------
    leaves
        Tuples of bin numbers, the most recent first. Bin b is above threshold b - 1, and up to b.
    n_observations
        How many values followed each leaf.
    intercepts, coefficients
        Posterior means, in the units of the series.
    noise
        The standard deviation at the posterior mean of the precision.
    """

    thresholds: Floats
    leaves: tuple[tuple[int, ...], ...]
    n_observations: Ints
    intercepts: Floats
    coefficients: Floats
    noise: Floats
    log_prior: float
    log_posterior: float

    @property
    def n_leaves(self) -> int:
        return len(self.leaves)

    @property
    def depth(self) -> int:
        """The length of the longest leaf."""
        return max(map(len, self.leaves))

    @property
    def posterior(self) -> float:
        """The probability of this very tree, given the data."""
        return math.exp(self.log_posterior)

    def describe(self, leaf: tuple[int, ...]) -> str:
        """The condition that a context stands for, such as "x[t-1] > 0.15, x[t-2] <= 0.15"."""
        spread = self.noise.min() if len(self.thresholds) else 1.0
        digits = 4 + int(math.log10(max(np.abs(self.thresholds).max(initial=0) / spread, 1)))
        edges = [f"{threshold:.{digits}g}" for threshold in self.thresholds]

        def condition(lag: int, code: int) -> str:
            if code == len(edges):
                return f"x[t-{lag}] > {edges[-1]}"
            return f"{f'{edges[code - 1]} < ' if code else ''}x[t-{lag}] <= {edges[code]}"

        if not edges or not leaf:
            return "always"
        return ", ".join(condition(lag, code) for lag, code in enumerate(leaf, 1))

    def __repr__(self) -> str:
        return (
            f"RegressionTree(n_leaves={self.n_leaves:,}, depth={self.depth}, "
            f"log_posterior={self.log_posterior:.4f})"
        )


def tree_of(model: Regimes, shape: Shape, log_posterior: float) -> RegressionTree:
    n_bins, leaf = model.index.n_symbols, model.settings.leaf
    if (n_leaves := shape.n_leaves(n_bins)) > MAX_LEAVES:
        raise InputError(f"{n_leaves:,} leaves are past the limit of {MAX_LEAVES:,}; raise beta")
    leaves, places = zip(*shape.leaves(range(n_bins)), strict=True)
    nodes = np.append(shape.node, UNSEEN).astype(np.int64)[list(places)]
    table = np.zeros((n_leaves, leaf.order + 3))
    _estimate(leaf, model.values, model.moments, nodes, new_work(leaf.order), table)
    coefficients = table[:, 1:-2].copy()
    return RegressionTree(
        model.settings.thresholds,
        leaves,
        table[:, -1].astype(np.int64),
        leaf.centre * (1 - coefficients.sum(axis=1)) + leaf.scale * table[:, 0],
        coefficients,
        leaf.scale * table[:, -2],
        shape.log_prior(n_bins, model.tree_law.prior),
        log_posterior,
    )


@bare_kernel
def _estimate(
    leaf: Leaf, values: Floats, moments: Floats, nodes: Ints, work: Work, table: Floats
) -> None:
    """Fill each row with the intercept, the coefficients, the noise and the count."""
    last = leaf.order + 1
    for row in range(len(nodes)):
        load(leaf, values, moments, nodes[row], work)
        factorise(leaf, work)
        solve_coefficients(leaf, work, table[row])
        table[row, last] = math.sqrt(work.factors[last, last] / (PRIOR_FREEDOM + work.moments[0]))
        table[row, last + 1] = work.moments[0]
