"""Particle marginal Metropolis-Hastings: the parameters of a state-space model.

A random walk on the parameters is accepted by a particle filter's estimate of the likelihood. That
estimate is unbiased, so the chain's law is the exact posterior for any number of particles. A
parameter with bounds walks on a log or logit scale.
"""

import math
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from baytree._core.arrays import Floats
from baytree._core.convergence import effective_size, split_rhat
from baytree._core.errors import InputError, whole_number
from baytree._core.floats import as_floats
from baytree._core.progress import Progress, Report
from baytree._core.randomness import Seed
from baytree._core.result import Result
from baytree._core.runs import independent_runs
from baytree.smc import checks
from baytree.smc.engine import ParticleSystem
from baytree.smc.filters.observations import read_observations
from baytree.smc.filters.state_space import StateSpaceModel, restricted
from baytree.smc.filters.stepping import advance
from baytree.smc.normals import QuickNormals
from baytree.smc.parameters import (
    ParameterTable,
    Shapes,
    by_name,
    join_named,
    require_shapes,
    split,
    summarise,
)
from baytree.smc.priors import Prior, spreads

_CONVERGED_RHAT = 1.1
_STARTS_TRIED = 30
_WINDOW_ENDS = (0.15, 0.3, 0.55, 1.0)
_AIM = 0.2
_PATIENCE = 10


@dataclass(frozen=True, eq=False, repr=False)
class ParameterChains(Result):
    """Markov chains on a model's parameters, after warm-up. All draws count equally.

    Attributes
    ----------
    draws : ndarray of shape (n_chains, n_draws, d)
    log_likelihoods : ndarray of shape (n_chains, n_draws)
        The filter's estimate at each draw.
    acceptance : ndarray of shape (n_chains,)
        Below about 0.1, the filter needs more particles.
    shapes : dict or None
        If the prior has names: the shape of each, in the order of the draws' last axis.
    """

    draws: Floats
    log_likelihoods: Floats
    acceptance: Floats
    shapes: Shapes | None = None

    _axes: ClassVar = {"draws": "cnd", "log_likelihoods": "cn", "acceptance": "c"}

    @property
    def mean(self) -> Floats:
        """The posterior mean of each parameter."""
        return np.asarray(self.draws.mean(axis=(0, 1)))

    @property
    def std(self) -> Floats:
        """Its posterior standard deviation."""
        return np.asarray(self.draws.std(axis=(0, 1)))

    @property
    def ess(self) -> Floats:
        """The number of independent draws that the chains are worth, for each parameter."""
        return effective_size(self.draws)

    @property
    def rhat(self) -> Floats:
        """Split R-hat for each parameter, which nears 1 as the chains come to agree."""
        return split_rhat(self.draws)

    @property
    def mixed(self) -> bool:
        """Whether every chain moved, and every R-hat is below 1.1."""
        return bool(self.acceptance.all() and self.rhat.max() < _CONVERGED_RHAT)

    def summary(self, level: float = 0.9) -> ParameterTable:
        """A table of each parameter's mean, deviation, median, central interval, ESS and R-hat."""
        draws = np.concatenate(self.draws)
        table = summarise(draws, np.full(len(draws), 1 / len(draws)), self.shapes, level)
        table.update(ess=self.ess, rhat=self.rhat)
        return table

    def to_dict(self, *, flat: bool = False, chains: bool = False) -> dict[str, Floats]:
        """The draws of each parameter by name. The options are those of `Population.to_dict`."""
        return by_name(self.draws if chains else np.concatenate(self.draws), self.shapes, flat)

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        require_shapes(state.get("shapes"), state["draws"])
        return super()._from_state(state)

    def __repr__(self) -> str:
        n_chains, n_draws, _ = self.draws.shape
        return (
            f"ParameterChains({n_chains} x {n_draws:,} draws, "
            f"mean={np.array2string(self.mean, precision=4, threshold=12)}, "
            f"ess={self.ess.min():.0f}, rhat={self.rhat.max():.2f})"
        )


