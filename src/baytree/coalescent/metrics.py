"""Three scores, each from 0 to 1, of how well a tree keeps known classes together.

Each takes a SciPy linkage matrix (or a result that has one) and the class of each row.

>>> linkage = [[0, 1, 1.0, 2], [2, 3, 2.0, 2], [4, 5, 3.0, 4]]
>>> purity(linkage, "aabb"), subtree(linkage, "aabb"), leave_one_out(linkage, "aabb")
(1.0, 1.0, 1.0)
>>> purity(linkage, "abab")
0.5
"""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError
from baytree._core.jit import bare_kernel
from baytree._core.slicing import slices
from baytree.coalescent.linkages import children_of, layout

__all__ = ["leave_one_out", "purity", "subtree"]


def purity(linkage: Any, classes: Iterable[Hashable]) -> float:
    """Pick a leaf, then another of its class: that class's mean share under their ancestor.

    A leaf that is alone in its class is never picked.
    """
    tally = _tally(linkage, classes)
    return float(tally.purities @ tally.class_sizes / _paired(tally).sum())


def subtree(linkage: Any, classes: Iterable[Hashable]) -> float:
    """Merges whose leaves share one class, as a share of the most there could be."""
    tally = _tally(linkage, classes)
    pure = (tally.most == tally.sizes) & (tally.sizes > 1)
    return float(pure.sum() / (_paired(tally) - 1).sum())


def leave_one_out(linkage: Any, classes: Iterable[Hashable]) -> float:
    """How often the majority of a leaf's sibling subtree has its class. Ties share the credit."""
    tally = _tally(linkage, classes)
    is_leaf = tally.children <= len(tally.children)
    leaves, siblings = tally.children[is_leaf], tally.children[:, ::-1][is_leaf]
    return float(np.mean((tally.kin[leaves] == tally.most[siblings]) / tally.n_tied[siblings]))


class _Tally(NamedTuple):
    children: Ints
    codes: Ints
    class_sizes: Ints
    sizes: Ints
    counts: Ints  # For each node, its leaves of the class in hand
    most: Ints  # For each node, its leaves of its commonest class
    n_tied: Ints  # For each node, the classes that have that many
    kin: Ints  # For each leaf, the leaves of its class under its sibling
    purities: Floats


def _paired(tally: _Tally) -> Ints:
    if tally.class_sizes.max() < 2:
        raise InputError("no two rows share a class, so there is nothing to score")
    return tally.class_sizes[tally.class_sizes > 1]


def _tally(linkage: Any, classes: Iterable[Hashable]) -> _Tally:
    children = children_of(linkage)
    numbers: dict[Hashable, int] = {}
    try:
        names = classes.tolist() if hasattr(classes, "tolist") else classes
        codes = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int64)
    except TypeError:
        raise InputError("classes must be a flat list, with one class for each row") from None
    if len(codes) != len(children) + 1:
        raise InputError(f"the tree has {len(children) + 1} rows, but classes has {len(codes)}")
    for name, code in numbers.items():
        if name is None or str(name != name) != "False":  # NaN, or pandas' NA
            raise InputError(f"the class at index {np.argmax(codes == code)} is missing")
    sizes, _ = layout(children)
    for_nodes = (np.zeros_like(sizes) for _ in range(4))
    tally = _Tally._make(
        (children, codes, np.bincount(codes), sizes, *for_nodes, np.zeros(len(numbers)))
    )
    for part in slices(len(numbers), len(sizes)):
        _count_classes(tally, part.start, part.stop)
    return tally


@bare_kernel
def _count_classes(tally: _Tally, start: int, stop: int) -> None:
    counts, n_leaves = tally.counts, len(tally.codes)
    for code in range(start, stop):
        for leaf in range(n_leaves):
            counts[leaf] = tally.codes[leaf] == code
        total = 0.0
        for step in range(n_leaves - 1):
            left, right, node = tally.children[step, 0], tally.children[step, 1], n_leaves + step
            counts[node] = counts[left] + counts[right]
            if counts[left] and counts[right]:
                total += counts[left] * counts[right] * (counts[node] / tally.sizes[node])
                if left < n_leaves:
                    tally.kin[left] = counts[right]
                if right < n_leaves:
                    tally.kin[right] = counts[left]
        tally.purities[code] = 2 * total / max(counts[-1] * (counts[-1] - 1), 1)
        for node in range(len(counts)):
            if counts[node] > tally.most[node]:
                tally.most[node], tally.n_tied[node] = counts[node], 0
            tally.n_tied[node] += counts[node] == tally.most[node]
