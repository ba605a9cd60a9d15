"""A sheet of an Excel or OpenDocument workbook, which is then judged as any CSV is."""

import csv
import datetime
import io
import zipfile
from functools import partial
from itertools import pairwise
from typing import Any

import python_calamine

from baytree._core.limits import check_limit
from baytree.data import limits
from baytree.data.columns import Source, listed
from baytree.data.numerals import decimal_marks
from baytree.io.opening import Input
from baytree.io.tables.delimited import Delimited
from baytree.io.tables.sheet import SheetOptions


def workbook_sheet(opened: Input, options: SheetOptions, ragged: bool) -> Delimited:
    rows, note = _workbook_rows(opened, options["sheet"])
    durations = _count_seconds(rows)
    # The sheet's numbers take the decimal mark of its text.
    words = "\n".join(cell for row in rows for cell in row if type(cell) is str)
    decimal = options["decimal"] or ("," if decimal_marks(words) == {","} else None)
    text, shown = io.StringIO(), partial(_shown, decimal or ".")
    csv.writer(text, lineterminator="\n").writerows(map(shown, row) for row in rows)
    options = options | {"delimiter": ",", "decimal": decimal, "quotes": True}
    sheet = Delimited(text.getvalue().replace("\r", ""), opened.name, options, ragged)
    sheet.notes[:1] = [note, *["durations are in seconds"] * durations]
    return sheet


def _workbook_rows(opened: Input, wanted: str | int | None) -> tuple[list[list[Any]], str]:
    """The cells of one sheet, and a note that names it."""
    data = opened.data()
    source = Source(opened.name)
    if zipfile.is_zipfile(io.BytesIO(data)):
        size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).filelist)
        check_limit(size, limits.MAX_BYTES, "bytes")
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


def _count_seconds(rows: list[list[Any]]) -> bool:
    """Put seconds in place of durations, and say whether there were any.

    A cell shown as mm:ss is stored as a time of day. Its column is known by lying mostly in the
    first hour, and not ticking evenly as a clock does.
    """
    found = False
    for position, cells in enumerate(zip(*rows, strict=True)):
        if {datetime.time, datetime.timedelta}.isdisjoint(kinds := set(map(type, cells))):
            continue
        seconds = {at: span for at, cell in enumerate(cells) if (span := _span(cell)) is not None}
        is_short = 2 * sum(span < 3600 for span in seconds.values()) > len(seconds)
        is_clock = len(seconds) > 2 and len({b - a for a, b in pairwise(seconds.values())}) == 1
        if datetime.timedelta in kinds or (is_short and not is_clock):
            found = True
            for at, span in seconds.items():
                rows[at][position] = span
    return found


def _span(cell: object) -> float | None:
    if isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(datetime.date.min, cell) - datetime.datetime.min
    return cell.total_seconds() if isinstance(cell, datetime.timedelta) else None


def _shown(decimal: str, cell: object) -> object:
    """A cell as the spreadsheet shows it. Every number is stored as a float."""
    if type(cell) is float:
        is_whole = cell.is_integer() and abs(cell) < 1e15
        return int(cell) if is_whole else repr(cell).replace(".", decimal)
    return str(cell).upper() if isinstance(cell, bool) else cell
