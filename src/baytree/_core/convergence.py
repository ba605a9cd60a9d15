"""Whether Markov chains have mixed: effective sample size and R-hat."""

import numpy as np
from numpy.typing import ArrayLike

from baytree._core.arrays import Floats

_FEWEST_DRAWS = 4


def effective_size(draws: ArrayLike) -> Floats:
    """How many independent draws the chains are worth, for estimating a mean.

    `draws` is (chains, draws, ...), or (draws,) for one chain, and the result has the shape of
    one draw. Autocorrelations are pooled over split chains and summed by Geyer's initial monotone
    sequence. A quantity that never moved, or has under four draws a chain, counts as one draw.
    """
    halves = _split(draws)
    n_halves, length = halves.shape[:2]
    if 2 * length < _FEWEST_DRAWS:
        return np.ones(halves.shape[2:])
    within, overall = _variances(halves)
    spectrum = np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * length, axis=1)
    covariance = np.fft.irfft((np.abs(spectrum) ** 2).mean(axis=0), axis=0)[:length] / length
    correlation = 1 - (within - covariance) / np.where(overall > 0, overall, 1)
    correlation[0] = 1
    pairs = correlation[: length - 1 : 2] + correlation[1::2]
    time = 2 * np.minimum.accumulate(np.maximum(pairs, 0)).sum(axis=0) - 1
    total = n_halves * length
    # Antithetic chains can beat independent draws, but an estimate far past that is noise.
    return np.where(overall > 0, total / np.maximum(time, 1 / np.log10(total)), 1.0)


def split_rhat(draws: ArrayLike) -> Floats:
    """The spread of all draws over the spread within half chains: near 1 once chains agree.

    Shapes are as for `effective_size`. It is 1 if every draw is the same, and infinite if chains
    are stuck at different values or have under four draws.
    """
    halves = _split(draws)
    if 2 * halves.shape[1] < _FEWEST_DRAWS:
        return np.full(halves.shape[2:], np.inf)
    within, overall = _variances(halves)
    ratio = overall / np.where(within > 0, within, 1)
    return np.where(within > 0, np.sqrt(ratio), np.where(overall > 0, np.inf, 1.0))


def _split(draws: ArrayLike) -> Floats:
    """Each chain as two, so that a drift shows as disagreement between chains."""
    chains = np.atleast_2d(np.asarray(draws, dtype=float))
    chains = chains - chains[:1, :1]  # A constant then has a variance of exactly zero.
    half = chains.shape[1] // 2
    return np.concatenate([chains[:, :half], chains[:, chains.shape[1] - half :]])


def _variances(chains: Floats) -> tuple[Floats, Floats]:
    length = chains.shape[1]
    within = chains.var(axis=1, ddof=1).mean(axis=0)
    return within, within * (length - 1) / length + chains.mean(axis=1).var(axis=0, ddof=1)
