"""CTW and MAPT over the sorted records of one prefix, in a single sweep.

The recursions are those of `ctw` and `mapt`, and the nodes are those of an index: the contexts at
which the records part ways. But nothing is ever added to this tree, so a node is just a range of
the distinct contexts, and its counts are the difference of two running totals.

A child is a node, or ``~i`` for the i-th distinct context.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64, uint64
from baytree._core.jit import bare_inline, bare_kernel
from baytree.context.ctw import log_weight, weight_parts
from baytree.context.dirichlet import log_rising, rising_factorials
from baytree.context.mapt import log_best
from baytree.context.prior import TreePrior
from baytree.context.sharded.records import (
    Packing,
    context_bits,
    follower,
    shared_bits,
    symbol_after,
)
from baytree.context.sharded.workspace import Workspace

SYMBOL, CHILD, DEPTH = range(3)
"""The columns of a list of contexts. A marker is a leaf, so it has the greatest depth."""

LANES = 4  # Rows of counts are padded to a multiple of this, so that loops over them unroll.

# The columns of a node. While it is open, HIGH counts the children that are nodes.
_LOW, _HIGH, _FOOT, _FIRST = range(4)
_RATIO, _BEST, _REGRET, _FACTOR = range(4)


class Subtree(NamedTuple):
    packing: Packing
    prior: TreePrior
    unseen_regret: Floats  # By depth: what `least_regret` is where the records never part.
    records: Ints
    example: Ints  # For each distinct context, one of its records.
    totals: Ints  # Row i counts the symbols after the contexts before the i-th.
    next_child: Ints  # For each distinct context, the largest child that starts with it.
    nodes: Ints
    values: Floats


def row_width(n_symbols: int) -> int:
    """Of a row of counts."""
    return -(-n_symbols // LANES) * LANES


def bytes_per_record(packing: Packing) -> int:
    return 16 * packing.n_words + 4 * row_width(packing.n_symbols) + 48


def weigh_records(
    records: Ints,
    weights: Ints,
    packing: Packing,
    prior: TreePrior,
    concentration: float,
    room: Workspace,
) -> tuple[Subtree, int]:
    """The tree of sorted records, and its top. Each counts once if there are no `weights`."""
    size, m = len(records), packing.n_symbols
    count_type = np.int32 if weights.sum() < 2**31 else np.int64
    tree = Subtree(
        packing,
        prior,
        np.empty(prior.depth + 1),
        records,
        room.empty("example", np.int32, size),
        room.empty("totals", count_type, size + 1, row_width(m)),
        room.empty("next_child", np.int32, size + 1),
        room.empty("nodes", np.int32, size, 4),
        room.empty("values", np.float64, size, 3),
    )
    _unseen_regrets(prior, m, tree.unseen_regret)
    n_distinct = _count_distinct(tree, weights)
    opened, sums = np.empty((prior.depth + 2, 4), np.int64), np.empty((prior.depth + 2, 4))
    return tree, _sweep(tree, n_distinct, rising_factorials(concentration, m), opened, sums)


@bare_kernel
def _unseen_regrets(prior: TreePrior, n_symbols: int, regrets: Floats) -> None:
    regrets[prior.depth] = np.inf
    for depth in range(prior.depth - 1, -1, -1):
        odds = prior.log_split + n_symbols * prior.best_unseen[depth + 1] - prior.log_stop
        regrets[depth] = min(odds, regrets[depth + 1]) if odds > 0 else -odds


@bare_kernel
def _count_distinct(tree: Subtree, weights: Ints) -> int:
    """Fill in `example` and `totals`, and in `next_child` the length shared with the one before."""
    packing, records, totals = tree.packing, tree.records, tree.totals
    all_bits, per_symbol = 64 * records.shape[1] - packing.bits, 2**32 // packing.bits + 1
    size = before = 0
    for symbol in range(totals.shape[1]):
        totals[0, symbol] = 0
    for at in range(len(records)):
        shared = shared_bits(records, at - 1, at) if at else 0
        length, old = context_bits(packing, records, at), uint64(size)
        # Write a new context in any case, and keep it only if it is one: a branch costs more.
        common = min(shared, length, before) * per_symbol >> 32
        tree.next_child[old], tree.example[old] = packing.prefix_length + common, at
        before, size = length, size + (shared < all_bits)
        weight, symbol = weights[at] if len(weights) else 1, follower(packing, records, at)
        for block in range(0, totals.shape[1], LANES):
            for lane in range(LANES):
                column = uint64(block + lane)
                totals[uint64(size), column] = totals[old, column] + weight * (
                    block + lane == symbol
                )
    tree.next_child[size] = -1
    return size


@bare_kernel
def _sweep(tree: Subtree, n_distinct: int, rising: Floats, opened: Ints, sums: Floats) -> int:
    """`opened` stacks the nodes that still await children, and `sums` what they have so far."""
    prior, m = tree.prior, tree.packing.n_symbols
    top, n_nodes, child = uint64(0), 0, 0
    opened[0, _FOOT] = -1
    for context in range(n_distinct):
        child, low, shared = ~context, context, int64(tree.next_child[uint64(context + 1)])
        log_pe = _score(tree, rising, context, context + 1)
        while True:
            if opened[top, _FOOT] < shared:
                top += uint64(1)
                opened[top, _LOW], opened[top, _HIGH] = low, 0
                opened[top, _FOOT], opened[top, _FIRST] = shared, child
                sums[top, _RATIO] = sums[top, _BEST] = 0.0
                sums[top, _REGRET], sums[top, _FACTOR] = np.inf, 1.0
            if not top:
                break
            depth = opened[top, _FOOT]
            tree.next_child[uint64(low)], ratio, best = child, log_pe, log_pe
            if child >= 0:
                node = uint64(child)
                foot = int64(tree.nodes[node, _FOOT])
                larger, factor = weight_parts(prior, tree.values[node, _RATIO], foot - depth)
                ratio += larger
                best += log_best(prior, tree.values[node, _BEST], depth + 1, foot)
                best -= prior.best_unseen[uint64(depth + 1)]
                sums[top, _FACTOR] *= factor
                sums[top, _REGRET] = min(sums[top, _REGRET], least_regret(tree, child, depth + 1))
                opened[top, _HIGH] += 1
            sums[top, _RATIO] += ratio
            sums[top, _BEST] += best
            if depth == shared:
                break
            child, low, node, n_nodes = n_nodes, opened[top, _LOW], uint64(n_nodes), n_nodes + 1
            log_pe = _score(tree, rising, low, context + 1)
            tree.nodes[node, _LOW], tree.nodes[node, _HIGH] = low, context + 1
            tree.nodes[node, _FOOT], tree.nodes[node, _FIRST] = depth, opened[top, _FIRST]
            ratio, regret = sums[top, _RATIO] - log_pe, sums[top, _REGRET]
            if opened[top, _HIGH]:
                ratio += math.log(sums[top, _FACTOR])
            if opened[top, _HIGH] < m:
                regret = min(regret, tree.unseen_regret[uint64(depth + 1)])
            best = sums[top, _BEST] - log_pe + m * prior.best_unseen[uint64(depth + 1)]
            tree.values[node, _RATIO], tree.values[node, _BEST] = ratio, best
            tree.values[node, _REGRET] = regret
            top -= uint64(1)
    return child


@bare_inline
def _score(tree: Subtree, rising: Floats, low: int, high: int) -> float:
    value, seen = 0.0, int64(0)
    for block in range(0, tree.totals.shape[1], LANES):
        for lane in range(LANES):
            count = _count(tree, low, high, block + lane)
            value, seen = value + log_rising(rising[0], count), seen + count
    return value - log_rising(rising[1], seen)


@bare_inline
def _count(tree: Subtree, low: int, high: int, symbol: int) -> int:
    return int64(
        tree.totals[uint64(high), uint64(symbol)] - tree.totals[uint64(low), uint64(symbol)]
    )


@bare_inline
def _range_of(tree: Subtree, child: int) -> tuple[int, int]:
    node = uint64(max(child, 0))  # Read in any case, which spares a branch.
    low, high = int64(tree.nodes[node, _LOW]), int64(tree.nodes[node, _HIGH])
    return (~child, -child) if child < 0 else (low, high)


@bare_inline
def count_symbols(tree: Subtree, child: int, counts: Ints) -> int:
    """Fill in a row of `counts`, and return their sum."""
    low, high = _range_of(tree, child)
    seen = 0
    for block in range(0, tree.totals.shape[1], LANES):
        for lane in range(LANES):
            count = _count(tree, low, high, block + lane)
            counts[uint64(block + lane)], seen = count, seen + count
    return seen


@bare_inline
def list_children(tree: Subtree, child: int, depth: int, rows: Ints, first: int) -> int:
    """Of the context at `depth` in the run of `child`: a row of symbol, child and depth for each.

    They start at row `first`, in order of symbol but for the marker. Returns where they end.
    """
    low, high = _range_of(tree, child)
    if child >= 0 and depth == tree.nodes[uint64(child), _FOOT]:
        child = int64(tree.nodes[uint64(child), _FIRST])
    while low < high:
        at, record = uint64(first), int64(tree.example[uint64(low)])
        symbol = symbol_after(tree.packing, tree.records, record, depth)
        rows[at, SYMBOL], rows[at, CHILD] = symbol, child
        rows[at, DEPTH] = tree.prior.depth if symbol == tree.packing.n_symbols else depth + 1
        low, first = _range_of(tree, child)[1], first + 1
        child = int64(tree.next_child[uint64(low)])
    return first


@bare_inline
def log_ratio_at(tree: Subtree, child: int, depth: int) -> float:
    """CTW's log R, at `depth` in the run of `child`."""
    if child < 0:
        return 0.0
    ratio, run = float(tree.values[child, _RATIO]), int64(tree.nodes[child, _FOOT]) - depth
    return log_weight(tree.prior, ratio, run) if run else ratio


