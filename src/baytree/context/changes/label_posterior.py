"""Redraw every label at once, given a draw of each source's tree, laws and popularity.

The labels are then a hidden Markov chain. The product of the segments' lengths counts the ways to
mark one observation in each, so a source has two states: before its segment's mark, and after it.
A change leads to any other source, which makes a step O(sources) where `bp` would take their
square. The work goes block by block, each given the labels on either side of it.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import uint32
from baytree._core.jit import bare_inline, bare_kernel, vector_kernel
from baytree.context.changes.segments import SegmentPrior, log_count_prior

BLOCK = 16_384

UNMARKED, MARKED = range(2)
START, STOP, JOINS_BEFORE, RUN_AFTER = range(4)
"""A block's ends; whether it joins the last; the length of the segment that joins it after."""

CHANGES, RUN_BEFORE = range(2)


class LabelChain(NamedTuple):
    """Sources are numbered here by their column."""

    entry: Ints  # Of each observation.
    chances: Floats  # By entry and source.
    openings: Floats  # The weight of a new segment of each source.
    log_slope: float  # What those weights assume that one more change does to the prior.
    least_uses: int  # A block's new labels are refused if a source would have fewer segments.
    labels: Ints  # Of each observation.
    uses: Ints
    state: Ints  # The number of changes, and the length so far of the segment before the block.


@bare_kernel
def redraw(
    chain: LabelChain,
    prior: SegmentPrior,
    blocks: Ints,
    weights: Floats,
    totals: Floats,
    path: Ints,
    uses: Ints,
    rng: np.random.Generator,
) -> None:
    """`weights`, `totals`, `path` and `uses` are scratch."""
    labels = chain.labels
    for which in range(len(blocks)):
        start, stop, run_after = blocks[which, START], blocks[which, STOP], blocks[which, RUN_AFTER]
        before = labels[start - 1] if blocks[which, JOINS_BEFORE] else -1
        after = labels[stop] if run_after else -1
        _filter(chain, start, stop, before, weights, totals)
        _draw_back(chain, stop - start, after, run_after, weights, totals, path, rng)

        for source in range(len(uses)):
            uses[source] = chain.uses[source]
        more = _count(path[: stop - start], before, after, uses, 1)
        more -= _count(labels[start:stop], before, after, uses, -1)
        count, is_kept = chain.state[CHANGES], True
        for source in range(len(uses)):
            is_kept &= uses[source] >= chain.least_uses
        if more:  # The prior is not quite geometric in the number of changes.
            odds = log_count_prior(prior, count + more) - log_count_prior(prior, count)
            is_kept &= prior.fewest <= count + more <= prior.most
            is_kept &= math.log(rng.random()) < odds - more * chain.log_slope
        if is_kept:
            chain.state[CHANGES] += more
            for source in range(len(uses)):
                chain.uses[source] = uses[source]
            for step in range(stop - start):
                labels[start + step] = path[step]
        first = stop - 1
        while first > start and labels[first - 1] == labels[first]:
            first -= 1
        goes_on = first == start and labels[start] == before
        chain.state[RUN_BEFORE] = stop - first + chain.state[RUN_BEFORE] * goes_on


@vector_kernel
def _filter(
    chain: LabelChain, start: int, stop: int, before: int, weights: Floats, totals: Floats
) -> None:
    """Row t + 1 of `weights` is for observation t, and `totals` sums each row's marked states."""
    entry, chances, openings = chain.entry, chain.chances, chain.openings
    weights[0], totals[0] = 0.0, 1.0
    if before >= 0:
        weights[0, UNMARKED, before] = 1.0
        weights[0, MARKED, before] = totals[0] = chain.state[RUN_BEFORE]
    total = totals[0]
    for step in range(stop - start):
        row, scale, new_total = uint32(entry[start + step]), 1.0 / total, 0.0
        for source in range(len(openings)):
            chance, marked = chances[row, source] * scale, weights[step, MARKED, source]
            opened = (total - marked) * openings[source]
            unmarked = (weights[step, UNMARKED, source] + opened) * chance
            marked = marked * chance + unmarked
            weights[step + 1, UNMARKED, source], weights[step + 1, MARKED, source] = (
                unmarked,
                marked,
            )
            new_total += marked
        totals[step + 1] = total = new_total


@bare_inline
def _draw_back(
    chain: LabelChain,
    step: int,
    after: int,
    run_after: int,
    weights: Floats,
    totals: Floats,
    path: Ints,
    rng: np.random.Generator,
) -> None:
    source, is_marked = after, True
    if after >= 0:
        marked, unmarked = weights[step, MARKED, after], run_after * weights[step, UNMARKED, after]
        opened = run_after * (totals[step] - marked) * chain.openings[after]
        ball = rng.random() * (marked + unmarked + opened)
        if ball < marked + unmarked:
            is_marked = ball < marked
        else:
            source = _other(weights[step, MARKED], after, rng)
    else:
        source = _other(weights[step, MARKED], after, rng)
    # One uniform number serves until it is used: `left` is it over the chance of coming so far.
    left = rng.random()
    while step:
        path[step - 1] = source
        if is_marked:
            stay = 1.0 - weights[step, UNMARKED, source] / weights[step, MARKED, source]
            is_marked = left < stay
            left = left / stay if is_marked else rng.random()
        step -= 1
        if step and not is_marked:
            opened = (totals[step] - weights[step, MARKED, source]) * chain.openings[source]
            stay = weights[step, UNMARKED, source] / (weights[step, UNMARKED, source] + opened)
            if left < stay:
                left /= stay
            else:
                source, is_marked = _other(weights[step, MARKED], source, rng), True
                left = rng.random()


@bare_inline
def _other(weights: Floats, barred: int, rng: np.random.Generator) -> int:
    total = 0.0
    for source in range(len(weights)):
        total += weights[source] * (source != barred)
    ball, chosen = rng.random() * total, 0
    for source in range(len(weights)):
        if source != barred and ball >= 0.0:
            ball, chosen = ball - weights[source], source
    return chosen


@bare_inline
def _count(labels: Ints, before: int, after: int, uses: Ints, sign: int) -> int:
    """Add to `uses` the segments that start in a block or just after it, and return how many."""
    count = 0
    for label in labels:
        if label != before:
            uses[label] += sign
            count, before = count + 1, label
    if after >= 0 and after != before:
        uses[after] += sign
        count += 1
    return count
