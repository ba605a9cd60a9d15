"""Rare events by adaptive splitting: a tiny probability as a product of moderate ones."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from baytree._core.arrays import Floats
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
from baytree.smc.static.targets import Exceedance, Target
from baytree.smc.static.waste_free import Effort, Sampler, warn_unless_mixed

SMALLEST_PROBABILITY = 1e-300


@dataclass(frozen=True, eq=False, repr=False)
class RareEvent(Population):
    """The probability that the score reaches `threshold`, and particles given that it does.

    `trace.levels` and `trace.log_evidence` give the score's log tail probability along the way.
    All but the last come from splitting alone, which may miss a region that the score hides.
    """

    threshold: float

    @property
    def log_probability(self) -> float:
        """log P(score >= threshold)."""
        return self.log_evidence

    @property
    def log_probability_error(self) -> float:
        """Its standard error."""
        return self.log_evidence_error

    @property
    def probability(self) -> float:
        """P(score >= threshold)."""
        return math.exp(self.log_evidence)

    def __repr__(self) -> str:
        return super().__repr__().replace("log_evidence", "log_probability")


def rare_event(
    prior: Any,
    score: Function,
    threshold: float,
    *,
    vectorized: bool = True,
    n_particles: int = 4000,
    ess_target: float = 0.5,
    max_moves: int = 2000,
    n_runs: int = 1,
    executor: Executor | None = None,
    rng: Seed = None,
    progress: Progress = False,
) -> RareEvent:
    """Estimate the probability, under the prior, that `score` is at least `threshold`.

    Parameters
    ----------
    score : callable
        From an (N, d) array to (N,). It must rise by degrees towards the event: an indicator of the
        event shows no way there.
    threshold : float
    ess_target : float
        The share of particles that pass each intermediate threshold.
    prior, vectorized, n_particles, max_moves, n_runs, executor, rng, progress
        As for `temper`.

    Returns
    -------
    RareEvent

    Examples
    --------
    >>> from scipy import stats
    >>> from baytree import smc
    >>> tail = smc.rare_event(stats.norm(), lambda x: x[:, 0], 6.0, rng=0)
    >>> round(tail.log_probability / 2.302585)
    -9
    """
    checks.functions(score=score)
    if not isinstance(threshold, Real) or not math.isfinite(threshold):
        raise InputError(f"threshold must be a finite number, not {threshold!r}")
    effort, law = Effort(n_particles, ess_target, max_moves), Prior(prior)
    caller, executor = share_out(law.shapes, vectorized, executor, n_runs)
    job = partial(
        _split, partial(Exceedance, law, caller, "score", score), float(threshold), effort
    )
    runs = surviving_runs(job, n_runs, rng=rng, executor=executor, progress=progress)
    return warn_unless_mixed(pool(runs, n_runs))


def _split(
    new_target: Callable[[], Target],
    threshold: float,
    effort: Effort,
    rng: np.random.Generator,
    report: Report,
) -> RareEvent:
    sampler = Sampler(new_target(), effort, rng)
    level = first = -math.inf
    while level < threshold:
        scores = sampler.points.score
        level = min(_next_level(scores, 1 - effort.ess_target), threshold)
        if level > scores.max() or sampler.system.log_evidence < math.log(SMALLEST_PROBABILITY):
            raise checks.ZeroWeightsError(
                f"score rose no higher than {scores.max():.6g} by step {sampler.system.step}, at a "
                f"probability of {math.exp(sampler.system.log_evidence):.2g}: the threshold "
                f"{threshold:.6g} is out of reach, or the score is flat on the way to it"
            )
        sampler.reweight(np.where(scores >= level, 0.0, -np.inf), level)
        sampler.move()
        first = level if first == -math.inf else first
        report(SAMPLED * ((level - first) / (threshold - first) if level < threshold else 1.0))
    sampler.refuse_extremes()
    # A Gaussian stretched this far meets an event of this probability at about two deviations.
    reach = max(1.0, math.sqrt(-sampler.system.log_evidence / 2))
    result = finish(sampler, Survey(4 * effort.n_particles, reach))
    report(1.0)
    return RareEvent(**vars(result), threshold=threshold)


def _next_level(scores: Floats, share_cut: float) -> float:
    """A level that about `share_cut` of the scores fall short of, and at least one does."""
    rank = max(round(share_cut * len(scores)) - 1, 0)
    highest_cut = float(np.partition(scores, rank)[rank])
    if scores.min() < highest_cut == scores.max():
        return highest_cut
    return math.nextafter(highest_cut, math.inf)
