"""Sequences from a table: in a column, in each row, in each cell or in an event log."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.errors import InputError
from baytree.data.column_names import select, select_one
from baytree.data.columns import Column, Source, common_codes, listed
from baytree.data.numerals import NO_TOKEN, missing_words
from baytree.data.symbols import Sequences
from baytree.io.opening import Input
from baytree.io.sequences import tokens
from baytree.io.sequences.plain import joiner
from baytree.io.sequences.text_sequences import in_format
from baytree.io.sequences.tokens import Tokens
from baytree.io.series_files import input_series
from baytree.io.tables.sheet import Sheet, SheetOptions
from baytree.io.tables.sheet_files import open_sheet
from baytree.io.tables.time_columns import time_columns, timeline


def _sheet_options(options: dict[str, Any]) -> Any:
    return {name: options[name] for name in SheetOptions.__annotations__}


def read_cells(opened: Input, options: dict[str, Any]) -> Sequences:
    """Sequences from a table, or from numbers to be binned."""
    column, columns, id, time, bins = map(options.get, ("column", "columns", "id", "time", "bins"))
    if bins is None or columns is not None or id is not None or not (time is None or time is False):
        return sheet_sequences(sequence_sheet(opened, options), options)
    series = input_series(opened, _sheet_options(options), column, time, options["time_format"])
    found = tokens.one_sequence(Column(series.name, "real", series.values), list(series.notes))
    return tokens.binned(found, Source(opened.name), bins)


def sequence_sheet(opened: Input, options: dict[str, Any]) -> Sheet:
    is_by_rows = options["columns"] is not None
    if is_by_rows and (options["column"] is not None or options["time"]):
        raise InputError("--columns takes a sequence from each row; drop --column and --time")
    return open_sheet(opened, _sheet_options(options), ragged=is_by_rows)


def sheet_sequences(sheet: Sheet, options: dict[str, Any]) -> Sequences:
    source, is_by_rows = sheet.source, options["columns"] is not None
    found = _row_tokens(sheet, options) if is_by_rows else _column_tokens(sheet, options)
    if options["bins"] is not None:
        return tokens.binned(found, source, options["bins"])
    if is_by_rows or options["time"] not in (None, False) or options["format"] == "table":
        return tokens.token_sequences(found, source, options["alphabet"])
    if options["format"] != "auto":
        return _cell_sequences(found, options, source)
    sequences = tokens.token_sequences(found, source, options["alphabet"])
    values = found.column.values
    is_varied = (
        len(sequences.alphabet) > max(2, 0.8 * len(found.column)) and max(map(len, values)) > 7
    )
    are_paths = not found.names and joiner("\n".join(values[:1000])) in (">", "->", "→")
    if (is_varied or are_paths) and not options["alphabet"]:
        raise source.error(
            f"the cells of column {found.column.name!r} are paths or nearly all different; if each "
            "is a sequence, give --format tokens, symbols, dna, protein, characters or words, and "
            "if each is one symbol, --format table"
        )
    return replace(sequences, options={"format": "table"})


def _cell_sequences(found: Tokens, options: dict[str, Any], source: Source) -> Sequences:
    """A column whose every cell is a whole sequence."""
    if found.names:
        raise InputError("--id groups cells that are symbols; drop it, or drop --format")
    cells = found.column.without(NO_TOKEN | source.missing).cells(null="")
    if options["format"] == "tokens" and all(c[0] + c[-1] == "[]" for c in cells if c):
        cells = [cell[1:-1].replace("'", '"') for cell in cells]  # Lists, as pandas writes them.
    if not (text := "\n".join(cell.replace("\n", " ") for cell in cells).strip()):
        raise source.error(f"column {found.column.name!r} holds no symbols")
    sequences = in_format(text, options["format"], options | {"lines": "separate"}, source)
    return replace(sequences, notes=(*found.notes, *sequences.notes))


def _column_tokens(sheet: Sheet, options: dict[str, Any]) -> Tokens:
    """A column in the order of `time`, as one sequence for each value of `id`."""
    source, names = sheet.source, sheet.names
    times = select(options["time"], names, source, "--time")
    ids = [] if options["id"] is None else [select_one(options["id"], names, source, "--id")]
    rest = [at for at in range(len(names)) if at not in times + ids]
    if options["column"] is not None:
        rest = [select_one(options["column"], names, source, "--column")]
    if len(rest) != 1:
        raise source.error(f"give --column with one of {listed(names)}")
    if len(set(wanted := rest + ids + times)) < len(wanted):
        raise source.error("--column, --id and --time must name different columns")
    states, *others = sheet.columns(wanted, wanted)
    notes = [*sheet.notes, f"column {states.name!r}"]
    order: Ints = np.arange(len(states))
    if times:
        clock = timeline(others[len(ids) :], options["time_format"], source)
        order = clock.order(source)
        notes.append(f"in order of {clock.name!r}")
    owners: Ints = np.zeros(len(states), np.int32)
    labels: tuple[str, ...] = ()
    if ids:
        column = others[0].sorted()
        owners, labels = column.codes, tuple(column.values)
        if (owners < 0).any():
            raise source.cell_error(int(owners.argmin()), column.name, "the id is missing")
        order = order[np.argsort(owners[order], kind="stable")]
        notes.append(f"a sequence for each {column.name!r}")
    if options["time"] is None and options["format"] in ("auto", "table"):
        _refuse_disorder(sheet, wanted, order, owners[order])
    bounds = np.append(0, np.bincount(owners, minlength=1).cumsum())
    return Tokens(replace(states, codes=states.codes[order]), bounds, notes, labels)


def _refuse_disorder(sheet: Sheet, taken: list[int], order: Ints, owners: Ints) -> None:
    """The order of the rows is not that of time, if every column of times goes back often."""
    columns = sheet.columns([at for at in range(len(sheet.names)) if at not in taken])
    is_inside, disordered = owners[1:] == owners[:-1], []
    for group in time_columns(columns, sheet.source):
        with suppress(InputError):
            clock = timeline(group, None, sheet.source)
            for times in (times[order] for times in clock.readings.values()):
                falls, rises = times[1:] < times[:-1], times[1:] > times[:-1]
                if 3 * np.count_nonzero(falls & is_inside) <= np.count_nonzero(rises & is_inside):
                    return
            disordered.append(clock.name)
    if disordered:
        raise sheet.source.error(
            f"the rows are not in order of {disordered[0]!r}; give "
            f"{sheet.source.option('time', disordered[0])} to sort them, or --time none to take "
            "them as they stand"
        )


def _row_tokens(sheet: Sheet, options: dict[str, Any]) -> Tokens:
    """One sequence in each row, which ends at its last filled cell."""
    source = sheet.source
    wanted = select(options["columns"], sheet.names, source, "--columns")
    ids = [] if options["id"] is None else [select_one(options["id"], sheet.names, source, "--id")]
    if not (wanted := [at for at in wanted if at not in ids]):
        raise source.error("--columns names no column of symbols")
    found = sheet.columns(wanted + ids, {*wanted, *ids})
    names = tuple(found.pop().cells(null="")) if ids else ()
    values, codes = common_codes(found)
    span = f"{len(found):,} columns from {found[0].name!r} to {found[-1].name!r}"
    every = Column("tokens", "text", values=values, codes=codes.ravel())
    cells = Tokens(every, codes[:0, 0], [*sheet.notes, f"each row is a sequence, in {span}"], names)
    cells = tokens.without_traminer_marks(cells, source, options["alphabet"])
    gaps = missing_words(values, NO_TOKEN, source) & NO_TOKEN
    is_token = cells.column.without(gaps).codes.reshape(codes.shape) >= 0
    is_inside = np.logical_or.accumulate(is_token[:, ::-1], axis=1)[:, ::-1]
    column = replace(cells.column, codes=cells.column.codes[is_inside.ravel()])
    bounds = np.append(0, is_inside.sum(axis=1).cumsum())
    return cells._replace(column=column.keeping(column.counts() > 0), bounds=bounds)
