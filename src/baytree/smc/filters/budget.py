"""How many particles a filter takes when it is not told, and what it does if they are too few.

At a step that few particles fit, the filter's law and its error both rest on those few. More
particles at that step alone would not help, since what is missing is their ancestors. So the filter
starts again with more.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.errors import InputError
from baytree._core.progress import Report
from baytree.smc import checks
from baytree.smc.engine import ParticleSystem
from baytree.smc.filters.state_space import StateSpaceModel
from baytree.smc.filters.stepping import advance

FIRST = 1000
MOST_PARTICLES = 1_024_000
MOST_AT_ONCE = 2**25  # Numbers in the particles of one step,
MOST_IN_ALL = 2 * 10**9  # and of all steps.

YOUTH = 30
"""For `Families`: the resamplings that a state is given to forget its past."""

_GROWTH = 4
_WANTED, _FEWEST = 100, 25  # Effective particles at each step.
_ERROR_EVERY = 8  # Steps, after the first few, since the error takes a pass over the particles.

REMEDY = (
    "Check that observation, give the model heavier tails or a proposal, or give n_particles to "
    "set the number yourself"
)

Value = TypeVar("Value")


class TooFew(Exception):
    """The filter should start again with `more` particles."""

    def __init__(self, more: int) -> None:
        self.more = more


@dataclass
class Budget:
    """For a filter over `n_steps` steps. If the user has `given` a number, it does nothing."""

    model: StateSpaceModel
    n_steps: int
    given: int | None
    most: int = MOST_PARTICLES
    remedy: str = REMEDY

    @property
    def first(self) -> int:
        return FIRST if self.given is None else self.given

    def spend(self, attempt: Callable[[int], Value], n_particles: int) -> Value:
        """The outcome of the first attempt that has enough particles."""
        while True:
            try:
                return attempt(n_particles)
            except TooFew as shortage:
                n_particles = shortage.more

    def advance(self, system: ParticleSystem, y: Any) -> tuple[Ints | None, float]:
        """As `stepping.advance`, with a `check` of the outcome."""
        if self.given is not None:
            return advance(system, self.model, y)
        try:
            ancestors, ess = advance(system, self.model, y)
        except checks.ZeroWeightsError:
            self._ask_for_more(system.n_particles)
            raise
        if ess < _WANTED:
            self.check(ess, system.step - 1, system.n_particles, self.remedy)
        elif _too_unsure(system):
            self._ask_for_more(system.n_particles)
        return ancestors, ess

    def check(self, ess: float, step: int, n_particles: int, remedy: str) -> None:
        """Raise `TooFew` if `ess` is small; or refuse, if it is tiny and the budget is spent."""
        if self.given is None and ess < _WANTED:
            self._ask_for_more(n_particles)
            if ess < _FEWEST:
                raise InputError(
                    f"step {step} rests on only about {ess:.0f} of {n_particles:,} particles, and "
                    f"the budget allows no more. {remedy}"
                )

    def _ask_for_more(self, n_particles: int) -> None:
        if 2 * n_particles <= self.most:
            width = max(1, np.size(self.model.initial(FIRST, np.random.default_rng(0))) // FIRST)
            most = min(self.most, min(MOST_AT_ONCE, MOST_IN_ALL // self.n_steps) // width)
            if 2 * n_particles <= most:
                raise TooFew(min(_GROWTH * n_particles, most))


def _too_unsure(system: ParticleSystem) -> bool:
    """An error that builds up quickly rests on few families, and is itself not to be trusted."""
    if system.step > YOUTH and system.step % _ERROR_EVERY:
        return False
    return system.log_evidence_error**2 > min(max(system.step, 25) / 400, 1.0)


def forwards(report: Report) -> Report:
    """Progress that waits, and does not go back, when the filter starts again."""
    furthest = 0.0

    def onward(share: float) -> None:
        nonlocal furthest
        report(furthest := max(furthest, share))

    return onward


def enough(ess: Any, n_particles: int) -> Any:
    """Whether each step rests on enough particles. A small filter is held to less."""
    return ess >= min(_FEWEST, 1 + n_particles / 40)


def warn_of(step: int, n_particles: int, remedy: str = "check that observation") -> None:
    warnings.warn(
        f"step {step} rests on only a few of the {n_particles:,} particles, so the result may be "
        f"far off: {remedy}, or leave out n_particles to spend what is needed",
        checks.MixingWarning,
        stacklevel=3,
    )
