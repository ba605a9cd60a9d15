"""New rows in the columns and categories of a table that was fitted."""

import dataclasses
from collections.abc import Hashable, Sequence

import numpy as np

from baytree.data.columns import Column, Source, listed
from baytree.data.numerals import without_missing
from baytree.data.origin import Origin
from baytree.data.roles import Reading, assemble, read_as
from baytree.data.table import MISSING, Table


def matched_names(fitted: Table, names: Sequence[Hashable] | int, source: Source) -> list[Hashable]:
    """The fitted name of each new column. Columns without names are given as their number."""
    used = [name for name, role in fitted.columns.items() if role in ("numeric", "categorical")]
    if not isinstance(names, int) and list(fitted.columns) == list(range(len(fitted.columns))):
        names = names if set(names) <= set(fitted.columns) else len(names)
    if isinstance(names, int):
        if names not in (len(used), len(fitted.columns)):
            raise source.error(
                f"the new rows have {names} columns, but the fitted table has {len(fitted.columns)}"
            )
        return used if names == len(used) else list(fitted.columns)
    by_text = {str(name): name for name in fitted.columns}
    names = [by_text.get(str(name), name) for name in names]
    problems = []
    if absent := dict.fromkeys(used).keys() - set(names):
        problems.append(f"lack {listed([name for name in used if name in absent])}")
    if extra := [name for name in names if name not in fitted.columns]:
        problems.append(f"have {listed(extra)} besides")
    if problems:
        raise source.error(
            f"the new rows must have the fitted table's columns, but they {' and '.join(problems)}"
        )
    return names


def match_table(
    fitted: Table,
    columns: Sequence[Column],
    source: Source,
    origin: Origin,
    *,
    index: Sequence[Hashable] | None = None,
    notes: Sequence[str] = (),
) -> Table:
    """Read columns, which carry their fitted names, as `fitted` read its own."""
    given = {column.name: column for column in columns}
    categories = dict(zip(fitted.categorical_names, fitted.categories, strict=True))
    readings, unseen, notes = [], [], list(notes)
    for name, role in fitted.columns.items():
        if role == "categorical":
            column = without_missing(given[name], source, categories[name])
            recoded, new_values = _recode(column, categories[name])
            readings.append(Reading(role, recoded))
            unseen.append((recoded.codes == MISSING) & (column.codes != MISSING))
            if new_values:
                notes.append(f"new in column {name!r}, and taken as missing: {listed(new_values)}")
        elif name in given:
            readings.append(read_as(given[name], role, source))
    table = assemble(readings, source, origin, index, notes)
    origin = dataclasses.replace(origin, names=tuple(given))
    return dataclasses.replace(table, origin=origin, unseen=np.flatnonzero(np.transpose(unseen)))


def _recode(column: Column, categories: tuple[Hashable, ...]) -> tuple[Column, list[Hashable]]:
    """Match by value or else by spelling: a file's "3" and "TRUE" are a frame's 3 and True."""
    code_of: dict[Hashable, int] = {_spelling(value): code for code, value in enumerate(categories)}
    code_of |= {value: code for code, value in enumerate(categories)}
    codes = [code_of.get(value, code_of.get(_spelling(value), MISSING)) for value in column.values]
    new_values = [value for value, code in zip(column.values, codes, strict=True) if code < 0]
    return column.recoded(list(categories), np.array(codes, np.int32)), new_values


def _spelling(value: Hashable) -> str:
    text = str(value)
    return text.lower() if text.lower() in ("true", "false") else text.removesuffix(".0")
