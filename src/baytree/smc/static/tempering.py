"""Adaptive tempering: from the prior to the posterior, through prior * likelihood^temperature."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from baytree._core.errors import InputError
from baytree._core.progress import Progress, Report
from baytree._core.randomness import Seed
from baytree.smc import checks
from baytree.smc.pooling import pool, surviving_runs
from baytree.smc.population import Population
from baytree.smc.priors import Prior
from baytree.smc.static.calls import Function, share_out
from baytree.smc.static.importance import SAMPLED, finish
from baytree.smc.static.scouts import Survey
from baytree.smc.static.targets import Target
from baytree.smc.static.waste_free import MOST_STEPS, Effort, Sampler, warn_unless_mixed


def temper(
    prior: Any,
    log_likelihood: Function,
    gradient: Function | None = None,
    *,
    vectorized: bool = True,
    n_particles: int = 4000,
    ess_target: float = 0.7,
    max_moves: int = 2000,
    n_runs: int = 1,
    executor: Executor | None = None,
    rng: Seed = None,
    progress: Progress = False,
) -> Population:
    """Sample a posterior and estimate its evidence.

    Parameters
    ----------
    prior : distribution, or list or dict of distributions
        Anything with SciPy's `rvs` and `logpdf`. A list holds independent parts side by side. A
        dict names them, and your functions then take a dict with an (N, ...) array for each name.
    log_likelihood : callable
        From an (N, d) array to (N,). It may be -inf. It sees only points that the prior allows.
    gradient : callable, optional
        The log likelihood's, shaped like its argument. With it, moves are Hamiltonian.
    vectorized : bool
        If False, your functions take one point, with no axis of N.
    n_particles : int
        The number of calls is roughly in proportion.
    ess_target : float
        Each rise in temperature leaves this share of the particles as effective sample size.
    max_moves : int
        Chains move until mixed, but no longer than this at one temperature.
    executor : concurrent.futures.Executor, optional
        It shares out the calls of a lone run, or else whole runs.
    n_runs, rng, progress
        As for `run`.

    Returns
    -------
    Population
        With particles of shape (N, d), and the temperatures in `trace.levels`.

    Warns
    -----
    MixingWarning
        If `max_moves` was too few, or importance sampling is at odds with the particles and cannot
        settle the matter.

    Examples
    --------
    >>> from scipy import stats
    >>> from baytree import smc
    >>> posterior = smc.temper(stats.norm(0, 1), lambda x: stats.norm.logpdf(2, x[:, 0]), rng=0)
    >>> print(f"{posterior.log_evidence:.1f} {posterior.mean[0]:.1f}")
    -2.3 1.0
    """
    checks.functions(log_likelihood=log_likelihood)
    checks.optional_functions(gradient=gradient)
    effort = Effort(n_particles, ess_target, max_moves)
    law = Prior(prior)
    caller, executor = share_out(law.shapes, vectorized, executor, n_runs)
    new_target = partial(Target, law, caller, "log_likelihood", log_likelihood, gradient)
    job = partial(_temper, new_target, effort)
    runs = surviving_runs(
        job, n_runs, rng=rng, executor=executor, progress=progress, task="tempering"
    )
    return warn_unless_mixed(pool(runs, n_runs))


def _temper(
    new_target: Callable[[], Target], effort: Effort, rng: np.random.Generator, report: Report
) -> Population:
    sampler = Sampler(new_target(), effort, rng)
    heat_fully(sampler, lambda share: report(SAMPLED * share))
    sampler.move()
    result = finish(sampler, Survey(survey_size(sampler)))
    report(1.0)
    return result


def survey_size(sampler: Sampler) -> int:
    """More dimensions have more room to hide a mode in, until no survey would meet a narrow one."""
    d = sampler.target.prior.dimension
    return sampler.effort.n_particles * max(min(3**d, 25, 1600 // d**2), 1)


def heat_fully(sampler: Sampler, report: Report) -> None:
    """Raise the temperature from 0 to 1, moving the particles after each rise but the last."""
    sampler.heat(1.0)
    first = sampler.target.level
    for _ in range(MOST_STEPS):
        if sampler.target.level == 1:
            sampler.refuse_extremes()
            report(1.0)
            return
        report(1 - math.log(sampler.target.level) / math.log(first))
        sampler.move()
        sampler.heat(1.0)
    raise InputError(
        f"the temperature is still {sampler.target.level:.3g} after {MOST_STEPS:,} steps: "
        "log_likelihood may be unbounded, or give different values for the same point"
    )
