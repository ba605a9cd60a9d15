"""Any file of rows and columns, opened by what it holds."""

import csv
import datetime
import io
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

from baytree._core.errors import InputError, one_of, whole_number
from baytree.data import limits
from baytree.data.columns import Column, Source, listed
from baytree.data.numerals import decimal_marks
from baytree.io.opening import Input
from baytree.io.tables.delimited import Delimited, check_delimiter
from baytree.io.tables.layout import find_layout

if TYPE_CHECKING:
    from baytree.io.tables.parquet import Parquet

Sheet: TypeAlias = "Delimited | Parquet"


class SheetOptions(TypedDict):
    """The options that every reader of rows and columns takes; `read_table` describes them."""

    missing: str | Iterable[str] | None
    header: bool | None
    delimiter: str | None
    decimal: str | None
    skip_rows: int | None
    sheet: str | int | None


def spellings(missing: str | Iterable[str] | None) -> frozenset[str]:
    words = missing if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing]
    return frozenset(str(word).strip() for word in words if word is not None)


def open_sheet(opened: Input, options: SheetOptions, *, ragged: bool = False) -> Sheet:
    """The table in a file. If `ragged`, rows may end early."""
    if not opened.is_binary_sheet:
        if options["sheet"] is not None:
            raise InputError(f"--sheet is for workbooks, and {opened.name} is not one")
        return text_sheet(opened.pieces(), opened.name, options, ragged=ragged)
    if opened.is_parquet:
        from baytree.io.tables.parquet import Parquet

        return Parquet(opened.data(), opened.name, spellings(options["missing"]))
    rows, note = _workbook_rows(opened, options["sheet"])
    # As CSV, a sheet is judged as any other. Its numbers take the decimal mark of its text.
    words = "\n".join(cell for row in rows for cell in row if type(cell) is str)
    decimal = options["decimal"] or ("," if decimal_marks(words) == {","} else None)
    text, shown = io.StringIO(), partial(_shown, decimal or ".")
    csv.writer(text, lineterminator="\n").writerows(map(shown, row) for row in rows)
    options = options | {"delimiter": ",", "decimal": decimal}
    sheet = text_sheet([text.getvalue().replace("\r", "")], opened.name, options, ragged=ragged)
    sheet.notes[0] = note
    return sheet


def text_sheet(
    pieces: list[str], name: str, options: SheetOptions, *, ragged: bool = False
) -> Delimited:
    decimal, skip_rows = options["decimal"], options["skip_rows"]
    if pieces[0][:200].lstrip().startswith(("{", "[{", "[[", "[\n", "<?xml", "<!DOCTYPE", "<html")):
        raise InputError(f"{name} holds JSON or markup; save the table as CSV, xlsx or Parquet")
    layout = find_layout(
        pieces,
        name,
        delimiter=check_delimiter(options["delimiter"]),
        header=options["header"],
        skip_rows=None if skip_rows is None else whole_number("--skip-rows", skip_rows),
        decimal=None if decimal is None else one_of("--decimal", decimal, (".", ",")),
        ragged=ragged,
    )
    missing = spellings(options["missing"])
    return Delimited(layout, name, decimal=decimal, missing=missing, ragged=ragged)


def used_columns(sheet: Sheet, as_text: Iterable[int] = ()) -> dict[int, Column]:
    """Every column by position, except those with neither a name nor a cell."""
    columns = sheet.columns(list(range(len(sheet.names))), set(as_text))
    return {
        at: column
        for at, column in enumerate(columns)
        if column.is_numbers or column.values or not sheet.is_unnamed(at)
    }


def _workbook_rows(opened: Input, wanted: str | int | None) -> tuple[list[list[Any]], str]:
    """The cells of one sheet, and a note that names it."""
    import python_calamine

    data = opened.data()
    source = Source(opened.name)
    _check_archive(data, source)
    has_merges = b"opendocument" not in data[:200]  # Calamine finds none in ODS.
    try:
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        name, sheet = _choose_sheet(book, wanted, source, has_merges)
        last_row, last_column = sheet.end or (0, 0)
        source.check_size(last_row + 1, last_column + 1)
        rows = sheet.to_python(skip_empty_area=False)
    except python_calamine.CalamineError as error:
        raise source.error(f"this is not a workbook that can be read ({error})") from None
    # A cell that is merged downwards holds for each of its rows.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if has_merges else []:
        for row in rows[top + 1 : bottom + 1] if left == right <= last_column else []:
            row[left] = rows[top][left]
    others = len(book.sheet_names)
    return rows, f"sheet {name!r}" + f" of {others}" * (others > 1)


def _check_archive(data: bytes, source: Source) -> None:
    import zipfile

    if zipfile.is_zipfile(io.BytesIO(data)):
        size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).filelist)
        if size > limits.MAX_BYTES:
            raise source.error(f"{size:,} bytes are past the limit of {limits.MAX_BYTES:,}")


def _choose_sheet(
    book: Any, wanted: str | int | None, source: Source, has_merges: bool
) -> tuple[str, Any]:
    """The sheet named, or numbered from 1; else the only visible one that holds a table."""
    names, read = book.sheet_names, partial(book.get_sheet_by_name, load_merged_cells=has_merges)
    if wanted is not None:
        by_name = {str(at + 1): name for at, name in enumerate(names)} | {n: n for n in names}
        if (name := by_name.get(str(wanted))) is None:
            raise source.error(f"--sheet: there is no sheet {wanted!r}, only {listed(names)}")
        return name, read(name)
    visible = [s.name for s in book.sheets_metadata if str(s.visible).endswith(".Visible")]
    sheets = {name: read(name) for name in visible or names}
    tables = [name for name, sheet in sheets.items() if sheet.height > 1 and sheet.width > 1]
    tables = tables or [name for name, sheet in sheets.items() if sheet.height]
    if len(tables) > 1:
        choice = source.option("sheet", tables[0])
        raise source.error(f"sheets {listed(tables)} all hold data; choose one, as in {choice}")
    if not tables:
        raise source.error("the workbook is empty")
    return tables[0], sheets[tables[0]]


def _shown(decimal: str, cell: object) -> object:
    """A cell as the spreadsheet shows it. Every number is stored as a float."""
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    if type(cell) is float:
        is_whole = cell.is_integer() and abs(cell) < 1e15
        return int(cell) if is_whole else repr(cell).replace(".", decimal)
    return str(cell).upper() if isinstance(cell, bool) else cell
