"""The contexts to compare, each with a table of what follows it. They ignore the groups.

They are the pooled data's most probable tree, grown a little further where there are enough
observations, since opposite habits cancel when they are pooled.
"""

from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.limits import check_limit
from baytree.context.trees.strata import Strata

FURTHER = 3
ABOVE = -1

_FEWEST_TO_SPLIT = 20
_MOST_SPLITS = 1024  # In each level below the leaves.


class ContextRuns(NamedTuple):
    """Children come before their parents. Each is a run of the sorted observations."""

    start: Ints
    stop: Ints
    length: Ints
    parent: Ints  # The root is its own.
    level: Ints  # 0 for a leaf of the tree, up to FURTHER below one, or ABOVE.


class ContextCells(NamedTuple):
    """A cell is a context with a symbol that follows it."""

    bounds: Ints  # Context i has the cells from bounds[i] to bounds[i + 1].
    symbol: Ints
    total: Ints
    parent: Ints  # The same symbol's cell in the parent context, or -1.


class Visits(NamedTuple):
    """How often each unit, a sequence or a stretch of one, falls in the finest cells."""

    cell: Ints
    unit: Ints
    times: Ints


def tabulate(
    strata: Strata, unit: Ints, n_symbols: int
) -> tuple[ContextRuns, ContextCells, Visits]:
    """`unit` numbers the unit of each of the sorted observations."""
    starts, n_units = _finest(strata), int(unit.max()) + 1
    check_limit(len(starts) * n_symbols * n_units, 2**62, "contexts by symbols by sequences")
    keys = np.repeat(np.arange(len(starts)) * n_symbols, np.diff(starts, append=len(unit)))
    keys, count = np.unique((keys + strata.symbol) * n_units + unit, return_counts=True)
    keys, unit = np.divmod(keys, n_units)
    is_new = np.diff(keys, prepend=-1) > 0
    visits = Visits._make(a.astype(np.int32) for a in (np.cumsum(is_new) - 1, unit, count))
    contexts, generations = _nest(strata, starts)
    total = np.add.reduceat(count, np.flatnonzero(is_new))
    return contexts, _fold(keys[is_new], total, contexts.parent, generations, n_symbols), visits


def _finest(strata: Strata) -> Ints:
    """Where each context starts that is split no further."""
    size = len(strata.symbol)
    below = strata.shared - np.repeat(strata.length, np.diff(strata.bounds))
    below[strata.bounds[:-1]] = -1
    starts = np.flatnonzero(below < FURTHER)
    below = below[starts]
    is_kept = below < 0
    for level in range(FURTHER):
        sizes = np.diff(starts[is_kept], append=size)
        is_frequent = sizes >= max(_FEWEST_TO_SPLIT, size // _MOST_SPLITS)
        is_kept |= (below == level) & is_frequent[np.cumsum(is_kept) - 1]
    return starts[is_kept]


def _nest(strata: Strata, starts: Ints) -> tuple[ContextRuns, list[int]]:
    """Join neighbours, those that share most first. Also lists where each round's parents end."""
    size = len(starts)
    start, stop, length, parent = np.zeros((4, 2 * size), np.int64)
    start[:size], stop[:size] = starts, np.append(starts[1:], len(strata.symbol))
    tops, generations = np.arange(size), [size]
    while len(tops) > 1:
        shared = strata.shared[start[tops]]
        joins = shared == shared.max()
        is_joined = np.append(joins[1:], False)
        is_first, is_child = is_joined & ~joins, is_joined | joins
        new = np.arange(size, size := size + int(is_first.sum()))
        parent[tops[is_child]] = new[np.cumsum(is_first[is_child]) - 1]
        length[tops[is_child]] = shared.max() + 1
        start[new], stop[new] = start[tops[is_first]], stop[tops[joins & ~is_joined]]
        tops[is_first] = new
        tops = tops[~joins]
        generations.append(size)
    parent[size - 1] = size - 1
    start, stop, length = start[:size], stop[:size], length[:size]
    leaf = np.searchsorted(strata.bounds, start, side="right") - 1
    level = np.maximum(length - strata.length[leaf], 0)
    level[stop > strata.bounds[leaf + 1]] = ABOVE
    return ContextRuns(start, stop, length, parent[:size], level), generations


def _fold(keys: Ints, total: Ints, parent: Ints, generations: list[int], m: int) -> ContextCells:
    """Add the cells of the parents to the finest, whose keys are context * m + symbol."""
    all_keys, totals, links = [keys], [total], []
    waiting, size = np.arange(len(keys)), len(keys)
    for end in generations[1:]:
        above = parent[keys // m]
        is_due = above < end
        new, place = np.unique(above[is_due] * m + keys[is_due] % m, return_inverse=True)
        links.append((waiting[is_due], size + place))
        all_keys.append(new)
        totals.append(np.bincount(place, total[is_due]).astype(np.int64))
        keys, total = np.append(keys[~is_due], new), np.append(total[~is_due], totals[-1])
        waiting = np.append(waiting[~is_due], np.arange(size, size := size + len(new)))
    cell_above = np.full(size, -1)
    for cells, targets in links:
        cell_above[cells] = targets
    context, symbol = np.divmod(np.concatenate(all_keys), m)
    bounds = np.searchsorted(context, np.arange(len(parent) + 1))
    return ContextCells(bounds, symbol, np.concatenate(totals), cell_above)
