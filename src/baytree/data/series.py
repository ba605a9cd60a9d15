"""Real values in order of time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from baytree._core.arrays import Array, Floats
from baytree._core.errors import InputError
from baytree._core.floats import as_floats
from baytree._core.text import counted
from baytree.data.calendars import Calendar, find_calendar, find_grid


@dataclass(frozen=True, eq=False, repr=False)
class Series:
    """Real values, the earliest first. `as_series` and `read_series` build one.

    Attributes
    ----------
    values
        NaN is a gap: a blank cell, or a date of the `calendar` that has no row.
    name
        The column that holds them.
    notes
        How the source was read, in short phrases for a person.
    times
        The datetime64 of each value, or None if the source has no dates.
    calendar
        None unless the dates are regular.
    """

    values: Floats
    name: str
    notes: tuple[str, ...] = ()
    times: Array | None = None
    calendar: Calendar | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: type | None = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype, copy=copy)

    def __repr__(self) -> str:
        every = f", one every {self.calendar.step}" if self.calendar else ""
        return f"Series({len(self):,} values of {self.name!r}{every})"


def as_series(data: Any, name: str = "series") -> Series:
    """Take a list, an array or a single column as a series, which messages call `name`.

    A pandas index of dates or periods puts the values in order, with a gap for each absent date.

    Examples
    --------
    >>> import pandas as pd
    >>> series = as_series(pd.Series([4, 2, 1], pd.to_datetime(["2024-04", "2024-02", "2024-01"])))
    >>> series.values.tolist(), series.calendar.labels(4, 5)
    ([1.0, 2.0, nan, 4.0], ['2024-05'])
    """
    if isinstance(data, Series):
        return data
    if isinstance(data, str | bytes):
        raise InputError(f"{name} must hold numbers, not text; io.read_series reads a file")
    if getattr(getattr(data, "dtype", None), "kind", None) in ("M", "m"):
        raise InputError(f"{name} must hold numbers, not dates or times")
    if hasattr(data, "__next__"):
        data = list(data)
    elif hasattr(data, "isna") and data.ndim == 1 and data.dtype == object:  # pandas.NA
        data = data.mask(data.isna(), np.nan)
    values = as_floats(data, name)
    if values.ndim > 1 and values.shape[1:] != (1,):
        raise InputError(f"{name} has shape {values.shape}; give one column of values")
    series = Series(values.reshape(-1), name)
    if (times := _index_times(getattr(data, "index", None))) is None:
        return series
    if np.isnat(times).any() or repeated_row(times) is not None:
        raise InputError(
            f"the index of {name} has a missing or repeated date; give one value for each date, "
            "or give .to_numpy() to take the values in their order"
        )
    return in_time_order(series, times)


def _index_times(index: Any) -> Array | None:
    if type(index).__name__ == "PeriodIndex":
        index = index.to_timestamp()
    if type(index).__name__ != "DatetimeIndex" or not len(index):
        return None
    times: Array = index.tz_localize(None).to_numpy()
    if index.tz is None:
        return times
    # One offset for all, so that summer time neither repeats an hour nor moves a midnight back.
    universal: Array = index.tz_convert(None).to_numpy()
    return universal + (times - universal).max()  # type: ignore[no-any-return]


def repeated_row(times: Array) -> int | None:
    """The first row whose time an earlier row has."""
    order = np.argsort(times, kind="stable")
    repeats = order[1:][times[order[1:]] == times[order[:-1]]]
    return int(repeats.min()) if len(repeats) else None


def in_time_order(series: Series, times: Array) -> Series:
    """Sort the values by their distinct times, dates or numbers, and leave gaps for absent ones."""
    order = np.argsort(times, kind="stable")
    values, times, notes = series.values[order], times[order], list(series.notes)
    if np.any(np.diff(order) != 1):
        notes.append("put in order of time")
    is_dated = times.dtype.kind == "M"
    grid = find_calendar(times) if is_dated else find_grid(times.astype(float))
    if grid is None:
        notes.append("the times are irregular, so each row counts as one step")
        return replace(series, values=values, notes=tuple(notes), times=times if is_dated else None)
    calendar, positions = grid
    spread = np.full(positions[-1] + 1, np.nan)
    spread[positions] = values
    if is_dated:
        notes.append(f"a value every {calendar.step}")
        every = calendar.times(0, len(spread)).astype(times.dtype)
        every[positions] = times
        series = replace(series, times=every, calendar=calendar)
    if absent := len(spread) - len(values):
        notes.append(f"{counted(absent, 'time')} with no row")
    return replace(series, values=spread, notes=tuple(notes))
