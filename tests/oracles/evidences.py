"""Hard static problems whose evidence or probability is known, by formula or by quadrature."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import integrate, special, stats

from baytree import smc


class Problem(NamedTuple):
    """A log likelihood or, with a threshold, a rare event's score. `truth` is a log."""

    prior: Any
    function: Any
    truth: float
    threshold: float | None = None

    def solve(self, **options):
        if self.threshold is None:
            return smc.temper(self.prior, self.function, **options)
        return smc.rare_event(self.prior, self.function, self.threshold, **options)


def log_normal(x, mean, std):
    return -0.5 * ((x - mean) / std) ** 2 - np.log(std) - math.log(2 * math.pi) / 2


def box(low, high, d):
    return stats.uniform(np.full(d, float(low)), high - low)


def log_integral(log_function, low, high, n=20_001):
    grid = np.linspace(low, high, n)
    logs = log_function(grid)
    return logs.max() + math.log(integrate.simpson(np.exp(logs - logs.max()), x=grid))


def funnel(d=10, std=3.0):
    def log_likelihood(x):
        rest = log_normal(x[:, 1:], 0, np.exp(x[:, :1] / 2)).sum(axis=1)
        return log_normal(x[:, 0], 0, std) + rest

    def inside(v):
        return log_normal(v, 0, std) + (d - 1) * np.log(special.erf(10 / np.sqrt(2 * np.exp(v))))

    truth = log_integral(inside, -10, 10) - d * math.log(20)
    return Problem(box(-10, 10, d), log_likelihood, truth)


def correlated_funnel(d=10, correlation=0.95):
    """The box cuts off under 1e-4 of it."""
    rest = stats.multivariate_normal(cov=correlation + (1 - correlation) * np.eye(d - 1))

    def log_likelihood(x):
        v = x[:, 0]
        return (
            log_normal(v, 0, 1) + rest.logpdf(x[:, 1:] * np.exp(-v / 2)[:, None]) - (d - 1) * v / 2
        )

    return Problem(box(-20, 20, d), log_likelihood, -d * math.log(40))


def modes(centres, stds, prior_std=3.0):
    """Round Gaussians of equal mass, under a Gaussian prior."""
    centres, stds = np.asarray(centres, float), np.asarray(stds, float)[:, None]

    def log_likelihood(x):
        each = log_normal(x[:, None], centres, stds).sum(axis=2)
        return np.logaddexp.reduce(each, axis=1) - math.log(len(stds))

    masses = log_normal(centres, 0, np.hypot(stds, prior_std)).sum(axis=1)
    truth = special.logsumexp(masses) - math.log(len(stds))
    return Problem(stats.norm(np.zeros(centres.shape[1]), prior_std), log_likelihood, truth)


def unequal_modes(d=5, narrow=0.1):
    return modes([np.full(d, 2), np.full(d, -2)], [narrow, 1])


def eggbox():
    def log_likelihood(x):
        return (2 + np.cos(x[..., 0] / 2) * np.cos(x[..., 1] / 2)) ** 5

    grid = (np.arange(1000) + 0.5) * 2 * np.pi / 1000  # The box is 25 reflections of this square.
    logs = log_likelihood(np.stack(np.meshgrid(grid, grid), axis=-1))
    truth = special.logsumexp(logs) - math.log(logs.size)
    return Problem(box(0, 10 * np.pi, 2), log_likelihood, truth)


def shells(d):
    centre = np.eye(d)[0] * 3.5

    def log_likelihood(x):
        radii = (np.linalg.norm(x - side * centre, axis=1) for side in (1, -1))
        return np.logaddexp(*(log_normal(radius, 2, 0.1) for radius in radii))

    sphere = math.log(2) + d / 2 * math.log(math.pi) - math.lgamma(d / 2)
    one = sphere + log_integral(lambda r: log_normal(r, 2, 0.1) + (d - 1) * np.log(r), 1, 3)
    return Problem(box(-6, 6, d), log_likelihood, math.log(2) + one - d * math.log(12))


