"""The weight-resample loop that every filter and sampler runs on.

A `ParticleSystem` is stepped by two calls. `resample` picks ancestors if the weights have grown
uneven; the caller then moves the particles; `reweight` takes them back with their log weight
increments, and adds the log of the mean increment to the evidence.
"""

import copy
import math
from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.errors import one_of
from baytree.smc.checks import ZeroWeightsError, fraction, particle_count, refuse_nan, returned
from baytree.smc.containers import take
from baytree.smc.families import Families
from baytree.smc.population import Population, Trace
from baytree.smc.resampling import SCHEMES
from baytree.smc.weights import Weights

Select: TypeAlias = Callable[[Any, Ints], Any]


class ParticleSystem:
    """Weighted particles, and an unbiased estimate of their target's normalising constant."""

    def __init__(
        self,
        n_particles: int,
        rng: np.random.Generator,
        *,
        resampling: str = "systematic",
        ess_threshold: float = 0.5,
        select: Select = take,
        estimate_error: bool = True,
        youth: int = 0,
    ) -> None:
        self.rng = rng
        self.particles: Any = None
        self.n_particles = particle_count(n_particles)
        self.step = 0  # The number of the coming step.
        self.weights = Weights.equal(n_particles)
        self.log_evidence = 0.0
        self._scheme = SCHEMES[one_of("resampling", resampling, SCHEMES)]
        self._ess_threshold = fraction("ess_threshold", ess_threshold)
        self._select = select
        self._families = Families(n_particles, youth) if estimate_error else None
        self._equal = self.weights
        self._resampled = False
        self._steps: list[tuple[float, float, bool]] = []

    @property
    def log_evidence_error(self) -> float:
        return self._families.error(self.weights.values) if self._families else math.nan

    def resample(self) -> Ints | None:
        """Resample if the effective sample size is below the threshold, giving the ancestors."""
        if self._ess_threshold < 1 and self.weights.ess >= self._ess_threshold * self.n_particles:
            return None
        ancestors = self.draw_ancestors(self.n_particles)
        self.replace(self._select(self.particles, ancestors), ancestors)
        return ancestors

    def draw_ancestors(self, n: int) -> Ints:
        return self._scheme(self.weights.values, n, self.rng)

    def replace(self, offspring: Any, ancestors: Ints) -> None:
        """Go on with equally weighted offspring, given the freshly drawn ancestor of each."""
        if self._families:
            self._families.resample(self.weights.values, ancestors)
        self.particles, self.weights, self._resampled = offspring, self._equal, True

    def reweight(self, particles: Any, log_increments: Any, source: str) -> None:
        """End a step, with the moved particles and what the function `source` made of them."""
        self.tilt(log_increments, source)
        self.record(particles)

    def tilt(self, log_increments: Any, source: str) -> None:
        """Multiply the weights without ending the step. An error leaves them as they were."""
        increments = returned(log_increments, (self.n_particles,), source, self.step)
        weights, log_mean = self.weights.times(increments)
        if not math.isfinite(log_mean):
            refuse_nan(increments, source, self.step)
            raise ZeroWeightsError(
                f"{source} gave every particle zero weight at step {self.step}: none of the "
                f"{self.n_particles:,} fits. Use more particles, or check the model and the data"
            )
        self.weights = weights
        self.log_evidence += log_mean

    def record(self, particles: Any) -> None:
        """End a step without changing the weights."""
        self.particles = particles
        self._steps.append((self.weights.ess, self.log_evidence, self._resampled))
        self._resampled = False
        self.step += 1

    def draft(self) -> Self:
        """A twin to take the next step in this one's place, and to discard if the step fails."""
        twin = copy.copy(self)
        twin.particles, twin._families = copy.copy(self.particles), copy.copy(self._families)
        return twin

    def trace(self) -> Trace:
        return Trace(*map(np.array, zip(*self._steps, strict=True)))

    def population(self) -> Population:
        return Population(
            self.particles,
            self.weights.values,
            self.log_evidence,
            self.log_evidence_error,
            (self.trace(),),
        )
