"""Figures of dendrograms."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from baytree._core.arrays import Array, Bools, Floats, Ints
from baytree._core.errors import one_of
from baytree._core.text import counted
from baytree.coalescent import (
    BayesianHierarchy,
    Dendrogram,
    MissingCells,
    Placement,
    Posterior,
    Tree,
    linkages,
)
from baytree.viz.figures import canvas
from baytree.viz.figures import heat_map as table_picture
from baytree.viz.figures.drawing import draw
from baytree.viz.palette import CLUSTER_COLOURS, INK
from baytree.viz.text.cluster_summary import MIXED, colour_indices, node_clusters
from baytree.viz.text.phrases import percent

_NAMED_ROWS = 80
_WHOLE_TREE = 400
_FOLDS = 150


@draw.register
def dendrogram(
    tree: Dendrogram, ax: Axes | None, *, k: int | None = None, heat_map: bool = True
) -> Axes:
    table, n_rows = tree.table, len(tree.labels)
    n_columns = min(table.numeric.shape[1] + table.codes.shape[1], table_picture.MOST_COLUMNS)
    width = float(np.clip(0.3 * n_columns, 1.2, 6))
    height = max(4.5, 2 + 0.14 * n_rows) if n_rows <= _NAMED_ROWS else 8
    ax = canvas.axes(ax, 7 + heat_map * width, height)
    if heat_map:
        ax, cells = canvas.side_by_side(ax, [4, width])
        has_gaps = np.isnan(table.numeric).any() or (table.codes < 0).any()
        gaps = tree.missing_cells() if has_gaps and isinstance(tree, Tree) else None
        table_picture.draw(
            cells, table, tree.leaf_order, None if gaps is None else gaps.predictions
        )
    _branches(ax, tree, tree.cut(k))
    return ax


def _positions(tree: Dendrogram) -> tuple[Floats, Floats, Bools]:
    """Each node's height and row on the page, and whether its children are drawn."""
    n_rows = len(tree.labels)
    sizes, starts = linkages.layout(tree.children)
    places = starts + (sizes - 1) / 2
    is_open = sizes > (1 if n_rows <= _WHOLE_TREE else n_rows // _FOLDS)
    for node in np.flatnonzero(is_open).tolist():
        left, right = tree.children[node - n_rows]
        places[node] = (places[left] + places[right]) / 2
    return np.concatenate([np.zeros(n_rows), tree.heights]), places, is_open


def _branches(ax: Axes, tree: Dendrogram, clusters: Ints) -> None:
    """The tree with its root on the left. In a large one, small clades fold into wedges."""
    n_rows, children = len(tree.labels), tree.children
    sizes, starts = linkages.layout(children)
    heights, places, is_open = _positions(tree)
    merges = np.flatnonzero(is_open[n_rows:])
    nodes, parents = children[merges].ravel(), (n_rows + merges).repeat(2)
    groups = colour_indices(tree, node_clusters(tree, clusters))
    colours = np.where(groups == MIXED, INK, np.take(CLUSTER_COLOURS, groups, mode="wrap"))
    canvas.elbows(
        ax,
        *(heights[nodes], places[nodes], heights[parents], places[parents]),
        colors=list(colours[nodes]),
        linewidths=1.2 if n_rows <= _NAMED_ROWS else 0.7,
    )
    folded = nodes[~is_open[nodes] & (nodes >= n_rows)]
    tops, zeros = starts[folded] - 0.5, np.zeros(len(folded))
    corners = np.column_stack(
        [heights[folded], places[folded], zeros, tops, zeros, tops + sizes[folded]]
    )
    wedges = PolyCollection(
        list(corners.reshape(-1, 3, 2)), color=colours[folded], lw=0.3, alpha=0.6
    )
    ax.add_collection(wedges, autolim=False)

    heading = f"{n_rows:,} rows in {counted(int(clusters.max()) + 1, 'cluster')}"
    if isinstance(tree, Tree) and (support := tree.support) is not None:
        _support(ax, support[:-1], heights[n_rows:-1], places[n_rows:-1], sizes[n_rows:-1])
        heading += ", with clade support"
    canvas.title(ax, heading)
    _height_axis(ax, tree)
    canvas.bare(ax)
    ax.set(ylim=(n_rows - 0.5, -0.5), yticks=[])
    _name_rows(ax, tree, clusters, colours)


def _height_axis(ax: Axes, tree: Dendrogram) -> None:
    top = float(tree.heights.max()) or 1.0
    if isinstance(tree, BayesianHierarchy):
        ax.set(xlim=(1.02 * top, 0), xlabel="share of the merges made")
        return
    # Most merges lie near the leaves, where a linear scale would hide them.
    ax.set_xscale("function", functions=(lambda h: np.sqrt(np.abs(h)), np.square))
    ticks = [float(f"{top * share:.1g}") for share in (0, 0.04, 0.2, 0.65)]
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.set(xlim=(1.08 * top, 0), xlabel="height (square-root scale)")


def _support(ax: Axes, support: Floats, heights: Floats, places: Floats, sizes: Ints) -> None:
    """Label the largest clades first, leaving out any label that would overlap another."""
    n_rows, across = len(sizes) + 2, np.sqrt(heights / (heights.max(initial=0) or 1))
    gap = 0.8 * max(1, n_rows / 50)
    labelled: list[int] = []
    for merge in np.argsort(-sizes, kind="stable")[:_NAMED_ROWS].tolist():
        is_near = (abs(places[labelled] - places[merge]) < gap) & (
            abs(across[labelled] - across[merge]) < 0.12
        )
        if sizes[merge] >= n_rows / 25 and not is_near.any():
            labelled.append(merge)
            ax.annotate(
                percent(support[merge]),
                (heights[merge], places[merge]),
                (-2, 1.5),
                textcoords="offset points",
                ha="right",
                fontsize=6.5,
                bbox={"color": "white", "alpha": 0.7, "pad": 0, "linewidth": 0},
            )


def _name_rows(ax: Axes, tree: Dendrogram, clusters: Ints, colours: Array) -> None:
    """Name each row of a small tree, and each sizeable cluster of a large one."""
    order = tree.leaf_order
    if len(order) <= _NAMED_ROWS:
        names = [(at, canvas.literal(tree.labels[row], 28)) for at, row in enumerate(order)]
    else:
        numbers, firsts, sizes = np.unique(clusters[order], return_index=True, return_counts=True)
        names = [
            (first + size // 2, f"cluster {number}")
            for number, first, size in zip(numbers, firsts, sizes, strict=True)
            if size > len(order) / 50
        ]
    for at, name in names:
        canvas.name_at_right(ax, at, name, colours[order[at]])


@draw.register
def posterior(
    result: Posterior,
    ax: Axes | None,
    *,
    kind: str = "tree",
    k: int | None = None,
    heat_map: bool = True,
) -> Axes:
    if one_of("kind", kind, ("tree", "trace")) == "tree":
        return dendrogram(result.consensus(), ax, k=k, heat_map=heat_map)
    doubt = "" if result.converged else "; not converged"
    return canvas.traces(ax, result.traces, f"{result.method}: ESS {result.ess:,.0f}{doubt}")


@draw.register
def missing_cells(result: MissingCells, ax: Axes | None) -> Axes:
    ax = canvas.axes(ax, 8, 7)
    table_picture.draw(ax, result.table, np.arange(len(result.table)), result.predictions)
    ax.tick_params(labelleft=True)
    ax.set_ylabel("row")
    return ax


@draw.register
def placement(result: Placement, ax: Axes | None, *, k: int | None = None) -> Axes:
    """The tree, with a mark on the most probable branch of each new row."""
    ax = dendrogram(result.tree, ax, k=k, heat_map=False)
    heights, places, _ = (part[result.node] for part in _positions(result.tree))
    ax.scatter(
        heights, places, 24, "black", marker="D", zorder=3, clip_on=False, label="a new row joins"
    )
    canvas.legend_below(ax)
    return ax
