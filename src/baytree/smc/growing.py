"""SMC for any growing sequence of targets."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from baytree._core.errors import InputError, whole_number
from baytree._core.progress import Progress, Report
from baytree._core.randomness import Seed
from baytree.smc import checks
from baytree.smc.containers import check_particles, take
from baytree.smc.engine import ParticleSystem, Select
from baytree.smc.pooling import pool, surviving_runs
from baytree.smc.population import Population

Initial: TypeAlias = Callable[[int, np.random.Generator], tuple[Any, Any]]
Extend: TypeAlias = Callable[[int, Any, np.random.Generator], tuple[Any, Any]]


def run(
    initial: Initial,
    extend: Extend,
    n_steps: int,
    *,
    n_particles: int = 1000,
    resampling: str = "systematic",
    ess_threshold: float = 0.5,
    select: Select | None = None,
    n_runs: int = 1,
    executor: Executor | None = None,
    rng: Seed = None,
    progress: Progress = False,
) -> Population:
    """Sample the last of the targets f_0, f_1, ... and estimate its integral without bias.

    Parameters
    ----------
    initial : callable
        `initial(n, rng)` is step 0. It draws n particles from some law q_0, and returns them with
        log(f_0 / q_0) for each. Particles are an array or list with an item for each, or a tuple
        or dict of those.
    extend : callable
        `extend(t, particles, rng)` grows them by a draw from q_t, in place or not, and returns them
        with log(f_t / (f_(t-1) q_t)). An increment of -inf kills a particle.
    n_steps : int
        The number of targets. `extend` is called for t = 1, ..., n_steps - 1.
    n_particles : int
        In each run.
    resampling : {"systematic", "stratified", "residual", "multinomial"}
    ess_threshold : float
        Resample when the effective sample size is below this share of the particles: 0 is never
        and 1 is at every step.
    select : callable, optional
        `select(particles, ancestors)` returns the particles at the sorted indices `ancestors`.
        With it, particles can be any object, such as paths that share their past.
    n_runs : int
        Independent runs, pooled in proportion to their evidence.
    executor : concurrent.futures.Executor, optional
        Where the runs take place. The result does not depend on it.
    rng : int or Generator, optional
    progress : bool or callable

    Returns
    -------
    Population

    Examples
    --------
    The chance that a Gaussian random walk stays positive for 10 steps is 0.176.

    >>> import numpy as np
    >>> from baytree import smc
    >>> def extend(t, x, rng):
    ...     x = x + rng.normal(size=len(x))
    ...     return x, np.where(x > 0, 0, -np.inf)
    >>> walks = smc.run(lambda n, rng: extend(0, np.zeros(n), rng), extend, 10,
    ...                 n_particles=100_000, rng=0)
    >>> print(f"{np.exp(walks.log_evidence):.2f}")
    0.18
    """
    checks.functions(initial=initial, extend=extend)
    checks.optional_functions(select=select)
    n_steps = whole_number("n_steps", n_steps, least=1)
    if select is not None and n_runs != 1:
        raise InputError("particles that need select= cannot be pooled, so n_runs must be 1")
    new_system = partial(
        ParticleSystem,
        n_particles,
        resampling=resampling,
        ess_threshold=ess_threshold,
        select=select or take,
    )
    job = partial(_grow, new_system, initial, extend, n_steps, select is None)
    runs = surviving_runs(job, n_runs, rng=rng, executor=executor, progress=progress)
    return pool(runs, n_runs)


def _grow(
    new_system: Callable[[np.random.Generator], ParticleSystem],
    initial: Initial,
    extend: Extend,
    n_steps: int,
    plain_particles: bool,
    rng: np.random.Generator,
    report: Report,
) -> Population:
    system = new_system(rng)
    for t in range(n_steps):
        if t == 0:
            source, outcome = "initial", initial(system.n_particles, rng)
        else:
            system.resample()
            source, outcome = "extend", extend(t, system.particles, rng)
        particles, log_increments = checks.pair(outcome, source, t)
        if plain_particles:
            check_particles(particles, system.n_particles, source, t)
        system.reweight(particles, log_increments, source)
        report((t + 1) / n_steps)
    return system.population()
