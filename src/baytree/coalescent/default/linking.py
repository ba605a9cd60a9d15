"""Agglomerate along the edges of a graph, always making the merge of least cost.

For clusters of a and b rows, with edges of total weight W between them,

    cost = log(a b / W) + p log(D) + q log(a b / (a + b)).

The first term is average link on the graph. It follows any shape, and is vast across a gap. D is
the mean squared distance between their rows, plus how little their mixture memberships overlap.
It orders clusters that have no edges between them, and in many dimensions, where gaps are rare and
edges are noisy, it takes over: p grows with the graph's thickness. The last term has a few rows
join before many do, so that outliers do not reach the top of the tree.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_inline, bare_kernel, vector_kernel
from baytree._core.slicing import slices
from baytree.coalescent.default.graph import Graph, Groups
from baytree.coalescent.greedy import partner_queue as queues
from baytree.coalescent.greedy.partner_queue import NOBODY

_GAP, _GAP_POWER = 100.0, 3.0  # The first term is at most this, plus this multiple of log(D).
_LAST_CLUSTERS = 40  # Among these, every pair is considered.


class Rule(NamedTuple):
    """The p and q of the cost, and the weight in D of memberships that do not overlap at all."""

    distance_power: float = 0.0
    size_power: float = 0.0
    mixture_weight: float = 0.0


class _Forest(NamedTuple):
    """Every array has room for all nodes."""

    groups: Groups
    memberships: Floats
    rule: Rule
    queue: queues.Queue
    children: Ints
    heirs: Ints  # A later node that each is part of, or itself
    # The edges of node i are those from starts[i] to stops[i]. Their ends may have merged since.
    starts: Ints
    stops: Ints
    ends: Ints
    weights: Floats
    totals: Floats  # Room to add up one node's weights, by the cluster at the other end


def link(groups: Groups, graph: Graph, rule: Rule, memberships: Floats | None = None) -> Ints:
    """The children of each merge in order."""
    n_points, n_neighbours = graph.neighbours.shape
    n_nodes = 2 * n_points - 1
    if memberships is None:
        memberships = np.zeros((n_points, 0), np.float32)
    centred = groups.means - groups.means.mean(axis=0)
    typical = 2 * (np.vdot(centred, centred) / n_points + groups.spreads.mean())
    *parts, memberships = (np.concatenate([each, each[1:]]) for each in (*groups, memberships))

    stops = np.zeros(n_nodes, np.int64)
    degrees = n_neighbours + np.bincount(graph.neighbours.ravel(), minlength=n_points)
    stops[:n_points] = np.cumsum(degrees) - degrees
    room = 3 * degrees.sum()
    forest = _Forest(
        Groups(*parts),
        memberships,
        Rule(float(rule.distance_power), float(rule.size_power), rule.mixture_weight * typical),
        queues.empty_queue(n_nodes),
        np.empty((n_points - 1, 2), np.int64),
        np.arange(n_nodes),
        stops.copy(),
        stops,
        np.empty(room, np.int32),
        np.empty(room),
        np.zeros(n_nodes),
    )
    _add_edges(forest, graph.neighbours, graph.weights)
    forest.queue.alive[:n_points] = True
    queues.play_all(forest.queue)
    # No part of the graph is smaller than a neighbourhood, so edges last until this step.
    all_pairs_from = max(n_points - max(_LAST_CLUSTERS, n_points // n_neighbours), 0)
    work_each = 4 * n_neighbours * (20 + groups.means.shape[1] + memberships.shape[1])
    for part in slices(n_points - 1, work_each):
        _merge_cheapest(forest, part.start, part.stop, all_pairs_from)
    return forest.children


@bare_kernel
def _merge_cheapest(forest: _Forest, start: int, stop: int, all_pairs_from: int) -> None:
    """A merge changes no other pair's cost, so a lazy queue is exact, as in Rate1."""
    queue, n_points = forest.queue, len(forest.children) + 1
    for step in range(start, stop):
        parent, all_pairs = n_points + step, step >= all_pairs_from
        for node in range(parent if step in (0, all_pairs_from) else 0):
            if queue.alive[node]:
                _find_partner(forest, node, parent, all_pairs)
        while not queue.alive[queue.partners[queues.front(queue)]]:
            _find_partner(forest, queues.front(queue), parent, all_pairs)
        left = queues.front(queue)
        right = queue.partners[left]
        forest.children[step, 0], forest.children[step, 1] = min(left, right), max(left, right)
        _pool_rows(forest, left, right, parent)
        _pool_edges(forest, left, right, parent)
        queues.replace(queue, left, right, parent)
        _find_partner(forest, parent, parent + 1, all_pairs)


