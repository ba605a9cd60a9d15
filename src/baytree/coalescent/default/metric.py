"""Learn the directions in which clusters differ, from how little neighbours differ in them."""

from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats
from baytree.coalescent.default.neighbours import affinities, neighbour_ranks
from baytree.coalescent.default.points import Space

_MOST_AXES = 40
_MOST_ROWS = 1000
_REACH = 15
_ROUNDS = 2
_EMPHASIS = 0.2  # A whitened direction is stretched by this power of its variance.


class Metric(NamedTuple):
    """`points @ axes` are the main components, and `points @ to_view` the same, as learned."""

    axes: Floats
    to_view: Floats
    rounding: Floats  # The covariance that `Space.rounding` gives the main components
    learned: bool

    def whole_view(self, points: Floats) -> Floats:
        """The learned view, and beside it whatever the main components leave out."""
        view = points @ self.to_view
        if points.shape[1] == view.shape[1]:
            return view
        return np.hstack([view, points - points @ self.axes @ self.axes.T])


def learn_metric(space: Space, points: Floats, rng: np.random.Generator, *, learn: bool) -> Metric:
    """Whiten the differences between neighbours, and then favour directions of wide spread."""
    points = rng.choice(points, min(len(points), _MOST_ROWS), replace=False)
    # A few wild rows would outweigh all the others.
    radii = np.linalg.norm(points, axis=1)
    points = points[radii <= 3 * np.sort(radii)[-1 - len(radii) // 20]]
    n_rows = len(points)
    axes = _main_axes(points, rng)
    components, n_axes = points @ axes, axes.shape[1]
    rounding = (axes.T * space.rounding) @ axes
    stretch: Floats = np.eye(n_axes)
    doubt = 0.1 + 0.9 * n_axes**2 / (n_axes**2 + 20 * n_rows)
    learn = learn and bool(components.any())
    for _ in range(_ROUNDS if learn else 0):
        ranks = neighbour_ranks(space.cosine_distances(components @ stretch))
        weights = affinities(ranks, _REACH).astype(np.float64)
        np.fill_diagonal(weights, 0)
        local = (components.T * weights.sum(axis=1) - components.T @ weights) @ components
        stretch = whitening(local / weights.sum() + rounding, doubt, components)
        view = components @ stretch
        variances, turn = np.linalg.eigh(view.T @ view)
        stretch = stretch @ turn * np.maximum(variances, 0) ** _EMPHASIS
        stretch *= np.linalg.norm(components) / np.linalg.norm(components @ stretch)
    return Metric(axes, axes @ stretch, rounding, learn)


def whitening(covariance: Floats, doubt: float, points: Floats) -> Floats:
    """A triangular map that whitens a covariance, once it is moved by `doubt` towards a sphere.

    The covariance is a difference of sums over these points, so it is padded for their rounding.
    """
    padding = 1e-12 * np.vdot(points, points) / len(points) or 1.0
    sphere = np.eye(len(covariance)) * (doubt * covariance.diagonal().mean() + padding)
    return np.linalg.inv(np.linalg.cholesky((1 - doubt) * covariance + sphere)).T


def _main_axes(points: Floats, rng: np.random.Generator) -> Floats:
    """An orthonormal basis for most of the spread, by subspace iteration."""
    if points.shape[1] <= _MOST_AXES:
        return np.eye(points.shape[1])
    scores = rng.normal(size=(len(points), min(len(points), _MOST_AXES + 10)))
    for _ in range(4):
        axes = np.linalg.qr(points.T @ scores)[0]
        scores = points @ axes
    return axes @ np.linalg.eigh(scores.T @ scores)[1][:, -_MOST_AXES:]  # type: ignore[no-any-return]
