"""The leaf model: a Gaussian autoregression under a normal-inverse-gamma prior.

Values are standardised. An observation is the vector u = (1, lag 1, ..., lag p, value), and a
context's *moments* are the lower triangle of the sum of u u', row by row. With the prior's own
moments added, their factorisation L D L' holds the whole posterior: the last row of L leads to the
coefficients, and the last pivot is twice the inverse gamma's scale.
"""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.errors import InputError
from baytree._core.jit import bare_inline
from baytree._core.result import Saveable
from baytree._core.stored import require

MAX_MAGNITUDE = 1e100
PRIOR_FREEDOM = 2.0  # Degrees of freedom: twice the inverse gamma's shape.

_SMALLEST_NOISE = 1e-12
_ROUNDING = 1e-16  # What each term may add to the relative error of a sum.
_MUTING = 1e4


@dataclass(frozen=True)
class LeafPrior(Saveable):
    """The prior on each leaf's autoregression, in the units of the series.

    The regression is on ``(x - centre) / scale``. With v = (noise / scale)^2, its error variance
    s^2 is inverse gamma with shape 1 and scale v. Given that, the intercept and the coefficients
    are independent normals with mean 0 and variance s^2 / v.

    `autoregress` also fills in `parent`, the sums of products of (1, lags, value) in a few
    observations' worth of the whole series, over their residual variance. The prior is then as if
    each leaf had seen those, so that a small regime stays near the one linear fit. And it sets
    `reined`: a simulated path that leaves the range of the series is handed over to that fit.

    Examples
    --------
    >>> LeafPrior(centre=0, scale=1, noise=1)  # As in the papers.
    LeafPrior(centre=0.0, scale=1.0, noise=1.0)
    """

    centre: float
    scale: float
    noise: float
    parent: tuple[tuple[float, ...], ...] = field(default=(), repr=False)
    reined: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("centre", "scale", "noise"):
            value = getattr(self, name)
            if not isinstance(value, Real) or not abs(float(value)) <= 2 * MAX_MAGNITUDE:
                raise InputError(f"the prior's {name} must be a finite number, not {value!r}")
            object.__setattr__(self, name, float(value))
        if not (self.scale > 0 and _SMALLEST_NOISE <= self.noise / self.scale <= 1e12):
            raise InputError(
                "the prior's scale and noise must be positive, and within a factor of "
                f"{1 / _SMALLEST_NOISE:g}; they are {self.scale:g} and {self.noise:g}"
            )

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        prior = cls(**state)
        if size := len(prior.parent):
            require(size > 1 and np.shape(prior.parent) == (size, size), "a parent is square")
            require(np.isfinite(leaf_of(size - 2, prior).factors).all(), "a parent is finite")
        return prior


class Leaf(NamedTuple):
    order: int
    centre: float
    scale: float
    variance: float  # The prior's v.
    moments: Floats  # The prior's.
    factors: Floats  # Of those moments, as in `Work`.


@lru_cache(maxsize=64)
def leaf_of(order: int, prior: LeafPrior) -> Leaf:
    size, variance = order + 2, (prior.noise / prior.scale) ** 2
    products = np.eye(size)
    if prior.parent:
        shared = np.append(np.arange(min(size, len(prior.parent)) - 1), -1)
        products[shared[:, None], shared] += np.array(prior.parent)[shared[:, None], shared]
    root = np.linalg.cholesky(products)
    pivots = root.diagonal() ** 2
    products[-1, -1] += PRIOR_FREEDOM - pivots[-1]  # The parent does not set the noise.
    factors = root / root.diagonal()
    np.fill_diagonal(factors, variance * np.append(pivots[:-1], PRIOR_FREEDOM))
    moments = variance * products[np.tri(size, dtype=np.bool_)]
    return Leaf(order, prior.centre, prior.scale, variance, moments, factors)


class Work(NamedTuple):
    """Room for one context's arithmetic."""

    vector: Floats
    moments: Floats
    factors: Floats  # L below the diagonal, and D on it.
    solved: Floats


def n_moments(order: int) -> int:
    return (order + 2) * (order + 3) // 2


def new_work(order: int) -> Work:
    size = order + 2
    return Work(np.zeros(size), np.zeros(n_moments(order)), np.zeros((size, size)), np.zeros(size))


