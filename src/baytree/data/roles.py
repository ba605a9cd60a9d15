"""Columns read in their roles (numeric, categorical, label or ignored), and made a table."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from baytree._core.arrays import Array
from baytree._core.threads import parallel_map
from baytree.data.columns import Column, ColumnNames, Source, select, select_one
from baytree.data.numerals import (
    as_numbers,
    finite,
    without_missing,
)
from baytree.data.origin import Origin
from baytree.data.table import MISSING, Table


class Reading(NamedTuple):
    """A column's role, its cells in that role, and the reason if it is left out by a guess."""

    role: str
    column: Column
    reason: str = ""


def declared_roles(
    names: Sequence[Hashable],
    source: Source,
    *,
    label: Hashable,
    ignore: ColumnNames,
    categorical: ColumnNames,
    numeric: ColumnNames,
) -> dict[int, str]:
    """The roles that options give, by position. A label or `ignore` wins over a kind."""
    dashes = "--" if source.name else ""
    roles: dict[int, str] = {}
    for role, wanted in [("categorical", categorical), ("numeric", numeric)]:
        for position in [] if wanted is True else select(wanted, names, source, dashes + role):
            if roles.setdefault(position, role) != role:
                raise source.error(f"column {names[position]!r} is both categorical and numeric")
    roles |= dict.fromkeys(select(ignore, names, source, f"{dashes}ignore"), "ignored")
    if label is not None and label is not False:
        roles[select_one(label, names, source, f"{dashes}label")] = "label"
    if numeric is True:
        roles = dict.fromkeys(range(len(names)), "numeric") | roles
    return roles


def read_as(column: Column, role: str, source: Source) -> Reading:
    """Read a column in a given role."""
    if role == "numeric":
        numbers = as_numbers(column, source)
        return Reading(role, Column(column.name, "real", numbers, is_scanned=column.is_scanned))
    if role == "categorical":
        finite(column.name, column.numbers, source)
        column = without_missing(column, source).sorted()
    return Reading(role, column)


def _stacked(columns: list[Column], rows: int, dtype: type) -> tuple[Array, int]:
    """Columns side by side, and the number of missing cells. Blocks keep the work in the cache."""
    arrays = [column.numbers if column.is_numbers else column.codes for column in columns]
    whole = _common_base(columns)
    stacked: Array = np.empty((rows, len(columns)), dtype) if whole is None else whole
    step = max(2**18 // max(len(columns), 1), 512)

    def fill(start: int) -> int:
        block = stacked[start : start + step]
        if whole is None:
            block[...] = np.array([array[start : start + step] for array in arrays]).T
        return int(np.count_nonzero(np.isnan(block) if dtype is np.float64 else block == MISSING))

    return stacked, sum(parallel_map(fill, range(0, rows if columns else 0, step)))


def _common_base(columns: list[Column]) -> Array | None:
    """The matrix that the reader of long CSV filled, if these are its columns, in its order."""
    if not columns or not all(column.is_scanned for column in columns):
        return None
    base: Any = columns[0].numbers.base
    addresses = [column.numbers.ctypes.data for column in columns]
    return base if addresses == [column.ctypes.data for column in base.T] else None


def assemble(
    readings: list[Reading],
    source: Source,
    origin: Origin,
    index: Sequence[Hashable] | None,
    notes: Sequence[str],
) -> Table:
    """The table of columns that have been read in their roles."""
    rows = len(readings[0].column)
    having = defaultdict(list)
    for reading in readings:
        having[reading.role].append(reading.column)
    if having["label"]:
        index = _labels(having["label"][0], source)
    numeric, no_number = _stacked(having["numeric"], rows, np.float64)
    codes, no_code = _stacked(having["categorical"], rows, np.int32)
    if missing := no_number + no_code:
        notes = [*notes, f"{missing:,} of {numeric.size + codes.size:,} cells are missing"]
    first_row = 1 if source.name else 0
    return Table(
        numeric,
        codes,
        tuple(tuple(column.values) for column in having["categorical"]),
        {reading.column.name: reading.role for reading in readings},
        tuple(range(first_row, first_row + rows) if index is None else index),
        tuple(notes),
        origin,
    )


def _labels(column: Column, source: Source) -> list[Hashable]:
    if source.name is None:
        return column.cells()
    cells = column.cells(null="")
    return cells if column.kind == "text" else list(map(str, cells))
