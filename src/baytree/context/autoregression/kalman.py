"""Kalman filters for a trend and seasons, in units of one unknown variance.

    value[t]     = level[t] + season[t] + noise[t]
    level[t + 1] = level[t] + slope[t] + drift[t] + a shock
    drift[t + 1] = fading drift[t]
    slope[t + 1] = damping slope[t] + a shock
    noise[t + 1] = memory noise[t] + a shock

A season is a ring of knots, each a random walk, joined by straight lines. The first value sets the
level. A filter turns each later value into an *error*, (value - mean) / spread, and under the model
these are independent with one variance. With shocks to the level alone, they are the differences.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_inline, kernel
from baytree._core.slicing import slices
from baytree._core.threads import parallel_map

MAX_KNOTS = 400

# A filter's parameters. Those of the slope and the drift are the variances that they start with.
# Each season has three: a knot's variance, what that gains in a period, and over how many knots
# they are alike at the start.
LEVEL, SLOPE, DRIFT, NOISE, DAMPING, MEMORY, FADING, UNIT, SEASONS = range(9)
PER_SEASON = 3

_N_TREND = 4  # The state is LEVEL, SLOPE, DRIFT and NOISE, and then the knots.
_WORK_PER_THREAD = 1 << 22


class Filters(NamedTuple):
    """Filters that differ only in their parameters, and have all seen the same values."""

    seasons: Floats  # Rows of period and number of knots.
    parameters: Floats
    states: Floats
    covariances: Floats

    @classmethod
    def unused(cls, seasons: Floats, parameters: Floats) -> "Filters":
        size, first, trend = state_size(seasons), _N_TREND, np.arange(_N_TREND)
        states, covariances = (
            np.zeros((len(parameters), size)),
            np.zeros((len(parameters), size, size)),
        )
        states[:, LEVEL], covariances[:, trend, trend] = np.nan, parameters[:, :_N_TREND]
        covariances[:, NOISE, NOISE] /= 1 - parameters[:, MEMORY] ** 2
        for which, knots in enumerate(seasons[:, 1].astype(np.int64).tolist()):
            variance, _, reach = parameters[:, SEASONS + PER_SEASON * which :].T[
                :PER_SEASON, :, None
            ]
            ring, own = np.arange(knots), slice(first, first + knots)
            apart = np.sin(ring * math.pi / knots) * knots / math.pi / reach  # Along a chord.
            matern = variance * (1 + apart) * np.exp(-np.minimum(apart, 40.0))
            covariances[:, own, own], first = matern[:, np.abs(ring - ring[:, None])], own.stop
        return cls(seasons, parameters, states, covariances)

    def copied(self) -> "Filters":
        return self._replace(states=self.states.copy(), covariances=self.covariances.copy())

    def follow(self, values: Floats, time: int) -> tuple[Floats, Floats]:
        """Take in the values from `time` on. Returns each filter's means and spreads for them."""
        means, spreads = np.empty((2, len(self.states), len(values)))
        cost = self.states.shape[1] ** 2
        groups = list(slices(len(means), cost * len(values), budget=_WORK_PER_THREAD))
        for part in slices(len(values), cost):

            def run(group: slice, part: slice = part) -> None:
                parameters, states, covariances = (array[group] for array in self[1:])
                rest = time, values, part.start, part.stop, means[group], spreads[group]
                _follow(self.seasons, parameters, states, covariances, *rest)

            parallel_map(run, groups)
        return means, spreads

    def turn_into_values(self, errors: Floats, counts: Ints, time: int) -> None:
        """In place, for future errors of shape (steps, paths). Filter k has `counts[k]` paths."""
        states, covariances = self.states.repeat(counts, axis=0), self.covariances.copy()
        for part in slices(len(errors), states.size + covariances.size):
            own = self.seasons, self.parameters, states, covariances
            _generate(*own, time + part.start, counts, errors[part])


def state_size(seasons: Floats) -> int:
    return _N_TREND + int(seasons[:, 1].sum())


@kernel
def _follow(
    seasons: Floats,
    parameters: Floats,
    states: Floats,
    covariances: Floats,
    time: int,
    values: Floats,
    start: int,
    stop: int,
    means: Floats,
    spreads: Floats,
) -> None:
    terms, shares, gain = _room(seasons, states.shape[1])
    for which in range(len(states)):
        own, state, covariance = parameters[which], states[which], covariances[which]
        for at in range(start, stop):
            _look(seasons, time + at, terms, shares)
            mean, spread = _mean(state, terms, shares), _gain(own, covariance, terms, shares, gain)
            means[which, at], spreads[which, at] = mean, spread * own[UNIT]
            error = (values[at] - mean) / spread
            if not math.isnan(error):
                _narrow(covariance, gain)
                _move(own, state, gain, error)
            else:
                if not math.isnan(values[at]):
                    state[LEVEL] = values[at]
                    _set_level(covariance, terms, shares)
                _move(own, state, gain, 0.0)
            _widen(own, seasons, covariance)


