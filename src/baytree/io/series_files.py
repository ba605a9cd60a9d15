"""Real-valued series from files."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.errors import InputError
from baytree._core.text import counted
from baytree.data.column_names import ColumnNames, select, select_one
from baytree.data.columns import Column, Source, listed
from baytree.data.file_cells import UNIT_SEPARATOR
from baytree.data.numerals import as_numbers, is_number
from baytree.data.roles import guess
from baytree.data.series import Series, in_time_order, repeated_row
from baytree.data.times import day_or_month_error
from baytree.io.opening import Input, open_input
from baytree.io.output import Path
from baytree.io.sequences.plain import without_brackets
from baytree.io.tables.delimited import Delimited
from baytree.io.tables.sheet import Sheet, SheetOptions
from baytree.io.tables.sheet_files import open_sheet
from baytree.io.tables.time_columns import Timeline, time_columns, timeline

_IN_FILE_ORDER = "give --time none to take the rows as they stand"


def read_series(
    source: Path,
    *,
    column: Hashable = None,
    time: ColumnNames = None,
    time_format: str | None = None,
    missing: str | Iterable[str] | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    quotes: bool | None = None,
    skip_rows: int | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> Series:
    r"""Read real values: one to a line, all on one line, or a column of a table.

    If the table has dates, the values are put in their order, with a gap for each absent date.

    Parameters
    ----------
    source
        A path, or "-" for standard input.
    column
        Needed if several columns hold numbers other than ids or times.
    time
        The column of times, or several such as "year,month". By default it is found from the
        cells. False keeps the order of the rows.
    time_format
        For `datetime.strptime`, if the times are neither numbers nor in a plain form.
    missing, header, delimiter, decimal, quotes, skip_rows, sheet, encoding
        As for `read_table`.

    Examples
    --------
    >>> from pathlib import Path
    >>> path = Path("flow.csv")
    >>> _ = path.write_text("year,volume\n1874,1210\n1873,963\n1871,1120\n", encoding="utf-8")
    >>> flow = read_series(path)
    >>> flow.values.tolist(), flow.calendar
    ([1120.0, nan, 963.0, 1210.0], Calendar(every year from 1871))
    """
    options = SheetOptions(
        missing=missing,
        header=header,
        delimiter=delimiter,
        decimal=decimal,
        quotes=quotes,
        skip_rows=skip_rows,
        sheet=sheet,
    )
    with open_input(source, encoding) as opened:
        return input_series(opened, options, column, time, time_format)


def input_series(
    opened: Input,
    options: SheetOptions,
    wanted: Hashable,
    time: ColumnNames = None,
    time_format: str | None = None,
) -> Series:
    """The series in a column, or in the only place that could hold one."""
    sheet = _sheet(opened, options, may_be_list=wanted is None)
    source, notes = sheet.source, list(sheet.notes)
    declared = select(time, sheet.names, source, "--time")
    columns = sheet.used_columns(declared)
    at = None if wanted is None else select_one(wanted, sheet.names, source, "--column")
    if not columns or not len(next(iter(columns.values()))) or at not in (None, *columns):
        raise InputError(f"{source.name} holds no numbers")
    groups = [[columns[at] for at in declared if at in columns]] if declared else []
    if time is None and len(columns) > 1:
        groups = time_columns([c for other, c in columns.items() if other != at], source)
    column = _only_measurement(list(columns.values()), groups, sheet) if at is None else columns[at]
    if np.isnan(values := as_numbers(column, source)).all():
        raise InputError(f"{source.name} holds no numbers")
    if sheet.has_header or len(sheet.names) > 1:
        notes.append(f"column {column.name!r}")
    series = Series(values, str(column.name), tuple(notes))
    if groups := [group for group in groups if group and column not in group]:
        series = _timed(series, groups, time_format, source)
    elif time is None and (row := _unnamed_last_row(next(iter(columns.values())), values)):
        message = "the row has no name, so it may be a total; remove it, or " + _IN_FILE_ORDER
        raise source.cell_error(row, column.name, message)
    elif time_format:
        raise source.error(f"--time-format needs --time, with one of {listed(sheet.names)}")
    gaps = int(np.isnan(series.values).sum())
    return replace(series, notes=(*series.notes, counted(gaps, "gap"))) if gaps else series


def _unnamed_last_row(first: Column, values: Floats) -> int:
    """The first of the closing rows that have a value but, unlike all others, no name; or 0."""
    row = int((is_blank := first.codes < 0).argmax()) if first.kind == "text" else 0
    is_label = row > 4 and not is_number(first.values[0])
    return row if is_label and is_blank[row:].all() and not np.isnan(values[-1]) else 0


def _sheet(opened: Input, options: SheetOptions, may_be_list: bool) -> Sheet:
    if opened.is_binary_sheet or not may_be_list:
        return open_sheet(opened, options)
    opened.refuse_markup()
    text = opened.text()
    if (line := _one_line(text.strip())) is not None:
        text = _row_as_column(line, options["decimal"], opened.name)
        options = options | {"delimiter": UNIT_SEPARATOR}
    return Delimited(text, opened.name, options)


def _one_line(text: str) -> str | None:
    """The values, if they are on one line, in a printed list, or wrapped as R's `write` does."""
    first, last = text[: text.find("\n")], text[text.rfind("\n") + 1 :]
    if "\n" not in text or text.startswith(("[", "c(")):
        line = without_brackets(text)
        return None if "\n" in line else line
    width = len(first.split())
    if (
        width < 5
        or width <= len(last.split())
        or not all(map(is_number, f"{first} {last}".split()))
    ):
        return None
    lines = text.split("\n")
    return " ".join(lines) if {len(line.split()) for line in lines[:-1]} == {width} else None


