"""Hamiltonian moves of all the waits and parameters at once, for merges in a fixed order."""

import math
from collections.abc import Callable

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.coalescent.model.learning import LogPosterior
from baytree.coalescent.model.modelled_table import ModelledTable

_LEAPS = 10
_ACCEPTANCE = 0.7
_WIDEST = 50.0  # No logarithm with any posterior mass comes near this.


class Hamiltonian:
    """Holds a chain's parameters, as logarithms, and the tuning of their moves.

    `heed` is called before each leap, and may raise to stop the chain.
    """

    def __init__(self, target: LogPosterior, point: Floats, heed: Callable[[], None]) -> None:
        self.target, self.point, self.heed = target, point, heed
        self.masses = target(point)[2]
        self.step = len(point) ** -0.25
        self.ridges = target.ridges(self.masses)

    def move(
        self, children: Ints, heights: Floats, rng: np.random.Generator, *, tune: bool
    ) -> tuple[ModelledTable, Floats]:
        """New parameters and heights. Draws made while `tune` is on are not from the posterior."""
        target, point = self.target, self.point.copy()
        target.children = children
        point[target.blocks["waits"]] = np.log(np.maximum(np.diff(heights, prepend=0.0), 1e-300))
        value, gradient, curvature = target(point)

        end, gain = self._leapfrog(point, value, gradient, rng)
        if gain > -rng.exponential():
            point = end
        if tune:
            self.step *= math.exp(0.2 * (math.exp(min(gain, 0.0)) - _ACCEPTANCE))
            self.masses += 0.05 * (curvature - self.masses)
            self.ridges = target.ridges(self.masses)

        self.point = point
        return target.unpack(point)

    def _leapfrog(
        self, point: Floats, value: float, gradient: Floats, rng: np.random.Generator
    ) -> tuple[Floats, float]:
        """The end of a trajectory, and the log of the odds of accepting it.

        There is one momentum for each axis, and one for each ridge.
        """
        step = self.step * rng.uniform(0.5, 1.5)
        steps, ridges = step / np.sqrt(self.masses), step * self.ridges
        momentum = rng.normal(size=len(point) + len(ridges))
        on_axes, on_ridges = np.split(momentum, [len(point)])
        before = value - momentum @ momentum / 2
        kick = np.concatenate([steps * gradient, ridges @ gradient]) / 2
        for _ in range(_LEAPS):
            momentum += kick
            point = point + steps * on_axes + on_ridges @ ridges
            if not np.abs(point).max() < _WIDEST:
                return point, -math.inf
            self.heed()
            value, gradient, _ = self.target(point)
            kick = np.concatenate([steps * gradient, ridges @ gradient]) / 2
            momentum += kick
        gain = float(value - momentum @ momentum / 2 - before)
        return point, gain if math.isfinite(gain) else -math.inf
