"""One column read in its role: numeric, categorical, label or ignored.

Where no option gives the role, all of the column's cells decide, by the same rules in files and
frames. A name only tells which of the readings that the cells allow is meant.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from baytree.data.columns import ROW_NAMES, Column, Source
from baytree.data.numerals import (
    NO_NUMBER,
    are_durations,
    finite,
    limit_sides,
    looks_like_codes,
    number_column,
    parse_numbers,
    spread_numbers,
    without_missing,
)
from baytree.data.times import is_date, named_for, numbered_dates

_MANY = 20
_ID_NAME = re.compile(rf"(?i:(.*[\W_])?id|id[\W_].*|{ROW_NAMES})|.*[a-z]I[dD]")
_INDEX_NAME = re.compile(r"(?i)row[\W_]?names?|unnamed: 0")
_COUNTER_NAME = re.compile(
    r"(?i)(.*[\W_])?(no|nr|num|number|#|index|idx|row)\.?|obs\w*|case|item|record"
    r"|sample|specimen|subject|patient|participant|respondent|student|customer|individual|plot"
)


class Reading(NamedTuple):
    """A column's role, its cells in that role, and the reason if it is left out by a guess."""

    role: str
    column: Column
    reason: str = ""


def read_as(column: Column, role: str, source: Source) -> Reading:
    """Read a column in a given role."""
    if role == "numeric":
        column = number_column(column, source)
    elif role == "categorical":
        finite(column.name, column.numbers, source)
        column = without_missing(column, source).sorted()
    return Reading(role, column)


def guess(column: Column, source: Source, all_categorical: bool = False) -> Reading:
    """Read a column in the role that its cells suggest."""
    if column.is_index and column.kind != "date":
        return Reading("ignored", column, "ids")
    numbers = column if column.is_numbers else _spelled_numbers(column, source, all_categorical)
    if numbers is None:
        reading = read_as(column, "categorical", source)
        reason = _why_not_categories(reading.column, all_categorical)
    else:
        reason = _why_not_measurements(numbers, source, all_categorical)
        role = "ignored" if reason else "categorical" if all_categorical else "numeric"
        reading = read_as(numbers if role == "numeric" else column, role, source)
    return Reading("ignored", column, reason) if reason else reading


def _spelled_numbers(column: Column, source: Source, all_categorical: bool) -> Column | None:
    """A text column as numbers, if most of its cells are numbers and they are not codes."""
    if column.kind != "text":
        return None
    given, column = column, column.without(NO_NUMBER | source.missing)
    if not column.values:
        return None
    if all(map(str.isdecimal, column.values)):
        # In a frame digits are text by choice, unless a word such as "?" made them so.
        if looks_like_codes(column.values) or (not source.name and column is given):
            return None
    elif all_categorical:
        return None
    elif source.name and are_durations(column.values):
        return number_column(column, source)
    parsed = parse_numbers(column, source)
    if (words := np.isnan(parsed)).all() or limit_sides(column)[~words].all():
        return None  # Limits with no plain number beside them, as "<5" and ">5", are classes.
    if words.any():
        # Many numbers beside a common "trace" are still measurements.
        is_varied = words.sum() > 3 or 2 * words.sum() >= len(words)
        is_mostly_words = is_varied and 2 * column.counts()[words].sum() > column.observed()
        is_names = words.sum() > _MANY and _is_mostly_distinct(column)
        if is_mostly_words or is_names or _has_id_name(column):
            return None
    option = source.option("categorical", column.name)
    otherwise = f"; if the column holds categories, give {option}"
    return spread_numbers(column, parsed, source, otherwise)


def _has_id_name(column: Column) -> bool:
    return isinstance(column.name, str) and _ID_NAME.fullmatch(column.name) is not None


def _is_row_id(column: Column, source: Source) -> bool:
    numbers = column.numbers
    if _has_id_name(column):
        is_whole = np.array_equal(numbers, np.rint(numbers), equal_nan=True)
        return is_whole or column.name == ROW_NAMES
    if not isinstance(column.name, str) or (source.name is None and column.kind != "integer"):
        return False
    if _INDEX_NAME.fullmatch(column.name):
        return len(np.unique(numbers)) == len(numbers)
    if not _COUNTER_NAME.fullmatch(column.name):
        # Only length tells a counter from doses or days that go up in ones.
        least = _MANY // 2 if column.name in ("1", "n", "N", "X") else 2 * _MANY
        is_count = len(numbers) >= least and numbers[0] in (0, 1)
        return is_count and bool(np.all(np.diff(numbers) == 1))
    steps = np.diff(numbers)
    is_rising = bool(np.all(steps > 0) and np.array_equal(numbers, np.rint(numbers)))
    return is_rising and len(numbers) > 2 and (len(numbers) >= 10 or bool(np.all(steps == 1)))


def _why_not_measurements(column: Column, source: Source, all_categorical: bool) -> str:
    if _is_row_id(column, source):
        return "ids"
    if np.isnan(least := np.fmin.reduce(column.numbers)):
        return "empty" if source.name and not all_categorical else ""
    if least > 10_000:
        known = column.numbers[~np.isnan(column.numbers)]
        return "" if numbered_dates(known, named_for(column)) is None else "dates"
    return ""


def _is_mostly_distinct(column: Column) -> bool:
    """Whether too few cells share a value to be categories. In a short table any two will do."""
    distinct = len(column.values)
    if distinct <= _MANY:
        return distinct == len(column) >= 5
    return distinct >= (0.8 if distinct < 100 else 0.5) * column.observed()


def _why_not_categories(column: Column, all_categorical: bool) -> str:
    if column.kind in ("date", "other"):
        return "dates" if column.kind == "date" else "neither numbers nor categories"
    if not column.values:
        return "" if all_categorical else "empty"
    if column.kind != "text":
        return "ids" if len(column.values) == len(column) > _MANY else ""
    sample = column.values[:: len(column.values) // 50 + 1]
    if 2 * sum(map(is_date, sample)) > len(sample):
        return "dates"
    is_wordy = sum(value.count(" ") for value in sample) >= 4 * len(sample)
    if is_wordy and 2 * len(column.values) > column.observed():
        return "free text"
    is_ids = _is_mostly_distinct(column) and not (all_categorical and len(column) <= _MANY)
    is_named = _has_id_name(column) and 2 * len(column.values) > column.observed()
    return "ids" if is_ids or is_named else ""


def best_label(
    columns: Sequence[Column], readings: list[Reading], guessed: list[int], has_index: bool
) -> int | None:
    """The first text column whose values all differ; failing that, the next best names."""
    names, spare = [], []
    for position in guessed:
        column, (role, _, reason) = columns[position], readings[position]
        is_text = column.kind == "text" and role != "numeric" and reason not in ("dates", "empty")
        if is_text and len(column.values) == len(column) and not _is_row_numbers(column):
            names.append(position)
        elif reason in ("ids", "dates") or (is_text and position == 0 and len(column) >= 5):
            spare += [position] * (len(column.coded().values) >= 0.8 * len(column))
    spare.sort(key=lambda at: (readings[at].reason == "dates", _is_row_numbers(columns[at])))
    return next(iter(names or ([] if has_index else spare)), None)


def _is_row_numbers(column: Column) -> bool:
    is_digits = column.kind == "text" and all(map(str.isdecimal, column.values))
    return column.is_numbers or (is_digits and not looks_like_codes(column.values))
