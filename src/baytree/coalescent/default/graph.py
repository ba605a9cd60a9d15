"""The graph that joins each point to its nearest neighbours.

Every row sends out one unit of weight, shared among its neighbours by how much further each is than
the nearest. So little weight crosses a gap, whatever the shape or density on either side. A stray
row's unit has nowhere to go but to the nearest cluster, which ties it there.
"""

from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.jit import bare_kernel
from baytree._core.slicing import slices
from baytree._core.threads import parallel_map
from baytree.coalescent.default.design import Design

_CELLS_IN_CACHE = 2**17
_SHEET = 1.7  # Points that fill fewer dimensions are linked by the graph all but alone.
_THICKNESS = 0.06, 6.0  # The least and the most


class Groups(NamedTuple):
    """Points that each stand for some rows."""

    means: Floats
    sizes: Floats
    spreads: Floats  # The mean squared distance of a group's rows from their mean


class Graph(NamedTuple):
    """Row i of each array is about the edges from point i, nearest first."""

    neighbours: Ints
    weights: Floats
    thickness: float
    """The dimensions that neighbourhoods fill, beyond those of a line or a sheet."""


def neighbour_graph(groups: Groups, design: Design, grain: float = 0.0) -> tuple[Graph, Groups]:
    """The graph of two or more groups of directions, and those with the strays drawn in.

    `grain` is the squared distance that steps between categories or grades leave, with no gap.
    """
    neighbours, squares = nearest(groups.means, design.n_neighbours)
    squares += 1e-12 * squares[:, -1:] + 1e-200
    dimension = _dimension(squares)

    def fall(gaps: Floats) -> Floats:
        """Chance leaves wider gaps along a line than on a sheet, so there they count for less."""
        return (1 + gaps) ** np.clip(dimension / 2, 0.5, 1) - 1  # type: ignore[no-any-return]

    excess = squares - squares[:, :1]
    # Neighbours that tie but for rounding must not set the scale.
    scales = excess[:, : design.reach].mean(axis=1, keepdims=True) + 1e-6 * squares[:, :1] + grain
    weights = np.exp(-fall(excess / scales))
    weights *= groups.sizes[:, None] / weights.sum(axis=1, keepdims=True)

    # Rows that have enough company nearer by send little to any whom they are strangers to.
    company = _has_company(groups, neighbours, squares, design)
    usual = squares[:, : design.reach].mean(axis=1) + groups.spreads + grain
    weights *= np.exp(-fall(company * np.maximum(squares / usual[neighbours] - design.stranger, 0)))

    # A stray would be further from every cluster than those are from each other, and a few that
    # are near by chance would keep to themselves. So each takes the place of its nearest neighbour
    # that is no stray, or else of the bulk's edge, and is tied to that neighbour.
    is_stray = _are_strays(groups.means, squares, company, design.stranger * np.median(usual))
    strays, means = np.flatnonzero(is_stray), groups.means.copy()
    hosts = is_stray[neighbours[strays]].argmin(axis=1)
    means[strays] /= np.linalg.norm(means[strays], axis=1, keepdims=True)
    means[strays] = means[neighbours[strays, hosts]]
    weights[strays, hosts] += groups.sizes[strays]

    thickness = float(np.clip(dimension - _SHEET, *_THICKNESS))
    return Graph(neighbours, weights, thickness), groups._replace(means=means)


def _are_strays(means: Floats, squares: Floats, company: Bools, unusual: float) -> Bools:
    """Which points are outside the bulk, and far from their company.

    Far is nearer, by ratio, to the squared distance of the last neighbour than to an `unusual` one.
    So the looser a group is, the further off it must be.
    """
    alone = (squares * ~company).sum(axis=1) / np.maximum((~company).sum(axis=1), 1)
    is_outside = np.linalg.norm(means, axis=1) > 1 + 1e-6
    return np.asarray(is_outside & (alone > np.sqrt(unusual * squares[:, -1])))


def _has_company(groups: Groups, neighbours: Ints, squares: Floats, design: Design) -> Bools:
    """For each edge, whether enough rows are nearer, each counted by how much so."""
    sizes = groups.sizes[neighbours]
    own = 1 + (groups.sizes - 1)[:, None] * np.maximum(1 - 2 * groups.spreads[:, None] / squares, 0)
    nearer = own + sizes.cumsum(axis=1) - (sizes * squares).cumsum(axis=1) / squares
    return np.asarray(nearer > enough_rows(groups, design))


def enough_rows(groups: Groups, design: Design) -> float:
    """A group has more than this. In a larger table, larger clumps of strays come by chance."""
    return float(max(design.smallest_group, np.log(groups.sizes.sum()) / 2) - 0.5)


def _dimension(squares: Floats) -> float:
    """Levina and Bickel's estimate, from how fast the distances to the first neighbours grow."""
    logs = np.log(squares[:, :10])
    growth = np.minimum(logs[:, -1:] - logs[:, :-1], 5).sum() / max(logs[:, 1:].size, 1)
    return float(2 / (growth + 1e-9))


def nearest(points: Floats, count: int) -> tuple[Ints, Floats]:
    """Each point's nearest others in order, and the squared distances to them."""
    shape = len(points), min(count, len(points) - 1)
    neighbours, squares = np.zeros(shape, np.int64), np.full(shape, np.inf)
    points = points - np.median(points[:: 1 + len(points) // 32], axis=0)
    norms = np.einsum("ij,ij->i", points, points)
    others = np.vstack([-2 * points.T, norms])
    points = np.column_stack([points, np.ones(len(points))])

    def search(part: slice) -> None:
        _keep_least(points[part] @ others, part.start, neighbours[part], squares[part])

    budget = max(_CELLS_IN_CACHE, 64 * len(points))
    parallel_map(search, slices(len(points) if shape[1] else 0, len(points), budget=budget))
    return neighbours, np.maximum(squares + norms[:, None], 0)


@bare_kernel
def _keep_least(values: Floats, first: int, places: Ints, least: Floats) -> None:
    """The least values of each row in order, but for that on the diagonal."""
    last = least.shape[1] - 1
    for row in range(len(values)):
        values[row, first + row] = worst = np.inf
        for column in range(values.shape[1]):
            value = values[row, column]
            if value < worst:
                at = last
                while at and least[row, at - 1] > value:
                    least[row, at], places[row, at] = least[row, at - 1], places[row, at - 1]
                    at -= 1
                least[row, at], places[row, at] = value, column
                worst = least[row, last]
