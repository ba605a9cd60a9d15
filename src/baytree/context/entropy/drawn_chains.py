"""The papers' posterior of the entropy rate: draw a tree and its laws, and compute their rate."""

import numpy as np

from baytree._core.limits import check_limit
from baytree.context.entropy.chain_rate import entropy_rate
from baytree.context.index.counts import counts_of
from baytree.context.model import Model
from baytree.context.trees.context_tree import draw_laws

MAX_PROBABILITIES = 1 << 21

_TOLERANCE = 1e-7


def draw_rate(model: Model, seed: int) -> tuple[float, int]:
    """The rate of the chain that `seed` draws, and how many probabilities that chain has."""
    m = model.settings.n_symbols
    shape = model.tree_law.draw(seed, most=3 * MAX_PROBABILITIES // m + 2)
    check_limit(shape.n_leaves(m) * m, MAX_PROBABILITIES, "probabilities in a drawn chain")
    row = np.cumsum(shape.is_split) - 1
    splits = np.flatnonzero(shape.is_split)[1:]
    branches = np.full((row[-1] + 1, m), -1, np.int32)
    branches[row[shape.parent[splits]], shape.symbol[splits]] = row[splits]
    branches[branches < 0] = ~np.arange(np.count_nonzero(branches < 0))

    seen = np.flatnonzero(~shape.is_split & (shape.symbol < m))
    leaves = ~branches[row[shape.parent[seen]], shape.symbol[seen]] if len(branches) else seen
    which, symbols, counts = counts_of(model.index, model.counts, shape.node[seen])
    shapes = np.full((shape.n_leaves(m), m), model.settings.concentration)
    shapes[leaves[which], symbols] += counts
    laws = draw_laws(shapes, np.random.default_rng(seed))
    return entropy_rate(branches, laws, _TOLERANCE), laws.size
