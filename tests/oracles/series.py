"""Models of real-valued series, by the multivariate t density."""

import itertools
import math
from functools import cache

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_t

from tests.oracles.context import MARKER, Oracle


def contexts_of(symbols, at, depth):
    """The context of index `at`, at each length."""
    past = itertools.takewhile(lambda symbol: symbol is not None, reversed(symbols[:at]))
    context = (*past, MARKER)[:depth]
    return [context[:length] for length in range(len(context) + 1)]


class RegressionOracle(Oracle):
    """Each context holds its observations, as rows of (1, lags, value), standardised."""

    def __init__(self, series, thresholds, order, depth, beta, prior, n_lags=0):
        super().__init__([], len(thresholds) + 1, depth, beta)
        self.prior, self.variance = prior, (prior.noise / prior.scale) ** 2
        bins = [None if np.isnan(x) else sum(x > edge for edge in thresholds) for x in series]
        standard = (np.asarray(series) - prior.centre) / prior.scale
        for at in range(max(order, n_lags), len(series)):
            row = [1.0, *standard[at - order : at][::-1], standard[at]]
            if not np.isnan([*row, *standard[at - n_lags : at]]).any():
                for context in contexts_of(bins, at, depth):
                    self.counts.setdefault(context, []).append(row)
        self.log_pe = cache(self.log_pe)
        # The coefficients' prior: a ridge, and a regression on the parent's observations.
        parent = np.array(prior.parent) if prior.parent else np.zeros((order + 2, order + 2))
        pull = np.eye(order + 1) + parent[: order + 1, : order + 1]
        self.precision = self.variance * pull
        self.mean = np.linalg.solve(pull, parent[-1, : order + 1])

    def log_pe(self, context):
        if context not in self.counts:
            return 0.0
        rows = np.array(self.counts[context])
        inputs = rows[:, :-1]
        shape = np.eye(len(rows)) + inputs @ np.linalg.solve(self.precision, inputs.T)
        density = multivariate_t(inputs @ self.mean, self.variance * shape, df=2).logpdf(
            rows[:, -1]
        )
        return float(density) - len(rows) * math.log(self.prior.scale)

    def estimates(self, context):
        """The intercept, the coefficients and the noise, in the series' units."""
        rows = np.array(self.counts[context])
        inputs, outputs = rows[:, :-1], rows[:, -1]
        pulled = inputs.T @ outputs + self.precision @ self.mean
        mean = np.linalg.solve(inputs.T @ inputs + self.precision, pulled)
        moved = (mean - self.mean) @ self.precision @ (mean - self.mean)
        squares = ((outputs - inputs @ mean) ** 2).sum() + 2 * self.variance + moved
        intercept = self.prior.centre * (1 - mean[1:].sum()) + self.prior.scale * mean[0]
        return intercept, mean[1:], self.prior.scale * math.sqrt(squares / (2 + len(rows)))


def trend_covariance(parameters, seasons, n):
    """Of n values under one filter, from the covariance of each part, with the first level at 0."""
    level, slope, drift, noise, damping, memory, fading, unit, *rest = parameters
    times = np.arange(n)
    apart, both = abs(times - times[:, None]), np.minimum(times, times[:, None])
    before = times < times[:, None]
    steps = level * np.eye(n) + slope * damping**apart + drift * fading ** (times + times[:, None])
    total = before @ steps @ before.T + noise / (1 - memory**2) * memory**apart
    for (period, knots), (size, gain, reach) in zip(
        seasons, np.reshape(rest, (-1, 3)), strict=True
    ):
        knots = int(knots)
        places = np.arange(knots) * period / knots
        shares = np.array([np.interp(times, places, row, period=period) for row in np.eye(knots)])
        ring = np.exp(2j * np.pi * np.arange(knots) / knots) * knots / (2 * np.pi)
        chords = abs(ring - ring[:, None]) / reach
        total += shares.T @ (size * (1 + chords) * np.exp(-chords)) @ shares
        total += gain / period * both * (shares.T @ shares)
    return unit**2 * total


def trend_log_evidence(series, baseline, noise):
    """The density of the known values less the first, summed over a baseline's filters."""
    known = np.flatnonzero(~np.isnan(series))
    values = np.log(series[known]) if baseline.log else series[known]
    contrasts = np.eye(len(series))[known[1:]] - np.eye(len(series))[known[0]]
    densities = []
    for parameters in baseline.filters:
        shape = (
            contrasts @ trend_covariance(parameters, baseline.seasons, len(series)) @ contrasts.T
        )
        densities.append(
            multivariate_t(shape=noise**2 * shape, df=2).logpdf(values[1:] - values[0])
        )
    return logsumexp(densities + baseline.log_priors) - baseline.log * values[1:].sum()


def switching_series(rng, n):
    """Three regimes, chosen by the signs of the last two values."""
    values = [0.0, 0.0]
    for noise in rng.normal(size=n).tolist():
        last, before = values[-1], values[-2]
        if last > 0:
            values.append(0.7 * last - 0.3 * before + 0.4 * noise)
        elif before > 0:
            values.append(-0.3 * last - 0.2 * before + 0.3 * noise)
        else:
            values.append(0.5 * last + 0.2 * noise)
    return np.array(values[2:])
