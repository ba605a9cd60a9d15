"""How often each symbol follows each node of an index."""

import threading
from itertools import pairwise

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.casts import int64, uint32
from baytree._core.jit import bare_inline, bare_kernel
from baytree._core.threads import parallel_map, spans
from baytree.context.index import symbol_rows
from baytree.context.index.linking import SortedPositions, build_index
from baytree.context.index.nodes import (
    NODES,
    PIECES,
    ROOT,
    UNSEEN,
    Index,
    n_steps,
    node_at,
    scored_positions,
    sweep,
)
from baytree.context.index.symbol_rows import (
    LARGEST_DENSE_ALPHABET,
    Rows,
    append,
    reserve,
    slots,
    span,
    symbol_in,
    total,
)
from baytree.context.index.windows import count_windows, n_windows, new_tally

_SYMBOLS_PER_THREAD = 1 << 18


def index_and_count(
    text: Ints, n_symbols: int, depth: int, history: int, first: int
) -> tuple[Index, Rows]:
    """Index and count the symbols from position `first` on that `history` symbols precede."""
    if n_windows(n_symbols, depth) > len(text) // 3:
        index, placed = build_index(text, n_symbols, depth, scored_positions(text, history, first))
        return index, count_symbols(index, placed)
    # Few windows are possible, so most recur: sort one of each, with its number as a weight.
    (table, where), weights = (
        _tallied(text, n_symbols, depth, history, first),
        np.empty(len(text), np.int32),
    )
    cells = np.flatnonzero(table)
    positions = where[cells]
    weights[positions] = table[cells]
    del where, table, cells
    index, placed = build_index(text, n_symbols, depth, np.sort(positions), weights)
    return index, count_symbols(index, placed, weights)


def _tallied(text: Ints, n_symbols: int, depth: int, history: int, first: int) -> tuple[Ints, Ints]:
    """How often each window occurs, and where it last ends."""
    n_cells = n_windows(n_symbols, depth)

    def tally_span(span: tuple[int, int]) -> tuple[Ints, Ints]:
        tally, start = new_tally(n_cells, with_positions=True), max(span[0] - depth, 0)
        count_windows(
            text[start : span[1]], max(first, span[0]) - start, n_symbols, depth, history, tally
        )
        return tally.counts(), np.add(tally.where, start, out=tally.where)

    (table, where), *others = parallel_map(
        tally_span, spans(len(text), smallest=max(8 * n_cells, _SYMBOLS_PER_THREAD))
    )
    for more, later in others:
        table, where = np.add(table, more, dtype=np.int32), np.where(more, later, where)
    return table, where


def count_symbols(index: Index, placed: SortedPositions, weights: Ints | None = None) -> Rows:
    """How often each symbol follows each node of a newly built index."""
    weights = np.zeros(0, np.int32) if weights is None else weights
    m, pieces = index.n_symbols, [slice(*span) for span in pairwise(placed.bounds.tolist())]
    counts = symbol_rows.empty_rows(index.n_nodes, m, m, 0, weights.dtype)
    bounds = index.filled[PIECES:].tolist()
    if not counts.width:
        return _merged_counts(index, placed, weights, counts, pieces, bounds)
    table = counts.values.reshape(index.n_nodes, m)

    def count_piece(at: int) -> Ints:
        """Returns the few observations that lie in the crown, which other pieces share."""
        position, node = placed.position[pieces[at]], placed.node[pieces[at]]
        left = np.empty(len(node), np.int32)
        low, high = bounds[at : at + 2]
        size = _count_within(index.text, position, node, weights, low, high, table, left)
        return left[:size] + int(pieces[at].start)

    left = (
        np.concatenate(parallel_map(count_piece, range(len(pieces)))) if pieces[1:] else slice(None)
    )
    position, node = placed.position[left], placed.node[left]
    _count_within(index.text, position, node, weights, ROOT, index.n_nodes, table, node[:0])
    sweep(index, lambda order: _add_children(index, order, table))
    return counts


@bare_kernel
def _count_within(
    text: Ints,
    positions: Ints,
    nodes: Ints,
    weights: Ints,
    low: int,
    high: int,
    counts: Ints,
    left: Ints,
) -> int:
    """Count at the nodes from `low` to `high`, and list the other observations in `left`."""
    n_left = 0
    for rank in range(len(nodes)):
        position, node = uint32(positions[rank]), uint32(nodes[rank])
        if low <= node < high:
            counts[node, uint32(text[position])] += weights[position] if len(weights) else 1
        else:
            left[n_left], n_left = rank, n_left + 1
    return n_left


@bare_kernel
def _add_children(index: Index, order: Ints, counts: Ints) -> None:
    for step in range(n_steps(index, order)):
        node = node_at(index, order, step)
        for slot in slots(index.children, node):
            child = uint32(max(index.children.values[slot], UNSEEN))
            for symbol in range(LARGEST_DENSE_ALPHABET):  # A fixed bound, so that it unrolls.
                if symbol == index.n_symbols:
                    break
                counts[uint32(node), symbol] += counts[child, symbol]


