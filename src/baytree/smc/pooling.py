"""Independent runs, and how they combine."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from baytree._core.arrays import Floats
from baytree._core.progress import Progress, Report
from baytree._core.randomness import Seed
from baytree._core.runs import independent_runs
from baytree.smc.checks import ZeroWeightsError, run_count
from baytree.smc.containers import join
from baytree.smc.population import Population

Value = TypeVar("Value")
Run = TypeVar("Run", bound=Population)


def surviving_runs(
    job: Callable[[np.random.Generator, Report], Value],
    n_runs: int,
    *,
    rng: Seed,
    executor: Executor | None,
    progress: Progress,
    task: str = "sampling",
) -> list[Value]:
    """The results of the runs that kept some weight. It is an error only if none did."""
    n_runs = run_count(n_runs)
    outcomes = independent_runs(
        partial(_attempt, job), n_runs, rng=rng, executor=executor, progress=progress, task=task
    )
    runs = [outcome for outcome in outcomes if not isinstance(outcome, ZeroWeightsError)]
    if not runs:
        raise ZeroWeightsError(str(outcomes[0]))
    return runs


def _attempt(
    job: Callable[[np.random.Generator, Report], Value], rng: np.random.Generator, report: Report
) -> Value | ZeroWeightsError:
    try:
        return job(rng, report)
    except ZeroWeightsError as error:
        return error.with_traceback(None)  # Its frames would keep the run's particles alive.


class Pooled(NamedTuple):
    """Independent runs as one: the log of their mean evidence, its error, and each run's share."""

    log_evidence: float
    error: float
    shares: Floats


def pool_evidence(log_evidences: ArrayLike, errors: ArrayLike) -> Pooled:
    """Combine independent runs of equal size.

    Evidences are averaged, never their logs, which keeps the estimate unbiased. A run's particles
    count in proportion to its evidence: multiply its weights by its share. The error is the larger
    of what the runs report and what their spread shows.
    """
    logs = np.asarray(log_evidences, dtype=float)
    count, log_total = len(logs), float(np.logaddexp.reduce(logs))
    shares = np.exp(logs - log_total)
    within = np.square(shares[shares > 0] * np.asarray(errors)[shares > 0]).sum()
    between = np.square(shares - 1 / count).sum() * count / max(count - 1, 1)
    return Pooled(log_total - math.log(count), math.sqrt(max(within, between)), shares)


def pool(runs: Sequence[Run], n_runs: int) -> Run:
    """The particles of independent runs as one population. Any others of `n_runs` died out."""
    dead = n_runs - len(runs)
    if len(runs) == 1 and not dead:
        return runs[0]
    log_evidence, error, shares = pool_evidence(
        [run.log_evidence for run in runs] + [-math.inf] * dead,
        [run.log_evidence_error for run in runs] + [0.0] * dead,
    )
    weights = [share * run.weights for share, run in zip(shares, runs, strict=False)]
    return replace(
        runs[0],
        particles=join([run.particles for run in runs]),
        weights=np.concatenate(weights),
        log_evidence=log_evidence,
        log_evidence_error=error,
        traces=tuple(run.trace for run in runs),
        n_calls=sum(run.n_calls or 0 for run in runs) or None,
    )


def pool_steps(
    log_evidences: Sequence[Floats], means: Sequence[Floats], stds: Sequence[Floats], n_runs: int
) -> tuple[Floats, Floats, Floats]:
    """Combine runs' log evidences, means and deviations at each step, by the evidence so far."""
    log_totals = np.logaddexp.reduce(log_evidences)
    shares = np.exp(log_evidences - log_totals)
    shares = shares.reshape(shares.shape + (1,) * (means[0].ndim - 1))
    mean = (shares * means).sum(axis=0)
    variance = (shares * (np.square(stds) + np.square(means - mean))).sum(axis=0)
    return log_totals - math.log(n_runs), mean, np.sqrt(variance)
