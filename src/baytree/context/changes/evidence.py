"""Each source's evidence: context-tree weighting over the observations that carry its label.

    P_w(s) = beta P_e(s) + (1 - beta) product of P_w(child)

All sources share one `Skeleton` of contexts. So a stretch of observations is tallied once, and can
then be weighed in any source at the cost of the contexts that it touches.
"""

import math
from typing import Final, NamedTuple, cast

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.casts import int64, uint32
from baytree._core.jit import bare_inline, bare_kernel

TOTAL, OWN, BELOW, WEIGHTED = range(4)
"""A node's observations, its log P_e, the sum of its children's log P_w, and its log P_w."""

ONLY_WEIGH: Final = cast(bool, np.False_)
COMMIT: Final = cast(bool, np.True_)
"""For `gain`. Plain False and True would each have it compiled anew."""


class Skeleton(NamedTuple):
    """Nodes are contexts, and entries are a context with a symbol after it. Parents come first."""

    n_symbols: int
    concentration: float
    parent: Ints  # Of each node. The root's is -1.
    log_stop: Floats  # The prior chance that a tree ends at the node. 0 at the skeleton's leaves.
    log_split: Floats
    node: Ints  # Of each entry.
    above: Ints  # The entry of the same symbol in the parent node, or -1.
    entry: Ints  # Of each observation, at a leaf.
    log_rising: Floats  # By count: a symbol's factor of P_e, and the total's.


class Sources(NamedTuple):
    """A row for each source. One of zeros is a source that holds nothing."""

    counts: Ints  # By entry.
    nodes: Floats  # By node, and then `TOTAL` to `WEIGHTED`.


class Touched(NamedTuple):
    """Some observations' counts, with lists of what they touch, parents first."""

    counts: Ints
    is_listed: Bools
    entries: Ints
    nodes: Ints
    sizes: Ints  # Of those two lists.
    changes: Floats  # By node, and then `TOTAL` to `BELOW`.


def no_sources(skeleton: Skeleton, size: int) -> Sources:
    counts = np.zeros((size, len(skeleton.node)), np.int32)
    return Sources(counts, np.zeros((size, len(skeleton.parent), 4)))


def empty_tally(skeleton: Skeleton) -> Touched:
    n_entries, n_nodes = len(skeleton.node), len(skeleton.parent)
    return Touched(
        np.zeros(n_entries, np.int32),
        np.zeros(n_entries, np.bool_),
        np.empty(n_entries, np.int32),
        np.empty(n_nodes, np.int32),
        np.zeros(2, np.int64),
        np.zeros((n_nodes, 3)),
    )


@bare_kernel
def take(skeleton: Skeleton, tally: Touched, start: int, stop: int) -> None:
    """Make `tally` that of the observations from `start` to `stop`."""
    _clear(tally)
    _add(skeleton, tally, start, stop)
    _fold(skeleton, tally)


@bare_kernel
def take_all(skeleton: Skeleton, tally: Touched, starts: Ints, stops: Ints) -> None:
    """Make `tally` that of several stretches together."""
    _clear(tally)
    for which in range(len(starts)):
        _add(skeleton, tally, starts[which], stops[which])
    _fold(skeleton, tally)


@bare_inline
def _clear(tally: Touched) -> None:
    for which in range(tally.sizes[0]):
        entry = uint32(tally.entries[which])
        tally.counts[entry], tally.is_listed[entry] = 0, False
    for which in range(tally.sizes[1]):
        tally.changes[uint32(tally.nodes[which]), TOTAL] = 0.0
    tally.sizes[0] = tally.sizes[1] = 0


@bare_inline
def _add(skeleton: Skeleton, tally: Touched, start: int, stop: int) -> None:
    size = tally.sizes[0]
    for observation in range(start, stop):
        entry = int64(skeleton.entry[uint32(observation)])
        tally.counts[uint32(entry)] += 1
        first = size
        while entry >= 0 and not tally.is_listed[uint32(entry)]:
            tally.entries[size], tally.is_listed[uint32(entry)] = entry, True
            size, entry = size + 1, int64(skeleton.above[uint32(entry)])
        last = size - 1
        while first < last:
            tally.entries[first], tally.entries[last] = tally.entries[last], tally.entries[first]
            first, last = first + 1, last - 1
    tally.sizes[0] = size


@bare_inline
def _fold(skeleton: Skeleton, tally: Touched) -> None:
    for which in range(tally.sizes[0] - 1, -1, -1):
        entry = uint32(tally.entries[which])
        if skeleton.above[entry] >= 0:
            tally.counts[uint32(skeleton.above[entry])] += tally.counts[entry]
    size = 0
    for which in range(tally.sizes[0]):
        entry = uint32(tally.entries[which])
        node = uint32(skeleton.node[entry])
        if tally.changes[node, TOTAL] == 0.0:
            tally.nodes[size] = node
            size += 1
        tally.changes[node, TOTAL] += tally.counts[entry]
    tally.sizes[1] = size


