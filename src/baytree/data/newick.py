"""Trees as Newick text."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baytree._core.arrays import Floats
from baytree._core.errors import InputError
from baytree._core.text import distinct_names, printable

# ape keeps a label's quotes, so they are used only where some reader fails without them.
_NEEDS_QUOTES = re.compile(r'[\s()\[\]{},:;="\\]')


def to_newick(
    linkage: ArrayLike,
    labels: Iterable[object] | None = None,
    *,
    support: ArrayLike | None = None,
    intervals: ArrayLike | None = None,
    min_support: float | None = None,
) -> str:
    """Write a SciPy linkage as Newick. A branch's length is the difference of two heights.

    Parameters
    ----------
    linkage
        (n - 1, 4) merges.
    labels
        One for each leaf; by default its number. Tree programs refuse two leaves of one name, so
        a repeated label gains ".2", ".3" and so on.
    support
        (n - 1,) written as the names of the inner nodes.
    intervals
        (n - 1, 2) bounds of each node's height, as comments that FigTree reads and ete refuses.
    min_support
        A node with less support is dissolved, and its children join its parent.

    Examples
    --------
    >>> to_newick([[0, 1, 1.0, 2], [2, 3, 3.0, 3]], ["a", "b", "c d"])
    "('c d':3.0,(a:1.0,b:1.0):2.0);"
    >>> to_newick([[0, 1, 1.0, 2], [2, 3, 3.0, 3]], support=[0.3, 1], min_support=0.5)
    '(2:3.0,0:3.0,1:3.0)1;'
    """
    merges = _checked_linkage(linkage)
    n = len(merges) + 1
    names = _leaf_names(range(n) if labels is None else labels)
    if len(names) != n:
        raise InputError(f"the tree has {n:,} leaves, but there are {len(names):,} labels")
    endings = [")"] * (n - 1)
    dissolved = [False] * (n - 1)
    if support is not None:
        shares = _for_each_merge("support", support, (n - 1,))
        endings = [f"){share:.4g}" for share in shares.tolist()]
        if min_support is not None:
            dissolved = [*(shares[:-1] < min_support).tolist(), False]
    elif min_support is not None:
        raise InputError("min_support needs support")
    if intervals is not None:
        bounds = _for_each_merge("intervals", intervals, (n - 1, 2)).tolist()
        endings = [
            f"{ending}[&height_interval={{{low:.6g},{high:.6g}}}]"
            for ending, (low, high) in zip(endings, bounds, strict=True)
        ]
    return _walk(merges, names, endings, dissolved)


def _walk(merges: Floats, names: list[str], endings: list[str], dissolved: list[bool]) -> str:
    n = len(names)
    left, right = merges[:, :2].astype(np.int64).T.tolist()
    heights = merges[:, 2].tolist()
    root = 2 * n - 2
    pieces = []
    # Each entry is finished text, or a node with the height of the parent that is written.
    pending: list[Any] = [";", (root, 0.0)]
    while pending:
        if isinstance(entry := pending.pop(), str):
            pieces.append(entry)
            continue
        node, above = entry
        if node < n:
            pieces.append(f"{names[node]}:{above!r}")
            continue
        merge = node - n
        if not dissolved[merge]:
            pieces.append("(")
            length = "" if node == root else f":{above - heights[merge]!r}"
            pending.append(endings[merge] + length)
            above = heights[merge]
        pending += (right[merge], above), ",", (left[merge], above)
    return "".join(pieces)


def _checked_linkage(linkage: ArrayLike) -> Floats:
    merges = np.asarray(linkage, np.float64)
    if merges.ndim != 2 or merges.shape[1] != 4 or not np.isfinite(merges).all():
        raise InputError("a linkage must be an (n - 1, 4) array of finite numbers")
    n, children = len(merges) + 1, merges[:, :2]
    uses_each_once = np.array_equal(np.sort(children, axis=None), np.arange(2 * n - 2))
    if not uses_each_once or np.any(children.max(axis=1) >= np.arange(n, 2 * n - 1)):
        raise InputError("a linkage must merge each node once, after it is formed")
    return merges


def _for_each_merge(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    if (array := np.asarray(values, np.float64)).shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {array.shape}")
    return array


def _leaf_names(labels: Iterable[object]) -> list[str]:
    # ape loses a label that holds an apostrophe, however it is escaped.
    names = [printable(label).replace("'", "\N{RIGHT SINGLE QUOTATION MARK}") for label in labels]
    return [
        _quoted(name) if not name or _NEEDS_QUOTES.search(name) else name
        for name in distinct_names(names, "{}.{}")
    ]


def _quoted(name: str) -> str:
    # Biopython takes \' for an escape, and DendroPy a lone "(" for a bracket. A space stops both.
    return "'" + re.sub(r"(\\$|^[(),:;]$)", r"\1 ", name) + "'"
