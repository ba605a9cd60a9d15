"""How a dendrogram looks, in a figure and in the report alike: colours, lines and scale."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError
from baytree._core.text import counted
from baytree.coalescent import BayesianHierarchy, Dendrogram, Tree
from baytree.coalescent.clusters.traits import Cluster
from baytree.viz.columns import Column, choose
from baytree.viz.palette import cluster_colours
from baytree.viz.text.cluster_summary import FIRM_STABILITY, FIRM_SUPPORT, MIXED, node_clusters

_WEAK = 0.5
_TRAITS = 3
_ROWS_JUDGED, _CELLS_JUDGED = 5000, 250_000


class Line(NamedTuple):
    """A width against a plain line's, and the lengths of dash and gap in such widths."""

    width: float
    dashes: tuple[float, ...]
    opacity: float


LINES = (Line(1, (), 1), Line(2.2, (), 1), Line(1, (4, 2), 1), Line(1, (1, 2), 0.6))
"""For a branch that was not judged, and for a firm, a doubtful and a weak one."""


def is_quick_to_judge(tree: Dendrogram) -> bool:
    """Whether its clusters' stability is shown unasked. That takes 16 fits of half the rows."""
    table = tree.table
    return len(table) <= _ROWS_JUDGED and table.numeric.size + table.codes.size <= _CELLS_JUDGED


class Clades:
    """A tree's nodes, once it is cut.

    Attributes
    ----------
    cluster, line
        For each node, its cluster or `MIXED`, and its branch's place in `LINES`.
    colours, sizes, stability
        For each cluster.
    line_names
        What each of `LINES` but the first stands for, if any branch was judged.
    """

    def __init__(self, tree: Dendrogram, k: int | None, stability: Floats | None) -> None:
        self._tree, self._k, clusters = tree, k, tree.cut(k)
        self.cluster, self.sizes = node_clusters(tree, clusters), np.bincount(clusters)
        self.colours = cluster_colours(len(self.sizes))
        self.support = tree.support if isinstance(tree, Tree) else None
        if stability is None and self.support is None and clusters.any():
            stability = tree.stability(k) if is_quick_to_judge(tree) else None
        self.stability = None if stability is None else np.asarray(stability, float)
        if self.stability is not None and self.stability.shape != self.sizes.shape:
            raise InputError(
                f"stability needs a value for each of {counted(len(self.sizes), 'cluster')}: "
                "give tree.stability(k) with the same k"
            )
        self.line: Ints = np.zeros(len(self.cluster), np.int64)
        self.line_names: list[str] = []
        if self.support is not None:
            merges = np.arange(len(clusters), len(self.cluster) - 1)
            self._judge(merges, self.support[:-1], "support", FIRM_SUPPORT)
        elif self.stability is not None and len(self.sizes) > 1:
            below = tree.children[self.cluster[len(clusters) :] == MIXED].ravel()
            stems = below[self.cluster[below] != MIXED]
            self._judge(stems, self.stability[self.cluster[stems]], "stability", FIRM_STABILITY)

    def _judge(self, nodes: Ints, scores: Floats, measure: str, firm: float) -> None:
        scores = scores.round(2)  # As they are printed.
        self.line[nodes] = 1 + (scores < firm) + (scores < _WEAK)
        high, low = (f"{x:.0%}" if measure == "support" else f"{x:g}" for x in (firm, _WEAK))
        self.line_names = [f"{measure} {high} or more", f"{low} to {high}", f"under {low}"]

    @cached_property
    def described(self) -> list[Cluster]:
        """Each cluster, with its traits among the fitted columns."""
        outside = self._tree.annotations
        return [
            each._replace(traits=tuple(t for t in each.traits if t.column not in outside)[:_TRAITS])
            for each in self._tree.describe(self._k, top=_TRAITS + len(outside))
        ]

    def columns(self, most: int) -> list[Column]:
        """Those to show, preferring the ones that set the clusters apart."""
        traits = sorted((t for each in self.described for t in each.traits), key=lambda t: -t.score)
        return choose(self._tree.table, most, self._tree.annotations, [t.column for t in traits])

    def caption(self, cluster: int) -> str:
        firmness = "" if self.stability is None else f", stability {self.stability[cluster]:.2f}"
        return f"cluster {cluster}: {counted(int(self.sizes[cluster]), 'row')}{firmness}"

    def key(self, most: int) -> list[tuple[str, str | None]]:
        """The largest clusters' captions and colours, and a count of the rest."""
        if (count := len(self.sizes)) == 1:
            return []
        rest = [(f"and {count - most:,} smaller", None)] if count > most else []
        return [*((self.caption(at), self.colours[at]) for at in self.largest(most)), *rest]

    def largest(self, most: int) -> list[int]:
        """Some clusters' numbers, in order."""
        return sorted(np.argsort(-self.sizes, kind="stable")[:most].tolist())


class HeightScale(NamedTuple):
    """A node is drawn at (height / top) ** power of the way from the leaves to the root."""

    title: str
    top: float
    power: float
    ticks: list[float]


def height_scale(tree: Dendrogram) -> HeightScale:
    top = float(tree.heights.max()) or 1.0
    # Most of a coalescent's merges lie near the leaves, where a linear scale would hide them.
    title, power, shares = "height (square-root scale)", 0.5, (0, 0.04, 0.2, 0.65)
    if isinstance(tree, BayesianHierarchy):
        title, power, shares = "share of the merges made", 1, (0, 0.3, 0.6, 0.9)
    return HeightScale(title, top, power, [float(f"{top * share:.1g}") for share in shares])
