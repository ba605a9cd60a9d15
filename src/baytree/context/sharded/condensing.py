"""What is kept of a prefix's subtree, once it is weighed.

A context is *opened*, so that its children are listed too, if one of the k best subtrees differs
from the best at or below it, or if it is among those that predictions mostly rest on. Each of the
rest stands for all below it: with the values that CTW and MAPT found there, and its best
subtree, folded.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.casts import int64
from baytree._core.jit import bare_kernel, kernel
from baytree.context.sharded.folding import fold
from baytree.context.sharded.subtree import (
    CHILD,
    DEPTH,
    SYMBOL,
    Subtree,
    best_at,
    best_log_odds,
    count_symbols,
    least_regret,
    list_children,
    log_ratio_at,
    row_width,
)
from baytree.context.trees.shapes import BEST, splits

_PARENT, _START, _STOP = range(3, 6)  # More columns of a list of contexts.
_REVERSAL = -(2**31)
_RATIO, _BEST, _ODDS, _REGRET, _SEEN = range(5)


class Condensed(NamedTuple):
    """A trie of contexts, parents first."""

    parent: Ints
    symbol: Ints
    log_ratio: Floats
    log_best: Floats
    regret: Floats  # How far the second best subtree falls short of the best.

    which: Ints  # With the next two: so many of this follower after this context.
    followers: Ints
    counts: Ints

    tops: Ints  # The contexts whose best subtree is folded.
    lengths: Ints  # Of their bytes.
    sizes: Floats
    folded: list[Ints]  # In lots until they are read, since joining them doubles their memory.

    def all_folded(self) -> Ints:
        if len(self.folded) != 1:
            self.folded[:] = [np.concatenate([np.zeros(0, np.uint8), *self.folded])]
        return self.folded[0]


def stump(counts: Ints, log_ratio: float = 0.0, log_best: float = 0.0) -> Condensed:
    """A single context, with a count for each symbol."""
    followers = np.flatnonzero(counts).astype(np.int8)
    return Condensed(
        parent=np.full(1, -1, np.int32),
        symbol=np.zeros(1, np.int8),
        log_ratio=np.array([log_ratio]),
        log_best=np.array([log_best]),
        regret=np.array([np.inf]),
        which=np.zeros(len(followers), np.int32),
        followers=followers,
        counts=counts[followers],
        tops=np.zeros(0, np.int32),
        lengths=np.zeros(0, np.int64),
        sizes=np.zeros((0, 3)),
        folded=[],
    )


def condense(tree: Subtree, top: int, depth: int, n_trees: int, n_contexts: int) -> Condensed:
    """Keep enough of a subtree, from `depth` down, for so many trees and predictor contexts."""
    m = tree.packing.n_symbols
    room, spare = n_contexts + 8 * n_trees * (m + 1), np.empty(row_width(m), np.int64)
    while True:
        kept, values = np.empty((room, 6), np.int32), np.empty((room, 5))
        kept[0, [SYMBOL, CHILD, DEPTH]] = 0, top, depth
        _describe(tree, kept, values, 0, -1, spare)
        size = _open_heaviest(tree, kept, values, n_contexts, spare)
        if size := _open_contenders(tree, kept, values, size, n_trees, spare):
            break
        room *= 4
    kept, values, counts = (
        kept[:size],
        values[:size],
        np.empty((size, len(spare)), tree.totals.dtype),
    )
    is_top = np.empty(size, np.bool_)
    _finish(tree, kept, values, counts, is_top)
    which, followers = np.nonzero(counts)
    tops = np.flatnonzero(is_top).astype(np.int32)
    folded, lengths, sizes = fold(tree, kept[tops, CHILD], kept[tops, DEPTH])
    context = kept[:, _PARENT].copy(), kept[:, SYMBOL].astype(np.int8)
    scores = values[:, _RATIO].copy(), values[:, _BEST].copy(), values[:, _REGRET].copy()
    entries = which.astype(np.int32), followers.astype(np.int8), counts[which, followers]
    return Condensed(*context, *scores, *entries, tops, lengths, sizes, [folded])


@kernel
def _open_heaviest(tree: Subtree, kept: Ints, values: Floats, most: int, spare: Ints) -> int:
    """As `pruning` does, given that the tree gets to the top. Returns how many are kept."""
    size, prior_odds = 1, tree.prior.log_split - tree.prior.log_stop
    heap, waiting, reach = [(0.0, 0, 0.0)][:0], range(0, 1), 1.0
    while size < most:
        for at in waiting:
            through = reach / (1.0 + math.exp(min(-prior_odds - values[at, _RATIO], 700.0)))
            weight = through * values[at, _SEEN]
            if values[at, _ODDS] > -np.inf and values[at, _SEEN] > 1 and weight > 1e-3:
                heapq.heappush(heap, (-weight, at, through))
        if not len(heap):
            break
        _, at, reach = heapq.heappop(heap)
        before, size = size, _open(tree, kept, values, size, at, spare)
        waiting = range(before, size)
    return size


@kernel
def _open_contenders(
    tree: Subtree, kept: Ints, values: Floats, size: int, n_trees: int, spare: Ints
) -> int:
    """Find the cheapest contexts at which to reverse the best choice. Returns 0 if room ran out.

    A context is queued by the least regret at or below it, and a reversal, as -1, by its own. Ties
    go to reversals and then to the deepest, since a large tree has ties by the million.
    """
    m = tree.packing.n_symbols
    heap = [(values[0, _REGRET], 0, 0, 0.0)]  # regret, -depth, context, regret of getting there
    while len(heap) and n_trees:
        regret, _, at, spent = heapq.heappop(heap)
        if regret == np.inf:
            break
        if at < 0:
            n_trees -= 1
            continue
        if size + m >= len(kept):
            return 0
        size = _open(tree, kept, values, size, at, spare)
        odds, below, n_seen = values[at, _ODDS], int64(kept[at, DEPTH]) + 1, 0
        heapq.heappush(heap, (spent + abs(odds), _REVERSAL, -1, 0.0))
        spent += max(-odds, 0.0)
        for child in range(int64(kept[at, _START]), int64(kept[at, _STOP])):
            heapq.heappush(heap, (spent + values[child, _REGRET], -below, child, spent))
            n_seen += kept[child, SYMBOL] < m
        if n_seen < m:
            heapq.heappush(heap, (spent + tree.unseen_regret[below], _REVERSAL, -1, 0.0))
    return size


@bare_kernel
def _open(tree: Subtree, kept: Ints, values: Floats, size: int, at: int, counts: Ints) -> int:
    """List the children of a context, unless they are already. Returns how many are then kept."""
    if kept[at, _STOP]:
        return size
    stop = list_children(tree, int64(kept[at, CHILD]), int64(kept[at, DEPTH]), kept, size)
    kept[at, _START], kept[at, _STOP] = size, stop
    for new in range(size, stop):
        _describe(tree, kept, values, new, at, counts)
    return stop


@bare_kernel
def _describe(
    tree: Subtree, kept: Ints, values: Floats, at: int, parent: int, counts: Ints
) -> None:
    child, depth = int64(kept[at, CHILD]), int64(kept[at, DEPTH])
    kept[at, _PARENT], kept[at, _STOP] = parent, 0
    values[at, _RATIO] = log_ratio_at(tree, child, depth)
    values[at, _BEST] = best_at(tree, child, depth)
    values[at, _ODDS] = best_log_odds(tree, child, depth)
    values[at, _REGRET] = least_regret(tree, child, depth)
    values[at, _SEEN] = count_symbols(tree, child, counts)


@bare_kernel
def _finish(tree: Subtree, kept: Ints, values: Floats, counts: Ints, is_top: Bools) -> None:
    for at in range(len(kept)):
        count_symbols(tree, int64(kept[at, CHILD]), counts[at])
        is_top[at] = not kept[at, _STOP] and splits(BEST, values[at, _ODDS], 0)
