"""Models with known answers, for the tests, the benchmarks and the statistical checks."""

import math

import numpy as np
from scipy import stats

from baytree import smc

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
NILE = {"mean": 1000.0, "first": 1e5, "step": 1469.1, "noise": 15099.0}
VOLATILITY = (-1.02, 0.9702, 0.178)


def log_normal(x, mean, variance):
    return -0.5 * (x - mean) ** 2 / variance - (0.5 * math.log(variance) + LOG_ROOT_TWO_PI)


def local_level(mean=0.0, first=1.0, step=1.0, noise=1.0):
    """A random walk seen through noise, with the best proposal and the exact look-ahead."""

    def conditioned(centre, variance, y, n, rng):
        gain = variance / (variance + noise)
        centre, variance = centre + gain * (y - centre), gain * noise
        x = centre + math.sqrt(variance) * rng.standard_normal(n)
        return x, log_normal(x, centre, variance)

    return smc.StateSpaceModel(
        initial=lambda n, rng: rng.normal(mean, math.sqrt(first), n),
        transition=lambda t, x, rng: x + math.sqrt(step) * rng.standard_normal(len(x)),
        log_likelihood=lambda t, x, y: log_normal(y, x, noise),
        log_transition=lambda t, previous, x: log_normal(x, previous, step),
        proposal=lambda t, previous, y, rng: conditioned(previous, step, y, len(previous), rng),
        initial_proposal=lambda n, y, rng: conditioned(mean, first, y, n, rng),
        log_initial=lambda x: log_normal(x, mean, first),
        lookahead=lambda t, previous, y: log_normal(y, previous, step + noise),
        observe=lambda t, x, rng: x + math.sqrt(noise) * rng.standard_normal(len(x)),
    )


def kalman(series, mean=0.0, first=1.0, step=1.0, noise=1.0):
    """The exact log likelihood, filtered means and filtered variances of `local_level`."""
    log_likelihood, variance, means, variances = 0.0, first - step, [], []
    for y in series:
        variance += step
        if not np.isnan(y):
            log_likelihood += log_normal(y, mean, variance + noise)
            gain = variance / (variance + noise)
            mean, variance = mean + gain * (y - mean), gain * noise
        means.append(mean)
        variances.append(variance)
    return log_likelihood, np.array(means), np.array(variances)


def volatility(mu, rho, sigma):
    return smc.StateSpaceModel(
        initial=lambda n, rng: rng.normal(mu, sigma / math.sqrt(1 - rho**2), n),
        transition=lambda t, x, rng: mu + rho * (x - mu) + sigma * rng.standard_normal(len(x)),
        log_likelihood=lambda t, x, y: -0.5 * (x + y * y * np.exp(-x)) - LOG_ROOT_TWO_PI,
        log_transition=lambda t, old, x: log_normal(x, mu + rho * (old - mu), sigma**2),
    )


def compiled_volatility(*parameters):
    def initial(rng, mu, rho, sigma):
        return mu + sigma / math.sqrt(1 - rho**2) * rng.standard_normal()

    def transition(t, x, rng, mu, rho, sigma):
        return mu + rho * (x - mu) + sigma * rng.standard_normal()

    def log_likelihood(t, x, y, mu, rho, sigma):
        return -0.5 * (x + y * y * math.exp(-x)) - LOG_ROOT_TWO_PI

    return smc.CompiledModel(initial, transition, log_likelihood, args=parameters)


def growth():
    """Gordon, Salmond and Smith's first example. Its state's sign is often in doubt."""

    def transition(t, x, rng):
        drift = x / 2 + 25 * x / (1 + x**2) + 8 * math.cos(1.2 * t)
        return drift + math.sqrt(10) * rng.standard_normal(len(x))

    return smc.StateSpaceModel(
        initial=lambda n, rng: rng.normal(0, math.sqrt(2), n),
        transition=transition,
        log_likelihood=lambda t, x, y: log_normal(y, x**2 / 20, 1.0),
        observe=lambda t, x, rng: x**2 / 20 + rng.standard_normal(len(x)),
    )


def bearings(start=(0.0, 0.0, 0.4, -0.05), spread=(0.5, 0.005, 0.3, 0.01)):
    """Their second: position and speed on two axes, of which only the bearing is seen."""

    def transition(t, x, rng):
        push, moved = 0.001 * rng.standard_normal((len(x), 2)), x.copy()
        moved[:, ::2] += x[:, 1::2] + push / 2
        moved[:, 1::2] += push
        return moved

    return smc.StateSpaceModel(
        initial=lambda n, rng: np.add(start, spread * rng.standard_normal((n, 4))),
        transition=transition,
        log_likelihood=lambda t, x, y: log_normal(y, np.arctan(x[:, 2] / x[:, 0]), 0.005**2),
        observe=lambda t, x, rng: np.arctan(x[:, 2] / x[:, 0]) + rng.normal(0, 0.005, len(x)),
    )


def bearings_seen(rng):
    """Their target, which passes close to the observer."""
    return simulate(bearings((-0.05, 0.001, 0.7, -0.055), np.zeros(4)), 24, rng)


def simulate(model, n_steps, rng):
    x, seen = model.initial(1, rng), []
    for t in range(n_steps):
        x = model.transition(t, x, rng) if t else x
        seen.append(model.observe(t, x, rng)[0])
    return np.array(seen)


def read_returns(data_dir):
    rates = np.genfromtxt(data_dir / "series/ecb_gbp_usd_1999_2001.csv", delimiter=",", names=True)
    return 100 * np.diff(np.log(rates["gbp_per_eur"] / rates["usd_per_eur"]))


def read_sonar(data_dir):
    """Each row's predictors times its sign, and the prior's standard deviations."""
    cells = np.loadtxt(data_dir / "tables/sonar.csv", delimiter=",", dtype=str)
    predictors = np.column_stack(
        [np.ones(len(cells)), stats.zscore(cells[:, :-1].astype(float)) / 2]
    )
    signs = np.where(cells[:, -1] == "R", 1.0, -1.0)
    return signs[:, None] * predictors, np.array([20.0] + [5.0] * 60)


def logistic(signed, scales):
    """The prior, log likelihood and gradient of a logistic regression."""

    def log_likelihood(beta):
        margins = beta @ signed.T
        return (np.minimum(margins, 0) - np.log1p(np.exp(-np.abs(margins)))).sum(axis=1)

    def gradient(beta):
        return (1 / (1 + np.exp(beta @ signed.T))) @ signed

    return stats.norm(0, scales), log_likelihood, gradient


class Regression:
    """Linear regression with unit noise and a standard normal prior, solved exactly."""

    def __init__(self, n, d, rng):
        self.design = rng.normal(size=(n, d)) + rng.normal(size=(n, 1))
        self.response = self.design @ rng.normal(size=d) + rng.normal(size=n)
        self.prior = stats.norm(np.zeros(d))
        covariance = np.linalg.inv(np.eye(d) + self.design.T @ self.design)
        self.mean = covariance @ self.design.T @ self.response
        self.std = np.sqrt(np.diag(covariance))

    def log_evidence(self, rows=slice(None)):
        design = self.design[rows]
        covariance = np.eye(len(design)) + design @ design.T
        return stats.multivariate_normal(cov=covariance).logpdf(self.response[rows])

    def log_likelihood(self, x, rows=slice(None)):
        return log_normal(self.response[rows], x @ self.design[rows].T, 1.0).sum(axis=1)

    def gradient(self, x, rows=slice(None)):
        return (self.response[rows] - x @ self.design[rows].T) @ self.design[rows]


def rastrigin(x):
    return (10 + x**2 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)
