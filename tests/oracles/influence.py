"""Coupled streams whose directed information is known, in nats a step, and slow twins."""

from functools import cached_property

import numba
import numpy as np
from scipy.special import entr


def noisy(bits, flip, rng):
    return bits ^ (rng.random(len(bits)) < flip)


def channel_capacity(flip):
    """From fair independent bits to their noisy copy."""
    return np.log(2) - entr([flip, 1 - flip]).sum()


class CoupledChain:
    """x is independent and uniform, and y_t has the law ``laws[y_{t-1}, x_{t-lag}]``.

    So y alone is a Markov chain, whose moves are `laws` averaged over x.
    """

    def __init__(self, laws, lag):
        self.laws, self.lag = np.array(laws, float), lag
        moves = self.laws.mean(axis=1)
        stationary = np.linalg.matrix_power(moves, 1000)[0]
        self.rate = stationary @ (
            entr(moves).sum(axis=1) - entr(self.laws).sum(axis=2).mean(axis=1)
        )

    def simulate(self, n, rng):
        x = rng.integers(self.laws.shape[1], size=n + self.lag)
        return x[self.lag :], _follow(self.laws.cumsum(axis=2), x, rng.random(n))


class Neuron:
    """A Markov chain of spikes x, with the chances `source` after a 0 and a 1, drives spikes y:

        logit P(y_t = 1) = bias + sum_i own[i] y_{t-1-i} + sum_i kernel[i] x_{t-lag-i}

    y alone is then no chain of any order.
    """

    def __init__(self, source, bias, own, kernel, lag):
        self.source, self.own, self.lag = np.array(source, float), np.array(own, float), lag
        bits = np.arange(2 ** len(kernel))[:, None] >> np.arange(len(kernel)) & 1
        self.drive = bias + bits @ np.array(kernel, float)

    def simulate(self, n, rng):
        x, y, _ = _fire(
            self.source, self.drive, self.own, rng.random((n + self.lag + 500, 2)), False
        )
        return x[-n:], y[-n - self.lag : -self.lag]

    @cached_property
    def rate(self):
        """The mean divergence of the true law from that of the exact filter, over a long run."""
        uniforms = np.random.default_rng(0).random((2_000_000, 2))
        return _fire(self.source, self.drive, self.own, uniforms, True)[2]


def correlations(errors, signals, n_lags):
    n = errors.shape[1]
    return np.array(
        [
            [error[lag:] @ signal[: n - lag] for lag in range(1, n_lags + 1)]
            for error in errors
            for signal in signals
        ]
    )


def window_sums(streams, age, windows):
    return np.array(
        [
            [
                sum(streams[row, t - lag] for lag in range(first, min(last, age[t]) + 1))
                / np.sqrt(last - first + 1)
                for row, first, last in windows
            ]
            for t in range(len(age))
        ]
    )


@numba.njit(cache=True)
def _follow(cumulative, x, uniforms):
    y, last = np.empty(len(uniforms), np.int64), 0
    for t, uniform in enumerate(uniforms):
        last = y[t] = np.searchsorted(cumulative[last, x[t], :-1], uniform)
    return y


@numba.njit(cache=True)
def _fire(source, drive, own, uniforms, filters):
    n, size = len(uniforms), len(drive)
    x, y, pushed = np.zeros(n, np.int64), np.zeros(n, np.int64), np.zeros(n + len(own) + 1)
    belief, prior, odds, state, total = np.full(size, 1 / size), np.empty(size), np.exp(drive), 0, 0
    for t in range(n):
        x[t] = uniforms[t, 0] < source[state & 1]
        state, factor = (2 * state + x[t]) % size, np.exp(-pushed[t])
        true = odds[state] / (odds[state] + factor)
        if uniforms[t, 1] < true:
            y[t] = 1
            pushed[t + 1 : t + 1 + len(own)] += own
        if filters:
            prior[:] = chance = 0.0
            for past in range(size):
                prior[2 * past % size] += belief[past] * (1 - source[past & 1])
                prior[2 * past % size + 1] += belief[past] * source[past & 1]
            for past in range(size):
                belief[past] = prior[past] * odds[past] / (odds[past] + factor)
                chance += belief[past]
            for past in range(size):
                belief[past] = (
                    belief[past] / chance if y[t] else (prior[past] - belief[past]) / (1 - chance)
                )
            belief /= belief.sum()
            total += true * np.log(true / chance) + (1 - true) * np.log((1 - true) / (1 - chance))
    return x, y, total / n
