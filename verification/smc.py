"""Repeated runs against known answers: the bias, and whether the reported error is the real one."""

from functools import partial

import numpy as np
from scipy import stats

from baytree import smc
from benchmarks.harness import case, shared_path
from tests.oracles import evidences
from tests.oracles import smc as models

SUITE_RUNS = 10


def _calibration(problem, estimate, truth, n_runs):
    runs = [estimate(rng=seed) for seed in range(100, 100 + n_runs)]
    errors = np.array([run.log_evidence - truth for run in runs])
    ratios, reported = np.exp(errors), np.array([run.log_evidence_error for run in runs])
    return {
        "Problem": problem,
        "Runs": n_runs,
        "Mean estimate / truth": f"{ratios.mean():.3f} ± {stats.sem(ratios):.3f}",
        "RMS error (nats)": f"{np.sqrt(np.mean(errors**2)):.3f}",
        "Reported error": f"{reported.mean():.3f}",
        "Within 3 errors": int(np.sum(np.abs(errors) <= 3 * reported)),
        "Not mixed": sum(not run.mixed for run in runs),
    }


@case
def filters():
    flow = np.genfromtxt(shared_path("data", "series", "nile.csv"), delimiter=",", names=True)[
        "volume"
    ]
    model, truth = models.local_level(**models.NILE), models.kalman(flow, **models.NILE)[0]
    for method in ("bootstrap", "guided", "auxiliary"):
        estimate = partial(smc.particle_filter, model, flow, method=method)
        yield _calibration(f"Nile, {method}", estimate, truth, 100)
    returns = models.read_returns(shared_path("data"))
    estimate = partial(smc.particle_filter, models.volatility(*models.VOLATILITY), returns)
    yield _calibration("Volatility, bootstrap", estimate, -558.68636, 100)
    seen = models.bearings_seen(np.random.default_rng(2))
    estimate = partial(smc.particle_filter, models.bearings(), seen)
    truth = estimate(n_particles=10**6, n_runs=10, rng=0).log_likelihood
    yield _calibration("Bearings only, against 10 million particles", estimate, truth, 30)


@case
def sonar():
    problem = models.logistic(*models.read_sonar(shared_path("data")))
    yield _calibration("Sonar, with gradient", partial(smc.temper, *problem), -125.45525, 8)
    yield _calibration("Sonar, no gradient", partial(smc.temper, *problem[:2]), -125.45525, 2)


def _suite(problems):
    for name, build in problems.items():
        problem = build()
        yield _calibration(name, problem.solve, problem.truth, SUITE_RUNS)


@case
def tuned_on():
    yield from _suite(evidences.TUNED_ON)


@case
def set_aside():
    """No setting was chosen by looking at these."""
    yield from _suite(evidences.SET_ASIDE)


@case
def rastrigin():
    box, n_runs = stats.uniform(np.full(10, -5.12), 10.24), 20
    runs = [smc.minimize(models.rastrigin, box, rng=100 + seed) for seed in range(n_runs)]
    yield {
        "Problem": "Rastrigin, d=10",
        "Found the global minimum": f"{sum(run.fun < 1e-6 for run in runs)} of {n_runs}",
        "Worst value": f"{max(run.fun for run in runs):.1e}",
        "Evaluations a run": f"{np.mean([run.n_evaluations for run in runs]):,.0f}",
    }
