"""A Gibbs sampler over segmentations.

A scan cuts the sequence into regions at random, and redraws each that holds at most two changes,
given all changes outside it. First comes a *pivot*: one of the two changes or, if there are fewer,
a draw from a law q that may also give none. Given the pivot, the region holds no change, one
anywhere, or the pivot and one anywhere; a pair has its posterior weight divided by 2 q(pivot). That
is the exact conditional law, so one move shifts, adds, removes, splits and merges changes, and
inserts whole segments, at the cost of a few sweeps.
"""

import math
from bisect import bisect_left, insort
from collections.abc import Callable
from copy import deepcopy
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.context.changes.scores import Problem, Scores

_FINEST_PITCH = 256
_COARSE_PITCHES = (1 / 6, 1.5)  # In mean segment lengths.
_FINE_SHARE = 0.1
_PIVOT_SHARE = 0.3
_PROBES_PER_SEGMENT = 3
_MOST_RELOCATIONS = 16
_PAIR_TEMPERING = 0.2


class State(NamedTuple):
    """Where a chain stands. The last two fields are tuned in the warm-up, and then stay fixed."""

    rng: np.random.Generator
    changes: list[int]
    spacing: float  # The mean length of a segment.
    promise: Floats | None  # Where pivots have done well. None before the warm-up.


class Run(NamedTuple):
    state: State
    draws: list[Ints]
    log_weights: list[float]
    visits: Floats  # For each observation, the sum over scans of its chance of being a change.


