"""A second estimate of the last target, by importance sampling from a fitted mixture.

A sampler's particles can lag behind their target, and its error cannot see what they never reached.
Here they only give a first shape to a mixture, as do the modes that scouts find. Draws from the
mixture are weighed against the target itself, so each part gets its true mass however the particles
were shared out. While the weights are uneven, the mixture grows where they are large and is fitted
again. The estimate comes from the draws of the last mixture alone, which are independent.
"""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats
from baytree.smc.population import Population
from baytree.smc.resampling import systematic
from baytree.smc.static.scouts import Height, Survey, find_modes, roam
from baytree.smc.static.student_mixture import StudentMixture
from baytree.smc.static.targets import ScoredPoints, Target, finite_rows
from baytree.smc.static.waste_free import Sampler
from baytree.smc.weights import Weights

SAMPLED = 0.8
"""About the share of a run that is done before `finish`."""

_LEAST_BATCH, _MOST_BATCH = 500, 20_000
_BATCHES = 12  # From the last mixture, so that few of the particles returned are repeats.
_FEWEST_EFFECTIVE = 50
_AT_ODDS = 4.0  # Standard errors between the two estimates.
_ABSURD = 50.0  # Nats by which the prior is lower than at any particle.
_RISING = 3.0  # Standard errors between one fit's estimate and those just before it.

# The share of the draws that must be effective. Each fit that falls short lowers it.
_FIRST_DEMAND, _EASING, _LEAST_DEMAND = 0.8, 0.83, 0.1
_POOR = 0.06
_MOST_FITS = 40
_MOST_COMPONENTS, _MOST_NEW = 128, 10

# What a fit goes by: the draws of this many earlier fits, the particles, and the random walks.
_REMEMBERED = 3
_PARTICLES_PER_DRAW = 16  # A chain's states are correlated, and may be in the wrong proportions.
_ROAMED_SHARE = 0.05
_MOST_KEPT = 16_000  # Of one sample's points.


class Estimate(NamedTuple):
    """Equally weighted coordinates, and the evidence. `sound` is False if two estimates clash."""

    x: Floats
    log_evidence: float
    error: float
    sound: bool = True
    variety: float = 0.25
    """Independent draws that `x` rests on, for each of its rows. The default is a chain's."""

    def above(self, other: "Estimate") -> bool:
        """Whether its evidence is higher by more than chance explains."""
        gap = self.log_evidence - other.log_evidence
        return gap > _AT_ODDS * math.hypot(self.error, other.error)


class _Sample(NamedTuple):
    """Weighted points, the target's log density at each, and how many draws they are worth."""

    z: Floats
    log_density: Floats
    weights: Floats
    worth: float


def finish(sampler: Sampler, survey: Survey) -> Population:
    """The sampler's result, checked and sharpened by a second estimate."""
    result, target = sampler.population(), sampler.target
    first = Estimate(sampler.points.x, result.log_evidence, result.log_evidence_error)
    best = combined(first, weigh_afresh(target, sampler.points, survey, sampler.rng))
    trace = result.trace
    assert trace.mixed is not None
    trace.log_evidence[-1] = best.log_evidence
    trace.mixed[-1] &= best.sound
    return replace(
        result,
        particles=target.prior.values(best.x),
        log_evidence=best.log_evidence,
        log_evidence_error=best.error,
        n_calls=target.n_calls,
        shapes=target.prior.shapes,
    )


def combined(sampled: Estimate, weighed: Estimate) -> Estimate:
    """Each counts by its precision. Both err by missing mass, so in a clash the lower is wrong."""
    if weighed.sound and weighed.above(sampled):
        return weighed
    if weighed.sound and not sampled.above(weighed):
        x = max(sampled, weighed, key=lambda estimate: estimate.variety).x
        trust = sampled.error**2 / (sampled.error**2 + weighed.error**2)
        log_evidence = sampled.log_evidence + trust * (weighed.log_evidence - sampled.log_evidence)
        # The mixture comes from the particles, so the two are not independent.
        return Estimate(x, log_evidence, min(sampled.error, weighed.error))
    if weighed.sound or weighed.above(sampled):
        gap = abs(weighed.log_evidence - sampled.log_evidence)
        higher = weighed if weighed.above(sampled) else sampled
        return higher._replace(error=gap, sound=False)
    return sampled


def weigh_afresh(
    target: Target, points: ScoredPoints, survey: Survey, rng: np.random.Generator
) -> Estimate:
    """The importance sampler's estimate. It is not `sound` unless the fit settled."""
    n, space = len(points.x), target.prior.support.near(points.x)
    failure = Estimate(points.x, -math.inf, math.inf, sound=False)
    z, log_slopes = space.unbind(points.x)
    if (inside := finite_rows(z)).sum() < 2 or not np.ptp(z[inside], axis=0).all():
        return failure
    log_slope = log_slopes[inside].sum(axis=1)
    log_density = target.log_density(points)[inside] + log_slope
    weights = Weights.equal(len(log_density)).values
    particles = _Sample(z[inside], log_density, weights, n / _PARTICLES_PER_DRAW)
    modes = [space.unbind(x)[0] for x in find_modes(target, points.x, survey, rng)]
    # The tails of a mixture reach absurd values, at which a sound likelihood may fail.
    floor = (target.prior.log_density(points.x[inside], target.step) + log_slope).min() - _ABSURD
    height = partial(target.unbound_log_density, support=space, floor=floor)
    draws, settled = _adapt(height, particles, modes, min(max(n, _LEAST_BATCH), _MOST_BATCH), rng)
    if not (sample := draws.sample).worth:
        return failure
    x = space.bind(sample.z[rng.permutation(systematic(sample.weights, n, rng))])
    sound = settled and sample.worth >= _FEWEST_EFFECTIVE
    return Estimate(x, draws.log_evidence, draws.error, sound, sample.worth / n)


