"""One of the best trees of a fit in shards, which may be far too large to unfold."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.limits import check_limit
from baytree._core.threads import parallel_map, spans
from baytree.context.index.nodes import ROOT
from baytree.context.model import Model
from baytree.context.sharded import folding
from baytree.context.sharded.condensing import Condensed
from baytree.context.sharded.stitching import trie_model
from baytree.context.trees import shapes
from baytree.context.trees.context_tree import CountedTree, TreeNode
from baytree.context.trees.leaves import Context


class FoldedTree:
    """The best tree but for the `reversals`. Its size and scores need nothing unfolded."""

    def __init__(
        self,
        kept: Condensed,
        model: Model,
        alphabet: tuple[Hashable, ...],
        reversals: list[list[int]],
        log_posterior: float,
    ) -> None:
        self._kept, self._model, self._alphabet = kept, model, alphabet
        self._guide, self.log_posterior = shapes.guide_to(reversals, len(alphabet)), log_posterior

    @cached_property
    def _shape(self) -> shapes.Shape:
        """In which the folded contexts are leaves."""
        law = self._model.tree_law
        return shapes.unfold(law.index, law.prior, law.best, shapes.BEST, guide=self._guide)[0]

    @cached_property
    def folds(self) -> Ints:
        """For each context of `upper`, which of the folded subtrees lies below it, or -1."""
        by_node = np.full(self._model.index.n_nodes, -1, np.int32)
        by_node[self._kept.tops + ROOT] = np.arange(len(self._kept.tops))
        return by_node[self._shape.node]

    @cached_property
    def _size(self) -> tuple[int, int, int]:
        """Of all that is folded: its splits, its last splits and its depth."""
        sizes = self._kept.sizes[self.folds[self.folds >= 0]]
        n_splits, n_last_splits, _ = map(int, sizes.sum(axis=0))
        return n_splits, n_last_splits, int(sizes[:, folding.DEEPEST].max(initial=0))

    @property
    def n_leaves(self) -> int:
        return self._shape.n_leaves(m := len(self._alphabet)) + (m - 1) * self._size[0]

    @property
    def depth(self) -> int:
        return max(int(self._shape.depth[self._shape.is_split].max(initial=-1)) + 1, self._size[2])

    @property
    def log_prior(self) -> float:
        prior, m, (n_splits, n_last, _) = (
            self._model.tree_law.prior,
            len(self._alphabet),
            self._size,
        )
        below = n_splits * prior.log_split + ((m - 1) * n_splits - m * n_last) * prior.log_stop
        return self._shape.log_prior(prior) + below

    @cached_property
    def upper(self) -> CountedTree:
        """The tree down to its folded contexts, which are splits without children."""
        shape = self._shape._replace(is_split=self._shape.is_split | (self.folds >= 0))
        return self._model.fill(shape, self.log_posterior)._replace(log_prior=self.log_prior)

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum(self._kept.lengths) - self._kept.lengths

    def _stored(self, folds: Ints) -> folding.Stored:
        depths = self._model.index.depth[self._kept.tops[folds] + ROOT].astype(np.int64)
        levels = self._model.settings.depth - depths
        return folding.Stored(
            self._kept.all_folded(), self._starts[folds], levels, len(self._alphabet)
        )

    def gains_by_depth(self) -> Floats:
        """What the folded contexts add to the log of the leaves' P_e, depth by depth."""
        settings, folds = self._model.settings, self.folds[self.folds >= 0]
        lots = [self._stored(folds[start:stop]) for start, stop in spans(len(folds), smallest=1000)]
        gains = parallel_map(lambda lot: lot.gains(settings.concentration, settings.depth), lots)
        return np.asarray(np.sum(gains, axis=0)[: self.depth + 1])

    def whole(self) -> CountedTree:
        """Add the folded contexts to the trie, and read the same tree off that."""
        kept, law, folds = self._kept, self._model.tree_law, self.folds[self.folds >= 0]
        if not len(folds):
            return self.upper
        stored, size, tops = self._stored(folds), len(kept.parent), kept.tops[folds]
        n_contexts, remedy = len(self.folds) + stored.measure()[0], "walk() visits them one by one"
        check_limit(n_contexts, shapes.MAX_CONTEXTS, "contexts in one tree", remedy)
        below = stored.unfold()
        parent = np.where(below.parent < 0, tops[~below.parent.clip(max=-1)], below.parent + size)
        model = trie_model(
            np.append(kept.parent, parent),
            np.append(kept.symbol, below.symbol),
            np.append(kept.which, below.which + size),
            np.append(kept.followers, below.followers),
            np.append(kept.counts, below.counts),
            self._model.settings,
        )
        best = np.append(law.best, np.where(below.is_split, np.inf, -np.inf))
        best[tops + ROOT] = np.inf
        shape = shapes.unfold(model.index, law.prior, best, shapes.BEST, guide=self._guide)[0]
        return model.fill(shape, self.log_posterior)

    def walk_fold(self, fold: int, top: TreeNode) -> Iterator[TreeNode]:
        """A folded context, and all that lies below it."""
        below, alphabet = self._stored(np.array([fold])).unfold(), self._alphabet
        parents, symbols, is_split, *entries = (column.tolist() for column in below)
        counts: dict[int, dict[Hashable, int]] = defaultdict(dict, {-1: top.counts})
        for at, follower, count in zip(*entries, strict=True):
            counts[at][alphabet[follower]] = count
        children = defaultdict(list)
        for at, (parent, symbol) in enumerate(zip(parents, symbols, strict=True)):
            if symbol < len(alphabet):
                children[parent].append(at)
        stack: list[tuple[int, Context]] = [(-1, top.context)]
        while stack:
            at, context = stack.pop()
            is_leaf = at >= 0 and not is_split[at]
            n_unseen = 0 if is_leaf else len(alphabet) - len(children[at])
            yield TreeNode(context, is_leaf, sum(counts[at].values()), counts[at], n_unseen)
            stack += [(child, (*context, alphabet[symbols[child]])) for child in children[at]]
