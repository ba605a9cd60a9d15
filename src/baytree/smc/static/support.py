"""The box that holds a prior, and coordinates in which its walls are infinitely far away."""

from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats

LARGEST = 1e100
"""Priors are cut off here, so that a covariance of their draws stays finite."""


class Support(NamedTuple):
    """Each coordinate's bounds, which may be infinite."""

    lower: Floats
    upper: Floats

    def bounded(self) -> Bools:
        """Which coordinates have a finite bound."""
        return np.asarray(np.isfinite(self.lower) | np.isfinite(self.upper))

    def near(self, x: Floats) -> "Support":
        """Less the walls that the points keep well clear of, unless a coordinate has only one.

        Unbinding bends straight lines, which is a loss where there is no wall to get away from.
        """
        low, middle, high = np.quantile(x, [0.01, 0.5, 0.99], axis=0)
        closed = np.isfinite(self.upper - self.lower)
        return Support(
            np.where(closed & (4 * (low - self.lower) > middle - self.lower), -np.inf, self.lower),
            np.where(closed & (4 * (self.upper - high) > self.upper - middle), np.inf, self.upper),
        )

    @np.errstate(all="ignore")
    def unbind(self, x: Floats) -> tuple[Floats, Floats]:
        """z = log(x - lower) - log(upper - x), less any infinite term; and log dx/dz.

        With no bound at all, z = x.
        """
        below = np.where(np.isfinite(self.lower), np.log(x - self.lower), 0.0)
        above = np.where(np.isfinite(self.upper), np.log(self.upper - x), 0.0)
        log_width = np.nan_to_num(np.log(self.upper - self.lower), posinf=0.0)
        return np.where(self.bounded(), below - above, x), below + above - log_width

    @np.errstate(all="ignore")
    def bind(self, z: Floats) -> Floats:
        """The inverse of `unbind`, measured from the nearer wall to keep its precision."""
        width = self.upper - self.lower
        closed = np.isfinite(width)
        from_lower = np.where(closed, z < 0, np.isfinite(self.lower))
        gap = np.where(closed, width, 1.0) / (np.exp(np.where(from_lower, -z, z)) + closed)
        return np.where(self.bounded(), np.where(from_lower, self.lower + gap, self.upper - gap), z)

    def extreme(self, x: Floats) -> Bools:
        """Which values are nearly too large, or too close to a bound, for floating point."""
        gap = np.minimum(x - self.lower, self.upper - x)
        return np.asarray((np.abs(x) > LARGEST**0.8) | (gap < 1e-12 * np.abs(x) + 1e-250))
