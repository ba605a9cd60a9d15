"""The options that name columns: by name, position or range."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import compress
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from baytree.data.columns import Source, listed

ColumnNames: TypeAlias = Hashable | Iterable[Hashable]


def declared_roles(
    names: Sequence[Hashable],
    source: Source,
    *,
    label: Hashable,
    ignore: ColumnNames,
    categorical: ColumnNames,
    numeric: ColumnNames,
) -> dict[int, str]:
    """The roles that options give, by position. A label or `ignore` wins over a kind."""
    dashes = "--" if source.name else ""
    roles: dict[int, str] = {}
    for role, wanted in [("categorical", categorical), ("numeric", numeric)]:
        for position in [] if wanted is True else select(wanted, names, source, dashes + role):
            if roles.setdefault(position, role) != role:
                raise source.error(f"column {names[position]!r} is both categorical and numeric")
    roles |= dict.fromkeys(select(ignore, names, source, f"{dashes}ignore"), "ignored")
    if label is not None and label is not False:
        roles[select_one(label, names, source, f"{dashes}label")] = "label"
    if numeric is True:
        roles = dict.fromkeys(range(len(names)), "numeric") | roles
    return roles


def select(
    wanted: ColumnNames, names: Sequence[Hashable], source: Source, option: str
) -> list[int]:
    """The positions of the columns that an option names.

    Each is a name, an int position from 0, or text: a position from 1, a range ``first:last`` or
    ``first-last`` of names or positions, or several of those with commas between.
    """
    if wanted is None or wanted is False:
        return []
    if wanted is True:
        return list(range(len(names)))
    index = dict(zip(names, range(len(names)), strict=True))
    is_one = isinstance(wanted, str) or (isinstance(wanted, tuple) and wanted in index)
    items: list[Any] = list(wanted) if isinstance(wanted, Iterable) and not is_one else [wanted]
    if len(items) == len(names) and all(isinstance(item, bool | np.bool_) for item in items):
        return list(compress(range(len(names)), items))
    positions = []
    for item in items:
        is_list = isinstance(item, str) and item not in index
        for part in map(str.strip, str(item).split(",")) if is_list else [item]:
            if not (found := _find(part, index)):
                raise source.error(f"{option}: {_no_such_column(part, names)}")
            positions += found
    return list(dict.fromkeys(positions))


def select_one(wanted: Hashable, names: Sequence[Hashable], source: Source, option: str) -> int:
    """The position of the single column that an option names."""
    positions = select(wanted, names, source, option)
    if len(positions) != 1:
        raise source.error(f"{option} takes one column, but {wanted!r} names {len(positions)}")
    return positions[0]


def _find(item: Hashable, index: dict[Hashable, int]) -> list[int]:
    if item in index:
        return [index[item]]
    if isinstance(item, Integral):
        return [int(item) % len(index)] if -len(index) <= int(item) < len(index) else []
    if not isinstance(item, str):
        return []
    cuts = [at for at, character in enumerate(item) if character in ":-"]
    ends = [(item, item), *((item[:at], item[at + 1 :]) for at in cuts)]
    folded = {name.casefold(): at for name, at in index.items() if isinstance(name, str)}
    numbered = {str(at + 1): at for at in range(len(index))}
    for first, last in ends:
        for start, stop in [
            (index.get(first), index.get(last)),
            (folded.get(first.casefold()), folded.get(last.casefold())),
            (numbered.get(first), numbered.get(last)),
        ]:
            if start is not None and stop is not None:
                step = 1 if start <= stop else -1
                return list(range(start, stop + step, step))
    return []


def _no_such_column(item: Hashable, names: Sequence[Hashable]) -> str:
    import difflib

    close = difflib.get_close_matches(str(item), list(map(str, names)), n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"the columns are {listed(names)}"
    return f"there is no column {item!r}; {hint}"
