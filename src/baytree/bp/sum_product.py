"""Sum-product on a forest.

Going up, a node's inward belief is its potential times its children's messages. It is kept as a
log, so a state that is 10^-1000 times as likely as another can still win later on. The law of a
node given its parent's state is then its table's row times its inward belief, and marginals, pair
marginals and draws all come from passing down through those laws.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import uint32
from baytree._core.errors import InputError, whole_number
from baytree._core.exp import fast_exp
from baytree._core.jit import bare_inline, bare_kernel
from baytree._core.limits import check_limit
from baytree._core.randomness import Seed, generator
from baytree.bp.checks import MOST_CELLS
from baytree.bp.forest import Forest, edge_of, rows_start

# A sum this large has lost nothing that matters to underflow.
_SAFE = 1e-250
_FETCHED = 64
_LAW, _BY_ROW = 0, 1  # The two lines of `Forest.scratch`


class Inward(NamedTuple):
    """Inward beliefs over all states, as logs and as values, each node's scaled to at most 1."""

    logs: Floats
    values: Floats


def collect(
    forest: Forest, log_potentials: Floats, impossible: Callable[[int], str]
) -> tuple[Inward, Floats]:
    """The upward pass: inward beliefs, and for each node its term of the log partition function.

    `impossible` words the error, given the node at which no state is left.
    """
    inward = Inward(log_potentials.flatten(), np.empty(log_potentials.size))
    log_terms, room = forest.log_scales.copy(), forest.scratch()
    for nodes in forest.slices():
        if (node := _collect(forest, nodes, inward, log_terms, room)) >= 0:
            raise InputError(impossible(node))
    return inward, log_terms


def distribute(forest: Forest, inward: Inward) -> Floats:
    """The downward pass: the marginal of every state."""
    marginals, room = np.zeros(len(inward.logs)), forest.scratch()
    for nodes in forest.slices(downward=True):
        _distribute(forest, nodes, inward, marginals, room)
    return marginals


def pair_marginals(
    forest: Forest, inward: Inward, marginals: Floats, places: Ints, size: int
) -> Floats:
    """`size` cells, with each node's joint law over its table added in from its `places` on."""
    check_limit(size, MOST_CELLS, "cells of pair marginals")
    pairs, room = np.zeros(size), forest.scratch()
    for nodes in forest.slices():
        _add_pairs(forest, nodes, inward, marginals, places, pairs, room)
    return pairs


def draw(forest: Forest, inward: Inward, n: int, rng: Seed) -> Ints:
    """`n` independent draws of all nodes' states, as (n, nodes)."""
    n, random = whole_number("n", n), generator(rng)
    check_limit(n * len(forest.parent), MOST_CELLS, "drawn states", "draw fewer at a time")
    states, room = np.empty((len(forest.parent), n), dtype=np.intp), forest.scratch()
    for nodes in forest.slices(downward=True, work=n * int(forest.edges[:, 1].max())):
        _draw(forest, nodes, inward, random.random((len(nodes), n)), states, room)
    return states.T


@bare_inline
def _given_row(
    forest: Forest, inward: Inward, node: int, row: int, room: Floats
) -> tuple[float, float]:
    """Fill `room[_LAW]` with the node's law given a row of its table, up to a factor.

    The message to that row is the returned total of the law, times exp(the returned shift).
    """
    _, width, step = edge_of(forest, node)
    start, cell = forest.starts[node] + row * step, forest.table_starts[node] + row * width
    is_root = forest.parent[node] < 0
    total = 0.0
    for k in range(width):
        room[_LAW, k] = inward.values[start + k] * (1.0 if is_root else forest.tables[cell + k])
        total += room[_LAW, k]
    if total > _SAFE or is_root:
        return total, 0.0
    shift, total = -np.inf, 0.0
    for k in range(width):
        room[_LAW, k] = inward.logs[start + k] + forest.log_tables[cell + k]
        shift = max(shift, room[_LAW, k])
    for k in range(width):
        room[_LAW, k] = math.exp(room[_LAW, k] - shift) if room[_LAW, k] > -np.inf else 0.0
        total += room[_LAW, k]
    return total, shift - forest.log_scales[node]


@bare_inline
def _rescale(logs: Floats, start: int, stop: int) -> float:
    """Take the largest of these logs from them all, unless it is -inf, and return it."""
    peak = -np.inf
    for cell in range(start, stop):
        peak = max(peak, logs[cell])
    if peak > -np.inf:
        for cell in range(start, stop):
            logs[cell] -= peak
    return peak


