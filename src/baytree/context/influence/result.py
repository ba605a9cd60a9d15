"""What `directed_information` and `influence_matrix` return."""

from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any, ClassVar, Self

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.result import Result
from baytree._core.stored import require, require_array
from baytree.context.entropy.result import Rate

SIGNIFICANT = 0.05

_MOST_LINKS_SHOWN = 6


@dataclass(frozen=True, eq=False, repr=False)
class DirectedInformation(Rate):
    """What the past of one stream says of another's next symbol, beyond that one's own past.

    Attributes
    ----------
    draws
        Independent draws of what it may be, some of them 0 unless that is ruled out.
    mean
        The estimate. It is 0 unless `p_value` is at most 0.05.
    p_value
        The chance that a shifted copy of the source would seem to say as much.
    delay
        The first and last lag, in steps, at which the source acts most clearly.
    profile
        For each lag from 1 that was searched, how strongly the source then goes with the target,
        in standard errors. For spikes, it is negative where one inhibits.
    source, target, given
        The streams' names.
    entropy
        The target's entropy rate without the source, which is the most that it could be.
    n_observations, n_trials, n_surrogates
        How many steps and runs of steps there were, and the most shifted copies of each kind.
    seconds
        The length of a step, for binned spikes, or else None.
    unit
        "nats" a step, or "bits" or "bits a second" after `in_bits`.
    """

    draws: Floats
    mean: float
    p_value: float
    delay: tuple[int, int]
    profile: Floats
    source: str
    target: str
    given: tuple[str, ...]
    entropy: float
    n_observations: int
    n_trials: int
    n_surrogates: int
    seconds: float | None
    unit: str = "nats"

    _axes: ClassVar = {"draws": "n", "profile": "l"}
    _scaled: ClassVar = ("draws", "mean", "entropy")

    @property
    def is_found(self) -> bool:
        """Whether `p_value` is at most 0.05."""
        return self.p_value <= SIGNIFICANT

    def __repr__(self) -> str:
        low, high = self.interval()
        return (
            f"DirectedInformation({self.source} -> {self.target}: mean={self.mean:.4g} "
            f"{self.unit}, 95% interval {low:.4g} to {high:.4g}, p_value={self.p_value:.3g})"
        )

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        self = super()._from_state(state)
        require_array(self.draws, "draws", "f", None, low=0, high=1e300)
        require_array(self.profile, "profile", "f", None, low=-1e300, high=1e300)
        first, last = self.delay
        require(1 <= first <= last <= len(self.profile), "the delay is among the lags")
        require(0 <= self.p_value <= 1, "probabilities lie from 0 to 1")
        require(0 <= self.mean < 1e300 and 0 <= self.entropy < 1e300, "information is positive")
        return self


@dataclass(frozen=True, eq=False, repr=False)
class InfluenceMatrix(Result):
    """The directed information from each stream to each other. ``matrix[source, target]`` is one.

    Its p-values allow for the number of pairs, so the chance of any false link is at most 0.05.

    Attributes
    ----------
    names
        Of the streams, in the order of the arrays' rows (sources) and columns (targets).
    pairs
        Each source's results in turn.
    conditioned
        Whether each link was measured given all the other streams.
    """

    names: tuple[str, ...]
    pairs: tuple[DirectedInformation, ...]
    conditioned: bool

    def __getitem__(self, ends: tuple[str | int, str | int]) -> DirectedInformation:
        """By the names or the positions of the source and the target."""
        wanted = tuple(end if isinstance(end, str) else self.names[end] for end in ends)
        return {(each.source, each.target): each for each in self.pairs}[wanted[0], wanted[1]]

    @property
    def links(self) -> list[DirectedInformation]:
        """The pairs in which influence was found, strongest first."""
        return sorted((each for each in self.pairs if each.is_found), key=lambda each: -each.mean)

    @property
    def mean(self) -> Floats:
        """Each estimate, with NaN on the diagonal."""
        return self._square([each.mean for each in self.pairs])

    @property
    def p_value(self) -> Floats:
        return self._square([each.p_value for each in self.pairs])

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        low, high = zip(*(each.interval(level) for each in self.pairs), strict=True)
        return self._square(list(low)), self._square(list(high))

    def in_bits(self, *, per_second: bool = False) -> "InfluenceMatrix":
        """The same in bits a step or, for binned spikes, in bits a second."""
        return replace(self, pairs=tuple(p.in_bits(per_second=per_second) for p in self.pairs))

    def _square(self, values: list[float]) -> Floats:
        square = np.full((len(self.names),) * 2, np.nan)
        square[~np.eye(len(square), dtype=bool)] = values
        return square

    def __repr__(self) -> str:
        links = [f"{each.source} -> {each.target}" for each in self.links]
        shown = links[:_MOST_LINKS_SHOWN] + ["..."] * (len(links) > _MOST_LINKS_SHOWN)
        return f"InfluenceMatrix({len(self.names)} streams: {', '.join(shown) or 'no link found'})"

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        self = cls(**state)
        ends = [(each.source, each.target) for each in self.pairs]
        require(ends and ends == list(permutations(self.names, 2)), "each pair has a result")
        return self
