"""Metropolis-Hastings with one move: paint a stretch of one segment with another source.

That shifts a change, splits or joins segments, makes or removes an island, or relabels a segment,
as the stretch falls. Trees and their laws are summed out, so sources come and go freely.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.casts import int64
from baytree._core.jit import bare_inline, bare_kernel
from baytree.context.changes.evidence import (
    COMMIT,
    ONLY_WEIGH,
    Skeleton,
    Sources,
    Touched,
    gain,
    take,
)
from baytree.context.changes.segments import (
    SEGMENTS,
    SOURCES,
    SegmentPrior,
    Segments,
    neighbours,
    paint,
    segment_at,
)

# A stretch sets out from a segment's end or from anywhere, or else lies about a hint.
_FROM_END, _FROM_ANYWHERE, _AT_HINT = 0.6, 0.1, 0.3
_TO_THE_END = 0.15
_AS_NEIGHBOUR = 0.55
_AS_NEW = 0.35  # Of the rest.


class Canvas(NamedTuple):
    """All that a move reads and writes."""

    skeleton: Skeleton
    prior: SegmentPrior
    segments: Segments
    sources: Sources
    tally: Touched


@bare_kernel
def run_moves(canvas: Canvas, hints: Ints, n_moves: int, rng: np.random.Generator) -> None:
    """`hints` has the start and stop of stretches that might be islands, which chance would miss.

    A move that takes the number of changes out of its range is paired with one that must bring it
    back, so that a change can jump when their number is fixed.
    """
    prior, segments = canvas.prior, canvas.segments
    for _ in range(n_moves):
        start, stop, old, new, log_odds = _propose(canvas, hints, rng)
        if start == stop:
            continue
        threshold = math.log(rng.random())
        if _is_allowed(prior, segments):
            if log_odds + weigh(canvas, start, stop, old, new) > threshold:
                _hand_over(canvas, old, new)
                continue
        else:
            log_odds += weigh(canvas, start, stop, old, new)
            _hand_over(canvas, old, new)
            low, high, was, now, more = _propose(canvas, hints, rng)
            if low < high:
                is_back = _is_allowed(prior, segments)
                if is_back and log_odds + more + weigh(canvas, low, high, was, now) > threshold:
                    _hand_over(canvas, was, now)
                    continue
                paint(prior, segments, low, high, was)
            take(canvas.skeleton, canvas.tally, start, stop)
            _hand_over(canvas, new, old)
        paint(prior, segments, start, stop, old)


@bare_kernel
def weigh(canvas: Canvas, start: int, stop: int, old: int, new: int) -> float:
    """Tally a stretch, and return what the log evidence would gain if it changed source."""
    take(canvas.skeleton, canvas.tally, start, stop)
    return _moved(canvas, old, new, ONLY_WEIGH)


@bare_inline
def _hand_over(canvas: Canvas, old: int, new: int) -> None:
    _moved(canvas, old, new, COMMIT)


@bare_kernel
def _moved(canvas: Canvas, old: int, new: int, commit: bool) -> float:
    skeleton, _, _, sources, tally = canvas
    lost = gain(skeleton, sources, tally, old, int64(-1), commit)
    return lost + gain(skeleton, sources, tally, new, int64(1), commit)


@bare_inline
def _is_allowed(prior: SegmentPrior, segments: Segments) -> bool:
    return bool(prior.fewest <= segments.sizes[SEGMENTS] - prior.n_records <= prior.most)


@bare_kernel
def _propose(
    canvas: Canvas, hints: Ints, rng: np.random.Generator
) -> tuple[int, int, int, int, float]:
    """Paint the segments, but not yet the sources. The stretch is empty if nothing was done.

    Returns it, its old and new source, and the log odds of the move but for the evidence.
    """
    prior, segments = canvas.prior, canvas.segments
    start, stop = _draw_stretch(prior, segments, hints, rng)
    which = segment_at(segments, start)
    if not 0 <= start < stop <= segments.bounds[which + 1]:
        return 0, 0, 0, 0, 0.0
    old, new = segments.labels[which], _draw_source(prior, segments, which, start, stop, rng)
    is_all = stop - start == segments.bounds[which + 1] - segments.bounds[which]
    if new < 0 or new == old or (is_all and segments.uses[old] == 1 and not segments.uses[new]):
        return 0, 0, 0, 0, 0.0
    log_odds = -math.log(_chance(prior, segments, hints, start, stop, new))
    log_odds += paint(prior, segments, start, stop, new)
    if not prior.recur and segments.sizes[SOURCES] < segments.sizes[SEGMENTS]:
        paint(prior, segments, start, stop, old)
        return 0, 0, 0, 0, 0.0
    log_odds += math.log(_chance(prior, segments, hints, start, stop, old))
    return start, stop, old, new, log_odds


@bare_inline
def _draw_stretch(
    prior: SegmentPrior, segments: Segments, hints: Ints, rng: np.random.Generator
) -> tuple[int, int]:
    kind, forward = rng.random(), rng.random() < 0.5
    if kind < _AT_HINT:
        if not len(hints):
            return 0, 0
        start, stop = hints[int(rng.random() * len(hints))]
        which, reach = segment_at(segments, (start + stop) // 2), stop - start
        start = max(start + _draw_offset(reach, rng), segments.bounds[which])
        return start, min(stop + _draw_offset(reach, rng), segments.bounds[which + 1])
    if kind < _AT_HINT + _FROM_ANYWHERE:
        anchor = int(rng.random() * prior.size) + (not forward)
    else:  # By source first, since rare sources have no other moves.
        source = _source_in_use(segments, rng)
        which, rank = -1, int(rng.random() * segments.uses[source])
        while rank >= 0:
            which += 1
            rank -= segments.labels[which] == source
        anchor = segments.bounds[which + (rng.random() < 0.5)]
    if anchor == (prior.size if forward else 0):
        return 0, 0
    which = segment_at(segments, anchor - (not forward))
    room = segments.bounds[which + 1] - anchor if forward else anchor - segments.bounds[which]
    length = room if rng.random() < _TO_THE_END else _draw_length(room, rng)
    return (anchor, anchor + length) if forward else (anchor - length, anchor)


@bare_inline
def _draw_source(
    prior: SegmentPrior,
    segments: Segments,
    which: int,
    start: int,
    stop: int,
    rng: np.random.Generator,
) -> int:
    """A neighbour's source, a new one or any in use. -1 if there is no room for a new one."""
    before, after = neighbours(prior, segments, which, start, stop)
    if max(before, after) >= 0 and rng.random() < _AS_NEIGHBOUR:
        return before if after < 0 or (before >= 0 and rng.random() < 0.5) else after
    if rng.random() >= _AS_NEW:
        return _source_in_use(segments, rng)
    for source in range(len(segments.uses)):
        if not segments.uses[source]:
            return source
    return -1


