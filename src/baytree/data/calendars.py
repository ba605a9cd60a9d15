"""The regular dates of a series: days, trading days, months, hours and so on."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from baytree._core.arrays import Array, Ints
from baytree._core.result import Saveable
from baytree._core.stored import require

_EVERY_DAY, _WEEKDAYS = "1111111", "1111100"
_UNITS = {
    "Y": "year",
    "M": "month",
    "D": "day",
    "h": "hour",
    "m": "minute",
    "s": "second",
    "ms": "millisecond",
    "us": "microsecond",
    "ns": "nanosecond",
}
_PER_DAY = {"h": 24, "m": 24 * 60, "s": 24 * 60 * 60}


@dataclass(frozen=True, repr=False)
class Calendar(Saveable):
    """Evenly spaced dates, which run on past the end of their series.

    Attributes
    ----------
    first
        The date at position 0. Its unit, from years to nanoseconds, is that of `stride`.
    stride
        The distance between two positions.
    weekmask
        Which days count, from Monday: "1111100" for trading days.

    Examples
    --------
    >>> trading = Calendar(np.datetime64("2024-02-08"), 1, "1111100")
    >>> trading.step, trading.seasons, trading.labels(1, 3)
    ('weekday', (5, 261), ['2024-02-09', '2024-02-12'])
    """

    first: np.datetime64
    stride: int = 1
    weekmask: str = _EVERY_DAY

    def __repr__(self) -> str:
        return f"Calendar(every {self.step} from {self.labels(0, 1)[0]})"

    @property
    def _unit(self) -> str:
        return np.datetime_data(self.first.dtype)[0]

    @property
    def step(self) -> str:
        """The distance between two positions in words, as "quarter" or "15 minutes"."""
        if self.weekmask != _EVERY_DAY:
            return "weekday" if self.weekmask == _WEEKDAYS else "working day"
        count, noun = self.stride, _UNITS[self._unit]
        if noun == "day" and count % 7 == 0:
            count, noun = count // 7, "week"
        elif noun == "month" and count == 3:
            count, noun = 1, "quarter"
        return noun if count == 1 else f"{count} {noun}s"

    @property
    def seasons(self) -> tuple[int, ...]:
        """The number of steps in each natural cycle (a day, a week, a year), shortest first."""
        week = self.weekmask.count("1")
        day = _PER_DAY.get(self._unit, 0)
        cycles = {"M": (12,), "D": (week,)}.get(self._unit, (day, 7 * day))
        lengths = [cycle // self.stride for cycle in cycles if cycle % self.stride == 0]
        if self._unit == "D":
            lengths.append(round(365.25 * week / 7 / self.stride))
        return tuple(length for length in lengths if length > 1)

    def times(self, start: int, stop: int) -> Array:
        """The datetime64 of each position in ``range(start, stop)``."""
        offsets = np.arange(start, stop) * self.stride
        if self.weekmask == _EVERY_DAY:
            return self.first + offsets
        return np.busday_offset(self.first, offsets, "forward", self.weekmask)

    def positions(self, times: Array) -> Ints:
        """The inverse of `times`. A date counts for its month, say, or for the nearest step."""
        if self._unit not in "YMD":
            step = (self.first + self.stride) - self.first
            return np.rint((times - self.first) / step).astype(np.int64)
        ticks, first = times.astype(self.first.dtype), self.first.astype(np.int64)
        if self.weekmask != _EVERY_DAY:
            days = np.busday_offset(ticks, 0, "forward", self.weekmask)
            return np.busday_count(self.first, days, self.weekmask)
        if self._unit == "M":
            return ticks.astype(np.int64) // self.stride - first // self.stride
        return np.rint((ticks.astype(np.int64) - first) / self.stride).astype(np.int64)

    def labels(self, start: int, stop: int) -> list[str]:
        """The same dates as text: "2024-02-09", "2024-02", "2024-Q1" or "2024-02-09 13:00"."""
        times = self.times(start, stop)
        texts = np.datetime_as_string(times.astype("M8[m]") if self._unit == "h" else times)
        if self.step == "quarter" and self.first.astype(int) % 3 != 1:  # Its first or last month.
            return [f"{text[:-3]}-Q{(int(text[-2:]) + 2) // 3}" for text in texts.tolist()]
        return [text.replace("T", " ") for text in texts.tolist()]

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        calendar = cls(**state)
        first, stride, mask = calendar.first, calendar.stride, calendar.weekmask
        is_date = isinstance(first, np.datetime64) and not np.isnat(first)
        require(is_date and calendar._unit in _UNITS, "a calendar starts on a date")
        require(type(stride) is int and 0 < stride < 2**62, "a calendar runs forwards")
        is_mask = isinstance(mask, str) and len(mask) == 7 and set(mask) == {"0", "1"}
        require(mask == _EVERY_DAY or (is_mask and calendar._unit == "D"), "a week has seven days")
        return calendar


def find_calendar(times: Array) -> tuple[Calendar, Ints] | None:
    """The calendar on which rising times lie, and their positions on it; None if irregular."""
    if len(times) < 2:
        return None
    days, months = times.astype("M8[D]"), times.astype("M8[M]")
    # Monthly figures may be dated by the first Monday, or by the last trading day.
    if np.diff(months).all() and np.ptp((days - months).astype(int)) < 7:
        is_yearly = not np.any(np.diff(months).astype(int) % 12)
        return _evenly(times.astype("M8[Y]") if is_yearly else months)
    if np.diff(days).all() and np.median(np.diff(times) / np.timedelta64(1, "h")) > 22:
        return _working_days(days) or _evenly(days)
    return _evenly(times)


def _working_days(days: Array) -> tuple[Calendar, Ints] | None:
    """Days of the week that never occur are no part of the calendar."""
    counts = np.bincount((days.astype(int) + 3) % 7, minlength=7)
    mask = "".join("1" if count else "0" for count in counts)
    is_habit = 3 <= mask.count("1") < 7 and np.median(counts[counts > 0]) >= 4
    if mask != _WEEKDAYS and not is_habit:
        return None
    grid = find_grid(np.busday_count(days[0], days, mask))
    return (Calendar(days[0], 1, mask), grid[1]) if grid and grid[0] == 1 else None


def _evenly(times: Array) -> tuple[Calendar, Ints] | None:
    unit = np.datetime_data(times.dtype)[0]
    if (grid := find_grid(times.astype(np.int64))) is None:
        return None
    step, positions = np.timedelta64(grid[0], unit), grid[1]  # type: ignore[call-overload]
    if unit in "YMD":
        drift = times[-1] - (times[0] + step * positions[-1])  # As twice a month would.
        return (Calendar(times[0], int(grid[0])), positions) if 2 * abs(drift) < step else None
    if np.any(np.diff(times) % step):  # A clock that jitters is meant to keep a round step.
        rounded = (_nearest(step, coarse) for coarse in list(_UNITS)[3:])
        step = next(near for near in rounded if abs(near - step) <= step / 50)
        unit = np.datetime_data(step.dtype)[0]
        times = np.zeros((), f"M8[{unit}]") + _nearest(times[:1] - np.datetime64(0, "s"), unit)
    for coarse in list(_UNITS)[3:]:
        first, stride = times[0].astype(f"M8[{coarse}]"), step.astype(f"m8[{coarse}]")
        if first == times[0] and stride == step:
            break
    return Calendar(first, int(stride.astype(np.int64))), positions


def _nearest(span: Any, unit: str) -> Any:
    return (span + np.ones((), f"m8[{unit}]").astype(span.dtype) // 2).astype(f"m8[{unit}]")


def find_grid(ticks: Array) -> tuple[Any, Ints] | None:
    """The usual step between rising numbers, and their positions in steps; None if irregular.

    At least half of the distances are one step, and all are close to a whole number of steps.
    """
    distances = np.diff(ticks)
    if not len(distances):
        return None
    step = np.sort(distances)[(len(distances) - 1) // 2]
    steps = np.rint(distances / step)
    slips = np.abs(distances / step - steps)
    if steps.min() < 1 or slips.max() > 0.3 or np.median(slips) > 0.05:
        return None
    # Office hours would be mostly gaps, but a few outages may be long.
    most = len(ticks) * (20 if 50 * np.count_nonzero(steps > 1) <= len(ticks) else 2)
    if steps.sum() >= most:
        return None
    return step, np.concatenate([[0], steps.cumsum()]).astype(np.int64)
