"""A correlation to test, where a source acts only in combination, as in an exclusive or.

The tree's questions fall into those about the source and the rest. Sum the errors by the answers to
both: the leading singular vectors of that table say how to weigh the errors, and which signal in
the source they then follow. Each half of the data takes its weights from the other half.
"""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.context.given.layout import Asked
from baytree.context.influence.recording import Track

_MOST_WORDS = 256


def strongest_combination(
    errors: Floats, tracks: list[Track], asked: Asked
) -> tuple[Floats, Floats]:
    """Weighted errors and a signal, each as one row. The source is the first track."""
    words, _ = _words(tracks, [(at, lag) for at, lag in asked if at > 0])
    sourced, lags = _words(tracks, [(at, lag) for at, lag in asked if at == 0])
    scale, source_scale = (np.bincount(each).clip(1) ** -0.5 for each in (words, sourced))
    cells, size = words * len(source_scale) + sourced, len(scale) * len(source_scale)
    weighted, signal = np.empty((2, 1, len(words)), np.float32)
    halves = slice(len(words) // 2), slice(len(words) // 2, None)
    for half, other in halves, halves[::-1]:
        sums = np.array([np.bincount(cells[other], row[other], size) for row in errors])
        table = sums.reshape(len(errors), len(scale), -1) * scale[:, None] * source_scale
        left, _, right = np.linalg.svd(np.concatenate(table), full_matrices=False)
        weights = left[:, 0].reshape(len(errors), -1) * scale
        weighted[:, half] = (errors[:, half] * weights[:, words[half]]).sum(axis=0)
        values = (right[0] * source_scale)[sourced[half]]
        signal[:, half] = values - values.mean()
    # The signal is dated by the nearest lag on which it depends, which then shows as the delay.
    cube = np.resize(right[0], (tracks[0].n_symbols,) * len(lags))
    effects = [cube.var(axis=axis).sum() for axis in range(len(lags))]
    nearest = min(
        lag for lag, effect in zip(lags, effects, strict=True) if 4 * effect >= max(effects)
    )
    return weighted * len(words) ** 0.5, np.roll(signal, -nearest) * len(words) ** 0.5


def _words(tracks: list[Track], asked: list[tuple[int, int]]) -> tuple[Ints, list[int]]:
    """At each step, one number for the answers to the first of these questions; and their lags."""
    words, size, lags = np.zeros(len(tracks[0].codes), np.int64), 1, []
    for at, lag in asked:
        if (size := size * tracks[at].n_symbols) <= _MOST_WORDS:
            words = words * tracks[at].n_symbols + np.roll(tracks[at].codes, lag)
            lags.append(lag)
    return words, lags
