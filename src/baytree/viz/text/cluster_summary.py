"""A dendrogram, in words and tables."""

import heapq
from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.text import counted
from baytree.coalescent import Tree, linkages
from baytree.viz.names import short_names
from baytree.viz.text.annotation_summary import against_clusters
from baytree.viz.text.phrases import listed, number, percent, shortened
from baytree.viz.text.summary import Listing, Summary, branch_lines

if TYPE_CHECKING:
    from baytree.coalescent import Dendrogram
    from baytree.coalescent.model.modelled_table import ModelledTable
    from baytree.io import Table

MIXED = -1

FIRM_SUPPORT, FIRM_STABILITY = 0.9, 0.75

_MOST_CLUSTERS = 10
_LINES_OF_TRAITS = 9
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
        if names := short_names(name for name, own in table.columns.items() if own == role):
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
        if names := short_names(name for name, own in treatments.items() if own == treatment):
            facts[heading] = f"{listed(names, 20)} ({meaning})"
    if modelled.is_alignment:
        facts["Sites"] = "share one law over the four bases"
    weights = zip(modelled.names, modelled.weights.tolist(), strict=True)
    if unusual := [f"{shortened(name)} {weight:g}" for name, weight in weights if weight != 1]:
        facts["Weights"] = listed(unusual, 20)
    if notes := modelled.notes():
        facts["Note"] = "; ".join(notes)
    return facts


def summarise(tree: "Dendrogram", k: int | None, stability: Floats | None = None) -> Summary:
    """What a tree says, when cut into `k` clusters or as it suggests."""
    assigned, method = tree.cut(k), tree.method if isinstance(tree, Tree) else "bhc"
    summary = Summary(describe_columns(tree._prepared), {"Method": method})
    summary.findings.append(_headline(tree, k, np.bincount(assigned).tolist()))
    support = tree.support if isinstance(tree, Tree) else None
    if assigned.any():
        figures = {} if stability is None else {"stability": [f"{x:.2f}" for x in stability]}
        if support is not None:
            roots = linkages.roots(tree.children, int(assigned.max()) + 1)
            roots = roots[np.argsort(node_clusters(tree, assigned)[roots])] - len(assigned)
            figures["support"] = [percent(support[root]) if root >= 0 else "" for root in roots]
        _add_clusters(summary, tree, k, figures)
    if stability is not None:
        weak = [str(cluster) for cluster in np.flatnonzero(stability.round(2) < FIRM_STABILITY)]
        summary.findings.append(
            f"In a fresh sample, cluster{'s' * (len(weak) > 1)} {listed(weak)} may not recur "
            f"(stability under {FIRM_STABILITY})."
            if weak
            else f"Every cluster should recur in a fresh sample (stability ≥ {FIRM_STABILITY})."
        )
    if support is not None:
        n_firm = np.count_nonzero(support[:-1] >= FIRM_SUPPORT)
        summary.findings.append(
            f"Support, the chance that a clade has exactly its rows, is {FIRM_SUPPORT:.0%} or more "
            f"for {n_firm:,} of {counted(len(support) - 1, 'clade')}."
        )
    return summary


def _headline(tree: "Dendrogram", k: int | None, sizes: list[int]) -> str:
    rows = f"The {sum(sizes):,} rows"
    spread = " to ".join(f"{size:,}" for size in sorted({min(sizes), max(sizes)}))
    found = f"{counted(len(sizes), 'cluster')}, of {spread} row{'s' * (max(sizes) > 1)}"
    best, *others = tree.likely_counts if isinstance(tree, Tree) else [tree.cut().max() + 1]
    if k is None and best == 1:
        return f"{rows} form no clear groups."
    if k is None:
        runners_up = f" Next best would be {' or '.join(map(str, others))}." * bool(others)
        return f"{rows} form {found}.{runners_up}"
    if k == best:
        return f"{rows} are cut into {found}, as the tree suggests."
    if best == 1:
        return f"{rows} are cut into {found}, though they form no clear groups."
    return f"{rows} are cut into {found}. The tree suggests {best}."


