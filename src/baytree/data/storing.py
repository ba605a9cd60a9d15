"""What a saved file holds of a table, and the checks on loading it.

Results get passed on, so a saved table keeps only what the model saw and the rows' labels.
"""

import io
from dataclasses import replace
from typing import Any

import numpy as np

from baytree._core.stored import require, require_array
from baytree.data import file_cells
from baytree.data.origin import Origin
from baytree.data.table import MISSING, Table

_ROLES = {"numeric", "categorical", "label", "ignored"}


def saved_origin(table: Table) -> Origin:
    """The table's source without its ignored columns, or any category that no row has."""
    origin = table.origin
    names = origin.names or tuple(table.columns)
    kept = [at for at, name in enumerate(names) if table.columns.get(name, "ignored") != "ignored"]
    if origin.kind in ("array", "list") and len(kept) < len(names):
        blanked = np.full(origin.content.shape, None)  # Columns are known by their positions.
        blanked[:, kept] = origin.content[:, kept]
        return replace(origin, content=blanked)
    if origin.kind == "file":
        content = file_cells.as_text(origin.content, len(names), kept)
    elif origin.kind in _FRAME_COLUMNS:
        content = _FRAME_COLUMNS[origin.kind](origin.frame(), kept)
    else:
        return origin
    return Origin(origin.kind, content, tuple(names[at] for at in kept))


def _pandas_columns(frame: Any, kept: list[int]) -> Any:
    return frame.iloc[:, kept]


def _polars_columns(frame: Any, kept: list[int]) -> Any:
    import polars

    def anew(column: Any) -> Any:
        """Text that was filtered out may still lie in a column's buffers."""
        if (dtype := column.dtype).is_numeric() or dtype.is_temporal():
            return column
        cells = column.to_list()
        if dtype == polars.Enum:
            dtype = polars.Enum(list(filter(set(cells).__contains__, dtype.categories)))
        return polars.Series(column.name, cells, dtype)

    return polars.DataFrame([anew(frame.to_series(at)) for at in kept])


def _pyarrow_columns(frame: Any, kept: list[int]) -> Any:
    import pyarrow.compute

    def anew(column: Any) -> Any:
        if not pyarrow.types.is_dictionary(column.type):
            is_view = str(column.type).endswith("_view")
            return pyarrow.array(column.to_pylist(), column.type) if is_view else column
        used = column.indices.unique().drop_null().sort()
        indices = pyarrow.compute.index_in(column.indices, used).cast(column.type.index_type)
        levels = pyarrow.array(column.dictionary.take(used).to_pylist(), column.type.value_type)
        return pyarrow.DictionaryArray.from_arrays(indices, levels, ordered=column.type.ordered)

    columns = [anew(frame.column(at).combine_chunks()) for at in kept]
    return pyarrow.table(columns, [frame.column_names[at] for at in kept])


_FRAME_COLUMNS = {"pandas": _pandas_columns, "polars": _polars_columns, "pyarrow": _pyarrow_columns}


def check_table(table: Table) -> None:
    """Refuse a loaded table whose parts disagree."""
    require(set(table.columns.values()) <= _ROLES, "each column has a role")
    rows, numeric, categorical = len(table.labels), table.numeric_names, table.categorical_names
    require_array(table.numeric, "numeric", "f", rows, len(numeric))
    require(not np.isinf(table.numeric).any(), "numbers are finite")
    require_array(table.codes, "codes", "i", rows, len(categorical), low=MISSING)
    sizes = list(map(len, table.categories))
    require(len(sizes) == len(categorical), "each categorical column has its categories")
    require((table.codes < np.array(sizes, int)).all(), "each code stands for a category")
    require_array(table.unseen, "unseen", "i", None, low=0, high=table.codes.size - 1)
    require_array(table.censored, "censored", "i", None, low=0, high=table.numeric.size - 1)
    require_array(table.bounds, "bounds", "f", len(table.censored), 2)
    require((table.bounds[:, 0] < table.bounds[:, 1]).all(), "bounds rise")
    require({*table.ordered} <= {*categorical}, "ordered columns are categorical")
    require({*table.integers} <= {*numeric}, "integer columns are numeric")
    _check_origin(table.origin, table)


