"""Real-valued series from files."""

import dataclasses
import re
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.errors import InputError
from baytree._core.text import counted
from baytree.data.columns import Column, Source, listed, select_one
from baytree.data.guessing import guess
from baytree.data.numerals import as_numbers, is_number
from baytree.io.opening import Input, open_input
from baytree.io.output import Path
from baytree.io.sequences.plain import without_brackets
from baytree.io.tables.layout import ONE_COLUMN
from baytree.io.tables.sheets import Sheet, SheetOptions, open_sheet, text_sheet, used_columns
from baytree.io.tables.times import time_order


@dataclass(frozen=True, eq=False, repr=False)
class Series:
    """Real values in the order of a file's rows, or its reverse if their dates fall.

    Attributes
    ----------
    values
        Finite, or NaN for a gap.
    name
        The column that holds them.
    notes
        How the source was read, in short phrases for a person.
    """

    values: Floats
    name: str
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: type | None = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"Series({len(self):,} values of {self.name!r})"


def read_series(
    source: Path,
    *,
    column: Hashable = None,
    missing: str | Iterable[str] | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    skip_rows: int | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> Series:
    r"""Read real values: one to a line, all on one line, or a column of a table.

    `column` is needed if several columns hold numbers other than ids, years or times. The other
    options are those of `read_table`.

    Examples
    --------
    >>> from pathlib import Path
    >>> path = Path("flow.csv")
    >>> _ = path.write_text("year,volume\n1871,1120\n1872,NA\n1873,963\n")
    >>> read_series(path).values.tolist()
    [1120.0, nan, 963.0]
    """
    options = SheetOptions(
        missing=missing,
        header=header,
        delimiter=delimiter,
        decimal=decimal,
        skip_rows=skip_rows,
        sheet=sheet,
    )
    with open_input(source, encoding) as opened:
        return input_series(opened, options, column)


def input_series(opened: Input, options: SheetOptions, wanted: Hashable) -> Series:
    """The series in a column, or in the only place that could hold one."""
    if opened.is_binary_sheet or wanted is not None:
        sheet = open_sheet(opened, options)
    else:
        pieces = opened.pieces()
        if (line := _one_line(pieces)) is not None:
            pieces = [_row_as_column(line, options["decimal"])]
            options = options | {"delimiter": ONE_COLUMN}
        sheet = text_sheet(pieces, opened.name, options)
    source, notes = sheet.source, list(sheet.notes)
    if wanted is not None:
        columns = sheet.columns(sorted({0, select_one(wanted, sheet.names, source, "--column")}))
    elif not (columns := list(used_columns(sheet).values())):
        raise InputError(f"{source.name} holds no numbers")
    is_settled = wanted is not None or len(columns) == 1
    column = columns[-1] if is_settled else _only_measurement(columns, sheet)
    if np.isnan(values := as_numbers(column, source)).all():
        raise InputError(f"{source.name} holds no numbers")
    if sheet.has_header or len(sheet.names) > 1:
        notes.append(f"column {column.name!r}")
    if columns[0].name != column.name and _runs_backwards(columns[0], source):
        values = values[::-1].copy()
        notes.append(f"reversed, since {columns[0].name!r} has the latest first")
    if gaps := int(np.isnan(values).sum()):
        notes.append(counted(gaps, "gap"))
    return Series(values, str(column.name), tuple(notes))


def _one_line(pieces: list[str]) -> str | None:
    """The values, if they are on one line, in a printed list, or wrapped as R's `write` does."""
    first, _, rest = pieces[0].strip().partition("\n")
    width, last = len(first.split()), "".join(pieces[-2:]).rstrip().rpartition("\n")[2]
    is_wrapped = width >= 5 and width > len(last.split()) and all(map(is_number, first.split()))
    if is_wrapped and all(map(is_number, last.split())):
        lines = "".join(pieces).strip().split("\n")
        return " ".join(lines) if {len(line.split()) for line in lines[:-1]} == {width} else None
    if rest and not first.startswith(("[", "c(")):
        return None
    line = without_brackets("".join(pieces).strip())
    return None if "\n" in line else line


def _row_as_column(line: str, decimal: str | None) -> str:
    has_decimal_commas = decimal == "," or re.search(r";|,\d+\s+[^\s,]", line)
    separator = r"\s*;\s*|\s+" if has_decimal_commas else r"\s*,\s*|\s+"
    return re.sub(separator, "\n", line)


def _only_measurement(columns: list[Column], sheet: Sheet) -> Column:
    source = sheet.source
    readings = [guess(column, source) for column in columns]
    numeric = [reading.column for reading in readings if reading.role == "numeric"]
    measured = [column for column in numeric if not _is_clock(column)]
    if len(numeric) == 1:
        return numeric[0]
    if len(measured) != 1:
        names = [column.name for column in measured or columns]
        choice = source.option("column", names[-1])
        if len(columns) == 2 and not sheet.has_header and "comma-separated" in sheet.notes:
            choice += ", or give --decimal , if each line is one number"
        raise source.error(f"choose one of the columns {listed(names)}, as in {choice}")
    return measured[0]


def _is_named_year(column: Column) -> bool:
    return str(column.name).lower() in ("year", "jahr", "année", "año", "anno")


def _is_clock(column: Column) -> bool:
    steps = np.diff(column.numbers)
    is_even = len(steps) > 1 and steps[0] > 0 and np.allclose(steps, steps[0], rtol=0.05, atol=0)
    return is_even or _is_named_year(column)


def _runs_backwards(column: Column, source: Source) -> bool:
    """Whether a column holds dates or years that fall, as banks and price sites list them."""
    start = dataclasses.replace(column, numbers=column.numbers[:400], codes=column.codes[:400])
    start = start if start.is_numbers else start.keeping(start.counts() > 0)
    with suppress(InputError):
        if len(start) > 1 and (_is_named_year(start) or guess(start, source).reason == "dates"):
            return bool(np.all(np.diff(time_order(start, None, source)) == -1))
    return False
