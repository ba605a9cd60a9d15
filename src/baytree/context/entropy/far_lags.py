"""Rules that skip the recent past, such as a copy of the symbol 50 steps back.

A tree reaches a lag only by splitting on all the nearer ones. So the lag that goes best with its
errors is tried by itself, and splits those leaves in which it adds evidence; and so on, until none
does.
"""

import math

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.context.correlations import z_scores
from baytree.context.model import Settings
from baytree.context.trees.strata import Strata
from baytree.context.tuning import DECISIVE_GAIN
from baytree.data.symbols import GAP

_MOST_LAGS = 8
_MOST_STEPS = 1 << 16  # In which to look for a lag.
_MOST_BITS = 3
_CLEAR = 6.0  # Standard errors.


def split_by_far_lags(text: Ints, strata: Strata, settings: Settings, farthest: int) -> Strata:
    for _ in range(_MOST_LAGS):
        steps = strata.position
        leaf = np.repeat(np.arange(len(strata.length)), np.diff(strata.bounds))
        if not (lag := _clearest_lag(text[:_MOST_STEPS], steps, leaf, farthest)):
            break
        gaps = np.cumsum(text == GAP, dtype=np.int32)
        then = np.maximum(steps - lag, 0)
        answer = np.where((steps >= lag) & (gaps[then] == gaps[steps]), text[then], GAP) - GAP
        n_answers = settings.n_symbols + 1
        gain = _log_pe(leaf * n_answers + answer, strata.symbol, n_answers, settings)
        gain -= _log_pe(leaf, strata.symbol, 1, settings)
        if (np.logaddexp(0, gain) - math.log(2)).sum() < DECISIVE_GAIN:
            break
        strata = _regrouped(strata, leaf, leaf * n_answers + answer * (gain > 0)[leaf])
    return strata


def _clearest_lag(text: Ints, steps: Ints, leaf: Ints, farthest: int) -> int:
    """At which some bit of the symbol goes with the leaves' errors in some bit; or 0."""
    steps, leaf = steps[steps < len(text)], leaf[steps < len(text)]
    longest = np.diff(np.flatnonzero(np.r_[True, text == GAP, True])).max() - 2
    if (n_lags := int(min(farthest, longest, len(steps) // 10))) < 1:
        return 0
    rank = np.argsort(np.argsort(-np.bincount(text[steps]), kind="stable"))[text[steps]]
    n_bits = min(int(rank.max()).bit_length(), _MOST_BITS)
    errors, signals = np.zeros((2, max(n_bits, 1), len(text)), np.float32)
    for at in range(n_bits):
        bit = rank >> at & 1
        errors[at, steps] = bit - (np.bincount(leaf, bit) / np.bincount(leaf).clip(1))[leaf]
        signals[at, steps] = bit - bit.mean()
    z = z_scores(errors, signals, n_lags).max(axis=0)
    return int(z.argmax()) + 1 if z.max() > _CLEAR else 0


def _log_pe(part: Ints, symbol: Ints, parts_a_leaf: int, settings: Settings) -> Floats:
    """For each leaf, the log evidence of its parts, as in `dirichlet`."""
    m, a = settings.n_symbols, settings.concentration
    cells, counts = np.unique(part * m + symbol, return_counts=True)
    parts, firsts = np.unique(cells // m, return_index=True)
    sizes = np.add.reduceat(counts, firsts)
    rising = np.log(np.arange(sizes.max()) + np.array([[a], [m * a]])).cumsum(axis=1)
    by_part = np.add.reduceat(rising[0, counts - 1], firsts) - rising[1, sizes - 1]
    return np.asarray(np.bincount(parts // parts_a_leaf, by_part), float)


def _regrouped(strata: Strata, leaf: Ints, part: Ints) -> Strata:
    """With these parts of the leaves as the new leaves, each still in order of context."""
    order = np.argsort(part, kind="stable")
    starts = np.flatnonzero(np.diff(part[order], prepend=-1))
    shared = np.roll(np.minimum.reduceat(np.append(strata.shared, np.int32(0)), order + 1), 1)
    shared[starts] = -1
    bounds, length = np.append(starts, len(order)), strata.length[leaf[starts]]
    return Strata(strata.position[order], strata.symbol[order], shared, bounds, length)
