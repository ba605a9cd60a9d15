"""Arrays, nested lists and data frames as tables."""

import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from typing import Any

import numpy as np

from baytree._core.arrays import Array
from baytree._core.errors import InputError
from baytree.data.building import Cells, build_table, match_table, matched_names, refuse_distances
from baytree.data.column_names import ColumnNames, declared_roles
from baytree.data.columns import Column, Source, object_column
from baytree.data.numerals import finite
from baytree.data.origin import Origin
from baytree.data.table import Table

_MEMORY = Source()


def as_table(
    data: Any,
    *,
    categorical: ColumnNames = None,
    label: Hashable = None,
    ignore: ColumnNames = None,
    numeric: ColumnNames = None,
    min_rows: int = 2,
) -> Table:
    """Give each column of an array or a data frame its role.

    Numbers are numeric; text, booleans and categories are categorical; NaN and None are missing.
    Ids, dates and free text are left out, with a note.

    Parameters
    ----------
    data
        A 2-D array, a list of rows, or a pandas, polars or other frame. A `Table` is returned
        as it is.
    categorical, numeric
        Columns to read as that kind, by name or position, or True for all.
    label
        The column that names the rows. By default it is the first text column whose values all
        differ; False takes none.
    ignore
        Columns to leave out.
    min_rows
        Fewer rows than this are an error.

    Examples
    --------
    >>> table = as_table([["ann", 1.5, "red"], ["bob", None, "blue"], ["eve", 0.5, "red"]])
    >>> table.columns
    {0: 'label', 1: 'numeric', 2: 'categorical'}
    >>> table.labels
    ('ann', 'bob', 'eve')
    """
    options: dict[str, Any] = {
        "categorical": categorical,
        "label": label,
        "ignore": ignore,
        "numeric": numeric,
    }
    is_plain = all(option is None or option is False for option in options.values())
    if isinstance(data, Table):
        if not is_plain:
            raise InputError("a Table's columns have their roles: give the options when reading it")
        _MEMORY.check_rows(len(data), min_rows)
        return data
    if is_plain and _is_numbers(data):
        _MEMORY.check_rows(len(data), min_rows)
        refuse_distances(table := _number_table(data), _MEMORY)
        return table
    cells = _split(data)
    _MEMORY.check_rows(len(cells.columns[0]), min_rows)
    roles = declared_roles([column.name for column in cells.columns], _MEMORY, **options)
    if categorical is True and cells.origin.kind in ("array", "list"):
        roles = dict.fromkeys(range(len(cells.columns)), "categorical") | roles
    return build_table(
        cells, roles, all_categorical=categorical is True, find_label=label is not False
    )


def encode_rows(fitted: Table, rows: Any) -> Table:
    """See `Table.encode`."""
    if isinstance(rows, Table):
        cells = Cells(table_columns(rows), _MEMORY, Origin(), rows.labels)
    else:
        if isinstance(rows, list | tuple | np.ndarray) and len(rows) and _is_cell(rows[0]):
            rows = rows[None] if isinstance(rows, np.ndarray) else [rows]
        elif hasattr(rows, "to_frame") and hasattr(rows, "iloc") and len(fitted.columns) > 1:
            rows = rows.to_frame().T.infer_objects()  # One row of a pandas frame.
        if _is_numbers(rows) and rows.shape[1] == fitted.numeric.shape[1] == len(fitted.columns):
            _MEMORY.check_rows(len(rows), 1)
            return dataclasses.replace(_number_table(rows), columns=fitted.columns)
        cells = _split(rows)
    columns = cells.columns
    _MEMORY.check_rows(len(columns[0]), 1)
    names = [column.name for column in columns]
    is_unnamed = names == list(range(len(names)))
    names = matched_names(fitted, len(names) if is_unnamed else names, _MEMORY)
    columns = [dataclasses.replace(c, name=name) for c, name in zip(columns, names, strict=True)]
    if isinstance(rows, Table) and _is_encoded(rows, fitted):
        return rows
    return match_table(fitted, cells._replace(columns=columns))


def _is_cell(item: Any) -> bool:
    return np.ndim(item) == 0 and not isinstance(item, Mapping)


def _is_encoded(rows: Table, fitted: Table) -> bool:
    parts = ("numeric_names", "categorical_names", "categories")
    return all(getattr(rows, part) == getattr(fitted, part) for part in parts)


def _is_numbers(data: Any) -> bool:
    is_array = isinstance(data, np.ndarray) and not hasattr(data, "mask")
    return is_array and data.ndim == 2 and data.shape[1] > 0 and data.dtype.kind in "fiu"


def _number_table(data: Array) -> Table:
    rows, width = data.shape
    _MEMORY.check_size(rows, width)
    numeric = np.array(data, np.float64, order="C")
    if (infinite := np.isinf(numeric)).any():
        column = int(infinite.argmax()) % width
        finite(column, numeric[:, column], _MEMORY)
    return Table(
        numeric,
        np.empty((rows, 0), np.int32),
        (),
        dict.fromkeys(range(width), "numeric"),
        tuple(range(rows)),
        origin=Origin("numbers", data.dtype.name),
        integers=() if data.dtype.kind == "f" else tuple(range(width)),
    )


def _split(data: Any) -> Cells:
    if isinstance(data, list | tuple):
        return _split_array(_rows_as_array(data), "list")
    if hasattr(data, "toarray"):  # SciPy's sparse matrices.
        _MEMORY.check_size(data.shape[0], data.shape[-1])
        data = data.toarray()
    if not isinstance(data, np.ndarray):
        return _split_frame(data)
    if hasattr(data, "mask"):
        data = np.where(data.mask, np.nan if data.dtype.kind in "fiu" else None, data.data)  # type: ignore[arg-type]
    return _split_array(np.array(data), "array")


