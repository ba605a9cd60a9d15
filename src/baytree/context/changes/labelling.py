"""The sampler's state, and one scan of its two kinds of move."""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.interrupts import uninterrupted
from baytree._core.limits import check_limit
from baytree._core.progress import Report
from baytree._core.slicing import slices
from baytree.context.changes import evidence, label_posterior
from baytree.context.changes.evidence import TOTAL, WEIGHTED, Skeleton
from baytree.context.changes.painting import Canvas, run_moves, weigh
from baytree.context.changes.segments import (
    SEGMENTS,
    SOURCES,
    SegmentPrior,
    Segments,
    log_count_prior,
    log_prior,
    paint,
)

MAX_CELLS = 1 << 27
"""Of all the sources' counts."""

_FEWEST_SOURCES_ALLOWED = 32
_SPARE_SOURCES = 12
_REDRAWN_SOURCES = 24
_MOVES, _MOVES_PER_SEGMENT, _SEGMENTS_ALWAYS_MOVED = 30, 12, 12


class Cuts(NamedTuple):
    """Segment i runs from ``bounds[i]`` to ``bounds[i + 1]``, and has the source ``labels[i]``."""

    bounds: Ints
    labels: Ints

    @classmethod
    def of(cls, labels: Ints, prior: SegmentPrior) -> "Cuts":
        """From the label of each observation."""
        is_bound = prior.opens_record.copy()
        is_bound[1:-1] |= labels[1:] != labels[:-1]
        bounds = np.flatnonzero(is_bound)
        return cls(bounds, labels[bounds[:-1]].astype(np.int64))

    @property
    def lengths(self) -> Ints:
        return np.diff(self.bounds)

    def spread(self) -> Ints:
        """The label of each observation."""
        return self.labels.astype(np.int32).repeat(self.lengths)

    def by_source(self) -> dict[int, Ints]:
        """The numbers of each source's segments."""
        order = np.argsort(self.labels, kind="stable")
        sources, firsts = np.unique(self.labels[order], return_index=True)
        return dict(zip(sources.tolist(), np.split(order, firsts[1:]), strict=True))

    def largest_first(self) -> "Cuts":
        """The same, with the sources numbered from 0 in order of their total length."""
        order = np.argsort(-np.bincount(self.labels, self.lengths), kind="stable")
        return self._replace(labels=np.argsort(order)[self.labels])


