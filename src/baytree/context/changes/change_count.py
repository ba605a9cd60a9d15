"""Bring a labelling to the best number of changes that the prior allows."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from baytree._core.progress import Report
from baytree.context.changes.evidence import Skeleton
from baytree.context.changes.labelling import Cuts, Labelling
from baytree.context.changes.places import log_breadths
from baytree.context.changes.segments import SegmentPrior, paint, segment_at


class _Removal(NamedTuple):
    """The shorter segment beside a change takes the source of the longer."""

    loss: float  # Of the log posterior, for each change that goes.
    change: int
    start: int
    stop: int
    old: int
    new: int


def pruned(skeleton: Skeleton, prior: SegmentPrior, cuts: Cuts, pulse: Report) -> Cuts:
    """Remove changes, the cheapest first, and return the best labelling on the way.

    Going on past the first loss crosses the valley between many segments and one rich tree.
    """
    if not prior.recur:
        cuts = cuts._replace(labels=np.arange(len(cuts.labels)))
    cuts = cuts.largest_first()
    state = Labelling(skeleton, prior, cuts, pulse)
    breadth = float(log_breadths(state).sum()) / max(state.n_changes, 1)
    segments, done = state.segments, list[_Removal]()

    def is_change(place: int) -> bool:
        return (
            segments.bounds[segment_at(segments, place)] == place and not prior.opens_record[place]
        )

    queue = sorted(_removal(state, place) for place in cuts.bounds.tolist() if is_change(place))
    score, best = 0.0, (0.0 if state.n_changes <= prior.most else -math.inf, 0)
    while queue and (count := state.n_changes) > prior.fewest:
        pulse(0.0)
        if not is_change(change := heapq.heappop(queue).change):
            continue
        removal = _removal(state, change)
        if queue and removal.loss > queue[0].loss + 1e-6:  # It has grown since it was queued.
            heapq.heappush(queue, removal)
            continue
        state.gain(removal.old, -1, commit=True)
        state.gain(removal.new, 1, commit=True)
        paint(prior, segments, removal.start, removal.stop, removal.new)
        done.append(removal)
        score -= (removal.loss + breadth) * (count - state.n_changes)
        if state.n_changes <= prior.most:
            best = max(best, (score, len(done)))
        which = segment_at(segments, change)
        for place in filter(is_change, segments.bounds[which : which + 2].tolist()):
            heapq.heappush(queue, _removal(state, place))
    labels = cuts.spread()
    for removal in done[: best[1]]:
        labels[removal.start : removal.stop] = removal.new
    return _padded(Cuts.of(labels, prior), prior)


def _removal(state: Labelling, change: int) -> _Removal:
    segments = state.segments
    which = segment_at(segments, change)
    start, _, stop = segments.bounds[which - 1 : which + 2].tolist()
    old, new = segments.labels[which - 1 : which + 1].tolist()
    if change - start < stop - change:
        stop = change
    else:
        start, old, new = change, new, old
    gain, n_fewer = state.trial(start, stop, old, new)
    return _Removal(-gain / n_fewer, change, start, stop, old, new)


def _padded(cuts: Cuts, prior: SegmentPrior) -> Cuts:
    """Add any changes that are owed, where they do least harm: the chains will move them."""
    owed = prior.fewest + prior.n_records - len(cuts.labels)
    if owed <= 0:
        return cuts
    labels = cuts.spread()
    free = np.setdiff1d(np.arange(prior.size), cuts.bounds, assume_unique=True)[:owed]
    labels[free - 1] = cuts.labels.max() + 1 + np.arange(owed)
    return Cuts.of(labels, prior)
