"""Exact posterior probabilities of features of the tree: its contexts, and its memory length."""

import math
from collections.abc import Sequence

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64
from baytree._core.jit import bare_kernel
from baytree.context.ctw import log_weight
from baytree.context.index.nodes import ROOT, Index, child_of, depth_of
from baytree.context.index.symbol_rows import entries, span
from baytree.context.prior import TreePrior
from baytree.context.trees.shapes import DRAW, split_log_odds
from baytree.context.trees.tree_law import TreeLaw

_NEGLIGIBLE = 1e-18


def context_probabilities(tree_law: TreeLaw, context: Sequence[int]) -> tuple[float, float]:
    """The probabilities that `context` is a leaf, and that it is split."""
    index, prior = tree_law.index, tree_law.prior
    if len(context) > prior.depth:
        return 0.0, 0.0
    node, log_split = ROOT, 0.0
    for depth in range(len(context) + 1):
        if depth:
            node = child_of(index, node, depth - 1, context[depth - 1])
        log_odds = split_log_odds(index, prior, tree_law.log_ratio, DRAW, node, depth)
        log_leaf = log_split - np.logaddexp(0.0, log_odds)
        log_split -= np.logaddexp(0.0, -log_odds)
    return math.exp(log_leaf), math.exp(log_split)


def memory_length(tree_law: TreeLaw) -> Floats:
    """The law of 1 + the depth of the deepest split at which observations part, or 0 if none.

    Subtrees that the tree enters with probability under 1e-18 are left out.
    """
    index, prior = tree_law.index, tree_law.prior
    at_most = np.ones(prior.depth + 1)
    if prior.depth:
        node, parent = np.empty((2, index.n_nodes), np.int32)
        split, reach = np.empty((2, index.n_nodes))
        size = _list_likely(index, prior, tree_law.log_ratio, node, parent, split, reach)
        depth = index.depth[node[:size]].astype(np.int32)
        order = np.argsort(depth, kind="stable")
        parent, split = np.argsort(order).astype(np.int32)[parent[order]], split[order]
        depth = depth[order]
        # The root is in the index even if nothing parts there.
        parts = np.count_nonzero(entries(index.children, np.array([ROOT]))[2]) > 1
        before = np.searchsorted(depth, np.arange(depth[-1] + 1))
        known: dict[int, float] = {}
        for length, n_free in enumerate(np.maximum(before, int(not parts)).tolist()):
            if n_free not in known:
                known[n_free] = _stays_within(parent, split, n_free, reach)
            at_most[length] = known[n_free]
    return np.maximum(np.diff(at_most, prepend=0.0), 0.0)


@bare_kernel
def _list_likely(
    index: Index,
    prior: TreePrior,
    log_ratio: Floats,
    nodes: Ints,
    parent: Ints,
    split: Floats,
    reach: Floats,
) -> int:
    """List branching nodes with the chance that the foot of each splits, if its parent's does."""
    nodes[0], parent[0], size, at = ROOT, 0, 1, 0
    through = prior.log_split + log_ratio[ROOT]
    split[0] = reach[0] = math.exp(through - log_weight(prior, log_ratio[ROOT], int64(1)))
    while at < size:
        start, stop = span(index.children, int64(nodes[at]))
        for slot in range(start, stop):
            child = int64(index.children.values[slot])
            if depth_of(index, child) < prior.depth:
                run = index.depth[child] - index.depth[nodes[at]]
                through = run * prior.log_split + log_ratio[child]
                chance = math.exp(through - log_weight(prior, log_ratio[child], run))
                if reach[at] * chance > _NEGLIGIBLE:
                    nodes[size], parent[size], split[size] = child, at, chance
                    reach[size] = reach[at] * chance
                    size += 1
        at += 1
    return size


@bare_kernel
def _stays_within(parent: Ints, split: Floats, n_free: int, below: Floats) -> float:
    """The chance that no node splits but the first `n_free`, of nodes in order of depth."""
    for at in range(n_free):
        below[at] = 1.0
    within = 1.0
    for at in range(len(parent) - 1, -1, -1):
        within = 1.0 - split[at] + (split[at] * below[at] if at < n_free else 0.0)
        below[parent[at]] *= within
    return within
