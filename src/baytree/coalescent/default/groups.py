"""Rows that are already merged, and from then on count as one point."""

import numpy as np

from baytree._core.arrays import Floats, Ints


class Groups:
    """A tree that is built in stages, each over the groups that the last stage left.

    Attributes
    ----------
    children
        The merges so far, numbered as in a linkage of the rows.
    points, sizes
        Each group's mean and its number of rows.
    """

    def __init__(self, points: Floats, rng: np.random.Generator) -> None:
        self.children: Ints = np.empty((0, 2), np.int64)
        self.points, self.sizes = points, np.ones(len(points))
        self._n_rows, self._rng = len(points), rng
        self._nodes: Ints = np.arange(len(points))

    def __len__(self) -> int:
        return len(self.points)

    def merge(self, children: Ints) -> None:
        """Make these merges, which are numbered as in a linkage of the groups."""
        new = len(self) + np.arange(len(children))
        nodes = np.append(self._nodes, new - len(self) + self._n_rows + len(self.children))
        self.children = np.vstack([self.children, nodes[children]])

        tops = np.arange(len(nodes))
        tops[children] = new[:, None]
        for _ in range(len(children).bit_length()):
            tops = tops[tops]
        order = np.argsort(tops[: len(self)], kind="stable")
        firsts = np.flatnonzero(np.diff(tops[order], prepend=-1))
        sizes = np.add.reduceat(self.sizes[order], firsts)
        sums = np.add.reduceat(self.points[order] * self.sizes[order, None], firsts)
        # Shuffled, so that ties are never settled by how the table happens to be sorted.
        mixed = self._rng.permutation(len(firsts))
        self._nodes, self.sizes = nodes[tops[order[firsts[mixed]]]], sizes[mixed]
        self.points = sums[mixed] / self.sizes[:, None]
