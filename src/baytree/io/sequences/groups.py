"""A table's sequences, sorted into groups by one of its columns."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from baytree._core.errors import InputError
from baytree._core.text import counted
from baytree.data.column_names import select, select_one
from baytree.data.columns import Column
from baytree.data.numerals import NO_TOKEN, without_missing
from baytree.data.symbols import Sequences
from baytree.io.opening import open_input
from baytree.io.output import Path
from baytree.io.sequences.cell_sequences import sequence_sheet, sheet_sequences
from baytree.io.sequences.letters import record_format
from baytree.io.sequences.sequence_files import checked_options, finished, read_sequences
from baytree.io.tables.sheet import Sheet


def read_groups(source: Path, by: Hashable, **options: Any) -> dict[str, Sequences]:
    r"""Read a table's sequences, grouped by the values of its column `by`, over one alphabet.

    The options are those of `read_sequences`. Sequences with no group are left out, with a note.

    Examples
    --------
    >>> from pathlib import Path
    >>> path = Path("careers.csv")
    >>> _ = path.write_text("sex,y1,y2\nf,job,job\nm,study,job\nf,study,job\n", encoding="utf-8")
    >>> groups = read_groups(path, "sex", columns="y1:y2")
    >>> {name: len(group) for name, group in groups.items()}
    {'f': 2, 'm': 1}
    """
    options = checked_options(**(read_sequences.__kwdefaults__ or {}) | options)
    if options["spikes"] is not None:
        raise InputError("--by does not go with --spikes; give a file for each group")
    with open_input(source, options["encoding"]) as opened:
        if record_format(opened.head_text()):
            raise InputError(f"--by names a column, and {opened.name} is not a table")
        sheet = sequence_sheet(opened, options)
    at = select_one(by, sheet.names, sheet.source, "--by")
    for option in "column", "columns":
        if at in select(options[option], sheet.names, sheet.source, f"--{option}"):
            raise sheet.source.error(f"--by and --{option} both name {sheet.names[at]!r}")
    has_cells_of_symbols = options["columns"] is None and options["format"] in ("auto", "table")
    if has_cells_of_symbols and options["id"] is None:
        options["id"] = sheet.names[at]
    found = finished(sheet_sequences(sheet, options), options, opened.name)
    groups = _group_of_each(
        without_missing(sheet.columns([at], [at])[0], sheet.source), sheet, options
    )
    if len(groups) != len(found):
        raise sheet.source.error(
            "some cell of --column holds no symbol; correct it or leave it out"
        )
    notes = [*found.notes, f"grouped by {groups.name!r}"]
    if absent := len(groups) - groups.observed():
        notes.append(f"left out {counted(absent, 'sequence')} with no {groups.name!r}")
    found = replace(found, notes=tuple(notes))
    groups = groups.keeping(groups.counts() > 0).sorted()
    return {name: found.chosen(groups.codes == code) for code, name in enumerate(groups.values)}


def _group_of_each(by: Column, sheet: Sheet, options: dict[str, Any]) -> Column:
    """The column `by`, with a row for each sequence."""
    if options["columns"] is not None:
        return by
    option = "column" if options["id"] is None else "id"
    at = select_one(options[option], sheet.names, sheet.source, f"--{option}")
    (column,) = sheet.columns([at], [at])
    if option == "column":
        return replace(
            by, codes=by.codes[column.without(NO_TOKEN | sheet.source.missing).codes >= 0]
        )
    ids, is_known = column.sorted(), by.codes >= 0
    codes = np.full(len(ids.values), -1, np.int32)
    codes[ids.codes[is_known]] = by.codes[is_known]
    if (differs := is_known & (codes[ids.codes] != by.codes)).any():
        row = int(differs.argmax())
        message = f"another row of {ids.values[ids.codes[row]]!r} is in another group"
        raise sheet.source.cell_error(row, by.name, message)
    return replace(by, codes=codes)
