"""Particle filters: the law of a hidden state, given the observations so far."""

import contextlib
import copy
import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from baytree._core.arrays import Array, Floats
from baytree._core.errors import InputError
from baytree._core.progress import Progress, Report
from baytree._core.randomness import Seed
from baytree._core.runs import first_stream
from baytree._core.stored import require
from baytree.smc import summaries
from baytree.smc.engine import ParticleSystem
from baytree.smc.filters import bands
from baytree.smc.filters.budget import YOUTH, Budget, TooFew, enough, forwards, warn_of
from baytree.smc.filters.observations import as_series, read_observation, read_observations
from baytree.smc.filters.paths import FuturePaths, forecast
from baytree.smc.filters.state_space import StateSpaceModel, restricted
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
    band_quantiles : ndarray of shape (T, 31, ...)
        The quantiles at fixed levels that `band` reads.
    """

    means: Floats
    stds: Floats
    log_predictive: Floats
    observations: Floats | None
    quantiles: Floats | None
    band_quantiles: Floats

    _axes: ClassVar = {
        "weights": "n",
        "means": "t*",
        "stds": "t*",
        "log_predictive": "t",
        "observations": "t*?",
        "quantiles": "t*?",
        "band_quantiles": "t*",
    }

    @property
    def log_likelihood(self) -> float:
        """The log of an estimate of p(y_0, ..., y_(T-1)), unbiased if `n_particles` was given."""
        return self.log_evidence

    @property
    def log_likelihood_error(self) -> float:
        """Its standard error."""
        return self.log_evidence_error

    def band(self, level: float = 0.9) -> tuple[Floats, Floats]:
        """Lower and upper ends of the central interval that holds `level` of each step's weight."""
        return bands.band(self.band_quantiles, level)

    def forecast(
        self, model: StateSpaceModel, steps: int, *, n_paths: int = 4000, rng: Seed = None
    ) -> FuturePaths:
        """Draw the next `steps` states by `model`, and their observations if it has `observe`."""
        return forecast(model, self, len(self.means), steps, n_paths, rng)

    def __repr__(self) -> str:
        return super().__repr__().replace("log_evidence", "log_likelihood")

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        loaded = super()._from_state(state)
        n_steps, *shape = loaded.means.shape
        fits = loaded.band_quantiles.shape == (n_steps, len(bands.LEVELS), *shape)
        require(fits, "each state has its quantiles")
        return loaded

    @classmethod
    def _from_version_1(cls, state: dict[str, Any]) -> dict[str, Any]:
        return state | {"band_quantiles": bands.normal_grid(state["means"], state["stds"])}


class _Pass:
    """One pass over the observations with a fixed number of particles, and its record."""

    def __init__(
        self,
        resampling: str,
        ess_threshold: float,
        levels: Floats | None,
        rng: np.random.Generator,
        n_particles: int,
    ) -> None:
        self.rng = QuickNormals(rng.bit_generator)
        self.start = self.rng.mark()
        self.system = ParticleSystem(
            n_particles, self.rng, resampling=resampling, ess_threshold=ess_threshold, youth=YOUTH
        )
        self.observations: list[Any] = []
        self.least_ess: list[float] = []
        self._levels = levels
        self._quantiles: list[Floats] = []
        self._log, self._room = np.zeros(0), 0

    def take(self, y: Any, budget: Budget, system: ParticleSystem) -> None:
        """Go through one observation with `system`, which is the present one or a draft of it."""
        self.least_ess.append(budget.advance(system, y)[1])
        self.system, weights = system, system.weights
        self.observations.append(y)
        if system.step > self._room:
            self._room = max(2 * system.step + 60, budget.n_steps)
            grown = np.zeros(bands.ROWS * self._room * system.particles[0].size)
            grown[: len(self._log)] = self._log
            self._log = grown
        cells = summaries.flat(system.particles)
        bands.summarise_step(cells, weights.values, weights.ess, self._log, system.step - 1)
        if self._levels is not None:
            self._quantiles.append(
                summaries.quantiles(system.particles, weights.values, self._levels)
            )

    def through(
        self, steps: list[Any], budget: Budget, report: Report = lambda share: None
    ) -> Self:
        stride = 1 + 10_000 // self.system.n_particles  # With few, a report costs a step's time.
        for done, y in enumerate(steps, 1):
            self.take(y, budget, self.system)
            if done % stride == 0:
                report(done / len(steps))
        return self

    def course(self) -> Floats:
        """For each step: the mean, the variance, and the quantiles at `bands.LEVELS`."""
        shape = (self.system.step, bands.ROWS, *self.system.particles.shape[1:])
        return self._log[: math.prod(shape)].reshape(shape)

    def result(self) -> FilteredStates:
        last, course = self.system.population(), self.course()
        mixed = enough(np.array(self.least_ess), self.system.n_particles)
        return FilteredStates(
            **vars(replace(last, traces=(replace(last.trace, mixed=mixed),))),
            means=course[:, 0].copy(),
            stds=np.sqrt(course[:, 1]),
            log_predictive=np.diff(last.trace.log_evidence, prepend=0.0),
            observations=as_series(self.observations),
            quantiles=np.array(self._quantiles) if self._quantiles else None,
            band_quantiles=course[:, 2:].copy(),
        )


def _levels(quantiles: ArrayLike | None) -> Floats | None:
    return None if quantiles is None else summaries.quantile_levels(quantiles, "quantiles").ravel()