@kernel
def _generate(
    seasons: Floats,
    parameters: Floats,
    states: Floats,
    covariances: Floats,
    time: int,
    counts: Ints,
    errors: Floats,
) -> None:
    (terms, shares, gain), first = _room(seasons, states.shape[1]), 0
    for which in range(len(counts)):
        own, covariance = parameters[which], covariances[which]
        for step in range(len(errors) if counts[which] else 0):
            _look(seasons, time + step, terms, shares)
            spread = _gain(own, covariance, terms, shares, gain)
            for path in range(first, first + counts[which]):
                state, error = states[path], errors[step, path] * own[UNIT]
                errors[step, path] = _mean(state, terms, shares) + spread * error
                _move(own, state, gain, error)
            _narrow(covariance, gain)
            _widen(own, seasons, covariance)
        first += counts[which]


@kernel
def _room(seasons: Floats, size: int) -> tuple[Ints, Floats, Floats]:
    """The terms of the state that add up to a value, the share of each, and a gain."""
    terms = np.full(2 + 2 * len(seasons), NOISE, np.uint64)
    terms[0] = LEVEL
    return terms, np.ones(len(terms)), np.empty(size)


@bare_inline
def _look(seasons: Floats, time: int, terms: Ints, shares: Floats) -> None:
    """Find the two knots of each season that `time` lies between."""
    first = _N_TREND
    for which in range(len(seasons)):
        period, knots, slot = seasons[which, 0], int(seasons[which, 1]), 2 + 2 * which
        place = time % period * knots / period
        before = min(int(place), knots - 1)
        terms[slot], terms[slot + 1] = first + before, first + (before + 1) * (before + 1 < knots)
        shares[slot], shares[slot + 1] = before + 1 - place, place - before
        first += knots


@bare_inline
def _mean(state: Floats, terms: Ints, shares: Floats) -> float:
    mean = 0.0
    for slot in range(len(terms)):
        mean += shares[slot] * state[terms[slot]]
    return mean


@bare_inline
def _gain(own: Floats, covariance: Floats, terms: Ints, shares: Floats, gain: Floats) -> float:
    """Fill in the covariance of the state with the error, and return the value's spread."""
    for column in range(len(gain)):
        gain[column] = 0.0
    for slot in range(len(terms)):
        line, share = covariance[terms[slot]], shares[slot]
        for column in range(len(gain) if share else 0):
            gain[column] += share * line[column]
    spread = math.sqrt(max(_mean(gain, terms, shares), own[LEVEL] + own[NOISE]))  # For rounding.
    for row in range(len(gain)):
        gain[row] *= 1 / spread
    return spread


@bare_inline
def _set_level(covariance: Floats, terms: Ints, shares: Floats) -> None:
    """With a flat prior, the level is the first value less all its other terms."""
    for row in range(1, len(covariance)):
        shared = -_mean(covariance[row], terms[1:], shares[1:])
        covariance[row, LEVEL] = covariance[LEVEL, row] = shared
    covariance[LEVEL, LEVEL] = -_mean(covariance[LEVEL], terms[1:], shares[1:])


@bare_inline
def _narrow(covariance: Floats, gain: Floats) -> None:
    for row in range(len(gain)):
        line, factor = covariance[row], gain[row]
        for column in range(len(gain)):
            line[column] -= factor * gain[column]


@bare_inline
def _move(own: Floats, state: Floats, gain: Floats, error: float) -> None:
    """Correct the state by an error, and take it one step on."""
    for row in range(len(gain)):
        state[row] += gain[row] * error
    _step(own, state)


@bare_inline
def _step(own: Floats, state: Floats) -> None:
    state[LEVEL] += state[SLOPE] + state[DRIFT]
    state[SLOPE] *= own[DAMPING]
    state[DRIFT] *= own[FADING]
    state[NOISE] *= own[MEMORY]


@bare_inline
def _widen(own: Floats, seasons: Floats, covariance: Floats) -> None:
    """Take the covariance one step on, and add the shocks."""
    for row in range(len(covariance)):
        _step(own, covariance[row])
    for column in range(len(covariance)):
        _step(own, covariance[:, column])
    covariance[LEVEL, LEVEL] += own[LEVEL]
    covariance[SLOPE, SLOPE] += own[SLOPE] * (1 - own[DAMPING] ** 2)
    covariance[NOISE, NOISE] += own[NOISE]
    first = _N_TREND
    for which in range(len(seasons)):
        shock = own[SEASONS + PER_SEASON * which + 1] / seasons[which, 0]
        for knot in range(first, first + int(seasons[which, 1])):
            covariance[knot, knot] += shock
        first += int(seasons[which, 1])