@bare_kernel
def gain(
    skeleton: Skeleton, sources: Sources, tally: Touched, source: int, sign: int, commit: bool
) -> float:
    """What a source's log evidence gains by taking in the tally (+1) or giving it up (-1)."""
    counts, nodes, changes = sources.counts[source], sources.nodes[source], tally.changes
    for which in range(tally.sizes[0]):
        entry = uint32(tally.entries[which])
        before = int64(counts[entry])
        after = before + sign * tally.counts[entry]
        changes[uint32(skeleton.node[entry]), OWN] += _log_ratio(skeleton, 0, before, after)
        if commit:
            counts[entry] = after
    change = 0.0
    for which in range(tally.sizes[1] - 1, -1, -1):
        node = uint32(tally.nodes[which])
        before = int64(nodes[node, TOTAL])
        after = before + sign * int64(changes[node, TOTAL])
        own = nodes[node, OWN] + changes[node, OWN] - _log_ratio(skeleton, 1, before, after)
        below, weighted = nodes[node, BELOW] + changes[node, BELOW], own
        changes[node, OWN] = changes[node, BELOW] = 0.0
        if after == 0:  # Rounding errors end here.
            own = below = weighted = 0.0
        elif after > 1 and skeleton.log_split[node] > -np.inf:
            stop, split = skeleton.log_stop[node] + own, skeleton.log_split[node] + below
            weighted = max(stop, split) + math.log(1.0 + math.exp(-min(abs(stop - split), 40.0)))
        change = weighted - nodes[node, WEIGHTED]
        if node:
            changes[uint32(skeleton.parent[node]), BELOW] += change
        if commit:
            nodes[node, TOTAL], nodes[node, OWN] = after, own
            nodes[node, BELOW], nodes[node, WEIGHTED] = below, weighted
    return change


@bare_inline
def _log_ratio(skeleton: Skeleton, row: int, before: int, after: int) -> float:
    table = skeleton.log_rising
    if max(before, after) < table.shape[1]:
        return float(table[row, uint32(after)] - table[row, uint32(before)])
    base = skeleton.concentration * (skeleton.n_symbols if row else 1)
    return math.lgamma(base + after) - math.lgamma(base + before)


@bare_kernel
def weigh_alone(
    skeleton: Skeleton, empty: Sources, tally: Touched, starts: Ints, stops: Ints, values: Floats
) -> None:
    """The log evidence of each stretch as a source of its own."""
    for which in range(len(starts)):
        take(skeleton, tally, starts[which], stops[which])
        values[which] = gain(skeleton, empty, tally, int64(0), int64(1), ONLY_WEIGH)


def drawn_chances(
    skeleton: Skeleton, sources: Sources, source: int, rng: np.random.Generator
) -> Floats:
    """Each entry's chance under one exact draw of the source's tree and its laws."""
    n_nodes, concentration = len(skeleton.parent), skeleton.concentration
    shares = rng.standard_gamma(sources.counts[source] + concentration) + 1e-100
    n_absent = skeleton.n_symbols - np.bincount(skeleton.node, minlength=n_nodes)
    totals = np.bincount(skeleton.node, shares) + rng.standard_gamma(n_absent * concentration)
    stops = rng.random(n_nodes) < _stop_probability(skeleton, sources.nodes[source])
    return _mixed(skeleton, stops.astype(np.float64), shares / totals[skeleton.node])


def left_out_chances(skeleton: Skeleton, sources: Sources, source: int) -> Floats:
    """Each entry's chance, for an observation in the source, as forecast from all the others."""
    nodes, concentration = sources.nodes[source], skeleton.concentration
    shares = np.maximum(sources.counts[source] - 1, 0) + concentration
    totals = np.maximum(nodes[:, TOTAL] - 1, 0) + concentration * skeleton.n_symbols
    return _mixed(skeleton, _stop_probability(skeleton, nodes), shares / totals[skeleton.node])


def _stop_probability(skeleton: Skeleton, nodes: Floats) -> Floats:
    return np.asarray(np.exp(np.minimum(skeleton.log_stop + nodes[:, OWN] - nodes[:, WEIGHTED], 0)))


def _mixed(skeleton: Skeleton, stops: Floats, laws: Floats) -> Floats:
    _mix_down(skeleton, stops, np.ones(len(stops)), laws)
    return np.asarray(np.maximum(laws, 1e-100))


@bare_kernel
def _mix_down(skeleton: Skeleton, stops: Floats, reach: Floats, laws: Floats) -> None:
    """Replace each entry's law by the sum, over the nodes down to it, of P(leaf) times law."""
    for node in range(1, len(stops)):
        parent = skeleton.parent[node]
        reach[node] = reach[parent] * (1.0 - stops[parent])
    for entry in range(len(laws)):
        node, above = skeleton.node[entry], skeleton.above[entry]
        laws[entry] = laws[entry] * reach[node] * stops[node] + (laws[above] if node else 0.0)
