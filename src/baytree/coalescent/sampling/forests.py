"""Particles that are forests: the lineages still apart after some merges.

Resampling copies only node numbers. The messages lie in one pool, so a subtree that many particles
have inherited is held, and was computed, once.
"""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.coalescent.model.modelled_table import ModelledTable

EMPTY = -1


def pool_size(n_leaves: int, n_particles: int) -> int:
    """A forest has at most n / 2 lineages that are not leaves, and is about to make one more."""
    return n_leaves + n_particles * (n_leaves // 2 + 1) + 1


class Forests:
    """Each lineage keeps a slot for life, and a parent takes the lower of its children's slots."""

    def __init__(self, modelled: ModelledTable, n_particles: int) -> None:
        self.n_leaves = n_leaves = modelled.n_rows
        self.process, self.messages = modelled.leaves(n_nodes=pool_size(n_leaves, n_particles))
        self.lineages = np.tile(np.arange(n_leaves), (n_particles, 1))  # Rows of the pool, by slot
        self.heights = np.zeros(n_particles)
        self._ancestors: Ints = np.arange(n_particles)
        self._past: list[tuple[Ints, Ints, Floats]] = []

    def select(self, ancestors: Ints) -> "Forests":
        """Keep the particles at these indices."""
        self.lineages, self.heights = self.lineages[ancestors], self.heights[ancestors]
        self._ancestors = ancestors
        return self

    def free_rows(self) -> Ints:
        """One row of the pool for each particle, among those that none of them still needs."""
        free = np.ones(len(self.messages.heights), np.bool_)
        free[self.lineages] = False
        return np.flatnonzero(free)[: len(self.heights)]

    def record(self, slots: Ints) -> None:
        """Note the two slots that each particle has just merged."""
        self._past.append((self._ancestors, slots, self.heights.copy()))
        self._ancestors = np.arange(len(slots))

    def trees(self) -> tuple[Ints, Floats, Ints]:
        """Each particle's children and heights, and which first particle it descends from."""
        n_particles, n_merges = len(self.heights), len(self._past)
        children = np.empty((n_particles, n_merges, 2), np.int32)
        heights = np.empty((n_particles, n_merges))
        everyone = np.arange(n_particles)
        line: Ints = everyone
        for step in reversed(range(n_merges)):
            ancestors, slots, reached = self._past[step]
            children[:, step], heights[:, step], line = slots[line], reached[line], ancestors[line]
        nodes = np.tile(np.arange(self.n_leaves, dtype=np.int32), (n_particles, 1))
        for step in range(n_merges):
            slots = children[:, step].copy()
            children[:, step] = nodes[everyone[:, None], slots]
            nodes[everyone, slots.min(axis=1)] = self.n_leaves + step
        return children, heights, line
