"""What one shard sends back, and how the shards' trees are stitched into one.

Subtrees below different prefixes are independent, so a shard can run both passes on its own. It
then keeps only the nodes that its best trees could split. Each subtree that it cuts off becomes a
stump: one context with its counts, and the two values that the passes found for it.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.jit import bare_kernel
from baytree._core.limits import check_limit
from baytree._core.stored import require
from baytree.context import ctw, mapt
from baytree.context.index.counts import count_symbols, counts_of
from baytree.context.index.nodes import (
    MAX_LENGTH,
    ROOT,
    UNSEEN,
    Index,
    build_index,
    depth_of,
    n_steps,
    node_at,
)
from baytree.context.index.symbol_rows import entries, slots
from baytree.context.mapt import log_best
from baytree.context.model import Model, Settings
from baytree.context.prior import TreePrior
from baytree.data.symbols import GAP

MAX_SHARDED_TOP = 1000
_TIE = 1e-9


class Stumps(NamedTuple):
    """One row for each context that stands for a subtree, and each symbol that followed it."""

    windows: Ints  # The context, oldest symbol first, and then the symbol.
    counts: Ints
    stump_depth: Ints  # Where the subtree first branches, or the greatest depth if it never does.
    log_ratio: Floats
    log_best: Floats


def count_type(total: int) -> Any:
    return np.int32 if total < 2**31 else np.int64


def model_of_windows(windows: Ints, counts: Ints, settings: Settings) -> tuple[Model, Ints]:
    """Index distinct windows. Also returns the deepest node that holds each."""
    n_windows, width = len(windows), settings.depth + 2
    check_limit(n_windows * width, MAX_LENGTH, "symbols of the best trees' contexts", "lower depth")
    text = np.full((n_windows, width), GAP, windows.dtype)
    weights = np.empty((n_windows, width), count_type(int(counts.sum(dtype=np.int64))))
    text[:, 1:], weights[:, -1] = windows, counts
    positions = np.arange(width - 1, text.size, width, dtype=np.int32)
    index, placed = build_index(
        text.ravel(), settings.n_symbols, settings.depth, positions, weights.ravel()
    )
    nodes = np.empty(n_windows, np.int32)
    nodes[placed.position // width] = placed.node
    return Model(index, count_symbols(index, placed, weights.ravel()), settings), nodes


def stumps_of(model: Model, prefix_length: int, n_best: int) -> Stumps:
    """Condense a model that holds all the observations of some prefixes of this length."""
    index, tree_law = model.index, model.tree_law
    cut = np.array([ROOT])
    if index.max_depth:
        is_kept = _could_split(model, prefix_length, n_best)
        cut = entries(index.children, np.flatnonzero(is_kept))[2]
        cut = cut[~is_kept[np.maximum(cut, UNSEEN)]]
    which, symbols, counts = counts_of(index, model.counts, cut)
    nodes = np.maximum(cut, UNSEEN)[which]
    positions = np.where(nodes == UNSEEN, ~cut[which], index.position[nodes])
    windows = np.empty((len(which), index.max_depth + 1), index.text.dtype)
    for back in range(1, index.max_depth + 1):
        windows[:, -1 - back] = index.text[np.maximum(positions - back, 0)]
    windows[:, -1] = symbols
    return Stumps(
        windows, counts, index.depth[nodes], tree_law.log_ratio[nodes], tree_law.best[nodes]
    )


def _could_split(model: Model, prefix_length: int, n_best: int) -> Bools:
    """The nodes above the prefixes, and those split in any of the best subtrees of a prefix.

    Each node that would rather stop gives a different subtree when it is forced to split. So the
    regret of the k-th such node bounds the regret of the k-th best subtree.
    """
    index, tree_law = model.index, model.tree_law
    is_shallow = index.depth < prefix_length
    regret, is_forced = np.where(is_shallow, 0.0, np.inf), np.zeros(index.n_nodes, np.bool_)
    _regrets(index, tree_law.prior, tree_law.order, tree_law.best, prefix_length, regret, is_forced)
    shallow = np.flatnonzero(is_shallow)
    tops = np.union1d(shallow, np.maximum(entries(index.children, shallow)[2], ROOT))
    for before, top in pairwise(tops.tolist()):  # Each subtree is numbered up to its top.
        if top - before > n_best:
            below = regret[before + 1 : top + 1]
            forced = below[is_forced[before + 1 : top + 1]]
            if len(forced) > n_best:
                below[below > np.partition(forced, n_best)[n_best] + _TIE] = np.inf
    return regret < np.inf


@bare_kernel
def _regrets(
    index: Index,
    prior: TreePrior,
    order: Ints,
    best: Floats,
    prefix_length: int,
    regret: Floats,
    is_forced: Bools,
) -> None:
    """What it costs to split each node, given that the top node of its prefix splits."""
    for step in range(n_steps(index, order) - 1, -1, -1):
        node = node_at(index, order, step)
        for slot in slots(index.children, node):
            child, top = index.children.values[slot], index.depth[node] + 1
            foot = depth_of(index, child)
            if foot < prior.depth:
                through = prior.run_cost[foot] - prior.run_cost[top] + prior.log_split + best[child]
                loss = (log_best(prior, best[child], top, foot) - through) * (top > prefix_length)
                regret[child], is_forced[child] = regret[node] + loss, loss > _TIE


def joined(parts: Sequence[Stumps]) -> Stumps:
    return Stumps(*map(np.concatenate, zip(*parts, strict=True)))


def stitch(kept: Stumps, settings: Settings) -> Model:
    """The whole tree, as far down as the shards kept it."""
    model, nodes = model_of_windows(kept.windows, kept.counts, settings)
    is_stump = kept.stump_depth < settings.depth
    stumps, depths = nodes[is_stump], kept.stump_depth[is_stump]
    require((model.index.depth[stumps] == settings.depth).all(), "nothing branches in a stump")
    above = np.flatnonzero(model.index.depth < settings.depth)
    model.index.depth[stumps] = depths
    which, _, below = entries(model.index.children, above)
    feet = model.index.depth[np.maximum(below, UNSEEN)]
    require((feet > model.index.depth[above[which]]).all(), "a stump is below its parent")
    tree_law = model.tree_law
    log_ratio, best = tree_law.gains.copy(), tree_law.gains.copy()
    log_ratio[stumps] = kept.log_ratio[is_stump]
    # The pass adds what unseen children are worth, and all of a stump's children look unseen.
    unseen = settings.n_symbols * tree_law.prior.best_unseen[depths + 1]
    best[stumps] = kept.log_best[is_stump] - unseen
    ctw.weigh(model.index, tree_law.prior, tree_law.order, log_ratio)
    mapt.maximise(model.index, tree_law.prior, tree_law.order, best)
    tree_law.log_ratio, tree_law.best = log_ratio, best
    return model
