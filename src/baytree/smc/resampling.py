"""Resampling: choose ancestors so that each has, on average, n times its weight in offspring."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError, one_of, whole_number
from baytree._core.floats import as_floats
from baytree._core.jit import inline_kernel, kernel
from baytree._core.randomness import Seed, generator
from baytree.smc.checks import MOST_PARTICLES


def multinomial(weights: Floats, n: int, rng: np.random.Generator) -> Ints:
    """Independent draws. Sums of exponentials give sorted uniforms without a sort."""
    arrivals = rng.standard_exponential(n + 1).cumsum()
    ancestors = np.empty(n, dtype=np.intp)
    _walk(weights, arrivals[:-1], arrivals[-1], ancestors)
    return ancestors


def stratified(weights: Floats, n: int, rng: np.random.Generator) -> Ints:
    """One independent draw from each of n equal slices of the distribution."""
    return _one_from_each_slice(weights, rng.random(n), n)


def systematic(weights: Floats, n: int, rng: np.random.Generator) -> Ints:
    """One draw at the same place in each of n equal slices."""
    return _one_from_each_slice(weights, rng.random(1), n)


def residual(weights: Floats, n: int, rng: np.random.Generator) -> Ints:
    """The whole part of each expected count for certain, and the rest by independent draws."""
    fractions, wholes = np.modf(n * weights)
    counts = wholes.astype(np.intp)
    if rest := n - int(counts.sum()):
        drawn = multinomial(fractions / fractions.sum(), rest, rng)
        counts += np.bincount(drawn, minlength=len(weights))
    return np.repeat(np.arange(len(weights)), counts)


SCHEMES: dict[str, Callable[[Floats, int, np.random.Generator], Ints]] = {
    scheme.__name__: scheme for scheme in (systematic, stratified, residual, multinomial)
}


def resample(
    weights: ArrayLike, n: int | None = None, *, scheme: str = "systematic", rng: Seed = None
) -> Ints:
    """Draw indices in proportion to their weights.

    Parameters
    ----------
    weights : array_like of shape (N,)
        Non-negative, on any scale.
    n : int, optional
        How many to draw; by default N.
    scheme : {"systematic", "stratified", "residual", "multinomial"}
    rng : int or Generator, optional

    Returns
    -------
    ndarray of shape (n,)
        Indices in increasing order. One with no weight is never drawn.

    Examples
    --------
    >>> from baytree import smc
    >>> smc.resample([1, 0, 3], 4, rng=0)
    array([0, 2, 2, 2])
    """
    draw = SCHEMES[one_of("scheme", scheme, SCHEMES)]
    given = as_floats(weights, "weights")
    if given.ndim != 1 or not (np.isfinite(given) & (given >= 0)).all() or not given.any():
        raise InputError("weights must be a vector of finite, non-negative numbers, not all zero")
    n = whole_number("n", len(given) if n is None else n, most=MOST_PARTICLES)
    scaled = given / given.max()
    return draw(scaled / scaled.sum(), n, generator(rng))


def _one_from_each_slice(weights: Floats, offsets: Floats, n: int) -> Ints:
    ancestors = np.zeros(n, dtype=np.intp)
    _fill_slices(weights, offsets, ancestors)
    return ancestors


# Kernels return no arrays: Numba would turn a Ctrl-C that came meanwhile into a SystemError.
@inline_kernel
def _last_alive(weights: Floats) -> int:
    """Rounding may leave a draw past the total. It goes to the last index that has any weight."""
    last = len(weights) - 1
    while weights[last] == 0:
        last -= 1
    return last


@kernel
def _walk(weights: Floats, points: Floats, span: float, ancestors: Ints) -> None:
    """The index in whose share of [0, span) each of the sorted points falls."""
    index, last, reach = 0, _last_alive(weights), weights[0] * span
    for i in range(len(points)):
        while reach <= points[i] and index < last:
            index += 1
            reach += weights[index] * span
        ancestors[i] = index


@kernel
def _fill_slices(weights: Floats, offsets: Floats, ancestors: Ints) -> None:
    """As `_walk` with the points k + offsets[k], but with no branch that is hard to predict.

    Each index marks where its successor's offspring start, and the gaps are then filled.
    """
    n, reach = len(ancestors), 0.0
    for index in range(_last_alive(weights) if n else 0):
        reach += weights[index] * n
        whole = int(reach)
        passed = whole + (offsets[min(whole, len(offsets) - 1)] < reach - whole)
        if passed < n:
            ancestors[passed] = index + 1
    latest = 0
    for i in range(n):
        ancestors[i] = latest = max(latest, ancestors[i])
