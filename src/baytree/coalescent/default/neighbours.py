"""The graph of near neighbours, and random walks on it."""

import numpy as np

from baytree._core.arrays import Floats

# Far weights stay well above float32's subnormal numbers, which are very slow to multiply.
_MOST_DECAY = 15


def neighbour_ranks(distances: Floats) -> Floats:
    """`[i, j]` counts the rows that are nearer than j is to i."""
    ranks = np.empty_like(distances)
    counting = np.arange(len(distances), dtype=distances.dtype)
    np.put_along_axis(ranks, np.argsort(distances, axis=1), counting[None], axis=1)
    return ranks


def affinities(ranks: Floats, reach: float) -> Floats:
    """Symmetric weights that fall by a factor of e with every `reach` neighbours."""
    weights = np.exp(np.maximum(ranks * (-1 / reach), -_MOST_DECAY))
    return weights + weights.T  # type: ignore[no-any-return]


def walk_distances(ranks: Floats, reach: float, n_doublings: int) -> Floats:
    """How little the walks from two rows overlap, from 0 to 1, after 1, 2, 4, ... steps.

    Walks follow a cluster whatever its shape, and seldom cross the thin places between clusters.
    """
    walks = _one_step(ranks, reach)
    overlap = np.zeros_like(walks)
    for _ in range(n_doublings):
        walks = walks @ walks.T
        scales = walks.diagonal() ** -0.5
        overlap += walks * np.outer(scales, scales)
    return 1 - overlap / n_doublings


def confinement(distances: Floats) -> float:
    """How often a walk of four steps ends where it began, which is more so in tight clusters."""
    step = _one_step(neighbour_ranks(distances), reach=5)
    return float(np.square(step @ step.T).sum())


def _one_step(ranks: Floats, reach: float) -> Floats:
    """The walk's transition matrix, in its symmetric form."""
    weights = affinities(ranks, reach)
    scales = weights.sum(axis=1) ** -0.5
    return weights * np.outer(scales, scales)  # type: ignore[no-any-return]
