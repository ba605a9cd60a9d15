"""Put the merges across the widest gaps last. The tree keeps its clusters, in another order.

In many dimensions noise makes up most of every distance, so two small groups that are far apart can
cost less to link than the halves of one large one. Along the line between their means there is only
one dimension's noise, and there the gap is plain.
"""

import math
from functools import cache

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.jit import vector_kernel
from baytree.coalescent import linkages
from baytree.coalescent.default.design import Design
from baytree.coalescent.default.graph import Groups, enough_rows

_LAST_MERGES = 40  # Lower down, clusters are so small that chance leaves such gaps.


def widest_last(children: Ints, groups: Groups, design: Design) -> Ints:
    """The same merges, reordered from the root down.

    The cluster that is due to be split waits for any whose empty gap dwarfs its own deviation.
    """
    n_points, enough = len(groups.sizes), enough_rows(groups, design)
    counts, starts = linkages.layout(children)
    points = np.argsort(starts[:n_points])

    @cache
    def measure(node: int) -> tuple[float, float]:
        members = points[starts[node] : starts[node] + counts[node]]
        return _gap_and_deviation(groups, members, counts[children[node - n_points, 0]], enough)

    waiting, last = [2 * n_points - 2], list[int]()
    while waiting and len(last) < _LAST_MERGES:
        due, widest = max(waiting), max(waiting, key=measure)
        last.append(widest if measure(widest)[0] > design.wide_gap * measure(due)[1] else due)
        waiting.remove(last[-1])
        waiting += [node for node in children[last[-1] - n_points].tolist() if node >= n_points]

    nodes = np.append(np.delete(np.arange(2 * n_points - 1), last), last[::-1])
    return np.sort(np.argsort(nodes)[children[nodes[n_points:] - n_points]], axis=1)


@vector_kernel
def _gap_and_deviation(
    groups: Groups, members: Ints, n_left: int, enough: float
) -> tuple[float, float]:
    """Along the line between two sides' means: the empty stretch, and all their rows' deviation.

    The line leans towards each row's own noise, so the gap is less what that adds to it.
    """
    means, sizes, spreads = groups
    n_columns = means.shape[1]
    centres, totals = np.zeros((2, n_columns)), np.zeros(2)
    for at in range(len(members)):
        point, side = members[at], int(at >= n_left)
        totals[side] += sizes[point]
        share = sizes[point] / totals[side]
        for column in range(n_columns):
            centres[side, column] += share * (means[point, column] - centres[side, column])
    square = 1e-200
    for column in range(n_columns):
        square += (centres[1, column] - centres[0, column]) ** 2

    length, reaches, scatter, chance = math.sqrt(square), np.zeros(2), 0.0, 0.0
    for at in range(len(members)):
        point, side = members[at], int(at >= n_left)
        inwards, distance, within = 0.0, spreads[point], spreads[point] / n_columns
        for column in range(n_columns):
            offset = means[point, column] - centres[side, column]
            inwards += offset * (centres[1 - side, column] - centres[side, column])
            distance += offset * offset
        reaches[side] = max(reaches[side], inwards / length + 2 * math.sqrt(within))
        scatter += sizes[point] * (inwards**2 / square + within)
        chance += sizes[point] * distance / (totals[side] * max(totals[side] - 1, 1.0))
    gap, n_rows = length - reaches[0] - reaches[1] - chance / length, totals[0] + totals[1]
    variance = (scatter + square * totals[0] * totals[1] / n_rows) / n_rows
    return gap if min(totals[0], totals[1]) > enough else 0.0, math.sqrt(variance)
