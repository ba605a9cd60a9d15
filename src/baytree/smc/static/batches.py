"""Sequential Bayes: the posterior and the evidence after each batch of data.

Particles are only reweighted while their effective sample size lasts. A batch that says too much at
once is tempered in. If importance sampling overturns the last posterior, it also goes back
through the earlier ones, until it agrees with the particles.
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
from baytree.smc.static.calls import Caller, Function, share_out
from baytree.smc.static.importance import SAMPLED, Estimate, finish, weigh_afresh
from baytree.smc.static.scouts import Survey
from baytree.smc.static.targets import Target
from baytree.smc.static.tempering import heat_fully, survey_size
from baytree.smc.static.waste_free import Effort, Sampler, warn_unless_mixed
from baytree.smc.summaries import moments

BatchFunction: TypeAlias = Callable[[Any, Any], Any]

_FULL_SURVEYS = 4  # Each point of a survey costs a call for every batch, so more batches get fewer.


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
    vectorized: bool = True,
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
    prior, vectorized, n_particles, ess_target, max_moves, n_runs, executor, rng, progress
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
    law = Prior(prior)
    caller, executor = share_out(law.shapes, vectorized, executor, n_runs)
    job = partial(_absorb_all, law, caller, log_likelihood, gradient, batches, effort)
    runs = surviving_runs(job, n_runs, rng=rng, executor=executor, progress=progress)
    paths, means, stds = zip(*((r.log_evidences, r.means, r.stds) for r in runs), strict=True)
    path, mean, std = pool_steps(paths, means, stds, n_runs)
    return warn_unless_mixed(replace(pool(runs, n_runs), log_evidences=path, means=mean, stds=std))


def _on_batch(function: BatchFunction, batch: Any, x: Any) -> Any:
    return function(x, batch)


def _absorb_all(
    prior: Prior,
    caller: Caller,
    log_likelihood: BatchFunction,
    gradient: BatchFunction | None,
    batches: list[Any],
    effort: Effort,
    rng: np.random.Generator,
    report: Report,
) -> SequentialPosterior:
    def terms(batch: Any) -> tuple[Function, Function | None]:
        slopes = None if gradient is None else partial(_on_batch, gradient, batch)
        return partial(_on_batch, log_likelihood, batch), slopes

    target = Target(prior, caller, "log_likelihood", *terms(batches[0]))
    sampler = Sampler(target, effort, rng)
    system = sampler.system
    evidences: list[tuple[float, float]] = []
    summaries: list[tuple[Floats, Floats]] = []
    absorbed: list[int] = []
    for index, batch in enumerate(batches):
        if index:
            target.step = system.step
            sampler.points = target.absorb(sampler.points, *terms(batch))
        heat_fully(sampler, lambda share: report(SAMPLED * (len(summaries) + share) / len(batches)))
        if index == len(batches) - 1 or system.weights.ess < effort.ess_target * effort.n_particles:
            sampler.move()
        absorbed += [index] * (system.step - len(absorbed))
        evidences.append((system.log_evidence, system.log_evidence_error))
        summaries.append(moments(prior.values(sampler.points.x), system.weights.values))

    size = survey_size(sampler) * _FULL_SURVEYS // max(len(batches), _FULL_SURVEYS)
    last = finish(sampler, Survey(max(size, effort.n_particles)))
    log_evidences = np.array([log_evidence for log_evidence, _ in evidences])
    best = Estimate(prior.coordinates(last.particles), last.log_evidence, last.log_evidence_error)
    for index in reversed(range(len(batches))):
        log_evidences[index] = best.log_evidence
        summaries[index] = moments(prior.values(best.x), last.weights)
        if not index or not best.above(Estimate(best.x, *evidences[index])):
            break
        target.forget()
        survey = Survey(effort.n_particles)
        weighed = weigh_afresh(target, target.evaluate(best.x), survey, sampler.rng)
        if not weighed.sound:
            break
        best = weighed
    report(1.0)
    trace = replace(last.trace, levels=np.add(sampler.levels, absorbed))
    last = replace(last, traces=(trace,), n_calls=target.n_calls)
    means, variances = np.stack(summaries, axis=1)
    return SequentialPosterior(
        **vars(last), log_evidences=log_evidences, means=means, stds=np.sqrt(variances)
    )
