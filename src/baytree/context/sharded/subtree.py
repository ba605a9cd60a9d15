"""CTW and MAPT over the sorted records of one prefix, in three passes.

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
from baytree.context.ctw import log_weight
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

# The columns of a node. CTW's R is exp(RATIO) * FACTOR, which spares a logarithm for each.
_LOW, _HIGH, _FOOT, _FIRST = range(4)
_RATIO, _BEST, _REGRET, _FACTOR, _N_NODES = range(5)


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
    return 16 * packing.n_words + 4 * row_width(packing.n_symbols) + 58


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
        room.empty("values", np.float64, size, 4),
    )
    _unseen_regrets(prior, m, tree.unseen_regret)
    shared, n_levels = room.empty("shared", np.int16, size + 1), prior.depth + 2
    _count_distinct(tree, weights, shared)
    opened, rising = np.empty((n_levels, 4), np.int64), rising_factorials(concentration, m)
    top = _link(tree, shared, rising, opened, np.zeros(n_levels))
    _weigh(tree, shared, top + 1, np.empty((n_levels, 5)))
    return tree, top


@bare_kernel
def _unseen_regrets(prior: TreePrior, n_symbols: int, regrets: Floats) -> None:
    regrets[prior.depth] = np.inf
    for depth in range(prior.depth - 1, -1, -1):
        odds = prior.log_split + n_symbols * prior.best_unseen[depth + 1] - prior.log_stop
        regrets[depth] = min(odds, regrets[depth + 1]) if odds > 0 else -odds


@bare_kernel
def _count_distinct(tree: Subtree, weights: Ints, shared: Ints) -> None:
    """The first call compiles without inner loops, for the usual case of DNA."""
    if tree.records.shape[1] == 1 and tree.totals.shape[1] == LANES:
        _fill_totals(tree, weights, shared)
    else:
        _fill_totals(tree, weights, shared)


@bare_inline
def _fill_totals(tree: Subtree, weights: Ints, shared: Ints) -> None:
    """Fill in `example`, `totals`, and the length `shared` with the context before, or -1."""
    packing, records, totals = tree.packing, tree.records, tree.totals
    all_bits, per_symbol = 64 * records.shape[1] - packing.bits, 2**32 // packing.bits + 1
    size = before = 0
    for symbol in range(totals.shape[1]):
        totals[0, symbol] = 0
    for at in range(len(records)):
        same = shared_bits(records, at - 1, at) if at else 0
        length, old = context_bits(packing, records, at), uint64(size)
        # Write a new context in any case, and keep it only if it is one: a branch costs more.
        common = min(same, length, before) * per_symbol >> 32
        shared[old], tree.example[old] = packing.prefix_length + common, at
        before, size = length, size + (same < all_bits)
        weight, symbol = weights[at] if len(weights) else 1, follower(packing, records, at)
        for block in range(0, totals.shape[1], LANES):
            for lane in range(LANES):
                column, gain = uint64(block + lane), weight * (block + lane == symbol)
                totals[uint64(size), column] = totals[old, column] + gain
    shared[0] = shared[size] = -1


@bare_kernel
def _link(tree: Subtree, shared: Ints, rising: Floats, opened: Ints, sums: Floats) -> int:
    if tree.totals.shape[1] == LANES:  # As in `_count_distinct`.
        return _make_nodes(tree, shared, rising, opened, sums)
    return _make_nodes(tree, shared, rising, opened, sums)


@bare_inline
def _make_nodes(tree: Subtree, shared: Ints, rising: Floats, opened: Ints, sums: Floats) -> int:
    """Make the nodes, each with its log G as RATIO, and return the top.

    `opened` stacks the nodes that await children, and `sums` their children's log P_e so far. Each
    step files one child, and may open a node or close one. No processor can guess which, so the
    step writes both, and keeps what applies.
    """
    top, n_nodes, node, child, low, high = 0, 0, uint64(0), ~0, 0, 1
    opened[0, _FOOT], tree.values[node, _RATIO] = -1, 0.0
    while True:
        log_pe = _score(tree, rising, low, high)
        tree.values[node, _RATIO] -= log_pe  # If the last step kept that node, it is the child.
        depth, onward = opened[uint64(top), _FOOT], int64(shared[uint64(high)])
        if max(depth, onward) < 0:
            return child
        new, opens, closes = uint64(top + 1), int64(depth < onward), int64(depth > onward)
        opened[new, _LOW], opened[new, _FOOT], opened[new, _FIRST] = low, onward, child
        tree.next_child[uint64(low)], sums[new] = child, 0.0
        parent, node = uint64(top + opens), uint64(n_nodes)
        sums[parent] += log_pe
        tree.nodes[node, _LOW], tree.nodes[node, _HIGH] = opened[parent, _LOW], high
        tree.nodes[node, _FOOT], tree.nodes[node, _FIRST] = depth, opened[parent, _FIRST]
        tree.values[node, _RATIO] = sums[parent]
        child = ~high + closes * (n_nodes - ~high)
        low = int64(tree.nodes[node, uint64(_HIGH - closes)])  # Or its LOW, without a branch.
        top, n_nodes, high = top + opens - closes, n_nodes + closes, high + 1 - closes


@bare_kernel
def _weigh(tree: Subtree, shared: Ints, n_nodes: int, sums: Floats) -> None:
    """CTW and MAPT. A row of `sums` gathers the sibling nodes whose runs start at that depth."""
    prior, m = tree.prior, tree.packing.n_symbols
    for depth in range(len(sums)):
        _clear(sums, depth)
    for child in range(n_nodes):
        node = uint64(child)
        foot = int64(tree.nodes[node, _FOOT])
        gain, below = tree.values[node, _RATIO], uint64(foot + 1)
        ratio, factor = gain + sums[below, _RATIO], sums[below, _FACTOR]
        best = gain + sums[below, _BEST] + m * prior.best_unseen[below]
        unseen = tree.unseen_regret[below] if sums[below, _N_NODES] < m else np.inf
        tree.values[node, _RATIO], tree.values[node, _FACTOR] = ratio, factor
        tree.values[node, _BEST] = best
        tree.values[node, _REGRET] = min(sums[below, _REGRET], unseen)
        _clear(sums, below)

        low, high = _range_of(tree, child)
        depth = int64(max(shared[uint64(low)], shared[uint64(high)])) + 1
        at, run = uint64(depth), foot - depth + 1
        stop, split = prior.log_halt[uint64(run)], run * prior.log_split + ratio
        lesser = math.exp(-min(abs(stop - split), 300.0))
        sums[at, _RATIO] += max(stop, split)
        sums[at, _FACTOR] *= factor + lesser if split > stop else 1.0 + factor * lesser
        if sums[at, _FACTOR] > 1e100:
            sums[at, _RATIO] += math.log(sums[at, _FACTOR])
            sums[at, _FACTOR] = 1.0
        sums[at, _BEST] += log_best(prior, best, depth, foot) - prior.best_unseen[at]
        sums[at, _REGRET] = min(sums[at, _REGRET], least_regret(tree, child, depth))
        sums[at, _N_NODES] += 1


@bare_inline
def _clear(sums: Floats, at: int) -> None:
    sums[at, _RATIO] = sums[at, _BEST] = sums[at, _N_NODES] = 0.0
    sums[at, _REGRET], sums[at, _FACTOR] = np.inf, 1.0


@bare_inline
def _score(tree: Subtree, rising: Floats, low: int, high: int) -> float:
    """Nearly all counts fit a byte, and for those `log_rising` compiles to one look-up."""
    value, seen = 0.0, int64(0)
    for block in range(0, tree.totals.shape[1], LANES):
        for lane in range(LANES):
            count = _count(tree, low, high, block + lane)
            value, seen = value + log_rising(rising[0], count & 255), seen + count
    if seen > 255:
        value = 0.0
        for symbol in range(tree.totals.shape[1]):
            value += log_rising(rising[0], _count(tree, low, high, symbol))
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
    ratio = float(tree.values[child, _RATIO]) + math.log(tree.values[child, _FACTOR])
    run = int64(tree.nodes[child, _FOOT]) - depth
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
