"""One context tree, with the autoregression at each leaf."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_kernel
from baytree._core.limits import check_limit
from baytree._core.result import Result
from baytree._core.stored import require, require_array
from baytree.context.autoregression.leaf import (
    PRIOR_FREEDOM,
    Leaf,
    Work,
    factorise,
    load,
    new_work,
    solve_coefficients,
)
from baytree.context.autoregression.regimes import Regimes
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
        Posterior means, in the units of x.
    noise
        The standard deviation at the posterior mean of the precision.
    variable
        What x stands for: "x", the series itself; "log x"; "diff x" or "diff log x", their changes;
        or "error", what a trend and its seasons leave.
    """

    thresholds: Floats
    leaves: tuple[tuple[int, ...], ...]
    n_observations: Ints
    intercepts: Floats
    coefficients: Floats
    noise: Floats
    log_prior: float
    log_posterior: float
    variable: str = "x"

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
                return f"{self.variable}[t-{lag}] > {edges[-1]}"
            lower = f"{edges[code - 1]} < " if code else ""
            return f"{lower}{self.variable}[t-{lag}] <= {edges[code]}"

        if not edges or not leaf:
            return "always"
        return ", ".join(condition(lag, code) for lag, code in enumerate(leaf, 1))

    def __repr__(self) -> str:
        return (
            f"RegressionTree(n_leaves={self.n_leaves:,}, depth={self.depth}, "
            f"log_posterior={self.log_posterior:.4f})"
        )

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        tree = cls(**state)
        require_array(tree.thresholds, "thresholds", "f", None, low=-math.inf)
        require_array(tree.n_observations, "n_observations", "iu", tree.n_leaves, low=0)
        require_array(tree.intercepts, "intercepts", "f", tree.n_leaves)
        require_array(tree.coefficients, "coefficients", "f", tree.n_leaves, None)
        require_array(tree.noise, "noise", "f", tree.n_leaves, low=math.ulp(0))
        codes = {code for leaf in tree.leaves for code in leaf}
        require(tree.leaves and codes <= set(range(len(tree.thresholds) + 1)), "leaves are bins")
        return tree


def tree_of(model: Regimes, shape: Shape, log_posterior: float, variable: str) -> RegressionTree:
    n_bins, leaf = model.index.n_symbols, model.settings.leaf
    check_limit(shape.n_leaves(n_bins), MAX_LEAVES, "leaves", "raise beta")
    leaves, places = zip(*shape.leaves([range(n_bins)] * model.tree_law.prior.depth), strict=True)
    nodes = np.append(shape.node, UNSEEN).astype(np.int64)[list(places)]
    table = estimates(leaf, model.values, model.moments, nodes)
    coefficients = table[:, 1:-2].copy()
    return RegressionTree(
        model.settings.thresholds,
        leaves,
        table[:, -1].astype(np.int64),
        leaf.centre * (1 - coefficients.sum(axis=1)) + leaf.scale * table[:, 0],
        coefficients,
        leaf.scale * table[:, -2],
        shape.log_prior(model.tree_law.prior),
        log_posterior,
        variable,
    )


def estimates(leaf: Leaf, values: Floats, moments: Floats, nodes: Ints) -> Floats:
    """For each node: the intercept, the coefficients and the noise, standardised, and the count."""
    table = np.zeros((len(nodes), leaf.order + 3))
    _estimate(leaf, values, moments, nodes, new_work(leaf.order), table)
    return table


@bare_kernel
def _estimate(
    leaf: Leaf, values: Floats, moments: Floats, nodes: Ints, work: Work, table: Floats
) -> None:
    last = leaf.order + 1
    for row in range(len(nodes)):
        load(leaf, values, moments, nodes[row], work)
        factorise(leaf, work)
        solve_coefficients(leaf, work, table[row])
        table[row, last] = math.sqrt(work.factors[last, last] / (PRIOR_FREEDOM + work.moments[0]))
        table[row, last + 1] = work.moments[0]
