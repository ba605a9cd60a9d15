"""Global optimisation: sample prior * exp(-level * objective) as the level grows without bound."""

import math
import warnings
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.progress import Progress, Report
from baytree._core.randomness import Seed
from baytree._core.result import Result
from baytree.smc import checks
from baytree.smc.parameters import Shapes, by_name, require_shapes
from baytree.smc.pooling import surviving_runs
from baytree.smc.population import Trace
from baytree.smc.priors import Prior
from baytree.smc.static.calls import Function, share_out
from baytree.smc.static.targets import ScoredPoints, Target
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
        Points at which your functions were evaluated, over all runs. `n_calls` is the same.
    best : ndarray
        The lowest value so far, at each step of the run that won.
    trace : Trace
        Of that run. Its `levels` are inverse temperatures.
    shapes : dict or None
        If the prior has names: the shape of each, in the order of `x`.
    """

    x: Floats
    fun: float
    converged: bool
    n_evaluations: int
    best: Floats
    trace: Trace
    shapes: Shapes | None = None

    _axes: ClassVar = {"x": "d", "best": "t"}

    @property
    def n_calls(self) -> int:
        """`n_evaluations`, by the name that it has in a `Population`."""
        return self.n_evaluations

    def to_dict(self) -> dict[str, Any]:
        """The point, by its parameters' names."""
        return by_name(self.x, self.shapes, flat=False)

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        require_shapes(state.get("shapes"), state["x"])
        return super()._from_state(state)

    def __repr__(self) -> str:
        point = np.array2string(self.x, precision=4, threshold=12, suppress_small=True)
        return (
            f"Minimum(fun={self.fun:.6g}, x={point}{'' if self.converged else ', not converged'})"
        )


def minimize(
    objective: Function,
    prior: Any,
    *,
    gradient: Function | None = None,
    vectorized: bool = True,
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
    prior : distribution, or list or dict of distributions
        Where to look first, as for `temper`. Uniform laws give bounds.
    gradient : callable, optional
        The objective's, from (N, d) to (N, d).
    tolerance : float
        Stop when half of the particles are this close to their best value. For an objective that
        varies by less than 1 under the prior, it is relative to that variation.
    vectorized, n_particles, ess_target, max_moves, executor, rng, progress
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
    law = Prior(prior)
    caller, executor = share_out(law.shapes, vectorized, executor, n_runs)
    new_target = partial(_Descent, law, caller, "objective", objective, gradient)
    job = partial(_anneal, new_target, tolerance, effort)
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

    def evaluate(self, x: Floats, floor: Floats | None = None) -> ScoredPoints:
        points = super().evaluate(x, floor)
        if points.score[best := points.score.argmax()] > self.best_score:
            self.best_score, self.best_x = float(points.score[best]), x[best].copy()
        return points


def _anneal(
    new_target: Callable[[], _Descent],
    tolerance: float,
    effort: Effort,
    rng: np.random.Generator,
    report: Report,
) -> Minimum:
    target = new_target()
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
    x, trace = target.prior.values(target.best_x[None])[0], sampler.population().trace
    return Minimum(
        x, best[-1], converged, target.n_calls, np.array(best), trace, target.prior.shapes
    )


def _spread(scores: Floats) -> float:
    """How far the middle particle is behind the best, among those that meet the constraints."""
    finite = scores[scores > -np.inf]
    return float(finite.max() - np.median(finite)) if len(finite) else 0.0
