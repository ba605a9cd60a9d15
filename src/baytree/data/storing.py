"""What a saved file holds of a table, and the checks on loading it."""

import io
from typing import Any

import numpy as np

from baytree.data.origin import Origin
from baytree.data.table import Table


def saved_origin(table: Table) -> Origin:
    return table.origin


def check_table(table: Table) -> None:
    pass


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    return state


def packed(kind: str, content: Any) -> Any:
    if isinstance(content, bytes | dict):
        return content
    if kind == "pandas":
        return _pack_frame(content)
    if kind == "polars":
        return content.write_ipc_stream(None).getvalue()
    return _arrow_stream(content) if kind == "pyarrow" else content


def unpacked(kind: str, content: Any) -> Any:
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
        return {
            "categories": _pack_column(column.dtype.categories),
            "ordered": bool(column.dtype.ordered),
            "codes": column.array.codes,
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
