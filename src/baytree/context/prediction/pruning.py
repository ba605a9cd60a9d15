"""The contexts that a posterior's predictions mostly rest on, copied out of its index.

A prediction mixes the laws of the contexts along its path, each weighted by the chance that the
tree ends there. The *weight below* a context is the number of observations that it holds, times
the chance that the tree splits it. That falls from the root down, so splitting the heaviest first
gives the best trie of each size.
"""

import heapq
from typing import Any, NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64
from baytree._core.jit import kernel
from baytree.context.index.counts import counts_of
from baytree.context.index.nodes import ROOT, UNSEEN, child_of, depth_of, position_of, symbol_at
from baytree.context.index.symbol_rows import span, symbol_in, total
from baytree.context.prediction.sequential import Learner
from baytree.context.trees.shapes import DRAW, split_log_odds

_NEGLIGIBLE_WEIGHT = 1e-3


class Contexts(NamedTuple):
    """A trie, parents first: context i is context ``parent[i]``, and then ``symbol[i]`` before."""

    parent: Ints
    symbol: Ints
    go_on: Floats  # The chance of a split, given that the tree gets here.
    counts: Ints  # Sorted rows of (context, next symbol, count).


def heaviest_contexts(learner: Learner, most: int) -> Contexts:
    room = most + learner.index.marker + 1
    table, go_on = np.zeros((4, room), np.int32), np.zeros(room)
    size = _grow(learner, most, table, go_on)
    parent, symbol, node, _ = table[:, :size].copy()
    counts = np.column_stack(counts_of(learner.index, learner.counts, node)).astype(np.int32)
    return Contexts(parent, symbol, go_on[:size].astype(np.float32), counts)


@kernel
def _grow(learner: Learner, most: int, table: Ints, go_on: Floats) -> int:
    index = learner.index
    parents, symbols, nodes, depths = table[0], table[1], table[2], table[3]
    nodes[0], size = ROOT, 1
    heap = [(0.0, 0, 0.0, 0.0)][:0]  # -weight, context, chance of a split, chance of getting there
    _offer(learner, heap, go_on, 0, int64(ROOT), int64(0), 1.0)
    while len(heap) and size < most:
        _, parent, split, reach = heapq.heappop(heap)
        node, depth, go_on[parent] = int64(nodes[parent]), int64(depths[parent]), split
        is_foot = depth == depth_of(index, node)
        start, stop = span(index.children, node)
        for slot in range(start, stop if is_foot else start + 1):
            if is_foot:
                symbol = symbol_in(index.children, node, slot)
            else:
                symbol = symbol_at(index, position_of(index, node), depth)
            child = child_of(index, node, depth, symbol)
            if child != UNSEEN:
                parents[size], symbols[size] = parent, symbol
                nodes[size], depths[size] = child, depth + 1
                if symbol < index.marker:  # A marker is always a leaf.
                    _offer(learner, heap, go_on, size, child, depth + 1, reach * split)
                size += 1
    return size


@kernel
def _offer(
    learner: Learner, heap: list[Any], go_on: Floats, new: int, node: int, depth: int, reach: float
) -> None:
    log_odds = split_log_odds(learner.index, learner.prior, learner.log_ratio, DRAW, node, depth)
    split = 1.0 / (1.0 + np.exp(-log_odds))
    if node < UNSEEN:  # To follow a lone observation further would be to copy the data.
        go_on[new] = split
        return
    weight = reach * split * total(learner.counts, node)
    if weight > _NEGLIGIBLE_WEIGHT:
        heapq.heappush(heap, (-weight, new, split, reach))
