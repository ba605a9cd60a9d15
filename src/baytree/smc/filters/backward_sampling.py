"""Smoothing: whole paths given all observations, by filtering forward and sampling backward.

Going back, a path picks among the particles of step t in proportion to their weight times the
transition density to its state at t + 1. To do so exactly costs N for each path. Instead it starts
at its own ancestor, which is already a valid pick, and takes a few Metropolis steps that propose
particles by weight. The cost is then linear in the particles.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from baytree._core.arrays import Array, Floats, Ints
from baytree._core.errors import InputError, whole_number
from baytree._core.progress import Progress, track
from baytree._core.randomness import Seed
from baytree._core.result import Result
from baytree._core.runs import first_stream
from baytree.smc import checks
from baytree.smc.engine import ParticleSystem
from baytree.smc.filters.observations import as_series, read_observations
from baytree.smc.filters.state_space import StateSpaceModel, restricted
from baytree.smc.filters.stepping import advance
from baytree.smc.normals import QuickNormals
from baytree.smc.resampling import multinomial, systematic

_METROPOLIS_STEPS = 3


@dataclass(frozen=True, eq=False, repr=False)
class SmoothedPaths(Result):
    """Equally weighted draws of the hidden path, given all observations.

    Attributes
    ----------
    paths : ndarray of shape (n_paths, T, ...)
    log_likelihood : float
    ess : ndarray of shape (T,)
        The forward filter's effective sample size.
    observations : ndarray of shape (T, ...) or None
    """

    paths: Array
    log_likelihood: float
    ess: Floats
    observations: Floats | None

    _axes: ClassVar = {"paths": "nt*", "ess": "t", "observations": "t*?"}

    @property
    def means(self) -> Floats:
        """The mean state at each step."""
        return np.asarray(self.paths.mean(axis=0))

    @property
    def stds(self) -> Floats:
        """Its standard deviation."""
        return np.asarray(self.paths.std(axis=0))

    def band(self, level: float = 0.9) -> tuple[Floats, Floats]:
        """Lower and upper ends of the central interval that holds `level` of the paths."""
        tail = (1 - checks.fraction("level", level)) / 2
        lower, upper = np.quantile(self.paths.astype(float), [tail, 1 - tail], axis=0)
        return lower, upper

    def __repr__(self) -> str:
        return (
            f"SmoothedPaths({len(self.paths):,} paths, {len(self.ess):,} steps, "
            f"log_likelihood={self.log_likelihood:.3f})"
        )


def smooth(
    model: StateSpaceModel,
    observations: Any,
    *,
    n_particles: int = 1000,
    n_paths: int | None = None,
    method: str = "auto",
    resampling: str = "systematic",
    ess_threshold: float = 0.5,
    rng: Seed = None,
    progress: Progress = False,
) -> SmoothedPaths:
    """Draw hidden paths given all observations, by backward sampling.

    Parameters
    ----------
    model : StateSpaceModel
        It needs `log_transition`.
    n_paths : int, optional
        By default `n_particles`.
    observations, n_particles, method, resampling, ess_threshold, rng, progress
        As for `particle_filter`. Every step's particles are kept in memory.

    Returns
    -------
    SmoothedPaths

    Examples
    --------
    >>> from baytree import smc
    >>> walk = smc.StateSpaceModel(
    ...     initial=lambda n, rng: rng.normal(size=n),
    ...     transition=lambda t, x, rng: x + rng.normal(size=len(x)),
    ...     log_likelihood=lambda t, x, y: -0.5 * (y - x) ** 2 - 0.9189,
    ...     log_transition=lambda t, previous, x: -0.5 * (x - previous) ** 2 - 0.9189,
    ... )
    >>> smc.smooth(walk, [1.0, None, 2.6], n_particles=100_000, rng=0).means.round(1)
    array([0.8, 1.4, 2. ])
    """
    model, steps = restricted(model, method), read_observations(observations)
    random = QuickNormals(first_stream(rng).bit_generator)
    if model.log_transition is None:
        raise InputError("smoothing needs a model with log_transition")
    system = ParticleSystem(
        n_particles,
        random,
        resampling=resampling,
        ess_threshold=ess_threshold,
        estimate_error=False,
    )
    n_paths = n_particles if n_paths is None else n_paths
    n_paths = whole_number("n_paths", n_paths, least=1, most=checks.MOST_PARTICLES)
    history: list[tuple[Array, Floats, Ints | None]] = []
    with track(progress, "smoothing") as report:
        for y in steps:
            ancestors = advance(system, model, y)
            if not history:
                width = system.particles[0].size
                size = len(steps) * (n_particles * (width + 2) + n_paths * width)
                checks.room_for(size, "the particles of all steps", "use fewer particles")
            history.append((system.particles.copy(), system.weights.values, ancestors))
            report(len(history) / len(steps) / 2)

        particles, weights, ancestors = history.pop()
        chosen = random.permutation(multinomial(weights, n_paths, random))
        backward = [particles[chosen]]
        while history:
            chosen = chosen if ancestors is None else ancestors[chosen]
            t = len(history)
            particles, weights, ancestors = history.pop()
            chosen = _step_back(
                model.log_transition, t, particles, weights, chosen, backward[-1], random
            )
            backward.append(particles[chosen])
            report(1 - len(history) / len(steps) / 2)
    paths = np.array(backward[::-1]).swapaxes(0, 1)
    return SmoothedPaths(paths, system.log_evidence, system.trace().ess, as_series(steps))


def _step_back(
    log_transition: Any,
    t: int,
    particles: Array,
    weights: Floats,
    chosen: Ints,
    states: Array,
    rng: np.random.Generator,
) -> Ints:
    """Improve on `chosen`, the particle of step t - 1 that precedes each of `states`."""
    n = len(chosen)

    def log_density(indices: Ints) -> Floats:
        values = log_transition(t, particles[indices], states)
        return checks.log_densities(values, n, "log_transition", t)

    current = log_density(chosen).copy()
    for _ in range(_METROPOLIS_STEPS):
        offered = systematic(weights, n, rng)
        rng.shuffle(offered)
        proposed = log_density(offered)
        accept = proposed + rng.standard_exponential(n) > current
        chosen, current = np.where(accept, offered, chosen), np.where(accept, proposed, current)
    return chosen