@vector_kernel
def _cost(forest: _Forest, one: int, other: int, weight: float) -> float:
    (means, sizes, spreads), memberships, rule = forest.groups, forest.memberships, forest.rule
    distance, overlap = spreads[one] + spreads[other], np.float32(0.0)
    for column in range(means.shape[1]):
        distance += (means[one, column] - means[other, column]) ** 2
    for column in range(memberships.shape[1]):
        overlap += memberships[one, column] * memberships[other, column]
    distance += rule.mixture_weight * (1.0 - overlap) ** 2
    pairs, log_distance = sizes[one] * sizes[other], math.log(distance + 1e-20)
    return (
        min(math.log(pairs / (weight + 1e-200)), _GAP + _GAP_POWER * log_distance)
        + rule.distance_power * log_distance
        + rule.size_power * math.log(pairs / (sizes[one] + sizes[other]))
    )


@bare_kernel
def _find_partner(forest: _Forest, node: int, n_nodes: int, all_pairs: bool) -> None:
    """Gather a node's edges into one for each cluster, and enter the best in the queue."""
    ends, weights, totals = forest.ends, forest.weights, forest.totals
    start = stop = forest.starts[node]
    for edge in range(start, forest.stops[node]):
        other = _heir(forest.heirs, ends[edge])
        if other != node:
            ends[stop] = other
            stop += totals[other] == 0.0
            totals[other] += weights[edge] + 1e-300
    forest.stops[node] = stop

    least, partner = np.inf, NOBODY
    for at in range(0 if all_pairs else start, n_nodes if all_pairs else stop):
        other = at if all_pairs else ends[at]
        # Each pair is left to its later node.
        if other < node and forest.queue.alive[other]:
            cost = _cost(forest, node, other, totals[other])
            if cost < least:
                least, partner = cost, other
    for edge in range(start, stop):
        weights[edge], totals[ends[edge]] = totals[ends[edge]], 0.0
    queues.enter(forest.queue, node, least, partner)


@bare_inline
def _heir(heirs: Ints, end: int) -> int:
    node = np.int64(end)
    while heirs[node] != node:
        heirs[node] = heirs[heirs[node]]
        node = heirs[node]
    return int(node)


@vector_kernel
def _pool_rows(forest: _Forest, left: int, right: int, parent: int) -> None:
    (means, sizes, spreads), memberships = forest.groups, forest.memberships
    sizes[parent] = sizes[left] + sizes[right]
    share, square = sizes[right] / sizes[parent], 0.0
    for column in range(means.shape[1]):
        gap = means[right, column] - means[left, column]
        means[parent, column] = means[left, column] + share * gap
        square += gap * gap
    spreads[parent] = (1 - share) * (spreads[left] + share * square) + share * spreads[right]
    for column in range(memberships.shape[1]):
        gap = memberships[right, column] - memberships[left, column]
        memberships[parent, column] = memberships[left, column] + share * gap


@bare_kernel
def _pool_edges(forest: _Forest, left: int, right: int, parent: int) -> None:
    """Copy two nodes' edges to the end of the list, first closing its holes if it is half full."""
    free = forest.stops[parent - 1]
    if 2 * free > len(forest.ends):
        free = 0
        for node in range(parent):
            if forest.queue.alive[node]:
                forest.starts[node], free = free, _copy_edges(forest, node, free)
                forest.stops[node] = free
    forest.starts[parent] = free
    forest.stops[parent] = _copy_edges(forest, right, _copy_edges(forest, left, free))
    forest.heirs[left] = forest.heirs[right] = parent


@bare_inline
def _copy_edges(forest: _Forest, node: int, free: int) -> int:
    for edge in range(forest.starts[node], forest.stops[node]):
        forest.ends[free], forest.weights[free] = forest.ends[edge], forest.weights[edge]
        free += 1
    return free


@bare_kernel
def _add_edges(forest: _Forest, neighbours: Ints, weights: Floats) -> None:
    for point in range(len(neighbours)):
        for rank in range(neighbours.shape[1]):
            other = neighbours[point, rank]
            for node, end in (point, other), (other, point):
                edge = forest.stops[node]
                forest.ends[edge], forest.weights[edge] = end, weights[point, rank]
                forest.stops[node] += 1
