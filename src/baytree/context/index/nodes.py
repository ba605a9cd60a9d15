"""The path-compressed tree of the contexts in a text.

The text is all the sequences end to end, with a gap before each. The context of position p is
``text[p - 1], text[p - 2], ...``; at a gap it ends in the marker, which is the last child. Where
other streams are context too, they are woven into the text, and `offsets` say where to read.

Only contexts at which the observations part ways are stored. A node stands for the *run* of
contexts from just below its parent down to its own depth, which all hold the same observations.
A child is `UNSEEN`, a node, or ``~p`` for the lone observation at position p. Observations that
never part share a *terminal* node, whose depth is `max_depth`. So the size is O(n) at any depth.
"""

from typing import Any, NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.casts import int64, uint32
from baytree._core.jit import bare_inline, bare_kernel
from baytree._core.limits import check_limit
from baytree.context.index import symbol_rows
from baytree.context.index.sorting import OWN_PAST, offset_at, sort_contexts
from baytree.context.index.symbol_rows import Rows, append, get, padded, reserve, span
from baytree.data.symbols import GAP, Sequences

MAX_DEPTH = 30_000
MAX_LENGTH = 400_000_000

UNSEEN, ROOT = 0, 1
NODES, SORTED_NODES, TEXT = range(3)


class Index(NamedTuple):
    n_symbols: int  # That can be observed.
    max_depth: int
    text: Ints
    depth: Ints  # Of the last context in each node's run. UNSEEN counts as terminal.
    position: Ints  # Of one observation in each node: its context spells the node's.
    children: Rows
    filled: Ints  # Nodes in use, nodes in bottom-up order, and length of the text in use.
    marker: int  # Its number as a child: that of the symbols in the largest alphabet of the text.
    offsets: Ints = OWN_PAST

    @property
    def n_nodes(self) -> int:
        return int(self.filled[NODES])

    @property
    def length(self) -> int:
        return int(self.filled[TEXT])


class SortedPositions(NamedTuple):
    """The observations in sorted order, and the deepest node that holds each."""

    position: Ints
    node: Ints


def text_type(n_symbols: int) -> Any:
    """Just two types, since every kernel is compiled for each."""
    return np.int8 if n_symbols < 128 else np.int32


def text_of(sequences: Sequences, *, lead: bool = True) -> Ints:
    """The sequences with a gap between each two, and one at the start if `lead`."""
    check_length(len(sequences.codes))
    dtype = text_type(len(sequences.alphabet))
    codes = sequences.codes.astype(dtype, copy=False)
    if len(sequences) > 1:
        codes = np.insert(codes, sequences.bounds[1:-1], GAP)
    return np.concatenate([np.full(int(lead), GAP, dtype), codes])


def check_length(length: int) -> None:
    remedy = "fit in shards, from files, with context.fit(files=...)"
    check_limit(length, MAX_LENGTH, "symbols in one index", remedy)


def scored_positions(text: Ints, history: int, first: int = 0) -> Ints:
    """The positions, from `first` on, of the symbols that at least `history` symbols precede."""
    positions = np.empty(len(text), np.int32)
    return positions[: _list_scored(text, history, first, positions)]


@bare_kernel
def _list_scored(text: Ints, history: int, first: int, positions: Ints) -> int:
    count = run = 0
    for position in range(len(text)):
        run = 0 if text[position] == GAP else run + 1
        positions[count] = position
        count += (run > history) & (position >= first)
    return count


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
    most = 2 * int(np.count_nonzero(common[1:-1] < depth)) + 3  # Twice the distinct contexts.
    most = min(most, len(order) + 3) if weights is None else most
    index = Index(
        n_symbols,
        depth,
        text,
        np.empty(most, np.int16),
        np.empty(most, np.int32),
        symbol_rows.empty_rows(most, marker + 1, marker, 2 * len(order) + 2, np.int32),
        np.array([0, 0, len(text)]),
        marker,
        offsets,
    )
    stack = np.empty((min(len(order), (depth + 1) * (marker + 1)) + 1, 3), np.int32)
    _link(index, order, common, lone, stack, np.empty((depth + 2, 2), np.int32))
    index.depth.resize(index.n_nodes, refcheck=False)
    index.position.resize(index.n_nodes, refcheck=False)
    symbol_rows.trim(index.children, index.n_nodes)
    return index, SortedPositions(order, common[:-2])


