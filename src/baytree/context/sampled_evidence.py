"""The evidence under many priors in turn, from a sample of the subtrees of a large index.

The nodes with the most observations are kept, and form a crown. The subtrees that hang from it are
sorted by their number of observations and cut into groups, and one of each group stands in for the
rest. CTW then runs over the crown and those subtrees alone. A small index is kept whole, so its
evidence is exact.
"""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64
from baytree._core.jit import bare_kernel
from baytree._core.threads import parallel_map, spans
from baytree.context import ctw
from baytree.context.dirichlet import leaf_scores
from baytree.context.index.nodes import ROOT, UNSEEN, Index, depth_of
from baytree.context.index.symbol_rows import Rows, entries, slots, taken, total
from baytree.context.prior import tree_prior

Priors: TypeAlias = tuple[float, float]
"""The concentration, and log(1 - beta)."""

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
        stand_ins = tops[middles // (2 * groups)]
        below = _descend(index, counts, np.unique(stand_ins), 0)
        crown = np.roll(crown, -1)  # The root has the lowest number, and comes last.
        # No weight depends on the prior's depth, once that is past the deepest node.
        deepest = index.depth[np.concatenate([below, tops, crown])].max(initial=0)
        self._depth = min(int(deepest) + 2, index.max_depth)
        if self.doubt:  # A copy of just the nodes in use stays in the cache.
            used = np.sort(np.append([UNSEEN, ROOT], _children(index, np.append(below, crown))))
            names = np.empty(index.n_nodes, np.int32)
            names[used] = np.arange(len(used))
            tops, stand_ins, below, crown = map(names.take, (tops, stand_ins, below, crown))
            children = taken(index.children, used)
            is_node = children.values > UNSEEN
            children.values[is_node] = names[children.values[is_node]]
            filled = np.array([len(used), 0, index.length])
            index = index._replace(depth=index.depth[used], children=children, filled=filled)
            counts = taken(counts, used)
        self._index, self._counts, self._power = index, counts, power
        self._tops, self._stand_ins, self._below, self._crown = tops, stand_ins, below, crown
        self._order = np.concatenate([below, crown])
        usual = leaf_scores(index, counts, 0.5)[0]
        self._usual_scores = usual[tops] - usual[stand_ins]
        self._scores: dict[float, tuple[float, Floats, Floats]] = {}
        self._known: dict[Priors, float] = {}

    def _score(self, concentration: float) -> tuple[float, Floats, Floats]:
        """The root's log P_e, the gains, and what each subtree adds to its stand-in's log R.

        R is relative to a node's own P_e, so a concentration that suits that node less raises it.
        """
        values, log_lone = leaf_scores(self._index, self._counts, concentration)
        log_root = float(values[ROOT])
        offsets = self._usual_scores - (values[self._tops] - values[self._stand_ins])
        if self._depth:
            ctw.to_gains(self._index, self._order, values, log_lone)
        return self._power * log_root, self._power * values[self._order], self._power * offsets

    def __call__(self, concentration: float, log_split: float) -> float:
        if (concentration, log_split) not in self._known:
            self._known[concentration, log_split] = self._weigh(concentration, log_split)
        return self._known[concentration, log_split]

    def prepare(self, priors: Iterable[Priors]) -> None:
        """Work out several at once, on threads if that pays."""
        if len(self._order) >= _EXACT_NODES:
            wanted = sorted(set(priors) - self._known.keys())
            parts = spans(len(wanted), smallest=1)
            parallel_map(lambda span: [self(*each) for each in wanted[slice(*span)]], parts)

    def _weigh(self, concentration: float, log_split: float) -> float:
        if concentration not in self._scores:
            self._scores[concentration] = self._score(concentration)
        index, (log_root, gains, offsets) = self._index, self._scores[concentration]
        if not self._depth:
            return log_root
        prior, values = tree_prior(index.n_symbols, self._depth, log_split), np.empty(index.n_nodes)
        values[self._order] = gains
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
