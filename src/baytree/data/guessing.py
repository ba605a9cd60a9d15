"""The role that a column's cells suggest, where no option gives one.

Files and frames are judged by the same rules, and every column that is left out gets a note.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from baytree.data.columns import ROW_NAMES, Column, Source, listed
from baytree.data.numerals import (
    NO_NUMBER,
    cell_numbers,
    looks_like_codes,
    parse_numbers,
)
from baytree.data.origin import Origin
from baytree.data.roles import Reading, assemble, read_as
from baytree.data.table import Table

_MANY = 20
_ID_NAME = re.compile(rf"(?i:(.*[\W_])?id|id[\W_].*|{ROW_NAMES})|.*[a-z]I[dD]")
_INDEX_NAME = re.compile(r"(?i)row[\W_]?names?|unnamed: 0")
_COUNTER_NAME = re.compile(
    r"(?i)(.*[\W_])?(no|nr|num|number|#|index|idx|row)\.?|obs\w*|case|item|record"
    r"|sample|specimen|subject|patient|participant|respondent|student|customer|individual|plot"
)
_DATE_NAME = re.compile(
    r"(?i)(?<![a-z])(?<!\bto\W)(date(time)?|timestamp|datum|fecha|dob)(?![a-z])|^day$"
    r"|(?-i:[a-z]Date)"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|[-+]\d\d:?\d*)?"
_DAY = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?|\d\d?\.\d\d?\.\d{{4}}"
    rf"|\d\d\.\d\d\.\d\d|(?:19|20)\d\d-[01]\d|(?:\d\d?[-. ]+)?{_MONTH}[- ]\d\d(?:\d\d)?"
    rf"|{_MONTH} \d\d?,? \d{{4}}"
)
_DATE = rf"(?i)(?:{_DAY})(?:[ t,]+{_TIME})?|{_TIME}"


def build_table(
    columns: Sequence[Column],
    roles: dict[int, str],
    source: Source,
    origin: Origin,
    *,
    all_categorical: bool = False,
    find_label: bool = True,
    index: Sequence[Hashable] | None = None,
    notes: Sequence[str] = (),
) -> Table:
    """Read each column in its declared role, or else in the one that its cells suggest."""
    readings = [
        read_as(column, roles[position], source)
        if position in roles
        else guess(column, source, all_categorical)
        for position, column in enumerate(columns)
    ]
    if not source.name and all(reading.reason == "empty" for reading in readings):
        # A table of None is then the same as one of NaN.
        gaps = np.full(len(columns[0]), np.nan)
        readings = [Reading("numeric", Column(column.name, "real", gaps)) for column in columns]
    if find_label and "label" not in roles.values():
        guessed = [position for position in range(len(columns)) if position not in roles]
        if (best := _best_label(columns, readings, guessed, index is not None)) is not None:
            readings[best] = Reading("label", columns[best])
    left_out = defaultdict(list)
    for reading in readings:
        if reading.reason:
            left_out[reading.reason].append(reading.column.name)
    notes = [*notes, *(f"ignored as {why}: {listed(names)}" for why, names in left_out.items())]
    for given, (role, column, _) in zip(columns, readings, strict=True):
        if role == "categorical" and column.kind == "text" and column.values:
            notes += _doubts(given, column)
    if not any(reading.role in ("numeric", "categorical") for reading in readings):
        found = "; ".join(f"{r.column.name!r} is {r.reason or r.role}" for r in readings[:5])
        remedy = source.option("categorical", columns[-1].name)
        raise source.error(f"no column is left to use: {found}; to use one, give {remedy}")
    return assemble(readings, source, origin, index, notes)


def _doubts(given: Column, column: Column) -> Iterator[str]:
    """Notes on "Male" beside "male.", which may be a slip or meant; and on NA among codes."""
    plain = [unicodedata.normalize("NFKC", value).lower().rstrip(".") for value in column.values]
    if len(uses := Counter(plain)) < len(plain):
        twins = [value for value, key in zip(column.values, plain, strict=True) if uses[key] > 1]
        yield f"in column {column.name!r} these are different categories: {listed(twins)}"
    is_codes = all(len(value) == 2 and value.isupper() for value in column.values)
    if is_codes and "NA" in given.values and "NA" not in column.values:
        yield f"NA in column {column.name!r} is missing; give --missing '' if it is a code"


def guess(column: Column, source: Source, all_categorical: bool = False) -> Reading:
    """Read a column in the role that its cells suggest."""
    if reason := _plainly_ids(column):
        return Reading("ignored", column, reason)
    numbers = column if column.is_numbers else _spelled_numbers(column, source, all_categorical)
    if numbers is not None and _is_row_id(numbers, source):
        return Reading("ignored", column, "ids")
    if numbers is not None and _is_day_numbers(numbers):
        return Reading("ignored", column, "dates")
    if numbers is not None:
        if all_categorical:
            return read_as(column, "categorical", source)
        if source.name and np.isnan(numbers.numbers[0]) and np.isnan(numbers.numbers).all():
            return Reading("ignored", column, "empty")
        return read_as(numbers, "numeric", source)
    reading = read_as(column, "categorical", source)
    reason = _why_not_categories(reading.column, all_categorical)
    return Reading("ignored", column, reason) if reason else reading


def _plainly_ids(column: Column) -> str:
    """Why a long column of distinct words is left out, judged by a sample of them."""
    if column.kind != "text" or len(column.values) < max(2000, 0.8 * len(column)):
        return ""
    sample = column.values[:: len(column.values) // 100]
    is_words = not any(re.match(r"[^\w\s]*\s?[\d.,]+(?![-/:\d.,])", value) for value in sample)
    return _why_not_categories(column, False) if is_words else ""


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
    parsed = parse_numbers(column, source)
    if (words := np.isnan(parsed)).all():
        return None
    if words.any():
        # Many numbers beside a common "<0.1" are still measurements.
        is_varied = words.sum() > 3 or 2 * words.sum() >= len(words)
        is_mostly_words = is_varied and 2 * column.counts()[words].sum() > column.observed()
        is_names = words.sum() > _MANY and _is_mostly_distinct(column)
        if is_mostly_words or is_names or _has_id_name(column):
            return None
    option = source.option("categorical", column.name)
    otherwise = f"; if the column holds categories, give {option}"
    return Column(column.name, "real", cell_numbers(column, parsed, source, otherwise))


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


def _is_day_numbers(column: Column) -> bool:
    """Dates as 20240131, or as a spreadsheet's days or Unix's time under a date's name."""
    is_named = _DATE_NAME.search(str(column.name))
    if not (is_named or column.numbers[0] > 19e6) or np.isnan(column.numbers).all():
        return False
    known = column.numbers[~np.isnan(column.numbers)]
    if is_named:
        return bool(known.min() > 10_000)
    year, month, day = known // 10_000, known // 100 % 100, known % 100
    is_day = (year >= 1900) & (year <= 2100) & (month >= 1) & (month <= 12) & (day <= 31)
    return len(known) > 2 and bool(np.all(is_day & (day >= 1) & (day % 1 == 0)))


