"""SciPy's linkage matrix, and walks over it that never recurse."""

from typing import Any

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError
from baytree._core.jit import bare_kernel


def to_linkage(children: Ints, heights: Floats) -> Floats:
    """The (n - 1, 4) matrix of left, right, height and size."""
    sizes, _ = layout(children)
    left, right = children.T
    columns = np.minimum(left, right), np.maximum(left, right), heights, sizes[len(children) + 1 :]
    return np.column_stack(columns).astype(np.float64, copy=False)


def children_of(linkage: Any) -> Ints:
    """The checked first two columns of a linkage matrix, or of a result that has one."""
    try:
        matrix = np.asarray(getattr(linkage, "linkage", linkage), dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("a linkage must be a matrix of numbers") from None
    if matrix.ndim != 2 or matrix.shape[1] not in (2, 4) or not len(matrix):
        raise InputError(f"a linkage must have the shape (n - 1, 4), not {matrix.shape}")
    pairs, n_merges = matrix[:, :2], len(matrix)
    made_before = (pairs >= 0) & (pairs <= n_merges + np.arange(n_merges)[:, None])
    if made_before.all():
        children = pairs.astype(np.int64, order="C")
        if (children == pairs).all() and np.bincount(children.ravel()).max() == 1:
            return children
    raise InputError("the linkage is not a tree: each row must join two earlier, unused nodes")


def layout(children: Ints) -> tuple[Ints, Ints]:
    """For each node, its number of leaves and the place of its first one from the left."""
    sizes, starts = (np.zeros(2 * len(children) + 1, np.int64) for _ in range(2))
    _lay_out(children, sizes, starts)
    return sizes, starts


@bare_kernel
def _lay_out(children: Ints, sizes: Ints, starts: Ints) -> None:
    n_leaves = len(children) + 1
    for leaf in range(n_leaves):
        sizes[leaf] = 1
    for step in range(n_leaves - 1):
        sizes[n_leaves + step] = sizes[children[step, 0]] + sizes[children[step, 1]]
    for step in range(n_leaves - 2, -1, -1):
        left, right = children[step, 0], children[step, 1]
        starts[left] = starts[n_leaves + step]
        starts[right] = starts[left] + sizes[left]


def roots(children: Ints, n_clusters: int) -> Ints:
    """The lineages that are left when all but the last `n_clusters - 1` merges are made."""
    first_unmade = 2 * len(children) + 2 - n_clusters
    if n_clusters == 1:
        return np.array([first_unmade - 1])
    nodes = children[len(children) + 1 - n_clusters :].ravel()
    return nodes[nodes < first_unmade]


def clusters_under(children: Ints, nodes: Ints) -> Ints:
    """Number each leaf by which of these nodes it lies under, in order of first appearance."""
    _, starts = layout(children)
    from_left = np.searchsorted(np.sort(starts[nodes]), starts[: len(children) + 1], "right") - 1
    first_rows = np.full(len(nodes), len(from_left))
    np.minimum.at(first_rows, from_left, np.arange(len(from_left)))
    return np.argsort(np.argsort(first_rows))[from_left]
