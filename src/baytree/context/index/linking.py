"""Fold sorted contexts into the tree of an index, a piece at a time."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Ints
from baytree._core.casts import int64, uint32, uint64
from baytree._core.jit import bare_inline, bare_kernel
from baytree._core.threads import parallel_map
from baytree.context.index import symbol_rows
from baytree.context.index.nodes import ROOT, UNSEEN, Index
from baytree.context.index.sorting import OWN_PAST, offset_at, piece_bounds, sort_contexts
from baytree.context.index.symbol_rows import append, reserve
from baytree.data.symbols import GAP

_SHALLOW = 62


class SortedPositions(NamedTuple):
    """The observations in sorted order, and the deepest node that holds each."""

    position: Ints
    node: Ints
    bounds: Ints = np.zeros(0, np.int64)  # Of the pieces, if they are in sorted order.


class _Items(NamedTuple):
    """What to link: observations or, for the crown, the `children` that the pieces have left."""

    position: Ints
    common: Ints  # The depth that each shares with the one before, or -1 where a subtree starts.
    lone: Bools  # Whether each stands for one observation. Empty if all do.
    children: Ints
    home: Ints  # Gets the node of each that is lone or terminal. It may be `common` itself.


def build_index(
    text: Ints,
    n_symbols: int,
    depth: int,
    positions: Ints,
    weights: Ints | None = None,
    *,
    offsets: Ints = OWN_PAST,
    marker: int | None = None,
) -> tuple[Index, SortedPositions]:
    """Index the observations at `positions` (int32, at least one) by their contexts.

    ``weights[p]``, if given, is the number of observations that position p stands for.
    """
    marker = marker or n_symbols
    order, common = sort_contexts(text, marker, depth, positions, offsets)
    del positions
    lone = np.zeros(0, np.bool_) if weights is None else weights[order] == 1
    bounds = piece_bounds(common, depth)
    pieces = [
        _Items(order[low:high], common[low:high], lone[low:high], order[:0], common[low:high])
        for low, high in pairwise(bounds.tolist())
    ]
    ranks, shared, n_nodes, n_contexts = zip(
        *parallel_map(lambda piece: _survey(piece, depth), pieces), strict=True
    )
    firsts, first_slots = np.cumsum([ROOT + 1, *n_nodes]), 2 * np.cumsum([0, *n_contexts])
    tops = np.concatenate([low + each for low, each in zip(bounds, ranks, strict=False)])
    most, n_slots = int(firsts[-1]) + len(tops) + 1, int(first_slots[-1]) + 2 * len(tops) + 2
    index = Index(
        n_symbols,
        depth,
        text,
        np.empty(most, np.int16),
        np.empty(most, np.int32),
        symbol_rows.empty_rows(most, marker + 1, marker, n_slots, np.int32),
        np.array([0, 0, len(text), *(firsts if len(pieces) > 1 else ())]),
        marker,
        offsets,
    )
    index.depth[UNSEEN], index.position[UNSEEN] = depth, 0

    def link(items: _Items, at: int, stop: int, n_tops: int, used: Ints) -> tuple[Ints, int]:
        used[0], children = first_slots[at], np.empty(n_tops, np.int32)
        own = index._replace(children=index.children._replace(used=used))
        waiting = np.empty((min(len(items.position), (depth + 1) * (marker + 1)) + 1, 3), np.int32)
        opened = np.empty((depth + 2, 2), np.int32)
        return children, _link(own, items, firsts[at], stop, children, waiting, opened)

    def link_piece(at: int) -> Ints:
        return link(pieces[at], at, firsts[at + 1], len(ranks[at]), np.zeros(1, np.int64))[0]

    children = np.concatenate(parallel_map(link_piece, range(len(pieces))))
    if depth:
        crown = _Items(order[tops], np.concatenate(shared), lone[:0], children, common[tops])
        index.filled[:2] = link(crown, len(pieces), most, 1, index.children.used)[1]
        common[tops] = crown.home
    else:
        index.filled[:2], index.depth[ROOT], index.position[ROOT] = ROOT + 1, 0, order[0]
        common[:] = ROOT
    index.depth.resize(index.n_nodes, refcheck=False)
    index.position.resize(index.n_nodes, refcheck=False)
    symbol_rows.trim(index.children, index.n_nodes)
    return index, SortedPositions(order, common[:-2], bounds)


def _survey(piece: _Items, max_depth: int) -> tuple[Ints, Ints, int, int]:
    """Part a piece into whole subtrees.

    Returns where each starts and what it shared with the one before, and how many nodes and
    distinct contexts they hold.
    """
    starts = np.empty(len(piece.common), np.int32)
    starts = starts[: _find_subtrees(piece.common, max_depth, starts)].copy()
    shared, piece.common[starts] = piece.common[starts], -1
    return starts, shared, *_count_nodes(piece, max_depth, np.empty(max_depth + 2, np.int32))


@bare_kernel
def _find_subtrees(common: Ints, max_depth: int, starts: Ints) -> int:
    """A node may reach past the piece if nothing shallower lies between it and that end."""
    starts[0], size, least = 0, 1, max_depth - 1
    for rank in range(1, len(common)):
        if common[rank] <= least:
            starts[size], size, least = rank, size + 1, common[rank]
    first, least = size, max_depth - 1
    for rank in range(len(common) - 1, starts[size - 1], -1):
        if common[uint64(rank)] <= least:
            starts[size], size, least = rank, size + 1, common[rank]
    for swap in range((size - first) // 2):
        starts[first + swap], starts[size - 1 - swap] = (
            starts[size - 1 - swap],
            starts[first + swap],
        )
    return size


@bare_kernel
def _count_nodes(piece: _Items, max_depth: int, deep: Ints) -> tuple[int, int]:
    """The depths of the open nodes are the bits of `opened` or, past those, a stack."""
    n_nodes = n_contexts = opened = top = 0
    was_new, deep[0] = False, -1
    for rank in range(len(piece.common)):
        shared = int64(piece.common[rank])
        is_new = shared < max_depth
        is_heavy = len(piece.lone) > 0 and not piece.lone[rank]
        n_nodes += (is_new & is_heavy) | (was_new & (not is_new))
        n_contexts, was_new = n_contexts + is_new, is_new & (not is_heavy)
        if is_new & (shared >= _SHALLOW):
            while deep[top] > shared:
                top -= 1
            n_nodes, top = n_nodes + (deep[top] < shared), top + (deep[top] < shared)
            deep[top] = shared
        else:
            bit = int64(is_new) << min(shared + 1, _SHALLOW) >> 1
            n_nodes += (bit & ~opened) != 0
            opened = (opened & 2 * bit - 1 | bit) * (shared >= 0)
            top *= not is_new
    return n_nodes, n_contexts


@bare_kernel
def _link(
    index: Index, items: _Items, n_nodes: int, stop: int, tops: Ints, waiting: Ints, opened: Ints
) -> int:
    """Number nodes from `n_nodes`, and below `stop`, as they close. Returns where they end.

    `waiting` stacks finished subtrees (child, position, rank) until their parent closes. `opened`
    stacks those parents (depth, first waiting child). `tops` gets the top of each whole subtree.
    """
    max_depth, common, home, size = index.max_depth, items.common, items.home, len(items.position)
    opened[0, 0], opened[1, 0], opened[1, 1] = -1, 0, 0
    top, n_waiting, n_tops, rank = int64(len(items.children) > 0), 0, 0, 0  # A crown has the root.
    while rank < size:
        position, first_rank = int64(items.position[uint32(rank)]), rank
        rank += 1
        if len(items.children):
            child = int64(items.children[first_rank])
        else:
            # Write a terminal node in any case, and keep it only if needed: a branch costs more.
            if n_nodes < stop:
                index.depth[uint32(n_nodes)], index.position[uint32(n_nodes)] = max_depth, position
            home[uint32(first_rank)] = n_nodes
            while rank < size and common[uint32(rank)] >= max_depth:
                home[uint32(rank)] = n_nodes
                rank += 1
            is_lone = (rank == first_rank + 1) & (len(items.lone) == 0 or items.lone[first_rank])
            child, n_nodes = ~position if is_lone else n_nodes, n_nodes + (not is_lone)
        shared = int64(common[uint32(rank)]) if rank < size else -1
        while True:
            entry, level = uint32(n_waiting), uint32(top)
            waiting[entry, 0], waiting[entry, 1], waiting[entry, 2] = child, position, first_rank
            n_waiting += 1
            depth, first = int64(opened[level, 0]), int64(opened[level, 1])
            if depth <= shared:
                opened[uint32(top + 1), 0], opened[uint32(top + 1), 1] = shared, entry
                top += int64(depth < shared)
                break
            child = n_nodes if depth else ROOT
            n_nodes += depth > 0
            index.depth[uint32(child)], index.position[uint32(child)] = depth, position
            _adopt(index, child, depth, waiting, first, n_waiting, home)
            top, n_waiting = top - 1, first
        if shared < 0:
            tops[n_tops], n_tops, n_waiting = child, n_tops + 1, 0
    return n_nodes


@bare_inline
def _adopt(
    index: Index, node: int, depth: int, waiting: Ints, first: int, stop: int, home: Ints
) -> None:
    if not index.children.width:
        reserve(index.children, node, stop - first)
    marker, back = int64(UNSEEN), offset_at(index.offsets, depth)
    for which in range(uint32(first), uint32(stop)):
        child = int64(waiting[which, 0])
        symbol = int64(index.text[uint32(waiting[which, 1] - back)])
        rank = uint32(waiting[which, 2])
        home[rank] = home[rank] + (node - home[rank]) * (child < 0)
        if symbol == GAP:
            marker = child
        else:
            append(index.children, node, symbol, child)
    if marker != UNSEEN:
        append(index.children, node, index.marker, marker)