def _check_origin(origin: Origin, table: Table) -> None:
    names, content = origin.names or tuple(table.columns), origin.content
    require({*table.numeric_names, *table.categorical_names} <= {*names}, "the source is whole")
    if origin.kind in ("array", "list"):
        require_array(content, "the source", "biufOSUMm", len(table), len(names))
    elif origin.kind == "file":
        require(file_cells.count_rows(content) == len(table), "the source has the table's rows")
    elif origin.kind == "numbers":
        require(np.dtype(content).kind in "fiu", "the source is of numbers")
    elif origin.kind == "pandas":
        require(len(content["columns"]) == len(names), "the source has the table's columns")
        for column in content["columns"] + content["index"]["levels"]:
            _check_packed(column, len(table))
        for level in content["header"]["levels"]:
            _check_packed(level, len(names))
    elif origin.kind != "table":
        require(origin.kind in _FRAME_COLUMNS, "the source is of a known kind")
        frame = unpacked("pyarrow", content)
        frame.validate(full=True)
        require(frame.shape == (len(table), len(names)), "the source has the table's shape")


def _check_packed(column: dict[str, Any], rows: int) -> None:
    if "categories" in column:
        most = len(column["categories"]["values"]) - 1
        require_array(column["codes"], "a frame's codes", "i", rows, low=-1, high=most)
    else:
        require_array(column["values"], "a frame's column", "biufcOSUMm", rows)


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """Today's state of a table, from that in format 1."""
    if (origin := state["origin"]).kind != "file":
        return state
    content = file_cells.from_version_1(origin.content, origin.names)
    return state | {"origin": replace(origin, content=content)}


def packed(kind: str, content: Any) -> Any:
    """A frame as values that can be saved."""
    if kind not in _FRAME_COLUMNS or isinstance(content, bytes | dict):
        return content
    if kind == "pandas":
        return _pack_frame(content)
    if kind == "polars":
        return content.write_ipc_stream(None).getvalue()
    return _arrow_stream(content)


def unpacked(kind: str, content: Any) -> Any:
    """The inverse of `packed`."""
    if not isinstance(content, bytes | dict):
        return content
    if kind == "pandas":
        return _unpack_frame(content)
    if kind == "polars":
        import polars

        return polars.read_ipc_stream(io.BytesIO(content))  # type: ignore[arg-type]
    import pyarrow

    return pyarrow.ipc.open_stream(content).read_all()


def _arrow_stream(table: Any) -> bytes:
    import pyarrow

    sink = io.BytesIO()
    with pyarrow.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def _pack_frame(frame: Any) -> dict[str, Any]:
    return {
        "index": _pack_index(frame.index),
        "header": _pack_index(frame.columns),
        "columns": [_pack_column(column) for _, column in frame.items()],
    }


def _unpack_frame(packed: Any) -> Any:
    import pandas

    frame = pandas.DataFrame(dict(enumerate(map(_unpack_column, packed["columns"]))))
    frame.index, frame.columns = _unpack_index(packed["index"]), _unpack_index(packed["header"])
    return frame


def _pack_index(index: Any) -> dict[str, Any]:
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    return {"names": list(index.names), "levels": list(map(_pack_column, levels))}


def _unpack_index(packed: dict[str, Any]) -> Any:
    import pandas

    levels = list(map(_unpack_column, packed["levels"]))
    if len(levels) > 1:
        return pandas.MultiIndex.from_arrays(levels, names=packed["names"])
    return pandas.Index(levels[0], dtype=levels[0].dtype).set_names(packed["names"])


def _pack_column(column: Any) -> dict[str, Any]:
    if column.dtype == "category":
        used = column.array.remove_unused_categories()
        return {
            "categories": _pack_column(used.categories),
            "ordered": bool(used.ordered),
            "codes": used.codes,
        }
    is_numpy = isinstance(column.dtype, np.dtype)
    values = column.to_numpy() if is_numpy else column.to_numpy(dtype=object, na_value=None)
    return {"dtype": str(column.dtype), "values": values}


def _unpack_column(packed: dict[str, Any]) -> Any:
    import pandas

    if "categories" not in packed:
        return pandas.Series(packed["values"], dtype=packed["dtype"])
    categories = _unpack_column(packed["categories"])
    dtype = pandas.CategoricalDtype(pandas.Index(categories, categories.dtype), packed["ordered"])
    return pandas.Series(pandas.Categorical.from_codes(packed["codes"], dtype=dtype))