def _adapt(
    height: Height, particles: _Sample, modes: list[Floats], batch: int, rng: np.random.Generator
) -> tuple["_Draws", bool]:
    """The draws of the last mixture, and whether it had stopped finding new mass."""
    n_cells = particles.z.shape[1] ** 2  # Of a covariance, which takes about as many draws to fit.
    fit = StudentMixture.single(particles.z, particles.weights).joined(modes)
    pool, demand = particles, _FIRST_DEMAND
    earlier: list[_Draws] = []
    while True:
        last = len(earlier) == _MOST_FITS or 2 * batch < n_cells or _hopeless(earlier)
        draws = _Draws(height, fit.guarded(pool.z, pool.weights, pool.log_density), particles, pool)
        even = all(draws.add(batch, rng) >= demand or last for _ in range(_BATCHES))
        # While the mixture is still spreading, the evidence rises from fit to fit.
        recent = [each.log_evidence for each in earlier[-_REMEMBERED:]] or [math.inf]
        rise = draws.log_evidence - float(np.median(recent))
        settled = rise < _RISING * math.sqrt(_BATCHES / max(draws.sample.worth, 1))
        if last or (even and settled):
            return draws, settled
        earlier.append(draws)
        remembered = earlier[-_REMEMBERED - n_cells // batch :]
        pool = _pooled([particles, *(each.sample for each in remembered)])
        fit, demand = _improved(fit, pool, height, rng), max(demand * _EASING, _LEAST_DEMAND)


def _hopeless(earlier: list["_Draws"]) -> bool:
    """Whether the latest fits were poor, and hardly better than those before them."""
    if len(earlier) < 2 * _REMEMBERED:
        return False
    shares = [each.sample.worth / len(each.sample.z) for each in earlier[-2 * _REMEMBERED :]]
    return sum(shares[_REMEMBERED:]) < min(_REMEMBERED * _POOR, 1.4 * sum(shares[:_REMEMBERED]))


class _Draws:
    """Weighted draws from one mixture. `known` are earlier samples of the target."""

    sample: _Sample
    log_evidence = -math.inf
    error = math.inf

    def __init__(self, height: Height, mixture: StudentMixture, *known: _Sample) -> None:
        self._height, self._mixture = height, mixture
        self._known = [(s.weights, s.log_density - mixture.log_density(s.z)) for s in known]
        self._batches: list[tuple[Floats, Floats, Floats]] = []

    def add(self, count: int, rng: np.random.Generator) -> float:
        """Draw more, and give the share of all the draws that are effective."""
        z = self._mixture.draw(count, rng)
        log_density = self._height(z)
        self._batches.append((z, log_density, log_density - self._mixture.log_density(z)))
        z, log_density, log_weights = map(np.concatenate, zip(*self._batches, strict=True))
        weights, self.log_evidence = Weights.equal(len(z)).times(log_weights)
        if self.log_evidence == -math.inf:
            self.sample = _Sample(z, log_density, np.zeros(len(z)), 0.0)
            return 0.0
        self.sample = _Sample(z, log_density, weights.values, weights.ess)
        # The variance is blind to mass that would get a weight larger than any drawn. Earlier
        # samples may have points there, and the largest weights show how heavy their tail is.
        unseen = max(shares @ (logs > log_weights.max()) for shares, logs in self._known)
        tail = np.partition(weights.values, -4)[-4:].sum()
        self.error = math.sqrt(max(1 / weights.ess - 1 / len(z), 0.0) + unseen**2 + tail**2)
        return float(1 / (1 / weights.ess + unseen**2) / len(z))


def _pooled(samples: list[_Sample]) -> _Sample:
    """Each counts by its worth. Large weights are capped, so that no lone point decides a fit."""
    parts = []
    for sample in samples:
        if sample.worth:
            capped = np.minimum(sample.weights, len(sample.z) ** -0.5)
            capped /= capped.sum()
            counts = capped * min(1 / (capped @ capped), 4 * sample.worth)
            # Of a large sample's light points, one stands for several.
            stride, light = 1 + len(capped) // _MOST_KEPT, capped < 4 / _MOST_KEPT
            counts[light] *= stride * (np.arange(light.sum()) % stride == 0)
            kept = counts > 1e-4 * counts.mean()
            parts.append((sample.z[kept], sample.log_density[kept], counts[kept]))
    z, log_density, counts = map(np.concatenate, zip(*parts, strict=True))
    return _Sample(z, log_density, counts / counts.sum(), counts.sum())


def _improved(
    mixture: StudentMixture, pool: _Sample, height: Height, rng: np.random.Generator
) -> StudentMixture:
    """Fitted to the pool, with new components where it falls short, if there are points enough.

    Each takes its shape from a random walk, which may also go on past the last points seen.
    """
    d, z, weights = pool.z.shape[1], pool.z, pool.weights
    room = min(_MOST_COMPONENTS, int(pool.worth / (10 + d * (d + 3) / 4))) - len(mixture)
    if (count := min(room, 2 + len(mixture) // 2, _MOST_NEW)) > 0:
        shortfall = pool.log_density - mixture.log_density(z)
        odds = weights * np.exp((shortfall - shortfall.max()) / 2)
        starts = z[np.unique(systematic(odds / odds.sum(), count, rng))]
        if clouds := roam(height, starts, mixture.roots_at(starts), rng):
            mixture, roamed = mixture.joined(clouds), np.concatenate(clouds)
            z = np.concatenate([z, roamed])
            weights = np.append(weights, np.full(len(roamed), _ROAMED_SHARE / len(roamed)))
    return mixture.refitted(z, weights)
