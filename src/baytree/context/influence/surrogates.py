"""Whether a source's recent past explains the errors of a prediction, against shifted copies.

The statistic is the clearest correlation between the errors and the source, over all windows of
lags. Shifting the source only moves its correlations along the axis of lags, so one table of them
serves every surrogate. There are three kinds, and the source must beat each:

    far     The whole source is shifted a long way. A rhythm that both streams share survives.
    near    Each of 32 stretches is shifted a little. A slow drift that they share survives.
    trials  Each stretch is taken from some other trial. A response to one stimulus survives.

Shifts go only into the past, since the source's future may well follow the errors.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from baytree._core.arrays import Floats
from baytree._core.slicing import CELLS_PER_BLOCK, slices
from baytree.context.correlations import correlations, total_correlations
from baytree.context.influence.recording import Recording

_N_STRETCHES = 32
_NEAR = 4  # Times the longest lag.
_FADING = 1.5  # Over the near lags, in logs.
_FARTHEST = 1 << 14
_MOST_TRIALS = 8
_BATCH, _ENOUGH_RIVALS = 500, 50
_TINY, _TIE = 1e-9, 1e-4


class Test(NamedTuple):
    p_value: float
    delay: tuple[int, int]  # The first and last lag of the clearest window.
    profile: Floats  # By lag, the clearest correlation in standard errors.


def shift_test(
    errors: Floats,
    signals: Floats,
    recording: Recording,
    lags: int,
    n_surrogates: int,
    rng: "np.random.Generator",
) -> Test:
    """`errors` have the same variance whatever the past, and `signals` have mean 0."""
    in_time = partial(recording.with_gaps, longest=lags)
    misses, pasts = in_time(errors), in_time(signals)
    n, costs = misses.shape[1], np.log(np.arange(1, lags + 1, dtype=np.float32))
    reach = 2 * lags + min(n // 4, _FARTHEST)
    far = total_correlations(misses, pasts, reach) * (n / (n - np.arange(1, reach + 1)))
    windows = sliding_window_view(far.astype(np.float32), lags, 1)

    def shifted(size: int) -> Floats:
        return windows[:, np.append(0, rng.integers(lags, reach - lags + 1, size))]

    # Here no lag is favoured, or a rhythm would stand out just by being in phase.
    p_values = [_p_value(shifted, 0 * costs, n_surrogates, n_independent=reach / lags)]

    near = correlations(misses, pasts, _NEAR * lags, _N_STRETCHES)
    real = near.sum(axis=0)[:, :lags] - np.median(near.sum(axis=0), axis=1, keepdims=True)
    # A drift's correlation fades too, if slowly, and so would favour the real lags.
    slow = np.linalg.qr(np.exp(-np.outer(np.linspace(0, 1, _NEAR * lags), [0, _FADING])))[0]
    near -= near @ slow @ slow.T
    circle = sliding_window_view(np.concatenate([near, near[..., : lags - 1]], axis=2), lags, 2)
    p_values.append(_p_value(partial(_mixed, circle, rng), costs, n_surrogates))

    if (n_trials := min(len(recording.bounds) - 1, _MOST_TRIALS)) > 1:
        others = (in_time(recording.from_later_trial(signals, later)) for later in range(n_trials))
        table = np.stack([correlations(misses, each, lags, _N_STRETCHES) for each in others], 2)
        table -= table.mean(axis=2, keepdims=True)
        real = table[:, :, 0].sum(axis=0) * n_trials / (n_trials - 1)
        p_values.append(_p_value(partial(_mixed, table, rng), costs, n_surrogates))
    return Test(max(p_values), *_clearest(real, errors, signals))


def _mixed(table: Floats, rng: "np.random.Generator", size: int) -> Floats:
    """Totals over the stretches, of a table by stretch, pair, shift and lag. The first is real."""
    shifts = rng.integers(table.shape[2], size=(len(table), size + 1))
    shifts[:, 0] = 0
    totals = np.zeros((table.shape[1], size + 1, table.shape[3]), table.dtype)
    for stretch, chosen in zip(table, shifts, strict=True):
        totals += stretch[:, chosen]
    return totals


def _window_sums(values: Floats, most: int) -> Iterator[tuple[int, Floats]]:
    """Sums along the second axis, over every window of 1, 2, 4, ... and at `most` so many."""
    yield 1, values
    for half in (1 << power for power in range(most.bit_length() - 1)):
        values = values[:, :-half] + values[:, half:]
        yield 2 * half, values


def _p_value(
    draw: Callable[[int], Floats], costs: Floats, n_surrogates: int, n_independent: float = math.inf
) -> float:
    """It stops early once many surrogates have done as well, as Besag and Clifford's test does.

    To beat surrogates that overlap, however many, shows no more than p = 1 / `n_independent`.
    Below that, p falls with the lead over the best of them, as a score is -log of a tail.
    """
    n_rivals, lead = 0, math.inf
    for batch in slices(n_surrogates, budget=_BATCH):
        scores = _scores(draw(batch.stop - batch.start), costs)
        n_rivals += int(np.count_nonzero(scores[1:] >= scores[0] - _TIE))
        lead = min(lead, max(scores[0] - scores[1:].max(), 0.0))
        if n_rivals >= _ENOUGH_RIVALS:
            break
    return max((1 + n_rivals) / (1 + int(batch.stop)), math.exp(-lead) / n_independent)


def _scores(totals: Floats, costs: Floats) -> Floats:
    """For each shift, its best window's score less the cost of that window's last lag.

    `totals` are by pair, shift and lag.
    """
    n_pairs, n_shifts, lags = totals.shape
    best = np.full(n_shifts, -np.inf)
    for part in slices(n_pairs, n_shifts * lags, budget=CELLS_PER_BLOCK):
        for width, sums in _window_sums(np.ascontiguousarray(totals[part].swapaxes(1, 2)), lags):
            z = sums / np.sqrt(np.square(sums[..., 1:]).mean(axis=(1, 2), keepdims=True) + _TINY)
            # Bernstein's bound on -log of the tail, as rare spikes make it heavy on one side.
            cubes = np.square(z[..., 1:]) * z[..., 1:]
            skew = np.median(cubes.mean(axis=2, keepdims=True), axis=1, keepdims=True)
            scores = z * z / (2 + np.maximum(z * (skew * 2 / 3), 0)) - costs[width - 1 :, None]
            np.maximum(best, scores.max(axis=(0, 1)), out=best)
    return best


def _clearest(real: Floats, errors: Floats, signals: Floats) -> tuple[tuple[int, int], Floats]:
    """The window in which the `real` correlations, by pair and lag, stand out most."""
    found, lags, scatter = [], real.shape[1], errors.shape[1] * errors.var(axis=1)
    for (width, sums), (_, moving) in zip(
        *map(_window_sums, [real, signals], [lags] * 2), strict=True
    ):
        z = sums / np.sqrt(np.outer(scatter, moving.var(axis=1)).reshape(-1, 1) + _TINY)
        pair, first = map(int, np.unravel_index(np.abs(z).argmax(), z.shape))
        found.append((abs(z[pair, first]), pair, (first + 1, first + width), z))
    _, pair, window, _ = max(found, key=lambda each: each[0])
    return window, found[0][3][pair].astype(float)
