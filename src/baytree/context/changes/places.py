"""The law of each change's place between its neighbours, with the sources' forecasts held fixed."""

import math

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_kernel
from baytree.context.changes.evidence import left_out_chances
from baytree.context.changes.labelling import Cuts, Labelling

LOG_BREADTH = 3.0
"""The most that a search credits a change with, for all the places where it could as well be."""

DOUBT = 7.0
"""An island that is this many nats from paying is taken not to."""

MOST_HINTS = 16

_NEGLIGIBLE = 12.0  # Nats below the best place.


def log_breadths(state: Labelling) -> Floats:
    """For each bound, the log of the weight of all its places over that of its own."""
    return np.minimum(_visit(state, state.cuts, 1.0, np.zeros(0)), LOG_BREADTH)


def doubtful_segments(state: Labelling) -> Ints:
    """The start and stop of some that might as well have the source of the segment before."""
    (bounds, labels), doubts = state.cuts, []
    for which in np.flatnonzero(~state.prior.opens_record[bounds[:-1]]).tolist():
        state.pulse(0.0)
        start, stop = bounds[which : which + 2].tolist()
        gain, n_fewer = state.trial(start, stop, int(labels[which]), int(labels[which - 1]))
        if (margin := abs(LOG_BREADTH * n_fewer - gain)) < 2 * DOUBT:
            doubts.append((margin, start, stop))
    return np.array([ends for _, *ends in sorted(doubts)[:MOST_HINTS]], np.int64).reshape(-1, 2)


def loosened(state: Labelling, dispersion: float, rng: np.random.Generator) -> Cuts:
    """The labelling, with each change redrawn on evidence that is divided by the dispersion."""
    cuts = state.cuts
    if dispersion > 1:
        _visit(state, cuts, dispersion, rng.random(len(cuts.bounds)))
    return cuts


def _visit(state: Labelling, cuts: Cuts, dispersion: float, uniforms: Floats) -> Floats:
    changes = np.flatnonzero(~state.prior.opens_record[cuts.bounds])
    sources, rows = np.unique(cuts.labels, return_inverse=True)
    logs = np.empty((len(sources), len(state.skeleton.node)), np.float32)
    for row in np.union1d(rows[changes - 1], rows[changes]).tolist():
        state.pulse(0.0)
        logs[row] = (
            np.log(left_out_chances(state.skeleton, state.sources, sources[row])) / dispersion
        )
    breadths, scratch = np.zeros(len(cuts.bounds)), np.empty(state.prior.size)
    _sum_places(
        state.skeleton.entry, logs, Cuts(cuts.bounds, rows), changes, uniforms, breadths, scratch
    )
    return breadths


@bare_kernel
def _sum_places(
    entry: Ints,
    logs: Floats,
    cuts: Cuts,
    changes: Ints,
    uniforms: Floats,
    breadths: Floats,
    weights: Floats,
) -> None:
    """Given `uniforms`, each change also moves to a place drawn from its law."""
    for which in changes:
        before, after = logs[cuts.labels[which - 1]], logs[cuts.labels[which]]
        low = high = cuts.bounds[which]
        weights[low] = best = 0.0
        while high + 1 < cuts.bounds[which + 1] and weights[high] > best - _NEGLIGIBLE:
            weights[high + 1] = weights[high] + before[entry[high]] - after[entry[high]]
            high, best = high + 1, max(best, weights[high + 1])
        while low - 1 > cuts.bounds[which - 1] and weights[low] > best - _NEGLIGIBLE:
            weights[low - 1] = weights[low] + after[entry[low - 1]] - before[entry[low - 1]]
            low, best = low - 1, max(best, weights[low - 1])
        total = 0.0
        for place in range(low, high + 1):
            total += math.exp(weights[place] - best)
            weights[place] = total
        breadths[which] = best + math.log(total)
        if len(uniforms):
            while low < high and weights[low] < uniforms[which] * total:
                low += 1
            cuts.bounds[which] = low