def log_gamma(d):
    """Beaujean and Caldwell's four skewed modes. The box cuts off under 1e-4."""

    def skewed(x, centre):
        return 30 * (x - centre) - np.exp(30 * (x - centre)) + math.log(30)

    def log_likelihood(x):
        first = np.logaddexp(skewed(x[:, 0], 1 / 3), skewed(x[:, 0], 2 / 3))
        second = np.logaddexp(*(log_normal(x[:, 1], mean, 1 / 30) for mean in (1 / 3, 2 / 3)))
        half = d // 2 + 1
        rest = np.c_[skewed(x[:, 2:half], 2 / 3), log_normal(x[:, half:], 2 / 3, 1 / 30)]
        return first + second + rest.sum(axis=1) - math.log(4)

    return Problem(box(0, 1, d), log_likelihood, 0.0)


def rosenbrock(d):
    def link(x, following):
        return -100 * (following - x**2) ** 2 - (1 - x) ** 2

    grid = (np.arange(1000) + 0.5) / 100 - 5
    transfer = np.exp(link(grid[:, None], grid)) / len(grid)
    message = np.full(len(grid), 1 / len(grid))
    for _ in range(d - 1):
        message = message @ transfer
    return Problem(
        box(-5, 5, d), lambda x: link(x[:, :-1], x[:, 1:]).sum(axis=1), math.log(message.sum())
    )


def heavy_tails(d):
    """Independent Cauchy likelihoods."""
    truth = d * math.log(2 * math.atan(500) / math.pi / 100)
    return Problem(box(-50, 50, d), lambda x: -np.log(0.1 * np.pi * (1 + 100 * x**2)).sum(1), truth)


def eight_schools(centred=False):
    """Rubin's (1981) coaching effects, with mu ~ N(0, 5) and tau ~ half-Cauchy(5)."""
    effects = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
    errors = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])

    def log_likelihood(x):
        mu, tau, rest = x[:, :1], x[:, 1:2], x[:, 2:]
        if centred:  # The schools' own prior is then part of the likelihood, over a wide stand-in.
            terms = log_normal(effects, rest, errors) + log_normal(rest, mu, tau)
            return (terms - log_normal(rest, 0, 30)).sum(axis=1)
        return log_normal(effects, mu + tau * rest, errors).sum(axis=1)

    def marginal(logs):
        laws = (stats.multivariate_normal(cov=25 + np.diag(errors**2 + t**2)) for t in np.exp(logs))
        prior = stats.halfcauchy(0, 5).logpdf(np.exp(logs)) + logs
        return prior + [law.logpdf(effects) for law in laws]

    schools = stats.norm(np.zeros(8), 30 if centred else 1)
    prior = [stats.norm(0, 5), stats.halfcauchy(0, 5), schools]
    return Problem(prior, log_likelihood, log_integral(marginal, -12, 7, 201))


def pine(strength, density):
    """A straight line, with Carlin and Chib's (1995) priors for Williams' radiata pine."""
    centred, variance = density - density.mean(), stats.invgamma(3, scale=2 * 300**2)

    def log_likelihood(x):
        return log_normal(strength, x[:, :1] + x[:, 1:2] * centred, np.sqrt(x[:, 2:])).sum(axis=1)

    def marginal(logs):
        shared, mean = 1e6 + 1e4 * np.outer(centred, centred), 3000 + 185 * centred
        laws = (
            stats.multivariate_normal(mean, shared + v * np.eye(len(mean))) for v in np.exp(logs)
        )
        return variance.logpdf(np.exp(logs)) + logs + [law.logpdf(strength) for law in laws]

    prior = [stats.norm(3000, 1000), stats.norm(185, 100), variance]
    return Problem(prior, log_likelihood, log_integral(marginal, 9, 14, 201))


def _event(d, score, threshold, probability):
    return Problem(stats.norm(np.zeros(d)), score, math.log(probability), threshold)


def _normal_mean(function):
    return integrate.quad(lambda u: stats.norm.pdf(u) * function(u), -12, 12, epsabs=0, limit=200)[
        0
    ]


def four_branch(near=3.0, far=3.5):
    def score(x):
        along, across = (x[:, 0] + x[:, 1]) / 2**0.5, (x[:, 0] - x[:, 1]) / 2**0.5
        return np.maximum(abs(along) - near - 0.2 * across**2, 2**0.5 * (abs(across) - far))

    def given(across):
        return 1.0 if abs(across) > far else 2 * stats.norm.sf(near + 0.2 * across**2)

    return _event(2, score, 0.0, _normal_mean(given))


