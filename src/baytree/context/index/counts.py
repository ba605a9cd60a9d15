"""How often each symbol follows each node of an index."""

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.casts import int64, uint32
from baytree._core.jit import bare_inline, bare_kernel
from baytree.context.index import symbol_rows
from baytree.context.index.nodes import (
    NODES,
    UNSEEN,
    Index,
    SortedPositions,
    build_index,
    n_steps,
    node_at,
    scored_positions,
    upward_order,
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


def index_and_count(
    text: Ints, n_symbols: int, depth: int, history: int, first: int
) -> tuple[Index, Rows]:
    """Index and count the symbols from position `first` on that `history` symbols precede."""
    if n_windows(n_symbols, depth) > len(text) // 3:
        index, placed = build_index(text, n_symbols, depth, scored_positions(text, history, first))
        return index, count_symbols(index, placed)
    # Few windows are possible, so most recur: sort one of each, with its number as a weight.
    tally = new_tally(n_windows(n_symbols, depth), with_positions=True)
    count_windows(text, first, n_symbols, depth, history, tally)
    table, weights = tally.counts(), np.empty(len(text), np.int32)
    cells = np.flatnonzero(table)
    positions = tally.where[cells]
    weights[positions] = table[cells]
    del tally, table, cells
    index, placed = build_index(text, n_symbols, depth, np.sort(positions), weights)
    return index, count_symbols(index, placed, weights)


def count_symbols(index: Index, placed: SortedPositions, weights: Ints | None = None) -> Rows:
    """How often each symbol follows each node of a newly built index."""
    weights = np.zeros(0, np.int32) if weights is None else weights
    n_symbols, n_nodes = index.n_symbols, index.n_nodes
    n_slots = 4 * len(placed.node) + 2 * n_symbols
    while True:
        counts = symbol_rows.empty_rows(n_nodes, n_symbols, n_symbols, n_slots, weights.dtype)
        if counts.width:
            table = counts.values.reshape(n_nodes, n_symbols)
            _count_dense(index, upward_order(index), placed, weights, table)
            return counts
        sums, found = np.zeros(n_symbols, np.int64), np.empty(n_symbols + 1, np.int64)
        if _count_sparse(index, placed, weights, counts, sums, found):
            symbol_rows.trim(counts, n_nodes)
            return counts
        n_slots *= 2


@bare_kernel
def _count_dense(
    index: Index, order: Ints, placed: SortedPositions, weights: Ints, counts: Ints
) -> None:
    for rank in range(len(placed.node)):
        position, node = uint32(placed.position[rank]), uint32(placed.node[rank])
        counts[node, uint32(index.text[position])] += weights[position] if len(weights) else 1
    for step in range(n_steps(index, order)):
        node = node_at(index, order, step)
        for slot in slots(index.children, node):
            child = uint32(max(index.children.values[slot], UNSEEN))
            for symbol in range(LARGEST_DENSE_ALPHABET):  # A fixed bound, so that it unrolls.
                if symbol == index.n_symbols:
                    break
                counts[uint32(node), symbol] += counts[child, symbol]


@bare_kernel
def _count_sparse(
    index: Index, placed: SortedPositions, weights: Ints, counts: Rows, sums: Ints, found: Ints
) -> bool:
    """Merge rows through the scratch arrays `sums` and `found`. False if room ran out."""
    rank = 0
    for step in range(index.filled[NODES] - 1):
        node, n_found = node_at(index, placed.node[:0], step), 0
        if index.depth[node] == index.max_depth:  # Terminal nodes come in sorted order.
            while placed.node[rank] != node:
                rank += 1
            while rank < len(placed.node) and placed.node[rank] == node:
                position = placed.position[rank]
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
