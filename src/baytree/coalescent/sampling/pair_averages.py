"""Many trees into one: sum what each says about every pair of rows, and link by the average."""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_kernel
from baytree._core.slicing import slices
from baytree.coalescent.linkages import layout


def add_at_ancestors(totals: Floats, children: Ints, values: Floats) -> None:
    """Add to `totals[i, j]` the value of the merge that first joins rows i and j."""
    n_leaves = len(totals)
    sizes, starts = layout(children)
    order, steps = np.argsort(starts[:n_leaves]), np.empty(children.size, np.int64)
    steps[children] = np.arange(n_leaves - 1)[:, None]
    _add_to_rows(totals, children, values.astype(totals.dtype), steps, sizes, starts, order)


def add_log_sizes(totals: Floats, children: Ints, weight: float) -> None:
    """Add the log size of each pair's smallest common subtree, which is `weight` at the root."""
    sizes = layout(children)[0][len(totals) :]
    add_at_ancestors(totals, children, weight * np.log(sizes) / np.log(len(totals)))


@bare_kernel
def _add_to_rows(
    totals: Floats,
    children: Ints,
    values: Floats,
    steps: Ints,
    sizes: Ints,
    starts: Ints,
    order: Ints,
) -> None:
    n_leaves = len(order)
    for row in range(n_leaves):  # One row at a time, so that it stays in the cache
        node = row
        while node < 2 * n_leaves - 2:
            step = steps[node]
            sibling = children[step, 0] + children[step, 1] - node
            for place in range(starts[sibling], starts[sibling] + sizes[sibling]):
                totals[row, order[place]] += values[step]
            node = n_leaves + step


def reorder(children: Ints, steps: Ints) -> Ints:
    """These merges alone, in this order. Each must come after those of its children."""
    n_leaves = len(children) + 1
    numbers = np.arange(2 * n_leaves - 1)
    numbers[n_leaves + steps] = n_leaves + np.arange(len(steps))
    return numbers[children[steps]]


def average_link(distances: Floats, sizes: Floats) -> Ints:
    """The children of each merge in order, for items of these sizes. Overwrites `distances`."""
    n_items = len(distances)
    np.fill_diagonal(distances, np.inf)
    slots, levels = np.empty((n_items - 1, 2), np.int64), np.empty(n_items - 1)
    sizes, chain, depth = sizes.astype(np.float64), np.zeros(n_items, np.int64), 0
    for part in slices(n_items - 1, 5 * n_items):
        depth = _follow_neighbours(
            distances, sizes, chain, depth, slots, levels, part.start, part.stop
        )
    nodes, children = list(range(n_items)), []
    for kept, dropped in slots[np.argsort(levels, kind="stable")].tolist():
        children.append((nodes[kept], nodes[dropped]))
        nodes[kept] = n_items + len(children) - 1
    return np.array(children, np.int64).reshape(-1, 2)


@bare_kernel
def _follow_neighbours(
    distances: Floats,
    sizes: Floats,
    chain: Ints,
    depth: int,
    slots: Ints,
    levels: Floats,
    start: int,
    stop: int,
) -> int:
    """The nearest-neighbour chain. A merge keeps the lower slot, so slot 0 is never empty."""
    for step in range(start, stop):
        depth = max(depth, 1)
        chain[0] = 0
        while True:
            here = chain[depth - 1]
            behind = nearest = chain[depth - 2] if depth > 1 else here
            least = distances[here, nearest]
            for other in range(len(sizes)):
                if distances[here, other] < least and sizes[other]:
                    nearest, least = other, distances[here, other]
            if nearest == behind:
                break
            chain[depth], depth = nearest, depth + 1
        kept, dropped, depth = min(here, nearest), max(here, nearest), depth - 2
        slots[step, 0], slots[step, 1], levels[step] = kept, dropped, least
        share = sizes[dropped] / (sizes[kept] + sizes[dropped])
        sizes[kept], sizes[dropped] = sizes[kept] + sizes[dropped], 0.0
        for other in range(len(sizes)):
            if sizes[other] and other != kept:
                # In this form rounding never takes the mean outside its two terms.
                near = np.float64(distances[kept, other])
                mean = near + share * (distances[dropped, other] - near)
                distances[kept, other] = distances[other, kept] = mean
    return depth
