"""Choose a depth that the evidence cannot tell from an unbounded one.

One index of unbounded depth serves for every lower one. To cut it changes the weight of just those
nodes that have a branching on each side of the cut, and they are few.
"""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64, uint32
from baytree._core.jit import bare_kernel
from baytree.context import ctw
from baytree.context.index.nodes import ROOT, UNSEEN, Index, n_steps, node_at, sweep
from baytree.context.index.symbol_rows import slots
from baytree.context.model import Model
from baytree.context.trees.tree_law import TreeLaw

DEPTH_TOLERANCE = 0.01
_WORTH_KEEPING = 0.3  # The share of its nodes from which an index is cut, and not built anew.


class _Cuts:
    """Takes the law of a newly built index, and borrows its `log_ratio`."""

    def __init__(self, law: TreeLaw) -> None:
        self._law, index = law, law.index
        self._gains, self._log_ratio = law.gains, law.log_ratio
        self._deepest = np.zeros(index.n_nodes, np.int16)
        sweep(index, lambda order: _find_deepest(index, order, self._deepest))

    def reweigh(self, depth: int) -> tuple[Ints, Floats]:
        """Make `log_ratio` that of the tree cut at `depth`. Returns what changed, and from what."""
        index, prior, values = (
            self._law.index,
            self._law.prior._replace(depth=depth),
            self._log_ratio,
        )
        changed = np.flatnonzero((index.depth < depth) & (self._deepest >= depth)).astype(np.int32)
        if not len(changed):
            return changed, values[changed]
        before = values[changed]

        def job(order: Ints) -> None:
            values[order] = self._gains[order]
            ctw.weigh(index, prior, order, values)

        sweep(index, job, among=changed)
        return changed, before

    def log_bayes_factor(self, depth: int) -> float:
        if not depth:
            return 0.0
        prior, (changed, before) = self._law.prior, self.reweigh(depth)
        through, self._log_ratio[changed] = prior.log_split + self._log_ratio[ROOT], before
        return float(np.logaddexp(prior.log_stop, through))

    def sufficient_depth(self) -> int:
        limit, most = self._law.log_bayes_factor, self._law.prior.depth

        def suffices(depth: int) -> bool:
            return abs(self.log_bayes_factor(depth) - limit) <= DEPTH_TOLERANCE

        low, high = -1, 0
        while high < most and not suffices(high):
            low, high = high, min(max(2 * high, 1), most)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if suffices(middle) else (middle, high)
        return high


@bare_kernel
def _find_deepest(index: Index, order: Ints, deepest: Ints) -> None:
    """The depth of the deepest branching at or below each node. It stays 0 at a terminal one."""
    for step in range(n_steps(index, order)):
        node = node_at(index, order, step)
        found = int64(index.depth[node]) * (index.depth[node] < index.max_depth)
        for slot in slots(index.children, node):
            found = max(found, deepest[uint32(max(index.children.values[slot], UNSEEN))])
        deepest[node] = found


def sufficient_depth(unbounded: TreeLaw) -> int:
    """A small depth whose evidence is within `DEPTH_TOLERANCE` of the unbounded tree's.

    Each depth is compared with the limit, never with its neighbours, so a plateau cannot deceive.
    """
    return _Cuts(unbounded).sufficient_depth()


def cut_to_suffice(unbounded: Model) -> tuple[int, Model | None]:
    """The `sufficient_depth`, and the model at that depth unless it is better built anew.

    This uses up the unbounded model. Its nodes below the cut stay in the index, out of reach.
    """
    cuts, index = _Cuts(law := unbounded.tree_law), unbounded.index
    depth = cuts.sufficient_depth()
    if np.count_nonzero(index.depth < depth) < _WORTH_KEEPING * index.n_nodes:
        return depth, None
    cuts.reweigh(depth)
    np.minimum(index.depth, depth, out=index.depth)
    model = Model(
        index._replace(max_depth=depth), unbounded.counts, unbounded.settings._replace(depth=depth)
    )
    model.tree_law.take_over(law)
    return depth, model
