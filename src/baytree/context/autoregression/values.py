"""Users' series as checked arrays."""

from typing import Any

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.errors import InputError
from baytree._core.limits import check_limit
from baytree.context.autoregression.leaf import MAX_MAGNITUDE
from baytree.data.calendars import Calendar
from baytree.data.series import as_series

MAX_VALUES = 100_000_000

_STRETCHES = 8
_MANY_REPEATS = 0.1


def checked(series: Any, name: str) -> Floats:
    """A number, a flat series or a single column, as finite values or NaN."""
    values = as_series(series, name).values
    check_count(len(values))
    if max(-np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)) > MAX_MAGNITUDE:
        at = int(np.argmax(np.abs(values) > MAX_MAGNITUDE))
        cause = "infinite" if np.isinf(values[at]) else f"past the limit of {MAX_MAGNITUDE:g}"
        raise InputError(f"{name} is {cause} at index {at:,}; use NaN for a missing value")
    return values


def check_count(count: int) -> None:
    check_limit(count, MAX_VALUES, "values")


def check_positive(values: Floats, name: str) -> None:
    if (values <= 0).any():
        at = int(np.argmax(values <= 0))
        raise InputError(f"logs need positive values, but {name} is {values[at]:g} at index {at:,}")


def continuing(continuation: Any, length: int, calendar: Calendar | None) -> Floats:
    """The values that follow `length` others. If both have dates, absent ones become gaps."""
    given = as_series(continuation, "the continuation")
    new = checked(given, "the continuation")
    if calendar is not None and given.times is not None and len(new):
        times, new = given.times[~np.isnan(new)], new[~np.isnan(new)]
        places = calendar.positions(times) - length
        if (places < 0).any() or (np.diff(places) <= 0).any():
            [due] = calendar.labels(length, length + 1)
            raise InputError(
                f"the continuation must have at most one value every {calendar.step} from {due} "
                "on; give its bare values to take them in their order"
            )
        size = max(int(calendar.positions(given.times[-1:])[0]) - length + 1, 0)
        check_count(length + size)
        new, known = np.full(size, np.nan), new
        new[places] = known
    check_count(length + len(new))
    return new


def framed(*parts: Floats) -> Floats:
    """A copy of the values, with the NaN before and after them that a model wants."""
    return np.concatenate([[np.nan], *parts, [np.nan]])


def check_variation(values: Floats) -> None:
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if low > high:
        raise InputError("there is no value to fit: the series is empty, or all gaps")
    if high - low <= 4 * np.spacing(max(-low, high)):
        if np.count_nonzero(~np.isnan(values)) == 1:
            raise InputError("the series is too short: it has one value")
        raise InputError(f"the series is constant: every value is {low:g}")
    if high - low < 1 / MAX_MAGNITUDE:
        raise InputError(f"the series varies by under the limit of {1 / MAX_MAGNITUDE:g}")


def recent_start(series: Floats, count: int) -> int:
    """Where the `count` known values up to the last change begin, in a series that varies."""
    times = np.flatnonzero(~np.isnan(series))
    last_change = np.flatnonzero(series[times] != series[times[-1]])[-1] + 1
    return int(times[last_change + 1 - count]) if last_change >= count else 0


def thinned(values: Floats, count: int) -> Floats:
    """About `count` of the `framed` values, in stretches from all along, unless those are poor."""
    if len(values) <= count + 2:
        return values
    length = count // _STRETCHES
    starts = np.linspace(1, len(values) - 1 - length, _STRETCHES).astype(np.int64)
    some = np.concatenate([framed(values[start : start + length])[1:] for start in starts])
    is_poor = np.isnan(some).mean() > 0.5 or np.nanmin(some) == np.nanmax(some)
    return values if is_poor else np.append(np.nan, some)


def repeats_often(values: Floats) -> bool:
    """Values that repeat exactly, such as dry days, reward an ever sharper fit without end."""
    n_known = np.count_nonzero(~np.isnan(values))
    return bool(np.count_nonzero(np.diff(values) == 0) > _MANY_REPEATS * n_known)


def is_scored(values: Floats, order: int) -> Bools:
    """Which of the values are known, and have all their lags."""
    times = np.arange(len(values))
    return np.asarray(times - np.maximum.accumulate(np.where(np.isnan(values), times, -1)) > order)


def n_scored(values: Floats, order: int) -> int:
    """How many of the `framed` values have all their lags."""
    return int(np.maximum(_run_lengths(values) - order, 0).sum())


def highest_affordable(values: Floats, order: int) -> int:
    """The highest order up to this one that scores a quarter of the values, and two a parameter."""
    n_runs = np.bincount(np.minimum(lengths := _run_lengths(values), order), minlength=order + 1)
    longer = len(lengths) - n_runs.cumsum()[:-1]  # Each loses a value to one more lag.
    scored = lengths.sum() - np.append(0, longer.cumsum())
    is_enough = scored >= np.maximum(2 * (np.arange(order + 1) + 2), scored[0] // 4)
    return max(int(is_enough.sum()) - 1, 0)


def _run_lengths(values: Floats) -> Ints:
    return np.diff(np.flatnonzero(np.isnan(values))) - 1
