"""Figures of dendrograms."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.errors import one_of
from baytree._core.text import counted
from baytree.coalescent import Dendrogram, MissingCells, Placement, Posterior, Tree, linkages
from baytree.viz import columns as table_columns
from baytree.viz.clades import LINES, Clades, Line, height_scale
from baytree.viz.figures import canvas
from baytree.viz.figures import heat_map as table_picture
from baytree.viz.figures.drawing import draw
from baytree.viz.palette import INK
from baytree.viz.text.phrases import percent

_NAMED_ROWS = 80
_WHOLE_TREE = 400
_FOLDS = 150
_MOST_IN_KEY = 20


@draw.register
def dendrogram(
    tree: Dendrogram,
    ax: Axes | None,
    *,
    k: int | None = None,
    stability: Floats | None = None,
    heat_map: bool = True,
) -> Axes:
    ax, key = _dendrogram(tree, ax, k, stability, heat_map)
    _legend(ax, key)
    return ax


def _dendrogram(
    tree: Dendrogram, ax: Axes | None, k: int | None, stability: Floats | None, heat_map: bool
) -> tuple[Axes, list[Any]]:
    """The tree's axes, and the entries for its legend."""
    clades, n_rows = Clades(tree, k, stability), len(tree.labels)
    columns = clades.columns(table_picture.MOST_COLUMNS) if heat_map else []
    names = canvas.literals(tree.labels, 36) if n_rows <= _NAMED_ROWS else []
    key = _key(clades)
    width = float(np.clip(0.3 * len(columns), 1.2, 6))
    height = (max(5, 2 + 0.14 * n_rows) if names else 8) + 0.09 * len(key)
    ax = canvas.axes(ax, 7 + 0.06 * max(map(len, names), default=0) + heat_map * width, height)
    if heat_map:
        ax, cells = canvas.side_by_side(ax, [4, width])
        fitted = [column.place for column in columns if not column.is_annotation]
        has_gaps = table_columns.missing(tree.table)[:, fitted].any()
        filled = tree.missing_cells().predictions if has_gaps and isinstance(tree, Tree) else None
        table_picture.draw(cells, tree.table, columns, tree.leaf_order, filled)
    _branches(ax, tree, clades)
    _height_axis(ax, tree)
    canvas.bare(ax)
    ax.set(ylim=(n_rows - 0.5, -0.5), yticks=[])
    _name_rows(ax, tree, clades, names)
    found = f" in {counted(len(clades.sizes), 'cluster')}"
    if k is None and len(clades.sizes) == 1:
        found = ", no clear groups"
    canvas.title(
        ax, f"{n_rows:,} rows{found}" + ", with clade support" * (clades.support is not None)
    )
    return ax, key


def _key(clades: Clades) -> list[Any]:
    entries: list[Any] = [
        (Patch(color=colour, visible=bool(colour)), name)
        for name, colour in clades.key(_MOST_IN_KEY)
    ]
    for line, name in zip(LINES[1:], clades.line_names, strict=False):
        entries.append((canvas.key_line(color=INK, **_style(line, 1)), name))
    return entries


def _legend(ax: Axes, key: list[Any]) -> None:
    if key:
        canvas.legend_below(ax, *zip(*key, strict=True), ncols=1 + (len(key) > 3), fontsize=8)


def _style(line: Line, width: float) -> dict[str, Any]:
    dashes = (0, line.dashes) if line.dashes else "solid"
    return {"linewidth": width * line.width, "linestyle": dashes, "alpha": line.opacity}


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


def _branches(ax: Axes, tree: Dendrogram, clades: Clades) -> None:
    """The tree with its root on the left. In a large one, small clades fold into wedges."""
    n_rows, children = len(tree.labels), tree.children
    sizes, starts = linkages.layout(children)
    heights, places, is_open = _positions(tree)
    merges = np.flatnonzero(is_open[n_rows:])
    nodes, parents = children[merges].ravel(), (n_rows + merges).repeat(2)
    colours = np.array([*clades.colours, INK])[clades.cluster]
    for kind, line in enumerate(LINES):
        own, above = (part[clades.line[nodes] == kind] for part in (nodes, parents))
        canvas.elbows(
            ax,
            *(heights[own], places[own], heights[above], places[above]),
            colors=list(colours[own]),
            **_style(line, 1.1 if n_rows <= _NAMED_ROWS else 0.7),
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
    if (support := clades.support) is not None:
        _support(ax, support[:-1], heights[n_rows:-1], places[n_rows:-1], sizes[n_rows:-1])


def _height_axis(ax: Axes, tree: Dendrogram) -> None:
    title, top, power, ticks = height_scale(tree)
    ax.set_xscale("function", functions=(lambda h: abs(h) ** power, lambda x: x ** (1 / power)))
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.set(xlim=(1.04 ** (1 / power) * top, 0), xlabel=title)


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


def _name_rows(ax: Axes, tree: Dendrogram, clades: Clades, names: list[str]) -> None:
    """Name each row of a small tree, and each sizeable cluster of a large one."""
    order = tree.leaf_order
    if names:
        for at, row in enumerate(order.tolist()):
            canvas.name_at_right(ax, at, names[row], INK)
    elif len(clades.sizes) > 1:
        firsts = np.unique(clades.cluster[order], return_index=True)[1]
        for cluster in np.flatnonzero(clades.sizes > len(order) / 50).tolist():
            middle = firsts[cluster] + clades.sizes[cluster] // 2
            canvas.name_at_right(ax, middle, f"cluster {cluster}", clades.colours[cluster])


@draw.register
def posterior(
    result: Posterior,
    ax: Axes | None,
    *,
    kind: str = "tree",
    k: int | None = None,
    stability: Floats | None = None,
    heat_map: bool = True,
) -> Axes:
    if one_of("kind", kind, ("tree", "trace")) == "tree":
        return dendrogram(result.tree, ax, k=k, stability=stability, heat_map=heat_map)
    doubt = "" if result.converged else "; not converged"
    return canvas.traces(ax, result.traces, f"{result.method}: ESS {result.ess:,.0f}{doubt}")


@draw.register
def missing_cells(result: MissingCells, ax: Axes | None) -> Axes:
    ax = canvas.axes(ax, 8, 7)
    table, names = result.table, result.table.numeric_names + result.table.categorical_names
    with_gaps = [names[at] for at in np.flatnonzero(table_columns.missing(table).any(axis=0))]
    columns = table_columns.choose(table, table_picture.MOST_COLUMNS, telling=with_gaps)
    table_picture.draw(ax, table, columns, np.arange(len(table)), result.predictions)
    ax.tick_params(labelleft=True)
    ax.set_ylabel("row")
    return ax


@draw.register
def placement(result: Placement, ax: Axes | None, *, k: int | None = None) -> Axes:
    """The tree, with a mark on the most probable branch of each new row."""
    ax, key = _dendrogram(result.tree, ax, k, None, heat_map=False)
    heights, places, _ = (part[result.node] for part in _positions(result.tree))
    marks = ax.scatter(heights, places, 24, "black", marker="D", zorder=3, clip_on=False)
    _legend(ax, [*key, (marks, "a new row joins")])
    return ax