def _merged_counts(
    index: Index,
    placed: SortedPositions,
    weights: Ints,
    empty: Rows,
    pieces: list[slice],
    bounds: list[int],
) -> Rows:
    """Each piece fills slots of its own, and gives them up at once. The crown's come last."""
    m = index.n_symbols

    def merged(rows: Rows, low: int, high: int, part: slice) -> Rows:
        start, observed = rows.used[0], (placed.position[part], placed.node[part], weights)
        found = np.empty(m + 1, np.int64)
        while not _count_sparse(index, low, high, *observed, rows, np.zeros(m, np.int64), found):
            rows.used[0] = start
            rows = symbol_rows.with_slots(rows, 2 * len(rows.values))
        symbol_rows.trim(rows, index.n_nodes)
        return rows

    def merged_piece(piece: slice, low: int, high: int) -> Rows:
        n_slots = 4 * (piece.stop - piece.start) + 2 * m
        return merged(symbol_rows.with_slots(empty, n_slots), low, high, piece)

    if not pieces[1:]:
        return merged_piece(pieces[0], ROOT + 1, index.n_nodes + 1)
    whole, lock = symbol_rows.with_slots(empty, 4 * len(placed.node)), threading.Lock()

    def add_piece(at: int) -> None:
        nonlocal whole
        part = merged_piece(pieces[at], *bounds[at : at + 2])
        with lock:
            whole = symbol_rows.extended(whole, part, *bounds[at : at + 2])

    parallel_map(add_piece, range(len(pieces)))
    return merged(whole, bounds[-1], index.n_nodes + 1, slice(0))


@bare_kernel
def _count_sparse(
    index: Index,
    low: int,
    high: int,
    positions: Ints,
    nodes: Ints,
    weights: Ints,
    counts: Rows,
    sums: Ints,
    found: Ints,
) -> bool:
    """Merge the rows from `low` to `high`, where the root comes after the last node.

    `sums` and `found` are scratch. False if room ran out.
    """
    rank = 0
    for step in range(low, high):
        node, n_found = step if step < index.filled[NODES] else ROOT, 0
        if index.depth[node] == index.max_depth:  # Terminal nodes come in sorted order.
            while nodes[rank] != node:
                rank += 1
            while rank < len(nodes) and nodes[rank] == node:
                position = positions[rank]
                weight = weights[position] if len(weights) else 1
                n_found = _note(sums, found, n_found, index.text[position], weight)
                rank += 1
        start, stop = span(index.children, node)
        for slot in range(start, stop):
            child = index.children.values[slot]
            if child < UNSEEN:
                n_found = _note(sums, found, n_found, index.text[~child], 1)
                continue
            first, last = span(counts, child)
            for entry in range(first, last):
                n_found = _note(sums, found, n_found, counts.symbols[entry], counts.values[entry])
        reserve(counts, node, n_found)
        if counts.used[0] > len(counts.values):
            return False
        _sort_found(sums, found, n_found)
        for which in range(n_found):
            append(counts, node, found[which], sums[found[which]])
            sums[found[which]] = 0
    return True


@bare_inline
def _note(sums: Ints, found: Ints, n_found: int, symbol: int, amount: int) -> int:
    found[n_found] = symbol
    sums[symbol] += amount
    return n_found + int64(sums[symbol] == amount)


@bare_inline
def _sort_found(sums: Ints, found: Ints, n_found: int) -> None:
    if n_found * n_found > 2 * len(sums):  # Scanning the alphabet beats an insertion sort.
        n_found = 0
        for symbol in range(len(sums)):
            found[n_found] = symbol
            n_found += sums[symbol] != 0
        return
    for which in range(1, n_found):
        symbol, place = found[which], which
        while place and found[place - 1] > symbol:
            found[place] = found[place - 1]
            place -= 1
        found[place] = symbol


@bare_inline
def copy_counts(index: Index, counts: Rows, node: int, target: Rows, row: int) -> None:
    """Start a `row` of `target` with the counts of a node, or of a lone observation."""
    start, stop = span(counts, max(node, UNSEEN))
    reserve(target, row, max(stop - start, 1))
    if node < 0:
        append(target, row, int64(index.text[~node]), 1)
        return
    for slot in range(start, stop):
        append(target, row, symbol_in(counts, node, slot), int64(counts.values[slot]))


@bare_inline
def urn_mass(index: Index, counts: Rows, node: int, concentration: float) -> float:
    """A node's Polya urn holds its counts, and `concentration` more of every symbol."""
    return (total(counts, node) if node > 0 else 1) + concentration * index.n_symbols


@bare_inline
def draw_from_urn(
    index: Index, counts: Rows, node: int, concentration: float, uniform: float
) -> int:
    ball = uniform * urn_mass(index, counts, node, concentration) - concentration * index.n_symbols
    if ball < 0.0:
        return min(int(-ball / concentration), index.n_symbols - 1)
    if node < 0:
        return int64(index.text[~node])
    slot, stop = span(counts, node)
    while slot < stop - 1 and ball >= counts.values[slot]:
        ball -= counts.values[slot]
        slot += 1
    return symbol_in(counts, node, slot)


def counts_of(index: Index, counts: Rows, nodes: Ints) -> tuple[Ints, Ints, Ints]:
    """The counts of nodes or lone observations, as (place in `nodes`, symbol, count), sorted."""
    which, symbols, values = symbol_rows.entries(counts, np.maximum(nodes, UNSEEN))
    lone = np.flatnonzero(nodes < UNSEEN)
    which = np.concatenate([which, lone])
    order = np.argsort(which, kind="stable")
    symbols = np.concatenate([symbols, index.text[~nodes[lone]]])
    return (
        which[order],
        symbols[order],
        np.concatenate([values, np.ones(len(lone), values.dtype)])[order],
    )
