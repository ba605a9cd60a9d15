"""The contexts that sources' trees may use: the commonest, and all that the whole sequence needs.

A short sequence keeps every context. In a long one the rest are too rare for any source to split
them with profit, and leaving them out makes a source a table that fits in the processor's cache.
"""

import math

import numpy as np

from baytree._core.arrays import Bools, Ints
from baytree.context.changes.evidence import Skeleton
from baytree.context.index.counts import count_symbols, counts_of
from baytree.context.index.linking import build_index
from baytree.context.index.nodes import ROOT
from baytree.context.index.symbol_rows import entries
from baytree.context.model import Model, Settings

_COMMON_ENTRIES = (1_400, 5_500)  # Every context of up to four bases, or five.
_OBSERVATIONS_PER_ENTRY = 64
_TABULATED_COUNTS = 1 << 14


def skeleton_of(text: Ints, settings: Settings, positions: Ints) -> Skeleton:
    """For the observations at `positions` of the text, in that order."""
    m, concentration = settings.n_symbols, settings.concentration
    index, placement = build_index(text, m, settings.depth, positions.copy())
    model = Model(index, count_symbols(index, placement), settings)
    nodes, parent, is_split = _kept(model)

    # Each observation belongs to the one kept leaf at or above its place in the index.
    leaf_above = np.zeros(index.n_nodes, np.int32)
    level = nodes[~is_split & (nodes > 0)]
    leaf_above[level] = np.flatnonzero(~is_split & (nodes > 0))
    while len(level):
        which, _, children = entries(index.children, level)
        is_node = children > 0
        leaf_above[children[is_node]] = leaf_above[level[which[is_node]]]
        level = children[is_node]
    leaf = np.empty(len(text), np.int32)
    leaf[placement.position] = leaf_above[placement.node]
    leaf[~nodes[nodes < 0]] = np.flatnonzero(nodes < 0)

    node, symbol, _ = counts_of(index, model.counts, nodes)
    keys = node.astype(np.int64) * m + symbol
    above = np.where(node > 0, keys.searchsorted(parent[node] * m + symbol), -1)
    depth = index.depth[np.maximum(nodes, 0)].astype(np.int64)
    run = np.where(is_split, depth - np.append(depth, -1)[parent], 1)
    log_split = np.where(is_split, run * settings.log_split, -np.inf)
    counts = np.arange(min(len(positions) + 1, _TABULATED_COUNTS))
    bases = concentration, m * concentration
    return Skeleton(
        m,
        float(concentration),
        parent.astype(np.int32),
        np.log(-np.expm1(log_split)),
        log_split,
        node.astype(np.int32),
        above.astype(np.int32),
        keys.searchsorted(leaf[positions].astype(np.int64) * m + text[positions]).astype(np.int32),
        np.array([list(map(math.lgamma, (base + counts).tolist())) for base in bases]),
    )


def _kept(model: Model) -> tuple[Ints, Ints, Bools]:
    """The index's nodes to keep, level by level; the place of each one's parent; which split."""
    index, log_ratio = model.index, model.tree_law.log_ratio
    fewest = _fewest_to_split(model)
    level, depth_above = np.array([ROOT]), np.array([-1])
    levels, parents, splits, n_above = [], [np.array([-1])], [], 0
    while len(level):
        node = np.maximum(level, 0)
        depth = index.depth[node].astype(np.int64)
        pays = log_ratio[node] + (depth - depth_above) * model.settings.log_split > 0
        is_split = (depth < index.max_depth) & (pays | (_sizes(model, node) >= fewest))
        levels.append(level)
        splits.append(is_split)
        opened = np.flatnonzero(is_split)
        which, _, children = entries(index.children, level[opened])
        parents.append(n_above + opened[which])
        level, depth_above, n_above = children, depth[opened[which]], n_above + len(level)
    return np.concatenate(levels), np.concatenate(parents), np.concatenate(splits)


def _fewest_to_split(model: Model) -> int:
    """The least number of observations such that splitting every context with as many is cheap."""
    index = model.index
    level, sizes, costs = np.array([ROOT]), np.zeros(0), np.zeros(0)
    fewest, budget = 0.0, np.clip(model.n_observations / _OBSERVATIONS_PER_ENTRY, *_COMMON_ENTRIES)
    while len(level := level[index.depth[level] < index.max_depth]):
        which, _, children = entries(index.children, level)
        owners = counts_of(index, model.counts, children)[0]
        sizes = np.append(sizes, _sizes(model, level))
        costs = np.append(costs, np.bincount(which[owners], minlength=len(level)))
        order = np.argsort(-sizes, kind="stable")
        fewest = max(fewest, sizes[order][costs[order].cumsum() > budget].max(initial=0) + 1)
        children = children[children > 0]
        level = children[_sizes(model, children) >= fewest]
    return min(int(fewest), model.n_observations)  # The root is always split.


def _sizes(model: Model, nodes: Ints) -> Ints:
    which, _, counts = entries(model.counts, nodes)
    return np.bincount(which, counts, len(nodes)).astype(np.int64)
