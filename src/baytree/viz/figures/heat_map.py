"""A table as a picture, with its missing cells marked."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgba_array
from matplotlib.patches import Patch

from baytree._core.arrays import Array, Bools, Floats, Ints
from baytree._core.text import counted
from baytree.viz.columns import FULL_COLOUR, Column, colour_categories, in_order, missing
from baytree.viz.figures import canvas
from baytree.viz.palette import NUMBER_COLOURS

if TYPE_CHECKING:
    from baytree.coalescent import Predictions
    from baytree.io import Table

MOST_COLUMNS = 64
_MOST_ROWS = 600
_MOST_MARKS = 2000
_SHADES = LinearSegmentedColormap.from_list("numbers", NUMBER_COLOURS).with_extremes(bad="white")
_DEVIATIONS = Normalize(-FULL_COLOUR, FULL_COLOUR)
_GAP = 0.4  # Between the annotations and the rest, in columns.


def draw(
    ax: Axes, table: "Table", columns: list[Column], order: Ints, filled: "Predictions | None"
) -> None:
    """Draw the rows in this order, from the top. Annotations stand apart, and are never filled."""
    key, columns = colour_categories(columns), in_order(columns)
    count = min(len(order), _MOST_ROWS)
    shown = (2 * np.arange(count) + 1) * len(order) // (2 * count)
    is_outside = np.array([column.is_annotation for column in columns])
    x = np.arange(len(columns)) - _GAP * is_outside
    cells = [_cells(column, filled)[order] for column in columns]
    image = np.stack([_colours(*each, shown) for each in zip(columns, cells, strict=True)], axis=1)
    for part in (is_outside, ~is_outside):
        if part.any():
            extent = (x[part][0] - 0.5, x[part][-1] + 0.5, len(order) - 0.5, -0.5)
            ax.imshow(image[:, part], aspect="auto", interpolation="nearest", extent=extent)

    gaps = missing(table)
    is_missing = gaps[:, [column.place for column in columns]][order]
    is_empty = np.column_stack([np.isnan(c) if c.dtype.kind == "f" else c < 0 for c in cells])
    sides = np.column_stack([column.sides for column in columns])[order]
    marks = _marks(ax, is_missing & ~is_empty & (sides == 0), x, shown, "o", "imputed")
    marks += _marks(ax, is_empty, x, shown, "X", "missing")
    marks += _marks(ax, sides < 0, x, shown, "v", "below a limit")
    marks += _marks(ax, sides > 0, x, shown, "^", "above a limit")

    ax.set_xticks(x, canvas.literals((column.name for column in columns), 28), rotation=90)
    ax.tick_params(length=0, labelsize=8 if len(columns) < 32 else 6)
    ax.set(xlim=(x[0] - 0.5, x[-1] + 0.5), ylim=(len(order) - 0.5, -0.5))
    canvas.bare(ax, keep="")
    parts = [("rows", count, len(order)), ("columns", len(columns), gaps.shape[1])]
    said = [", ".join(f"{n} of {total:,} {what}" for what, n, total in parts if n < total)]
    if hidden := int(gaps.sum() - is_missing.sum()):
        said.append(f"{counted(hidden, 'missing cell')} in the other columns")
    canvas.title(ax, "\n".join(said))
    if is_outside.any():
        place = ((x[is_outside].mean(), 1), (0, 2), ("data", "axes fraction"), "offset points")
        ax.annotate("not in\nthe fit", *place, size=7, ha="center", va="bottom")
        ax.set_title(ax.get_title("left"), loc="left", fontsize=10, pad=22)
    if any(column.categories is None for column in columns):
        scale = ax.inset_axes((1.05, 0.0, 0.25 / max(len(columns), 8) + 0.015, 0.2))
        bar = ax.figure.colorbar(ScalarMappable(_DEVIATIONS, _SHADES), scale)
        bar.set_label("standard deviations", size=8)
        bar.ax.tick_params(labelsize=8)
    _legend(ax, marks, key)


def _cells(column: Column, filled: "Predictions | None") -> Array:
    if filled is None or column.is_annotation:
        return column.values
    if column.categories is None:
        return filled.values[:, column.place]
    guesses = filled.codes[:, column.place - filled.values.shape[1]]
    return np.where(column.values < 0, guesses, column.values)


def _colours(column: Column, cells: Array, shown: Ints) -> Floats:
    if column.categories is not None:
        return np.asarray(to_rgba_array([*column.colours, "white"])[cells[shown]])
    centre, spread = column.centre_and_spread()
    return np.asarray(_SHADES(_DEVIATIONS(cells[shown] / spread - centre / spread)))


def _marks(ax: Axes, is_marked: Bools, x: Floats, shown: Ints, marker: str, name: str) -> list[Any]:
    """Mark all these cells, even in rows that are left out, unless there are very many."""
    if not (total := int(is_marked.sum())):
        return []
    rows = np.arange(len(is_marked)) if total <= _MOST_MARKS else shown
    at, column = np.nonzero(is_marked[rows])
    size, rim = (float(np.clip(400 / len(shown), 0.3, 9)), 0) if len(at) > 300 else (18, 0.5)
    style: Any = {"marker": marker, "linewidths": rim, "edgecolors": "white", "clip_on": False}
    ax.scatter(x[column], rows[at], size, "black", **style)
    return [(canvas.key_line(color="black", marker=marker, ls="", ms=4), f"{name} ({total:,})")]


def _legend(ax: Axes, marks: list[Any], key: list[tuple[str, list[tuple[str, str]]]]) -> None:
    entries, headings = list(marks), []
    for heading, values in key:
        headings.append(len(entries))
        entries.append((Patch(visible=False), canvas.literal(heading)))
        entries += [(Patch(color=colour), canvas.literal(value)) for value, colour in values]
    if entries:
        legend = ax.legend(
            *zip(*entries, strict=True),
            loc="upper left",
            bbox_to_anchor=(1.01, 1),
            fontsize=8,
            labelspacing=0.3,
            handlelength=1.2,
            borderaxespad=0,
        )
        for at in headings:
            legend.get_texts()[at].set_fontweight("bold")
