"""A table as a picture, with its filled cells marked."""

from typing import TYPE_CHECKING

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from baytree._core.arrays import Floats, Ints
from baytree.viz.figures import canvas
from baytree.viz.palette import CATEGORY_COLOURS

if TYPE_CHECKING:
    from baytree.coalescent import Predictions
    from baytree.io import Table

MOST_COLUMNS = 64
_MOST_ROWS = 600
_MOST_LEGEND = 14
_DEVIATIONS = Normalize(-2.5, 2.5)
_UNKNOWN = (0.6, 0.6, 0.6, 1.0)


def rows_shown(order: Ints) -> Ints:
    """All the rows, or evenly spaced ones where there are more than a page can show."""
    count = min(len(order), _MOST_ROWS)
    return order[(2 * np.arange(count) + 1) * len(order) // (2 * count)]


def draw(ax: Axes, table: "Table", order: Ints, filled: "Predictions | None") -> None:
    """Draw the rows in this order, from the top, in the best observed columns."""
    rows, n_numeric = rows_shown(order), table.numeric.shape[1]
    is_missing = np.hstack([np.isnan(table.numeric[rows]), table.codes[rows] < 0])
    columns = np.sort(np.argsort(is_missing.sum(axis=0), kind="stable")[:MOST_COLUMNS])
    numeric, categorical = columns[columns < n_numeric], columns[columns >= n_numeric] - n_numeric
    values, codes = (
        (table.numeric, table.codes) if filled is None else (filled.values, filled.codes)
    )
    codes = np.where(table.codes[rows] < 0, codes[rows], table.codes[rows])[:, categorical]
    scores = _standardised(values[rows][:, numeric])
    shades = matplotlib.colormaps["RdBu_r"].with_extremes(bad=_UNKNOWN)
    palette = to_rgba_array(CATEGORY_COLOURS)
    tints = np.where(codes[..., None] < 0, _UNKNOWN, palette[codes % len(palette)])
    ax.imshow(
        np.hstack([shades(_DEVIATIONS(scores)), tints]),
        aspect="auto",
        interpolation="nearest",
        extent=(-0.5, len(columns) - 0.5, len(order) - 0.5, -0.5),
    )
    is_unknown = np.hstack([np.isnan(scores), codes < 0])
    at, column = np.nonzero(is_missing[:, columns] & ~is_unknown)
    size, rim = (float(np.clip(400 / len(rows), 0.3, 9)), 0) if len(at) > 300 else (14, 0.5)
    places = (at + 0.5) * len(order) / len(rows) - 0.5
    ax.scatter(column, places, size, "black", linewidths=rim, edgecolors="white", clip_on=False)

    names = table.numeric_names + table.categorical_names
    labels = [canvas.literal(names[column], 22) for column in columns]
    ax.set_xticks(range(len(columns)), labels, rotation=90, size=8 if len(columns) < 32 else 6)
    ax.tick_params(length=0)
    canvas.bare(ax, keep="")
    parts = [("rows", len(rows), len(order)), ("columns", len(columns), len(names))]
    canvas.title(ax, ", ".join(f"{n} of {total:,} {what}" for what, n, total in parts if n < total))
    if len(numeric):
        scale = ax.inset_axes((1.03, 0.0, 0.25 / max(len(columns), 8) + 0.015, 0.25))
        ax.figure.colorbar(ScalarMappable(_DEVIATIONS, shades), scale, label="standard deviations")
    _legend(ax, table, categorical, has_filled=len(at) > 0, has_unknown=bool(is_unknown.any()))


def _standardised(values: Floats) -> Floats:
    masked = np.ma.masked_invalid(values)
    masked = masked / np.ma.abs(masked).max(axis=0).filled(1).clip(1e-300)
    spread = masked.std(axis=0).filled(0)
    scores = (masked - masked.mean(axis=0)) / np.where(spread > 1e-12, spread, 1)
    return np.asarray(scores.filled(np.nan))


def _legend(ax: Axes, table: "Table", columns: Ints, has_filled: bool, has_unknown: bool) -> None:
    entries: list[tuple[Patch | Line2D, str]] = []
    if has_filled:
        entries.append((Line2D([], [], color="black", marker=".", linestyle=""), "imputed"))
    if has_unknown:
        entries.append((Patch(color=_UNKNOWN), "missing"))
    if sum(len(table.categories[column]) for column in columns) <= _MOST_LEGEND:
        for column in columns:
            name = canvas.literal(table.categorical_names[column], 14)
            entries += [
                (Patch(color=CATEGORY_COLOURS[code % len(CATEGORY_COLOURS)]), f"{name}: {value}")
                for code, value in enumerate(
                    canvas.literal(v, 14) for v in table.categories[column]
                )
            ]
    else:
        entries.append((Patch(color=CATEGORY_COLOURS[1]), "a colour for\neach category"))
    if entries:
        ax.legend(*zip(*entries, strict=True), loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
