"""Priors: anything with SciPy's `rvs` and `logpdf`, seen as a law on rows of d numbers."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.errors import InputError
from baytree.smc.laws import read_law
from baytree.smc.parameters import Shapes
from baytree.smc.static.support import Support

_PROBES = 64
_DIFFERENCE_STEP = 1e-5
_FAR = 30.0


def spreads(x: Floats) -> Floats:
    """A standard deviation for each column that heavy tails cannot sway, and is never zero."""
    lower, upper = np.quantile(x, [0.16, 0.84], axis=0)
    return np.where(upper > lower, (upper - lower) / 2, 1.0)


def _spans(widths: Iterable[int]) -> list[slice]:
    return list(starmap(slice, pairwise([0, *accumulate(widths)])))


class Prior:
    """One distribution, or a list or dict of independent ones side by side.

    Samplers move in `dimension` coordinates. Users see `n_values` numbers, which are the same but
    that a Dirichlet law has one more.
    """

    def __init__(self, laws: Any) -> None:
        names = list(laws) if isinstance(laws, Mapping) else []
        if not all(isinstance(name, str) for name in names):
            raise InputError(f"the prior's names must be text, not {names}")
        laws = list(laws.values()) if names else laws
        listed = isinstance(laws, list | tuple) and len(laws) > 0
        try:
            with np.errstate(all="ignore"):
                self._read(laws if listed else [laws])
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"the prior's rvs or logpdf failed: {error}") from None
        self.scales = spreads(self._probes)
        shapes = (law.shape for law, _ in self._parts)
        self.shapes: Shapes | None = dict(zip(names, shapes, strict=False)) or None

    def _read(self, laws: Any) -> None:
        parts = [read_law(law) for law in laws]
        self._parts = list(zip(parts, _spans(law.width for law in parts), strict=True))
        self._value_spans = _spans(math.prod(law.shape) for law in parts)
        self.dimension: int = self._parts[-1][1].stop
        self.n_values: int = self._value_spans[-1].stop
        self.support = Support(*np.hstack([law.support for law in parts]))
        self._probes = self.draw(_PROBES, np.random.default_rng(0))
        if not np.isfinite(self.log_density(self._probes, 0).max()):
            raise InputError("the prior has no density at its own draws: check its parameters")

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        return np.hstack([law.draw(n, rng) for law, _ in self._parts])

    def values(self, x: Floats) -> Floats:
        """The parameters at these coordinates."""
        if self.n_values == self.dimension:
            return x
        return np.hstack([law.values(x[:, part]) for law, part in self._parts])

    def coordinates(self, values: Floats) -> Floats:
        """The inverse of `values`."""
        parts = zip(self._parts, self._value_spans, strict=True)
        return np.hstack([law.coordinates(values[:, span]) for (law, _), span in parts])

    def pull_back(self, x: Floats, slopes: Floats) -> Floats:
        """A gradient with respect to the values, as one with respect to the coordinates `x`."""
        if self.n_values == self.dimension:
            return slopes
        parts = zip(self._parts, self._value_spans, strict=True)
        return np.hstack(
            [law.pull_back(x[:, part], slopes[:, span]) for (law, part), span in parts]
        )

    def log_density(self, x: Floats, step: int) -> Floats:
        total = np.zeros(len(x))
        with np.errstate(all="ignore"):  # Proposals may lie far outside the support.
            for law, part in self._parts:
                total += law.terms(x[:, part], step).sum(axis=1)
        return total

    def gradient(self, x: Floats, step: int) -> Floats:
        """Of the log density. A row outside the support is not finite."""
        if self._gaussian is None:
            return self._differences(x, step)
        centre, slope, curvature = self._gaussian
        slopes = x - centre
        if curvature.ndim == 1:
            slopes *= curvature
        else:
            slopes = slopes @ curvature
        slopes += slope
        return slopes

    def _differences(self, x: Floats, step: int) -> Floats:
        steps = _DIFFERENCE_STEP * self.scales
        with np.errstate(all="ignore"):
            return np.hstack(
                [law.gradient(x[:, part], steps[part], step) for law, part in self._parts]
            )

    @cached_property
    def _gaussian(self) -> tuple[Floats, Floats, Floats] | None:
        """A point, the gradient there and its Jacobian, if the gradient is linear far and wide.

        Being wrong would cost only speed, since moves are accepted by the density itself.
        """
        centre, scales = self._probes[0], self.scales
        offsets = (self._probes[1:3] - centre)[:, None] * np.array([0, 1, _FAR, -_FAR])[:, None]
        slopes = self._differences(centre + offsets.reshape(8, -1), 0).reshape(offsets.shape)
        if not np.isfinite(slopes).all():
            return None
        slope = slopes[0, 0]
        changes = (slopes - slope) * scales
        tolerance = 1e-4 * np.abs(changes).max()
        if np.abs(changes[:, 2:] - changes[:, 1:2] * [[_FAR], [-_FAR]]).max() > tolerance:
            return None
        jacobian = (self._differences(centre + np.diag(scales), 0) - slope) / scales[:, None]
        diagonal = np.diag(jacobian).copy()
        independent = np.abs(offsets * diagonal * scales - changes).max() <= tolerance
        return centre, slope, diagonal if independent else jacobian
