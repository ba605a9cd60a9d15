"""Gaussian mixtures, which say which side of a border each row is on.

A greedy tree draws a border from the few rows near it, and never mends it. A mixture draws it from
all the rows on both sides. No one mixture is the truth, so several of different sizes vote.
Each cluster has its own width, so a mixture can also tell a tight group from a loose one around it.
"""

from collections.abc import Iterator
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
_PRIOR_ROWS = 20  # Each cluster's width is drawn towards the common one, as by this many rows.
_PRIOR_ROWS_PER_AXIS = 2  # Likewise for its shape
_FEWEST_POINTS_FOR_THREADS = 1000  # Below this the time goes to Python, which threads only slow.


def memberships(
    points: Floats,
    sizes: Floats,
    rounding: Floats,
    draft: Ints,
    executor: Executor | None,
    design: Design,
) -> Floats:
    """A unit vector for each point. The product of two is how far their memberships overlap.

    The mixtures start from cuts of the `draft` tree, which follow gaps, and from halvings, which
    follow spread.
    """
    points, starts = points - points.mean(axis=0), []
    counts = np.minimum(design.cluster_counts, 1 + len(points) // 3).tolist()
    if "draft" in design.starts:
        cuts = (linkages.clusters_under(draft, linkages.roots(draft, each)) for each in counts)
        starts += [(cut, 0) for cut in cuts]
    if "halves" in design.starts:
        halved = list(halvings(points, sizes, max(counts)))
        starts += [(halved[each - 1], design.n_rounds[0]) for each in counts]
    fit = partial(fit_mixture, points, quadratic_terms(points), sizes, rounding, design)
    is_small = executor is None and len(points) < _FEWEST_POINTS_FOR_THREADS
    fits = list(map(fit, starts)) if is_small else parallel_map(fit, starts, executor)
    return np.ascontiguousarray(np.sqrt(np.vstack(fits, dtype=np.float32) / len(fits)).T)


def halvings(points: Floats, sizes: Floats, most: int) -> Iterator[Ints]:
    """1, 2, ... clusters: each time, the one of most scatter is cut across its longest axis."""

    def scatter_and_half(members: Ints) -> tuple[float, Ints]:
        some, weights = points[members], sizes[members]
        some -= weights @ some / (weights.sum() or 1.0)
        scatters, axes = np.linalg.eigh((some.T * weights) @ some)
        return scatters.sum(), members[some @ axes[:, -1] > 0]

    clusters = np.zeros(len(points), np.int64)
    cuts = {0: scatter_and_half(np.arange(len(points)))}
    for new in range(1, most + 1):
        yield clusters.copy()
        widest = max(cuts, key=lambda cluster: cuts[cluster][0])
        clusters[cuts[widest][1]] = new
        cuts |= {each: scatter_and_half(np.flatnonzero(clusters == each)) for each in (widest, new)}


def quadratic_terms(points: Floats) -> Floats:
    """(terms, points): the products of each two of 1 and the coordinates."""
    factors = np.vstack([np.ones(len(points)), points.T], dtype=np.float32)
    return np.vstack([factors[first] * factors[first:] for first in range(len(factors))])


def fit_mixture(
    points: Floats,
    terms: Floats,
    sizes: Floats,
    rounding: Floats,
    design: Design,
    start: tuple[Ints, int],
) -> Floats:
    """(clusters, points) shares, by EM from some clusters, which stay round for so many rounds.

    A shape that is learned from rough clusters only confirms them, so it is freed by stages.
    """
    (clusters, n_round), (_, n_shared, n_own), n_axes = start, design.n_rounds, points.shape[1]
    doubt = 0.05 + 0.95 * n_axes / (n_axes + sizes.sum() / 4) if design.learned_share else 1.0
    doubts = [1.0] * n_round + [doubt] * n_shared
    shares = _share_a_shape(points, sizes, rounding, clusters, doubts)
    for _ in range(n_own if design.learned_share else 0):
        sums = (shares * sizes).astype(np.float32) @ terms.T
        shares[:] = _own_shapes(sums, rounding, doubt).astype(np.float32) @ terms
        _to_shares(shares, np.empty((2, len(points))))
    return shares


def _own_shapes(sums: Floats, rounding: Floats, doubt: float) -> Floats:
    """Turn each cluster's sums of the terms into their coefficients in its log density."""
    n_axes, sphere = len(rounding), np.eye(len(rounding))
    rows, columns = np.triu_indices(n_axes + 1)
    moments = np.empty((len(sums), n_axes + 1, n_axes + 1))
    moments[:, rows, columns] = moments[:, columns, rows] = sums
    counts = moments[:, :1, :1] + 1e-9
    means = moments[:, 1:, :1] / counts
    # The padding covers what float32 sums lose.
    padding = 1e-5 * (means * means).sum(axis=1, keepdims=True) * sphere
    scatters = moments[:, 1:, 1:] + counts * (rounding + padding - means * means.swapaxes(1, 2))

    common = scatters.sum(axis=0) / counts.sum()
    common = (1 - doubt) * common + (doubt * common.trace() / n_axes + 1e-12) * sphere
    spreads = (scatters * np.linalg.inv(common)).sum(axis=(1, 2), keepdims=True) / n_axes
    widths, prior = (spreads + _PRIOR_ROWS) / (counts + _PRIOR_ROWS), _PRIOR_ROWS_PER_AXIS * n_axes
    covariances = (scatters + prior * widths * common) / (counts + prior)

    precisions = np.linalg.inv(covariances)
    pulls, form = precisions @ means, moments
    form[:, 1:, 1:], form[:, :1, 1:] = precisions, -pulls.swapaxes(1, 2)
    form[:, 0, 0] = (pulls * means).sum(axis=(1, 2)) + (precisions * rounding).sum(axis=(1, 2))
    form[:, 0, 0] += np.linalg.slogdet(covariances)[1] - 2 * np.log(counts.ravel())
    return np.asarray(form[:, rows, columns] * np.where(rows == columns, -0.5, -1.0))


def _share_a_shape(
    points: Floats, sizes: Floats, rounding: Floats, clusters: Ints, doubts: list[float]
) -> Floats:
    """Shares after a round for each doubt, in which a cluster has only its width to itself."""
    n_rows, n_axes = sizes.sum(), points.shape[1]
    shares = np.eye(clusters.max() + 1)[:, clusters].copy()
    weighted = points * sizes[:, None]
    scatter = weighted.T @ points + n_rows * rounding
    # The log density is linear in a point's whitened coordinates, their squared length and 1.
    terms = np.ones((n_axes + 2, len(points)))
    for done, doubt in enumerate(doubts):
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
