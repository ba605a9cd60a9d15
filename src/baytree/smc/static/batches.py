"""Sequential Bayes: the posterior and the evidence after each batch of data.

Particles are only reweighted while their effective sample size lasts. A batch that says too much at
once is tempered in.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, TypeAlias

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.progress import Progress, Report
from baytree._core.randomness import Seed
from baytree.smc import checks
from baytree.smc.filters.observations import read_items
from baytree.smc.pooling import pool, pool_steps, surviving_runs
from baytree.smc.population import Population
from baytree.smc.priors import Prior
from baytree.smc.static.targets import RowFunction, Target
from baytree.smc.static.tempering import heat_fully
from baytree.smc.static.waste_free import Effort, Sampler, warn_unless_mixed
from baytree.smc.summaries import moments

BatchFunction: TypeAlias = Callable[[Floats, Any], Any]


@dataclass(frozen=True, eq=False, repr=False)
class SequentialPosterior(Population):
    """The last posterior, and a summary of the one after each batch.

    Attributes
    ----------
    log_evidences : ndarray of shape (B,)
        Of the batches so far.
    means, stds : ndarray of shape (B, d)
    """

    log_evidences: Floats
    means: Floats
    stds: Floats

    _axes: ClassVar = {"weights": "n", "log_evidences": "b", "means": "b*", "stds": "b*"}


def sequential(
    prior: Any,
    log_likelihood: BatchFunction,
    batches: Iterable[Any],
    *,
    gradient: BatchFunction | None = None,
    n_particles: int = 10_000,
    ess_target: float = 0.5,
    max_moves: int = 2000,
    n_runs: int = 1,
    executor: Executor | None = None,
    rng: Seed = None,
    progress: Progress = False,
) -> SequentialPosterior:
    """Update a posterior with one batch of data after another.

    Parameters
    ----------
    log_likelihood : callable
        `log_likelihood(x, batch)`, from an (N, d) array to (N,). Batches' values add up.
    batches : iterable
        Of whatever `log_likelihood` takes; an array or a data frame gives its rows. All are kept,
        since each move revisits the earlier ones.
    gradient : callable, optional
        `gradient(x, batch)`, of shape (N, d).
    prior, n_particles, ess_target, max_moves, n_runs, executor, rng, progress
        As for `temper`.

    Returns
    -------
    SequentialPosterior
        Its `trace.levels` counts the batches absorbed, with fractions for those tempered in.

    Examples
    --------
    >>> from scipy import stats
    >>> from baytree import smc
    >>> def log_likelihood(p, tosses):
    ...     return stats.bernoulli.logpmf(tosses, p).sum(axis=1)
    >>> batches = [[1, 1, 1], [0, 1, 1, 0, 1]]
    >>> smc.sequential(stats.uniform(), log_likelihood, batches, rng=0).means.round(1)
    array([[0.8],
           [0.7]])
    """
    checks.functions(log_likelihood=log_likelihood)
    checks.optional_functions(gradient=gradient)
    batches = read_items(batches, "batches")
    effort = Effort(n_particles, ess_target, max_moves)
    job = partial(_absorb_all, Prior(prior), log_likelihood, gradient, batches, effort)
    runs = surviving_runs(job, n_runs, rng=rng, executor=executor, progress=progress)
    paths, means, stds = zip(*((r.log_evidences, r.means, r.stds) for r in runs), strict=True)
    path, mean, std = pool_steps(paths, means, stds, n_runs)
    return warn_unless_mixed(replace(pool(runs, n_runs), log_evidences=path, means=mean, stds=std))


def _absorb_all(
    prior: Prior,
    log_likelihood: BatchFunction,
    gradient: BatchFunction | None,
    batches: list[Any],
    effort: Effort,
    rng: np.random.Generator,
    report: Report,
) -> SequentialPosterior:
    def terms(batch: Any) -> tuple[RowFunction, RowFunction | None]:
        slopes = None if gradient is None else lambda x: gradient(x, batch)
        return lambda x: log_likelihood(x, batch), slopes

    target = Target(prior, "log_likelihood", *terms(batches[0]))
    sampler = Sampler(target, effort, rng)
    system = sampler.system
    log_evidences: list[float] = []
    summaries: list[tuple[Floats, Floats]] = []
    absorbed: list[int] = []
    for index, batch in enumerate(batches):
        if index:
            target.step = system.step
            sampler.points = target.absorb(sampler.points, *terms(batch))
        heat_fully(sampler, lambda share: report((len(summaries) + share) / len(batches)))
        if index == len(batches) - 1 or system.weights.ess < effort.ess_target * effort.n_particles:
            sampler.move()
        absorbed += [index] * (system.step - len(absorbed))
        log_evidences.append(system.log_evidence)
        summaries.append(moments(sampler.points.x, system.weights.values))
    last = sampler.population()
    last = replace(last, traces=(replace(last.trace, levels=np.add(sampler.levels, absorbed)),))
    means, variances = np.stack(summaries, axis=1)
    return SequentialPosterior(
        **vars(last), log_evidences=np.array(log_evidences), means=means, stds=np.sqrt(variances)
    )
