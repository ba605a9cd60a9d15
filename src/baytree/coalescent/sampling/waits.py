"""The posterior of the wait until a forest's next merge, for SMC-PostPost.

Its density is exp(-merge_rate * wait) times the sum of Z over all pairs, which has no closed form.
The log density is therefore joined by straight lines between knots, and knots are added where it
bends. Weights use the density that was really drawn from, so they are exact however coarse it is.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_inline, bare_kernel
from baytree.coalescent.sampling.comparisons import Comparisons, log_total

_MOST_KNOTS = 96
_TAIL = 4.0  # Knots go on until the log density has fallen this far.
_DEEPEST = 30.0  # The outline falls no further than this, which bounds the weights.
_TOLERANCE = 0.05


class Outline(NamedTuple):
    """Piece i runs from knot i to the next, and the last one is an exponential tail."""

    n_knots: Ints  # (1,)
    waits: Floats
    logs: Floats
    levels: Floats  # The logs, less their peak and no deeper than `_DEEPEST`
    slopes: Floats
    masses: Floats


def empty_outline() -> Outline:
    """Room for one thread's outline."""
    return Outline._make((np.zeros(1, np.int64), *np.empty((5, _MOST_KNOTS))))


@bare_kernel
def fit_outline(outline: Outline, table: Comparisons, n_lineages: int, height: float) -> None:
    """Outline the wait of the forest in `table`, whose last merge was at `height`."""
    merge_rate = n_lineages * (n_lineages - 1) / 2
    waits, logs = outline.waits, outline.logs
    outline.n_knots[0], wait = 0, 1e-12 / merge_rate
    while wait and outline.n_knots[0] < _MOST_KNOTS:
        place = outline.n_knots[0]
        while place and waits[place - 1] > wait:
            waits[place], logs[place] = waits[place - 1], logs[place - 1]
            place -= 1
        waits[place] = wait
        logs[place] = log_total(table, n_lineages, height + wait) - merge_rate * wait
        outline.n_knots[0] += 1
        _join_knots(outline, merge_rate)
        wait = _next_knot(outline, merge_rate)


@bare_inline
def _join_knots(outline: Outline, merge_rate: float) -> None:
    _, waits, logs, levels, slopes, masses = outline
    last, peak = outline.n_knots[0] - 1, -1e300
    for knot in range(last + 1):
        peak = max(peak, logs[knot])
    for knot in range(last + 1):
        levels[knot] = max(logs[knot] - peak, -_DEEPEST)
    for piece in range(last):
        span, rise = waits[piece + 1] - waits[piece], levels[piece + 1] - levels[piece]
        slopes[piece] = rise / span
        masses[piece] = span * math.exp(levels[piece]) * (math.expm1(rise) / rise if rise else 1.0)
    # Z is bounded, so a tail at least as heavy as the prior's keeps the weights bounded.
    slopes[last] = min(max(slopes[last - 1] if last else 0.0, -merge_rate), -0.1 * merge_rate)
    masses[last] = math.exp(levels[last]) / -slopes[last]


@bare_inline
def _next_knot(outline: Outline, merge_rate: float) -> float:
    """Where another knot is most needed, or 0 if none is."""
    _, waits, logs, levels, slopes, masses = outline
    last = outline.n_knots[0] - 1
    if last < 2 or levels[last] > -_TAIL or logs[last] > logs[last - 1]:
        return max(3.0 * float(waits[last]), 2.0 / merge_rate)
    if max(levels[0], levels[1]) == 0.0 and levels[2] == -_DEEPEST and waits[1] > 8 * waits[0]:
        return float(waits[1] / 4)  # The mass is at far shorter waits than the prior's.
    worst = wait = 0.0
    for piece in range(last + 1):
        worst += _TOLERANCE * masses[piece]
    for piece in range(last):
        bend = abs(slopes[piece] - slopes[piece - 1]) if piece else 0.0
        if piece + 1 < last:
            bend = max(bend, abs(slopes[piece + 1] - slopes[piece]))
        span = waits[piece + 1] - waits[piece]
        error = min(bend * span / 6, 10.0)
        misplaced = span * math.exp(max(levels[piece], levels[piece + 1])) * math.expm1(error) / 2
        if misplaced > worst:
            worst, wait = misplaced, waits[piece] + span / (2 if piece else 4)
    return wait


@bare_inline
def draw_wait(outline: Outline, choice: float, uniform: float) -> tuple[float, float]:
    """A wait from two uniform numbers, and the log of the density that it was drawn with."""
    _, waits, _, levels, slopes, masses = outline
    last, total = outline.n_knots[0] - 1, 0.0
    for piece in range(last + 1):
        total += masses[piece]
    piece, left = 0, choice * total
    while piece < last and left >= masses[piece]:
        piece, left = piece + 1, left - masses[piece]
    flat = uniform * masses[piece] * math.exp(-levels[piece])
    rise = math.log1p(flat * slopes[piece])
    offset = rise / slopes[piece] if slopes[piece] else flat
    return waits[piece] + offset, levels[piece] + rise - math.log(total)