def pmmh(
    model: Callable[[Any], StateSpaceModel],
    prior: Any,
    observations: Any,
    *,
    n_draws: int = 1000,
    warmup: int = 500,
    n_chains: int = 4,
    n_particles: int = 200,
    start: ArrayLike | Mapping[str, ArrayLike] | None = None,
    executor: Executor | None = None,
    rng: Seed = None,
    progress: Progress = False,
) -> ParameterChains:
    """Sample the posterior of a state-space model's parameters.

    Parameters
    ----------
    model : callable
        From a vector of d parameters, or a dict if the prior has names, to a `StateSpaceModel`. It
        is called only where the prior has density.
    prior : distribution, or list or dict of distributions
        As for `temper`.
    observations : sequence
        As for `particle_filter`.
    n_draws : int
        Kept from each chain.
    warmup : int
        Steps before those, in which each chain tunes its proposal.
    n_chains : int
    n_particles : int
        Enough that the filter's `log_likelihood_error` is about 1, at likely parameters.
    start : array_like of shape (d,) or dict, optional
        By default each chain starts at the best of a few draws from the prior.
    executor : concurrent.futures.Executor, optional
        Where the chains run. The result does not depend on it.
    rng, progress
        As for `run`.

    Returns
    -------
    ParameterChains

    Warns
    -----
    MixingWarning
        If the chains disagree.

    Examples
    --------
    >>> from scipy import stats
    >>> from baytree import smc
    >>> def drifting(theta):
    ...     return smc.StateSpaceModel(
    ...         initial=lambda n, rng: rng.normal(size=n),
    ...         transition=lambda t, x, rng: x + rng.normal(theta[0], size=len(x)),
    ...         log_likelihood=lambda t, x, y: -0.5 * (y - x) ** 2 - 0.9189,
    ...     )
    >>> smc.pmmh(drifting, stats.norm(0, 5), [0, 2, 4, 6], n_chains=1, rng=0).mean.round()
    array([2.])
    """
    if not callable(model):
        raise InputError("model must be a function from parameters to a StateSpaceModel")
    law, n_chains = Prior(prior), checks.run_count(n_chains, "n_chains")
    n_draws, warmup = whole_number("n_draws", n_draws, least=1), whole_number("warmup", warmup)
    size = n_chains * (n_draws + warmup) * (law.dimension + 1)
    checks.room_for(size, "the chains", "ask for fewer draws")
    first = None if start is None else _read_start(start, law)
    posterior = _Posterior(
        model, law, read_observations(observations), checks.particle_count(n_particles)
    )
    job = partial(_chain, posterior, first, warmup, n_draws)
    chains = independent_runs(job, n_chains, rng=rng, executor=executor, progress=progress)
    draws, log_likelihoods, acceptance = map(np.array, zip(*chains, strict=True))
    result = ParameterChains(draws, log_likelihoods, acceptance, law.shapes)
    if not result.mixed:
        warnings.warn(
            f"the chains have not mixed (R-hat {result.rhat.max():.2f}, acceptance "
            f"{result.acceptance.min():.2f}): raise n_draws, warmup or n_particles",
            checks.MixingWarning,
            stacklevel=2,
        )
    return result


def _read_start(start: Any, prior: Prior) -> Floats:
    if prior.shapes and isinstance(start, Mapping):
        start = join_named(start, prior.shapes, (), "start")
    values = as_floats(start, "start").reshape(1, -1)
    if values.size != prior.n_values or not np.isfinite(values).all():
        raise InputError(f"start must be {prior.n_values} finite numbers, one for each parameter")
    return prior.coordinates(values)


