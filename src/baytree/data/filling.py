"""Missing cells filled in, in the kind of table that was given."""

import dataclasses
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import numpy as np

from baytree._core.arrays import Array, Bools, Floats, Ints
from baytree.data.table import MISSING, Table


def restore(table: Table, numeric: Floats, codes: Ints) -> Any:
    """See `Table.restore`."""
    kind = table.origin.kind
    numeric = np.where(np.isnan(table.numeric), numeric, table.numeric)
    codes = np.where(_blank_codes(table), codes, table.codes).astype(np.int32)
    if kind == "numbers":
        return numeric.astype(table.origin.content, copy=False)
    is_open = np.isnan(numeric.flat[table.censored])
    limits: dict[str, Any] = {"censored": table.censored[is_open], "bounds": table.bounds[is_open]}
    filled = dataclasses.replace(table, numeric=numeric, codes=codes, **limits)
    if kind in ("table", "file"):
        return filled
    if kind == "list":
        return with_cells(table.origin.content.tolist(), filled_cells(table, filled))
    if kind == "array":
        cells = table.origin.content
        # Fixed-width text would cut a longer value short.
        cells = cells.astype(object if cells.dtype.kind in "SU" else cells.dtype)
        for position, rows, values in filled_cells(table, filled):
            cells[rows, position] = values
        return cells
    fill = {"pandas": _fill_pandas, "polars": _fill_polars, "pyarrow": _fill_pyarrow}[kind]
    return fill(table.origin.frame(), filled_cells(table, filled))


Fills = Iterator[tuple[int, Ints, Array]]


def filled_cells(table: Table, filled: Table) -> Fills:
    """For each column with gaps that `filled` closes: its position, the rows and their values."""
    position = {name: at for at, name in enumerate(table.origin.names or table.columns)}
    closed = np.isnan(table.numeric) & ~np.isnan(filled.numeric)
    for column, name in enumerate(table.numeric_names):
        if len(rows := np.flatnonzero(closed[:, column])):
            yield position[name], rows, filled.numeric[rows, column]
    closed = _blank_codes(table) & (filled.codes != MISSING)
    for column, name in enumerate(table.categorical_names):
        if len(rows := np.flatnonzero(closed[:, column])):
            categories = np.fromiter(table.categories[column], object)
            yield position[name], rows, categories[filled.codes[rows, column]]


def with_cells(rows: list[list[Any]], fills: Fills) -> list[list[Any]]:
    """Put the values into a list of rows, in place."""
    for position, at, values in fills:
        for row, value in zip(at.tolist(), values.tolist(), strict=True):
            rows[row][position] = value
    return rows


def _blank_codes(table: Table) -> Bools:
    blank: Bools = table.codes == MISSING
    blank.flat[table.unseen] = False
    return blank


def _merged(cells: list[Any], rows: Ints, values: Array, dtype: Any, *, text: bool) -> list[Any]:
    """`cells` with `values` at `rows`, in the form that the column's type can hold."""
    if values.dtype.kind == "f" and (whole := re.match(r"(u?)int(\d+)", str(dtype).lower())):
        least = 0 if whole[1] else -(2 ** (int(whole[2]) - 1))
        values = np.array(list(map(round, values.tolist())), object)
        values = values.clip(least, least + 2 ** int(whole[2]) - 1)
    elif values.dtype.kind == "f" and hasattr(dtype, "scale"):
        values = np.array([Decimal(f"{value:.{max(dtype.scale, 0)}f}") for value in values])
    merged = np.fromiter(cells, object, len(cells))
    merged[rows] = values.astype(str) if text else values
    return list(merged)


def _fill_pandas(frame: Any, fills: Fills) -> Any:
    import pandas

    frame = frame.copy()
    for position, rows, values in fills:
        column = frame.iloc[:, position]
        dtype, text = column.dtype, column.dtype.type is str
        stored = getattr(dtype, "pyarrow_dtype", dtype)
        cells = _merged(column.tolist(), rows, values, stored, text=text)
        if dtype == "category":
            added = [value for value in dict.fromkeys(values) if value not in dtype.categories]
            dtype = column.cat.add_categories(added).dtype if added else dtype
        elif values.dtype == object and len(rows) == len(column) and not text:
            dtype = None  # The type of an empty column says nothing of its categories.
        frame.isetitem(position, pandas.Series(cells, frame.index, dtype))
    return frame


def _fill_polars(frame: Any, fills: Fills) -> Any:
    import polars

    columns = []
    for position, rows, values in fills:
        column = frame.to_series(position)
        dtype = column.dtype
        text = dtype == polars.String
        cells = _merged(column.to_list(), rows, values, dtype, text=text)
        series = polars.Series(column.name, cells, strict=False)
        typed = series if dtype == polars.Null else series.cast(dtype, strict=False)
        columns.append(typed if typed.null_count() == series.null_count() else series)
    return frame.with_columns(columns)


def _fill_pyarrow(frame: Any, fills: Fills) -> Any:
    import pyarrow

    for position, rows, values in fills:
        column = frame.column(position)
        text = "string" in str(column.type)
        cells = _merged(column.to_pylist(), rows, values, column.type, text=text)
        dtype = None if pyarrow.types.is_null(column.type) else column.type
        frame = frame.set_column(position, frame.field(position).name, pyarrow.array(cells, dtype))
    return frame
