"""The standard error of a log evidence, from a single run.

Particles that descend from one founder form a family, and families are nearly independent. Each
reweighting moves some share of the total weight between them. A family's summed gains are its part
of the error in the log evidence, so their squares add up to the variance. Resampling kills families
off; when few are left their account is closed, and the latest ancestors become founders.

That forgets who is kin, which is right only once kin have drifted apart. A filter's states may be
slow to, so it keeps a young account open for as long as a few families are left.
"""

import math

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import kernel

_FEWEST_FAMILIES, _FEWEST_WHILE_YOUNG = 16, 2


class Families:
    """Its arrays are replaced, never changed, so a shallow copy is independent of it."""

    _founder: Ints
    _balance: Floats  # Each family's gains so far, less its share at the last resampling.

    def __init__(self, n_particles: int, youth: int = 0) -> None:
        self._youth = youth  # In resamplings.
        self._closed_variance = 0.0
        self._equal = np.full(n_particles, 1 / n_particles)
        self._found(np.arange(n_particles))

    def error(self, weights: Floats) -> float:
        """The standard error, given the particles' weights now."""
        return math.sqrt(self._closed_variance + self._variance(self._gains(weights)))

    def resample(self, weights: Floats, ancestors: Ints) -> None:
        """Follow a resampling, after which all weights are equal."""
        gains = self._gains(weights)
        self._founder, self._balance = self._founder.take(ancestors), gains.copy()
        self._age += 1
        fewest = _FEWEST_FAMILIES if self._age > self._youth else _FEWEST_WHILE_YOUNG
        if _add_shares(self._founder, self._equal, -1.0, self._balance) * fewest > 1:
            self._closed_variance += self._variance(gains)
            self._found(ancestors)

    def _found(self, founder: Ints) -> None:
        self._founder, self._balance, self._age = founder, np.zeros(len(founder)), 0
        self._overlap = _add_shares(founder, self._equal, -1.0, self._balance)

    def _gains(self, weights: Floats) -> Floats:
        gains = self._balance.copy()
        _add_shares(self._founder, weights, 1.0, gains)
        return gains

    def _variance(self, gains: Floats) -> float:
        # The gains sum to zero, which costs a degree of freedom. A lone family means a
        # collapse, which counts as the most that a reweighting can show.
        freedom = 1 - self._overlap
        return float(np.square(gains).sum()) / freedom if freedom > 1e-9 else 1.0


@kernel
def _add_shares(founder: Ints, weights: Floats, sign: float, accounts: Floats) -> float:
    """Add or take each family's share of the weight, and give the sum of the squared shares.

    Ancestors are sorted, so the members of a family lie together.
    """
    share = squares = 0.0
    for i in range(len(founder)):
        share += weights[i]
        if i + 1 == len(founder) or founder[i + 1] != founder[i]:
            accounts[founder[i]] += sign * share
            squares += share * share
            share = 0.0
    return squares
