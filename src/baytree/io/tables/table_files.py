"""Tables from files."""

import dataclasses
import re
from collections.abc import Hashable, Iterable

from baytree.data.columns import ColumnNames, Source
from baytree.data.guessing import build_table
from baytree.data.matching import match_table, matched_names
from baytree.data.roles import declared_roles
from baytree.data.table import Table
from baytree.io.opening import open_input
from baytree.io.output import Path
from baytree.io.tables.sheets import Sheet, SheetOptions, open_sheet, used_columns


def read_table(
    source: Path,
    *,
    label: Hashable = None,
    ignore: ColumnNames = None,
    categorical: ColumnNames = None,
    numeric: ColumnNames = None,
    missing: str | Iterable[str] | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    skip_rows: int | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    like: Table | None = None,
) -> Table:
    r"""Read a table from CSV, TSV, xlsx, Parquet or aligned FASTA, gzipped or not.

    Whatever the options leave open is found from the file and listed in the table's `notes`.

    Parameters
    ----------
    source
        A path, or "-" for standard input.
    label, ignore, categorical, numeric
        Columns and their roles, as for `as_table`.
    missing
        Spellings of a missing cell, beyond the usual ones. "" makes those ordinary categories.
    header
        Whether the first row names the columns.
    delimiter
        One character, "tab" or "space".
    decimal
        "." or ",".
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
    >>> _ = path.write_text("bird;mass;diet\nwren;9,5;insects\nrobin;NA;insects\n")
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
        skip_rows=skip_rows,
        sheet=sheet,
    )
    with open_input(source, encoding) as opened:
        if re.match(r"\s*>", opened.head_text()):
            from baytree.io.tables.alignments import read_alignment

            table = read_alignment(opened, ignore)
            Source(opened.name).check_rows(len(table), 2 if like is None else 1)
            return table if like is None else like.encode(table)
        found = open_sheet(opened, options)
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
    columns = used_columns(found, range(len(found.names)) if categorical is True else as_text)
    found.source.check_rows(len(next(iter(columns.values()), ())), 2)
    return build_table(
        list(columns.values()),
        {new: roles[old] for new, old in enumerate(columns) if old in roles},
        found.source,
        found.origin,
        all_categorical=categorical is True,
        find_label=label is not False,
        notes=found.notes,
    )


def _new_rows(sheet: Sheet, fitted: Table) -> Table:
    numeric = set(map(str, fitted.numeric_names))
    columns = used_columns(sheet, (at for at, n in enumerate(sheet.names) if n not in numeric))
    sheet.source.check_rows(len(next(iter(columns.values()), ())), 1)
    given = [column.name for column in columns.values()]
    names = matched_names(fitted, given if sheet.has_header else len(given), sheet.source)
    name_at = dict(zip(columns, names, strict=True))
    origin = dataclasses.replace(
        sheet.origin, names=tuple(map(name_at.get, range(len(sheet.names))))
    )
    renamed = [dataclasses.replace(column, name=name_at[at]) for at, column in columns.items()]
    return match_table(fitted, renamed, sheet.source, origin, notes=sheet.notes)
