"""Find a good labelling for the chains to start from, since their own moves are local.

Each round proposes many sources at once, lets the sampler settle, and merges those that do not pay.
Proposals are windows, of every scale, that a source of their own forecasts better; and halves of a
source whose words drift together more than chance allows, which finds sources too alike to be told
from any one segment.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.progress import Report
from baytree._core.slicing import CELLS_PER_BLOCK, slices
from baytree.context.changes import evidence
from baytree.context.changes.evidence import Skeleton
from baytree.context.changes.labelling import Cuts, Labelling
from baytree.context.changes.places import (
    DOUBT,
    LOG_BREADTH,
    MOST_HINTS,
    doubtful_segments,
    log_breadths,
)
from baytree.context.changes.segments import SOURCES, SegmentPrior

N_WORDS = 64

_MOST_ROUNDS = 8
_MOST_RESTARTS, _RESTART_WORK = 3, 250_000
_SHORTEST_WINDOW = 16
_SHORTEST_BLOCK = 32
_NEAREST, _LARGEST = 4, 2
_WORTH_A_ROUND = 5.0


class _Met(NamedTuple):
    score: float  # The log posterior with the changes' breadths, but without `log_further`.
    n_changes: int
    cuts: Cuts


def words_of(symbols: Ints, n_symbols: int) -> Ints:
    """The last few symbols at each place, hashed to `N_WORDS` values."""
    words = symbols.astype(np.uint8)
    for lag in range(1, math.ceil(math.log(N_WORDS - 0.5, max(n_symbols, 2)))):
        words[lag:] += symbols[:-lag].astype(np.uint8) * np.uint8(n_symbols**lag)
    return words % np.uint8(N_WORDS)


class Search:
    """It remembers every labelling met, so `prior` may change its odds for a further change."""

    def __init__(
        self,
        skeleton: Skeleton,
        prior: SegmentPrior,
        words: Ints,
        rng: np.random.Generator,
        report: Report,
    ) -> None:
        self.prior, self._skeleton, self._words, self._rng = prior, skeleton, words, rng
        self._report, self._share = report, 0.0
        self._hints: Ints = np.zeros((0, 2), np.int64)
        self._met: list[_Met] = []
        self._become(Cuts.of(np.zeros(prior.size, np.int32), prior))
        self._note()
        self._windows = _windows(prior.size)
        self._alone = self._weigh_alone(self._windows)

    def consider(self, cuts: Cuts) -> None:
        """Add a labelling from elsewhere to those met."""
        self._become(cuts)
        self._note()
        while self._merge_sources():
            self._note()

    def improve(self, n_rounds: int = _MOST_ROUNDS) -> Cuts:
        """Go on from the best labelling met so far, and return the best then."""
        return self._climb(max(self._met, key=self._score), n_rounds).cuts

    def finish(self) -> tuple[list[Cuts], Ints]:
        """The best labelling and any near rivals, and stretches that are doubtful islands.

        Rivals come from searching afresh, as often as is cheap. Chains that start from different
        ones show whether they can pass between them.
        """
        work = self.prior.size + 8 * len(self._skeleton.node)
        tops, hints = [max(self._met, key=self._score)], [self._hints]
        for _ in range(min(_RESTART_WORK // work, _MOST_RESTARTS)):
            tops.append(self._climb(self._met[0], _MOST_ROUNDS))
        tops.sort(key=self._score, reverse=True)
        lowest = self._score(tops[0]) - 2 * DOUBT
        for met in self._met:
            if self._score(met) > lowest:
                self._become(met.cuts)
                hints.append(doubtful_segments(self._state))
        rivals = [top.cuts for top in tops if self._score(top) > lowest + DOUBT]
        return rivals, self._rng.permutation(np.unique(np.concatenate(hints), axis=0))

    def _climb(self, best: _Met, n_rounds: int) -> _Met:
        self._become(best.cuts)
        for turn in range(n_rounds):
            self._share, before = max(self._share, 1 - 0.6**turn), self._score(best)
            for propose, n_scans in ((self._seed_windows, 1), (self._halve_sources, 5)):
                if propose():
                    for scans in (n_scans, 2):
                        self._settle(scans)
                        while self._merge_sources():
                            pass
                    best = max(best, self._note(), key=self._score)
            if self._score(best) < before + _WORTH_A_ROUND + self._state.n_changes / 2:
                break
        return best

    def _note(self) -> _Met:
        state = self._state
        score = state.log_weight + log_breadths(state).sum()
        score -= self.prior.log_further * state.n_changes
        self._met.append(_Met(score, state.n_changes, state.cuts))
        return self._met[-1]

    def _score(self, met: _Met) -> float:
        return met.score + self.prior.log_further * met.n_changes

    def _pulse(self, _: float) -> None:
        self._report(self._share)

    def _become(self, cuts: Cuts) -> None:
        self._state = Labelling(self._skeleton, self.prior, cuts.largest_first(), self._pulse)

    @property
    def _price(self) -> float:
        """Roughly what the prior charges for a change."""
        spacing = self.prior.size / (self._state.n_changes + 1)
        return max(math.log(spacing) - self.prior.log_further - LOG_BREADTH, 2)

    def _settle(self, n_scans: int) -> None:
        for _ in range(n_scans):
            self._state.redraw(0, self._state.log_slope, self._rng)
            self._state.repaint(self._hints, self._state.n_moves, self._rng)

    def _weigh_alone(self, stretches: Ints) -> Floats:
        starts, stops = np.ascontiguousarray(stretches.T)
        values, empty = np.empty(len(starts)), evidence.no_sources(self._skeleton, 1)
        for part in slices(len(starts), 2**12, report=self._pulse):
            where = starts[part], stops[part], values[part]
            evidence.weigh_alone(self._skeleton, empty, self._state.tally, *where)
        return values

    def _seed_windows(self) -> bool:
        """Give a source to each window that gains by it, and keep those that come near as hints."""
        scores, price = self._state.left_out_scores(), 2 * self._price
        gains = self._alone - np.diff(scores[self._windows])[:, 0]
        chosen = _best_tiling(self._windows, gains - price / 4)
        chosen = chosen[np.argsort(-gains[chosen], kind="stable")]
        n_sure = np.count_nonzero(gains[chosen] > price)
        near, near_gains = self._refined(self._windows[chosen[n_sure:][:MOST_HINTS]], scores)
        self._hints = near[(price - DOUBT < near_gains) & (near_gains <= price)]
        seeds = np.concatenate([self._windows[chosen[:n_sure]], near[near_gains > price]])
        room = self._state.most_sources - self._state.segments.sizes[SOURCES]
        seeds = seeds[: max(min(self.prior.most, room) // 2, 1)]
        labels = self._state.cuts.spread()
        for label, (start, stop) in enumerate(seeds[::-1].tolist(), labels.max() + 1):
            labels[start:stop] = label
        return self._try(labels) if len(seeds) else False

    def _refined(self, stretches: Ints, scores: Floats) -> tuple[Ints, Floats]:
        """Move the ends of each stretch uphill, by ever smaller steps."""
        moves = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])
        rows, lengths = np.arange(len(stretches)), np.diff(stretches)[:, :, None]
        for share in (3, 3, 4, 4, 8, 8, 16, 16, 32, 32, 64, 64):
            tried = (stretches[:, None] + moves * (lengths // share)).clip(0, self.prior.size)
            tried = np.where(np.diff(tried) > 0, tried, stretches[:, None])
            gains = self._weigh_alone(tried.reshape(-1, 2)).reshape(-1, len(moves))
            gains -= np.diff(scores[tried])[:, :, 0]
            stretches = tried[rows, gains.argmax(axis=1)]
        return stretches, gains.max(axis=1)

    def _halve_sources(self) -> bool:
        cuts = self._state.cuts
        labels, n_labels = cuts.spread(), int(cuts.labels.max()) + 1
        largest = np.argsort(-np.bincount(cuts.labels, cuts.lengths), kind="stable")[:8]
        for new, source in enumerate(largest, n_labels):
            self._pulse(0.0)
            own = np.flatnonzero(labels == source)
            labels[own[_drifting_half(self._words[own])]] = new
        return self._try(labels) if labels.max() >= n_labels else False

    def _try(self, labels: Ints) -> bool:
        cuts = Cuts.of(labels, self.prior)
        if len(cuts.labels) - self.prior.n_records > self.prior.most:
            return False
        self._become(cuts)
        return True

    def _merge_sources(self) -> bool:
        """From the smallest on, merge each source into the similar one that gains most, if any."""
        self._become(self._state.cuts)
        state, cuts = self._state, self._state.cuts
        prices = self._price + LOG_BREADTH - log_breadths(state)
        members, labels = cuts.by_source(), cuts.labels.copy()
        is_change = ~self.prior.opens_record[cuts.bounds]
        home, n_sources = np.arange(len(members)), len(members)
        for source, similar in reversed(list(enumerate(self._similar_sources(cuts)))):
            self._pulse(0.0)
            own = members[source]
            firsts, lasts = own[is_change[own]], own[is_change[own + 1]] + 1
            touching, owed = labels[np.append(firsts - 1, lasts)], prices[np.append(firsts, lasts)]
            state.take(cuts, own)
            loss, best, best_gain = state.gain(source, -1) - math.lgamma(len(own)), source, 0.0
            for other in sorted(set(home[similar].tolist()) - {source}):
                uses, saved = len(members[other]), owed[touching == other].sum()
                gain = loss + state.gain(other, 1) + saved
                gain += math.lgamma(uses + len(own)) - math.lgamma(uses)
                if gain > best_gain:
                    best, best_gain = other, gain
            if best != source:
                state.gain(best, 1, commit=True)
                members[best] = np.append(members[best], members.pop(source))
                labels[own] = home[home == source] = best
        if len(members) < n_sources:
            self._become(Cuts.of(cuts._replace(labels=labels).spread(), self.prior))
        return len(members) < n_sources

    def _similar_sources(self, cuts: Cuts) -> Iterator[Ints]:
        """For each source, the largest ones and those whose words are most like its own."""
        size = int(cuts.labels.max()) + 1
        counts = np.bincount(cuts.spread() * N_WORDS + self._words, minlength=size * N_WORDS)
        counts = counts.reshape(size, N_WORDS)
        roots = np.sqrt(counts / counts.sum(axis=1, keepdims=True))
        for part in slices(size, size, budget=CELLS_PER_BLOCK):
            order = np.argpartition(-roots[part] @ roots.T, min(_NEAREST, size - 1), axis=1)
            for nearest in order[:, : _NEAREST + 1]:
                yield np.append(nearest, np.arange(min(_LARGEST, size)))


def _windows(size: int) -> Ints:
    """Lengths double from one scale to the next, and each window overlaps half of the last."""
    scales, length = [np.zeros((0, 2), np.int64)], _SHORTEST_WINDOW
    while length < size:
        starts = np.append(np.arange(0, size - length, length // 2), size - length)
        scales.append(np.column_stack([starts, starts + length]))
        length *= 2
    return np.concatenate(scales)


def _best_tiling(windows: Ints, values: Floats) -> Ints:
    """The windows, none overlapping, whose values have the greatest sum."""
    useful = np.flatnonzero(values > 0)
    useful = useful[np.argsort(windows[useful, 1], kind="stable")]
    n_before = windows[useful, 1].searchsorted(windows[useful, 0], "right").tolist()
    totals = [0.0]
    for before, value in zip(n_before, values[useful].tolist(), strict=True):
        totals.append(max(totals[-1], totals[before] + value))
    chosen, count = [], len(useful)
    while count:
        count -= 1
        if totals[count + 1] > totals[count]:
            chosen.append(count)
            count = n_before[count]
    return useful[np.array(chosen, np.int64)]


def _drifting_half(words: Ints) -> Ints:
    """The places on one side of the direction in which long blocks' counts of words vary most.

    Variation is measured against that of short blocks, at the first scale where it is clearly more
    than chance. With none such, there are no places.
    """
    n_blocks = len(words) // _SHORTEST_BLOCK
    if n_blocks < N_WORDS:
        return np.zeros(0, np.int64)
    cells = words[: n_blocks * _SHORTEST_BLOCK].reshape(n_blocks, -1) + (
        N_WORDS * np.arange(n_blocks, dtype=np.int32)[:, None]
    )
    counts = np.bincount(cells.ravel(), minlength=n_blocks * N_WORDS).reshape(n_blocks, -1)
    counts = counts.astype(np.float32) - counts.mean(axis=0, dtype=np.float32)
    variances, axes = np.linalg.eigh(counts.T @ counts / n_blocks)
    is_kept = variances > 0.05 * variances.mean()
    blocks, length = counts @ (axes[:, is_kept] / np.sqrt(variances[is_kept])), _SHORTEST_BLOCK
    while len(blocks) >= 16 and is_kept.any():
        blocks = (blocks[:-1:2] + blocks[1::2]) / math.sqrt(2)
        variances, axes = np.linalg.eigh(blocks.T @ blocks / len(blocks))
        length *= 2
        by_chance = (1 + math.sqrt(blocks.shape[1] / len(blocks))) ** 2  # Marchenko and Pastur.
        if variances[-1] > by_chance + 1:
            return np.flatnonzero((blocks @ axes[:, -1] > 0).repeat(length))
    return np.zeros(0, np.int64)
