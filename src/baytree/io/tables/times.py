"""The order of an event log's rows."""

import datetime
import re
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.data.columns import Column, Source
from baytree.data.numerals import NO_NUMBER, as_numbers, is_number

_DAYS = [
    *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
    *(f"%{a}{mark}%{b}{mark}%{year}" for a, b in ("dm", "md") for mark in "/-" for year in "Yy"),
    *("%d.%m.%Y", "%d.%m.%y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y"),
    *("%b %d, %Y", "%B %d, %Y", "%Y-%m", "%b %Y", "%B %Y", "%b-%y", "%b.%y", ""),
]
_CLOCKS = ["", "%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p"]
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


def time_order(column: Column, time_format: str | None, source: Source) -> Ints:
    """The rows from earliest to latest. Those of one time keep the file's order."""
    column = column if column.is_numbers else column.without(NO_NUMBER | source.missing)
    if column.is_numbers or (not time_format and all(map(is_number, column.values[:1]))):
        readings = {"": as_numbers(column, source)}
    else:
        readings = {
            form: np.append(seconds, np.nan)[column.codes]
            for form, seconds in _readings(column, time_format, source).items()
        }
    (form, times), *others = readings.items()
    if np.isnan(times).any():
        raise source.cell_error(int(np.isnan(times).argmax()), column.name, "the time is missing")
    order = np.argsort(times, kind="stable")
    for other, other_times in others:
        if not np.array_equal(order, np.argsort(other_times, kind="stable")):
            raise source.error(
                f"dates such as {column.values[0]!r} in column {column.name!r} may start with the "
                f"day or the month; give {source.option('time-format', form)} or "
                f"{source.option('time-format', other)}"
            )
    return order


def _readings(column: Column, time_format: str | None, source: Source) -> dict[str, Floats]:
    """The values in seconds, under each format that fits them all."""
    values = column.values
    if not time_format:
        with suppress(ValueError):
            return {"ISO": _seconds(map(datetime.datetime.fromisoformat, values))}
    forms = [f"{day} {clock}".strip() for day in _DAYS for clock in _CLOCKS]
    forms = [time_format] if time_format else list(filter(partial(_fits, values[0]), forms))
    readings = {}
    for form in forms:
        with suppress(ValueError, re.error):
            readings[form] = _seconds(datetime.datetime.strptime(value, form) for value in values)
    if not readings:
        odd = np.array([not forms or not _fits(value, forms[0]) for value in values])
        row = column.first_row(odd)
        raise source.cell_error(
            row,
            column.name,
            f"{values[column.codes[row]]!r} is not a time in a known form; correct it, or give "
            "the form, as in --time-format '%d/%m/%Y %H:%M'",
        )
    return readings


def _fits(value: str, form: str) -> bool:
    with suppress(ValueError, re.error):
        return bool(datetime.datetime.strptime(value, form))
    return False


def _seconds(moments: Any) -> Floats:
    naive = _EPOCH.replace(tzinfo=None)
    return np.array([(m - (_EPOCH if m.tzinfo else naive)).total_seconds() for m in moments])
