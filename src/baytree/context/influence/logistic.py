"""What many faint effects add to a tree's prediction, by logistic regression.

A tree pays for each split, so it misses influence that is spread thinly over many lags, and slow
changes of rate. Both add up well on the scale of log odds:

    logit P(yes at t) = b[the leaf at t] + sum_j w_j (the sum of some stream over a window of lags)
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64, uint64
from baytree._core.jit import vector_kernel
from baytree._core.slicing import slices

_RIDGE = 0.5
_PSEUDOCOUNT = 0.25  # Of each answer in each leaf, which keeps b finite.
_TOLERANCE = 0.1  # Nats.
_MOST_PASSES = 30
_N_GRADES = 24
_TINY = 1e-12
_CELLS_IN_CACHE = 1 << 18


class Windows(NamedTuple):
    """Window j sums stream `row[j]` from `last[j]` steps back to `first[j]`, within the trial."""

    running: Floats  # By stream, the sum of all that precedes each step.
    age: Ints
    row: Ints
    first: Ints
    last: Ints
    scale: Floats

    @classmethod
    def of(cls, streams: Floats, age: Ints, windows: Sequence[tuple[int, int, int]]) -> "Windows":
        running = np.zeros(streams.shape)
        np.cumsum(streams[:, :-1], axis=1, dtype=float, out=running[:, 1:])
        row, first, last = np.array(windows, np.int64).reshape(-1, 3).T.copy()
        return cls(running, age, row, first, last, (last - first + 1.0) ** -0.5)


class Regression(NamedTuple):
    chance: Floats  # Of yes, at each step.
    gain: Floats  # Over the leaves alone, at each step, in nats.
    by_luck: float  # What the gains would add up to if the windows told nothing.


def regress(answers: Ints, leaf: Ints, windows: Windows) -> Regression:
    """Newton's method on `answers` of 1 or 0. Steps with -1 are passed over."""
    steps = np.flatnonzero(answers >= 0)
    seen = _Observations(steps, answers[steps], leaf[steps])
    counts = np.bincount(2 * seen.leaf + seen.answer, minlength=2 * int(leaf.max()) + 2)
    intercepts = np.diff(np.log(counts.reshape(-1, 2) + _PSEUDOCOUNT))
    best = start = _expand(seen, windows, np.append(np.zeros(len(windows.row)), intercepts))
    step = best.step
    for _ in range(_MOST_PASSES):
        if best.promise < _TOLERANCE:
            break
        found = _expand(seen, windows, best.point + step)
        best, step = (found, found.step) if found.objective > best.objective else (best, step / 4)
    kept = np.linalg.eigvalsh(best.information).clip(0)
    kept /= kept + _RIDGE
    # Where leaves never err, only the prior sees room for luck.
    errors, variance = seen.answer - best.chance, float(best.chance @ (1 - best.chance)) + _TINY
    room = min(float(errors @ errors + _TINY) / variance, 1.0)
    # Luck outruns its chi-square law when the weights are many beside the doubtful answers.
    crowding = min(float(kept.sum()) / (4 * variance), 1.0)
    chance, gain = np.full(len(answers), 0.5), np.zeros(len(answers))
    chance[steps], gain[steps] = best.chance, best.log_likelihood - start.log_likelihood
    return Regression(chance, gain, room * (1 + crowding) * float(kept @ (1 - kept / 2)))


def misfit(answers: Ints, chance: Floats) -> float:
    """The nats that bending the chances would gain, as when a hidden state saturates them."""
    answers, chance = answers[answers >= 0], chance[answers >= 0]
    grade = np.searchsorted(np.quantile(chance, np.arange(1, _N_GRADES) / _N_GRADES), chance)
    errors = answers - chance
    variance = np.maximum(np.bincount(grade, errors**2), np.bincount(grade, chance * (1 - chance)))
    return max(float(np.bincount(grade, errors) ** 2 @ (1 / variance.clip(1)) - _N_GRADES) / 2, 0.0)


class _Observations(NamedTuple):
    step: Ints
    answer: Ints
    leaf: Ints


class _Expansion(NamedTuple):
    point: Floats  # The w, and then the b.
    chance: Floats
    log_likelihood: Floats
    objective: float
    information: Floats  # On the windows' weights, with the leaves' intercepts free.
    step: Floats
    promise: float  # What the step should gain.


def _expand(seen: _Observations, windows: Windows, point: Floats) -> _Expansion:
    """The penalised log likelihood to second order about `point`."""
    size, n = len(windows.row), len(seen.step)
    weights, intercepts = point[:size], point[size:]
    chance, slope, bend = np.empty(n), -_RIDGE * weights, np.zeros((size, size))
    by_leaf = np.zeros((len(intercepts), size + 2))
    for part in slices(n, size + 1, budget=_CELLS_IN_CACHE):
        rows = np.empty((part.stop - part.start, size), np.float32)
        _accumulate(seen, windows, point, part.start, rows, chance, slope, by_leaf)
        bend += rows.T @ rows
    prior = 1 / (1 + np.exp(-intercepts.clip(-30, 30)))
    log_prior = _PSEUDOCOUNT * np.log(prior * (1 - prior)).sum() - _RIDGE * weights @ weights / 2
    log_likelihood = np.log(np.abs(chance + (seen.answer - 1)))
    objective = float(log_likelihood.sum() + log_prior)
    crossed, leaf_slope = by_leaf[:, :size], by_leaf[:, size] + _PSEUDOCOUNT * (1 - 2 * prior)
    leaf_bend = by_leaf[:, size + 1] + 2 * _PSEUDOCOUNT * prior * (1 - prior)
    means = crossed / leaf_bend[:, None]
    information = bend - crossed.T @ means
    step = np.linalg.solve(information + _RIDGE * np.eye(size), slope - leaf_slope @ means)
    step = np.append(step, leaf_slope / leaf_bend - means @ step)
    promise = float(step @ np.append(slope, leaf_slope)) / 2
    return _Expansion(point, chance, log_likelihood, objective, information, step, promise)


@vector_kernel
def _accumulate(
    seen: _Observations,
    windows: Windows,
    point: Floats,
    start: int,
    rows: Floats,
    chance: Floats,
    slope: Floats,
    by_leaf: Floats,
) -> None:
    """Each of `rows` becomes a step's windows, times the root of its answer's variance."""
    running, age, row, first, last, scale = windows
    size = len(row)
    values = np.empty(size)
    for at in range(len(rows)):
        step, place = int64(seen.step[start + at]), int64(seen.leaf[start + at])
        known = int64(age[step])
        odds = point[size + place]
        for j in range(size):
            near, far = step - min(first[j] - 1, known), step - min(last[j], known)
            stream = uint64(row[j])
            values[j] = (running[stream, uint64(near)] - running[stream, uint64(far)]) * scale[j]
            odds += point[j] * values[j]
        p = chance[start + at] = 1 / (1 + math.exp(-min(max(odds, -30.0), 30.0)))
        residual, variance = seen.answer[start + at] - p, p * (1 - p)
        root = math.sqrt(variance)
        for j in range(size):
            slope[j] += residual * values[j]
            by_leaf[place, j] += variance * values[j]
            rows[at, j] = root * values[j]
        by_leaf[place, size] += residual
        by_leaf[place, size + 1] += variance
