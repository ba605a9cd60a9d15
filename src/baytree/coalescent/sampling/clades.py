"""Clades, the sets of rows under one node, across a weighted sample of trees."""

import numpy as np

from baytree._core.arrays import Array, Floats, Ints
from baytree._core.jit import bare_kernel
from baytree._core.slicing import slices
from baytree.coalescent.linkages import layout
from baytree.coalescent.sampling.pair_averages import add_at_ancestors, add_log_sizes, average_link


def clade_hashes(children: Ints) -> Array:
    """For (trees, merges, 2) children, a 64-bit name for each clade that all trees share."""
    n_trees, n_merges, _ = children.shape
    hashes = np.empty((n_trees, 2 * n_merges + 1), np.uint64)
    hashes[:, : n_merges + 1] = np.random.PCG64(0).random_raw(n_merges + 1)
    trees = np.arange(n_trees)[:, None]
    for step in range(n_merges):
        hashes[:, n_merges + 1 + step] = hashes[trees, children[:, step]].sum(axis=1)
    return hashes[:, n_merges + 1 :]


def common_ancestors(children: Ints, wanted: Ints) -> tuple[Ints, Ints]:
    """In each tree, the merge that first gathers each clade of `wanted`, and how many rows it has.

    `wanted` is the children of some merges, of a whole tree or of part of one.
    """
    n_trees, n_leaves = len(children), children.shape[1] + 1
    steps, sizes = (np.empty((n_trees, len(wanted)), np.int32) for _ in range(2))
    room = np.empty((3, 2 * n_leaves - 1), np.int64)
    for part in slices(n_trees, 20 * n_leaves):
        _find_ancestors(children[part], wanted, room, steps[part], sizes[part])
    return steps, sizes


@bare_kernel
def _find_ancestors(children: Ints, wanted: Ints, room: Ints, steps: Ints, sizes: Ints) -> None:
    n_leaves, parents, counts, found = children.shape[1] + 1, room[0], room[1], room[2]
    for leaf in range(n_leaves):
        counts[leaf], found[leaf] = 1, leaf
    for tree in range(len(children)):
        for step in range(n_leaves - 1):
            left, right = children[tree, step, 0], children[tree, step, 1]
            parents[left] = parents[right] = n_leaves + step
            counts[n_leaves + step] = counts[left] + counts[right]
        for step in range(len(wanted)):
            one, other = found[wanted[step, 0]], found[wanted[step, 1]]
            while one != other:  # A parent has a higher number than its children.
                one, other = parents[min(one, other)], max(one, other)
            found[n_leaves + step] = one
            steps[tree, step], sizes[tree, step] = one - n_leaves, counts[one]


def consensus_children(children: Ints, weights: Floats, few: dict[int, float]) -> Ints:
    """A tree with every clade that holds a majority, and average link for what they leave open.

    Two rows are as far apart as the mean log size of their smallest common clade, over a `few` of
    the trees, which are given with their weights.
    """
    n_leaves = children.shape[1] + 1
    distances = np.zeros((n_leaves, n_leaves), np.float32)
    for tree, weight in few.items():
        add_log_sizes(distances, children[tree].astype(np.int64), weight)
    # Those distances are at most 1, so no merge will cross the edge of a majority clade.
    merges, levels = _majority_tree(children, weights)
    add_at_ancestors(distances, merges, 2.0 * levels)
    return average_link(distances, np.ones(n_leaves))


def _majority_tree(children: Ints, weights: Floats) -> tuple[Ints, Floats]:
    """The merges that make the majority clades, and each one's level among the nested clades."""
    n_leaves = children.shape[1] + 1
    hashes = clade_hashes(children).ravel()
    _, firsts, numbers = np.unique(hashes, return_index=True, return_inverse=True)
    shares = np.bincount(numbers, np.repeat(weights, n_leaves - 1))
    clades = []
    for first in np.sort(firsts[shares > 0.5 + 1e-9]).tolist():
        tree, step = divmod(first, n_leaves - 1)
        sizes, starts = layout(children[tree].astype(np.int64))
        places = starts[:n_leaves] - starts[n_leaves + step]
        clades.append(np.flatnonzero((places >= 0) & (places < sizes[n_leaves + step])))

    tops, merges, levels = np.arange(n_leaves), [], [0] * n_leaves
    for rows in sorted(clades, key=len):
        node, *others = parts = np.unique(tops[rows]).tolist()
        level = 1 + max(levels[part] for part in parts)
        for other in others:
            merges.append((node, other))
            levels.append(level)
            node = len(levels) - 1
        tops[rows] = node
    return np.array(merges, np.int64), np.array(levels[n_leaves:], np.float64)
