"""A prefix's best subtree in about three bytes a context.

On repetitive DNA the best tree has nearly as many contexts as the data have distinct ones, far
too many to hold as nodes. Most are of no other use, and are kept *folded*: as bytes, in preorder,
with the last child first.

    a split    its symbol + 128, and the number of its children that were seen
    a leaf     its symbol; then each follower (+ 128 if it is the last) and its count, 7 bits a byte

The marker is the symbol m. Unseen contexts are left out, since the prior alone settles them.
"""

from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.casts import int64, uint64
from baytree._core.jit import bare_inline, bare_kernel
from baytree._core.stored import require
from baytree.context.dirichlet import log_rising, rising_factorials
from baytree.context.sharded.subtree import (
    CHILD,
    DEPTH,
    LANES,
    SYMBOL,
    Subtree,
    best_log_odds,
    count_symbols,
    list_children,
    row_width,
)
from baytree.context.trees.shapes import BEST, splits

MOST_SYMBOLS = 127

N_SPLITS, N_LAST_SPLITS, DEEPEST = range(3)
"""The columns of a subtree's size. Last splits are those whose children have the greatest depth."""

_FLAG = 128


class Unfolded(NamedTuple):
    """The contexts below some tops, as they are stored. A parent of ``~i`` is the i-th top."""

    parent: Ints
    symbol: Ints
    is_split: Bools
    which: Ints  # With the next two: so many of this follower after this context.
    followers: Ints
    counts: Ints


class _Scores(NamedTuple):
    rising: Floats
    gains: Floats  # Empty if they are not wanted.


_NO_SCORES = _Scores(np.zeros((2, 0)), np.zeros(0))


def fold(tree: Subtree, tops: Ints, depths: Ints) -> tuple[Ints, Ints, Floats]:
    """The best subtrees of these children at these depths: the bytes, their lengths and sizes."""
    m, depth = tree.packing.n_symbols, tree.prior.depth
    # Where beta is small, the best subtree of an unseen context near the greatest depth is full.
    unseen, level = np.zeros((depth + 1, 2)), depth - 1
    while level >= 0 and splits(BEST, best_log_odds(tree, -1, level), 0):
        unseen[level] = m * unseen[level + 1] + [1, level == depth - 1]
        level -= 1
    stack, counts = np.empty(((depth + 1) * (m + 1), 3), np.int64), np.empty(row_width(m), np.int64)
    room = 8 * len(tree.records) + 1024
    while True:
        folded, lengths = np.empty(room, np.uint8), np.empty(len(tops), np.int64)
        sizes = np.zeros((len(tops), 3))
        if _fold(tree, tops, depths, unseen, stack, counts, folded, lengths, sizes):
            return folded[: lengths.sum()].copy(), lengths, sizes
        room *= 4


@bare_kernel
def _fold(
    tree: Subtree,
    tops: Ints,
    depths: Ints,
    unseen: Floats,
    stack: Ints,
    counts: Ints,
    folded: Ints,
    lengths: Ints,
    sizes: Floats,
) -> bool:
    """False if room ran out."""
    m, last, used = tree.packing.n_symbols, tree.prior.depth, 0
    for which in range(len(tops)):
        stack[0, SYMBOL], stack[0, CHILD], stack[0, DEPTH] = 0, tops[which], depths[which]
        top, start, n_splits, n_last, deepest = 0, used, 0.0, 0.0, 0
        while top >= 0:
            if used + 11 * len(counts) + 2 > len(folded):
                return False
            at = uint64(top)
            symbol, child, depth = stack[at, SYMBOL], stack[at, CHILD], stack[at, DEPTH]
            if not splits(BEST, best_log_odds(tree, child, depth), 0):
                folded[uint64(used)], top = symbol, top - 1
                count_symbols(tree, child, counts)
                used = _write_counts(counts, folded, used + 1)
                continue
            n_seen = list_children(tree, child, depth, stack, top) - top
            folded[uint64(used)], folded[uint64(used + 1)] = symbol + _FLAG, n_seen
            n_splits, n_last, deepest = (
                n_splits + 1,
                n_last + (depth + 1 == last),
                max(deepest, depth + 1),
            )
            if unseen[uint64(depth + 1), N_SPLITS]:
                n_unseen = m
                for seen in range(top, top + n_seen):
                    n_unseen -= stack[seen, SYMBOL] < m
                n_splits += n_unseen * unseen[depth + 1, N_SPLITS]
                n_last, deepest = n_last + n_unseen * unseen[depth + 1, N_LAST_SPLITS], last
            used, top = used + 2, top + n_seen - 1
        lengths[which] = used - start
        sizes[which, N_SPLITS], sizes[which, N_LAST_SPLITS] = n_splits, n_last
        sizes[which, DEEPEST] = deepest
    return True


