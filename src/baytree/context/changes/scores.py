"""The posterior weight of a segmentation: a factor for each segment, and one for their number.

Observations are numbered from 0 and leave out gaps. A change is the first observation of a segment.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.context.model import Settings
from baytree.context.prediction import sequential

_CACHED_SCORES = 1 << 21
_LOOK_AHEAD = 16
_NO_SCORES = np.zeros(0)


class Problem(NamedTuple):
    text: Ints
    settings: Settings
    positions: Ints  # Of each observation in the text.
    fewest: int
    most: int
    log_decay: float = 0.0  # Of the prior on the number of changes, for each one more.

    @property
    def size(self) -> int:
        return len(self.positions)

    def log_prior(self, count: int) -> float:
        """For n observations and k changes, the products of lengths sum to C(n + k, 2k + 1)."""
        if not self.fewest <= count <= self.most:
            return -math.inf
        n = self.size
        log_sum = math.lgamma(n + count + 1) - math.lgamma(2 * count + 2) - math.lgamma(n - count)
        return count * self.log_decay - log_sum


def surprises(
    text: Ints, settings: Settings, positions: Ints, pulse: Callable[[], None] = lambda: None
) -> Floats:
    """-log of the forecast of each of `positions`, rising or falling, from those listed before.

    The evidence of a set of observations does not depend on the order in which they are learned.
    """
    first, last = sorted((int(positions[0]), int(positions[-1])))
    offset = max(first - settings.depth - 1, 0)  # A learner copies its text whenever it grows.
    learner = sequential.empty_learner(text[offset : last + 1], settings)
    learner = sequential.copied(learner, len(positions) + 1)
    outputs = sequential.new_outputs(len(positions), settings.n_symbols)
    sequential.learn_positions(learner, positions - offset, outputs, lambda _: pulse())
    return outputs.surprise


class Scores:
    """A segmentation, with log(length * evidence) of segments that start or end at its changes.

    `bounds` is 0, the changes in order, and the number of observations; moves edit it in place.
    `pulse` is called often, and may raise to stop the work.
    """

    def __init__(
        self, problem: Problem, changes: list[int], pulse: Callable[[], None] = lambda: None
    ) -> None:
        self.problem, self._pulse = problem, pulse
        self.bounds = [0, *changes, problem.size]
        self._kept: dict[tuple[int, bool], Floats] = {}
        self._n_kept = 0

    def sweep(self, end: int, other: int) -> Floats:
        """The scores of the segments of length 1, 2, ... from `end` towards `other`."""
        text, settings, positions = self.problem[:3]
        run = positions[end:other] if end <= other else positions[other:end][::-1]
        if not len(run):
            return _NO_SCORES
        surprise = np.cumsum(surprises(text, settings, run, self._pulse))
        return np.asarray(np.log(np.arange(1.0, len(run) + 1)) - surprise)

    def kept_sweep(self, end: int, other: int) -> Floats:
        """The same as `sweep`, from an end that is likely to be used again."""
        key = end, end < other
        if not self._covers(end, other):
            if self._n_kept > _CACHED_SCORES + 6 * self.problem.size:
                current = set(self.bounds)
                self._kept = {k: kept for k, kept in self._kept.items() if k[0] in current}
                self._n_kept = sum(map(len, self._kept.values()))
            self._kept[key] = self.sweep(end, self._horizon(end, other))
            self._n_kept += len(self._kept[key])
        return self._kept.get(key, _NO_SCORES)[: abs(other - end)]

    def after(self, start: int, low: int, high: int) -> Floats:
        """The scores of the segments from `start` to each of ``range(low, high)``."""
        return self.kept_sweep(start, high - 1)[low - start - 1 :]

    def before(self, stop: int, low: int, high: int) -> Floats:
        """The scores of the segments from each of ``range(low, high)`` to `stop`."""
        return self.kept_sweep(stop, low)[stop - high :][::-1]

    def segment(self, start: int, stop: int, *, forward: bool = True) -> float:
        """The score of one segment, by a sweep in the given direction if none at hand has it."""
        ends = [(start, stop), (stop, start)][:: 1 if forward else -1]
        end, other = next((pair for pair in ends if self._covers(*pair)), ends[0])
        return float(self.kept_sweep(end, other)[-1])

    def log_weight(self) -> float:
        """The log posterior of the segmentation, up to a constant."""
        scores = (self.segment(*ends) for ends in pairwise(self.bounds))
        return self.problem.log_prior(len(self.bounds) - 2) + sum(scores)

    def _covers(self, end: int, other: int) -> bool:
        return len(self._kept.get((end, end < other), ())) >= abs(other - end)

    def _horizon(self, end: int, other: int) -> int:
        """Where to stop a sweep that must reach `other`, so that it seldom has to be done again.

        Moving or removing the next change takes a sweep to the one after it.
        """
        bounds, needed = self.bounds, abs(other - end)
        if end < other:
            limit, wanted = bounds[-1], bounds[min(bisect_right(bounds, end) + 1, len(bounds) - 1)]
        else:
            limit, wanted = 0, bounds[max(bisect_left(bounds, end) - 2, 0)]
        outgrown = len(self._kept.get((end, end < other), ()))
        length = max(min(abs(wanted - end), _LOOK_AHEAD * needed), needed, 3 * outgrown // 2)
        return min(end + length, limit) if end < other else max(end - length, limit)