@bare_inline
def best_at(tree: Subtree, child: int, depth: int) -> float:
    """MAPT's log B, at `depth` in the run of `child`. It is -inf at the greatest depth."""
    prior, m = tree.prior, tree.packing.n_symbols
    if depth >= prior.depth:
        return -np.inf
    unseen = float(prior.best_unseen[uint64(depth + 1)])
    if child < 0:
        return m * unseen
    best, foot = float(tree.values[uint64(child), _BEST]), int64(tree.nodes[uint64(child), _FOOT])
    along_run = (m - 1) * unseen + log_best(prior, best, depth + 1, foot)
    return best if foot == depth else along_run


@bare_inline
def best_log_odds(tree: Subtree, child: int, depth: int) -> float:
    """Of the best subtree that splits this context, against a leaf."""
    return tree.prior.log_split + best_at(tree, child, depth) - tree.prior.log_stop


@bare_inline
def least_regret(tree: Subtree, child: int, depth: int) -> float:
    """How far the second best subtree of this context falls short of the best."""
    if child < 0:
        return float(tree.unseen_regret[uint64(depth)])
    odds = best_log_odds(tree, child, depth)
    if odds <= 0:
        return -odds
    regret = min(odds, float(tree.values[uint64(child), _REGRET]))
    for below in range(depth + 1, tree.nodes[uint64(child), _FOOT] + 1):
        regret = min(regret, tree.unseen_regret[uint64(below)])
    return regret
