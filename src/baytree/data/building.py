"""The one path from a source's columns to a table.

`frames` and the file readers split their source into `Cells`. `roles` reads each column once, and
`_assembled` sets the results side by side.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Array, Floats
from baytree._core.text import counted
from baytree.data.columns import Column, Source, listed
from baytree.data.numerals import without_missing
from baytree.data.origin import Origin
from baytree.data.roles import Reading, best_label, guess, read_as
from baytree.data.table import MISSING, Table


class Cells(NamedTuple):
    """A source split into columns. `labels` name the rows unless a column does."""

    columns: Sequence[Column]
    source: Source
    origin: Origin
    labels: Sequence[Hashable] | None = None
    notes: Sequence[str] = ()


def build_table(
    cells: Cells, roles: dict[int, str], *, all_categorical: bool, find_label: bool
) -> Table:
    """Read each column in its declared role, or else in the one that its cells suggest."""
    columns, source = cells.columns, cells.source
    readings = [
        read_as(column, roles[position], source)
        if position in roles
        else guess(column, source, all_categorical)
        for position, column in enumerate(columns)
    ]
    if not source.name and all(reading.reason == "empty" for reading in readings):
        # A table of None is then the same as one of NaN.
        gaps = np.full(len(columns[0]), np.nan)
        readings = [Reading("numeric", Column(column.name, "real", gaps)) for column in columns]
    if find_label and "label" not in roles.values():
        guessed = [position for position in range(len(columns)) if position not in roles]
        if (best := best_label(columns, readings, guessed, cells.labels is not None)) is not None:
            readings[best] = Reading("label", columns[best])
    if not any(reading.role in ("numeric", "categorical") for reading in readings):
        found = "; ".join(f"{r.column.name!r} is {r.reason or r.role}" for r in readings[:5])
        remedy = source.option("categorical", columns[-1].name)
        raise source.error(f"no column is left to use: {found}; to use one, give {remedy}")
    table = _assembled(readings, cells, list(_notes(columns, readings)))
    if "numeric" not in roles.values():
        refuse_distances(table, source)
    return table


def _notes(columns: Sequence[Column], readings: list[Reading]) -> Iterator[str]:
    left_out = defaultdict(list)
    for reading in readings:
        if reading.reason:
            left_out[reading.reason].append(reading.column.name)
    yield from (f"ignored as {why}: {listed(names)}" for why, names in left_out.items())
    for given, (role, column, _) in zip(columns, readings, strict=True):
        if role == "categorical" and column.kind == "text" and column.values:
            yield from column.notes_on_twins()
            is_codes = all(len(value) == 2 and value.isupper() for value in column.values)
            if is_codes and "NA" in given.values and "NA" not in column.values:
                yield f"NA in column {column.name!r} is missing; give --missing '' if it is a code"


def refuse_distances(table: Table, source: Source) -> None:
    """A matrix of distances has the shape of a table, but its columns are no measurements."""
    matrix, rows = table.numeric, len(table)
    if rows < 3 or matrix.shape[1] not in (rows, rows - 1):
        return
    if matrix.shape[1] < rows:  # A triangle's empty column was left out.
        at = rows - 1 if np.isnan(matrix[0]).all() else 0
        matrix = np.insert(matrix, at, np.nan, axis=1)
    has_no_self = not np.nan_to_num(matrix.diagonal(), nan=not source.name).round(6).any()
    is_named_alike = source.name and table.labels == table.numeric_names
    if not (has_no_self or is_named_alike):
        return
    is_below = np.tri(rows, k=-1, dtype=bool)
    blank, full = sorted(
        np.nan_to_num([matrix[is_below], matrix.T[is_below]]), key=np.count_nonzero
    )
    is_graded = full.min() >= 0 and len(np.unique(full[full > 0])) > 1
    if np.allclose(blank, full):
        is_distances = is_named_alike or is_graded
    else:  # Perhaps only one triangle is filled.
        is_triangle = rows > 3 and not blank.any() and 2 * np.count_nonzero(full) > len(full)
        is_distances = source.name and is_triangle and is_graded
    if is_distances:
        names = table.numeric_names
        remedy = source.option("numeric", f"{names[0]}:{names[-1]}")
        raise source.error(
            "this is a square distance matrix; give the measurements behind it, a row for each "
            "item, or take its columns as measurements with "
            + (remedy if source.name else "baytree.io.as_table(data, numeric=True)")
        )


def matched_names(fitted: Table, names: Sequence[Hashable] | int, source: Source) -> list[Hashable]:
    """The fitted name of each new column. Columns without names are given as their number."""
    used = [name for name, role in fitted.columns.items() if role in ("numeric", "categorical")]
    if not isinstance(names, int) and list(fitted.columns) == list(range(len(fitted.columns))):
        names = names if set(names) <= set(fitted.columns) else len(names)
    if isinstance(names, int):
        if names not in (len(used), len(fitted.columns)):
            raise source.error(
                f"the new rows have {names} columns, but the fitted table has {len(fitted.columns)}"
            )
        return used if names == len(used) else list(fitted.columns)
    by_text = {str(name): name for name in fitted.columns}
    names = [by_text.get(str(name), name) for name in names]
    problems = []
    if absent := dict.fromkeys(used).keys() - set(names):
        problems.append(f"lack {listed([name for name in used if name in absent])}")
    if extra := [name for name in names if name not in fitted.columns]:
        problems.append(f"have {listed(extra)} besides")
    if problems:
        raise source.error(
            f"the new rows must have the fitted table's columns, but they {' and '.join(problems)}"
        )
    return names


def match_table(fitted: Table, cells: Cells) -> Table:
    """Read columns, which carry their fitted names, as `fitted` read its own."""
    given = {column.name: column for column in cells.columns}
    categories = dict(zip(fitted.categorical_names, fitted.categories, strict=True))
    readings, unseen, notes = [], [], []
    for name, role in fitted.columns.items():
        if role == "categorical":
            column = without_missing(given[name], cells.source, categories[name])
            recoded, new_values = _recode(column, categories[name])
            readings.append(Reading(role, recoded))
            unseen.append((recoded.codes == MISSING) & (column.codes != MISSING))
            if new_values:
                notes.append(f"new in column {name!r}, and taken as missing: {listed(new_values)}")
        elif name in given:
            readings.append(read_as(given[name], role, cells.source))
    return replace(
        _assembled(readings, cells, notes),
        origin=replace(cells.origin, names=cells.origin.names or tuple(given)),
        unseen=np.flatnonzero(np.transpose(unseen)),
        ordered=fitted.ordered,
        integers=fitted.integers,
    )


def _recode(column: Column, categories: tuple[Hashable, ...]) -> tuple[Column, list[Hashable]]:
    """Match by value or else by spelling: a file's "3" and "TRUE" are a frame's 3 and True."""
    code_of: dict[Hashable, int] = {_spelling(value): code for code, value in enumerate(categories)}
    code_of |= {value: code for code, value in enumerate(categories)}
    codes = [code_of.get(value, code_of.get(_spelling(value), MISSING)) for value in column.values]
    new_values = [value for value, code in zip(column.values, codes, strict=True) if code < 0]
    return column.recoded(list(categories), np.array(codes, np.int32)), new_values


def _spelling(value: Hashable) -> str:
    text = str(value)
    return text.lower() if text.lower() in ("true", "false") else text.removesuffix(".0")


def _assembled(readings: list[Reading], cells: Cells, notes: list[str]) -> Table:
    rows, is_file = len(readings[0].column), cells.source.name is not None
    having = defaultdict(list)
    for reading in readings:
        having[reading.role].append(reading.column)
    numeric = _stacked([column.numbers for column in having["numeric"]], rows, np.float64)
    codes = _stacked([column.codes for column in having["categorical"]], rows, np.int32)
    if missing := np.count_nonzero(np.isnan(numeric)) + np.count_nonzero(codes == MISSING):
        notes.append(f"{missing:,} of {numeric.size + codes.size:,} cells are missing")
    if len(bounded := _bounded_cells(having["numeric"])):
        notes.append(f"{counted(len(bounded), 'cell')} among them known only by a limit")
    labels = range(is_file, is_file + rows) if cells.labels is None else cells.labels
    for column in having["label"]:
        labels = column.spelled().cells(null="") if is_file else column.cells()
    return Table(
        numeric,
        codes,
        tuple(tuple(column.values) for column in having["categorical"]),
        {reading.column.name: reading.role for reading in readings},
        tuple(labels),
        (*cells.notes, *notes),
        cells.origin,
        censored=bounded[:, 0].astype(np.int64),
        bounds=bounded[:, 1:].copy(),
        ordered=tuple(column.name for column in having["categorical"] if column.is_ordered),
        integers=tuple(column.name for column in having["numeric"] if column.kind == "integer"),
    )


def _stacked(columns: list[Array], rows: int, dtype: type) -> Array:
    return np.array(columns, dtype).reshape(len(columns), rows).T.copy()


def _bounded_cells(columns: list[Column]) -> Floats:
    """The flat index, low and high of each cell that has bounds, in order."""
    found = [np.empty((0, 3))]
    for position, column in enumerate(columns):
        if column.bounds is not None:
            found.append(column.bounds * (len(columns), 1, 1) + (position, 0, 0))
    cells = np.concatenate(found)
    return cells[cells[:, 0].argsort()]