def parabolic():
    """Der Kiureghian and Dakessian's, with two design points."""
    truth = _normal_mean(lambda u: stats.norm.sf(5 - 0.5 * (u - 0.1) ** 2))
    return _event(2, lambda x: x[:, 1] + 0.5 * (x[:, 0] - 0.1) ** 2, 5.0, truth)


def largest(d, threshold):
    truth = -math.expm1(d * stats.norm.logcdf(threshold))
    return _event(d, partial(np.max, axis=1), threshold, truth)


def decoy(d, near=4.0, far=5.0):
    """After Breitung: the score leads along one axis, but rises late and steeply along another."""

    def score(x):
        return np.maximum(x[:, 0] - far, 10 * (x[:, 1] - near))

    return _event(d, score, 0.0, 1 - stats.norm.cdf(near) * stats.norm.cdf(far))


def product(threshold=12.0):
    truth = _normal_mean(lambda u: stats.norm.sf(threshold / max(abs(u), 1e-9)))
    return _event(2, lambda x: x[:, 0] * x[:, 1], threshold, truth)


def outside_ball(d, probability=1e-8):
    return _event(d, lambda x: (x**2).sum(axis=1), stats.chi2(d).isf(probability), probability)


def total(law, d, law_of_total, probability=1e-12):
    threshold = float(law_of_total.isf(probability))
    return Problem(law(np.zeros(d)), partial(np.sum, axis=1), math.log(probability), threshold)


def turned_funnel(d=6):
    """A funnel along no coordinate. The likelihood is its density over the prior's."""
    turn, upright = stats.ortho_group.rvs(d, random_state=0), funnel(d, 1.5).function
    prior = stats.norm(np.zeros(d), 10)
    return Problem(prior, lambda x: upright(x @ turn) - log_normal(x, 0, 10).sum(axis=1), 0.0)


def scattered_modes(count=20, d=3):
    rng = np.random.default_rng(0)
    return modes(rng.normal(0, 3, (count, d)), np.geomspace(0.05, 0.5, count))


def outside_cube(d, reach):
    truth = -math.expm1(d * math.log1p(-2 * stats.norm.sf(reach)))
    return _event(d, lambda x: np.abs(x).max(axis=1), reach, truth)


TUNED_ON = {
    "Funnel, d=10": funnel,
    "Centred eight schools": partial(eight_schools, centred=True),
    "Narrow and wide modes, d=5": unequal_modes,
    "Eggbox": eggbox,
    "Shells, d=2": partial(shells, 2),
    "LogGamma, d=10": partial(log_gamma, 10),
    "Rosenbrock, d=5": partial(rosenbrock, 5),
    "Rosenbrock, d=10": partial(rosenbrock, 10),
    "Four branches": four_branch,
    "Parabola": parabolic,
    "Decoy, d=2": partial(decoy, 2),
    "Largest of 10 Gaussians": partial(largest, 10, 6.0),
    "Outside a ball, d=8": partial(outside_ball, 8),
    "Sum of 20 Gaussians": partial(total, stats.norm, 20, stats.norm(0, 20**0.5)),
    "Sum of 10 exponentials": partial(total, stats.expon, 10, stats.gamma(10)),
    "Cauchy tail": partial(total, stats.cauchy, 1, stats.cauchy()),
}
SET_ASIDE = {
    "Correlated funnel, d=10": correlated_funnel,
    "Funnel, d=16": partial(funnel, 16, 2.0),
    "Turned funnel, d=6": turned_funnel,
    "Three unequal modes, d=4": partial(
        modes, [[3, 0, -2, 1], [-2, -2, 2, 0], [0, 3, 3, -3]], [0.05, 1, 0.3]
    ),
    "Twenty unequal modes, d=3": scattered_modes,
    "Narrow and wide modes, d=12": partial(unequal_modes, 12, 0.4),
    "Shells, d=10": partial(shells, 10),
    "Rosenbrock, d=2": partial(rosenbrock, 2),
    "Cauchy likelihoods, d=6": partial(heavy_tails, 6),
    "Decoy, d=10": partial(decoy, 10, 4.5, 5.0),
    "Product of two Gaussians": product,
    "Outside a cube, d=5": partial(outside_cube, 5, 5.0),
}
