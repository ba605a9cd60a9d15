"""Tables that are stored sideways, or with one row for each cell."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.text import distinct_names
from baytree.data.column_names import ColumnNames, select
from baytree.data.columns import Column, Source, common_codes, listed
from baytree.data.numerals import NO_NUMBER, is_number
from baytree.data.roles import guess
from baytree.io.tables.sheet import Sheet

_CLDF = ["Language_ID", "Parameter_ID", "Value"]
_FEATURE = r"(?i)(feature|variable|parameter|trait|attribute|key|measure|metric|name)s?([\W_]?\w+)?"


def transposed(sheet: Sheet, left_out: list[int]) -> Sheet:
    """The sheet with a row for each of its columns. Its first column names the features."""
    columns = [column for at, column in sheet.used_columns().items() if at not in left_out]
    source, notes, header = sheet.source, [*sheet.notes, "transposed"], []
    if columns and (sheet.has_header or not columns[0].is_numbers):
        first, *columns = columns
        header = [str(first.name), *first.spelled().cells(null="")]
    are_words = [not any(map(is_number, c.values)) and not c.is_numbers for c in columns]
    if any(are_words) and 2 * sum(are_words) < len(columns):  # Such as a gene's description.
        remarks = [c.name for c, is_words in zip(columns, are_words, strict=True) if is_words]
        columns = [c for c, is_words in zip(columns, are_words, strict=True) if not is_words]
        notes.append(f"left out as words among numbers: {listed(remarks)}")
    source.check_rows(len(columns), 1)
    header = header or ["column", *map(str, range(1, len(columns[0]) + 1))]
    source.check_size(len(columns), len(header))
    names = distinct_names([name or str(at) for at, name in enumerate(header)])
    labels = [str(column.name) for column in columns]
    features = _crosswise(columns, names[1:], source)
    found = [Column(names[0], "text", values=labels, codes=np.arange(len(labels))), *features]
    return _reshaped(sheet, found, notes, "transposed")


def _crosswise(columns: list[Column], names: list[str], source: Source) -> list[Column]:
    """The rows of these columns, as columns."""
    if all(column.is_numbers or all(map(is_number, column.values)) for column in columns):
        readings = [guess(replace(column, name=None), source) for column in columns]
        if all(r.role == "numeric" and r.column.bounds is None for r in readings):
            kind = "integer" if {r.column.kind for r in readings} == {"integer"} else "real"
            rows = np.column_stack([reading.column.numbers for reading in readings])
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
    ids, features, cells = sheet.columns(positions, positions)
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
    return _reshaped(sheet, found, [*sheet.notes, note], layout)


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
