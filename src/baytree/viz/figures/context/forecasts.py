"""Forecasts of a series."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from baytree.context import Autoregression, Forecast, RegressionTree
from baytree.viz.figures import canvas
from baytree.viz.figures.drawing import draw
from baytree.viz.palette import BLUE, COLOURS, FAINT, GREYS
from baytree.viz.text.phrases import chance, context_name, listed, number


@draw.register
def forecast(result: Forecast, ax: Axes | None) -> Axes:
    ax = canvas.axes(ax, 9, 4)
    past = result.history[-max(100, len(result)) :]
    known = np.concatenate([past, result.observed])
    canvas.line(ax, known, result.start - len(past), color=GREYS[1], label="observed")
    interval = f"{100 * result.level:g}% interval"
    if len(result) == 1:
        ax.vlines(result.start, result.lower, result.upper, BLUE, lw=5, alpha=0.25, label=interval)
    else:
        canvas.band(ax, result.lower, result.upper, result.start, color=BLUE, label=interval)
    canvas.line(ax, result.mean, result.start, color=BLUE, label="forecast")
    ax.set(xlabel="position", ylabel="value")
    if (calendar := result.calendar) is not None:
        # Ticks fall on positions, so that trading days show no weekends and any year can be shown.
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        ax.xaxis.set_major_formatter(lambda at, _: calendar.labels(round(at), round(at) + 1)[0])
        ax.set_xlabel("date")
    canvas.legend_below(ax)
    return ax


@draw.register
def autoregression(
    result: Autoregression, ax: Axes | None, *, steps: int = 20, level: float = 0.9
) -> Axes:
    return forecast(result.predict(steps, level=level), ax)


@draw.register
def regression_tree(result: RegressionTree, ax: Axes | None) -> Axes:
    """Each leaf's coefficients, for the commonest leaves."""
    shown = np.sort(np.argsort(-result.n_observations, kind="stable")[:30])
    n_lags = result.coefficients.shape[1]
    order = min(n_lags, len(COLOURS))
    ax = canvas.axes(ax, 7.5, 2.2 + 0.3 * len(shown))
    for lag in range(order):
        places = np.arange(len(shown)) + 0.5 * ((lag + 0.5) / order - 0.5)
        ax.scatter(result.coefficients[shown, lag], places, c=COLOURS[lag], label=f"lag {lag + 1}")
    names = [
        f"{context_name(result.leaves[at], range(len(result.thresholds) + 1))}\n"
        f"seen {result.n_observations[at]:,} times, noise {number(result.noise[at])}"
        for at in shown
    ]
    ax.set_yticks(range(len(shown)), names, fontsize=7)
    ax.axvline(0, color=FAINT, linewidth=0.8, zorder=0)
    ax.set(ylim=(len(shown) - 0.5, -0.5), ylabel="after the bins")
    ax.set_xlabel("coefficient" + f", at the first {order} of {n_lags} lags" * (order < n_lags))
    some = f"{len(shown)} of " if len(shown) < result.n_leaves else ""
    leaves = f"{some}{result.n_leaves:,} leaves" if result.n_leaves > 1 else "One leaf"
    heading = f"{leaves}, posterior {chance(result.log_posterior)}"
    edges = listed(map(number, result.thresholds), 4)
    canvas.title(ax, heading + (f"; bins from 0 up are cut at {edges}" if edges else ""))
    if order:
        canvas.legend_below(ax, ncols=4)
    return ax
