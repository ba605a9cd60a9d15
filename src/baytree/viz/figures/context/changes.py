"""Change points along a sequence."""

import numpy as np
from matplotlib.axes import Axes

from baytree.context import ChangePoints
from baytree.viz.figures import canvas
from baytree.viz.figures.drawing import draw
from baytree.viz.palette import BLUE, GREYS, ORANGE, RED
from baytree.viz.text.phrases import percent


@draw.register
def changes(result: ChangePoints, ax: Axes | None, *, level: float = 0.95) -> Axes:
    ax, below = canvas.stacked(canvas.axes(ax, 9, 4.8), [3, 2])
    middles, means, stretch = canvas.binned(
        result.surprise(), min(canvas.STRETCHES, 1 + result.length // 20)
    )
    ax.plot(middles, means, color=GREYS[1], linewidth=1)
    ax.set(ylabel=f"surprise (nats),\nmean of {stretch:,}", xlim=(0, result.length))
    starts = np.arange(0, result.length, width := -(-result.length // (2 * canvas.STRETCHES)))
    expected = np.add.reduceat(result.probability, starts)
    below.stairs(expected, [*starts, result.length], color=BLUE, fill=True)
    below.set(xlabel="position", ylabel=f"chance of a change,\nper {width:,}", ylim=(0, None))
    for position, (low, high) in zip(result.positions, result.intervals(level), strict=True):
        ax.axvspan(low, high, color=ORANGE, alpha=0.25, linewidth=0)
        ax.axvline(position, color=RED, linewidth=1)
    sure = percent(result.count_probabilities[result.n_changes])
    shading = f"; {100 * level:g}% intervals are shaded" if result.n_changes else ""
    doubt = "" if result.converged else "; the chains have not converged"
    canvas.title(ax, f"Changes: {result.n_changes} (probability {sure}){shading}{doubt}")
    return ax
