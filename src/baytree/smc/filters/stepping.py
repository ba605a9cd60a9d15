"""One step of a particle filter: bootstrap, guided or auxiliary."""

from typing import Any

import numpy as np

from baytree._core.arrays import Array, Floats, Ints
from baytree._core.errors import InputError
from baytree._core.jit import kernel
from baytree.smc import checks
from baytree.smc.engine import ParticleSystem
from baytree.smc.filters.state_space import StateSpaceModel
from baytree.smc.summaries import FLOAT, flat


def advance(system: ParticleSystem, model: StateSpaceModel, y: Any) -> tuple[Ints | None, float]:
    """Take the filter through the observation `y`, or None.

    Gives the ancestors if it resampled, and the least effective sample size on the way.
    """
    t, n = system.step, system.n_particles
    correction, ess = None, float(n)
    if model.lookahead is not None and t and y is not None:
        guess = checks.returned(model.lookahead(t, system.particles, y), (n,), "lookahead", t)
        system.tilt(guess, "lookahead")
        correction, ess = np.where(guess > -np.inf, -guess, 0.0), system.weights.ess
    ancestors = system.resample() if t else None
    if correction is not None and ancestors is not None:
        correction = correction[ancestors]

    if (model.proposal if t else model.initial_proposal) is not None and y is not None:
        states, log_ratio = _propose(system, model, y)
        correction = log_ratio if correction is None else correction + log_ratio
    elif t:
        states = _states(model.transition(t, system.particles, system.rng), system, "transition")
    else:
        states = _states(model.initial(n, system.rng), system, "initial")

    if y is not None:
        increments = model.log_likelihood(t, states, y)
        if correction is not None:
            increments = checks.log_densities(increments, n, "log_likelihood", t) + correction
        system.tilt(increments, "log_likelihood")
    system.record(states)
    return ancestors, min(ess, system.weights.ess)


def _propose(system: ParticleSystem, model: Any, y: Any) -> tuple[Array, Floats]:
    """Guided draws, and the log of their density under the model over that under the proposal."""
    t, n, rng, previous = system.step, system.n_particles, system.rng, system.particles
    if t:
        source, outcome = "proposal", model.proposal(t, previous.copy(), y, rng)
    else:
        source, outcome = "initial_proposal", model.initial_proposal(n, y, rng)
    draws, log_proposal = checks.pair(outcome, source, t)
    states = _states(draws, system, source)
    log_proposal = checks.log_densities(log_proposal, n, source, t).copy()
    if log_proposal.min() == -np.inf:
        raise InputError(f"{source} gave one of its own draws zero density at step {t}")
    if t:
        source, log_model = "log_transition", model.log_transition(t, previous, states)
    else:
        source, log_model = "log_initial", model.log_initial(states)
    return states, checks.log_densities(log_model, n, source, t) - log_proposal


def _states(draws: Any, system: ParticleSystem, source: str) -> Array:
    t = system.step
    usual = t and type(draws) is np.ndarray and draws.dtype is FLOAT
    states: Array = draws
    if not usual or draws.shape != system.particles.shape:
        states = _converted(draws, system, source)
    if _has_nan(flat(states)):
        checks.refuse_nan(np.where(np.isnan(states), np.nan, 0.0), source, t)
    return states


def _converted(draws: Any, system: ParticleSystem, source: str) -> Array:
    """Integer states stay integers, so that they can index a table."""
    try:
        states = np.asarray(draws)
    except ValueError:  # It is ragged, and is refused below.
        states = np.empty(0, dtype=object)
    shape = system.particles.shape if system.step else (system.n_particles, *states.shape[1:])
    numeric = states.dtype.kind in "biuf" and states.shape == shape
    return states if numeric else checks.returned(draws, shape, source, system.step)


@kernel
def _has_nan(values: Floats) -> bool:
    found = False
    for i in range(len(values)):
        found |= values[i] != values[i]
    return found
