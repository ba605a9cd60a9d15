"""Particle filters: the law of a hidden state, given the observations so far."""

import copy
import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from baytree._core.arrays import Array, Floats
from baytree._core.errors import InputError
from baytree._core.progress import Progress, Report
from baytree._core.randomness import Seed
from baytree._core.runs import first_stream
from baytree.smc import checks, summaries
from baytree.smc.engine import ParticleSystem
from baytree.smc.filters.observations import as_series, read_observation, read_observations
from baytree.smc.filters.state_space import StateSpaceModel, restricted
from baytree.smc.filters.stepping import advance
from baytree.smc.normals import QuickNormals
from baytree.smc.pooling import pool, pool_steps, surviving_runs
from baytree.smc.population import Population


@dataclass(frozen=True, eq=False, repr=False)
class FilteredStates(Population):
    """A filter's course. As a `Population`, it holds the law of the last state.

    Attributes
    ----------
    means, stds : ndarray of shape (T, ...)
        Of x_t given y_0, ..., y_t.
    log_predictive : ndarray of shape (T,)
        log p(y_t | y_0, ..., y_(t-1)), which is 0 where y_t is unobserved.
    observations : ndarray of shape (T, ...) or None
        NaN where unobserved; None if they were not numbers of one shape.
    quantiles : ndarray of shape (T, Q, ...) or None
        The quantiles that were asked for. With several runs, they are the mean of the runs' own.
    """

    means: Floats
    stds: Floats
    log_predictive: Floats
    observations: Floats | None
    quantiles: Floats | None

    _axes: ClassVar = {
        "weights": "n",
        "means": "t*",
        "stds": "t*",
        "log_predictive": "t",
        "observations": "t*?",
        "quantiles": "t*?",
    }

    @property
    def log_likelihood(self) -> float:
        """The log of an unbiased estimate of p(y_0, ..., y_(T-1))."""
        return self.log_evidence

    @property
    def log_likelihood_error(self) -> float:
        """Its standard error."""
        return self.log_evidence_error

    def band(self, level: float = 0.9) -> tuple[Floats, Floats]:
        """Lower and upper ends of the normal interval with each step's mean and deviation."""
        tail = (1 - checks.fraction("level", level)) / 2
        reach = -NormalDist().inv_cdf(max(tail, 1e-300)) * self.stds
        return self.means - reach, self.means + reach

    def __repr__(self) -> str:
        return super().__repr__().replace("log_evidence", "log_likelihood")


class ParticleFilter:
    """A particle filter that takes one observation at a time.

    The options are those of `particle_filter`, and with the same seed so is the result.

    Examples
    --------
    >>> from baytree import smc
    >>> walk = smc.StateSpaceModel(
    ...     initial=lambda n, rng: rng.normal(size=n),
    ...     transition=lambda t, x, rng: x + rng.normal(size=len(x)),
    ...     log_likelihood=lambda t, x, y: -0.5 * (y - x) ** 2 - 0.9189,
    ... )
    >>> tracker = smc.ParticleFilter(walk, n_particles=100_000, rng=0)
    >>> print(f"{tracker.update(1.0).mean:.1f}")
    0.5
    """

    def __init__(
        self,
        model: StateSpaceModel,
        *,
        n_particles: int = 1000,
        method: str = "auto",
        resampling: str = "systematic",
        ess_threshold: float = 0.5,
        quantiles: ArrayLike | None = None,
        rng: Seed = None,
    ) -> None:
        self._model = restricted(model, method)
        self._system = ParticleSystem(
            n_particles,
            QuickNormals(first_stream(rng).bit_generator),
            resampling=resampling,
            ess_threshold=ess_threshold,
        )
        self._levels = None
        if quantiles is not None:
            self._levels = np.ravel(summaries.quantile_levels(quantiles, "quantiles"))
        self._observations: list[Any] = []
        self._moments, self._room = np.zeros(0), 0
        self._quantiles: list[Floats] = []

    def update(self, observation: Any) -> "ParticleFilter":
        """Take the next observation; NaN or None if there is none. An error changes nothing."""
        self._advance(self._system.draft(), read_observation(copy.copy(observation)))
        return self

    def _advance(self, system: ParticleSystem, y: Any) -> None:
        advance(system, self._model, y)
        self._system = system
        self._observations.append(y)
        if system.step > self._room:
            self._room = 4 * system.step + 60
            grown = np.zeros(2 * self._room * system.particles[0].size)
            grown[: len(self._moments)] = self._moments
            self._moments = grown
        cells = summaries.flat(system.particles)
        summaries.add_moments(cells, system.weights.values, self._moments, system.step - 1)
        if self._levels is not None:
            self._quantiles.append(summaries.quantiles(self.particles, self.weights, self._levels))

    @property
    def particles(self) -> Array:
        """Draws of the latest state."""
        return np.asarray(self._started().particles)

    @property
    def weights(self) -> Floats:
        """Their weights, which sum to one."""
        return self._system.weights.values

    @property
    def mean(self) -> Floats:
        """The mean of the latest state."""
        return self._course()[0][-1].copy()  # type: ignore[no-any-return]

    @property
    def std(self) -> Floats:
        """Its standard deviation."""
        return np.sqrt(self._course()[1][-1])  # type: ignore[no-any-return]

    @property
    def ess(self) -> float:
        """The effective sample size now."""
        return self._system.weights.ess

    @property
    def log_likelihood(self) -> float:
        """Of all observations so far."""
        return self._system.log_evidence

    def result(self) -> FilteredStates:
        """The whole course so far."""
        last, (means, variances) = self._started().population(), self._course()
        return FilteredStates(
            **vars(last),
            means=means.copy(),
            stds=np.sqrt(variances),
            log_predictive=np.diff(last.trace.log_evidence, prepend=0.0),
            observations=as_series(self._observations),
            quantiles=np.array(self._quantiles) if self._quantiles else None,
        )

    def _course(self) -> tuple[Floats, Floats]:
        """The means and the variances of all steps."""
        shape = (self._started().step, 2, *self.particles.shape[1:])
        both = self._moments[: math.prod(shape)].reshape(shape)
        return both[:, 0], both[:, 1]

    def _started(self) -> ParticleSystem:
        if not self._system.step:
            raise InputError("the filter has no state yet: call update first")
        return self._system

    def __repr__(self) -> str:
        return (
            f"ParticleFilter({len(self.weights):,} particles, {self._system.step:,} steps, "
            f"log_likelihood={self.log_likelihood:.3f})"
        )


