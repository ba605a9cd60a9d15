"""The rows nearest to a point, found through the tree, and how much each one counts.

Rows come in the order of the tree's leaves, so a run of them lies close together, and only the
nearest runs are searched. Distance is a weighted sum of absolute differences.

Two neighbours a and b share (d(a) + d(b) - d(a, b)) / 2 of their paths from the point. Under
Brownian motion along those paths that is their covariance C, and the best weights are C^-1 1. So,
as on a tree, rows that resemble each other share one vote.
"""

import math

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_inline, vector_kernel
from baytree._core.threads import parallel_map, spans
from baytree.coalescent.imputation.gaussian_fill import invert

_RUN, _RUNS_SEARCHED = 128, 16
_N_NEAR, _N_CLOSE = 24, 12  # Rows with a broad weight, and those of them with a Brownian one
_NOISE = 0.2  # Of a neighbour's own, as a share of the distance to the last near row
_FADE = 1.75  # The last near row has exp(-this) of the first one's broad weight.


class Neighbours:
    """A search among some points."""

    def __init__(self, points: Floats) -> None:
        self.n_points, n_runs = len(points), -(-len(points) // _RUN)
        padded = np.resize(points.astype(np.float32), (n_runs, _RUN, points.shape[1]))
        self._runs = np.ascontiguousarray(padded.transpose(0, 2, 1))
        self._centres = np.ascontiguousarray(self._runs.mean(axis=2).T)

    def of(self, points: Floats, scales: Floats, selves: Ints | None) -> tuple[Ints, Floats]:
        """The near rows of each point, and (points, 2, near rows) weights: Brownian, and broad.

        `scales` multiply the differences from each cell of `points`. `selves` is a row that each
        point may not take.
        """
        n_near = min(_N_NEAR, self.n_points - (selves is not None))
        near = np.zeros((len(points), n_near), np.int64)
        weights = np.zeros((len(points), 2, n_near))
        points, scales = (np.ascontiguousarray(cells, np.float32) for cells in (points, scales))
        barred = np.full(len(points), -1) if selves is None else selves

        def search(span: tuple[int, int]) -> None:
            part = slice(*span)
            asked = points[part], scales[part], barred[part]
            _search(self._runs, self._centres, self.n_points, *asked, near[part], weights[part])

        parallel_map(search, spans(len(points), smallest=128))
        return near, weights / weights.sum(axis=2, keepdims=True)


@vector_kernel
def _search(
    runs: Floats,
    centres: Floats,
    n_points: int,
    points: Floats,
    scales: Floats,
    selves: Ints,
    near: Ints,
    weights: Floats,
) -> None:
    n_near, n_close, n_axes = near.shape[1], min(near.shape[1], _N_CLOSE), points.shape[1]
    found = np.empty(max(len(runs), _RUN), np.float32)
    best_runs = np.zeros(min(len(runs), _RUNS_SEARCHED), np.int64)
    to_runs, distances = np.empty(len(best_runs)), np.empty(n_near)
    close, paths = np.empty((n_close, n_axes), np.float32), np.empty((n_close, n_close))
    for point in range(len(points)):
        to_runs[:] = distances[:] = np.inf
        _measure(centres, points[point], scales[point], found)
        for run in range(len(runs)):
            _keep_least(to_runs, best_runs, found[run], run)
        for rank in range(len(best_runs)):
            best = int(best_runs[rank])
            _measure(runs[best], points[point], scales[point], found)
            for at in range(min(_RUN, n_points - best * _RUN)):
                if found[at] < distances[n_near - 1] and best * _RUN + at != selves[point]:
                    _keep_least(distances, near[point], found[at], best * _RUN + at)

        reach = distances[n_near - 1] + 1e-9
        for one in range(n_close):
            run, at = divmod(int(near[point, one]), _RUN)
            for axis in range(n_axes):
                close[one, axis] = scales[point, axis] * runs[run, axis, at]
            for other in range(one + 1):
                apart = np.float32(0.0)
                for axis in range(n_axes):
                    apart += abs(close[one, axis] - close[other, axis])
                shared = (distances[one] + distances[other] - apart) / 2
                paths[one, other] = paths[other, one] = shared
            paths[one, one] += _NOISE * reach
        invert(paths, n_close)
        for one in range(n_close):
            for other in range(n_close):
                weights[point, 0, one] += paths[one, other]
        for one in range(n_near):
            excess = (distances[one] - distances[0]) / (reach - distances[0])
            weights[point, 1, one] = math.exp(-_FADE * excess)


@bare_inline
def _measure(others: Floats, point: Floats, scales: Floats, distances: Floats) -> None:
    """Write the distance to each of (axes, points) others."""
    for at in range(others.shape[1]):
        distances[at] = 0.0
    for axis in range(len(point)):
        cell, scale = point[axis], scales[axis]
        for at in range(others.shape[1]):
            distances[at] += scale * abs(others[axis, at] - cell)


@bare_inline
def _keep_least(least: Floats, holders: Ints, value: float, holder: int) -> None:
    """Insert a value among the sorted least ones, if it belongs there."""
    at = len(least) - 1
    if value < least[at]:
        while at and value < least[at - 1]:
            least[at], holders[at] = least[at - 1], holders[at - 1]
            at -= 1
        least[at], holders[at] = value, holder
