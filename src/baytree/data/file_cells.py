"""A file's cells in their own spelling, kept so that it can be written again with its gaps filled.

The content of an `Origin` of kind "file" is a dict of "header" (empty if there is none),
"delimiter", "decimal" and either "text" or "columns". The text has a row on each line that is not
empty, with `LINE_BREAK` for a line break inside a quoted cell. A saved file always holds text.
"layout", if present, is "transposed", or the three column names of a table in long form.
"""

import csv
import io
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from baytree._core.errors import InputError
from baytree.data.columns import Column

LINE_BREAK = "\0"
"""No text that is read holds this character."""

UNIT_SEPARATOR = "\x1f"
"""Stands for the delimiter of a file that has none, or one that Arrow does not take."""

Row = list[str]


def cells_of(line: str, delimiter: str) -> Row:
    """The cells of one line, to judge a file's layout by. Arrow reads the data."""
    if '"' in line:
        with suppress(csv.Error):  # A cell that is too long for this module.
            cells = next(csv.reader([line], delimiter=delimiter))
            return [cell.replace(LINE_BREAK, "\n") for cell in cells]
    return line.split(delimiter)


def as_lines(rows: Iterable[Iterable[object]], delimiter: str) -> str:
    """The inverse of `cells_of`, for each row."""
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\r\0\n").writerows(rows)
    return "\n".join(
        re.sub("\r\n?|\n", LINE_BREAK, line) for line in text.getvalue().split("\r\0\n")
    )


def of_columns(columns: Sequence[Column], **details: Any) -> dict[str, Any]:
    """The content for a file that has no text."""
    header = [str(column.name) for column in columns]
    return {"header": header, "columns": columns, "delimiter": ",", "decimal": "."} | details


def rows(content: dict[str, Any], width: int) -> Iterator[Row]:
    """The rows of data."""
    if "columns" in content:
        columns = (_spelled(column, content["decimal"]) for column in content["columns"])
        return map(list, zip(*columns, strict=True))
    from baytree.data import arrow

    delimiter, types = content["delimiter"], dict.fromkeys(map(str, range(width)), arrow.TEXT)
    try:
        found = arrow.read_delimited(content["text"], delimiter, width, column_types=types)
    except ValueError as error:
        raise InputError(f"the table's saved cells are damaged: {error}") from None
    texts = (arrow.delimited_texts(cells, delimiter) for cells in found)
    return map(list, zip(*(np.array(v, object)[at].tolist() for v, at in texts), strict=True))


def count_rows(content: dict[str, Any]) -> int:
    return sum(map(bool, content["text"].split("\n")))


def _spelled(column: Column, decimal: str) -> list[str]:
    if not column.is_numbers or column.values:
        return column.spelled().cells(null="")
    texts = np.where(np.isnan(column.numbers), "", column.numbers.astype(str)).tolist()
    return [text.removesuffix(".0").replace(".", decimal) for text in texts]


def as_text(content: dict[str, Any], width: int, kept: list[int]) -> dict[str, Any]:
    """The content as text, with only the `kept` columns."""
    if "text" in content and len(kept) == width:
        return content
    header = content["header"] and [[*content["header"], *[""] * width][at] for at in kept]
    text = as_lines(
        ([row[at] for at in kept] for row in rows(content, width)), content["delimiter"]
    )
    details = {key: value for key, value in content.items() if key != "columns"}
    return details | {"header": header, "text": text}


def from_version_1(content: dict[str, Any], names: Sequence[Hashable]) -> dict[str, Any]:
    """Format 1 held a Parquet file, or pieces of text with their blank rows and remarks."""
    width = len(names)
    if "parquet" in content:
        from baytree.data.arrow import ParquetColumns

        columns = list(map(ParquetColumns(content["parquet"]).column, range(width)))
        return as_text(of_columns(columns), width, list(range(width)))
    header, delimiter = content["header"], content["delimiter"]
    text = io.StringIO("".join(content["text"]))
    data = [
        row[:width] + [""] * (width - len(row))
        for row in csv.reader(text, delimiter=delimiter, skipinitialspace=True)
        if (not row or row != header)
        and (width == 1 or "".join(row).strip())
        and not (row and row[0].startswith("#") and len(row) != width)
    ]
    return content | {"text": as_lines(data, delimiter)}