def particle_filter(
    model: StateSpaceModel,
    observations: Any,
    *,
    n_particles: int = 1000,
    method: str = "auto",
    resampling: str = "systematic",
    ess_threshold: float = 0.5,
    quantiles: ArrayLike | None = None,
    n_runs: int = 1,
    executor: Executor | None = None,
    rng: Seed = None,
    progress: Progress = False,
) -> FilteredStates:
    """Track the hidden state, and estimate the likelihood without bias.

    Parameters
    ----------
    model : StateSpaceModel
    observations : sequence, array or data frame
        An item or row for each step; the first observes the initial state. NaN or None is
        unobserved. A row that is only partly NaN goes to the model as it is.
    n_particles : int
    method : {"auto", "bootstrap", "guided", "auxiliary"}
        "auto" uses the model's `proposal` and `lookahead` if it has them.
    quantiles : sequence of float, optional
        Quantiles of the state to record at each step. They cost a sort.
    resampling, ess_threshold, n_runs, executor, rng, progress
        As for `run`.

    Returns
    -------
    FilteredStates

    Examples
    --------
    >>> import numpy as np
    >>> from baytree import smc
    >>> walk = smc.StateSpaceModel(
    ...     initial=lambda n, rng: rng.normal(size=n),
    ...     transition=lambda t, x, rng: x + rng.normal(size=len(x)),
    ...     log_likelihood=lambda t, x, y: -0.5 * (y - x) ** 2 - 0.9189,
    ... )
    >>> smc.particle_filter(walk, [1.0, np.nan, 3.4], n_particles=100_000, rng=0).means.round(1)
    array([0.5, 0.5, 2.6])
    """
    new_filter = partial(
        ParticleFilter,
        model,
        n_particles=n_particles,
        method=method,
        resampling=resampling,
        ess_threshold=ess_threshold,
        quantiles=quantiles,
    )
    job = partial(_filter, new_filter, read_observations(observations))
    runs = surviving_runs(
        job, n_runs, rng=rng, executor=executor, progress=progress, task="filtering"
    )
    if n_runs == 1:
        return runs[0]
    paths = [run.trace.log_evidence for run in runs]
    path, means, stds = pool_steps(paths, [r.means for r in runs], [r.stds for r in runs], n_runs)
    recorded = [run.quantiles for run in runs if run.quantiles is not None]
    return replace(
        pool(runs, n_runs),
        means=means,
        stds=stds,
        log_predictive=np.diff(path, prepend=0.0),
        quantiles=np.mean(recorded, axis=0) if recorded else None,
    )


def _filter(
    new_filter: Callable[[], ParticleFilter],
    steps: list[Any],
    rng: np.random.Generator,
    report: Report,
) -> FilteredStates:
    tracker = new_filter()
    system = tracker._system
    system.rng = QuickNormals(rng.bit_generator)
    # With few particles, a report costs as much as a step.
    stride = 1 + 10_000 // system.n_particles
    for done, y in enumerate(steps, 1):
        tracker._advance(system, y)
        if done % stride == 0:
            report(done / len(steps))
    report(1.0)
    return tracker.result()
