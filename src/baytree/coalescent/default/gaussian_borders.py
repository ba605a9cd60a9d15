"""Gaussian mixtures, which say which side of a border each row is on.

A greedy tree draws a border from the few rows near it, and never mends it. A mixture draws it from
all the rows on both sides. No one mixture is the truth, so several of different sizes vote.
"""

from concurrent.futures import Executor
from functools import partial

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.exp import fast_exp
from baytree._core.jit import vector_kernel
from baytree._core.threads import parallel_map
from baytree.coalescent import linkages
from baytree.coalescent.default.design import Design
from baytree.coalescent.default.view import whitening

_ROUNDS_PER_SHAPE = 3
_PRIOR_ROWS = 30  # Each cluster's width is drawn towards the common one, as by this many rows.
_FEWEST_POINTS_FOR_THREADS = 1000  # Below this the time goes to Python, which threads only slow.


def memberships(
    points: Floats,
    sizes: Floats,
    rounding: Floats,
    draft: Ints,
    rng: np.random.Generator,
    executor: Executor | None,
    design: Design,
) -> Floats:
    """A unit vector for each point. The product of two is how far their memberships overlap.

    The mixtures start from cuts of the `draft` tree, and from points drawn at random. All that is
    random is drawn here, wherever they then run.
    """
    points, starts = points - points.mean(axis=0), []
    for count in np.minimum(design.cluster_counts, 1 + len(points) // 3):
        if "draft" in design.starts:
            starts.append(linkages.clusters_under(draft, linkages.roots(draft, count)))
        if "random" in design.starts:
            seeds = rng.choice(points, count, replace=False)
            starts.append((points @ seeds.T - np.square(seeds).sum(axis=1) / 2).argmax(axis=1))
    fit = partial(fit_mixture, points, sizes, rounding, design)
    is_small = executor is None and len(points) < _FEWEST_POINTS_FOR_THREADS
    fits = list(map(fit, starts)) if is_small else parallel_map(fit, starts, executor)
    return np.ascontiguousarray(np.sqrt(np.vstack(fits, dtype=np.float32) / len(fits)).T)


def fit_mixture(
    points: Floats, sizes: Floats, rounding: Floats, design: Design, clusters: Ints
) -> Floats:
    """(clusters, points) shares, by EM. The clusters share a shape, and each has its own width."""
    n_rows, n_axes = sizes.sum(), points.shape[1]
    shares = np.eye(clusters.max() + 1)[:, clusters].copy()
    weighted = points * sizes[:, None]
    scatter = weighted.T @ points + n_rows * rounding
    doubt = 0.05 + 0.95 * n_axes / (n_axes + n_rows / 4) if design.learned_share else 1.0
    # The log density is linear in a point's whitened coordinates, their squared length and 1.
    terms = np.ones((n_axes + 2, len(points)))
    for done in range(design.n_rounds):
        if not done % _ROUNDS_PER_SHAPE:
            sums = shares @ weighted
            between = (sums.T / (shares @ sizes + 1e-9)) @ sums
            whiten = whitening((scatter - between) / n_rows, doubt, points)
            np.matmul(whiten.T, points.T, out=terms[:-2])
            np.einsum("ij,ij->j", terms[:-2], terms[:-2], out=terms[-2])
            terms[-2] += np.vdot(whiten, rounding @ whiten)
            weighted_terms = (terms * sizes).T
        slopes = shares @ weighted_terms
        _to_slopes(slopes)
        _to_shares(np.matmul(slopes, terms, out=shares), np.empty((2, len(points))))
    return shares


@vector_kernel
def _to_slopes(sums: Floats) -> None:
    """Turn each cluster's sums of the terms into their coefficients in its log density."""
    n_axes = sums.shape[1] - 2
    for cluster in range(len(sums)):
        count, square = sums[cluster, -1] + 1e-9, 0.0
        for axis in range(n_axes):
            square += (sums[cluster, axis] / count) ** 2
        spread = max(sums[cluster, -2] - count * square, 0.0) / n_axes
        width = (spread + _PRIOR_ROWS) / (count + _PRIOR_ROWS)
        for axis in range(n_axes):
            sums[cluster, axis] /= count * width
        sums[cluster, -2] = -0.5 / width
        sums[cluster, -1] = np.log(count) - n_axes / 2 * np.log(width) - square / (2 * width)


@vector_kernel
def _to_shares(logs: Floats, room: Floats) -> None:
    """Softmax down each column. No share is so small as to be slow in float32."""
    peaks, totals = room[0], room[1]
    for point in range(len(peaks)):
        peaks[point], totals[point] = logs[0, point], 0.0
    for cluster in range(1, len(logs)):
        for point in range(len(peaks)):
            value = logs[cluster, point]
            peaks[point] = value if value > peaks[point] else peaks[point]
    for cluster in range(len(logs)):
        for point in range(len(peaks)):
            logs[cluster, point] = share = fast_exp(logs[cluster, point] - peaks[point]) + 1e-13
            totals[point] += share
    for cluster in range(len(logs)):
        for point in range(len(peaks)):
            logs[cluster, point] /= totals[point]
