"""Each step's quantiles at fixed levels, from which a band of any level is read later.

A sort would cost as much as the rest of a step. So the weights go into bins that are narrow near
the mean and widen outwards, and only a step that crowds a bin is sorted.
"""

from statistics import NormalDist

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import kernel, vector_kernel
from baytree.smc import checks
from baytree.smc.summaries import add_moments

_LOWER = np.array([0, 0.001, 0.005, 0.01, 0.025, 0.05, 0.075, *np.arange(2, 10) / 20])
LEVELS = np.concatenate([_LOWER, [0.5], 1 - _LOWER[::-1]])
ROWS = 2 + len(LEVELS)
"""Of a step's summary: the mean, the variance and the quantiles."""

_BINS = 256
_CROWDED = 0.04
_ENOUGH = 2**13  # Effective particles. Past twice as many, only some are counted.


def _deviate(tail: float) -> float:
    return NormalDist().inv_cdf(max(tail, 1e-300))


_DEVIATES = np.array([*map(_deviate, _LOWER), 0.0, *(-_deviate(tail) for tail in _LOWER[::-1])])


def summarise_step(cells: Floats, weights: Floats, ess: float, log: Floats, step: int) -> None:
    """Fill a step's `ROWS` rows of the flat `log`, which holds zeros, from the flat particles."""
    stride = int(ess) // _ENOUGH or 1
    if not _by_bins(cells, weights, stride, _CROWDED + 4 / ess, log, step):
        columns = cells.reshape(len(weights), -1)[::stride].T.copy()
        _by_order(columns, weights[::stride].copy(), columns.argsort(), log, step)


def band(grid: Floats, level: float) -> tuple[Floats, Floats]:
    """The central interval, from quantiles of shape (T, len(LEVELS), ...)."""
    deviate = _deviate((1 - checks.fraction("level", level)) / 2)
    lower, upper = np.interp([deviate, -deviate], _DEVIATES, np.arange(len(LEVELS))).round(9)
    return _at(grid, lower), _at(grid, upper)


def _at(grid: Floats, position: float) -> Floats:
    below, share = int(position), position % 1
    if not share:
        return grid[:, below].copy()
    return (1 - share) * grid[:, below] + share * grid[:, below + 1]


def normal_grid(means: Floats, stds: Floats) -> Floats:
    return np.stack([means + deviate * stds for deviate in _DEVIATES], axis=1)


def pool_grids(grids: list[Floats], log_evidences: list[Floats]) -> Floats:
    """The quantiles of runs' particles together, each run counting by its evidence so far."""
    shares = np.exp(log_evidences - np.logaddexp.reduce(log_evidences))
    masses = np.diff([0, *(LEVELS[1:] + LEVELS[:-1]) / 2, 1])  # Of the particles nearest to each.
    pooled = np.empty_like(grids[0])
    for step, step_shares in enumerate(shares.T):
        values = np.concatenate([grid[step] for grid in grids])
        columns, weights = values.reshape(len(values), -1).T.copy(), np.outer(step_shares, masses)
        rows = np.empty((ROWS, *pooled.shape[2:]))
        _by_order(columns, weights.ravel(), columns.argsort(), rows.reshape(-1), 0)
        pooled[step] = rows[2:]
    return pooled


@kernel
def _by_bins(
    cells: Floats, weights: Floats, stride: int, crowded: float, log: Floats, step: int
) -> bool:
    """The moments, and the quantiles unless a bin is crowded: it then gives False."""
    n = len(weights)
    width = len(cells) // n
    rows = log[step * ROWS * width : (step + 1) * ROWS * width]
    add_moments(cells, weights, rows)
    counted = weights if stride == 1 else weights[::stride].copy()
    places, masses = np.empty(len(counted), np.int32), np.empty(_BINS)
    for j in range(width):
        mean, std = rows[j], np.sqrt(rows[width + j])
        if not 0 < std < np.inf:
            return False
        values = cells if stride * width == 1 else cells[j :: stride * width].copy()
        total = _place(values, counted, mean, 1 / std, places)
        masses[:] = 0.0
        for i in range(len(places)):
            masses[np.uint32(places[i])] += counted[i]
        index, below = 0, 0.0
        for row in range(len(LEVELS)):
            goal = min(max(LEVELS[row], 1e-9), 1 - 1e-9) * total
            while below + masses[index] < goal and index < _BINS - 1:
                below += masses[index]
                index += 1
            if masses[index] > crowded * total or index in (0, _BINS - 1):
                return False
            squashed = (index + (goal - below) / masses[index]) * (2 / _BINS) - 1
            rows[(2 + row) * width + j] = mean + std * squashed / (1 - abs(squashed))
    return True


@vector_kernel
def _place(values: Floats, weights: Floats, mean: float, scale: float, places: Ints) -> float:
    """Each value's bin, by u / (1 + |u|) of its standard score u. Gives the total weight."""
    total = 0.0
    for i in range(len(values)):
        score = np.float32(min(max((values[i] - mean) * scale, -1e4), 1e4))
        squashed = score / (np.float32(1) + abs(score))
        places[i] = np.int32((squashed + np.float32(1)) * np.float32(_BINS / 2))
        total += weights[i]
    return total


@kernel
def _by_order(columns: Floats, weights: Floats, orders: Ints, log: Floats, step: int) -> None:
    width, total = len(columns), weights.sum()
    for j in range(width):
        rank, reached = -1, 0.0
        for row in range(len(LEVELS)):
            goal = min(max(LEVELS[row], 1e-9), 1 - 1e-9) * total
            while reached < goal and rank < len(weights) - 1:
                rank += 1
                reached += weights[orders[j, rank]]
            log[(step * ROWS + 2 + row) * width + j] = columns[j, orders[j, rank]]
