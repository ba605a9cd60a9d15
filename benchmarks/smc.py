"""Particle filters and samplers against particles, JAX and blackjax."""

import time
from functools import partial

import numpy as np

from baytree import smc
from benchmarks import smc_jax
from benchmarks.harness import best_times, case, faster, shared_path
from benchmarks.smc_particles import particles_times
from tests.oracles import smc as models

VOLATILITY_LOG_LIKELIHOOD = -558.686
SONAR_LOG_EVIDENCE = -125.455
SONAR_ERROR = 0.25
SONAR_RUNS = 16


def _filter(model, returns, n):
    return lambda: smc.particle_filter(model, returns, n_particles=n, rng=0).log_likelihood


@case
def numpy_filter():
    returns, model = models.read_returns(shared_path("data")), models.volatility(*models.VOLATILITY)
    jobs = [("filter", 1000, 5), ("filter", 100_000, 2)]
    peer = particles_times(returns, models.VOLATILITY, jobs)
    for (_, n, _), (theirs, estimate), target in zip(jobs, peer, [4, 2.5], strict=True):
        assert abs(estimate - VOLATILITY_LOG_LIKELIHOOD) < 100 / n**0.5
        (ours,) = best_times(_filter(model, returns, n))
        yield faster(f"Volatility filter, NumPy model, N={n:,}", ours, "particles", theirs, target)


@case
def smoother():
    returns, model = models.read_returns(shared_path("data")), models.volatility(*models.VOLATILITY)
    [(theirs, _)] = particles_times(returns, models.VOLATILITY, [("smooth", 1000, 2)])
    (ours,) = best_times(lambda: smc.smooth(model, returns, n_particles=1000, rng=0))
    yield faster("Volatility smoother, N=1,000", ours, "particles", theirs, 1)


@case
def compiled_filter():
    returns, n = models.read_returns(shared_path("data")), 100_000
    compiled = _filter(models.compiled_volatility(*models.VOLATILITY), returns, n)
    for name, tuned in [("blackjax's resampler", False), ("linear-time resampler", True)]:
        peer = partial(smc_jax.volatility_filter(returns, models.VOLATILITY, n, tuned), 0)
        assert np.allclose([compiled(), peer()], VOLATILITY_LOG_LIKELIHOOD, rtol=0, atol=0.3)
        ours, theirs = best_times(compiled, peer)
        work = f"Volatility filter, compiled model, N={n:,}"
        yield faster(work, ours, f"jitted JAX, {name}", theirs, 2)


def _time_to_accuracy(estimate):
    """The time of a run, scaled by error^2 to the time for `SONAR_ERROR`; and that error."""
    errors, times = [], []
    for seed in range(SONAR_RUNS):
        started = time.perf_counter()
        errors.append(estimate(seed) - SONAR_LOG_EVIDENCE)
        times.append(time.perf_counter() - started)
    error = np.sqrt(np.mean(np.square(errors)))
    return np.median(times) * (error / SONAR_ERROR) ** 2, f"{error:.2f} in {np.median(times):.2f} s"


@case
def sonar():
    data = models.read_sonar(shared_path("data"))
    problem = models.logistic(*data)
    ours, ours_measured = _time_to_accuracy(
        lambda seed: smc.temper(*problem, n_particles=1000, rng=seed).log_evidence
    )
    # Particles, moves, leapfrog steps and step size, the best of the few settings that were tried.
    peers = {
        "diagonal": smc_jax.tempered_hmc(*data, 1000, 3, 15, 0.1, dense=False),
        "dense": smc_jax.tempered_hmc(*data, 1000, 2, 4, 0.35),
    }
    for mass, peer in peers.items():
        theirs, measured = _time_to_accuracy(peer)
        work = f"Sonar evidence to an error of {SONAR_ERROR} (measured: {ours_measured})"
        yield faster(work, ours, f"blackjax, {mass} mass (measured: {measured})", theirs, 2)
