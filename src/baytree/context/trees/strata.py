"""The observations in order of context, cut into the leaves of the most probable tree.

Neighbours in this order share the longest pasts, so every context, also below a leaf, is one run.
"""

from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64
from baytree._core.jit import bare_kernel
from baytree.context.index.nodes import ROOT, Index, child_of, scored_positions, symbol_at
from baytree.context.index.sorting import sort_contexts
from baytree.context.model import Model
from baytree.context.prior import TreePrior
from baytree.context.trees.shapes import BEST, split_log_odds

SAME = 1 << 30


class Strata(NamedTuple):
    position: Ints  # Of each observation in the text.
    symbol: Ints
    shared: Ints  # How long a context it has in common with the one before; huge if it is all.
    bounds: Ints  # Leaf i holds the observations from bounds[i] to bounds[i + 1].
    length: Ints  # Of each leaf's context, counting a start marker.


def stratify(model: Model, further: int) -> Strata:
    """Sort by contexts of up to `further` more symbols than the depth; 0 with other streams."""
    index, settings, tree_law = model.index, model.settings, model.tree_law
    text = index.text[: index.length]
    if settings.layout is None:
        positions = scored_positions(text, settings.history, settings.n_leading + 1)
    else:
        positions = settings.layout.scored(text, settings.history)
    depth = settings.depth + further
    positions, shared = sort_contexts(text, index.marker, depth, positions, index.offsets)
    shared, (starts, length) = shared[:-2], np.empty((2, len(positions)), np.int32)
    shared[shared == depth] = SAME
    shared[0] = -1
    size = _find_leaves(index, tree_law.prior, tree_law.best, positions, shared, starts, length)
    bounds = np.append(starts[:size], len(positions))
    return Strata(positions, text[positions], shared, bounds, length[:size].copy())


@bare_kernel
def _find_leaves(
    index: Index,
    prior: TreePrior,
    best: Floats,
    positions: Ints,
    shared: Ints,
    starts: Ints,
    length: Ints,
) -> int:
    size, depth = 0, int64(0)
    for rank in range(len(positions)):
        if shared[rank] >= depth:
            continue
        node, depth, symbol = int64(ROOT), int64(0), int64(0)
        while symbol < index.marker and (
            split_log_odds(index, prior, best, BEST, node, depth) > 1e-12
        ):
            symbol = symbol_at(index, int64(positions[rank]), depth)
            node, depth = child_of(index, node, depth, symbol), depth + 1
        starts[size], length[size] = rank, depth
        size += 1
    return size
