"""How well each cluster would recur in a fresh sample.

The tree is built again on random halves of the rows, and cut into as many clusters. A cluster with
a of a half's n rows is matched to the new one, of b rows, that overlaps it best. With c rows in
both, and e = a b / n by chance, the overlap is Jaccard's less chance: (c - e) / (a + b - c - e).

The worse of the two halves counts, since each shares its rows with the tree, as a fresh sample
would not. A bootstrap will not do: its copies of a row would be groups of their own.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.progress import Report
from baytree.coalescent import linkages
from baytree.coalescent.clusters.leaf_points import without_repeats
from baytree.coalescent.model.modelled_table import ModelledTable

_N_HALVINGS = 8


def stabilities(
    modelled: ModelledTable,
    clusters: Ints,
    build: Callable[[ModelledTable, np.random.Generator], Ints],
    rng: np.random.Generator,
    report: Report,
) -> Floats:
    """Each cluster's mean overlap. `build` gives the merges of a tree over some of the rows."""
    n_clusters = int(clusters.max()) + 1
    if n_clusters == 1:
        return np.ones(1)

    def overlaps(half: Ints) -> Floats:
        if len(half) < 2:
            return np.zeros(n_clusters)
        merges = build(_of_rows(modelled, half), rng)
        found = linkages.clusters_under(merges, linkages.roots(merges, min(n_clusters, len(half))))
        return best_overlaps(clusters[half], found, n_clusters)

    rows, total = without_repeats(modelled, np.arange(len(clusters))), np.zeros(n_clusters)
    for done in range(1, _N_HALVINGS + 1):
        total += np.minimum(*map(overlaps, map(np.sort, np.array_split(rng.permutation(rows), 2))))
        report(done / _N_HALVINGS)
    return total / _N_HALVINGS


def best_overlaps(clusters: Ints, others: Ints, n_clusters: int) -> Floats:
    """For each of the first clusters. One that has no rows here gets 0."""
    n_others = int(others.max()) + 1
    pairs, both = np.unique(clusters * n_others + others, return_counts=True)
    own, other = np.divmod(pairs, n_others)
    sizes = np.bincount(clusters)[own], np.bincount(others)[other]
    chance, best = sizes[0] * sizes[1] / len(clusters), np.zeros(n_clusters)
    np.maximum.at(best, own, (both - chance) / np.maximum(sum(sizes) - both - chance, 1e-9))
    return best


def _of_rows(modelled: ModelledTable, rows: Ints) -> ModelledTable:
    """Enough of the table to build a tree from, with the columns treated as in the whole."""
    whole = modelled.table
    table = replace(whole, numeric=whole.numeric[rows], codes=whole.codes[rows])
    return replace(modelled, table=replace(table, labels=tuple(rows.tolist())))