@bare_kernel
def _fetch(forest: Forest, nodes: Ints, index: int, cells: Floats, per_node: Floats) -> float:
    """Read the next few nodes' parents into the cache, so that the waits for memory overlap."""
    total = 0.0
    for ahead in range(index, min(index + _FETCHED, len(nodes))):
        above = max(forest.parent[nodes[ahead]], 0)
        total += cells[forest.starts[above]] + cells[forest.starts[above + 1] - 1] + per_node[above]
    return total


@bare_kernel
def _collect(forest: Forest, nodes: Ints, inward: Inward, log_terms: Floats, room: Floats) -> int:
    starts = forest.starts
    for index, node in enumerate(nodes):
        if index % _FETCHED == 0:
            room[_LAW, 0] = _fetch(forest, nodes, index, inward.logs, log_terms)
        log_terms[node] += _rescale(inward.logs, starts[node], starts[node + 1])
        if log_terms[node] == -np.inf:
            return int(node)
        own = slice(starts[node], starts[node + 1])
        logs, values = inward.logs[own], inward.values[own]
        for cell in range(len(logs)):
            values[cell] = fast_exp(logs[cell])
        n_rows = edge_of(forest, node)[0]
        for row in range(n_rows):
            total, shift = _given_row(forest, inward, node, row, room)
            room[_BY_ROW, row] = math.log(total) + shift if total > 0 else -np.inf
        above = forest.parent[node]
        if above < 0:
            log_terms[node] += room[_BY_ROW, 0]
            continue
        logs = inward.logs[starts[above] : starts[above + 1]]
        rows = forest.row_of[rows_start(forest, node) :]
        for state in range(len(logs)):
            logs[state] += room[_BY_ROW, uint32(rows[state])]
        # Rescaling after each child keeps the precision of a variable that has very many.
        if len(logs) == n_rows:
            log_terms[above] += _rescale(logs, 0, n_rows)
    return -1


@bare_inline
def _spread(
    forest: Forest,
    inward: Inward,
    marginals: Floats,
    node: int,
    cells: Floats,
    place: tuple[int, int],
    room: Floats,
) -> None:
    """Add each row's probability times the law given it into `cells`, at first + row * step."""
    above, (n_rows, width, _), (first, step) = forest.parent[node], edge_of(forest, node), place
    for row in range(n_rows):
        room[_BY_ROW, row] = above < 0
    if above >= 0:
        shares = marginals[forest.starts[above] : forest.starts[above + 1]]
        rows = forest.row_of[rows_start(forest, node) :]
        for state in range(len(shares)):
            if shares[state] > 0:
                room[_BY_ROW, uint32(rows[state])] += shares[state]
    for row in range(n_rows):
        if room[_BY_ROW, row] > 0:
            scale = room[_BY_ROW, row] / _given_row(forest, inward, node, row, room)[0]
            for k in range(width):
                cells[first + row * step + k] += scale * room[_LAW, k]


@bare_kernel
def _distribute(
    forest: Forest, nodes: Ints, inward: Inward, marginals: Floats, room: Floats
) -> None:
    for index, node in enumerate(nodes):
        if index % _FETCHED == 0:
            room[_LAW, 0] = _fetch(forest, nodes, index, marginals, marginals)
        start, stop = forest.starts[node], forest.starts[node + 1]
        _spread(forest, inward, marginals, node, marginals, (start, edge_of(forest, node)[2]), room)
        total = 0.0  # It is 1 but for rounding, which would build up down a deep tree.
        for cell in range(start, stop):
            total += marginals[cell]
        for cell in range(start, stop):
            marginals[cell] /= total


@bare_kernel
def _add_pairs(
    forest: Forest,
    nodes: Ints,
    inward: Inward,
    marginals: Floats,
    places: Ints,
    pairs: Floats,
    room: Floats,
) -> None:
    for node in nodes:
        if forest.parent[node] >= 0:
            place = places[node], edge_of(forest, node)[1]
            _spread(forest, inward, marginals, node, pairs, place, room)


@bare_kernel
def _draw(
    forest: Forest, nodes: Ints, inward: Inward, uniforms: Floats, states: Ints, room: Floats
) -> None:
    for index, node in enumerate(nodes):
        above, (_, width, step) = forest.parent[node], edge_of(forest, node)
        for each in range(states.shape[1]):
            row = forest.row_of[rows_start(forest, node) + states[above, each]] if above >= 0 else 0
            point = uniforms[index, each] * _given_row(forest, inward, node, row, room)[0]
            # The point is below the total, which is this very sum, so a state with mass is found.
            chosen, reach = 0, 0.0
            for k in range(width - 1):
                reach += room[_LAW, k]
                chosen += reach <= point
            states[node, each] = row * step + chosen
