"""Figures of beliefs about discrete states."""

import numpy as np
from matplotlib.axes import Axes

from baytree import bp
from baytree._core.arrays import Floats
from baytree.viz.figures import canvas
from baytree.viz.figures.drawing import draw
from baytree.viz.palette import BLUE, COLOURS, ink_on

_MOST_VARIABLES = 40


def _marginals(laws: Floats, ax: Axes | None, along: str, heading: str) -> Axes:
    ax = canvas.axes(ax, 9, 3.2)
    _, means, stretch = canvas.binned(laws)
    extent = (-0.5, len(means) * stretch - 0.5, -0.5, laws.shape[1] - 0.5)
    image = ax.imshow(
        means.T, "Blues", aspect="auto", vmin=0, vmax=1, origin="lower", extent=extent
    )
    image.set_interpolation("nearest")
    label = "probability" + (f", mean of {stretch:,}" if stretch > 1 else "")
    ax.figure.colorbar(image, ax=ax, label=label, pad=0.02)
    ax.set(xlabel=along, ylabel="state", xlim=(-0.5, len(laws) - 0.5))
    canvas.whole_ticks(ax.xaxis)
    canvas.whole_ticks(ax.yaxis)
    canvas.title(ax, heading)
    return ax


@draw.register
def chain(result: bp.ChainPosterior, ax: Axes | None) -> Axes:
    return _marginals(result.smoothed, ax, "step", f"Log likelihood {result.log_likelihood:,.2f}")


@draw.register
def tree(result: bp.TreePosterior, ax: Axes | None) -> Axes:
    return _marginals(result.marginals, ax, "node", f"Log partition {result.log_partition:,.2f}")


@draw.register
def best_states(result: bp.BestStates, ax: Axes | None) -> Axes:
    ax = canvas.axes(ax, 9, 3)
    canvas.line(ax, result.states, color=BLUE, drawstyle="steps-mid")
    ax.set(xlabel="node or step", ylabel="most probable state")
    canvas.whole_ticks(ax.yaxis)
    return ax


@draw.register
def variables(result: bp.FactorPosterior, ax: Axes | None) -> Axes:
    names = list(result)[:_MOST_VARIABLES]
    ax = canvas.axes(ax, 7, 1.2 + 0.3 * len(names))
    for place, name in enumerate(names):
        states, shares = zip(*result[name].items(), strict=True)
        lefts = np.cumsum(shares) - shares
        colours = [COLOURS[at % len(COLOURS)] for at in range(len(states))]
        ax.barh(place, shares, 0.8, lefts, color=colours, edgecolor="white")
        for state, share, left, colour in zip(states, shares, lefts, colours, strict=True):
            text = f"{canvas.literal(state, 16)} {share:.0%}"
            if share > 0.014 * len(text):
                middle = left + share / 2
                ax.text(middle, place, text, c=ink_on(colour), size=8, ha="center", va="center")
    labels = [canvas.literal(name) + " (given)" * (name in result.evidence) for name in names]
    ax.set_yticks(range(len(names)), labels)
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5), xlabel="probability")
    if len(names) < len(result.states):
        canvas.title(ax, f"The first {len(names)} of {len(result.states):,} variables")
    return ax