def _add_clusters(
    summary: Summary, tree: "Dendrogram", k: int | None, figures: dict[str, list[str]]
) -> None:
    """The largest clusters with their figures and traits, and each annotation against them."""
    clusters = tree.describe(k, top=3 + len(tree.annotations))
    largest = heapq.nlargest(_MOST_CLUSTERS, clusters, key=lambda cluster: len(cluster.rows))
    shown = sorted(cluster.number for cluster in largest)
    rows, n_traits = [], min(max(_LINES_OF_TRAITS // len(shown), 1), 3)
    for at in shown:
        lead = [str(at), f"{len(clusters[at].rows):,}", *(each[at] for each in figures.values())]
        traits = [trait for trait in clusters[at].traits if trait.column not in tree.annotations]
        for trait in [shortened(trait, 120) for trait in traits[:n_traits]] or [""]:
            rows.append([*lead, trait])
            lead = [""] * len(lead)
    title = "Clusters" if len(shown) == len(clusters) else "The largest clusters"
    header = ["cluster", "rows", *figures, "set apart by"]
    summary.listings.append(Listing(title, header, ">" * (len(header) - 1) + "<", rows))
    for name in tree.annotations:
        finding, listing = against_clusters(tree.table, name, tree.cut(k), shown)
        summary.findings.append(finding)
        summary.listings.append(listing)


def node_clusters(tree: "Dendrogram", clusters: Ints) -> Ints:
    """Each node's cluster, or `MIXED` for a node above the cut."""
    sizes, starts = linkages.layout(tree.children)
    first, last = clusters[tree.leaf_order[starts]], clusters[tree.leaf_order[starts + sizes - 1]]
    return np.where(first == last, first, MIXED)


def tree_listing(tree: "Dendrogram", k: int | None, most: int = 14) -> Listing:
    """The tree drawn in text: whole if it has up to `most` rows, and otherwise that many clades."""
    n_rows, support = len(tree.labels), tree.support if isinstance(tree, Tree) else None
    clusters, sizes = node_clusters(tree, tree.cut(k)), tree._layout[0]
    nodes, parents = _outline(tree, clusters, most)
    lone = [node for node in nodes if node < n_rows]
    leaves = dict(zip(lone, short_names((tree.labels[row] for row in lone), 40), strict=True))
    # Fitting a large tree's heights would take longer than building it did.
    rows, is_whole = [], n_rows <= most
    for at, (line, node) in enumerate(zip(branch_lines(parents), nodes, strict=True)):
        cluster = "" if clusters[node] == MIXED else str(clusters[node])
        if node < n_rows:
            rows.append([line + leaves[node], cluster])
            continue
        members, merge = tree.rows_under(node), node - n_rows
        names = ", ".join(short_names((tree.labels[row] for row in members[:3]), 20))
        examples = "" if at in parents else f": {names}{', …' if len(members) > 3 else ''}"
        rows.append([f"{line}{sizes[node]:,} rows{examples}", cluster])
        rows[-1] += [number(tree.heights[merge])] if is_whole else []
        rows[-1] += [percent(support[merge])] if support is not None and at else []
    header = ["clade", "cluster", *["height"] * is_whole, *["support"] * (support is not None)]
    return Listing("The tree" if is_whole else "The top of the tree", header, "<>>>", rows)


def _outline(tree: "Dendrogram", clusters: Ints, most: int) -> tuple[list[int], list[int]]:
    """Nodes in preorder, and the place of each one's parent. Mixed and large clades open first."""
    n_rows = len(tree.labels)
    root = 2 * n_rows - 2
    opened: set[int] = set()
    closed = [(False, 0.0, root)]
    while closed and len(opened) + 1 < most:
        opened.add(node := heapq.heappop(closed)[-1])
        for child in tree.children[node - n_rows].tolist():
            if child >= n_rows:
                heapq.heappush(closed, (clusters[child] != MIXED, -tree._layout[0][child], child))
    nodes: list[int] = []
    parents, stack = [], [(root, -1)]
    while stack:
        node, parent = stack.pop()
        if node in opened:
            stack += [(child, len(nodes)) for child in tree.children[node - n_rows, ::-1].tolist()]
        nodes.append(node)
        parents.append(parent)
    return nodes, parents
