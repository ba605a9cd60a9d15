"""Arrow's arrays as columns.

Their buffers are read directly, since Arrow's own `to_numpy` imports pandas.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow
from pyarrow import types

from baytree._core.arrays import Array
from baytree._core.threads import n_threads
from baytree.data.columns import ROW_NAMES, Column, factorize, text_column
from baytree.data.file_cells import LINE_BREAK, UNIT_SEPARATOR

TEXT = pyarrow.dictionary(pyarrow.int32(), pyarrow.string())

_PERIODS = {"Y": ("Y", 1), "A": ("Y", 1), "Q": ("M", 3), "M": ("M", 1), "W": ("D", 7)}
_PERIODS |= {"D": ("D", 1), "h": ("m", 60), "H": ("m", 60), "min": ("m", 1), "s": ("s", 1)}


def arrow_buffer(data: bytes) -> Any:
    """A copy that Arrow owns, so that its threads never need Python, which may be exiting."""
    sink = pyarrow.BufferOutputStream()
    sink.write(data)
    return sink.getvalue()


def read_delimited(text: str, delimiter: str, width: int, **converting: Any) -> list[Any]:
    """The columns, named from "0", of text with a row on each line. Raises `ArrowInvalid`."""
    from pyarrow import csv

    if not delimiter.isascii():
        text, delimiter = text.replace(delimiter, UNIT_SEPARATOR), UNIT_SEPARATOR
    data, names = arrow_buffer(text.encode() or b"\n"), list(map(str, range(width)))
    options = (
        csv.ParseOptions(delimiter=delimiter),
        csv.ConvertOptions(check_utf8=False, **converting),
    )

    def read(block: int) -> list[Any]:
        threads = n_threads() > 1 and len(data) > block
        reading = csv.ReadOptions(
            use_threads=threads, block_size=min(block, 2**31 - 1), column_names=names
        )
        return list(csv.read_csv(data, reading, *options).columns)

    try:
        return read(max(2**20, 2**12 * width))  # Each block costs time for each column.
    except pyarrow.ArrowInvalid as error:
        if "block" not in str(error):
            raise
        return read(len(data) + 1)  # A row is longer than a block.


def delimited_texts(cells: Any, delimiter: str) -> tuple[list[str], Array]:
    """The values and codes of a `TEXT` column that `read_delimited` gave."""
    values, codes = values_and_codes(cells)
    if LINE_BREAK in (every := "".join(values)) or UNIT_SEPARATOR in every:
        values = [v.replace(LINE_BREAK, "\n").replace(UNIT_SEPARATOR, delimiter) for v in values]
    return values, codes


def _dtype(kind: Any) -> str:
    """Of numbers. Older Arrows import pandas to answer this."""
    letter = "f" if types.is_floating(kind) else "u" if types.is_unsigned_integer(kind) else "i"
    return f"{letter}{kind.bit_width // 8}"


def _as_array(chunks: list[Any], dtype: type, null: object) -> Array:
    """Chunks of numbers end to end, with `null` for their nulls."""
    array: Array = np.empty(sum(map(len, chunks)), dtype)
    done = 0
    for chunk in filter(len, chunks):
        (valid, data), inside = chunk.buffers(), slice(chunk.offset, chunk.offset + len(chunk))
        part, done = array[done : done + len(chunk)], done + len(chunk)
        part[:] = np.frombuffer(data, _dtype(chunk.type), inside.stop)[inside]
        if chunk.null_count:
            is_valid = np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")
            part[is_valid[inside] == 0] = null
    return array


def numbers_of(name: Any, cells: Any) -> Column | None:
    """A chunked array as numbers. None unless it has numbers that a float holds exactly."""
    is_integer = types.is_integer(cells.type)
    if not (is_integer or types.is_floating(cells.type)):
        return None
    numbers = _as_array(cells.chunks, np.float32 if types.is_float32(cells.type) else float, np.nan)
    if is_integer and np.fmax.reduce(np.abs(numbers), initial=0) >= 2**53:
        return None
    return Column(name, "integer" if is_integer else "real", numbers)


def values_and_codes(cells: Any) -> tuple[list[Any], Array]:
    """Of a chunked array that has a dictionary."""
    chunks = cells.unify_dictionaries().chunks
    codes = _as_array([chunk.indices for chunk in chunks], np.int32, -1)
    return chunks[0].dictionary.to_pylist() if chunks else [], codes


class ParquetColumns:
    """The columns of a Parquet file, each read when it is wanted, as pandas would see it."""

    def __init__(self, data: bytes) -> None:
        from pyarrow import parquet

        self._file = parquet.ParquetFile(arrow_buffer(data))
        self.n_rows: int = self._file.metadata.num_rows
        self._fields: list[str] = self._file.schema_arrow.names
        self.names = [re.sub(r"^__index_level_\d+__$", ROW_NAMES, name) for name in self._fields]
        frame = self._file.schema_arrow.pandas_metadata or {}
        self._index = frame.get("index_columns", [])
        self._described = {str(c.get("field_name")): c for c in frame.get("columns", [])}

    def column(self, position: int) -> Column:
        field = self._fields[position]
        table = self._file.read([field], use_threads=n_threads() > 1).select(
            [self._fields[:position].count(field)]
        )
        described = self._described.get(field, {})
        column = _typed_column(self.names[position], table.column(0), described)
        return replace(column, is_index=field in self._index)


def _typed_column(name: str, cells: Any, described: dict[str, Any]) -> Column:
    if hasattr(cells.type, "storage_type"):
        cells = pyarrow.chunked_array([c.storage for c in cells.chunks], cells.type.storage_type)
    kind, in_pandas = cells.type, str(described.get("numpy_type"))
    if types.is_duration(kind) or in_pandas.startswith(("period", "timedelta")):
        ticks, codes = values_and_codes(cells.cast(pyarrow.int64()).dictionary_encode())
        texts = _tick_texts(np.array(ticks, np.int64), str(kind) + in_pandas)
        return Column(name, "date", values=texts, codes=codes)
    is_category = types.is_dictionary(kind) or described.get("pandas_type") == "categorical"
    if types.is_decimal(kind):
        cells = cells.cast(pyarrow.string()).cast(pyarrow.float64())
    if not is_category and (numbers := numbers_of(name, cells)) is not None:
        return numbers
    if types.is_nested(kind) or "binary" in str(kind):
        texts = ["" if cell is None else str(cell) for cell in cells.to_pylist()]
        column = text_column(name, *factorize(texts))
        return replace(column, kind="other") if types.is_nested(kind) else column
    column = _texts(name, cells)
    if types.is_temporal(kind):  # Arrow spells out a fraction of a second that is 0.
        return column.renamed([re.sub(r"\.0+(?!\d)", "", text) for text in column.values], "date")
    if is_category:
        is_ordered = getattr(kind, "ordered", False)
        return replace(column.keeping(column.counts() > 0), kind="category", is_ordered=is_ordered)
    return column


def _texts(name: str, cells: Any) -> Column:
    if not types.is_dictionary(cells.type):
        cells = cells.cast(pyarrow.large_string()).dictionary_encode()
    values, codes = values_and_codes(cells)
    return text_column(name, list(map(str, values)), codes)


def _tick_texts(ticks: Array, kind: str) -> list[str]:
    """Periods by their first moments, and durations in seconds."""
    if period := re.search(r"period\[([A-Za-z]+)", kind):
        unit, length = _PERIODS.get(period[1], (None, 1))
        ticks = ticks * length - 10 * (period[1] == "W")  # Week 1 starts 3 days before 1970.
        return list(map(str, ticks.astype(f"M8[{unit}]") if unit else ticks))
    tick = re.findall(r"\[(\w+)\]", kind)[0]
    return list(map(str, (ticks.astype(f"m8[{tick}]") / np.timedelta64(1, "s")).tolist()))