@bare_inline
def observe(leaf: Leaf, values: Floats, position: int, vector: Floats) -> None:
    """Fill in the vector of the observation at `position`."""
    inverse = 1.0 / leaf.scale
    vector[0] = 1.0
    for lag in range(1, leaf.order + 1):
        vector[lag] = (values[position - lag] - leaf.centre) * inverse
    vector[leaf.order + 1] = (values[position] - leaf.centre) * inverse


@bare_inline
def add_products(vector: Floats, moments: Floats) -> None:
    slot = np.uint64(0)  # Unsigned indices need no test for wrapping around.
    for row in range(np.uint64(len(vector))):
        for column in range(row + np.uint64(1)):
            moments[slot] += vector[row] * vector[column]
            slot += np.uint64(1)


@bare_inline
def load(leaf: Leaf, values: Floats, moments: Floats, node: int, work: Work) -> None:
    """Put the moments of a node, a lone observation or an unseen context in `work.moments`."""
    for slot in range(len(work.moments)):
        work.moments[slot] = moments[max(node, 0), slot]
    if node < 0:
        observe(leaf, values, ~node, work.solved)
        add_products(work.solved, work.moments)


@bare_inline
def factorise(leaf: Leaf, work: Work) -> None:
    """Turn `work.moments` into `work.factors`."""
    factors, scaled, slot = work.factors, work.solved, 0
    for row in range(leaf.order + 2):
        least, pivot = leaf.factors[row, row], work.moments[slot + row] + leaf.moments[slot + row]
        for column in range(row):
            value = work.moments[slot + column] + leaf.moments[slot + column]
            for inner in range(column):
                value -= scaled[inner] * factors[column, inner]
            scaled[column], factors[row, column] = value, value / factors[column, column]
            pivot -= value * factors[row, column]
        error = _ROUNDING * work.moments[0] * work.moments[slot + row] * (row <= leaf.order)
        if pivot < max(least, error):  # A collinear lag: dividing by rounding error would blow up.
            pivot = max(least, _MUTING * error)
        factors[row, row] = pivot
        slot += row + 1


@bare_inline
def log_evidences(leaf: Leaf, work: Work, out: Floats) -> None:
    """log P_e for each of the ``len(out)`` highest orders, which share one factorisation."""
    factors, last, count = work.factors, leaf.order + 1, work.moments[0]
    shape, prior_sum = (PRIOR_FREEDOM + count) / 2, PRIOR_FREEDOM * leaf.variance
    shared = math.lgamma(shape) - count / 2 * math.log(math.pi * prior_sum * leaf.scale**2)
    residual, lowest = factors[last, last], last - len(out)
    for order in range(leaf.order, lowest - 1, -1):
        out[order - lowest] = shared - shape * math.log(max(residual / prior_sum, 1.0))
        residual += factors[last, order] ** 2 * factors[order, order]
        residual -= leaf.factors[last, order] ** 2 * leaf.factors[order, order]
    log_volume, pending = 0.0, 1.0
    for order in range(last):
        pending *= factors[order, order] / leaf.factors[order, order]
        if order >= lowest or pending > 1e50:
            log_volume, pending = log_volume + math.log(pending), 1.0
        if order >= lowest:
            out[order - lowest] -= log_volume / 2


@bare_inline
def predictive(leaf: Leaf, work: Work) -> tuple[float, float, float]:
    """The location, scale and degrees of freedom of Student's t for `work.vector`'s value."""
    factors, solved, last = work.factors, work.solved, leaf.order + 1
    location, inflation = 0.0, 1.0
    for row in range(last):
        value = work.vector[row]
        for column in range(row):
            value -= factors[row, column] * solved[column]
        solved[row] = value
        location += factors[last, row] * value
        inflation += value * value / factors[row, row]
    freedom = PRIOR_FREEDOM + work.moments[0]
    spread = math.sqrt(factors[last, last] / freedom) * math.sqrt(inflation)
    return leaf.centre + leaf.scale * location, leaf.scale * spread, freedom


@bare_inline
def solve_coefficients(leaf: Leaf, work: Work, coefficients: Floats) -> None:
    """Turn zeros into the posterior mean, or draws of N(0, s^2 / pivot) into a posterior draw."""
    for row in range(leaf.order, -1, -1):
        coefficients[row] += work.factors[leaf.order + 1, row]
        for below in range(row + 1, leaf.order + 1):
            coefficients[row] -= work.factors[below, row] * coefficients[below]
