"""How the errors of a prediction go with signals at each of many lags, by the FFT."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from baytree._core.arrays import Floats

_TINY = 1e-9


def correlations(errors: Floats, signals: Floats, n_lags: int, n_stretches: int = 1) -> Floats:
    """The sum of ``errors[i, t] * signals[j, t - lag]``, by stretch, pair (i, j) and lag from 1."""
    n = errors.shape[1]
    length = -(-n // n_stretches)
    spare, grain = length * n_stretches - n, 1 << max((length + n_lags).bit_length() - 2, 0)
    size = -(-(length + n_lags) // grain) * grain  # 2^k or 3 * 2^k, at which the FFT is quick.
    cut = np.pad(errors, [(0, 0), (0, spare)]).reshape(len(errors), n_stretches, length)
    pasts = sliding_window_view(np.pad(signals, [(0, 0), (n_lags, spare)]), length + n_lags, 1)
    spectra = np.fft.rfft(pasts[:, ::length], size)
    found = [
        np.fft.irfft(np.fft.rfft(each, size).conj() * spectra, size)[..., n_lags - 1 :: -1]
        for each in cut
    ]
    return np.concatenate(found).swapaxes(0, 1)


def z_scores(errors: Floats, signals: Floats, n_lags: int, *, cautious: bool = False) -> Floats:
    """By signal and lag, the strongest correlation with any of the errors, in standard errors.

    If `cautious`, these come from the products themselves, so a few coincidences count for little.
    """
    variances = errors.shape[1] * np.outer(errors.var(axis=1), signals.var(axis=1)).reshape(-1, 1)
    if cautious:
        variances = np.maximum(variances, total_correlations(errors**2, signals**2, n_lags))
    z = np.abs(total_correlations(errors, signals, n_lags)) / np.sqrt(variances + _TINY)
    return np.asarray(z.reshape(len(errors), len(signals), n_lags).max(axis=0))


def total_correlations(errors: Floats, signals: Floats, n_lags: int) -> Floats:
    n_stretches = -(-errors.shape[1] // max(8 * n_lags, 4096))  # Short transforms are quicker.
    return np.asarray(correlations(errors, signals, n_lags, n_stretches).sum(axis=0))
