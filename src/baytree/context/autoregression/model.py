"""A fitted model of values: the index, its moments and the mixture over trees, kept together."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.interrupts import interruptible
from baytree._core.jit import bare_kernel
from baytree._core.threads import parallel_map
from baytree.context.autoregression.leaf import (
    Leaf,
    LeafPrior,
    Work,
    factorise,
    load,
    log_evidences,
    new_work,
)
from baytree.context.autoregression.moments import index_and_sum
from baytree.context.index.nodes import ROOT, Index
from baytree.context.prior import tree_prior
from baytree.context.trees.tree_law import TreeLaw

_WORK_PER_SLICE = 1 << 24


class RegimeSettings(NamedTuple):
    thresholds: Floats
    order: int
    depth: int
    log_split: float
    prior: LeafPrior

    @property
    def leaf(self) -> Leaf:
        return Leaf.of(self.order, self.prior)


class Regimes:
    def __init__(
        self, values: Floats, index: Index, moments: Floats, settings: RegimeSettings
    ) -> None:
        self.values, self.index, self.moments, self.settings = values, index, moments, settings
        self._evidences: dict[int, list[float]] = {}

    @classmethod
    def of_values(cls, values: Floats, settings: RegimeSettings) -> "Regimes":
        job = partial(index_and_sum, values, settings.thresholds, settings.depth, settings.leaf)
        return cls(values, *interruptible(job, len(values) * (settings.order + 1)), settings)

    def with_noise(self, noise: float) -> "Regimes":
        """The same moments under another prior guess at the noise."""
        prior = LeafPrior(self.settings.prior.centre, self.settings.prior.scale, noise)
        return Regimes(self.values, self.index, self.moments, self.settings._replace(prior=prior))

    @property
    def n_observations(self) -> int:
        return int(self.moments[ROOT, 0])

    @cached_property
    def tree_law(self) -> TreeLaw:
        return self._tree_laws(self.settings.order)[0]

    def evidence_by_order(self, lowest: int) -> list[float]:
        """The log evidence of each order from `lowest` up, all of the same observations."""
        if lowest not in self._evidences:
            mixtures = [self.tree_law] if lowest == self.settings.order else self._tree_laws(lowest)
            self._evidences[lowest] = [mixture.log_evidence for mixture in mixtures]
        return self._evidences[lowest]

    def _tree_laws(self, lowest: int) -> list[TreeLaw]:
        index, leaf = self.index, self.settings.leaf
        children = index.children.values
        lone = np.flatnonzero(children < 0)
        nodes = np.concatenate([np.arange(index.n_nodes), children[lone]])
        scores = np.empty((len(nodes), leaf.order + 1 - lowest))
        step = _WORK_PER_SLICE // (leaf.order + 6) ** 3

        def score(start: int) -> None:
            part, work = slice(start, start + step), new_work(leaf.order)
            _score(leaf, self.values, self.moments, nodes[part], work, scores[part])

        parallel_map(score, range(0, len(nodes), step))
        prior = tree_prior(index.n_symbols, index.max_depth, self.settings.log_split)
        lone_positions = ~children[lone]
        return [
            TreeLaw(index, prior, partial(_by_node_and_position, column, lone_positions))
            for column in scores.T
        ]


def _by_node_and_position(scores: Floats, lone_positions: Ints) -> tuple[Floats, Floats]:
    n_nodes = len(scores) - len(lone_positions)
    by_position = np.zeros(lone_positions.max(initial=0) + 1)
    by_position[lone_positions] = scores[n_nodes:]
    return scores[:n_nodes].copy(), by_position


@bare_kernel
def _score(
    leaf: Leaf, values: Floats, moments: Floats, nodes: Ints, work: Work, scores: Floats
) -> None:
    for which in range(len(nodes)):
        load(leaf, values, moments, nodes[which], work)
        factorise(leaf, work)
        log_evidences(leaf, work, scores[which])
