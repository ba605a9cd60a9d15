"""From values to contexts, and the moments of what follows each.

The values run parallel to the index's text: NaN first and at each gap, and one spare NaN last.
"""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64
from baytree._core.jit import bare_kernel
from baytree._core.limits import check_limit
from baytree.context.autoregression.leaf import Leaf, add_products, n_moments, observe
from baytree.context.index.linking import SortedPositions, build_index
from baytree.context.index.nodes import (
    Index,
    fold_up,
    scored_positions,
)
from baytree.context.index.windows import n_windows
from baytree.data.symbols import GAP

MAX_MOMENTS = 1 << 29


def quantise(values: Floats, thresholds: Floats) -> Ints:
    """How many thresholds lie below each value; GAP for NaN."""
    codes = np.isnan(values).view(np.int8) * np.int8(GAP)
    for threshold in thresholds:
        codes += (values > threshold).view(np.int8)
    return codes


def index_and_sum(
    values: Floats, thresholds: Floats, depth: int, leaf: Leaf
) -> tuple[Index, Floats]:
    """Index the values that have all their lags, and sum the moments of each node."""
    text, n_bins = quantise(values[:-1], thresholds), len(thresholds) + 1
    n_cells = 1 + (n_windows(n_bins, depth - 1) if depth else 0)
    positions = scored_positions(text, leaf.order)
    if n_cells > len(text) // 2:
        index, placement = build_index(text, n_bins, depth, positions)
    else:
        index, placement = _index_by_table(text, n_bins, depth, positions, n_cells)
    check_size(index.n_nodes, leaf.order)
    moments = np.zeros((index.n_nodes, n_moments(leaf.order)))
    _sum_moments(leaf, values, placement, np.empty(leaf.order + 2), moments)
    fold_up(index, moments)
    return index, moments


def _index_by_table(
    text: Ints, n_bins: int, depth: int, positions: Ints, n_cells: int
) -> tuple[Index, SortedPositions]:
    """Where few contexts are possible most recur, so sort just one of each."""
    cells, weights = np.empty((2, len(text)), np.int32)
    sizes, where, node_of = np.zeros((3, n_cells), np.int32)
    _number_contexts(text, n_bins, depth, positions, cells, sizes, where)
    chosen = np.sort(where[sizes > 0])  # As ranks among the positions.
    weights[positions[chosen]] = sizes[cells[chosen]]
    index, placement = build_index(text, n_bins, depth, positions[chosen], weights)
    node_of[cells[positions.searchsorted(placement.position)]] = placement.node
    return index, SortedPositions(positions, node_of.take(cells[: len(positions)]))


def check_size(n_nodes: int, order: int) -> None:
    remedy = "lower depth, bins or the order"
    check_limit(n_nodes * n_moments(order), MAX_MOMENTS, "stored sums", remedy)


@bare_kernel
def _number_contexts(
    text: Ints, n_bins: int, depth: int, positions: Ints, cells: Ints, sizes: Ints, where: Ints
) -> None:
    """Number each position's context, oldest bin first, after all the shorter contexts."""
    number, offset, n_of_length, run, rank = 0, 0, 1, 0, 0
    for position in range(positions[-1] + 1):
        code = int64(text[position])
        if code == GAP:
            number, offset, n_of_length, run = 0, 0, 1, 0
            continue
        if position == positions[rank]:
            cells[rank], where[offset + number] = offset + number, rank
            sizes[offset + number] += 1
            rank += 1
        if run >= depth:
            number = number * n_bins + (code - text[position - depth] * n_of_length)
        else:
            number, offset = number * n_bins + code, offset + n_of_length
            n_of_length *= n_bins
        run += 1


@bare_kernel
def _sum_moments(
    leaf: Leaf, values: Floats, placement: SortedPositions, vector: Floats, moments: Floats
) -> None:
    for rank in range(len(placement.node)):
        observe(leaf, values, int64(placement.position[rank]), vector)
        add_products(vector, moments[placement.node[rank]])