class ParticleFilter:
    """A particle filter that takes one observation at a time.

    The options are those of `particle_filter`, and with the same seed so is the result. With no
    `n_particles`, an update that needs more goes through all the observations again. Give a number
    if each update must be quick.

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
        n_particles: int | None = None,
        method: str = "auto",
        resampling: str = "systematic",
        ess_threshold: float = 0.5,
        quantiles: ArrayLike | None = None,
        rng: Seed = None,
    ) -> None:
        self._budget = Budget(restricted(model, method), 0, n_particles)
        self._new_pass = partial(_Pass, resampling, ess_threshold, _levels(quantiles))
        self._pass = self._new_pass(first_stream(rng), self._budget.first)

    def update(self, observation: Any) -> "ParticleFilter":
        """Take the next observation; NaN or None if there is none. An error changes nothing."""
        y, mark = read_observation(copy.copy(observation)), self._pass.rng.mark()
        self._budget.n_steps = self._system.step + 1
        try:
            self._take(y, mark)
        except BaseException:
            self._pass.rng.rewind(mark)
            raise
        if not enough(self._pass.least_ess[-1], self._system.n_particles):
            warn_of(self._system.step - 1, self._system.n_particles)
        return self

    def _take(self, y: Any, mark: Any) -> None:
        budget, present = self._budget, self._pass
        try:
            present.take(y, budget, present.system.draft())
        except TooFew as shortage:
            if self._repeats():
                steps = [*present.observations, y]
                self._pass = budget.spend(
                    lambda n: self._new_pass(present.rng, n).through(steps, budget), shortage.more
                )
            else:
                budget.most = 0
                budget.remedy = (
                    "The model does not repeat its earlier steps, so the filter cannot start "
                    "again: give n_particles, or make the model depend only on its arguments"
                )
                present.rng.rewind(mark)
                present.take(y, budget, present.system.draft())

    def _repeats(self) -> bool:
        """Whether the past comes out the same again: the model's inputs may have changed."""
        n, rng = self._system.n_particles, QuickNormals(copy.deepcopy(self._pass.rng.bit_generator))
        rng.rewind(self._pass.start)
        again = self._new_pass(rng, n)
        with contextlib.suppress(InputError):
            again.through(self._pass.observations, replace(self._budget, given=n))
        same = np.array_equal(again.system.particles, self._system.particles)
        return same and again.system.log_evidence == self.log_likelihood

    def forecast(self, steps: int, *, n_paths: int = 4000, rng: Seed = None) -> FuturePaths:
        """Draw the next `steps` states, and their observations if the model has `observe`."""
        system = self._started().system
        return forecast(self._budget.model, system.population(), system.step, steps, n_paths, rng)

    @property
    def _system(self) -> ParticleSystem:
        return self._pass.system

    @property
    def particles(self) -> Array:
        """Draws of the latest state."""
        return np.asarray(self._started().system.particles)

    @property
    def weights(self) -> Floats:
        """Their weights, which sum to one."""
        return self._system.weights.values

    @property
    def mean(self) -> Floats:
        """The mean of the latest state."""
        return self._started().course()[-1, 0].copy()  # type: ignore[no-any-return]

    @property
    def std(self) -> Floats:
        """Its standard deviation."""
        return np.sqrt(self._started().course()[-1, 1])  # type: ignore[no-any-return]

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
        return self._started().result()

    def _started(self) -> _Pass:
        if not self._system.step:
            raise InputError("the filter has no state yet: call update first")
        return self._pass

    def __repr__(self) -> str:
        return (
            f"ParticleFilter({len(self.weights):,} particles, {self._system.step:,} steps, "
            f"log_likelihood={self.log_likelihood:.3f})"
        )


def particle_filter(
    model: StateSpaceModel,
    observations: Any,
    *,
    n_particles: int | None = None,
    method: str = "auto",
    resampling: str = "systematic",
    ess_threshold: float = 0.5,
    quantiles: ArrayLike | None = None,
    n_runs: int = 1,
    executor: Executor | None = None,
    rng: Seed = None,
    progress: Progress = False,
) -> FilteredStates:
    """Track the hidden state, and estimate the likelihood: without bias, given `n_particles`.

    Parameters
    ----------
    model : StateSpaceModel
    observations : sequence, array or data frame
        An item or row for each step; the first observes the initial state. NaN or None is
        unobserved. A row that is only partly NaN goes to the model as it is.
    n_particles : int, optional
        By default 1,000, and four times as many for as long as some step rests on under 100 of
        them or the error is large, up to about a million. Past that, a step that rests on under 25
        is refused.
    method : {"auto", "bootstrap", "guided", "auxiliary"}
        "auto" uses the model's `proposal` and `lookahead` if it has them.
    quantiles : sequence of float, optional
        Quantiles of the state to record at each step. They cost a sort.
    resampling, ess_threshold, n_runs, executor, rng, progress
        As for `run`.

    Returns
    -------
    FilteredStates

    Warns
    -----
    MixingWarning
        If some step rests on only a few of the `n_particles` given.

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
    steps = read_observations(observations)
    budget = Budget(restricted(model, method), len(steps), n_particles)
    job = partial(
        _filter, partial(_Pass, resampling, ess_threshold, _levels(quantiles)), steps, budget
    )
    runs = surviving_runs(
        job, n_runs, rng=rng, executor=executor, progress=progress, task="filtering"
    )
    if unmixed := [run for run in runs if not run.mixed]:
        warn_of(int(np.argmin(np.asarray(unmixed[0].trace.mixed))), len(unmixed[0].weights))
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
        band_quantiles=bands.pool_grids([run.band_quantiles for run in runs], paths),
    )


def _filter(
    new_pass: Callable[[np.random.Generator, int], _Pass],
    steps: list[Any],
    budget: Budget,
    rng: np.random.Generator,
    report: Report,
) -> FilteredStates:
    report = forwards(report)
    done = budget.spend(lambda n: new_pass(rng, n).through(steps, budget, report), budget.first)
    report(1.0)
    return done.result()
