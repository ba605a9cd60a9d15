"""Global optimisation: sample prior * exp(-level * objective) as the level grows without bound."""

import math
import warnings
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.progress import Progress, Report
from baytree._core.randomness import Seed
from baytree._core.result import Result
from baytree.smc import checks
from baytree.smc.pooling import surviving_runs
from baytree.smc.population import Trace
from baytree.smc.priors import Prior
from baytree.smc.static.targets import Points, RowFunction, Target
from baytree.smc.static.waste_free import MOST_STEPS, Effort, Sampler

_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False, repr=False)
class Minimum(Result):
    """The best point found.

    Attributes
    ----------
    x : ndarray of shape (d,)
    fun : float
        The objective there.
    converged : bool
        Whether the particles came to agree on the value, within the tolerance.
    n_evaluations : int
        Points tried, over all runs.
    best : ndarray
        The lowest value so far, at each step of the run that won.
    trace : Trace
        Of that run. Its `levels` are inverse temperatures.
    """

    x: Floats
    fun: float
    converged: bool
    n_evaluations: int
    best: Floats
    trace: Trace

    _axes: ClassVar = {"x": "d", "best": "t"}

    def __repr__(self) -> str:
        point = np.array2string(self.x, precision=4, threshold=12, suppress_small=True)
        return (
            f"Minimum(fun={self.fun:.6g}, x={point}{'' if self.converged else ', not converged'})"
        )


def minimize(
    objective: RowFunction,
    prior: Any,
    *,
    gradient: RowFunction | None = None,
    tolerance: float = 1e-8,
    n_particles: int = 2000,
    ess_target: float = 0.5,
    max_moves: int = 100,
    n_runs: int = 1,
    executor: Executor | None = None,
    rng: Seed = None,
    progress: Progress = False,
) -> Minimum:
    """Search for the global minimum of `objective` over the support of `prior`.

    Parameters
    ----------
    objective : callable
        From an (N, d) array to (N,). It may be +inf, where a constraint fails.
    prior : distribution or list of distributions
        Where to look first, as for `temper`. Uniform laws give bounds.
    gradient : callable, optional
        The objective's, from (N, d) to (N, d).
    tolerance : float
        Stop when half of the particles are this close to their best value. For an objective that
        varies by less than 1 under the prior, it is relative to that variation.
    n_particles, ess_target, max_moves, executor, rng, progress
        As for `temper`.
    n_runs : int
        Independent searches, of which the best is returned.

    Returns
    -------
    Minimum

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import stats
    >>> from baytree import smc
    >>> def rugged(x):
    ...     return ((x - 1) ** 2 + 10 * np.sin(np.pi * x) ** 2).sum(axis=1)
    >>> smc.minimize(rugged, stats.uniform([-5, -5], 10), rng=0).x.round(3)
    array([1., 1.])
    """
    checks.functions(objective=objective)
    checks.optional_functions(gradient=gradient)
    tolerance = checks.fraction("tolerance", tolerance)
    effort = Effort(n_particles, ess_target, max_moves)
    job = partial(_anneal, Prior(prior), objective, gradient, tolerance, effort)
    runs = surviving_runs(
        job, n_runs, rng=rng, executor=executor, progress=progress, task="minimising"
    )
    best = min(runs, key=lambda run: run.fun)
    if not best.converged:
        message = f"the objective, now {best.fun:.6g}, had not settled: it may have no minimum"
        warnings.warn(message, checks.MixingWarning, stacklevel=2)
    return replace(best, n_evaluations=sum(run.n_evaluations for run in runs))


class _Descent(Target):
    """A target whose score is minus the objective, and which remembers the best point tried."""

    sign = -1.0
    best_score = -math.inf
    best_x: Floats
    n_evaluations = 0

    def evaluate(self, x: Floats) -> Points:
        points = super().evaluate(x)
        self.n_evaluations += len(x)
        if points.score[best := points.score.argmax()] > self.best_score:
            self.best_score, self.best_x = float(points.score[best]), x[best].copy()
        return points


def _anneal(
    prior: Prior,
    objective: RowFunction,
    gradient: RowFunction | None,
    tolerance: float,
    effort: Effort,
    rng: np.random.Generator,
    report: Report,
) -> Minimum:
    target = _Descent(prior, "objective", objective, gradient)
    sampler = Sampler(target, effort, rng)
    first = spread = _spread(sampler.points.score)
    best: list[float] = []
    converged, done = False, 0.0
    while not converged and len(best) < MOST_STEPS and abs(spread) < 1e300 and target.level < 1e300:
        sampler.heat(target.level + 100 / max(spread, 1e-300) if spread else target.level + 1)
        sampler.move()
        best.append(-target.best_score)
        spread = _spread(sampler.points.score)
        first = first or spread
        goal = tolerance * min(first, 1.0) + _ROUNDING * abs(target.best_score)
        converged = spread <= goal
        if not converged and 0 < goal < first:
            done = max(done, math.log(first / spread) / math.log(first / goal))
        report(1.0 if converged else done)
    trace = sampler.population().trace
    return Minimum(target.best_x, best[-1], converged, target.n_evaluations, np.array(best), trace)


def _spread(scores: Floats) -> float:
    """How far the middle particle is behind the best, among those that meet the constraints."""
    finite = scores[scores > -np.inf]
    return float(finite.max() - np.median(finite)) if len(finite) else 0.0
