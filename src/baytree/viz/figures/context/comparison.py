"""The contexts after which two groups differ or, if there are none, the test itself."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from baytree.context import Comparison
from baytree.viz.figures import canvas
from baytree.viz.figures.drawing import draw
from baytree.viz.palette import BLUE, FAINT, INK, ORANGE
from baytree.viz.text.comparison_summary import heading, past_name, share_of, verdict
from baytree.viz.text.phrases import symbol_name

_MOST_CONTEXTS = 15


@draw.register
def comparison(found: Comparison, ax: Axes | None) -> Axes:
    return _differences(found, ax) if found.differences else _shuffles(found, ax)


def _differences(found: Comparison, ax: Axes | None) -> Axes:
    shown = found.differences[:_MOST_CONTEXTS]
    ax, rows = canvas.axes(ax, 9, 1.9 + 0.42 * len(shown)), np.arange(len(shown))
    bars = []
    for group, colour in enumerate((BLUE, ORANGE)):
        shares = [each.shares[group] for each in shown]
        bars.append(ax.barh(rows + 0.38 * group - 0.19, shares, 0.36, color=colour))
        ax.bar_label(bars[-1], [share_of(each, group) for each in shown], padding=3, size=8)
    names = [
        f"{past_name(each, found.alphabet)} → {symbol_name(each.symbol, found.alphabet)}"
        for each in shown
    ]
    ax.set_yticks(rows, canvas.literals(names, 80), size=9)
    ax.set(xlabel="how often that symbol comes next", ylabel="after → next")
    ax.set(xlim=(0, 1.2 * max(max(each.shares) for each in shown)), ylim=(len(shown) - 0.5, -0.5))
    ax.set_xticks([tick for tick in ax.get_xticks() if tick <= min(ax.get_xlim()[1], 1.001)])
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    total = len(found.differences)
    part = f" (the first {len(shown)} of {total:,})" if len(shown) < total else ""
    canvas.title(ax, f"{verdict(found)}\n{heading(found)}{part}")
    canvas.legend_below(ax, bars, canvas.literals(found.names))
    return ax


def _shuffles(found: Comparison, ax: Axes | None) -> Axes:
    ax = canvas.axes(ax, 7, 4)
    ax.hist(found.shuffled.round(6), 40, color=FAINT, label="groups shuffled")
    ax.axvline(found.statistic, color=INK, label="groups as given")
    ax.set(xlabel="size of the difference", ylabel="shuffles")
    canvas.title(ax, verdict(found))
    canvas.legend_below(ax)
    return ax
