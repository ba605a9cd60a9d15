"""A quick tree inside each cell: halve it by 2-means into blocks, and join those by Ward's rule."""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_kernel, vector_kernel
from baytree._core.progress import Report
from baytree._core.slicing import WORK_PER_SLICE, slices
from baytree._core.threads import n_threads, parallel_map
from baytree.coalescent.default.graph import Groups

BLOCK = 128
_FAR = 1e15  # Finite, since a fast division makes NaN of infinity


def join_cells(points: Floats, cells: Ints, report: Report) -> tuple[Ints, Ints, Groups]:
    """The merges inside all cells in order of cost, each cell's node, and its rows as a group."""
    order = np.argsort(cells.astype(np.min_scalar_type(cells.max())), kind="stable")
    sizes = np.bincount(cells)
    stops = np.cumsum(sizes)
    groups = Groups(np.empty((len(sizes), points.shape[1])), sizes * 1.0, np.empty(len(sizes)))
    # Each place in `order`, but for a cell's first, is joined to an earlier one: its target.
    targets, costs = np.empty(len(cells), np.int64), np.empty(len(cells))

    def join(some: slice) -> None:
        for cell in range(some.start, some.stop):
            part = slice(stops[cell] - sizes[cell], stops[cell])
            means = points[order[part]]
            _join_cell(means, order[part], targets[part], costs[part])
            groups.means[cell], groups.spreads[cell] = means[0], costs[part][1:].sum() / len(means)

    work_each = len(cells) // len(sizes) * BLOCK * points.shape[1]
    tasks = list(slices(len(sizes), work_each, budget=WORK_PER_SLICE // 4))
    for batch in slices(len(tasks), budget=8 * n_threads(), report=report):
        parallel_map(join, tasks[batch])

    targets += np.repeat(stops - sizes, sizes)
    steps = np.argsort(costs)[: len(cells) - len(sizes)]
    children = np.empty((len(steps), 2), np.int64)
    _number(steps, targets, order, children)
    return children, order[stops - sizes], groups


@bare_kernel
def _number(steps: Ints, targets: Ints, nodes: Ints, children: Ints) -> None:
    for step, dropped in enumerate(steps):
        kept = targets[dropped]
        children[step, 0], children[step, 1] = nodes[kept], nodes[dropped]
        nodes[kept] = len(nodes) + step


@vector_kernel
def _join_cell(means: Floats, rows: Ints, targets: Ints, costs: Floats) -> None:
    """Reorder `rows`, and write each place's target and cost. The first mean becomes the cell's."""
    sizes, splits, pending = np.ones(len(rows)), [(0, 0)], [(0, len(rows))]
    costs[:] = 0.0
    while pending:
        start, stop = pending.pop()
        if stop - start > BLOCK:
            middle = start + _halve(means[start:stop], rows[start:stop])
            splits.append((start, middle))
            pending += [(start, middle), (middle, stop)]
        else:
            _join_block(means, sizes, targets, costs, start, stop)
    for kept, dropped in splits[:0:-1]:
        _join(means, sizes, targets, costs, kept, dropped)
    costs[0] = np.inf


@vector_kernel
def _join(
    means: Floats, sizes: Floats, targets: Ints, costs: Floats, kept: int, dropped: int
) -> None:
    """A place that is still to be joined holds the cost of its last merge."""
    share, square = sizes[dropped] / (sizes[kept] + sizes[dropped]), 0.0
    for column in range(means.shape[1]):
        gap = means[dropped, column] - means[kept, column]
        means[kept, column] += share * gap
        square += gap * gap
    # Above those below it, so that sorting by cost puts children first
    cost = max(share * sizes[kept] * square, max(costs[kept], costs[dropped]) * (1 + 1e-9), 1e-300)
    targets[dropped], costs[dropped], costs[kept] = kept, cost, cost
    sizes[kept] += sizes[dropped]


@vector_kernel
def _join_block(
    means: Floats, sizes: Floats, targets: Ints, costs: Floats, start: int, stop: int
) -> None:
    """By a chain of nearest neighbours. A merge keeps the lower place, so 0 is never empty."""
    size, n_columns = stop - start, means.shape[1]
    lanes = np.empty((n_columns, size), np.float32)
    for lane in range(size):
        for column in range(n_columns):
            lanes[column, lane] = means[start + lane, column] - means[start, column]
    origin = means[start].copy()
    inverses, found = np.ones(size, np.float32), np.empty(size, np.float32)
    # Positive floats sort as their bits do, and a minimum of integers vectorises.
    bits, chain, depth = found.view(np.int32), np.zeros(size, np.int64), 1
    chained = np.zeros(size, np.bool_)
    for _ in range(size - 1):
        while True:
            here = chain[depth - 1]
            chained[here] = True
            found[:] = 0.0
            for column in range(n_columns):
                centre = lanes[column, here]
                for lane in range(size):
                    found[lane] += (lanes[column, lane] - centre) ** 2
            own = inverses[here]
            for lane in range(size):
                found[lane] /= own + inverses[lane]
            found[here] = np.inf
            least = np.int64(2**63 - 1)
            for lane in range(size):
                least = min(least, np.int64(bits[lane]) << 32 | lane)
            nearest = least & 0xFFFFFFFF
            if chained[nearest]:  # It is the one before, but for ties and rounding.
                break
            chain[depth], depth = nearest, depth + 1
        kept, dropped = min(here, chain[depth - 2]), max(here, chain[depth - 2])
        _join(means, sizes, targets, costs, start + kept, start + dropped)
        for column in range(n_columns):
            lanes[column, kept] = means[start + kept, column] - origin[column]
        lanes[0, dropped], inverses[kept] = _FAR, 1 / sizes[start + kept]
        chained[kept], depth = kept == 0, max(depth - 2, 1)


@vector_kernel
def _halve(points: Floats, rows: Ints) -> int:
    """Move one side of a 2-means split to the front, and count it. Equal points stay together."""
    size, n_columns = points.shape
    sums, counts, sides = np.zeros((2, n_columns)), np.ones(2), np.zeros(size, np.bool_)
    other = size // 2
    while other < size + size // 2 and (points[other % size] == points[0]).all():
        other += 1
    for column in range(n_columns):
        sums[0, column], sums[1, column] = points[0, column], points[other % size, column]
    for _ in range(3):
        normal = sums[1] / counts[1] - sums[0] / counts[0]
        centre = sums[0] / counts[0] + normal / 2
        sums[:], counts[:] = 0.0, 0.0
        for point in range(size):
            height = 0.0
            for column in range(n_columns):
                height += (points[point, column] - centre[column]) * normal[column]
            sides[point] = side = int(height > 0.0)
            counts[side] += 1.0
            for column in range(n_columns):
                sums[side, column] += points[point, column]
        if not counts[0] * counts[1]:
            return int(size) // 2
    front = 0
    for point in range(size):
        if not sides[point]:
            rows[front], rows[point] = rows[point], rows[front]
            for column in range(n_columns):
                held = points[front, column]
                points[front, column], points[point, column] = points[point, column], held
            front += 1
    return front
