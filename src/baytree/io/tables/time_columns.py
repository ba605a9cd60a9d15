"""Which columns of a table tell the time, wherever they stand, and the time of each row."""

import datetime
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Array, Ints
from baytree._core.errors import InputError
from baytree.data.calendars import find_grid
from baytree.data.columns import Column, Source, listed
from baytree.data.numerals import NO_NUMBER, as_numbers, is_number
from baytree.data.times import (
    CLOCK,
    MONTH,
    MONTHS,
    day_or_month_error,
    is_date,
    named_for,
    numbered_dates,
    read_times,
)

_PARTS = {
    "year": "year|yr|jahr|année|annee|año|ano|anno",
    "quarter": "quarter|qtr|quartal|trimestre",
    "month": "month|mon|mo|monat|mois|mes|mese",
    "week": "week|wk|woche|semaine|semana",
    "day": "day|tag|jour|día|dia|giorno",
    "hour": "hour|hr",
    "minute": "minute",
}
_LOOSE_DATE = r".*\D(19|20)\d\d|(19|20)\d\d\D.*|\d+\W\d+\W\d\d"
_SEASON = r"(19|20)\d\d[-/]\d\d"
_PART_CELLS = {"month": rf"{MONTH}|m[01]\d", "quarter": "q0?[1-4]"}


class Timeline(NamedTuple):
    """The columns that tell the time together, and each row's time under every format that fits."""

    columns: list[Column]
    readings: dict[str, Array]

    @property
    def name(self) -> str:
        """As --time takes it."""
        return ",".join(str(column.name) for column in self.columns)

    def order(self, source: Source) -> Ints:
        """The rows from earliest to latest. Those of one time keep the file's order."""
        first, *others = (np.argsort(times, kind="stable") for times in self.readings.values())
        if not all(np.array_equal(first, other) for other in others):
            raise day_or_month_error(self.columns[0], list(self.readings), source)
        return first


def time_columns(columns: Sequence[Column], source: Source) -> list[list[Column]]:
    """Each column of dates, or group such as year and month, that could order the rows."""
    by_part = {part: column for column in reversed(columns) if (part := _part(column))}
    clocks = [
        column for column in columns if column.kind in ("text", "date") and _mostly(column, CLOCK)
    ][:1]
    finer = clocks or [by_part[part] for part in ("hour", "minute") if part in by_part]
    dates = [
        column
        for column in columns
        if not _mostly(column, CLOCK) and (_mostly(column) or _are_dates(column, source))
    ]
    groups = [[date] if _has_hours(date) or _all_differ(date) else [date, *finer] for date in dates]
    if (
        not any(map(_varies, groups))
        and "year" in by_part
        and _are_years(by_part["year"], source, 1)
    ):
        within = [by_part[part] for part in ("month", "quarter", "week") if part in by_part][:1]
        if "month" in by_part and "day" in by_part:
            within += [by_part["day"], *finer]
        groups = [[by_part["year"], *([] if _all_differ(by_part["year"]) else within)]]
    if groups := list(filter(_varies, groups)):
        return groups
    counted = [column for column in columns if _is_counted_time(column, source)]
    return [[column] for column in counted or filter(_is_in_order, clocks)]


def timeline(columns: list[Column], time_format: str | None, source: Source) -> Timeline:
    """Read a column of times, or a date's parts from the largest down."""
    first, *rest = columns
    readings = read_times(first, time_format, source)
    if "" in readings and readings[""].dtype.kind != "M":
        readings = {"": _as_dates(first, readings[""])}
    for column in rest:
        readings = {form: _refined(times, column, source) for form, times in readings.items()}
    # Times with no year have an order and a pace, but no calendar.
    yearless = [form for form in readings if form and not re.search("%[YyGcx]", form)]
    return Timeline(
        columns, readings | {form: readings[form].astype(np.int64) for form in yearless}
    )


def _part(column: Column) -> str | None:
    """The part of a date that a column holds, by its name or by cells such as "May" and "Q3"."""
    named = (
        part for part, names in _PARTS.items() if re.fullmatch(names, str(column.name).lower())
    )
    shown = (part for part, cells in _PART_CELLS.items() if _mostly(column, cells))
    return next(named, None) or next(shown, None)


def _varies(group: list[Column]) -> bool:
    """The one date of an export, on every row, tells no time."""
    return any(len(column.coded().values) > 1 for column in group)