@dataclass(frozen=True)
class _Posterior:
    model: Callable[[Any], StateSpaceModel]
    prior: Prior
    steps: list[Any]
    n_particles: int

    def estimate(self, position: Floats, rng: np.random.Generator) -> tuple[float, float]:
        """The log density of unbound parameters up to a constant, and the log likelihood in it."""
        theta = self.prior.support.bind(position)
        log_prior = float(self.prior.support.unbind(theta)[1].sum())
        if math.isfinite(log_prior):
            log_prior += float(self.prior.log_density(theta[None], 0)[0])
        if not math.isfinite(log_prior):
            return -math.inf, -math.inf
        system = ParticleSystem(self.n_particles, rng, estimate_error=False)
        values, shapes = self.prior.values(theta[None])[0], self.prior.shapes
        try:
            given = split(values.copy(), shapes) if shapes else values.copy()
            model = restricted(self.model(given), "auto")
            for y in self.steps:
                advance(system, model, y)
        except checks.ZeroWeightsError:
            return -math.inf, -math.inf
        except InputError as error:
            raise InputError(f"{error} (with the parameters {values.tolist()})") from None
        return log_prior + system.log_evidence, system.log_evidence


class _Walker:
    def __init__(self, posterior: _Posterior, starts: Floats, rng: np.random.Generator) -> None:
        self.posterior, self.rng = posterior, rng
        self.position = starts[0]
        self.log_density = self.log_likelihood = -math.inf
        for start in starts:
            self._offer(start, 0.0)
        if self.log_density == -math.inf:
            raise InputError(
                "the prior or the filter's likelihood is zero wherever the chain tried to start: "
                "give another start, strictly within the prior's bounds, or more particles"
            )

    def step(self, root: Floats) -> bool:
        """One step of a random walk whose covariance is root root'."""
        proposal = self.position + root @ self.rng.standard_normal(len(root))
        return self._offer(proposal, self.rng.standard_exponential())

    def estimate_afresh(self) -> None:
        """Shake off a lucky estimate. The chain is then inexact, so this is for warm-up only."""
        self._offer(self.position, math.inf)

    def _offer(self, position: Floats, allowance: float) -> bool:
        log_density, log_likelihood = self.posterior.estimate(position, self.rng)
        if accept := log_density + allowance > self.log_density:
            self.position, self.log_density, self.log_likelihood = (
                position,
                log_density,
                log_likelihood,
            )
        return accept


def _chain(
    posterior: _Posterior,
    start: Floats | None,
    warmup: int,
    n_draws: int,
    rng: np.random.Generator,
    report: Report,
) -> tuple[Floats, Floats, float]:
    support = posterior.prior.support
    tried = support.unbind(posterior.prior.draw(_STARTS_TRIED, rng))[0]
    starts = tried if start is None else support.unbind(start)[0]
    walker = _Walker(posterior, starts, QuickNormals(rng.bit_generator))
    total = warmup + n_draws
    # A draw that was rounded onto a bound is infinitely far out.
    scales = spreads(np.nan_to_num(tried, posinf=0.0, neginf=0.0))
    root = _warm_up(walker, np.diag(scales / 4), warmup, lambda done: report(done / total))
    draws, log_likelihoods, accepted = np.empty((n_draws, len(root))), np.empty(n_draws), 0
    for index in range(n_draws):
        accepted += walker.step(root)
        draws[index], log_likelihoods[index] = walker.position, walker.log_likelihood
        report((warmup + index + 1) / total)
    return posterior.prior.values(support.bind(draws)), log_likelihoods, accepted / n_draws


def _warm_up(walker: _Walker, root: Floats, warmup: int, report: Report) -> Floats:
    """Tune the proposal: its size at each step, and its shape after each window of steps."""
    done = rejections = 0
    for end in _WINDOW_ENDS:
        window, accepted = [], 0
        while done < round(end * warmup):
            moved = walker.step(root)
            window.append(walker.position)
            accepted, rejections = accepted + moved, 0 if moved else rejections + 1
            root *= math.exp((moved - _AIM) * 2 / math.sqrt(len(window) + 4))
            if rejections and rejections % _PATIENCE == 0:
                walker.estimate_afresh()
            done += 1
            report(done)
        if accepted > 1:
            best = 2.38**2 / len(root) * np.atleast_2d(np.cov(window, rowvar=False))
            trust = accepted / (accepted + 3 * len(root))
            root = np.linalg.cholesky(trust * best + (1 - trust) * root @ root.T)
    return root
