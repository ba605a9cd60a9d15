"""A labelling of the observations as segments with sources, and its prior.

Observations are numbered from 0 and leave out gaps. With k changes among n observations,

    prior = P(k) * (product of the segments' lengths) / C(n + k, 2k + 1) * P(sources)

as in Lungu, Papageorgiou and Kontoyiannis, but for the last factor. That is a Chinese restaurant
process over the segments: a source that many segments have is likely to be that of the next.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Ints
from baytree._core.casts import int64
from baytree._core.jit import bare_inline, bare_kernel

SEGMENTS, SOURCES = range(2)


class SegmentPrior(NamedTuple):
    size: int  # Observations.
    opens_record: Bools  # By observation, and true after the last. Records are cut apart for free.
    n_records: int
    effective_records: float  # So many of one length would leave as much room for a change.
    fewest: int
    most: int
    log_first: float  # P(1) / P(0), over the factor for any further change.
    log_further: float  # P(k + 1) / P(k).
    recur: bool


class Segments(NamedTuple):
    """Segment i runs from ``bounds[i]`` to ``bounds[i + 1]``. The arrays have room to spare."""

    bounds: Ints
    labels: Ints
    uses: Ints  # By source: its number of segments.
    sizes: Ints  # The number of segments, and of sources in use.


@bare_kernel
def log_count_prior(prior: SegmentPrior, count: int) -> float:
    """log P(k) less the log sum of all products of lengths, which is exact for one record."""
    n, records = prior.size, 1.5 * prior.effective_records
    if count >= n:
        return -np.inf
    log_sum = math.lgamma(n + count + 1) - math.lgamma(n - count) - count * math.log(4.0)
    log_sum -= math.lgamma(count + 1) + math.lgamma(count + records) - math.lgamma(records)
    return count * prior.log_further + (count > 0) * prior.log_first - log_sum


@bare_inline
def log_size_prior(prior: SegmentPrior, n_segments: int) -> float:
    """All the factors of the prior that depend only on the number of segments."""
    value = log_count_prior(prior, n_segments - prior.n_records)
    if prior.recur:  # A second segment is sure to have a new source.
        value -= math.lgamma(n_segments + 1) - (n_segments > prior.n_records) * math.log(2.0)
    return value


@bare_kernel
def log_prior(prior: SegmentPrior, segments: Segments) -> float:
    value = log_size_prior(prior, segments.sizes[SEGMENTS])
    for which in range(segments.sizes[SEGMENTS]):
        value += math.log(segments.bounds[which + 1] - segments.bounds[which])
    for uses in segments.uses:
        value += math.lgamma(max(uses, 1))
    return value


@bare_inline
def segment_at(segments: Segments, observation: int) -> int:
    low, high = 0, segments.sizes[SEGMENTS]
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if segments.bounds[middle] <= observation else (low, middle)
    return low


@bare_inline
def neighbours(
    prior: SegmentPrior, segments: Segments, which: int, start: int, stop: int
) -> tuple[int, int]:
    """The other sources that a stretch of segment `which` touches, before and after it; or -1."""
    at_start = start == segments.bounds[which] and not prior.opens_record[start]
    at_stop = stop == segments.bounds[which + 1] and not prior.opens_record[stop]
    return (
        segments.labels[which - 1] if at_start else -1,
        segments.labels[which + 1] if at_stop else -1,
    )


@bare_kernel
def paint(prior: SegmentPrior, segments: Segments, start: int, stop: int, label: int) -> float:
    """Give another source a stretch that lies within one segment. Returns the log prior's gain.

    Painting the same stretch with its old source undoes this.
    """
    bounds, labels, size = segments.bounds, segments.labels, segments.sizes[SEGMENTS]
    which = segment_at(segments, start)
    before, after = neighbours(prior, segments, which, start, stop)
    old, low, high = labels[which], bounds[which], bounds[which + 1]
    first, last = which - (before == label), which + 1 + (after == label)
    start = bounds[first] if before == label else start
    stop = bounds[last] if after == label else stop
    has_head, has_tail = int64(low < start), int64(stop < high)
    change = -log_size_prior(prior, size)
    for gone in range(first, last):
        change -= math.log(bounds[gone + 1] - bounds[gone])
    change += _use(segments, old, has_head + has_tail - 1) + _use(segments, label, 2 + first - last)

    shift = 1 + has_head + has_tail - (last - first)
    if shift:
        for step in range(size + 1 - last):
            source = size - step if shift > 0 else last + step
            bounds[source + shift], labels[source + shift] = bounds[source], labels[source]
    bounds[first + has_head], labels[first + has_head] = start, label
    if has_tail:
        bounds[first + has_head + 1], labels[first + has_head + 1] = stop, old
    segments.sizes[SEGMENTS] += shift
    for made in range(first, last + shift):
        change += math.log(bounds[made + 1] - bounds[made])
    return change + log_size_prior(prior, size + shift)


@bare_inline
def _use(segments: Segments, source: int, more: int) -> float:
    before = segments.uses[source]
    segments.uses[source] += more
    segments.sizes[SOURCES] += int64(before + more > 0) - int64(before > 0)
    return math.lgamma(max(before + more, 1)) - math.lgamma(max(before, 1))