def _mostly(column: Column, pattern: str | None = None) -> bool:
    """Whether most of a column's values look like dates, or match the pattern."""
    if column.is_numbers:
        return False
    sample = [v for v in column.values[:: len(column.values) // 50 + 1] if v not in NO_NUMBER]
    looks = re.compile(pattern, re.IGNORECASE).fullmatch if pattern else is_date
    return 2 * sum(map(bool, map(looks, map(str, sample)))) > len(sample)


def _has_hours(column: Column) -> bool:
    return (
        bool(column.values)
        and re.search(r":(?!00(:00)?$|00:00)", str(column.values[-1])) is not None
    )


def _all_differ(column: Column) -> bool:
    return len(column.coded().values) == len(column)


def _known_numbers(column: Column, source: Source) -> Array:
    if column.is_numbers or all(map(is_number, column.values[:1])):
        with suppress(InputError):
            return (numbers := as_numbers(column, source))[~np.isnan(numbers)]
    return np.empty(0)


def _are_dates(column: Column, source: Source) -> bool:
    """Whether a column that has no date's usual look holds dates all the same."""
    if column.kind == "date" and column.is_index:
        return True
    if len(numbers := _known_numbers(column, source)) < 2:  # Perhaps in another language.
        is_named = named_for(column) or _part(column) or _has_counting_name(column)
        return (
            _mostly(column, _LOOSE_DATE)
            if is_named
            else _mostly(column, _SEASON) and _all_differ(column)
        )
    # With no name to say so: over a year of months as 202401, or Unix's time at an even pace.
    is_months = 180_000 < numbers.min() < 210_000 and (len(numbers) > 12 or _part(column))
    is_paced = numbers.min() > 6e8 and _is_paced(numbers)
    is_timed = is_months or (is_paced and (len(numbers) > 12 or not np.any(np.diff(numbers) % 60)))
    return numbered_dates(numbers, named_for(column) or "time" * bool(is_timed)) is not None


def _is_paced(numbers: Array) -> bool:
    """Whether distinct numbers lie on a grid."""
    rising = np.unique(numbers)
    return len(rising) == len(numbers) > 2 and find_grid(rising) is not None


def _are_years(column: Column, source: Source, least: int) -> bool:
    years = _known_numbers(column, source)
    return len(years) > 0 and least <= years.min() <= years.max() <= 2200


def _has_counting_name(column: Column) -> bool:
    return str(column.name).lower() in ("t", "period", "when")


def _is_counted_time(column: Column, source: Source) -> bool:
    """Whether numbers have a time's name and an order or pace, or are years that have both."""
    steps = np.diff(numbers := _known_numbers(column, source))
    is_in_order = abs(np.sign(steps).sum()) == len(steps) > 3
    if _part(column) or named_for(column) or _has_counting_name(column):
        may_be_shuffled = not np.any(numbers % 1) or _are_years(column, source, least=1500)
        return bool(is_in_order) or (may_be_shuffled and _is_paced(numbers))
    return bool(is_in_order) and _is_paced(numbers) and _are_years(column, source, least=1500)


def _is_in_order(clock: Column) -> bool:
    """Whether times of day rise or fall throughout, and so pass no midnight."""
    width = max(map(len, clock.values))
    cells = [cell.zfill(width) for cell in clock.cells(null="")]
    return _all_differ(clock) and sorted(cells) in (cells, cells[::-1])


def _as_dates(column: Column, numbers: Array) -> Array:
    """Times that are numbers as dates, if they stand for any."""
    if not len(numbers):
        return numbers
    least = 1 if _part(column) == "year" else 1500
    if least <= numbers.min() <= numbers.max() <= 2200 and numbers.dtype != object:
        months = (numbers - 1970) * 12  # R writes February 1949 as 1949.083.
        is_months = np.abs(months - np.rint(months)).max() < 0.07
        return np.rint(months).astype("M8[M]") if is_months else numbers
    dates = numbered_dates(numbers, named_for(column) or "time")
    is_exact = dates is not None and len(np.unique(dates)) == len(np.unique(numbers))
    return dates if is_exact else numbers  # type: ignore[return-value]


def _refined(times: Array, column: Column, source: Source) -> Array:
    """Times to which a column adds the month, the day, the hour or the like."""
    if times.dtype.kind == "M" and _mostly(column, CLOCK):
        (clock,) = read_times(column, None, source).values()
        return times + (clock - np.datetime64(0, "D"))
    if times.dtype.kind != "M" or (part := _part(column)) in (None, "year"):
        raise source.error(
            f"--time takes a column of times, or a date or year and then any of {listed(_PARTS)}"
        )
    counts = read_times(_numbered(column), None, source).get("", np.full(1, -1))
    most = {"quarter": 4, "month": 12, "week": 53, "day": 31, "hour": 24, "minute": 59}[str(part)]
    if (odd := (counts < (part not in ("hour", "minute"))) | (counts > most)).any():
        raise source.cell_error(int(odd.argmax()), column.name, f"this is no {part}")
    counts = counts.astype(np.int64)
    if part == "week":
        return np.array(list(_mondays(times, counts)), "M8[D]")
    if part in ("hour", "minute"):
        return times + counts.astype(f"m8[{part[0]}]")  # type: ignore[no-any-return]
    steps = (counts - 1) * (3 if part == "quarter" else 1)
    return times.astype("M8[D]" if part == "day" else "M8[M]") + steps  # type: ignore[no-any-return]


def _numbered(column: Column) -> Column:
    """Cells such as "March", "M03" and "Q3" as 3."""
    if column.is_numbers:
        return column
    words = [re.sub(r"^[qmw](?=\d)", "", str(value).lower()) for value in column.values]
    return column.renamed([str(MONTHS.index(w[:3]) + 1) if w[:3] in MONTHS else w for w in words])


def _mondays(years: Array, weeks: Ints) -> Iterator[datetime.date]:
    for start, week in zip(years.astype("M8[D]").tolist(), weeks.tolist(), strict=True):
        yield datetime.date.fromisocalendar(start.year, 1, 1) + datetime.timedelta(weeks=week - 1)
