"""What every hierarchy of a table's rows can do, whatever model built it."""

from collections.abc import Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError, whole_number
from baytree._core.progress import Progress, track
from baytree._core.randomness import Seed, generator
from baytree._core.result import Result
from baytree.coalescent import linkages
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.coalescent.storing import check_linkage
from baytree.data.table import Table

if TYPE_CHECKING:
    from baytree.coalescent.clusters.traits import Cluster


class Dendrogram(Result):
    """A binary tree over the rows of a table.

    Attributes
    ----------
    linkage
        SciPy's (n - 1, 4) matrix. Row i joins two nodes into node n + i, and gives its height and
        its number of leaves.
    """

    modelled: ModelledTable
    linkage: Floats

    @cached_property
    def _prepared(self) -> ModelledTable:
        """For what needs no learned parameter. A tree whose heights are still to come sets this."""
        return self.modelled

    @property
    def table(self) -> Table:
        """The data, as they were read."""
        return self._prepared.given

    @property
    def treatments(self) -> dict[Hashable, str]:
        """How each column was modelled, by name.

        "numeric" and "categorical" are as given. "log", "mirrored log" and "logit" are the scales
        of skewed and bounded numbers. "two-valued" numbers mutate; "ordered" categories diffuse.
        """
        return self._prepared.transform.treatments(self.table)

    @property
    def annotations(self) -> tuple[Hashable, ...]:
        """The columns of weight 0, which had no part in the tree and are shown beside it."""
        weights = zip(self._prepared.names, self._prepared.weights.tolist(), strict=True)
        return tuple(name for name, weight in weights if not weight)

    @property
    def notes(self) -> tuple[str, ...]:
        """Wild cells, and whole numbers that may be codes, in short phrases for a person."""
        return self._prepared.notes()

    @property
    def labels(self) -> tuple[Hashable, ...]:
        """One for each row."""
        return self.table.labels

    @cached_property
    def children(self) -> Ints:
        """(n - 1, 2): the nodes that each merge joins."""
        return linkages.children_of(self.linkage)

    @cached_property
    def heights(self) -> Floats:
        """The height of each merge."""
        return self.linkage[:, 2].copy()

    @cached_property
    def leaf_order(self) -> Ints:
        """The rows from left to right, in a drawing with no crossings."""
        return np.argsort(self._layout[1][: len(self.children) + 1])

    @cached_property
    def _layout(self) -> tuple[Ints, Ints]:
        return linkages.layout(self.children)

    def rows_under(self, node: int) -> Ints:
        """The rows that descend from a node, where nodes are numbered as in `linkage`."""
        sizes, starts = self._layout
        node = whole_number("node", node, most=len(sizes) - 1)
        return np.sort(self.leaf_order[starts[node] : starts[node] + sizes[node]])

    def cut(self, k: int | None = None) -> Ints:
        """Each row's cluster, once the last k - 1 merges are undone.

        Clusters count from 0 in order of first appearance. With no `k`, the class's rule
        suggests them.
        """
        if k is None:
            return linkages.clusters_under(self.children, self._suggested_roots)
        if whole_number("k", k, least=1) > (n_rows := len(self.children) + 1):
            raise InputError(f"{n_rows} rows cannot make {k} clusters")
        return linkages.clusters_under(self.children, linkages.roots(self.children, int(k)))

    @cached_property
    def _suggested_roots(self) -> Ints:
        raise NotImplementedError

    def stability(
        self, k: int | None = None, *, rng: Seed = 0, progress: Progress = False
    ) -> Floats:
        """How well each cluster of `cut(k)` would recur in a fresh sample, from 0 to 1.

        It is the cluster's overlap, beyond chance, with its best match when the tree is built
        again on each half of the rows: the worse of the two, averaged over 8 random halvings.
        Under 0.75, a cluster is not firm.

        Examples
        --------
        >>> from baytree import coalescent
        >>> rows = np.random.default_rng(0).normal(size=(60, 5))
        >>> coalescent.fit(rows, method="rate1").stability(3).max() < 0.75
        np.True_
        >>> rows[:30] += 10
        >>> coalescent.fit(rows, method="rate1").stability(2)
        array([1., 1.])
        """
        from baytree.coalescent.clusters.stability import stabilities

        clusters, random = self.cut(k), generator(rng)
        with track(progress, "Refitting halves") as report:
            return stabilities(self._unlearned, clusters, self._merges_of, random, report)

    @property
    def _unlearned(self) -> ModelledTable:
        """The table as it was when the merges were chosen."""
        return self._prepared

    def _merges_of(self, modelled: ModelledTable, rng: np.random.Generator) -> Ints:
        """What this tree's method makes of other rows."""
        raise NotImplementedError

    def describe(self, k: int | None = None, *, top: int = 3) -> "list[Cluster]":
        """The clusters of `cut(k)`, each with the `top` columns that set it apart.

        Examples
        --------
        >>> from baytree import coalescent
        >>> rows = [[1.0, "a"], [1.2, "a"], [0.8, "a"], [5.0, "a"], [5.2, "b"], [4.8, "b"]]
        >>> print(coalescent.fit(rows, method="rate1").describe(2)[0].traits[0])
        column 0 is low (1, against 3 overall)
        """
        from baytree.coalescent.clusters.traits import describe_clusters

        top = whole_number("top", top)
        return describe_clusters(self.table, self._prepared.transform, self.cut(k), top)

    def to_newick(self) -> str:
        """The tree in Newick format, with branch lengths."""
        from baytree.data.newick import to_newick

        return to_newick(self.linkage, self.labels)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"modelled": self.modelled.state()}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        modelled = ModelledTable.from_state(state["modelled"])
        check_linkage(state["linkage"], modelled.n_rows)
        return super()._from_state(state | {"modelled": modelled})