def _rows_as_array(rows: Sequence[Any]) -> Array:
    _MEMORY.check_rows(len(rows), 1)
    if isinstance(rows[0], Mapping):
        raise InputError("rows must be lists, not dicts; make a data frame of these first")
    cells = np.array(rows, dtype=object)
    if cells.ndim == 1 and isinstance(rows[0], list | tuple | np.ndarray):
        widths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
        odd = int(np.argmax(np.not_equal(widths, widths[0])))
        raise InputError(f"row {odd} has {widths[odd]} cells, but row 0 has {widths[0]}")
    return cells


def _split_array(cells: Array, kind: str) -> Cells:
    if cells.ndim != 2 or cells.shape[1] == 0:
        hint = "; for a single column, use reshape(-1, 1)" if cells.ndim == 1 else ""
        raise InputError(f"data must have rows and columns, but its shape is {cells.shape}{hint}")
    if cells.dtype.kind in "cV":
        raise InputError(f"data must hold real numbers or categories, not {cells.dtype}")
    _MEMORY.check_size(*cells.shape)
    by_column = cells.T if cells.dtype == object else cells.T.copy()
    columns = [_array_column(name, column) for name, column in enumerate(by_column)]
    return Cells(columns, _MEMORY, Origin(kind, cells))


def _array_column(name: Hashable, cells: Array) -> Column:
    """A column from a 1-D array of any type."""
    if cells.dtype.kind == "f":
        return Column(name, "real", cells.astype(np.float64, copy=False))
    if cells.dtype.kind in "iu" and np.abs(numbers := cells.astype(float)).max(initial=0) < 2**53:
        return Column(name, "integer", numbers)
    if cells.dtype.kind == "b":
        values, codes = np.unique(cells, return_inverse=True)
        return Column(name, "category", values=values.tolist(), codes=codes)
    if cells.dtype.kind in "Mm":
        cells = cells.astype(f"{cells.dtype.kind}8[us]")  # A finer unit would be listed as ints.
    if cells.dtype == object and any(type(cell) is float and cell == cell for cell in cells[:20]):
        with suppress(TypeError, ValueError):
            return Column(name, "real", cells.astype(np.float64))
    return object_column(name, (cells.astype(str) if cells.dtype.kind == "S" else cells).tolist())


def _split_frame(data: Any) -> Cells:
    import narwhals

    try:
        frame = narwhals.from_native(data)
    except TypeError:
        if hasattr(data, "__array__"):
            return _split_array(np.array(data), "array")
        hint = "; baytree.io.read_table reads a file" if isinstance(data, str | PathLike) else ""
        raise InputError(
            f"data must be an array, a list of rows or a data frame, not {type(data).__name__}"
            + hint
        ) from None
    except narwhals.exceptions.DuplicateError:
        twice = data.columns[data.columns.duplicated()][0] if hasattr(data, "index") else "a name"
        raise InputError(f"more than one column is called {twice!r}") from None
    frame = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
    if not frame.columns:
        raise InputError("the frame has no columns")
    _MEMORY.check_size(*frame.shape)
    columns = [_frame_column(series) for series in frame.iter_columns()]
    if not frame.implementation.is_pandas_like():
        return Cells(
            columns, _MEMORY, Origin(frame.implementation.value, frame.clone().to_native())
        )
    native = frame.to_pandas().copy()
    is_row_numbers = np.array_equal(native.index, np.arange(len(native)))
    index = None if is_row_numbers else native.index.tolist()
    return Cells(columns, _MEMORY, Origin("pandas", native), index)


def _frame_column(series: Any) -> Column:
    dtype = series.dtype
    if dtype.is_float():
        return Column(series.name, "real", np.asarray(series.to_numpy(), np.float64))
    if dtype.is_integer() or dtype.is_boolean():
        if not series.null_count():
            return _array_column(series.name, series.to_numpy())
    elif type(dtype).__name__ in ("Categorical", "Enum"):
        column = object_column(series.name, series.to_list(), is_category=True)
        levels = _levels(series)
        return column if levels is None else column.in_order_of(levels)
    elif series.implementation.is_pandas() and series.to_native().dtype.type is str:
        codes, distinct = series.to_native().factorize(use_na_sentinel=False)
        column = object_column(series.name, distinct.tolist())
        given = distinct.to_numpy()[codes].tolist()
        return dataclasses.replace(column, codes=column.codes[codes], given=given)
    return object_column(series.name, series.to_list())


def _levels(series: Any) -> Sequence[Hashable] | None:
    """The categories from lowest to highest, if they have an order."""
    if series.implementation.is_pyarrow() and series.to_native().type.ordered:
        return series.to_native().combine_chunks().dictionary.to_pylist()  # type: ignore[no-any-return]
    return getattr(series.dtype, "categories", None)


def table_columns(table: Table) -> list[Column]:
    """The numeric and categorical columns of a table, in order."""
    rows, owners = np.divmod(table.censored, max(table.numeric.shape[1], 1))
    bounds = {
        at: np.column_stack([rows, table.bounds])[owners == at] for at in set(owners.tolist())
    }
    columns = [
        Column(name, "real", table.numeric[:, at], bounds=bounds.get(at))
        for at, name in enumerate(table.numeric_names)
    ] + [
        Column(name, "category", values=list(values), codes=codes)
        for name, values, codes in zip(
            table.categorical_names, table.categories, table.codes.T, strict=True
        )
    ]
    position = {name: at for at, name in enumerate(table.columns)}
    return sorted(columns, key=lambda column: position[column.name])