@bare_kernel
def _link(
    index: Index, order: Ints, common: Ints, lone: Bools, waiting: Ints, opened: Ints
) -> None:
    """Fold the sorted contexts into a tree, and overwrite `common` with each one's node.

    `waiting` stacks finished subtrees (child, position, rank) until their parent closes. `opened`
    stacks those parents (depth, first waiting child). Nodes are numbered as they close.
    """
    max_depth, home = index.max_depth, common
    index.depth[UNSEEN], index.position[UNSEEN] = max_depth, 0
    opened[0, 0], opened[1, 0], opened[1, 1] = -1, 0, 0
    top, n_waiting, n_nodes, rank = 1, 0, ROOT + 1, 0
    while rank < len(order):
        position, first_rank = int64(order[uint32(rank)]), rank
        rank += 1
        # Write a terminal node in any case, and keep it only if needed: a branch costs more.
        node = n_nodes if max_depth else ROOT
        index.depth[uint32(node)], index.position[uint32(node)] = max_depth, position
        home[uint32(first_rank)] = node
        while common[uint32(rank)] >= max_depth:
            home[uint32(rank)] = node
            rank += 1
        is_lone = (rank == first_rank + 1) & (len(lone) == 0 or lone[first_rank])
        child, shared = ~position if is_lone else node, common[uint32(rank)]
        n_nodes += (not is_lone) & (max_depth > 0)
        while max_depth:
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
    index.filled[NODES] = index.filled[SORTED_NODES] = n_nodes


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
        home[uint32(waiting[which, 2] if child < 0 else len(home) - 1)] = node
        if symbol == GAP:
            marker = child
        else:
            append(index.children, node, symbol, child)
    if marker != UNSEEN:
        append(index.children, node, index.marker, marker)


@bare_inline
def symbol_at(index: Index, position: int, depth: int) -> int:
    """Which child the observation at `position` enters from its context of length `depth`."""
    symbol = int64(index.text[position - offset_at(index.offsets, depth)])
    return index.marker if symbol == GAP else symbol


@bare_inline
def depth_of(index: Index, node: int) -> int:
    return int64(index.depth[uint32(max(node, UNSEEN))])


@bare_inline
def position_of(index: Index, node: int) -> int:
    return ~int64(node) if node < 0 else int64(index.position[node])


@bare_inline
def child_of(index: Index, node: int, depth: int, symbol: int) -> int:
    """The node of a child of the context that lies at `depth` in the run of `node`."""
    if node == UNSEEN:
        return UNSEEN
    if depth == depth_of(index, node):
        return get(index.children, node, symbol)
    return int64(node) if symbol == symbol_at(index, position_of(index, node), depth) else UNSEEN


def upward_order(index: Index) -> Ints:
    """The nodes that have children, each after its own, for `n_steps` and `node_at`.

    To save memory it is empty if the numbering itself will do, and few nodes are terminal.
    """
    depth = index.depth[: index.n_nodes]
    is_branching = depth < index.max_depth
    if index.filled[SORTED_NODES] < index.n_nodes:
        nodes = np.flatnonzero(is_branching)
        return nodes[np.argsort(-depth[nodes], kind="stable")].astype(np.int32)
    if np.count_nonzero(is_branching) > 0.8 * index.n_nodes:
        return np.zeros(0, np.int32)
    nodes = np.flatnonzero(is_branching).astype(np.int32)
    return np.concatenate([nodes[1:], nodes[:1]])


@bare_inline
def n_steps(index: Index, order: Ints) -> int:
    return len(order) if len(order) else index.filled[NODES] - 1


@bare_inline
def node_at(index: Index, order: Ints, step: int) -> int:
    if len(order):
        return int64(uint32(order[uint32(step)]))
    return step + 2 if step + 2 < index.filled[NODES] else ROOT


def fold_up(index: Index, statistics: Floats) -> None:
    """Add each node's row of `statistics` to all its ancestors', in place.

    Start from the sums over the observations that a `SortedPositions` gives each node.
    """
    _fold_up(index, upward_order(index), statistics)


@bare_kernel
def _fold_up(index: Index, order: Ints, statistics: Floats) -> None:
    for step in range(n_steps(index, order)):
        node = node_at(index, order, step)
        start, stop = span(index.children, node)
        for slot in range(start, stop):
            child = index.children.values[slot]
            if child > UNSEEN:
                for column in range(statistics.shape[1]):
                    statistics[node, column] += statistics[child, column]


def enlarged(index: Index, n_nodes: int) -> Index:
    """A copy with room for `n_nodes` nodes."""
    return index._replace(
        text=index.text.copy(),
        depth=padded(index.depth, n_nodes),
        position=padded(index.position, n_nodes),
        children=symbol_rows.enlarged(index.children, n_nodes),
        filled=index.filled.copy(),
    )


def with_text(index: Index, codes: Ints) -> Index:
    """Append `codes` to the text, in place if there is room, but index none of them."""
    start, stop = index.length, index.length + len(codes)
    check_length(stop)
    if stop >= len(index.text):
        index = index._replace(text=padded(index.text, stop + start // 4 + 64))
    index.text[start:stop] = codes
    index.filled[TEXT] = stop
    return index
