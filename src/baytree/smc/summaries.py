"""Weighted moments and quantiles of particles."""

import numpy as np
from numpy.typing import ArrayLike

from baytree._core.arrays import Array, Floats
from baytree._core.errors import InputError
from baytree._core.floats import as_floats
from baytree._core.jit import vector_kernel

FLOAT = np.dtype(float)


def moments(particles: Array, weights: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance. Particles with no weight may hold anything."""
    both = np.zeros((2, *particles.shape[1:]))
    add_moments(flat(particles), weights, both.reshape(-1))
    return both[0], both[1]


def flat(particles: Array) -> Floats:
    """All the numbers as one contiguous float64 vector."""
    return particles.ravel() if particles.dtype is FLOAT else particles.astype(float).ravel()


@vector_kernel
def add_moments(cells: Floats, weights: Floats, means: Floats) -> None:
    """Fill the start of `means`, which holds zeros, with the means and then the variances."""
    n = len(weights)
    width = len(cells) // n
    variances = means[width:]
    if width == 1:  # The loop over particles is then the one to vectorise.
        mean = variance = 0.0
        for i in range(n):
            term = weights[i] * cells[i]
            mean += term if weights[i] > 0 else 0.0
        for i in range(n):
            term = weights[i] * (cells[i] - mean) ** 2
            variance += term if weights[i] > 0 else 0.0
        means[0], variances[0] = mean, variance
        return
    table = cells.reshape(n, width)
    for i in range(n):
        if weights[i] > 0:
            for j in range(width):
                means[j] += weights[i] * table[i, j]
    for i in range(n):
        if weights[i] > 0:
            for j in range(width):
                variances[j] += weights[i] * (table[i, j] - means[j]) ** 2


def quantile_levels(q: ArrayLike, name: str = "q") -> Floats:
    levels = as_floats(q, name)
    if not ((levels >= 0) & (levels <= 1)).all():
        raise InputError(f"{name} must lie from 0 to 1, not {q!r}")
    return levels


def quantiles(particles: Array, weights: Floats, q: ArrayLike) -> Floats:
    alive = weights > 0
    return np.quantile(
        particles[alive], quantile_levels(q), axis=0, weights=weights[alive], method="inverted_cdf"
    )
