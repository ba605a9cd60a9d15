"""A fitted tree of autoregressions: the index, its moments and the law of trees, kept together."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.interrupts import interruptible
from baytree._core.jit import bare_kernel
from baytree._core.slicing import slices
from baytree._core.threads import parallel_map
from baytree.context.autoregression.leaf import (
    Leaf,
    LeafPrior,
    Work,
    factorise,
    leaf_of,
    load,
    log_evidences,
    new_work,
)
from baytree.context.autoregression.moments import index_and_sum
from baytree.context.index.nodes import ROOT, Index
from baytree.context.prior import tree_prior
from baytree.context.trees.tree_law import TreeLaw

MAX_ORDER = 100
MAX_DEPTH = 200
MAX_BINS = 64


class RegimeSettings(NamedTuple):
    thresholds: Floats
    order: int
    depth: int
    log_split: float
    prior: LeafPrior

    @property
    def leaf(self) -> Leaf:
        return leaf_of(self.order, self.prior)


class Regimes:
    def __init__(
        self, values: Floats, index: Index, moments: Floats, settings: RegimeSettings
    ) -> None:
        self.values, self.index, self.moments, self.settings = values, index, moments, settings

    @classmethod
    def of_values(cls, values: Floats, settings: RegimeSettings) -> "Regimes":
        job = partial(index_and_sum, values, settings.thresholds, settings.depth, settings.leaf)
        return cls(values, *interruptible(job, len(values) * (settings.order + 1)), settings)

    @property
    def n_observations(self) -> int:
        return int(self.moments[ROOT, 0])

    @cached_property
    def tree_law(self) -> TreeLaw:
        index, leaf = self.index, self.settings.leaf
        children = index.children.values
        lone = children[children < 0]
        nodes = np.concatenate([np.arange(index.n_nodes), lone])
        scores = np.empty(len(nodes))

        def score(part: slice) -> None:
            _score(leaf, self.values, self.moments, nodes[part], new_work(leaf.order), scores[part])

        parallel_map(score, slices(len(nodes), (leaf.order + 6) ** 3))
        by_position = np.zeros((~lone).max(initial=0) + 1)
        by_position[~lone] = scores[index.n_nodes :]
        prior = tree_prior(index.n_symbols, index.max_depth, self.settings.log_split)
        by_node = scores[: index.n_nodes]
        return TreeLaw(index, prior, lambda: (by_node.copy(), by_position))


@bare_kernel
def _score(
    leaf: Leaf, values: Floats, moments: Floats, nodes: Ints, work: Work, scores: Floats
) -> None:
    for which in range(len(nodes)):
        load(leaf, values, moments, nodes[which], work)
        factorise(leaf, work)
        log_evidences(leaf, work, scores[which : which + 1])
