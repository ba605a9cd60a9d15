"""Max-product on a forest: the states that are most probable together."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from baytree._core.arrays import Array, Floats, Ints
from baytree._core.jit import bare_inline, bare_kernel
from baytree._core.result import Result
from baytree.bp.forest import Forest, edge_of, rows_start


@dataclass(frozen=True, eq=False, repr=False)
class BestStates(Result):
    """The states that are most probable together. It also serves as the array `states`.

    Attributes
    ----------
    states : ndarray of int
        One for each node or step. Of equally good choices it is one.
    log_joint : float
        The log of the product of all potentials there; for a chain, log p(states, observations).
    """

    states: Ints
    log_joint: float

    _axes: ClassVar = {"states": "n"}

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.states, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        states = np.array2string(self.states, threshold=20)
        return f"BestStates({states}, log_joint={self.log_joint:.3f})"


def maximise(forest: Forest, log_potentials: Floats) -> BestStates:
    """The forest must have some possible choice of states."""
    scores, states = log_potentials.flatten(), np.empty_like(forest.parent)
    by_row = forest.scratch()[0]
    for nodes in forest.slices():
        _up(forest, nodes, scores, by_row)
    log_joint = sum(_down(forest, nodes, scores, states) for nodes in forest.slices(downward=True))
    return BestStates(states, log_joint)


@bare_inline
def _best_given_row(forest: Forest, scores: Floats, node: int, row: int) -> tuple[int, float]:
    _, width, step = edge_of(forest, node)
    start, cell = forest.starts[node] + row * step, forest.table_starts[node] + row * width
    best, best_score = 0, -np.inf
    for k in range(width):
        score = scores[start + k] + (
            forest.log_tables[cell + k] if forest.parent[node] >= 0 else 0.0
        )
        if score > best_score:
            best, best_score = k, score
    return row * step + best, best_score


@bare_kernel
def _up(forest: Forest, nodes: Ints, scores: Floats, by_row: Floats) -> None:
    starts = forest.starts
    for node in nodes:
        above = forest.parent[node]
        if above >= 0:
            for row in range(edge_of(forest, node)[0]):
                by_row[row] = _best_given_row(forest, scores, node, row)[1]
            for state in range(starts[above + 1] - starts[above]):
                scores[starts[above] + state] += by_row[
                    forest.row_of[rows_start(forest, node) + state]
                ]


@bare_kernel
def _down(forest: Forest, nodes: Ints, scores: Floats, states: Ints) -> float:
    at_roots = 0.0
    for node in nodes:
        above = forest.parent[node]
        row = forest.row_of[rows_start(forest, node) + states[above]] if above >= 0 else 0
        states[node], score = _best_given_row(forest, scores, node, row)
        at_roots += score if above < 0 else 0.0
    return at_roots
