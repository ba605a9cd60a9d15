"""Smoothing: whole paths given all observations, by filtering forward and sampling backward.

Going back, a path picks among the particles of step t in proportion to their weight times the
transition density to its state at t + 1. To do so exactly costs N for each path. Instead it starts
at its own ancestor, which is already a valid pick, and takes a few Metropolis steps that propose
particles by weight. The cost is then linear in the particles.

With no transition density, a path just follows its ancestors. Those grow fewer going back, so it
takes many more particles; only the ones with living descendants are kept.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from baytree._core.arrays import Array, Floats, Ints
from baytree._core.errors import whole_number
from baytree._core.progress import Progress, Report, track
from baytree._core.randomness import Seed
from baytree._core.runs import first_stream
from baytree.smc import checks
from baytree.smc.engine import ParticleSystem
from baytree.smc.filters.budget import FIRST, YOUTH, Budget, enough, forwards, warn_of
from baytree.smc.filters.observations import as_series, read_observations
from baytree.smc.filters.paths import Paths
from baytree.smc.filters.state_space import StateSpaceModel, restricted
from baytree.smc.normals import QuickNormals
from baytree.smc.resampling import multinomial, systematic

_METROPOLIS_STEPS = 3
_PRUNE_EVERY = 16
_MOST_KEPT = 2**28  # Numbers that a smoother may store of its own accord.


@dataclass(frozen=True, eq=False, repr=False)
class SmoothedPaths(Paths):
    """Equally weighted draws of the hidden path, given all observations.

    Attributes
    ----------
    paths : ndarray of shape (n_paths, T, ...)
    log_likelihood : float
    ess : ndarray of shape (T,)
        The forward filter's effective sample size.
    observations : ndarray of shape (T, ...) or None
    mixed : bool
        False if some step rests on only a few particles.
    """

    log_likelihood: float
    ess: Floats
    observations: Floats | None
    mixed: bool = True

    _axes: ClassVar = {"paths": "nt*", "ess": "t", "observations": "t*?"}

    def __repr__(self) -> str:
        return (
            f"SmoothedPaths({len(self.paths):,} paths, {len(self.ess):,} steps, "
            f"log_likelihood={self.log_likelihood:.3f}{'' if self.mixed else ', not mixed'})"
        )


def smooth(
    model: StateSpaceModel,
    observations: Any,
    *,
    n_particles: int | None = None,
    n_paths: int | None = None,
    method: str = "auto",
    resampling: str = "systematic",
    ess_threshold: float = 0.5,
    rng: Seed = None,
    progress: Progress = False,
) -> SmoothedPaths:
    """Draw hidden paths given all observations.

    Parameters
    ----------
    model : StateSpaceModel
        With `log_transition`, paths are sampled backward. Without, they follow their ancestors,
        which takes many more particles.
    n_paths : int, optional
        By default `n_particles` if that is given, or else 1,000.
    observations, n_particles, method, resampling, ess_threshold, rng, progress
        As for `particle_filter`. Backward sampling keeps every step's particles in memory.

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
    budget = Budget(model, len(steps), n_particles)
    n_paths = checks.particle_count(budget.first) if n_paths is None else n_paths
    n_paths = whole_number("n_paths", n_paths, least=1, most=checks.MOST_PARTICLES)
    new_system = partial(
        ParticleSystem, rng=random, resampling=resampling, ess_threshold=ess_threshold
    )
    with track(progress, "smoothing") as report:
        onward = forwards(report)

        def attempt(n: int) -> tuple[ParticleSystem, Array, Floats]:
            system = new_system(n, estimate_error=n_particles is None, youth=YOUTH)
            # It takes this many paths to tell how many particles they rest on.
            n_drawn = max(n_paths, min(n, FIRST))
            history, ess = _filter_forward(system, steps, budget, n_drawn, onward)
            paths, variety = _sample_backward(model, history, n_drawn, system.rng, onward)
            budget.check(variety.min(), int(variety.argmin()), n, f"For more, {remedy}")
            return system, paths[:n_paths], np.minimum(ess, variety)

        remedy = "give the model a proposal" if model.log_transition else "give log_transition"
        system, paths, ess = budget.spend(attempt, budget.first)
    if not (mixed := enough(ess, system.n_particles)).all():
        warn_of(int(mixed.argmin()), system.n_particles, remedy)
    trace = system.trace()
    return SmoothedPaths(paths, system.log_evidence, trace.ess, as_series(steps), bool(mixed.all()))


class _Step(NamedTuple):
    particles: Array
    weights: Floats
    ancestors: Ints | None  # None if each particle is its own.


def _filter_forward(
    system: ParticleSystem, steps: list[Any], budget: Budget, n_paths: int, report: Report
) -> tuple[list[_Step], Floats]:
    """Each step's particles, and its least effective sample size."""
    history: list[_Step] = []
    least_ess, by_ancestry = np.empty(len(steps)), budget.model.log_transition is None
    n_kept = 0 if by_ancestry else len(steps) * system.n_particles
    for t, y in enumerate(steps):
        ancestors, least_ess[t] = budget.advance(system, y)
        history.append(_Step(system.particles.copy(), system.weights.values, ancestors))
        width = system.particles[0].size
        if by_ancestry:
            n_kept += system.n_particles - (0 if t % _PRUNE_EVERY else _prune(history))
        elif not t:
            budget.most = min(budget.most, _MOST_KEPT // (len(steps) * (width + 2)))
        if by_ancestry or not t:
            size = n_kept * (width + 2) + len(steps) * n_paths * width
            checks.room_for(size, "the particles of all steps", "give a smaller n_particles")
        report((t + 1) / len(steps) / 2)
    return history, least_ess


def _prune(history: list[_Step]) -> int:
    """Drop the particles that have no descendant at the last step, and count them."""
    dropped = 0
    for t in range(len(history) - 1, 0, -1):
        step, before = history[t], history[t - 1]
        ancestors = np.arange(len(step.particles)) if step.ancestors is None else step.ancestors
        alive, places = np.unique(ancestors, return_inverse=True)
        if len(alive) == len(before.particles) and t < len(history) - _PRUNE_EVERY:
            break  # Nothing more has died since the last time.
        dropped += len(before.particles) - len(alive)
        earlier = alive if before.ancestors is None else before.ancestors[alive]
        history[t] = step._replace(ancestors=places)
        history[t - 1] = _Step(before.particles[alive], np.empty(0), earlier)
    return dropped


def _sample_backward(
    model: StateSpaceModel,
    history: list[_Step],
    n_paths: int,
    rng: np.random.Generator,
    report: Report,
) -> tuple[Array, Floats]:
    """The paths, and for each step the effective number of particles that they go through."""
    n_steps, step = len(history), history.pop()
    chosen = rng.permutation(multinomial(step.weights, n_paths, rng))
    backward, variety = [step.particles[chosen]], [_variety(chosen)]
    while history:
        chosen = chosen if step.ancestors is None else step.ancestors[chosen]
        t, step = len(history), history.pop()
        if model.log_transition is not None:
            chosen = _step_back(
                model.log_transition, t, step.particles, step.weights, chosen, backward[-1], rng
            )
        backward.append(step.particles[chosen])
        variety.append(_variety(chosen))
        report(1 - len(history) / n_steps / 2)
    return np.array(backward[::-1]).swapaxes(0, 1), np.array(variety[::-1])


def _variety(chosen: Ints) -> float:
    """One over the chance that two of the paths share a particle."""
    n, counts = len(chosen), np.bincount(chosen)
    return n * (n - 1) / max(int(counts @ counts) - n, 1)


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
