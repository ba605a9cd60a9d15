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
from baytree._core.errors import InputError, whole_number
from baytree._core.jit import bare_inline, bare_kernel
from baytree._core.limits import check_limit
from baytree._core.randomness import Seed, generator
from baytree.bp.checks import MOST_CELLS
from baytree.bp.forest import Forest

# A sum this large has lost nothing that matters to underflow.
_SAFE = 1e-250
_FETCHED = 64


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
    log_terms, row = forest.log_scales.copy(), np.empty(forest.most_states())
    for nodes in forest.slices():
        if (node := _collect(forest, nodes, inward, log_terms, row)) >= 0:
            raise InputError(impossible(node))
    return inward, log_terms


def distribute(forest: Forest, inward: Inward) -> Floats:
    """The downward pass: the marginal of every state."""
    marginals, row = np.zeros(len(inward.logs)), np.empty(forest.most_states())
    for nodes in forest.slices(downward=True):
        _distribute(forest, nodes, inward, marginals, row)
    return marginals


def pair_marginals(
    forest: Forest, inward: Inward, marginals: Floats, places: Ints, size: int
) -> Floats:
    """`size` cells, with each node's joint law with its parent added in from its `places` on."""
    check_limit(size, MOST_CELLS, "cells of pair marginals")
    pairs, row = np.zeros(size), np.empty(forest.most_states())
    for nodes in forest.slices():
        _add_pairs(forest, nodes, inward, marginals, places, pairs, row)
    return pairs


def draw(forest: Forest, inward: Inward, n: int, rng: Seed) -> Ints:
    """`n` independent draws of all nodes' states, as (n, nodes)."""
    n, random = whole_number("n", n), generator(rng)
    check_limit(n * len(forest.parent), MOST_CELLS, "drawn states", "draw fewer at a time")
    states, row = np.empty((len(forest.parent), n), dtype=np.intp), np.empty(forest.most_states())
    for nodes in forest.slices(downward=True, work=n * len(row)):
        _draw(forest, nodes, inward, random.random((len(nodes), n)), states, row)
    return states.T


@bare_inline
def _given_parent(
    forest: Forest, inward: Inward, node: int, state: int, row: Floats
) -> tuple[float, float]:
    """Fill `row` with the node's law given its parent's `state`, up to a factor.

    The message to that state is the returned total of the row, times exp(the returned shift).
    """
    start = forest.starts[node]
    size = forest.starts[node + 1] - start
    cell = forest.table_starts[node] + state * size
    is_root = forest.parent[node] < 0
    total = 0.0
    for k in range(size):
        row[k] = inward.values[start + k] * (1.0 if is_root else forest.tables[cell + k])
        total += row[k]
    if total > _SAFE or is_root:
        return total, 0.0
    shift, total = -np.inf, 0.0
    for k in range(size):
        row[k] = inward.logs[start + k] + forest.log_tables[cell + k]
        shift = max(shift, row[k])
    for k in range(size):
        row[k] = math.exp(row[k] - shift) if row[k] > -np.inf else 0.0
        total += row[k]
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
def _collect(forest: Forest, nodes: Ints, inward: Inward, log_terms: Floats, row: Floats) -> int:
    starts = forest.starts
    for index, node in enumerate(nodes):
        if index % _FETCHED == 0:
            row[0] = _fetch(forest, nodes, index, inward.logs, log_terms)
        log_terms[node] += _rescale(inward.logs, starts[node], starts[node + 1])
        if log_terms[node] == -np.inf:
            return int(node)
        for cell in range(starts[node], starts[node + 1]):
            inward.values[cell] = math.exp(inward.logs[cell])
        above = forest.parent[node]
        if above < 0:
            log_terms[node] += math.log(_given_parent(forest, inward, node, 0, row)[0])
            continue
        for state in range(starts[above + 1] - starts[above]):
            if inward.logs[starts[above] + state] > -np.inf:
                total, shift = _given_parent(forest, inward, node, state, row)
                inward.logs[starts[above] + state] += np.log(total) + shift
        # Rescaling after each child keeps the precision of a node that has very many.
        log_terms[above] += _rescale(inward.logs, starts[above], starts[above + 1])
    return -1


@bare_kernel
def _distribute(
    forest: Forest, nodes: Ints, inward: Inward, marginals: Floats, row: Floats
) -> None:
    starts = forest.starts
    for index, node in enumerate(nodes):
        if index % _FETCHED == 0:
            row[0] = _fetch(forest, nodes, index, marginals, marginals)
        above, start, stop = forest.parent[node], starts[node], starts[node + 1]
        for state in range(starts[above + 1] - starts[above] if above >= 0 else 1):
            share = marginals[starts[above] + state] if above >= 0 else 1.0
            if share > 0:
                scale = share / _given_parent(forest, inward, node, state, row)[0]
                for k in range(stop - start):
                    marginals[start + k] += scale * row[k]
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
    row: Floats,
) -> None:
    starts = forest.starts
    for node in nodes:
        above, size = forest.parent[node], starts[node + 1] - starts[node]
        for state in range(starts[above + 1] - starts[above] if above >= 0 else 0):
            share = marginals[starts[above] + state]
            if share > 0:
                scale = share / _given_parent(forest, inward, node, state, row)[0]
                for k in range(size):
                    pairs[places[node] + state * size + k] += scale * row[k]


@bare_kernel
def _draw(
    forest: Forest, nodes: Ints, inward: Inward, uniforms: Floats, states: Ints, row: Floats
) -> None:
    for index, node in enumerate(nodes):
        above, size = forest.parent[node], forest.starts[node + 1] - forest.starts[node]
        for each in range(states.shape[1]):
            state = states[above, each] if above >= 0 else 0
            point = uniforms[index, each] * _given_parent(forest, inward, node, state, row)[0]
            # The point is below the total, which is this very sum, so a state with mass is found.
            chosen, reach = 0, 0.0
            for k in range(size - 1):
                reach += row[k]
                chosen += reach <= point
            states[node, each] = chosen
