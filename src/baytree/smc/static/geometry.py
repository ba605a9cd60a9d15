"""The shape of the particles, as the moves use it.

Chains come in two halves, and each half takes its geometry from the other's particles. A move
fitted to the very points that it moves would bias the evidence, more so in many dimensions.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from baytree._core.arrays import Floats

Sample: TypeAlias = tuple[Floats, Floats, Floats]
"""Positions, scores and weights."""


class Geometry:
    """For each half of the chains, a Gaussian fit and a pool of points."""

    def __init__(self, samples: Sequence[Sample], pools: Floats, fallback: Floats) -> None:
        fits = [_fit(*sample, fallback) for sample in samples]
        means, self._root, uphill = map(np.array, zip(*fits, strict=True))
        self.pools = pools
        self._mean, self._uphill = means[:, None], uphill[:, None]
        self._median = np.median(pools, axis=1, keepdims=True)
        self._inverse_root = np.linalg.inv(self._root)
        self._covariance = self._root.mT @ self._root

    def from_mean(self, x: Floats) -> Floats:
        return np.reshape(_halves(x) - self._mean, x.shape)

    def from_median(self, x: Floats) -> Floats:
        return np.reshape(_halves(x) - self._median, x.shape)

    def uphill(self, lengths: Floats) -> Floats:
        """Steps of the given (n, 1) lengths, in the direction that goes with a higher score."""
        return _by_half(lengths, self._uphill)

    def whiten(self, offsets: Floats) -> Floats:
        return _by_half(offsets, self._inverse_root)

    def colour(self, noise: Floats) -> Floats:
        return _by_half(noise, self._root)

    def acceleration(self, force: Floats) -> Floats:
        return _by_half(force, self._covariance)

    def pairs(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """For each chain, two random points of its pool."""
        size = self.pools.shape[1]
        first, second = rng.integers(size, size=(2, 2 * size)) + np.repeat([0, size], size)
        points: Floats = self.pools.reshape(2 * size, -1)
        return points.take(first, axis=0), points.take(second, axis=0)

    def differences(self, rng: np.random.Generator) -> Floats:
        first, second = self.pairs(rng)
        return first - second


def _halves(x: Floats) -> Floats:
    return x.reshape(2, -1, x.shape[1])


def _by_half(x: Floats, matrices: Floats) -> Floats:
    return (_halves(x) @ matrices).reshape(len(x), -1)


def _fit(
    x: Floats, score: Floats, weights: Floats, fallback: Floats
) -> tuple[Floats, Floats, Floats]:
    """The mean, a root R of the covariance R'R, and the direction in which the score rises.

    R has full rank however few the points, and the direction is one standard deviation long.
    """
    weights = weights / weights.sum()
    mean = weights @ x
    offsets = (x - mean) * np.sqrt(weights)[:, None]
    covariance = offsets.T @ offsets
    scales = np.sqrt(np.diag(covariance))
    scales = np.where(scales > 1e-15 * np.abs(mean), scales, fallback)
    correlation = covariance / np.outer(scales, scales)
    # Shrinking hides a thin ridge, so it fades fast once the points outnumber the dimensions.
    scarcity = min(1.0, 2 * len(mean) * float(weights @ weights))
    correlation *= 1 - max(scarcity**6, 1e-12)
    np.fill_diagonal(correlation, 1.0)
    root = np.linalg.cholesky(correlation).T * scales
    alive = score[weights > 0]
    higher = score > np.median(alive)
    uphill = (np.sqrt(weights) * higher) @ offsets
    length = np.linalg.norm(np.linalg.solve(root.T, uphill))
    return mean, root, uphill / length if length > 0 else root[0]
