"""Whole paths of the hidden state, as results."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from baytree._core.arrays import Array, Floats
from baytree._core.errors import whole_number
from baytree._core.randomness import Seed, generator
from baytree._core.result import Result
from baytree.smc import checks
from baytree.smc.engine import ParticleSystem
from baytree.smc.filters.state_space import StateSpaceModel, restricted
from baytree.smc.filters.stepping import advance
from baytree.smc.population import Population


@dataclass(frozen=True, eq=False, repr=False)
class Paths(Result):
    """Equally weighted paths, of shape (n_paths, T, ...)."""

    paths: Array

    @property
    def means(self) -> Floats:
        """The mean at each step."""
        return np.asarray(self.paths.mean(axis=0))

    @property
    def stds(self) -> Floats:
        """The standard deviation at each step."""
        return np.asarray(self.paths.std(axis=0))

    def band(self, level: float = 0.9) -> tuple[Floats, Floats]:
        """Lower and upper ends of the central interval that holds `level` of the paths."""
        tail = (1 - checks.fraction("level", level)) / 2
        lower, upper = np.quantile(self.paths.astype(float), [tail, 1 - tail], axis=0)
        return lower, upper


@dataclass(frozen=True, eq=False, repr=False)
class FuturePaths(Paths):
    """Equally weighted draws of what follows a filter's last step.

    Attributes
    ----------
    paths : ndarray of shape (n_paths, steps, ...)
    first_step : int
        The t of the paths' first entry.
    observed : FuturePaths or None
        The same for the observations, if the model has `observe`.
    """

    first_step: int
    observed: "FuturePaths | None" = None

    _axes: ClassVar = {"paths": "nt*"}

    def __repr__(self) -> str:
        n_paths, n_steps = self.paths.shape[:2]
        last = self.first_step + n_steps - 1
        return f"FuturePaths({n_paths:,} paths, steps {self.first_step:,} to {last:,})"


def forecast(
    model: StateSpaceModel,
    present: Population,
    first_step: int,
    steps: int,
    n_paths: int,
    rng: Seed,
) -> FuturePaths:
    """Carry draws of the present state on through steps that have no observation."""
    model, random = restricted(model, "bootstrap"), generator(rng)
    steps = whole_number("steps", steps, least=1)
    n_paths = whole_number("n_paths", n_paths, least=1, most=checks.MOST_PARTICLES)
    checks.room_for(n_paths * steps * present.particles[0].size, "the paths", "ask for fewer")
    system = ParticleSystem(n_paths, random, ess_threshold=0, estimate_error=False)
    system.particles, system.step = present.sample(n_paths, rng=random), first_step
    states: list[Array] = []
    seen: list[Array] = []
    for t in range(first_step, first_step + steps):
        advance(system, model, None)
        states.append(system.particles.copy())
        if model.observe is not None:
            draws = model.observe(t, system.particles.copy(), random)
            shape = seen[0].shape if seen else (n_paths, *np.shape(draws)[1:])
            seen.append(checks.returned(draws, shape, "observe", t).copy())
    observed = FuturePaths(np.stack(seen, axis=1), first_step) if seen else None
    return FuturePaths(np.stack(states, axis=1), first_step, observed)
