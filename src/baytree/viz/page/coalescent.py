"""A clustering, as the report shows it."""

from typing import Any

import numpy as np

from baytree._core.limits import check_limit
from baytree._core.text import printable
from baytree.coalescent import Dendrogram, Posterior, Tree
from baytree.viz.page.content import Content, content, details
from baytree.viz.palette import CLUSTER_COLOURS
from baytree.viz.text.cluster_summary import colour_indices, node_clusters, summarise
from baytree.viz.text.phrases import number, percent, shortened
from baytree.viz.text.summary import Summary

MOST_ROWS = 200_000


_HOVER_CELLS = 250_000


def check_rows(n_rows: int) -> None:
    check_limit(n_rows, MOST_ROWS, "rows in a report", "use a plot")


@content.register
def _posterior(result: Posterior, k: int | None, summary: Summary | None) -> Content:
    return _dendrogram(result.consensus(), k, summary)


@content.register
def _dendrogram(result: Dendrogram, k: int | None, summary: Summary | None) -> Content:
    check_rows(len(result.labels))
    return Content("Clustering", summary or summarise(result, k), _cluster_nodes(result, k))


def _cluster_nodes(tree: Dendrogram, k: int | None) -> dict[str, Any]:
    table, n_rows = tree.table, len(tree.labels)
    clusters = node_clusters(tree, tree.cut(k))
    parent = np.full(2 * n_rows - 1, -1)
    parent[tree.children] = n_rows + np.arange(n_rows - 1)[:, None]
    sizes = tree.linkage[:, 3].astype(int).tolist()
    tips = [
        details("cluster", 0, [None if cluster < 0 else cluster for cluster in clusters.tolist()]),
        details("height", n_rows, list(map(number, tree.heights.tolist()))),
    ]
    notes = []
    if isinstance(tree, Tree) and (support := tree.support) is not None:
        notes = [None] * n_rows + list(map(percent, support[:-1].tolist()))
        tips.append(details("support", 0, notes))
    if isinstance(tree, Tree) and (intervals := tree.intervals) is not None:
        spans = [f"{number(low)} to {number(high)}" for low, high in intervals.tolist()]
        tips.append(details("height interval", n_rows, spans))
    n_columns = int(np.clip(_HOVER_CELLS // n_rows, 4, 16))
    for name, codes, categories in list(
        zip(table.categorical_names, table.codes.T, table.categories, strict=True)
    )[: max(n_columns // 2, n_columns - len(table.numeric_names))]:
        spelled = [*map(shortened, categories), "missing"]
        tips.append(details(name, 0, [spelled[code] for code in codes.tolist()]))
        n_columns -= 1
    for name, values in zip(table.numeric_names[:n_columns], table.numeric.T, strict=False):
        tips.append(
            details(name, 0, [f"{x:.6g}" if x == x else "missing" for x in values.tolist()])
        )
    heights = np.sqrt(tree.heights / (tree.heights.max() or 1))
    return {
        "about": "Branches are coloured by cluster, and heights are on a square-root scale."
        + (" Percentages give the support for each clade." if notes else ""),
        "parent": parent.tolist(),
        "x": [1] * n_rows + (1 - heights).round(4).tolist(),
        "label": [*map(printable, tree.labels), *(f"{size:,} rows" for size in sizes)],
        "weight": [1] * n_rows + sizes,
        "searched": n_rows,
        "group": colour_indices(tree, clusters).tolist(),
        "notes": notes,
        "colours": CLUSTER_COLOURS,
        "details": tips,
    }
