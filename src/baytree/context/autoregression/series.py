"""Users' series as checked arrays."""

from typing import Any

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError
from baytree._core.floats import as_floats
from baytree.context.autoregression.leaf import MAX_MAGNITUDE, LeafPrior

MAX_VALUES = 100_000_000

_BLOCK = 1 << 15


def checked(series: Any, name: str) -> Floats:
    """A number, a flat series or a single column, as finite values or NaN."""
    if isinstance(series, str | bytes):
        raise InputError(f"{name} must hold numbers, not text; io.read_series reads a file")
    if getattr(getattr(series, "dtype", None), "kind", None) in ("M", "m"):
        raise InputError(f"{name} must hold numbers, not dates or times")
    if hasattr(series, "__next__"):
        series = list(series)
    elif hasattr(series, "isna") and series.ndim == 1 and series.dtype == object:  # pandas.NA
        series = series.mask(series.isna(), np.nan)
    values = as_floats(series, name)
    if values.ndim > 1 and values.shape[1:] != (1,):
        raise InputError(f"{name} has shape {values.shape}; give one column of values")
    values = values.reshape(-1)
    check_count(len(values))
    if max(-np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)) > MAX_MAGNITUDE:
        at = int(np.argmax(np.abs(values) > MAX_MAGNITUDE))
        cause = "infinite" if np.isinf(values[at]) else f"past the limit of {MAX_MAGNITUDE:g}"
        raise InputError(f"{name} is {cause} at index {at:,}; use NaN for a missing value")
    return values


def check_count(count: int) -> None:
    if count > MAX_VALUES:
        raise InputError(f"{count:,} values is past the limit of {MAX_VALUES:,}")


def framed(*parts: Floats) -> Floats:
    """A copy of the values, with the NaN before and after them that a model wants."""
    return np.concatenate([[np.nan], *parts, [np.nan]])


def standardising(values: Floats) -> LeafPrior:
    """The prior with the series' mean and standard deviation, and with that noise too."""
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if low > high:
        raise InputError("there is no value to fit: the series is empty, or all gaps")
    count, total, squares, first = 0, 0.0, 0.0, values[np.argmin(np.isnan(values))]
    for start in range(0, len(values), _BLOCK):  # Temporaries this small stay in the cache.
        block = values[start : start + _BLOCK] - first
        if np.isnan(block.sum()):
            block = block[~np.isnan(block)]
        count, total, squares = count + len(block), total + block.sum(), squares + (block**2).sum()
    if count == 1:
        raise InputError("the series is too short: it has one value")
    if high - low <= 4 * np.spacing(max(-low, high)):
        raise InputError(f"the series is constant: every value is {low:g}")
    if high - low < 1 / MAX_MAGNITUDE:
        raise InputError(f"the series varies by under the limit of {1 / MAX_MAGNITUDE:g}")
    scale = np.sqrt(squares / count - (total / count) ** 2)
    return LeafPrior(first + total / count, scale, scale)


def n_scored(values: Floats, order: int) -> int:
    """How many of the `framed` values have all their lags."""
    return int(np.maximum(_run_lengths(values) - order, 0).sum())


def highest_affordable(values: Floats, order: int) -> int:
    """The highest order up to this one that scores a quarter of the values, and two a parameter."""
    lengths, counts = np.unique(_run_lengths(values), return_counts=True)
    plenty = int(lengths @ counts) // 4
    while order and np.maximum(lengths - order, 0) @ counts < max(2 * (order + 2), plenty):
        order -= 1
    return order


def _run_lengths(values: Floats) -> Ints:
    return np.diff(np.flatnonzero(np.isnan(values))) - 1
