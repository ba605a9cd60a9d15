"""Axes, panels and text, as every figure needs them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.gridspec import GridSpec
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

from baytree._core.arrays import Array, Floats
from baytree.viz.names import short_names
from baytree.viz.palette import COLOURS

_MOST_PANELS = 6
_MOST_DOTS = 30
STRETCHES = 200
MOST_POINTS = 1500


class _OffScreen(Figure):
    """A figure that is ours to resize, and that pyplot never hears of."""


def off_screen() -> tuple[Figure, Axes]:
    figure = _OffScreen(layout="constrained")
    return figure, figure.add_subplot()


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    """The given axes, or new ones on a figure of this many inches."""
    if ax is None:
        from matplotlib import pyplot

        return pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
    if isinstance(ax.figure, _OffScreen):
        ax.figure.set_size_inches(width, height)
    return ax


def side_by_side(ax: Axes, widths: Sequence[float], *, share: bool = True) -> list[Axes]:
    """Share out the place of `ax`, which becomes the leftmost panel."""
    return _panels(ax, 1, len(widths), {"sharey": ax} if share else {}, width_ratios=widths)


def stacked(ax: Axes, heights: Sequence[float]) -> list[Axes]:
    """Share out the place of `ax`, which becomes the top panel, over one x axis."""
    panels = _panels(ax, len(heights), 1, {"sharex": ax}, height_ratios=heights)
    for panel in panels[:-1]:
        panel.tick_params(labelbottom=False)
    return panels


def _panels(ax: Axes, rows: int, columns: int, shared: dict[str, Any], **ratios: Any) -> list[Axes]:
    left, bottom, right, top = ax.get_position().extents
    place = ax.get_subplotspec() or GridSpec(1, 1, None, left, bottom, right, top)[0]
    grid = place.subgridspec(rows, columns, **ratios)
    ax.set_subplotspec(grid[0])
    return [ax, *(ax.figure.add_subplot(grid[at], **shared) for at in range(1, rows * columns))]


def literal(text: object, most: int = 48) -> str:
    """Users' text, which matplotlib must not take for a formula."""
    return literals([text], most)[0]


def literals(texts: Iterable[object], most: int = 48) -> list[str]:
    """The same for several names, which stay distinct."""
    return [name.replace("$", r"\$") for name in short_names(texts, most)]


def title(ax: Axes, text: str) -> None:
    ax.set_title(text, loc="left", fontsize=10)


def name_at_right(
    ax: Axes, y: float, name: str, colour: str, indent: float = 0, ha: str = "left"
) -> None:
    place = ((1, y), (4 + indent, 0), ("axes fraction", "data"), "offset points")
    ax.annotate(name, *place, color=colour, size=8, va="center", ha=ha)


def names_at_right(ax: Axes, y: Sequence[float], names: list[str], colours: list[str]) -> None:
    """The same, flush right, so that the ends of the names line up."""
    font = FontProperties(size=8)
    width = max(text_to_path.get_text_width_height_descent(name, font, False)[0] for name in names)
    for each in zip(y, names, colours, strict=True):
        name_at_right(ax, *each, indent=width, ha="right")


def whole_ticks(axis: Any) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def bare(ax: Axes, keep: str = "bottom") -> None:
    """Remove the y axis, and every side of the frame but one."""
    ax.tick_params(left=False, labelleft=False)
    for side, spine in ax.spines.items():
        spine.set_visible(side == keep)


def elbows(ax: Axes, x: Array, y: Array, parent_x: Array, parent_y: Array, **style: Any) -> None:
    """Draw each node's branch: up or down from its parent, then across."""
    corners = np.column_stack([parent_x, parent_y, parent_x, y, x, y]).reshape(-1, 3, 2)
    ax.add_collection(LineCollection(list(corners), **style), autolim=False)


def binned(values: Array, most: int = MOST_POINTS) -> tuple[Floats, Floats, int]:
    """Means over equal stretches of the first axis, skipping NaN: (middles, means, stretch)."""
    stretch = -(-len(values) // most)
    starts = np.arange(0, len(values), stretch)
    is_known = ~np.isnan(values)
    totals = np.add.reduceat(np.where(is_known, values, 0.0), starts)
    counts = np.add.reduceat(is_known, starts, dtype=np.int64)
    middles = (starts + np.minimum(starts + stretch, len(values)) - 1) / 2
    return middles, totals / np.where(counts, counts, np.nan), stretch


def line(ax: Axes, values: Array, first: int = 0, **style: Any) -> None:
    """A line through every value or, where there are very many, through their local extremes."""
    if len(values) <= 4 * MOST_POINTS:
        marker = "." if len(values) <= _MOST_DOTS else ""  # A lone value makes no line.
        ax.plot(first + np.arange(len(values)), values, linewidth=0.9, marker=marker, **style)
        return
    starts = np.arange(0, len(values), len(values) // MOST_POINTS)
    extremes = np.column_stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)])
    ax.plot(first + starts.repeat(2), extremes.ravel(), linewidth=0.6, **style)


def band(ax: Axes, lower: Array, upper: Array, first: int = 0, **style: Any) -> None:
    starts = np.arange(0, len(lower), max(1, len(lower) // MOST_POINTS))
    lower, upper = np.fmin.reduceat(lower, starts), np.fmax.reduceat(upper, starts)
    ax.fill_between(first + starts, lower, upper, alpha=0.25, linewidth=0, **style)


def key_line(**style: Any) -> Line2D:
    """A sample for a legend."""
    return Line2D([], [], **style)


def legend_below(ax: Axes, *handles: Any, ncols: int = 8, fontsize: int = 9) -> None:
    """A legend under the x axis's label, where it hides no data."""
    from matplotlib.transforms import offset_copy

    under = offset_copy(ax.transAxes, ax.get_figure(root=True), y=-34, units="points")
    ax.legend(
        *handles,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=under,
        ncols=ncols,
        fontsize=fontsize,
        columnspacing=1.2,
        handlelength=1.8,
    )


def traces(ax: Axes | None, runs: Mapping[str, Sequence[Array] | Array], heading: str) -> Axes:
    """A panel for each named quantity, with a line for each run."""
    names = list(runs)[:_MOST_PANELS]
    panels = stacked(axes(ax, 8, 1.2 + 1.5 * len(names)), [1] * len(names))
    for panel, name in zip(panels, names, strict=True):
        for run, colour in zip(runs[name], COLOURS, strict=False):
            line(panel, np.asarray(run, float), color=colour, alpha=0.8)
        panel.set_ylabel("ESS" if name == "ess" else literal(name.replace("_", " "), 20))
        if name in ("ess", "acceptance"):
            panel.set_ylim(bottom=0)
    panels[-1].set_xlabel("step")
    whole_ticks(panels[-1].xaxis)
    title(
        panels[0],
        heading + f" (the first {len(names)} of {len(runs)} traces)" * (len(names) < len(runs)),
    )
    return panels[0]
