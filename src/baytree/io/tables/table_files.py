"""Tables from files."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from baytree._core.errors import InputError
from baytree.data.building import Cells, build_table, match_table, matched_names
from baytree.data.column_names import ColumnNames, declared_roles, select
from baytree.data.columns import Source
from baytree.data.origin import Origin
from baytree.data.table import Table
from baytree.io.opening import open_input
from baytree.io.output import Path
from baytree.io.sequences.letters import record_format
from baytree.io.tables import reshaping
from baytree.io.tables.sheet import Sheet, SheetOptions
from baytree.io.tables.sheet_files import open_sheet


def read_table(
    source: Path,
    *,
    label: Hashable = None,
    ignore: ColumnNames = None,
    categorical: ColumnNames = None,
    numeric: ColumnNames = None,
    transpose: bool = False,
    long: ColumnNames = None,
    missing: str | Iterable[str] | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    quotes: bool | None = None,
    skip_rows: int | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    like: Table | None = None,
) -> Table:
    r"""Read a table from CSV, TSV, xlsx, Parquet or aligned FASTA, compressed or not.

    Whatever the options leave open is found from the file and listed in the table's `notes`.

    Parameters
    ----------
    source
        A path, or "-" for standard input.
    label, ignore, categorical, numeric
        Columns and their roles, as for `as_table`.
    transpose
        Whether the file has a column for each item, as genes by samples does. Its first column
        then names the features, and `ignore` may also name columns of the file.
    long
        The columns of id, feature and value, if the file has a row for each cell. CLDF's are
        known. False takes the rows as they stand.
    missing
        Spellings of a missing cell, beyond the usual ones. "" makes those ordinary categories.
    header
        Whether the first row names the columns.
    delimiter
        One character, "tab" or "space".
    decimal
        "." or ",".
    quotes
        Whether a cell may be in double quotes. False makes them ordinary characters.
    skip_rows
        The number of lines above the table.
    sheet
        A workbook's sheet, by name or by number from 1.
    encoding
        Of the text, if it is not UTF-8.
    like
        A table that was fitted. The file's rows are read in its columns and categories.

    Examples
    --------
    >>> from pathlib import Path
    >>> path = Path("birds.csv")
    >>> _ = path.write_text("bird;mass;diet\nwren;9,5;insects\nrobin;NA;insects\n", "utf-8")
    >>> table = read_table(path)
    >>> table.columns
    {'bird': 'label', 'mass': 'numeric', 'diet': 'categorical'}
    >>> table.numeric.tolist()
    [[9.5], [nan]]
    """
    options = SheetOptions(
        missing=missing,
        header=header,
        delimiter=delimiter,
        decimal=decimal,
        quotes=quotes,
        skip_rows=skip_rows,
        sheet=sheet,
    )
    with open_input(source, encoding) as opened:
        if record_format(opened.head_text()) == "FASTA":
            from baytree.io.tables.alignments import read_alignment

            table = read_alignment(opened, ignore)
            Source(opened.name).check_rows(len(table), 2 if like is None else 1)
            return table if like is None else like.encode(table)
        found = open_sheet(opened, options)
    if transpose:
        left_out, ignore = _columns_of_file(found, ignore)
        found = reshaping.transposed(found, left_out)
    elif positions := reshaping.long_form(found, long):
        found = reshaping.widened(found, positions)
    if like is not None:
        return _new_rows(found, like)
    roles = declared_roles(
        found.names,
        found.source,
        label=label,
        ignore=ignore,
        categorical=categorical,
        numeric=numeric,
    )
    as_text = [at for at, role in roles.items() if role != "numeric"]
    columns = found.used_columns(range(len(found.names)) if categorical is True else as_text)
    found.source.check_rows(len(next(iter(columns.values()), ())), 2)
    origin = Origin("file", found.content(), tuple(found.names))
    return build_table(
        Cells(list(columns.values()), found.source, origin, notes=found.notes),
        {new: roles[old] for new, old in enumerate(columns) if old in roles},
        all_categorical=categorical is True,
        find_label=label is not False,
    )


def _columns_of_file(sheet: Sheet, wanted: ColumnNames) -> tuple[list[int], list[Any]]:
    """The positions of those `wanted` that the file has as columns, and the rest."""
    positions, rest = [], []
    is_list = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    for item in wanted if is_list else [wanted]:  # type: ignore[union-attr]
        with suppress(InputError):
            positions += select(item, sheet.names, sheet.source, "--ignore")
            continue
        rest.append(item)
    return positions, rest


def _new_rows(sheet: Sheet, fitted: Table) -> Table:
    numeric = set(map(str, fitted.numeric_names))
    columns = sheet.used_columns(at for at, name in enumerate(sheet.names) if name not in numeric)
    sheet.source.check_rows(len(next(iter(columns.values()), ())), 1)
    given = [column.name for column in columns.values()]
    names = matched_names(fitted, given if sheet.has_header else len(given), sheet.source)
    name_at = dict(zip(columns, names, strict=True))
    origin = Origin("file", sheet.content(), tuple(map(name_at.get, range(len(sheet.names)))))
    renamed = [replace(column, name=name_at[at]) for at, column in columns.items()]
    return match_table(fitted, Cells(renamed, sheet.source, origin, notes=sheet.notes))
