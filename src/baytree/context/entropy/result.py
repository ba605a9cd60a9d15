"""What `ContextPosterior.entropy` returns."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.errors import InputError
from baytree._core.result import Result
from baytree._core.stored import require
from baytree.context.trees.context_tree import tails_of

_UNITS = ("nats", "bits", "bits a second")


class Rate(Result):
    """Information at each step of a sequence, with draws of what it may be."""

    draws: Floats
    unit: str
    seconds: float | None

    _scaled: ClassVar[tuple[str, ...]]

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The equal-tailed interval."""
        low, high = np.quantile(self.draws, tails_of(level))
        return float(low), float(high)

    def in_bits(self, *, per_second: bool = False) -> Self:
        """The same in bits or, for binned spikes, in bits a second."""
        if per_second and self.seconds is None:
            raise InputError("bits a second need the bins' width, which io.read_spikes records")
        nats = dict(zip(_UNITS, [1, math.log(2), math.log(2) * (self.seconds or 1)], strict=True))
        unit = "bits a second" if per_second else "bits"
        scaled = {name: getattr(self, name) * nats[self.unit] / nats[unit] for name in self._scaled}
        return replace(self, unit=unit, **scaled)  # type: ignore[type-var]

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        self = super()._from_state(state)
        require(self.unit in _UNITS, "the unit is known")
        require(self.seconds is None or self.seconds > 0, "a step takes time")
        return self


@dataclass(frozen=True, eq=False, repr=False)
class EntropySummary(Rate):
    """An estimate of the entropy rate with its uncertainty, between two simpler estimates.

    Attributes
    ----------
    draws
        Independent draws of what the rate may be.
    mean
        The estimate. Under "stationary" it is the mean of the draws. Under "visits" they scatter
        about it, further on the side that is less sure.
    ctw
        The code length per symbol, -log evidence / n. It includes the cost of learning the model,
        so it runs high.
    plug_in
        The entropy of the observed frequencies at the MAP tree's leaves, which runs low. Under
        "visits", what longer contexts are found to explain is taken off it too.
    weighting
        "visits" if contexts count as often as the data visit them, or "stationary" if by the
        stationary law of each drawn chain, as in the papers.
    unit
        "nats", or "bits" or "bits a second" after `in_bits`.
    simulation_error
        0, unless this was loaded from a file whose draws came from simulated runs: then their
        standard error.
    seconds
        The length of a step, for binned spikes, or else None.
    """

    draws: Floats
    mean: float
    ctw: float
    plug_in: float
    weighting: Literal["visits", "stationary"]
    unit: str = "nats"
    simulation_error: float = 0.0
    seconds: float | None = None

    _axes: ClassVar = {"draws": "n"}
    _scaled: ClassVar = ("draws", "mean", "ctw", "plug_in", "simulation_error")

    def __repr__(self) -> str:
        low, high = self.interval()
        return (
            f"EntropySummary(mean={self.mean:.4f} {self.unit}, 95% interval {low:.4f} to "
            f"{high:.4f}, ctw={self.ctw:.4f}, plug_in={self.plug_in:.4f}, "
            f"weighting={self.weighting!r})"
        )

    @classmethod
    def _from_version_1(cls, state: dict[str, Any]) -> dict[str, Any]:
        return state | {"mean": float(state["draws"].mean()), "weighting": "stationary"}