class Labelling:
    """Segments, with the evidence of their sources. `pulse` is called often, and may raise."""

    def __init__(self, skeleton: Skeleton, prior: SegmentPrior, cuts: Cuts, pulse: Report) -> None:
        self.skeleton, self.prior, self.pulse = skeleton, prior, pulse
        self.tally, self.sources = evidence.empty_tally(skeleton), evidence.no_sources(skeleton, 0)
        self._set_segments(cuts)
        self._recount(np.ones(len(self.segments.uses), np.bool_))

    @property
    def canvas(self) -> Canvas:
        return Canvas(self.skeleton, self.prior, self.segments, self.sources, self.tally)

    @property
    def cuts(self) -> Cuts:
        bounds, labels, _, (size, _) = self.segments
        return Cuts(bounds[: size + 1].copy(), labels[:size].copy())

    @property
    def most_sources(self) -> int:
        return max(MAX_CELLS // len(self.skeleton.node), _FEWEST_SOURCES_ALLOWED)

    @property
    def n_changes(self) -> int:
        return int(self.segments.sizes[SEGMENTS]) - self.prior.n_records

    @property
    def log_weight(self) -> float:
        """The log posterior, up to a constant."""
        log_evidence = float(self.sources.nodes[:, 0, WEIGHTED].sum())
        return log_prior(self.prior, self.segments) + log_evidence

    @property
    def log_slope(self) -> float:
        """What one more change would do to `log_count_prior`, but for the price of the first."""
        count = min(max(self.n_changes, 1), self.prior.size - 2)
        return log_count_prior(self.prior, count + 1) - log_count_prior(self.prior, count)

    @property
    def n_moves(self) -> int:
        """Enough for a scan to move the segments that only `repaint` reaches."""
        uses, size = self.segments.uses, int(self.segments.sizes[SEGMENTS])
        rare = uses.sum() - uses[: _REDRAWN_SOURCES * self.prior.recur].sum()
        return _MOVES + _MOVES_PER_SEGMENT * (int(rare) + min(size, _SEGMENTS_ALWAYS_MOVED))

    def repaint(self, hints: Ints, n_moves: int, rng: np.random.Generator) -> None:
        work_each = self.prior.size // int(self.segments.sizes[SOURCES]) + len(self.skeleton.node)
        for part in slices(n_moves, work_each, report=self.pulse):
            if len(self.segments.uses) - self.segments.sizes[SOURCES] < _SPARE_SOURCES // 2:
                self._set_segments(self.cuts)
            uninterrupted(run_moves, self.canvas, hints, part.stop - part.start, rng)

    def redraw(self, least_uses: int, log_slope: float, rng: np.random.Generator) -> None:
        """Redraw the labels among sources that have at least so many segments, and keep them so.

        With 0 it is no longer reversible, as it can end a source but never make one.
        """
        uses = self.segments.uses
        chosen = np.flatnonzero(uses >= max(least_uses, 1))
        if len(chosen) < 2 or not self.prior.recur:
            return
        if len(chosen) > _REDRAWN_SOURCES:  # The first are the largest.
            sure = 2 * _REDRAWN_SOURCES // 3
            others = rng.choice(chosen[sure:], _REDRAWN_SOURCES - sure, replace=False)
            chosen = np.append(chosen[:sure], others)
        column = np.full(len(uses), -1)
        column[chosen] = range(len(chosen))
        cuts = self.cuts
        popularity = rng.dirichlet([*uses[chosen], uses.sum() - uses[chosen].sum() + 1])[:-1]
        chances = [
            evidence.drawn_chances(self.skeleton, self.sources, s, rng) for s in chosen.tolist()
        ]
        chain = label_posterior.LabelChain(
            self.skeleton.entry,
            np.column_stack(chances),
            popularity * math.exp(log_slope),
            log_slope,
            least_uses,
            cuts._replace(labels=column[cuts.labels]).spread(),
            uses[chosen],
            np.array([self.n_changes, 0]),
        )
        blocks = self._blocks(cuts, chain.labels, rng)
        rows = min(label_posterior.BLOCK, self.prior.size) + 1
        scratch = np.empty((rows, 2, len(chosen))), np.empty(rows), np.empty(rows, np.int32)
        work_each = self.prior.size * len(chosen) // len(blocks)
        for part in slices(len(blocks), work_each, report=self.pulse):
            arguments = blocks[part], *scratch, uses[chosen], rng
            uninterrupted(label_posterior.redraw, chain, self.prior, *arguments)
        labels = np.where(chain.labels >= 0, chosen.astype(np.int32)[chain.labels], cuts.spread())
        self._set_segments(Cuts.of(labels, self.prior))
        self._recount(column >= 0)

    def _blocks(self, cuts: Cuts, columns: Ints, rng: np.random.Generator) -> Ints:
        """Cut the redrawn observations at the records' ends and on a grid with a random offset."""
        bounds, opens, size = cuts.bounds, self.prior.opens_record, self.prior.size
        is_fixed = np.append(columns[bounds[:-1]] < 0, False)
        grid = np.arange(rng.integers(label_posterior.BLOCK), size, label_posterior.BLOCK)
        edges = np.union1d(bounds[opens[bounds] | is_fixed | np.roll(is_fixed, 1)], grid)
        is_redrawn = np.append(columns[edges[:-1]] >= 0, False)
        goes_on = is_redrawn & np.roll(is_redrawn, 1) & ~opens[edges]
        runs = bounds[np.minimum(bounds.searchsorted(edges, "right"), len(bounds) - 1)] - edges
        blocks = np.column_stack([edges[:-1], edges[1:], goes_on[:-1], (runs * goes_on)[1:]])
        return np.ascontiguousarray(blocks[is_redrawn[:-1]])

    def left_out_scores(self) -> Floats:
        """Running sums, from 0, of each observation's log chance given the rest of its source."""
        cuts, scores = self.cuts, np.zeros(self.prior.size + 1)
        for source, own in cuts.by_source().items():
            self.pulse(0.0)
            logs = np.log(evidence.left_out_chances(self.skeleton, self.sources, source))
            for start, stop in zip(cuts.bounds[own], cuts.bounds[own + 1], strict=True):
                scores[start + 1 : stop + 1] = logs[self.skeleton.entry[start:stop]]
        return scores.cumsum()

    def take(self, cuts: Cuts, which: Ints) -> None:
        """Tally these segments."""
        evidence.take_all(self.skeleton, self.tally, cuts.bounds[which], cuts.bounds[which + 1])

    def gain(self, source: int, sign: int, *, commit: bool = False) -> float:
        """Of a source's log evidence, from taking in what was tallied last or giving it up."""
        return evidence.gain(self.skeleton, self.sources, self.tally, source, sign, commit)

    def trial(self, start: int, stop: int, old: int, new: int) -> tuple[float, int]:
        """What `log_weight` would gain by painting a stretch, and how many changes would go."""
        count, gain = self.n_changes, weigh(self.canvas, start, stop, old, new)
        gain += paint(self.prior, self.segments, start, stop, new)
        n_fewer = count - self.n_changes
        paint(self.prior, self.segments, start, stop, old)
        return gain, n_fewer

    def _set_segments(self, cuts: Cuts) -> None:
        n_sources, size = int(cuts.labels.max()) + 1, len(cuts.labels)
        held, in_use = len(self.sources.counts), len(np.unique(cuts.labels))
        if held < max(n_sources, in_use + _SPARE_SOURCES // 2):
            remedy = "cut the sequence into parts, or lower depth"
            check_limit(in_use, self.most_sources, "sources", remedy)
            more = evidence.no_sources(self.skeleton, n_sources + _SPARE_SOURCES + held // 4)
            more.counts[:held], more.nodes[:held] = self.sources
            self.sources = more
        room = max(size, self.prior.most + self.prior.n_records) + 6
        bounds, labels = np.empty((2, room), np.int64)
        bounds[: size + 1], labels[:size] = cuts
        uses = np.bincount(cuts.labels, minlength=len(self.sources.counts))
        self.segments = Segments(bounds, labels, uses, np.array([size, in_use]))

    def _recount(self, is_stale: Bools) -> None:
        cuts = self.cuts
        held = np.flatnonzero(self.sources.nodes[: len(is_stale), 0, TOTAL] * is_stale)
        self.sources.counts[held], self.sources.nodes[held] = 0, 0.0
        for source, own in cuts.by_source().items():
            if is_stale[source]:
                self.take(cuts, own)
                self.gain(source, 1, commit=True)
