"""The table that a user gave, kept so that it can be given back with its gaps filled."""

import io
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from baytree._core.result import Saveable


@dataclass(frozen=True, eq=False, repr=False)
class Origin(Saveable):
    """A private copy of the source of a `Table`.

    Attributes
    ----------
    kind, content
        "numbers" and a dtype's name, for an array that the table holds in full; "array" or "list"
        and an array; "pandas", "polars" or "pyarrow" and a frame; "file" and a dict with the
        cells' text; or "table" and None.
    names
        The source's columns in its own order, where the table may hold them in another.
    """

    kind: str = "table"
    content: Any = None
    names: tuple[Hashable, ...] = ()

    def frame(self) -> Any:
        """The frame. A saved one is unpacked only here, so loading needs no frame library."""
        if not isinstance(self.content, bytes | dict):
            return self.content
        if self.kind == "pandas":
            return _unpack_frame(self.content)
        if self.kind == "polars":
            import polars

            return polars.read_ipc_stream(io.BytesIO(self.content))  # type: ignore[arg-type]
        import pyarrow

        return pyarrow.ipc.open_stream(self.content).read_all()

    def _state(self) -> dict[str, Any]:
        content = self.content
        if not isinstance(content, bytes | dict):
            if self.kind == "pandas":
                content = _pack_frame(content)
            elif self.kind == "polars":
                content = content.write_ipc_stream(None).getvalue()
            elif self.kind == "pyarrow":
                content = _arrow_stream(content)
        return {"kind": self.kind, "content": content, "names": self.names}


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
