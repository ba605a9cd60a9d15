"""Change points along a sequence."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from baytree.context import ChangePoints
from baytree.viz.figures import canvas
from baytree.viz.figures.drawing import draw
from baytree.viz.palette import BLUE, GREYS, ORANGE, RED
from baytree.viz.text.phrases import percent

_MOST_MARKED = 60


@draw.register
def changes(result: ChangePoints, ax: Axes | None, *, level: float = 0.95) -> Axes:
    ax, middle, below = canvas.stacked(canvas.axes(ax, 9, 5.6), [3, 2, 2])
    centres, means, stretch = canvas.binned(
        result.surprise(), min(canvas.STRETCHES, 1 + result.length // 20)
    )
    ax.plot(centres, means, color=GREYS[1], linewidth=1)
    ax.set(ylabel=f"surprise (nats),\nmean of {stretch:,}", xlim=(0, result.length))
    intervals = result.intervals(level)
    if is_marked := 0 < result.n_changes <= _MOST_MARKED:
        for position, (low, high) in zip(result.positions, intervals, strict=True):
            ax.axvspan(low, high, color=ORANGE, alpha=0.25, linewidth=0)
            ax.axvline(position, color=RED, linewidth=1)

    # Projecting ends keep the shortest island visible.
    ends = result.bounds[:-1], result.bounds[1:]
    middle.hlines(result.sources, *ends, color=BLUE, linewidth=3, capstyle="projecting")
    middle.set(ylabel="source", ylim=(-0.7, result.sources.max() + 0.7))
    middle.yaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))

    starts = np.arange(0, result.length, width := -(-result.length // (2 * canvas.STRETCHES)))
    expected = np.add.reduceat(result.probability, starts)
    below.stairs(expected, [*starts, result.length], color=BLUE, fill=True)
    below.set(xlabel="position", ylabel=f"expected changes,\nper {width:,}", ylim=(0, None))
    if len(joins := result.record_bounds[1:-1]):
        below.set_xlabel(f"position, with {len(joins) + 1:,} records end to end")
        for join in joins if len(joins) <= _MOST_MARKED else ():
            middle.axvline(join, color=GREYS[1], linewidth=1, linestyle=":")

    count = f"probability {percent(result.count_probabilities[result.n_changes])}"
    if not result.is_count_clear:
        count = "of {:,} to {:,} in all".format(*result.count_interval(level))
    shading = f"; {100 * level:g}% intervals are shaded" if is_marked else ""
    doubt = "" if result.converged else "; the chains have not converged"
    canvas.title(ax, f"Changes: {result.n_changes:,} ({count}){shading}{doubt}")
    return ax
