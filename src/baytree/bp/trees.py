"""Exact inference on a tree or forest that is given as arrays."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError
from baytree._core.floats import as_floats
from baytree._core.randomness import Seed
from baytree._core.result import Result
from baytree.bp import checks, sum_product
from baytree.bp.forest import Forest
from baytree.bp.max_product import BestStates, maximise


@dataclass(eq=False, repr=False)
class TreePosterior(Result):
    """The law of a forest's states. `tree_marginals` makes one.

    Attributes
    ----------
    marginals : ndarray of shape (n, K)
    log_partition : float
        The log of the sum, over all joint states, of the product of potentials.
    parent, log_node_potentials, log_edge_potentials : ndarray
        The model.
    """

    parent: Ints
    log_node_potentials: Floats
    log_edge_potentials: Floats
    marginals: Floats = field(init=False)
    log_partition: float = field(init=False)
    _forest: Forest = field(init=False)
    _inward: sum_product.Inward = field(init=False)

    def __post_init__(self) -> None:
        self._forest = Forest.uniform(self.parent, self.log_edge_potentials)
        self._inward, log_terms = sum_product.collect(
            self._forest, self.log_node_potentials, _impossible
        )
        self.log_partition = float(log_terms.sum())
        self.marginals = sum_product.distribute(self._forest, self._inward).reshape(
            len(self.parent), -1
        )

    @cached_property
    def pair_marginals(self) -> Floats:
        """(n, K, K): each node's joint law as [parent's state, own state]; zeros at a root."""
        n, n_states = self.marginals.shape
        places = np.arange(n) * n_states**2
        pairs = sum_product.pair_marginals(
            self._forest, self._inward, self.marginals.ravel(), places, n * n_states**2
        )
        return pairs.reshape(n, n_states, n_states)

    def most_probable(self) -> BestStates:
        """The states that are most probable together, not each node's own best."""
        return maximise(self._forest, self.log_node_potentials)

    def sample(self, n: int, *, rng: Seed = None) -> Ints:
        """Independent exact draws of all states, with a row for each of the `n`."""
        return sum_product.draw(self._forest, self._inward, n, rng)

    def __repr__(self) -> str:
        n, n_states = self.marginals.shape
        return (
            f"TreePosterior({n:,} nodes, {n_states:,} states, "
            f"log_partition={self.log_partition:.3f})"
        )

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> "TreePosterior":
        potentials = state["log_node_potentials"], state["log_edge_potentials"]
        return tree_marginals(state["parent"], *potentials, log=True)


def _impossible(node: int) -> str:
    return f"the potentials are impossible: no state of node {node} agrees with the nodes below it"


def tree_marginals(
    parent: ArrayLike, node_potentials: ArrayLike, edge_potentials: ArrayLike, *, log: bool = False
) -> TreePosterior:
    """Exact marginals of p(x) ∝ prod_i node[i, x_i] edge[i, x_parent(i), x_i], in O(n K^2).

    Parameters
    ----------
    parent : array_like of shape (n,)
        Each node's parent, or -1 at a root. Nodes may come in any order.
    node_potentials : array_like of shape (n, K)
        Non-negative, on any scale. Evidence is a row with zeros at the states ruled out.
    edge_potentials : array_like of shape (K, K) or (n, K, K)
        As [parent's state, child's state]: one table for all, or one for each child. A root's is
        ignored.
    log : bool
        Whether both kinds of potential are given as logs.

    Returns
    -------
    TreePosterior
        Also gives pair marginals, the most probable states and draws.

    Examples
    --------
    >>> from baytree import bp
    >>> copy = [[0.9, 0.1], [0.1, 0.9]]
    >>> bp.tree_marginals([-1, 0, 0], [[1, 1], [1, 0], [1, 1]], copy).marginals
    array([[0.9 , 0.1 ],
           [1.  , 0.  ],
           [0.82, 0.18]])
    """
    parents = checks.whole_numbers(parent, "parent")
    nodes = as_floats(node_potentials, "node_potentials")
    edges = as_floats(edge_potentials, "edge_potentials")
    n = len(parents)
    if nodes.ndim != 2 or len(nodes) != n or not nodes.size:
        raise InputError(
            f"node_potentials has shape {nodes.shape}, but needs a row of one or more states for "
            f"each of parent's {n:,} nodes, and at least one node"
        )
    square = (nodes.shape[1], nodes.shape[1])
    if edges.shape not in (square, (n, *square)):
        raise InputError(f"edge_potentials has shape {edges.shape}, not {square} or {(n, *square)}")
    if parents.min() < -1 or parents.max() >= n:
        node = int(np.flatnonzero((parents < -1) | (parents >= n))[0])
        raise InputError(f"parent[{node}] is {parents[node]}, not -1 or a node from 0 to {n - 1}")
    if edges.ndim == 3:
        at_roots = edges[parents < 0]
        if not (np.isfinite(at_roots) & (at_roots >= 0)).all():
            edges = np.where(parents[:, None, None] < 0, 1.0, edges)
    return TreePosterior(
        parents,
        checks.log_potentials(nodes, "node_potentials", log=log),
        checks.log_potentials(edges, "edge_potentials", log=log),
    )