def _row_as_column(line: str, decimal: str | None, name: str) -> str:
    """Where spaces or semicolons part the values, a comma between digits is part of a number."""
    spaced = re.split(r"\s*;\s*|,?\s+", line)
    inner = [value for value in spaced if "," in value]
    is_grouped = all(re.fullmatch(r"\W?\d{1,3}(,\d{3})+(\.\d+)?", value) for value in inner)
    is_parted = len(spaced) > 1 and (is_grouped or 2 * len(inner) >= len(spaced))
    if decimal == "," or ";" in line or is_parted:
        return "\n".join(spaced)
    if re.search(r"\b[1-9]\d{0,2},0\d\d\b|^(\d\d?,\d{3}(,|$)){5,}$", line):
        raise InputError(
            f"{name}: commas may group digits or part values; put a value on each line"
        )
    return re.sub(r"\s*,\s*|\s+", "\n", line)


def _only_measurement(columns: list[Column], groups: list[list[Column]], sheet: Sheet) -> Column:
    if len(columns) == 1:
        return columns[0]
    source = sheet.source
    numeric = [column for column in columns if guess(column, source).role == "numeric"]
    untimed = [column for column in numeric if not any(column in group for group in groups)]
    uneven = [column for column in untimed if not _counts_up(as_numbers(column, source))]
    measured = uneven or untimed or numeric
    # "6,337" on each line is two columns only if the first is a time or a count of the rows.
    is_pair = len(columns) == 2 and not sheet.has_header and "comma-separated" in sheet.notes
    may_be_one = is_pair and columns[0] in uneven and all(map(str.isdecimal, columns[1].values))
    if len(measured) == 1 and not may_be_one:
        return measured[0]
    names = [column.name for column in (measured if len(measured) > 1 else columns)]
    choice = source.option("column", names[-1])
    if may_be_one:
        choice += ", or give --decimal , or --decimal . if each line is one number"
    raise source.error(f"choose one of the columns {listed(names)}, as in {choice}")


def _counts_up(numbers: Floats) -> bool:
    steps = np.diff(numbers)
    return len(steps) > 1 and steps[0] > 0 and np.allclose(steps, steps[0], rtol=0.05, atol=0)


def _timed(
    series: Series, groups: list[list[Column]], time_format: str | None, source: Source
) -> Series:
    """The series in the order of its times. Of several columns, those that can order it agree."""
    found, refusals = {}, []
    for group in groups:
        try:
            times = timeline(group, time_format, source)
            found[times.name] = _in_order(series, times, source)
        except InputError as error:
            refusals.append(error)
    if not found:
        raise InputError(f"{refusals[0]}; or {_IN_FILE_ORDER}")
    first, *others = sorted(found.values(), key=lambda one: one.calendar is None)
    if not all(np.array_equal(_known(first), _known(other)) for other in others):
        choice = source.option("time", next(iter(found)))
        raise source.error(f"{listed(found)} order the rows differently; choose, as in {choice}")
    return first


def _known(series: Series) -> Floats:
    return series.values[~np.isnan(series.values)]


def _in_order(series: Series, times: Timeline, source: Source) -> Series:
    series = replace(series, notes=(*series.notes, f"times from {times.name!r}"))
    if (row := repeated_row(next(iter(times.readings.values())))) is not None:
        message = "an earlier row has this time, and a series has one value for each; correct it"
        raise source.cell_error(row, times.name, message)
    readings = {form: in_time_order(series, each) for form, each in times.readings.items()}
    first, *others = readings.values()
    # 01/02/2024, 01/03/2024 and so on for years are months, and not a few days of each January.
    regular = [form for form, reading in readings.items() if reading.calendar]
    if not others:
        return first
    if len(regular) == 1:
        rises = np.diff(times.readings[regular[0]]).astype(np.int64) > 0
        if len(rises) >= 12 or rises.all() or not rises.any():
            return readings[regular[0]]
    if not all(np.array_equal(first.values, other.values, equal_nan=True) for other in others):
        raise day_or_month_error(times.columns[0], list(readings), source)
    note = "the dates may start with the day or the month; --time-format decides"
    return replace(series, values=first.values, notes=(*series.notes, note))
