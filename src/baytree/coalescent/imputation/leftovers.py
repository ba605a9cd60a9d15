"""Gaps that a tree cannot fill, and that the next step of a pipeline cannot take."""

from collections import Counter
from typing import Any

import narwhals as nw
import numpy as np

from baytree.data.table import Table


def commonest_values(table: Table, data: Any) -> dict[int, Any]:
    """By position, a value for each column of `data` that is empty or is not modelled."""
    is_empty = np.append(np.isnan(table.numeric).all(axis=0), (table.codes < 0).all(axis=0))
    names = table.numeric_names + table.categorical_names
    known = {name for name, empty in zip(names, is_empty, strict=True) if not empty}
    values = {}
    for position, name in enumerate(table.origin.names or table.columns):
        if name not in known:
            cells, gaps = _column(data, position)
            counts = Counter(cell for cell, gap in zip(cells, gaps, strict=True) if not gap)
            values[position] = max(counts, key=counts.__getitem__, default=0.0)
    return values


def fill_columns(data: Any, values: dict[int, Any]) -> Any:
    """An array or a frame, with each of these values in the gaps of its column."""
    for position, value in values.items():
        cells, gaps = _column(data, position)
        if not any(gaps):
            continue
        if isinstance(data, np.ndarray):
            data = data.copy()
            data[gaps, position] = value
            continue
        frame = nw.from_native(data, eager_only=True)
        # Observed text may stand in a column that was empty at first.
        value = str(value) if any(isinstance(cell, str) for cell in cells) else value
        cells = [value if gap else cell for cell, gap in zip(cells, gaps, strict=True)]
        column = nw.new_series(frame.columns[position], cells, backend=frame.implementation)
        data = frame.with_columns(column).to_native()
    return data


def _column(data: Any, position: int) -> tuple[list[Any], list[bool]]:
    """Its cells, and which are gaps."""
    if isinstance(data, np.ndarray):
        cells, nulls = data[:, position].tolist(), [False] * len(data)
    else:
        column = nw.from_native(data, eager_only=True)[:, position]
        cells, nulls = column.to_list(), column.is_null().to_list()
    pairs = zip(cells, nulls, strict=True)
    return cells, [null or cell is None or bool(cell != cell) for cell, null in pairs]
