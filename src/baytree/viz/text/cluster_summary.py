"""A dendrogram, in words and tables."""

import heapq
from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.text import counted
from baytree.coalescent import Tree, linkages
from baytree.viz.text.phrases import listed, number, percent, shortened
from baytree.viz.text.summary import Listing, Summary, branch_lines

if TYPE_CHECKING:
    from baytree.coalescent import Dendrogram
    from baytree.coalescent.model.modelled_table import ModelledTable
    from baytree.io import Table

MIXED = -1

_WHOLE_TREE = 40
_FOLDED_TREE = 14
_MOST_CLUSTERS = 12
_TREATMENTS = {
    "log": ("Skewed", "on a log scale"),
    "mirrored log": ("Left-skewed", "on a log scale, from the top"),
    "logit": ("Bounded", "on a logit scale"),
    "two-valued": ("Two-valued", "as categories"),
    "ordered": ("Ordered", "by rank"),
}


def describe_table(table: "Table") -> dict[str, str]:
    """The size of a table, and how each column was read."""
    gaps = int(np.isnan(table.numeric).sum() + (table.codes < 0).sum())
    facts = {"Table": f"{counted(len(table), 'row')}, {counted(gaps, 'missing cell')}"}
    counts = Counter(table.columns.values())
    for role in ("label", "numeric", "categorical", "ignored"):
        if names := [shortened(name) for name, own in table.columns.items() if own == role]:
            # Only the commonest role is abridged, so every column's role can still be told.
            is_commonest = role == counts.most_common(1)[0][0]
            facts[role.capitalize()] = listed(names, 20 if is_commonest else len(names))
    return facts


def describe_columns(modelled: "ModelledTable") -> dict[str, str]:
    """`describe_table`, and how the model treats the columns that it does not take as given."""
    facts, treatments = (
        describe_table(modelled.given),
        modelled.transform.treatments(modelled.given),
    )
    for treatment, (heading, meaning) in _TREATMENTS.items():
        if names := [shortened(name) for name, own in treatments.items() if own == treatment]:
            facts[heading] = f"{listed(names, 20)} ({meaning})"
    if modelled.is_alignment:
        facts["Sites"] = "share one law over the four bases"
    weights = zip(modelled.names, modelled.weights.tolist(), strict=True)
    if unusual := [f"{shortened(name)} {weight:g}" for name, weight in weights if weight != 1]:
        facts["Weights"] = listed(unusual, 20)
    if notes := modelled.notes():
        facts["Note"] = "; ".join(notes)
    return facts


def summarise(tree: "Dendrogram", k: int | None) -> Summary:
    """What a tree says, when cut into `k` clusters or as it suggests."""
    clusters = tree.describe(k)
    sizes = [len(cluster.rows) for cluster in clusters]
    spread = " to ".join(f"{size:,}" for size in sorted({min(sizes), max(sizes)}))
    found = f"{counted(len(clusters), 'cluster')}, of {spread} row{'s' * (max(sizes) > 1)}."
    summary = Summary(
        describe_columns(tree.modelled),
        {"Method": tree.method if isinstance(tree, Tree) else "bhc"},
    )
    summary.findings.append(
        f"The tree suggests {found}" if k is None else f"It is cut into {found}"
    )
    if isinstance(tree, Tree):
        summary.findings.append(
            f"Its log likelihood is {tree.log_likelihood:,.2f} "
            f"and its log prior {tree.log_prior:,.2f}."
        )
    largest = heapq.nlargest(_MOST_CLUSTERS, clusters, key=lambda cluster: len(cluster.rows))
    rows = [
        ["", "", trait] if rank else [str(cluster.number), f"{len(cluster.rows):,}", trait]
        for cluster in sorted(largest, key=lambda cluster: cluster.number)
        for rank, trait in enumerate([shortened(trait, 120) for trait in cluster.traits] or [""])
    ]
    title = "Clusters" if len(largest) == len(clusters) else "The largest clusters"
    if len(clusters) > 1:
        summary.listings.append(Listing(title, ["cluster", "rows", "set apart by"], ">><", rows))
    return summary


def node_clusters(tree: "Dendrogram", clusters: Ints) -> Ints:
    """Each node's cluster, or `MIXED` for a node above the cut."""
    sizes, starts = linkages.layout(tree.children)
    first, last = clusters[tree.leaf_order[starts]], clusters[tree.leaf_order[starts + sizes - 1]]
    return np.where(first == last, first, MIXED)


def colour_indices(tree: "Dendrogram", clusters: Ints) -> Ints:
    """Renumber `node_clusters` down the page, so that neighbours never share a colour."""
    firsts = np.unique(clusters[tree.leaf_order], return_index=True)[1]
    return np.where(clusters == MIXED, MIXED, firsts.argsort().argsort()[clusters])


def tree_listing(tree: "Dendrogram", k: int | None) -> Listing:
    """The tree drawn in text: whole if it is small, and otherwise its top."""
    n_rows, support = len(tree.labels), tree.support if isinstance(tree, Tree) else None
    clusters = node_clusters(tree, tree.cut(k))
    nodes, parents = _outline(tree, clusters)
    rows = []
    for at, (line, node) in enumerate(zip(branch_lines(parents), nodes, strict=True)):
        cluster = "" if clusters[node] == MIXED else str(clusters[node])
        if node < n_rows:
            rows.append([line + shortened(tree.labels[node], 40), cluster])
            continue
        members, merge = tree.rows_under(node), node - n_rows
        names = ", ".join(shortened(tree.labels[row], 20) for row in members[:3])
        examples = "" if at in parents else f": {names}{', …' if len(members) > 3 else ''}"
        rows.append(
            [f"{line}{len(members):,} rows{examples}", cluster, number(tree.heights[merge])]
        )
        if support is not None and at:
            rows[-1].append(percent(support[merge]))
    header = ["clade", "cluster", "height", *([] if support is None else ["support"])]
    return Listing(
        "The tree" if n_rows <= _WHOLE_TREE else "The top of the tree", header, "<>>>", rows
    )


def _outline(tree: "Dendrogram", clusters: Ints) -> tuple[list[int], list[int]]:
    """Nodes in preorder, and the place of each one's parent. Mixed and large clades open first."""
    n_rows = len(tree.labels)
    root = 2 * n_rows - 2
    opened: set[int] = set()
    closed = [(False, 0.0, root)]
    most = n_rows if n_rows <= _WHOLE_TREE else _FOLDED_TREE
    while closed and len(opened) + 1 < (most if closed[0][0] else max(most, 2 * _FOLDED_TREE)):
        opened.add(node := heapq.heappop(closed)[-1])
        for child in tree.children[node - n_rows].tolist():
            if child >= n_rows:
                size = tree.linkage[child - n_rows, 3]
                heapq.heappush(closed, (clusters[child] != MIXED, -size, child))
    nodes: list[int] = []
    parents, stack = [], [(root, -1)]
    while stack:
        node, parent = stack.pop()
        if node in opened:
            stack += [(child, len(nodes)) for child in tree.children[node - n_rows, ::-1].tolist()]
        nodes.append(node)
        parents.append(parent)
    return nodes, parents
