"""CSV files that a spreadsheet opens without running anything."""

import csv
import io
import os
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from baytree._core.arrays import Array
from baytree._core.errors import InputError
from baytree._core.text import printable
from baytree.io.output import Path, whole_file

if TYPE_CHECKING:
    from baytree.data.table import Table

# A sign or a signed number is harmless. The rest of these start a formula.
_FORMULA = r"[\t\r]|\s*(?:[=@]|(?![-+]+(?:\0|\Z)|[-+][\d.,]+(?:[eE][-+]?\d+)?%?\s*(?:\0|\Z))[-+])"


def write_csv(
    path: Path,
    header: Sequence[object] | None,
    rows: Iterable[Iterable[object]],
    *,
    delimiter: str | None = None,
    inputs: Iterable[Path] = (),
) -> None:
    """Write rows through `whole_file`. Text that would run as a formula gains a leading ``'``.

    The delimiter is a tab if the name ends in ".tsv", and otherwise a comma. None is an empty cell.

    Examples
    --------
    >>> from pathlib import Path
    >>> path = Path("sums.csv")
    >>> write_csv(path, ["name", "value"], [["=1+1", -2.5]])
    >>> print(path.read_text("utf-8"))
    name,value
    '=1+1,-2.5
    """
    delimiter = delimiter or ("\t" if _suffix(path) == ".tsv" else ",")
    if _suffix(path) in (".xlsx", ".xls", ".parquet"):
        raise InputError(f"cannot write {path}: tables are written as .csv or .tsv")
    every = chain([header] if header else [], rows)
    is_terminal = path == "-" and sys.stdout.isatty()
    with whole_file(path, inputs=inputs) as file:
        while batch := [_texts(row) for row in islice(every, 1000)]:
            if re.search(rf"\0(?:{_FORMULA})", "\0" + "\0".join(chain.from_iterable(batch))):
                batch = [list(map(_inert, row)) for row in batch]
            if is_terminal:
                batch = [list(map(printable, row)) for row in batch]
            text = io.StringIO()
            # Told of both line-end characters, the writer quotes a cell that holds either.
            csv.writer(text, delimiter=delimiter, lineterminator="\r\0\n").writerows(batch)
            file.write(text.getvalue().replace("\r\0\n", "\n").encode(errors="backslashreplace"))


def _suffix(path: Path) -> str:
    return os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1]


def _texts(row: Iterable[object]) -> list[str]:
    cells = list(row)
    if type(None) in set(map(type, cells)):
        return ["" if cell is None else str(cell) for cell in cells]
    return list(map(str, cells))


def _inert(cell: str) -> str:
    return "'" + cell if re.match(_FORMULA, cell.replace("\0", "?")) else cell


def _label_name(table: "Table") -> object:
    return next((name for name, role in table.columns.items() if role == "label"), "row")


def write_clusters(
    path: Path, table: "Table", clusters: Iterable[int], *, inputs: Iterable[Path] = ()
) -> None:
    """Write each row's label and cluster as CSV.

    Examples
    --------
    >>> from baytree.io import as_table
    >>> from pathlib import Path
    >>> path = Path("clusters.csv")
    >>> write_clusters(path, as_table([[0.5], [7.0]]), [0, 1])
    >>> path.read_text("utf-8").split()
    ['row,cluster', '0,0', '1,1']
    """
    if len(clusters := list(clusters)) != len(table):
        raise InputError(f"there are {len(clusters):,} clusters for {len(table):,} rows")
    rows = zip(table.labels, clusters, strict=True)
    write_csv(path, [_label_name(table), "cluster"], rows, inputs=inputs)


def write_imputed(
    path: Path, table: "Table", filled: "Table", *, inputs: Iterable[Path] = ()
) -> None:
    r"""Write the file that `table` was read from, with its missing cells taken from `filled`.

    The header, label and ignored columns and observed cells keep their spelling, and so do the
    delimiter and decimal mark. Titles, units, totals and blank rows are left out.

    Examples
    --------
    >>> from baytree.io import read_table
    >>> from pathlib import Path
    >>> folder = Path()
    >>> _ = (folder / "in.csv").write_text("bird;mass\nwren;9,50\nrobin;NA\n", "utf-8")
    >>> table = read_table(folder / "in.csv")
    >>> write_imputed(folder / "out.csv", table, table.restore([[0], [17.25]], table.codes))
    >>> (folder / "out.csv").read_text("utf-8").split()
    ['bird;mass', 'wren;9,50', 'robin;17,25']
    """
    from baytree.data import file_cells
    from baytree.data.filling import filled_cells, with_cells

    def spelled(values: Array) -> Array:
        if values.dtype.kind != "f":
            return values
        return np.array([f"{number:.10g}".replace(".", decimal) for number in values.tolist()])

    content = _source_cells(table)
    header, delimiter, decimal = content["header"], content["delimiter"], content["decimal"]
    given = list(file_cells.rows(content, len(table.origin.names or table.columns)))
    fills = ((column, at, spelled(values)) for column, at, values in filled_cells(table, filled))
    rows = with_cells(given, fills)
    if (layout := content.get("layout")) == "transposed":
        header, *rows = map(list, zip(header, *rows, strict=True))
    elif layout:
        cells = ((row[0], *pair) for row in rows for pair in zip(header[1:], row[1:], strict=True))
        header, rows = layout, [list(cell) for cell in cells if cell[2]]
    is_kept = delimiter in ";|" or (delimiter == "\t" and _suffix(path) != ".csv")
    kept = delimiter if is_kept and _suffix(path) != ".tsv" else None
    write_csv(path, header, rows, delimiter=kept, inputs=inputs)


def _source_cells(table: "Table") -> dict[str, Any]:
    """The cells of the table's file, or else its own."""
    from baytree.data.columns import object_column
    from baytree.data.file_cells import of_columns
    from baytree.data.frames import table_columns

    if table.origin.kind == "file":
        return dict(table.origin.content)
    known = {column.name: column for column in table_columns(table)}
    known[_label_name(table)] = object_column(_label_name(table), list(map(str, table.labels)))
    names = table.origin.names or table.columns
    return of_columns([known.get(n) or object_column(n, [None] * len(table)) for n in names])
