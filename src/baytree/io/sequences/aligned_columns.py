"""Several columns of one table, as streams that line up step by step."""

from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from baytree._core.errors import InputError
from baytree.data.column_names import select, select_one
from baytree.data.columns import ROW_NAMES, Column
from baytree.data.numerals import is_number
from baytree.data.symbols import Sequences
from baytree.io.opening import open_input
from baytree.io.output import Path
from baytree.io.sequences.cell_sequences import sequence_sheet, sheet_sequences
from baytree.io.sequences.letters import record_format
from baytree.io.sequences.sequence_files import checked_options, finished, read_sequences
from baytree.io.tables.sheet import Sheet
from baytree.io.tables.time_columns import time_columns


def read_aligned(
    source: Path, names: Iterable[Hashable] | None, option: str, **options: Any
) -> dict[str, Sequences]:
    """The columns that `option` names, or else all but those of ids, times and row names.

    The options are those of `read_sequences`, and `bins` cuts each column of over two numbers.
    """
    sheet, options = _opened(source, option, options)
    wanted = select(True if names is None else list(names), sheet.names, sheet.source, option)
    if names is None:
        taken = [
            select(options[key], sheet.names, sheet.source, f"--{key}") for key in ("id", "time")
        ]
        columns = sheet.used_columns()
        clocks = [
            each for group in time_columns([*columns.values()], sheet.source) for each in group
        ]
        wanted = [
            at
            for at, column in columns.items()
            if at not in taken[0] + taken[1] and not _names_rows(column, column in clocks)
        ]
    return {str(sheet.names[at]): _stream(sheet, _of_column(sheet, at, options)) for at in wanted}


def _names_rows(column: Column, is_clock: bool) -> bool:
    is_index = is_clock or column.is_index or column.name == ROW_NAMES
    return is_index and 2 * len(column.coded().values) > len(column)


def read_with_given(
    source: Path, given: Iterable[str], edges: Mapping[str, Any] | None = None, **options: Any
) -> tuple[Sequences, dict[str, Sequences]]:
    """A table's sequences, and its `given` columns as `context.fit` takes them.

    Beside a `column` they are streams. Beside `columns`, each has a value for each row's sequence.
    For a second table, `edges` has the bins of each given column of the first, or None.
    """
    sheet, options = _opened(source, "--given", options)
    names, place, by_rows = sheet.names, sheet.source, options["columns"] is not None
    wanted = select(list(given), names, place, "--given")
    key = "columns" if by_rows else "column"
    if both := set(wanted) & set(select(options[key], names, place, f"--{key}")):
        raise place.error(f"--given and --{key} both name {names[min(both)]!r}")
    read = _stream if edges is None else _read
    others = options | {"alphabet": None}
    if by_rows:
        others |= {"columns": None, "id": None, "time": False}
    else:
        options = _of_column(sheet, select_one(options[key], names, place, "--column"), options)
    data, found = read(sheet, options), {}
    for at in wanted:
        cut = {} if edges is None else {"bins": edges.get(str(names[at]))}
        try:
            found[str(names[at])] = read(sheet, _of_column(sheet, at, others) | cut)
        except InputError as error:
            raise InputError(f"--given {names[at]}: {error}") from None
    return data, found


def _opened(source: Path, option: str, options: dict[str, Any]) -> tuple[Sheet, dict[str, Any]]:
    options = checked_options(**(read_sequences.__kwdefaults__ or {}) | options)
    if options["format"] not in ("auto", "table"):
        raise InputError(f"{option} takes each cell as one symbol, so drop --format")
    with open_input(source, options["encoding"]) as opened:
        if record_format(opened.head_text()):
            raise InputError(f"{option} names a column, and {opened.name} is not a table")
        return sequence_sheet(opened, options), options


def _of_column(sheet: Sheet, at: int, options: dict[str, Any]) -> dict[str, Any]:
    return options | {"column": sheet.names[at], "format": "table"}


def _stream(sheet: Sheet, options: dict[str, Any]) -> Sequences:
    """Only what holds over two numbers is cut into bins."""
    if options["bins"] is not None:
        with suppress(InputError):  # Measurements are refused as symbols.
            found = _read(sheet, options | {"bins": None})
            if len(found.alphabet) <= 2 or not all(is_number(str(s)) for s in found.alphabet):
                return found
    return _read(sheet, options)


def _read(sheet: Sheet, options: dict[str, Any]) -> Sequences:
    return finished(sheet_sequences(sheet, options), options, str(sheet.source.name))
