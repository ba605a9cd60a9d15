"""Figures of predictions and scores."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from baytree._core.arrays import Floats
from baytree._core.errors import InputError, one_of
from baytree._core.text import counted
from baytree.context import BackoffPosterior, Scores
from baytree.context.prediction.predictor import FrozenModel
from baytree.viz.figures import canvas
from baytree.viz.figures.drawing import draw
from baytree.viz.palette import BLUE, INK


def surprise(values: Floats, ax: Axes | None) -> Axes:
    ax = canvas.axes(ax, 9, 3.8)
    canvas.line(
        ax, values, color=BLUE, alpha=0.3 if len(values) > canvas.STRETCHES else 1, label="each"
    )
    if len(values) > canvas.STRETCHES:
        middles, means, stretch = canvas.binned(values, min(canvas.STRETCHES, len(values) // 20))
        ax.plot(middles, means, color=INK, label=f"mean of {stretch:,} symbols")
        canvas.legend_below(ax)
    ax.set(xlabel="position", ylabel="surprise (nats)", ylim=(0, None))
    return ax


def surprise_of(model: Any, continuation: Any, values: Floats | None, ax: Axes | None) -> Axes:
    if continuation is None and values is None:
        raise InputError("the 'surprise' figure needs continuation=, the symbols to forecast")
    return surprise(model.surprise(continuation) if values is None else values, ax)


@draw.register
def backoff(
    result: BackoffPosterior,
    ax: Axes | None,
    *,
    kind: str = "depth",
    continuation: Any = None,
    surprise: Floats | None = None,
) -> Axes:
    if one_of("kind", kind, ("depth", "surprise")) == "surprise":
        return surprise_of(result, continuation, surprise, ax)
    ax, evidence = canvas.axes(ax, 6.5, 3.8), result.evidence_by_depth()
    bits = -np.array(list(evidence.values())) / result.n_observations / np.log(2)
    ax.plot(list(evidence), bits, color=BLUE, marker="o", ms=4)
    ax.set(xlabel="depth", ylabel="bits a symbol")
    canvas.whole_ticks(ax.xaxis)
    canvas.title(ax, "The cost of a symbol, given more and more of its past")
    return ax


@draw.register
def scores(result: Scores, ax: Axes | None) -> Axes:
    ax, means = canvas.axes(ax, 7, 3.8), result.mean_surprise[result.n_scored > 0]
    ax.hist(means, 50, color=BLUE, log=len(means) > 200)  # The odd ones are few.
    ax.set(xlabel="mean surprise (nats a symbol)", ylabel="sequences")
    canvas.title(ax, f"{counted(len(result), 'sequence')}; the oddest are on the right")
    return ax


@draw.register
def predictor(result: FrozenModel, ax: Axes | None) -> Axes:
    ax, sizes = canvas.axes(ax, 7, 3.8), np.bincount(result._depths)
    ax.stairs(sizes, np.arange(len(sizes) + 1) - 0.5, color=BLUE, fill=True)
    ax.set(xlabel="length of the context", ylabel="contexts kept")
    canvas.whole_ticks(ax.xaxis)
    canvas.title(ax, f"A predictor of {counted(result.n_contexts, 'context')}")
    return ax
