"""The posterior over tree shapes, for any leaf model."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.interrupts import interruptible
from baytree.context import ctw, k_mapt, mapt
from baytree.context.index.nodes import ROOT, UNSEEN, Index, has_pieces, sweep, upward_order
from baytree.context.prior import TreePrior, tree_prior
from baytree.context.trees.shapes import BEST, DRAW, DRAW_SEEN, STOP, Shape, guide_to, unfold

LeafScores: TypeAlias = Callable[[], tuple[Floats, Floats]]
"""Returns a new array of each node's log P_e, and the log P_e of lone observations: one for each
position in the text, or one for all."""


class TreeLaw:
    """All trees over an index, weighted by prior and evidence. Everything is computed on demand.

    Make a new one whenever the index changes. If `lean`, finding the evidence and the MAP tree
    holds one array at a time, and scores the leaves twice.
    """

    def __init__(
        self, index: Index, prior: TreePrior, leaf_scores: LeafScores | None, *, lean: bool = False
    ) -> None:
        self.index, self.prior = index, prior
        self._leaf_scores, self._lean = leaf_scores, lean
        self._log_root: float | None = None
        self._spare_gains: Floats | None = None

    @cached_property
    def order(self) -> Ints:
        return upward_order(self.index)

    def _run(self, job: Callable[[Ints], None], *, downward: bool = False) -> None:
        if has_pieces(self.index):
            interruptible(partial(sweep, self.index, job, downward=downward), self.index.n_nodes)
        else:
            interruptible(partial(job, self.order), self.index.n_nodes)

    def _new_gains(self) -> Floats:
        if "gains" in vars(self):
            return self.gains.copy()
        if self._spare_gains is not None:
            values, self._spare_gains = self._spare_gains, None
            return values
        assert self._leaf_scores is not None
        values, log_lone = interruptible(self._leaf_scores, self.index.n_nodes)
        self._log_root, values[UNSEEN] = float(values[ROOT]), 0.0
        self._run(lambda order: ctw.to_gains(self.index, order, values, log_lone), downward=True)
        return values

    @cached_property
    def gains(self) -> Floats:
        """For each branching node, the sum of its children's log P_e less its own."""
        return self._new_gains()

    @property
    def log_root(self) -> float:
        """log P_e of the root: the evidence of the tree with one leaf."""
        if self._log_root is None:
            self._spare_gains = self._new_gains()
        assert self._log_root is not None
        return self._log_root

    @cached_property
    def log_ratio(self) -> Floats:
        """For each node, log(product of its children's P_w / its own P_e)."""
        values = self._new_gains()
        if not self._lean and not {"best", "gains"} & vars(self).keys():
            self._spare_gains = values.copy()
        self._run(lambda order: ctw.weigh(self.index, self.prior, order, values))
        return values

    @cached_property
    def best(self) -> Floats:
        """The same as `log_ratio`, with the best subtrees in place of the sum over all."""
        values = self._new_gains()
        self._run(lambda order: mapt.maximise(self.index, self.prior, order, values))
        return values

    @cached_property
    def log_bayes_factor(self) -> float:
        """The evidence, relative to that of the tree with one leaf."""
        keep = not self._lean or "log_ratio" in vars(self)
        through = self.prior.log_split + self.log_ratio[ROOT]
        if not keep:
            del self.log_ratio
        return float(np.logaddexp(self.prior.log_stop, through)) if self.prior.depth else 0.0

    @property
    def log_evidence(self) -> float:
        return self.log_bayes_factor + self.log_root

    def under(self, *, depth: int | None = None, log_split: float | None = None) -> "TreeLaw":
        """The same observations under a lower depth or another beta, sharing only the gains."""
        depth = self.prior.depth if depth is None else depth
        log_split = self.prior.log_split if log_split is None else log_split
        prior = tree_prior(self.prior.n_children, depth, log_split)
        other = TreeLaw(self.index, prior, None, lean=True)
        other.gains, other._log_root = self.gains, self.log_root
        if not has_pieces(self.index):
            other.order = self.order
        return other

    def take_over(self, deeper: "TreeLaw") -> None:
        """From the law of this index before it was cut, whose `log_ratio` now suits the cut."""
        self._spare_gains, self._log_root = deeper.gains, deeper.log_root
        self.log_ratio = deeper.log_ratio

    def top(self, k: int) -> list[tuple[float, Callable[[], Shape]]]:
        """The log posterior of each of the `k` best trees, and a function that unfolds it."""
        log_best = -self.log_bayes_factor
        if self.prior.depth:
            log_best += max(self.prior.log_stop, self.prior.log_split + float(self.best[ROOT]))
        return [
            (min(log_best, 0.0) - regret, partial(self._reversed_at, contexts))
            for regret, contexts in k_mapt.best_trees(self.index, self.prior, self.best, k)
        ]

    def _reversed_at(self, contexts: list[list[int]]) -> Shape:
        guide = guide_to(contexts, self.index.marker)
        return unfold(self.index, self.prior, self.best, BEST, guide=guide)[0]

    def draw(self, seed: int, *, seen_only: bool = False, most: int | None = None) -> Shape:
        """An exact draw, fixed by an int64 seed; or just the part of it that was observed."""
        rule = DRAW_SEEN if seen_only else DRAW
        return unfold(self.index, self.prior, self.log_ratio, rule, seed=seed, most=most)[0]

    def given(self, splits: Iterable[Iterable[int]]) -> Shape:
        """The tree that splits exactly these contexts."""
        guide = guide_to(splits, self.index.marker)
        return unfold(self.index, self.prior, np.zeros(0), STOP, guide=guide)[0]

    def log_posterior(self, shape: Shape) -> float:
        splits = shape.is_split & (shape.node > UNSEEN)
        nodes = shape.node[splits]
        gain = self.gains[nodes[self.index.depth[nodes] == shape.depth[splits]]].sum()
        log_prior = shape.log_prior(self.prior)
        return min(log_prior + float(gain) - self.log_bayes_factor, 0.0)
