"""The evidence under many priors in turn, from a sample of the subtrees of a large index.

The nodes with the most observations are kept, and form a crown. The subtrees that hang from it are
sorted by their number of observations and cut into groups, and one of each group stands in for the
rest. CTW then runs over the crown and those subtrees alone. A small index is kept whole, so its
evidence is exact.
"""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64
from baytree._core.jit import bare_kernel
from baytree.context import ctw
from baytree.context.dirichlet import score_nodes
from baytree.context.index.nodes import ROOT, UNSEEN, Index, depth_of
from baytree.context.index.symbol_rows import Rows, entries, slots, total
from baytree.context.prior import tree_prior

_EXACT_NODES = 1 << 13
_CROWN_NODES = 1 << 12
_FEWEST_TO_A_GROUP = 8
_MOST_TO_A_GROUP = 64
_DOUBT_PER_SUBTREE = 50.0


class SampledEvidence:
    """Takes a newly built index. Call it with a concentration and log(1 - beta).

    A difference of less than `doubt` nats may be the sample's luck. That is 0 if it is exact.
    Each P_e is raised to `power`.
    """

    def __init__(self, index: Index, counts: Rows, power: float = 1.0) -> None:
        self._index, self._counts, self._power = index, counts, power
        branching = np.flatnonzero(index.depth < index.max_depth).astype(np.int32)
        group = min(len(branching) // _EXACT_NODES, _MOST_TO_A_GROUP)
        self.doubt = _DOUBT_PER_SUBTREE * group * (group >= _FEWEST_TO_A_GROUP)
        crown: Ints = branching
        tops = crown[:0]
        if self.doubt:
            sizes = _totals(counts, branching[:: group // 2])
            least = int(np.quantile(sizes, 1 - _CROWN_NODES / len(branching))) + 1
            crown = _descend(index, counts, np.array([ROOT]), least)
            tops = np.setdiff1d(_children(index, crown), crown, assume_unique=True)
            tops = tops[index.depth[tops] < index.max_depth]
            tops = tops[np.argsort(_totals(counts, tops), kind="stable")]
        groups = max(len(tops) // max(group, 1), 1)
        middles = (2 * (np.arange(len(tops)) * groups // max(len(tops), 1)) + 1) * len(tops)
        self._tops, self._stand_ins = tops, tops[middles // (2 * groups)]
        self._below = _descend(index, counts, np.unique(self._stand_ins), 0)
        self._crown = np.roll(crown, -1)  # The root has the lowest number, and comes last.
        self._order = np.concatenate([self._below, self._crown])
        self._scored = np.append(np.sort(_children(index, self._order)), np.int32(ROOT))
        # No weight depends on the prior's depth, once that is past the deepest node.
        self._depth = min(int(index.depth[branching].max(initial=0)) + 2, index.max_depth)
        self._values = np.zeros(index.n_nodes)
        score_nodes(index, counts, 0.5, self._scored, self._values)
        self._usual_scores = self._values[self._tops] - self._values[self._stand_ins]
        self._scores: dict[float, tuple[float, Floats, Floats]] = {}

    def _score(self, concentration: float) -> tuple[float, Floats, Floats]:
        """The root's log P_e, the gains, and what each subtree adds to its stand-in's log R.

        R is relative to a node's own P_e, so a concentration that suits that node less raises it.
        """
        index, values = self._index, self._values
        log_lone = score_nodes(index, self._counts, concentration, self._scored, values)
        log_root = float(values[ROOT])
        offsets = self._usual_scores - (values[self._tops] - values[self._stand_ins])
        if self._depth:
            ctw.to_gains(index, self._order, values, log_lone)
        return self._power * log_root, self._power * values[self._order], self._power * offsets

    def __call__(self, concentration: float, log_split: float) -> float:
        index, values = self._index, self._values
        if concentration not in self._scores:
            self._scores[concentration] = self._score(concentration)
        log_root, values[self._order], offsets = self._scores[concentration]
        if not self._depth:
            return log_root
        prior = tree_prior(index.n_symbols, self._depth, log_split)
        if len(self._below):
            ctw.weigh(index, prior, self._below, values)
            values[self._tops] = values[self._stand_ins] + offsets
        ctw.weigh(index, prior, self._crown, values)
        return log_root + float(np.logaddexp(prior.log_stop, log_split + values[ROOT]))


def _children(index: Index, nodes: Ints) -> Ints:
    children = entries(index.children, nodes)[2]
    return children[children > UNSEEN]


def _totals(counts: Rows, nodes: Ints) -> Ints:
    which, _, values = entries(counts, nodes)
    return np.bincount(which, values, len(nodes)).astype(np.int64)


def _descend(index: Index, counts: Rows, tops: Ints, least: int) -> Ints:
    """The `tops`, and the branching nodes below them with `least` observations or more, sorted."""
    queue = np.empty(index.n_nodes, np.int32)
    queue[: len(tops)] = tops
    return np.sort(queue[: _enqueue(index, counts, least, queue, len(tops))])


@bare_kernel
def _enqueue(index: Index, counts: Rows, least: int, queue: Ints, size: int) -> int:
    at = 0
    while at < size:
        for slot in slots(index.children, int64(queue[at])):
            child = int64(index.children.values[slot])
            if depth_of(index, child) < index.max_depth and total(counts, child) >= least:
                queue[size] = child
                size += 1
        at += 1
    return size
