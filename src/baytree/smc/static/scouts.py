"""A search for modes that the particles never reached, or lost on the way.

A narrow mode has next to no weight until the last temperatures, and a score may lead away from the
likeliest failure. So the prior is surveyed afresh, by the final density alone. A surveyed point is
of interest if it is the highest around, and a valley parts it from the nearest point that is higher
or is a particle. From each such point a Markov chain climbs to its mode, and takes its shape.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from baytree._core.arrays import Floats, Ints
from baytree._core.slicing import slices
from baytree.smc.priors import spreads
from baytree.smc.static.targets import Target

Height: TypeAlias = Callable[[Floats], Floats]
"""A log density of points as rows."""

_MOST_SURVEYED = 2**17
_CELL = 8
_LANDMARKS = 256
_DIP = 0.1  # In nats.
_MOST_SCOUTS = 24
_ACCEPTANCE = 0.3


class Survey(NamedTuple):
    """`size` draws from the prior, stretched about its middle by the factor `reach`."""

    size: int
    reach: float = 1.0


def find_modes(
    target: Target, particles: Floats, survey: Survey, rng: np.random.Generator
) -> list[Floats]:
    """A cloud of points in each mode found."""
    support = target.prior.support
    height = partial(target.unbound_log_density, support=support)
    z = support.unbind(target.prior.draw(min(survey.size, _MOST_SURVEYED), rng))[0]
    z = z[np.isfinite(z).all(axis=1)]
    middle, scales = np.median(z[:1000], axis=0), spreads(z[:1000])
    z += (survey.reach - 1) * (z - middle)
    heights = height(z)
    z, heights = z[heights > -np.inf], heights[heights > -np.inf]
    if not len(z):
        return []
    peaks = _highest_in_cells(z / scales, heights)
    landmarks = support.unbind(particles[:: max(1, len(particles) // _LANDMARKS)])[0]
    landmarks = landmarks[np.isfinite(landmarks).all(axis=1)]
    z = np.concatenate([landmarks, z[peaks]])
    heights = np.append(height(landmarks), heights[peaks])
    nearest, gaps = _nearest_earlier(z / scales)

    tried, parted = np.arange(len(landmarks), len(z)), np.zeros(len(z), bool)
    for _ in range(2):  # A point that is on a hill's far side goes up, and looks again.
        ends = nearest[tried]
        halfway = (z[tried] + z[ends]) / 2
        between = height(halfway)
        parted[tried] = between < np.minimum(heights[tried], heights[ends]) - _DIP
        hill = between > np.maximum(heights[tried], heights[ends])
        if not len(tried := tried[hill]):
            break
        z[tried], heights[tried] = halfway[hill], between[hill]
    first = len(landmarks)  # The highest point is of interest too, if it is above all particles.
    parted[first] |= heights[first] > heights[:first].max(initial=-np.inf) + _DIP
    starts = np.flatnonzero(parted)[np.argsort(-gaps[parted])[:_MOST_SCOUTS]]
    if not len(starts):
        return []
    roots = np.tile(np.diag(scales / 10), (len(starts), 1, 1))
    return list(map(support.bind, roam(height, z[starts], roots, rng)))


def _highest_in_cells(z: Floats, heights: Floats) -> Ints:
    """The highest point of each cell of a k-d tree, from the highest down."""
    order = KDTree(z, leafsize=_CELL, compact_nodes=False).indices
    n_cells = 2 ** max(0, (len(z) // _CELL).bit_length() - 1)  # The tree halves at medians.
    starts = np.arange(n_cells) * len(z) // n_cells
    cells = order[starts[:, None] + np.arange(-(-len(z) // n_cells))]
    best = np.unique(cells[np.arange(n_cells), heights[cells].argmax(axis=1)])
    return np.asarray(best[np.argsort(-heights[best])])


def _nearest_earlier(z: Floats) -> tuple[Ints, Floats]:
    """For each point but the first, the nearest one before it, and the squared distance."""
    nearest = np.zeros(len(z), np.intp)
    for rows in slices(len(z), start=1, budget=64):
        squares = cdist(z[rows], z[: rows.stop], "sqeuclidean")
        squares[:, rows][np.triu_indices(len(squares))] = np.inf
        nearest[rows] = squares.argmin(axis=1)
    return nearest, np.square(z - z[nearest]).sum(axis=1)


def roam(height: Height, z: Floats, roots: Floats, rng: np.random.Generator) -> list[Floats]:
    """The later states of random walks that each learn their own steps (Vihola's method).

    They start at `z`, with steps shaped by `roots`. Those that hardly moved are left out.
    """
    n, d = z.shape
    heights, roots = height(z), roots / math.sqrt(d)
    states = np.empty((min(100 + 60 * d, 1500), n, d))
    for state in states:
        noise = rng.standard_normal((n, 1, d))
        steps = noise @ roots
        proposed = height(z + steps[:, 0])
        accept = proposed + rng.standard_exponential(n) > heights
        z, heights = z + accept[:, None] * steps[:, 0], np.where(accept, proposed, heights)
        change = (accept - _ACCEPTANCE)[:, None, None]
        roots += 0.3 * change * noise.mT * steps / (noise @ noise.mT)
        roots *= np.exp(0.15 * change)
        state[:] = z
    clouds = states[len(states) // 2 :].swapaxes(0, 1)
    return [cloud for cloud in clouds if len(np.unique(cloud[:, 0])) > 2 * d]
