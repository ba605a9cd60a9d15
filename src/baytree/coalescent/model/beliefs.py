"""Belief propagation down a tree: what all the rows say about each node."""

from dataclasses import dataclass

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_kernel
from baytree._core.slicing import slices
from baytree.coalescent.model.messages import Messages, Process, join, pass_up, width
from baytree.coalescent.model.modelled_table import ModelledTable


@dataclass(frozen=True, eq=False)
class Beliefs:
    """Both messages on every branch of a tree of `n_nodes` nodes.

    Row b of `messages` is what the leaves below b say about b. Row `n_nodes + b` is what all the
    other leaves say about the parent of b, and has the parent's height. One spare row follows.
    """

    process: Process
    messages: Messages
    log_likelihood: float

    @property
    def n_nodes(self) -> int:
        return len(self.messages.heights) // 2

    @property
    def lengths(self) -> Floats:
        """Of the branch above each node; 0 at the root."""
        heights = self.messages.heights
        return heights[self.n_nodes : -1] - heights[: self.n_nodes]

    def at(self, nodes: Ints, rises: Floats) -> Messages:
        """The posterior at points that lie `rises` above these nodes, on their branches."""
        found = Messages(*(np.empty((len(nodes), *part.shape[1:])) for part in self.messages))
        for part in slices(len(nodes), width(self.messages)):
            _posteriors(self.process, self.messages, nodes, rises, found, part.start, part.stop)
        return found


def propagate(modelled: ModelledTable, children: Ints, heights: Floats) -> Beliefs:
    """Pass messages up a tree and back down."""
    n_leaves = modelled.n_rows
    n_nodes = 2 * n_leaves - 1
    process, messages = modelled.leaves(n_nodes=2 * n_nodes + 1, all_columns=True)
    log_z = pass_up(process, messages, children, heights, n_leaves)
    messages.heights[2 * n_nodes - 1] = heights[-1]
    for part in reversed(list(slices(n_leaves - 1, 2 * width(messages)))):
        _pass_down(process, messages, children, part.start, part.stop)
    return Beliefs(process, messages, float(log_z.sum()) + modelled.log_constant)


@bare_kernel
def _pass_down(process: Process, messages: Messages, children: Ints, start: int, stop: int) -> None:
    # Both processes are reversible, so a message runs down a branch just as it runs up one.
    heights, n_leaves = messages.heights, len(children) + 1
    outside = 2 * n_leaves - 1
    for step in range(stop - 1, start - 1, -1):
        parent = n_leaves + step
        above = heights[outside + parent] - heights[parent]
        for side in range(2):
            child, sibling = children[step, side], children[step, 1 - side]
            below = heights[parent] - heights[sibling]
            join(process, messages, outside + parent, above, sibling, below, outside + child)
            heights[outside + child] = heights[parent]


@bare_kernel
def _posteriors(
    process: Process,
    messages: Messages,
    nodes: Ints,
    rises: Floats,
    found: Messages,
    start: int,
    stop: int,
) -> None:
    heights, spare = messages.heights, len(messages.heights) - 1
    for row in range(start, stop):
        node, outside = nodes[row], spare // 2 + nodes[row]
        found.heights[row] = heights[node] + rises[row]
        above = max(heights[outside] - found.heights[row], 0.0)
        join(process, messages, node, rises[row], outside, above, spare)
        for column in range(found.means.shape[1]):
            found.means[row, column] = messages.means[spare, column]
        for column in range(found.variances.shape[1]):
            found.variances[row, column] = messages.variances[spare, column]
        for state in range(found.excess.shape[1]):
            found.excess[row, state] = messages.excess[spare, state]
