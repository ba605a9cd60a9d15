"""The space in which rows are compared: a learned metric, and then directions in place of points.

Clusters differ most in the directions in which neighbours differ least, so the metric whitens the
differences between neighbours. Each row then becomes the unit vector to it from a viewpoint above
the mean. Where rows spread in few dimensions the viewpoint is high, and angles are nearly
distances. In many, a row's distance from the mean is mostly noise, and a low viewpoint ignores it.
Far outside the bulk it is not noise, so there the vectors grow with it.
"""

import numpy as np

from baytree._core.arrays import Floats
from baytree.coalescent.default.design import Design
from baytree.coalescent.default.graph import Groups, neighbour_graph

_HIGHEST_LIFT = 3.0


class View:
    """Learned from a sample of points.

    Attributes
    ----------
    axes
        (coordinates, axes): an orthonormal basis for most of the spread.
    rounding
        The covariance along the axes that rounding gives directions.
    """

    def __init__(self, sample: Floats, rounding: Floats, design: Design) -> None:
        # A few wild rows would outweigh all the others.
        radii = np.linalg.norm(sample, axis=1)
        if (bulk := sample[radii <= 3 * np.sort(radii)[-1 - len(radii) // 10]]).any():
            sample = bulk
        self.axes = main_axes(sample, design.n_axes, np.random.default_rng(0))
        components, total = sample @ self.axes, np.vdot(sample, sample) or 1.0
        scatter, rounding = components.T @ components, (self.axes.T * rounding) @ self.axes

        n_dimensions = total**2 / (np.vdot(scatter, scatter) or 1.0)
        lift = min(design.lift[0] + design.lift[1] / n_dimensions**2, _HIGHEST_LIFT)
        radius = np.sqrt(total / len(sample))
        self._height = lift * radius
        self._usual = np.hypot(radius, self._height)
        self._longest = np.hypot(_bulk_radius(components, design), self._height)
        stretch: Floats = np.eye(len(scatter))
        if design.learned_share and scatter.any() and len(sample) > 1:
            learned = _learn(components, self._directions(components), rounding, design)
            blend = stretch + design.learned_share * (learned @ learned.T - stretch)
            stretch = np.linalg.cholesky(blend)
        self._change = (stretch - np.eye(len(scatter))) @ self.axes.T
        self.rounding = stretch.T @ rounding @ stretch / self._usual**2
        radius = _bulk_radius(sample + components @ self._change, design)
        self._longest = np.hypot(radius, self._height)

    def of(self, points: Floats) -> Floats:
        """The directions of some points, with the upward coordinate last."""
        return self._directions(points + points @ self.axes @ self._change)

    def components(self, directions: Floats, power: float) -> Floats:
        """Directions along the axes, times a power of their lengths: at 1, the points again."""
        lengths = self._height / np.maximum(directions[:, -1:], self._height / self._longest)
        return np.asarray(directions[:, :-1] @ self.axes * (lengths / self._usual) ** power)

    def _directions(self, points: Floats) -> Floats:
        lifted = np.column_stack([points, np.full(len(points), self._height)])
        lengths = np.sqrt(np.einsum("ij,ij->i", lifted, lifted))
        lifted /= np.minimum(lengths, self._longest)[:, None]
        return lifted


def _bulk_radius(points: Floats, design: Design) -> float:
    radii = np.sort(np.linalg.norm(points, axis=1))
    low, median, high = radii[np.arange(1, 4) * len(radii) // 4]
    return float(median + design.bulk_radius * (high - low))


def _learn(components: Floats, directions: Floats, rounding: Floats, design: Design) -> Floats:
    """A map that whitens the differences between neighbours, and keeps the total spread."""
    n_rows, n_axes = components.shape
    groups = Groups(directions, np.ones(n_rows), np.zeros(n_rows))
    graph, _ = neighbour_graph(groups, design)
    local = np.zeros((n_axes, n_axes))
    for others, weights in zip(graph.neighbours.T, graph.weights.T, strict=True):
        gaps = components - components[others]
        local += (gaps.T * weights) @ gaps
    doubt = 0.1 + 0.9 * n_axes**2 / (n_axes**2 + 20 * n_rows)
    stretch = whitening(local / (2 * graph.weights.sum()) + rounding, doubt, components)
    return np.asarray(stretch * np.linalg.norm(components) / np.linalg.norm(components @ stretch))


def whitening(covariance: Floats, doubt: float, points: Floats) -> Floats:
    """A triangular map that whitens a covariance, once it is moved by `doubt` towards a sphere.

    The covariance is a difference of sums over these points, so it is padded for their rounding.
    """
    padding = 1e-12 * np.vdot(points, points) / len(points) or 1.0
    sphere = np.eye(len(covariance)) * (doubt * covariance.diagonal().mean() + padding)
    return np.linalg.inv(np.linalg.cholesky((1 - doubt) * covariance + sphere)).T


def main_axes(points: Floats, n_axes: int, rng: np.random.Generator) -> Floats:
    """(coordinates, axes): a basis for most of the spread of centred points, by iteration."""
    if points.shape[1] <= n_axes:
        return np.eye(points.shape[1])
    scores = rng.normal(size=(len(points), min(len(points), n_axes + 10)))
    for _ in range(4):
        axes = np.linalg.qr(points.T @ scores)[0]
        scores = points @ axes
    return np.asarray(axes @ np.linalg.eigh(scores.T @ scores)[1][:, -n_axes:])
