"""How many clusters to cut from a tree.

A mixture would explain skew, heavy tails and curves by adding clusters. So a split counts only if
the rows thin out between its sides: in a valley along a line (see `valleys`), or in a neck that
few neighbours cross. That gives each split its log odds of being real. If they are low throughout,
there is one cluster. Otherwise the count is that which is expected to put the most pairs of rows
right.

`python -m verification cluster_counts` checks the constants on tables that did not set them.
"""

import math

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.blas import one_blas_thread
from baytree.coalescent.clusters import valleys
from baytree.coalescent.clusters.leaf_points import LeafPoints
from baytree.coalescent.default.graph import nearest
from baytree.coalescent.dendrogram import Dendrogram

_REACHES = 100, 300, 1000  # In clusters. The next is tried if half of the splits look real.
_FEWEST_ROWS = 3  # On each side of a split that is tested
_CLEAR = 5.0  # The log odds that splits must have between them, for any to count
_N_NEIGHBOURS = 9
_NO_NECK = 1.3  # A split's own shared neighbours are fewer than its sides' by no more than this.
# A third neighbour's distance, as a share of its side's spread, on a curve and on a sheet
_CLOSE = 0.3, 0.36
_LONG = 2.5  # A side's variance along its length, over that across it
_FLAT = 10.0  # The same, over that through its thickness
_DOUBT_INSIDE = 0.1, 4.0  # A split loses this share of its parent's log odds, up to the second.
_ENTWINED = 0.05  # A plane leaves more than this share of a side with the other.
_MOST_FOR_A_NECK = 20.0
_INHERITED = 12.0, 7.0  # A split has its child's log odds, up to the first, less the second.
_STANDARDS = 2.0 ** np.arange(12) - 1  # The log odds that a split must pass, and stricter ones


@one_blas_thread()
def likely_counts(tree: Dendrogram) -> tuple[int, ...]:
    """The best count, the next smaller under a stricter standard, and the best larger one."""
    for most in _REACHES:
        merges = np.arange(len(tree.children))[:-most:-1]
        odds = _log_odds(tree, merges) if tree._prepared.weights.any() else np.zeros(0)
        if np.count_nonzero(odds > 0) < most / 2:
            break
    if np.maximum(odds, 0).sum() < _CLEAR:
        return (1,)
    below = 2 * len(tree.children) - tree.children[merges]
    for split in reversed(range(len(merges))):
        children = below[split][below[split] < len(merges)]
        inherited = min(odds[children].max(initial=-np.inf), _INHERITED[0]) - _INHERITED[1]
        # Beside a wide gap, a dent is more likely chance than a further group.
        odds[children] -= np.clip(_DOUBT_INSIDE[0] * odds[split], 0, _DOUBT_INSIDE[1])
        odds[split] = max(odds[split], inherited)
    pairs = tree._layout[0][tree.children[merges]].prod(axis=1)
    gains = (np.tanh((odds - _STANDARDS[:, None]) / 2) * pairs).cumsum(axis=1)
    best, *stricter = (2 + gains.argmax(axis=1)).tolist()
    fewer = [count for count in stricter if count < best][:1]
    more = (best + 1 + np.argsort(-gains[0, best - 1 :], kind="stable")[:1]).tolist()
    return best, *fewer, *more


def _log_odds(tree: Dendrogram, merges: Ints) -> Floats:
    """That each of these merges joins two groups."""
    leaves, (sizes, starts) = LeafPoints(tree, len(merges) + 1), tree._layout
    left, right = tree.children[merges].T
    bounds = leaves.places.searchsorted([starts[left], starts[right], starts[right] + sizes[right]])
    neighbours, squares = nearest(leaves.spread_out(), _N_NEIGHBOURS)
    shared, odds = _shared_neighbours(tree, leaves.places, neighbours), np.full(len(left), -np.inf)
    for split, (start, middle, stop) in enumerate(bounds.T.tolist()):
        if min(middle - start, stop - middle) < _FEWEST_ROWS:
            continue
        evidence, strays = valleys.along_a_line(leaves, start, middle, stop)
        widest = min(shared[start : middle - 1].max(), shared[middle : stop - 1].max())
        neck = min((widest + 1) / (shared[middle - 1] + 1), _MOST_FOR_A_NECK)
        points, spacings = leaves.points[start:stop], np.sqrt(squares[start:stop, 2])
        is_long, may_bend = _shape(points, spacings, middle - start)
        if may_bend:  # The shadow of an arc or a shell has a valley too.
            curved = valleys.along_a_curve(points, middle - start, spacings)
            evidence = min(evidence, curved * (neck > _NO_NECK))
        # Chance leaves necks along a line or a curve, but it does not entwine the pieces.
        if strays > _ENTWINED or not is_long:
            evidence = max(evidence, neck)
        # Chance has more places to leave a valley among more rows, and among more splits.
        share = (sizes[left[split]] + sizes[right[split]]) / sizes[-1]
        odds[split] = evidence - math.log(stop - start) + 2 * math.log(share)
    return odds


def _shape(points: Floats, spacings: Floats, n_left: int) -> tuple[bool, bool]:
    """Whether either side is long, and whether the rows lie thickly on a curve or a sheet."""
    if points.shape[1] == 1:
        return True, False
    sides = slice(n_left), slice(n_left, None)
    variances = np.linalg.eigvalsh([np.cov(points[side].T) for side in sides])
    is_long = bool((variances[:, -1] >= _LONG * variances[:, :-1].sum(axis=1)).any())
    is_flat = bool((variances[:, -1] >= _FLAT * variances[:, 0]).any())
    close = _CLOSE[1] if is_flat else _CLOSE[0] if is_long else 0.0
    reaches = np.array([np.median(spacings[side]) for side in sides])
    return is_long, bool((reaches**2 < close**2 * variances.sum(axis=1)).all())


def _shared_neighbours(tree: Dendrogram, places: Ints, neighbours: Ints) -> Ints:
    """For each point and the next, the pairs of mutual neighbours that their merge brings together.

    A neck has far fewer than the widest cut through either of its sides.
    """
    merges = np.empty(len(tree.children), np.int64)
    merges[tree._layout[1][tree.children[:, 1]] - 1] = np.arange(len(merges))
    # Two leaves meet at the last of the merges that lie between them.
    merges = np.maximum.reduceat(merges[: places[-1]], places[:-1])
    points = np.arange(len(neighbours))[:, None]
    is_mutual = (neighbours[neighbours] == points[..., None]).any(axis=2) & (points < neighbours)
    ends = np.column_stack([is_mutual.nonzero()[0], neighbours[is_mutual]])
    meetings = np.maximum.reduceat(np.append(merges, 0), ends.ravel())[::2]
    return np.bincount(meetings, minlength=len(tree.children))[merges]
