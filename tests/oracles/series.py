"""Models of real-valued series, by the multivariate t density."""

import itertools
import math
from functools import cache

import numpy as np
from scipy.stats import multivariate_t

from tests.oracles.context import MARKER, Oracle


def contexts_of(symbols, at, depth):
    """The context of index `at`, at each length."""
    past = itertools.takewhile(lambda symbol: symbol is not None, reversed(symbols[:at]))
    context = (*past, MARKER)[:depth]
    return [context[:length] for length in range(len(context) + 1)]


class RegressionOracle(Oracle):
    """Each context holds its observations, as rows of (1, lags, value), standardised."""

    def __init__(self, series, thresholds, order, depth, beta, prior, first=0):
        super().__init__([], len(thresholds) + 1, depth, beta)
        self.prior, self.variance = prior, (prior.noise / prior.scale) ** 2
        bins = [None if np.isnan(x) else sum(x > edge for edge in thresholds) for x in series]
        standard = (np.asarray(series) - prior.centre) / prior.scale
        for at in range(max(order, first), len(series)):
            row = [1.0, *standard[at - order : at][::-1], standard[at]]
            if not np.isnan(row).any():
                for context in contexts_of(bins, at, depth):
                    self.counts.setdefault(context, []).append(row)
        self.log_pe = cache(self.log_pe)

    def log_pe(self, context):
        if context not in self.counts:
            return 0.0
        rows = np.array(self.counts[context])
        shape = self.variance * np.eye(len(rows)) + rows[:, :-1] @ rows[:, :-1].T
        density = multivariate_t(shape=shape, df=2).logpdf(rows[:, -1])
        return float(density) - len(rows) * math.log(self.prior.scale)

    def estimates(self, context):
        """The intercept, the coefficients and the noise, in the series' units."""
        rows = np.array(self.counts[context])
        inputs, outputs = rows[:, :-1], rows[:, -1]
        ridge = inputs.T @ inputs + self.variance * np.eye(inputs.shape[1])
        mean = np.linalg.solve(ridge, inputs.T @ outputs)
        squares = ((outputs - inputs @ mean) ** 2).sum() + self.variance * (2 + mean @ mean)
        intercept = self.prior.centre * (1 - mean[1:].sum()) + self.prior.scale * mean[0]
        return intercept, mean[1:], self.prior.scale * math.sqrt(squares / (2 + len(rows)))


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