def _is_mostly_distinct(column: Column) -> bool:
    """Whether too few cells share a value to be categories. In a short table any two will do."""
    distinct = len(column.values)
    if distinct <= _MANY:
        return distinct == len(column) >= 5
    return distinct >= (0.8 if distinct < 100 else 0.5) * column.observed()


def _is_date(cell: str) -> bool:
    return re.search(r"\d\d", cell) is not None and re.fullmatch(_DATE, cell) is not None


def _why_not_categories(column: Column, all_categorical: bool) -> str:
    if column.kind in ("date", "other"):
        return "dates" if column.kind == "date" else "neither numbers nor categories"
    if not column.values:
        return "" if all_categorical else "empty"
    if column.kind != "text":
        return "ids" if len(column.values) == len(column) > _MANY else ""
    sample = column.values[:: len(column.values) // 50 + 1]
    if 2 * sum(map(_is_date, sample)) > len(sample):
        return "dates"
    is_wordy = sum(value.count(" ") for value in sample) >= 4 * len(sample)
    if is_wordy and 2 * len(column.values) > column.observed():
        return "free text"
    is_ids = _is_mostly_distinct(column) and not (all_categorical and len(column) <= _MANY)
    is_named = _has_id_name(column) and 2 * len(column.values) > column.observed()
    return "ids" if is_ids or is_named else ""


def _best_label(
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
