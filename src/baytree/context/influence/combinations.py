"""Pasts that act only in combination, as in an exclusive or: finding them, and testing them."""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.context.given.layout import Asked
from baytree.context.influence.recording import Track

_MOST_WORDS = 256
_MOST_QUESTIONS, _MOST_STEPS = 96, 1 << 13
_CLEAR = 5.5  # Standard errors.


def telling_pair(tracks: list[Track], asked: Asked) -> Asked:
    """Two questions whose product foretells the last track more clearly than any one does."""
    if len(asked := asked[:_MOST_QUESTIONS]) < 2:
        return ()
    start = max(lag for _, lag in asked)
    stop = min(len(tracks[0].codes), start + _MOST_STEPS)
    answers = np.array([tracks[at].contrasts[0, start - lag : stop - lag] for at, lag in asked])
    products = answers * tracks[-1].contrasts[0, start:stop]
    alone = np.abs(products.sum(axis=1)) / np.sqrt(np.square(products).sum(axis=1) + 1e-9)
    paired = np.abs(products @ answers.T) / np.sqrt(products**2 @ answers.T**2 + 1e-9)
    one, other = np.unravel_index(np.triu(paired, 1).argmax(), paired.shape)
    return (asked[one], asked[other]) * bool(paired[one, other] > max(_CLEAR, alone.max()))


def strongest_combination(
    errors: Floats, tracks: list[Track], asked: Asked
) -> tuple[Floats, Floats]:
    """Weighted errors and a signal in the source, the first track, whose correlation can be tested.

    Sum the errors by the answers about the source and about the rest: the weights are the leading
    singular vectors of that table. Each half of the data takes them from the other half.
    """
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