@bare_kernel
def _chance(
    prior: SegmentPrior, segments: Segments, hints: Ints, start: int, stop: int, source: int
) -> float:
    """Of proposing this stretch and this source."""
    which = segment_at(segments, start)
    low, high, length = segments.bounds[which], segments.bounds[which + 1], stop - start
    stretch = _AT_HINT * _hint_chance(hints, start, stop, low, high)
    for room, is_end, other in ((high - start, start == low, -1), (stop - low, stop == high, 1)):
        anchor = _FROM_ANYWHERE / prior.size
        if is_end:
            anchor += _FROM_END * (_share(segments, which) + _share(segments, which + other)) / 2
        reach = _TO_THE_END * (length == room) + (1 - _TO_THE_END) * _length_chance(length, room)
        stretch += anchor * reach / 2
    before, after = neighbours(prior, segments, which, start, stop)
    label = (1 - _AS_NEW) / segments.sizes[SOURCES] if segments.uses[source] else _AS_NEW
    if max(before, after) >= 0:
        share = ((before == source) + (after == source)) / ((before >= 0) + (after >= 0))
        label = (1 - _AS_NEIGHBOUR) * label + _AS_NEIGHBOUR * share
    return stretch * label


@bare_inline
def _share(segments: Segments, which: int) -> float:
    """The chance of a segment, by picking a source and then one of its own."""
    if not 0 <= which < segments.sizes[SEGMENTS]:
        return 0.0
    return float(1.0 / (segments.sizes[SOURCES] * segments.uses[segments.labels[which]]))


@bare_inline
def _source_in_use(segments: Segments, rng: np.random.Generator) -> int:
    source, rank = -1, int(rng.random() * segments.sizes[SOURCES])
    while rank >= 0:
        source += 1
        rank -= segments.uses[source] > 0
    return source


@bare_inline
def _draw_length(most: int, rng: np.random.Generator) -> int:
    """From 1 to `most`, with every scale as likely."""
    return min(int((most + 1.0) ** rng.random()), most)


@bare_inline
def _length_chance(length: int, most: int) -> float:
    return math.log1p(1.0 / length) / math.log(most + 1.0) if length <= most else 0.0


@bare_inline
def _draw_offset(reach: int, rng: np.random.Generator) -> int:
    return _draw_length(reach, rng) - 1 if rng.random() < 0.5 else -_draw_length(reach, rng)


@bare_inline
def _hint_chance(hints: Ints, start: int, stop: int, low: int, high: int) -> float:
    """A hint's ends are moved at random, and then cut to the segment that holds its middle."""
    total = 0.0
    for which in range(len(hints)):
        first, last = hints[which, 0], hints[which, 1]
        if low <= (first + last) // 2 < high:
            # The offsets are symmetric about -1/2.
            at_start = _offset_chance(first - start - 1, last - first, start == low)
            total += at_start * _offset_chance(stop - last, last - first, stop == high) / len(hints)
    return total


@bare_inline
def _offset_chance(offset: int, reach: int, or_more: bool) -> float:
    length = offset + 1 if offset >= 0 else -offset
    if not or_more:
        return _length_chance(length, reach) / 2
    nearer = min(math.log(length + (offset < 0)) / math.log(reach + 1.0), 1.0)
    return (1.0 + nearer if offset < 0 else 1.0 - nearer) / 2