@bare_inline
def _write_counts(counts: Ints, folded: Ints, used: int) -> int:
    last = used
    for block in range(0, len(counts), LANES):
        for lane in range(LANES):  # Each is written, and kept only if it was seen.
            count = counts[uint64(block + lane)]
            folded[uint64(used)], last = block + lane, used if count else last
            while count >= _FLAG:
                folded[uint64(used + 1)], count, used = count % _FLAG + _FLAG, count >> 7, used + 1
            folded[uint64(used + 1)] = count
            used += 2 * (count > 0)
    folded[uint64(last)] += _FLAG
    return used


class Stored(NamedTuple):
    """Some folded subtrees: where each starts, and how many levels it may have below its top."""

    folded: Ints
    starts: Ints
    levels: Ints
    n_symbols: int

    def measure(self) -> tuple[int, int]:
        """How many contexts and counts lie below the tops."""
        return self._read(_new(0, 0), _NO_SCORES)

    def unfold(self) -> Unfolded:
        self._read(found := _new(*self.measure()), _NO_SCORES)
        return found

    def gains(self, concentration: float, depth: int) -> Floats:
        """By depth: the log P_e of the contexts there, less that of the splits just above them."""
        scores = _Scores(rising_factorials(concentration, self.n_symbols), np.zeros(depth + 2))
        self._read(_new(0, 0), scores)
        return scores.gains

    def _read(self, found: Unfolded, scores: _Scores) -> tuple[int, int]:
        most = int(self.levels.max(initial=0)) + 1
        stack, sums = np.empty((most, 3), np.int64), np.zeros((most, self.n_symbols), np.int64)
        n_contexts, n_counts = _parse(
            self.folded, self.starts, self.levels, stack, sums, found, scores
        )
        require(n_contexts >= 0, "folded subtrees can be read")
        return n_contexts, n_counts


def _new(n_contexts: int, n_counts: int) -> Unfolded:
    sizes, kinds = [n_contexts] * 3 + [n_counts] * 3, ("i4", "i1", "?", "i4", "i1", "i8")
    return Unfolded._make(map(np.empty, sizes, kinds))


@bare_kernel
def _parse(
    folded: Ints,
    starts: Ints,
    levels: Ints,
    stack: Ints,
    sums: Ints,
    found: Unfolded,
    scores: _Scores,
) -> tuple[int, int]:
    """Trusts no byte. `stack` holds each open context, its children to come and if it has any."""
    m, n_contexts, n_counts, is_filled = sums.shape[1], 0, 0, len(found.parent) > 0
    for which in range(len(starts)):
        at, level = starts[which], -1
        while level >= 0 or at == starts[which]:
            if level >= 0 and not stack[level, 1]:
                if level and len(scores.gains):
                    depth = len(scores.gains) - 2 - levels[which] + level
                    log_pe = _score(scores.rising, sums[level])
                    scores.gains[depth] += log_pe
                    scores.gains[depth + 1] -= log_pe * stack[level, 2]
                for symbol in range(m):
                    count, sums[level, symbol] = sums[level, symbol], 0
                    if count and level:
                        sums[level - 1, symbol] += count
                        if is_filled:
                            found.which[n_counts], found.counts[n_counts] = stack[level, 0], count
                            found.followers[n_counts] = symbol
                        n_counts += 1
                level -= 1
                continue
            if at + 2 >= len(folded) or level >= levels[which] or folded[at] % _FLAG > m:
                return -1, -1
            level, is_split = level + 1, folded[at] >= _FLAG
            stack[level, 0] = n_contexts if level else ~which
            stack[level, 1], stack[level, 2] = folded[at + 1] * is_split, is_split
            if level:
                stack[level - 1, 1] -= 1
                if is_filled:
                    found.parent[n_contexts] = stack[level - 1, 0]
                    found.symbol[n_contexts] = folded[at] % _FLAG
                    found.is_split[n_contexts] = is_split
                n_contexts += 1
            at = at + 2 if is_split else _read_counts(folded, at + 1, sums[level])
            if at < 0:
                return -1, -1
    return n_contexts, n_counts


@bare_inline
def _score(rising: Floats, counts: Ints) -> float:
    value, seen = 0.0, int64(0)
    for count in counts:
        value, seen = value + log_rising(rising[0], count), seen + count
    return value - log_rising(rising[1], seen)


@bare_inline
def _read_counts(folded: Ints, at: int, counts: Ints) -> int:
    """Returns where the counts end, or -1."""
    while at + 1 < len(folded) and folded[at] % _FLAG < len(counts):
        follower, shift = int64(folded[at]), 0
        while shift == 0 or folded[at] >= _FLAG:
            at += 1
            if at == len(folded) or shift > 42:
                return -1
            counts[follower % _FLAG] += int64(folded[at] % _FLAG) << shift
            shift += 7
        at += 1
        if follower >= _FLAG:
            return at
    return -1