def first_state(problem: Problem, rng: np.random.Generator, *, crowded: bool) -> State:
    """Chains start with too few changes or too many, so that their agreement means something."""
    count = min(max(math.isqrt(problem.size) // 4 * crowded, problem.fewest), problem.most)
    changes = np.sort(rng.choice(problem.size - 1, count, replace=False)) + 1
    return State(rng, changes.tolist(), problem.size, None)


def run_chain(
    problem: Problem, n_scans: int, state: State, pulse: Callable[[int], None] = lambda _: None
) -> Run:
    """Take a draw after each scan. `pulse` is often called with the number of draws so far."""
    draws: list[Ints] = []
    scores = Scores(problem, state.changes, lambda: pulse(len(draws)))
    sampler = _Sampler(scores, state)
    if state.promise is None:
        sampler.warm_up()
    log_weights, visits = [], np.zeros(problem.size)
    for _ in range(n_scans):
        pulse(len(draws))
        sampler.scan(sampler.random_pitch(), visits)
        draws.append(np.array(scores.bounds[1:-1], np.int64))
        log_weights.append(scores.log_weight())
    state = State(sampler.rng, scores.bounds[1:-1], sampler.spacing, sampler.promise)
    return Run(state, draws, log_weights, visits)


def climb(scores: Scores) -> list[int]:
    """Move each change to its best place between its neighbours, until none gains by moving."""
    bounds, unsettled = scores.bounds, set(range(1, len(scores.bounds) - 1))
    while unsettled:
        unsettled.remove(which := min(unsettled))
        start, change, stop = bounds[which - 1 : which + 2]
        weights = one_change(scores, start, stop)
        if weights.max() > weights[change - start - 1] + 1e-6:
            bounds[which] = start + 1 + int(weights.argmax())
            unsettled |= {which - 1, which + 1} - {0, len(bounds) - 1}
    return bounds[1:-1]


def one_change(scores: Scores, start: int, stop: int) -> Floats:
    """The summed scores of the two parts of a segment, for a change at each place inside it."""
    return scores.after(start, start + 1, stop) + scores.before(stop, start + 1, stop)


class _Sampler:
    def __init__(self, scores: Scores, state: State) -> None:
        self.scores, self.problem, self.bounds = scores, scores.problem, scores.bounds
        self.rng, self.spacing = deepcopy(state.rng), state.spacing
        self.promise = np.zeros(self.problem.size) if state.promise is None else state.promise
        self.is_tuning = self.forward = False

    @property
    def finest_pitch(self) -> float:
        return min(max(self.spacing / 8, 1.0), _FINEST_PITCH)

    @property
    def pivot_share(self) -> float:
        return 1.0 if self.is_tuning else _PIVOT_SHARE

    def random_pitch(self) -> float:
        """The length of a scan's regions: mostly below a segment's, and at times far below."""
        low, high = (max(share * self.spacing, 2.0) for share in _COARSE_PITCHES)
        if self.rng.random() < _FINE_SHARE:
            low, high = self.finest_pitch, low
        return float(low * (high / low) ** self.rng.random())

    def warm_up(self) -> None:
        """Scan at every scale, from coarse to fine and back."""
        size, self.is_tuning = self.problem.size, True
        unused, pitch = np.zeros(size), float(size)

        def scan() -> None:
            self.scan(pitch, unused)
            self.spacing = size / (len(self.bounds) - 1)

        while pitch >= 2 * self.finest_pitch:
            scan()
            pitch /= 2
        while pitch <= 2 * self.spacing:
            scan()
            pitch *= 2
        self.is_tuning = False

    def scan(self, pitch: float, visits: Floats) -> None:
        size = self.problem.size
        inner = np.arange(1 + pitch * self.rng.random(), size, pitch).astype(np.int64)
        regions = list(pairwise(sorted({1, *inner.tolist(), size})))
        self.forward = not self.forward  # Going back the same way uses each sweep twice.
        for low, high in regions if self.forward else reversed(regions):
            self._redraw(low, high, visits[low:high])
        if pitch < self.spacing * _COARSE_PITCHES[0]:
            for _ in range(_PROBES_PER_SEGMENT * round(size / self.spacing)):
                self._redraw_beside_a_change()
        if len(self.bounds) - 2 == self.problem.most:
            for _ in range(min(self.problem.most, _MOST_RELOCATIONS)):
                self._relocate()

    def _redraw_beside_a_change(self) -> None:
        """Redraw a region that borders on a random change, which loosens the tightest clusters."""
        if len(self.bounds) > 2:
            change = self.bounds[1 + self.rng.integers(len(self.bounds) - 2)]
            width = int(_FINEST_PITCH ** self.rng.random())
            low = change + 1 if self.rng.random() < 0.5 else change - width
            low, high = max(low, 1), min(low + width, self.problem.size)
            if low < high:
                self._redraw(low, high, np.zeros(high - low), is_beside=True)

    def _redraw(self, low: int, high: int, visits: Floats, *, is_beside: bool = False) -> None:
        scores, bounds, width = self.scores, self.bounds, high - low
        first, last = bisect_left(bounds, low), bisect_left(bounds, high)
        inside, start, stop = bounds[first:last], bounds[first - 1], bounds[last]
        outside = len(bounds) - 2 - len(inside)
        priors = [self.problem.log_prior(outside + count) for count in range(3)]
        if is_beside:  # With more changes, this region was less likely to be picked.
            priors = [prior - math.log(outside + count) for count, prior in enumerate(priors)]
        has_pivot = priors[2] > -math.inf and width > 1
        has_pivot &= len(inside) == 2 or self.rng.random() < self.pivot_share
        if len(inside) > 2 or not (has_pivot or priors[1] > -math.inf):
            visits[[change - low for change in inside]] += 1
            return
        weights = np.full(2 * width + 1, -np.inf)
        singles, pairs, pivot = weights[:width], weights[width:-1], 0
        if priors[0] > -math.inf:
            weights[-1] = priors[0] + scores.segment(start, stop, forward=self.forward)
        heads, tails = scores.after(start, low, high), scores.before(stop, low, high)
        singles[:] = priors[1] + heads + tails
        if has_pivot:
            law = self._pivot_law(low, high)
            pivot = inside[self.rng.integers(2)] - low if len(inside) == 2 else self._pick(law)
            sweep = scores.kept_sweep if len(inside) == 2 else scores.sweep
            pairs[:pivot] = heads[:pivot] + sweep(low + pivot, low)[::-1] + tails[pivot]
            pairs[pivot + 1 :] = heads[pivot] + sweep(low + pivot, high - 1) + tails[pivot + 1 :]
            pairs += priors[2] - math.log(2 * self.pivot_share * law[pivot])
            if self.is_tuning:  # Even a pair that loses shows where a better one may lie.
                self.promise[low:high] += normalised(pairs) * math.exp(
                    _PAIR_TEMPERING * (pairs.max() - weights.max())
                )
        chances = normalised(weights)
        visits += chances[:width] + chances[width:-1]
        visits[pivot] += chances[width:-1].sum()
        kind, place = divmod(self._pick(chances), width)
        bounds[first:last] = ([low + place], sorted([low + place, low + pivot]), [])[kind]

    def _pivot_law(self, low: int, high: int) -> Floats:
        promise = self.promise[low:high] + 1e-100
        return np.asarray(promise * (0.6 / promise.sum()) + 0.4 / len(promise))

    def _relocate(self) -> None:
        """Redraw one change over the whole sequence, for when no change can be added first."""
        scores, bounds = self.scores, self.bounds
        del bounds[1 + self.rng.integers(len(bounds) - 2)]
        gains = np.full(self.problem.size, -np.inf)
        for start, stop in pairwise(bounds):
            gains[start + 1 : stop] = one_change(scores, start, stop) - scores.segment(start, stop)
        insort(bounds, self._pick(normalised(gains)))

    def _pick(self, chances: Floats) -> int:
        cumulative = chances.cumsum()
        return int(cumulative.searchsorted(self.rng.random() * cumulative[-1], side="right"))


def normalised(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return np.asarray(weights / weights.sum())
