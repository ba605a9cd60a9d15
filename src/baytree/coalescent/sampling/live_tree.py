"""A tree that can be pruned and grafted, and that works out a message only when it is needed.

Row b of the partials is what the leaves below node b say about b. Row `n_nodes + b` is what all the
other leaves say about the parent of b. A change spoils the first kind above it, and the second kind
everywhere else.
"""

from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.jit import bare_inline, bare_kernel, kernel
from baytree.coalescent.sampling.pair_averages import reorder
from baytree.coalescent.sampling.partials import FOREVER, Partials, join, score


class LiveTree(NamedTuple):
    """Inner nodes are in no order. One more node, the top, is `FOREVER` above the root."""

    parents: Ints
    children: Ints  # (nodes, 2)
    heights: Floats
    order: Ints  # Of the leaves, in a sweep
    firsts: Ints  # The first place in that order of a leaf below each node
    has_below: Bools  # Whether the message from below is up to date
    stamps: Ints  # The message from above is up to date if its stamp is the top's.
    stack: Ints  # (2, nodes)
    powers: Floats  # (2, columns): those of the leaves, and room for `score`


def n_messages(n_leaves: int) -> int:
    """Two for each node, and two spare."""
    return 4 * n_leaves


@kernel
def plant(merges: Ints, merge_heights: Floats, order: Ints, powers: Floats) -> LiveTree:
    """The tree of these merges, which are in order, with no message known."""
    n_leaves = len(order)
    size = 2 * n_leaves
    parents, children = np.full(size, size - 1), np.full((size, 2), size - 2)
    heights, firsts = np.zeros(size), np.zeros(size, np.int64)
    has_below, stamps = np.zeros(size, np.bool_), np.zeros(size, np.int64)
    for place in range(n_leaves):
        firsts[order[place]], has_below[place] = place, True
    for step in range(n_leaves - 1):
        node, left, right = n_leaves + step, merges[step, 0], merges[step, 1]
        children[node, 0], children[node, 1], heights[node] = left, right, merge_heights[step]
        parents[left] = parents[right] = node
        firsts[node] = min(firsts[left], firsts[right])
    children[-1, 1], heights[-1], stamps[-1] = size - 1, FOREVER, 1
    stack = np.zeros((2, size), np.int64)
    return LiveTree(parents, children, heights, order, firsts, has_below, stamps, stack, powers)


def in_order(tree: LiveTree) -> tuple[Ints, Floats]:
    """The children and heights of the merges, numbered as in a linkage."""
    n_leaves = len(tree.order)
    heights = tree.heights[n_leaves:-1]
    steps = np.argsort(heights, kind="stable")
    return reorder(tree.children[n_leaves:-1], steps), heights[steps]


@bare_inline
def sibling(tree: LiveTree, node: int) -> int:
    parent = tree.parents[node]
    return tree.children[parent, 0] + tree.children[parent, 1] - node  # type: ignore[no-any-return]


@bare_inline
def prune(tree: LiveTree, node: int) -> int:
    """Take out a subtree with its parent, and return the branch that they were on."""
    branch = sibling(tree, node)
    _relink(tree, tree.parents[node], branch)
    _spoil(tree, tree.parents[branch])
    return branch


@bare_inline
def graft(tree: LiveTree, node: int, branch: int) -> None:
    """Put the pruned parent of `node` on the branch above another node."""
    parent = tree.parents[node]
    _relink(tree, branch, parent)
    tree.children[parent, 0], tree.children[parent, 1] = node, branch
    tree.parents[branch], tree.stamps[parent] = parent, 0
    _spoil(tree, parent)


@bare_kernel
def fit_at(tree: LiveTree, partials: Partials, node: int, branch: int, height: float) -> float:
    """The log likelihood, but for a constant, were a pruned subtree to join a branch here."""
    heights, n_nodes = tree.heights, len(tree.parents) - 1
    _update_below(tree, partials, node)
    _update_below(tree, partials, branch)
    _update_above(tree, partials, branch)
    below, above = height - heights[branch], heights[tree.parents[branch]] - height
    join(partials, branch, below, n_nodes + branch, above, 2 * n_nodes)
    join(partials, node, height - heights[node], 2 * n_nodes, 0.0, 2 * n_nodes + 1)
    return score(partials.last, tree.powers[0], tree.powers[1])


@bare_inline
def _relink(tree: LiveTree, old: int, new: int) -> None:
    """Hang `new` where `old` hangs."""
    above = tree.parents[new] = tree.parents[old]
    tree.children[above, int(tree.children[above, 1] == old)] = new


@bare_inline
def _spoil(tree: LiveTree, node: int) -> None:
    """Note a change just below this node."""
    top, stamps = len(tree.parents) - 1, tree.stamps
    while node != top:
        left, right = tree.children[node, 0], tree.children[node, 1]
        tree.firsts[node], tree.has_below[node] = min(tree.firsts[left], tree.firsts[right]), False
        stamps[node] += stamps[node] == stamps[top]
        node = tree.parents[node]
    stamps[top] += 1


@bare_inline
def _update_below(tree: LiveTree, partials: Partials, node: int) -> None:
    if tree.has_below[node]:
        return
    heights, stale, count, done = tree.heights, tree.stack[0], 1, 0
    stale[0] = node
    while done < count:
        for side in range(2):
            stale[count] = child = tree.children[stale[done], side]
            count += not tree.has_below[child]
        done += 1
    for index in range(count - 1, -1, -1):
        node = stale[index]
        left, right, height = tree.children[node, 0], tree.children[node, 1], heights[node]
        join(partials, left, height - heights[left], right, height - heights[right], node)
        tree.has_below[node] = True


@bare_inline
def _update_above(tree: LiveTree, partials: Partials, node: int) -> None:
    # The root needs none: whatever its row holds is forgotten on the way down from the top.
    heights, stale, top, count = tree.heights, tree.stack[1], len(tree.parents) - 1, 0
    while tree.parents[node] != top and tree.stamps[node] != tree.stamps[top]:
        stale[count], count, node = node, count + 1, tree.parents[node]
    for index in range(count - 1, -1, -1):
        node = stale[index]
        parent, other = tree.parents[node], sibling(tree, node)
        _update_below(tree, partials, other)
        above = heights[tree.parents[parent]] - heights[parent]
        join(partials, other, heights[parent] - heights[other], top + parent, above, top + node)
        tree.stamps[node] = tree.stamps[top]
