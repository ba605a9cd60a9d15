"""Who drives whom: one pair by delay, or the matrix of all pairs."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from baytree.context import DirectedInformation, InfluenceMatrix
from baytree.viz.figures import canvas
from baytree.viz.figures.drawing import draw
from baytree.viz.palette import BLUE, FAINT, GREYS, INK
from baytree.viz.text.influence_summary import amount, headline, size, span, unit_of, verdict

_MOST_LABELLED = 10
_SHADES = LinearSegmentedColormap.from_list("influence", ["#cfe5f2", BLUE])


@draw.register
def pair(found: DirectedInformation, ax: Axes | None, *, level: float = 0.95) -> Axes:
    ax, step = canvas.axes(ax, 8, 4), 1000 * found.seconds if found.seconds else 1
    lags, (first, last) = np.arange(1, len(found.profile) + 1), found.delay
    is_marked = found.is_found & (first <= lags) & (lags <= last)
    ax.axhspan(-2, 2, color=FAINT, alpha=0.3, lw=0, label="the usual range of chance")
    ax.bar(lags * step, found.profile, 0.8 * step, color=np.where(is_marked, BLUE, GREYS[1]))
    ax.set_xlabel(f"delay ({'ms' if found.seconds else 'steps'})")
    ax.set_ylabel("correlation with what the target's\nown past misses (standard errors)")
    canvas.title(ax, f"{canvas.literal(verdict(found), 140)}\nIt is {size(found, level)}.")
    canvas.legend_below(ax)
    return ax


@draw.register
def matrix(found: InfluenceMatrix, ax: Axes | None) -> Axes:
    n, links = len(found.names), found.links
    side = min(2.8 + 0.65 * n, 12)
    ax, places = canvas.axes(ax, side + 2, side), range(n)
    values = np.where(found.mean > 0, found.mean, np.nan)
    strongest = links[0].mean if links else 1.0
    image = ax.imshow(values, _SHADES, vmin=0, vmax=strongest)
    for at in places:
        ax.fill_between([at - 0.5, at + 0.5], at - 0.5, at + 0.5, color=GREYS[3], alpha=0.5, lw=0)
    for link in links if n <= _MOST_LABELLED else []:
        ax.text(
            found.names.index(link.target),
            found.names.index(link.source),
            f"{amount(link.mean)}\n{span(link, *link.delay)}",
            color="white" if link.mean > 0.6 * strongest else INK,
            size=8,
            ha="center",
            va="center",
        )
    names, small = canvas.literals(found.names, 20), min(9, 400 / n)
    ax.set_xticks(places, names, size=small, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(places, names, size=small)
    ax.set(xlabel="to", ylabel="from", xlim=(-0.5, n - 0.5), ylim=(n - 0.5, -0.5))
    edges = np.arange(n + 1) - 0.5
    for lines in ax.hlines, ax.vlines:
        lines(edges, edges[0], edges[-1], FAINT, lw=0.6)
    if links:
        ax.figure.colorbar(image, ax=ax, shrink=0.7, label=unit_of(links[0]))
    given = "\nEach link is given all the other streams." * found.conditioned
    canvas.title(ax, headline(found) + given)
    return ax
