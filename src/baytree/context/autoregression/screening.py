"""The evidence of many thresholds and orders at once, on shallow trees.

Deep contexts cost the most, and hold too few values to say much about a threshold. Without them a
plain trie serves, and a candidate costs a tenth of a sorted index.
"""

import math

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import kernel
from baytree._core.slicing import slices
from baytree._core.threads import parallel_map
from baytree.context.autoregression.leaf import (
    Leaf,
    Work,
    add_products,
    factorise,
    log_evidences,
    new_work,
    observe,
)
from baytree.context.autoregression.moments import check_size

_VALUES_PER_CONTEXT = 16
_WORK_PER_THREAD = 1 << 21


def screening_depth(n_values: int, n_bins: int, depth: int) -> int:
    if n_bins == 1:
        return 0
    filled = int(math.log(max(n_values / _VALUES_PER_CONTEXT, 1), n_bins))
    return min(depth, max(filled, 6 - n_bins, 2))


def screen(
    values: Floats, leaf: Leaf, lowest: int, thresholds: Floats, depth: int, log_split: float
) -> Floats:
    """The log evidence for each row of `thresholds`, and each order from `lowest` to the leaf's.

    All are of the same values: those with the lags of the highest order.
    """
    n_bins = thresholds.shape[1] + 1
    depth = screening_depth(len(values), n_bins, depth)
    n_nodes = min(len(values) * depth + 1, 3 * n_bins**depth)
    check_size(n_nodes, leaf.order)
    evidences = np.empty((len(thresholds), leaf.order + 1 - lowest))

    def run(part: slice) -> None:
        work = new_work(leaf.order)
        _screen(values, leaf, thresholds[part], depth, log_split, n_nodes, work, evidences[part])

    cost = len(values) * (depth + len(leaf.moments))
    parallel_map(run, slices(len(thresholds), cost, budget=_WORK_PER_THREAD))
    return evidences


@kernel
def _screen(
    values: Floats,
    leaf: Leaf,
    thresholds: Floats,
    depth: int,
    log_split: float,
    most_nodes: int,
    work: Work,
    evidences: Floats,
) -> None:
    marker, n_orders = thresholds.shape[1] + 1, evidences.shape[1]
    children = np.empty((most_nodes, marker + 1), np.int64)
    moments, scores = np.empty((most_nodes, len(work.moments))), np.empty((most_nodes, n_orders))
    codes, log_stop = np.empty(len(values), np.int64), math.log(-math.expm1(log_split))
    for which in range(len(thresholds)):
        for at in range(len(values)):
            codes[at] = marker * math.isnan(values[at])
            for edge in range(marker - 1):
                codes[at] += values[at] > thresholds[which, edge]
        n_nodes = _fill_trie(values, codes, leaf, depth, children, moments, work.vector)
        for node in range(n_nodes - 1, -1, -1):  # Children come after their parents.
            is_split, evidences[which] = False, log_split
            for child in children[node]:
                if child:
                    is_split = True
                    for slot in range(len(work.moments)):
                        moments[node, slot] += moments[child, slot]
                    for order in range(n_orders):
                        evidences[which, order] += scores[child, order]
            for slot in range(len(work.moments)):
                work.moments[slot] = moments[node, slot]
            factorise(leaf, work)
            log_evidences(leaf, work, scores[node])
            for order in range(n_orders if is_split else 0):
                stop = log_stop + scores[node, order]
                scores[node, order] = np.logaddexp(stop, evidences[which, order])
        for order in range(n_orders):
            evidences[which, order] = scores[0, order]


@kernel
def _fill_trie(
    values: Floats,
    codes: Ints,
    leaf: Leaf,
    depth: int,
    children: Ints,
    moments: Floats,
    vector: Floats,
) -> int:
    """Add each scored value to the moments of its deepest context. Returns the number of nodes."""
    marker, n_nodes, run = children.shape[1] - 1, 1, 0
    children[0], moments[0] = 0, 0.0
    for position in range(len(values)):
        run = 0 if codes[position] == marker else run + 1
        if run <= leaf.order:
            continue
        node = 0
        for lag in range(1, min(depth, run) + 1):
            code = codes[position - lag]
            if not children[node, code]:
                children[n_nodes], moments[n_nodes] = 0, 0.0
                children[node, code], n_nodes = n_nodes, n_nodes + 1
            node = children[node, code]
        observe(leaf, values, position, vector)
        add_products(vector, moments[node])
    return n_nodes
