"""An entropy rate's draws, between its bounds."""

from matplotlib.axes import Axes

from baytree.context import EntropySummary
from baytree.viz.figures import canvas
from baytree.viz.figures.drawing import draw
from baytree.viz.palette import BLUE, GREEN, INK, RED


@draw.register
def entropy(result: EntropySummary, ax: Axes | None, *, level: float = 0.95) -> Axes:
    ax = canvas.axes(ax, 7, 4)
    low, high = result.interval(level)
    ax.axvspan(low, high, color=BLUE, alpha=0.12, lw=0, label=f"{100 * level:g}% interval")
    ax.hist(result.draws, 40, color=BLUE, alpha=0.7)
    ax.axvline(result.mean, color=INK, label=f"estimate {result.mean:.4g}")
    ax.axvline(result.plug_in, color=GREEN, linestyle=":", label=f"plug-in {result.plug_in:.4g}")
    ax.axvline(result.ctw, color=RED, linestyle="--", label=f"CTW {result.ctw:.4g}")
    unit = result.unit + " a symbol" * (result.unit != "bits a second")
    ax.set(xlabel=f"entropy rate ({unit})", ylabel="draws")
    canvas.legend_below(ax)
    return ax
