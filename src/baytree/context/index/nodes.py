"""The path-compressed tree of the contexts in a text.

The text is all the sequences end to end, with a gap before each. The context of position p is
``text[p - 1], text[p - 2], ...``; at a gap it ends in the marker, which is the last child. Where
other streams are context too, they are woven into the text, and `offsets` say where to read.

Only contexts at which the observations part ways are stored. A node stands for the *run* of
contexts from just below its parent down to its own depth, which all hold the same observations.
A child is `UNSEEN`, a node, or ``~p`` for the lone observation at position p. Observations that
never part share a *terminal* node, whose depth is `max_depth`. So the size is O(n) at any depth.

Nodes are numbered after their children, but for the root. Those of a large index come in *pieces*
of whole subtrees, which threads can share, and then the *crown* of nodes above the pieces.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64, uint32, uint64
from baytree._core.jit import bare_inline, bare_kernel
from baytree._core.limits import check_limit
from baytree._core.threads import parallel_map, spans
from baytree.context.index import symbol_rows
from baytree.context.index.sorting import OWN_PAST, offset_at
from baytree.context.index.symbol_rows import Rows, get, padded, span
from baytree.data.symbols import GAP, Sequences

MAX_DEPTH = 30_000
MAX_LENGTH = 400_000_000

UNSEEN, ROOT = 0, 1
NODES, SORTED_NODES, TEXT, PIECES = range(4)


class Index(NamedTuple):
    n_symbols: int  # That can be observed.
    max_depth: int
    text: Ints
    depth: Ints  # Of the last context in each node's run. UNSEEN counts as terminal.
    position: Ints  # Of one observation in each node: its context spells the node's.
    children: Rows
    filled: Ints  # Nodes in use and in bottom-up order, the text in use, and any pieces' bounds.
    marker: int  # Its number as a child: that of the symbols in the largest alphabet of the text.
    offsets: Ints = OWN_PAST

    @property
    def n_nodes(self) -> int:
        return int(self.filled[NODES])

    @property
    def length(self) -> int:
        return int(self.filled[TEXT])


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
    positions, ends = (
        np.empty(len(text), np.int32),
        np.append(np.flatnonzero(text == GAP), len(text)),
    )
    return positions[: _list_scored(ends, history, first, positions)]


@bare_kernel
def _list_scored(ends: Ints, history: int, first: int, positions: Ints) -> int:
    count, gap = 0, -1
    for end in ends:
        start = max(gap + history + 1, first)
        for step in range(end - start):
            positions[uint64(count + step)] = start + step
        count, gap = count + max(end - start, 0), end
    return count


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


def has_pieces(index: Index) -> bool:
    return len(index.filled) > PIECES and index.filled[SORTED_NODES] == index.n_nodes


def sweep(
    index: Index, job: Callable[[Ints], None], *, among: Ints | None = None, downward: bool = False
) -> None:
    """Give `job` the nodes of `upward_order` or just the sorted ones `among`, in lots on threads.

    It is done with the lots below any lot before it gets that one, or if `downward` only after.
    """
    if not has_pieces(index) and among is None:
        job(upward_order(index))
        return
    bounds = index.filled[PIECES:].tolist() or [ROOT + 1]

    def listed(low: int, high: int) -> Ints:
        if among is not None:
            return among[slice(*among.searchsorted(np.array([low, high], among.dtype)))]
        nodes = np.empty(high - low, np.int32)
        return nodes[: _list_branching(index.depth, index.max_depth, low, nodes)]

    def some_pieces(span: tuple[int, int]) -> None:
        for low, high in pairwise(bounds[span[0] : span[1] + 1]):
            if len(nodes := listed(low, high)):
                job(nodes)

    crown = np.append(listed(bounds[-1], index.n_nodes), np.int32(ROOT))
    if downward:
        job(crown)
    parallel_map(some_pieces, spans(len(bounds) - 1, smallest=1))
    if not downward:
        job(crown)


@bare_kernel
def _list_branching(depth: Ints, max_depth: int, first: int, nodes: Ints) -> int:
    size = 0
    for node in range(first, first + len(nodes)):
        nodes[uint32(size)] = node
        size += depth[uint32(node)] < max_depth
    return size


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
    sweep(index, lambda order: _fold_up(index, order, statistics))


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
