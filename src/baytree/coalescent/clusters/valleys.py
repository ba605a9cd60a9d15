"""The evidence, in nats, that rows thin out between the two sides of a split.

Rows are projected on Fisher's discriminant. One population, however skewed or heavy-tailed, has
one peak there, so no stretch between the sides' medians is emptier than those on both its flanks.
With n rows in a flank of width w, and n' in a valley of width w', the log likelihood ratio against
equal density is

    n log(n / (N p)) + n' log(n' / (N (1 - p))),    N = n + n',  p = w / (w + w').

A valley's evidence is that against the weaker of its flanks.
"""

import math

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_inline, bare_kernel
from baytree.coalescent.clusters.leaf_points import LeafPoints

_AXES_TRIED = 1, 2, 3, 5, 8, 14, 24, 48  # Of the rows' own principal components
_ROWS_AN_AXIS = 5
_COST_OF_AN_AXIS = 0.1
_QUANTILES = np.array([0, 2, 6, 12, 20, 30, 40, 50, 60, 70, 80, 88, 94, 98, 100]) / 100
# A valley is tested against this share of its flanks' density. Along a curve it is less, and the
# less the more it bends, since chords and the columns' scales are enough to thin a bend out.
_SHALLOWEST, _BENT, _STRAIGHT = 0.9, 0.35, 0.75
_GAUSSIAN_SHARE = 0.25


def along_a_line(leaves: LeafPoints, start: int, middle: int, stop: int) -> tuple[float, float]:
    """The evidence, and the least share of the smaller side that a plane leaves with the other."""
    rows, n_left = slice(start, stop), middle - start
    evidence, n_strays = 0.0, n_left
    for n_axes, direction in _discriminants(leaves.points[rows], n_left, leaves.rounding).items():
        line = leaves.along(rows, direction)
        dip = _deepest_dip(line, n_left, _SHALLOWEST)
        # A few rows can show little of their density, but much of how far apart they are.
        apart = min(dip, _GAUSSIAN_SHARE * _gaussian_gain(line, n_left))
        evidence = max(evidence, dip + apart - _COST_OF_AN_AXIS * (n_axes - 1))
        n_strays = min(n_strays, int(np.count_nonzero(np.argsort(line)[:n_left] >= n_left)))
    return evidence, n_strays / min(n_left, stop - middle)


def along_a_curve(points: Floats, n_left: int, spacings: Floats) -> float:
    """The evidence in the rows' distances from the other side, beyond those to their neighbours."""
    left, right = np.split(points - points.mean(axis=0), [n_left])
    squares = left @ (-2 * right.T)
    squares += (left**2).sum(axis=1)[:, None]
    squares += (right**2).sum(axis=1)
    depths = np.sqrt(np.maximum(np.append(squares.min(axis=1), squares.min(axis=0)), 0)) - spacings
    depths -= max(depths.min(), 0) / 2  # Or a gap would count from both sides.
    apart, within = right.mean(axis=0) - left.mean(axis=0), np.cov(left.T) + np.cov(right.T)
    straightness = apart @ within @ apart / (apart @ apart * within.trace() or 1.0)
    depth = _BENT + (_STRAIGHT - _BENT) * straightness
    return _deepest_dip(np.append(-depths[:n_left], depths[n_left:]), n_left, depth)


def _discriminants(points: Floats, n_left: int, rounding: Floats) -> dict[int, Floats]:
    """Within the first few principal components, which the split had no part in choosing."""
    points = points - points.mean(axis=0)
    axes = np.linalg.eigh(points.T @ points)[1][:, ::-1][:, : max(len(points) // _ROWS_AN_AXIS, 1)]
    left, right = np.split(points @ axes, [n_left])
    errors = np.vstack([left - left.mean(axis=0), right - right.mean(axis=0)])
    within = errors.T @ errors / len(points) + axes.T @ rounding @ axes
    within += np.eye(len(within)) * (1e-4 * within.diagonal().mean() + 1e-200)
    # The inverse of a leading block's Cholesky factor is the leading block of this one.
    whiten = np.linalg.inv(np.linalg.cholesky(within))
    nested = np.cumsum(whiten.T * (whiten @ (right.mean(axis=0) - left.mean(axis=0))), axis=1)
    return {n: axes @ nested[:, n - 1] for n in np.minimum(_AXES_TRIED, len(within)).tolist()}


def _deepest_dip(line: Floats, n_left: int, depth: float) -> float:
    """The evidence of the best valley whose ends are at quantiles of the sides."""
    order = np.argsort(line)
    left, right = np.flatnonzero(order < n_left), np.flatnonzero(order >= n_left)
    medians = left[len(left) // 2], right[(len(right) - 1) // 2]
    edges = [side[np.rint(_QUANTILES * (len(side) - 1)).astype(int)] for side in (left, right)]
    ranks = np.unique(np.concatenate([*edges, medians]))
    first, last = ranks.searchsorted(medians).tolist()
    return _scan(line[order[ranks]], ranks, first, last, depth)


@bare_kernel
def _scan(values: Floats, ranks: Ints, first: int, last: int, depth: float) -> float:
    """Valleys lie from edge `first` to edge `last`, and their flanks reach past those."""
    best = 0.0
    for low in range(first, last):
        for high in range(low + 1, last + 1):
            count, width = ranks[high] - ranks[low], depth * (values[high] - values[low])
            left = right = 0.0
            for edge in range(min(first + 1, low)):
                flank = _denser(ranks[low] - ranks[edge], values[low] - values[edge], count, width)
                left = max(left, flank)
            for edge in range(max(last, high + 1), len(ranks) if left > best else 0):
                flank = _denser(
                    ranks[edge] - ranks[high], values[edge] - values[high], count, width
                )
                right = max(right, flank)
            best = max(best, min(left, right))
    return best


@bare_inline
def _denser(count: int, width: float, other_count: int, other_width: float) -> float:
    """The log likelihood ratio that the first stretch is the denser."""
    if count * other_width <= other_count * width:
        return 0.0
    total, share = count + other_count, max(width / (width + other_width), 1e-9)
    return count * math.log(count / (total * share)) + other_count * math.log(
        other_count / (total * (1 - share))
    )


def _gaussian_gain(line: Floats, n_left: int) -> float:
    """Of two Gaussians over one, less the cost of naming each row's side. A box's halves get 0."""
    sizes = np.array([n_left, len(line) - n_left])
    within = sizes @ [line[:n_left].var(), line[n_left:].var()] / len(line)
    narrowing = math.log((line.var() + 1e-12) / (within + 1e-12)) / 2
    return max(len(line) * narrowing + float(sizes @ np.log(sizes / len(line))), 0.0)
