"""Tables that are stored sideways, or with one row for each cell."""

import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.errors import InputError
from baytree._core.text import distinct_names
from baytree.data.column_names import ColumnNames, select
from baytree.data.columns import ROW_NAMES, Column, Source, common_codes, listed
from baytree.data.numerals import NO_NUMBER, is_number, number_column
from baytree.io.tables.headers import COMMON_NAME
from baytree.io.tables.sheet import Sheet

_CLDF = ["Language_ID", "Parameter_ID", "Value"]
_FEATURE = r"(?i)(feature|variable|parameter|trait|attribute|key|measure|metric|indicator|name).*"


def transposed(sheet: Sheet, left_out: list[int]) -> Sheet:
    """The sheet with a row for each of its columns, but the one that names the features."""
    columns = [column for at, column in sheet.used_columns().items() if at not in left_out]
    source, notes = sheet.source, [*sheet.notes, "transposed"]
    source.check_rows(len(columns) - 1, 1)
    source.check_size(len(columns), len(columns[0]) + 1)
    words = [c for c in columns if not c.is_numbers and not any(map(is_number, c.values))]
    header = ["column", *map(str, range(1, len(columns[0]) + 1))]
    if naming := columns[0] if _names_features(columns[0], sheet) else next(iter(words), None):
        header = [str(naming.name), *naming.spelled().cells(null="")]
        notes.append(f"features named by {naming.name!r}")
    # Words among columns of numbers, such as a gene's description, are no sample.
    remarks = [c for c in words if c is not naming and 2 * len(words) <= len(columns) > 2]
    if remarks:
        notes.append(f"left out as words among numbers: {listed([c.name for c in remarks])}")
    columns = [column for column in columns if column is not naming and column not in remarks]
    names = distinct_names([name or str(at) for at, name in enumerate(header)])
    labels = [str(column.name) for column in columns]
    found = [Column(names[0], "text", values=labels, codes=np.arange(len(labels)), is_index=True)]
    return _reshaped(sheet, found + _crosswise(columns, names[1:], source), notes, "transposed")


def _names_features(first: Column, sheet: Sheet) -> bool:
    """Whether a first column holds names: words, or numbers such as ids and wavelengths."""
    if not first.is_numbers and not all(map(is_number, first.values)):
        return True
    if first.name == ROW_NAMES or COMMON_NAME.fullmatch(str(first.name)):
        return True
    steps = np.sign(np.diff(number_column(first, sheet.source).numbers))
    return sheet.has_header and bool(abs(steps.sum()) == len(steps) > 3)


def _crosswise(columns: list[Column], names: list[str], source: Source) -> list[Column]:
    """The rows of these columns, as columns."""
    with suppress(InputError):
        numeric = [number_column(column, source) for column in columns]
        if all(column.bounds is None for column in numeric):
            kind = "integer" if {column.kind for column in numeric} == {"integer"} else "real"
            rows = np.column_stack([column.numbers for column in numeric])
            return [Column(name, kind, row) for name, row in zip(names, rows, strict=True)]
    values, codes = common_codes([_in_notation(column, source) for column in columns])
    return [_picked(name, values, row) for name, row in zip(names, codes, strict=True)]


def _in_notation(column: Column, source: Source) -> Column:
    text = column.spelled()
    if not column.is_numbers:
        return text
    return text.renamed([v.removesuffix(".0").replace(".", source.decimal) for v in text.values])


def long_form(sheet: Sheet, declared: ColumnNames) -> list[int]:
    """The positions of the id, the feature and the value, if the table is in long form."""
    source, names = sheet.source, list(map(str, sheet.names))
    if declared is None and set(_CLDF) <= set(names):
        return list(map(names.index, _CLDF))
    if declared is None:
        _refuse_long_form(sheet, names)
    positions = select(declared, sheet.names, source, "--long")
    if len(positions) not in (0, 3):
        raise source.error("--long takes three columns, as in --long id,feature,value")
    return positions


def _refuse_long_form(sheet: Sheet, names: list[str]) -> None:
    """Rows that each hold one cell must not be taken for the things to cluster."""
    value = next((at for at, name in enumerate(names) if name.lower() == "value"), 0)
    feature = next((at for at in range(value - 1, 0, -1) if re.fullmatch(_FEATURE, names[at])), 0)
    for item in range(feature if len(names) <= 5 else 0):
        ids, features = sheet.columns([item, feature], [item, feature])
        repeats = min(len(ids.values), len(features.values)) > 1
        if repeats and 2 * len(ids.values) <= len(ids) == len(np.unique(_pairs(ids, features))):
            option = sheet.source.option(
                "long", ",".join(names[at] for at in (item, feature, value))
            )
            raise sheet.source.error(
                f"the table is in long form, with a row for each cell; give {option} for a row "
                f"for each {names[item]!r}, or --long none to take the rows as they stand"
            )


def _pairs(ids: Column, features: Column) -> Ints:
    return features.codes.astype(np.int64) * len(ids.values) + ids.codes


def widened(sheet: Sheet, positions: list[int]) -> Sheet:
    """The sheet with a row for each id and a column for each feature, in order of appearance."""
    source = sheet.source
    ids, features, cells = map(Column.normalized, sheet.columns(positions, positions))
    for column in ids, features:
        if (column.codes < 0).any():
            raise source.cell_error(int(column.codes.argmin()), column.name, "the cell is empty")
    source.check_size(len(ids.values), len(features.values))
    pairs, is_given = _pairs(ids, features), cells.without(NO_NUMBER).codes >= 0
    grid = np.full((len(features.values), len(ids.values)), -1, np.int32)
    for rows in ~is_given, is_given:
        grid.flat[pairs[rows]] = cells.codes[rows]
    if (differs := is_given & (grid.flat[pairs] != cells.codes)).any():
        row = int(differs.argmax())
        pair = f"{ids.values[ids.codes[row]]!r} and {features.values[features.codes[row]]!r}"
        raise source.cell_error(
            row, cells.name, f"another row has another value for {pair}; keep one"
        )
    names = distinct_names([str(ids.name), *features.values])
    found = [replace(ids, codes=np.arange(len(ids.values)), is_index=True)]
    found += [_picked(name, cells.values, row) for name, row in zip(names[1:], grid, strict=True)]
    if "Code_ID" in sheet.names:  # In CLDF, these values are codes even if they are numbers.
        (codes,) = sheet.columns([sheet.names.index("Code_ID")], range(len(sheet.names)))
        for at in np.unique(features.codes[codes.codes >= 0]) + 1:
            found[at] = replace(found[at].without(NO_NUMBER | source.missing), kind="category")
    layout = [str(column.name) for column in (ids, features, cells)]
    note = "from long form: a row for each {!r} and a column for each {!r}".format(*layout)
    return _reshaped(sheet, found, [*sheet.notes, note, *features.notes_on_twins()], layout)


def _picked(name: Hashable, values: Sequence[str], codes: Ints) -> Column:
    """A column of text that lists only those of the values that it holds."""
    used, codes = np.unique(np.append(-1, codes), return_inverse=True)
    return Column(name, "text", values=[values[at] for at in used[1:]], codes=codes[1:] - 1)


def _reshaped(sheet: Sheet, columns: list[Column], notes: list[str], layout: object) -> Sheet:
    labels = columns[0].cells()
    source = replace(sheet.source, line_of=None, row_names=labels)
    marks = {"decimal": source.decimal, "delimiter": sheet.delimiter}
    names = [column.name for column in columns]
    return Sheet(names, columns.__getitem__, source, notes, layout=layout, **marks)
