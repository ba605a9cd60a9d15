"""Any file of rows and columns, opened by what it holds."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import pyarrow

from baytree._core.errors import InputError
from baytree._core.text import distinct_names
from baytree.data.arrow import ParquetColumns
from baytree.data.columns import Column, Source
from baytree.io.opening import Input
from baytree.io.tables.delimited import Delimited
from baytree.io.tables.sheet import Sheet, SheetOptions, spellings


def open_sheet(opened: Input, options: SheetOptions, *, ragged: bool = False) -> Sheet:
    """The table in a file. If `ragged`, rows may end early."""
    if opened.is_parquet:
        return _parquet_sheet(opened, Source(opened.name, missing=spellings(options["missing"])))
    if opened.is_binary_sheet:
        from baytree.io.tables.workbooks import workbook_sheet

        return workbook_sheet(opened, options, ragged)
    if options["sheet"] is not None:
        raise InputError(f"--sheet is for workbooks, and {opened.name} is not one")
    opened.refuse_markup(lists_too=True)
    return Delimited(opened.text(), opened.name, options, ragged)


def _parquet_sheet(opened: Input, source: Source) -> Sheet:
    @contextmanager
    def refusing() -> Iterator[None]:
        try:
            yield
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            raise source.error(f"this Parquet file cannot be read: {error}") from None

    data = opened.data()
    with refusing():
        file = ParquetColumns(data)
    source.check_size(file.n_rows, len(file.names))
    names = distinct_names(file.names)

    @cache
    def load(position: int) -> Column:
        with refusing():
            return replace(file.column(position), name=names[position])

    return Sheet(names, load, source, ["Parquet"])
