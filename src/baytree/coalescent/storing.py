"""Checks on the trees in a saved file."""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.stored import require, require_array
from baytree.coalescent import linkages


def check_merges(children: Ints, heights: Floats) -> None:
    """Each of (trees, merges, 2) children is a tree, and its heights are in order."""
    n_merges = children.shape[1]
    require(n_merges and (children <= n_merges + np.arange(n_merges)[:, None]).all(), "nodes rise")
    nodes = np.sort(children.reshape(len(children), -1), axis=1)
    require((nodes == np.arange(2 * n_merges)).all(), "each node is joined once")
    require(np.isfinite(heights).all(), "heights are finite")
    require((np.diff(heights, prepend=0.0) >= 0).all(), "heights rise")


def check_linkage(linkage: Floats, n_rows: int) -> None:
    """SciPy's matrix, for this many rows."""
    require_array(linkage, "linkage", "f", n_rows - 1, 4)
    check_merges(linkage[None, :, :2], linkage[None, :, 2])  # type: ignore[arg-type]
    sizes = linkages.layout(linkages.children_of(linkage))[0]
    require((linkage[:, 3] == sizes[n_rows:]).all(), "a merge's size is that of its children")
