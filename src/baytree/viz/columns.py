"""Which of a table's columns a heat map shows, and their colours, in a figure or the report."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from baytree._core.arrays import Array, Bools, Floats, Ints
from baytree.viz.names import short_names
from baytree.viz.palette import CATEGORY_COLOURS, GREYS

if TYPE_CHECKING:
    from baytree.io import Table

FULL_COLOUR = 2.5
"""How many standard deviations from its column's mean a number is when its colour is deepest."""

_MOST_CATEGORIES = 12
_RANKS = ("commonest", "second", "third", "rarer")


@dataclass
class Column:
    """`place` counts the numeric columns and then the categorical, whose `values` are codes.

    A cell given as "<0.5" or ">100" has its limit in `values`, and -1 or 1 in `sides`.
    """

    name: Hashable
    place: int
    values: Array
    sides: Ints
    categories: tuple[Hashable, ...] | None
    is_annotation: bool
    colours: list[str] = field(default_factory=list)

    def centre_and_spread(self) -> tuple[float, float]:
        known = self.values[~np.isnan(self.values)]
        if not (size := float(np.abs(known).max(initial=0))):
            return 0.0, 1.0
        scaled: Floats = known / size  # Or squares could overflow.
        return size * float(scaled.mean()), size * max(float(scaled.std()), 1e-12)


def missing(table: "Table") -> Bools:
    """Whether each cell is missing, with the columns by `Column.place`."""
    return np.hstack([np.isnan(table.numeric), table.codes < 0])


def choose(
    table: "Table",
    most: int,
    annotations: Iterable[Hashable] = (),
    telling: Iterable[Hashable] = (),
) -> list[Column]:
    """Columns to show, best first: annotations, then `telling` ones, then the best observed."""
    names, n_numeric = table.numeric_names + table.categorical_names, table.numeric.shape[1]
    places, outside = {name: place for place, name in enumerate(names)}, list(annotations)
    by_gaps = np.argsort(missing(table).sum(axis=0), kind="stable").tolist()
    chosen = dict.fromkeys([*(places[name] for name in (*outside, *telling)), *by_gaps])
    limited_rows, limited_places = np.divmod(table.censored, max(n_numeric, 1))
    columns = []
    for place in list(chosen)[:most]:
        at, name = place - n_numeric, names[place]
        values = (table.numeric[:, place] if at < 0 else table.codes[:, at]).copy()
        sides, is_own = np.zeros(len(table), np.int8), limited_places == place
        rows, (low, high) = limited_rows[is_own], table.bounds[is_own].T
        values[rows], sides[rows] = (
            np.where(np.isinf(high), low, high),
            np.where(np.isinf(high), 1, -1),
        )
        categories = None if at < 0 else table.categories[at]
        columns.append(Column(name, place, values, sides, categories, name in outside))
    return columns


def in_order(columns: list[Column]) -> list[Column]:
    """From left to right."""
    return sorted(columns, key=lambda column: (not column.is_annotation, column.place))


def colour_categories(columns: list[Column]) -> list[tuple[str, list[tuple[str, str]]]]:
    """Set each column's `colours`, and return the key: headings, each with names and colours.

    No colour has two meanings. It stands for one category of one column or, if that would take too
    many, for one value in whichever fitted column holds it, as in an alignment. A column for which
    too few are left is shaded grey, by how common each category is.
    """
    columns = [column for column in columns if column.categories]
    wanted = sum(min(len(column.categories or ()), _MOST_CATEGORIES) for column in columns)
    taken: dict[Hashable, str] = {}
    users: dict[tuple[Hashable, str], list[str]] = defaultdict(list)
    for column, name in zip(columns, short_names((c.name for c in columns), 24), strict=True):
        categories = column.categories or ()
        counts = np.bincount(column.values + 1, minlength=len(categories) + 1)[1:]
        commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES].tolist()
        own = column.place if column.is_annotation or wanted <= len(CATEGORY_COLOURS) else None
        meanings = {code: (own, categories[code]) for code in sorted(commonest)}
        new = [meaning for meaning in meanings.values() if meaning not in taken]
        column.colours = [GREYS[-1]] * len(categories)
        if len(taken) + len(new) <= len(CATEGORY_COLOURS):
            taken.update(zip(new, CATEGORY_COLOURS[len(taken) :], strict=False))
            entries = [(code, categories[code], taken[each]) for code, each in meanings.items()]
        else:
            entries = list(zip(commonest, _RANKS, GREYS, strict=False))
        for code, value, colour in entries:
            column.colours[code] = colour
            users[value, colour].append(name)
        if len(entries) < len(categories) and entries[-1][-1] != GREYS[-1]:
            users[_RANKS[-1], GREYS[-1]].append(name)
    return _key(users)


def _key(users: dict[tuple[Hashable, str], list[str]]) -> list[tuple[str, list[tuple[str, str]]]]:
    """Given the columns in which each value has each colour."""
    shared = (names for (_, colour), names in users.items() if names[1:] and colour not in GREYS)
    sharers = set().union(*shared)
    groups = defaultdict(list)
    values = short_names((value for value, _ in users), 24)
    for value, ((_, colour), names) in zip(values, users.items(), strict=True):
        heading = names[0]
        if names[1:] or (heading in sharers and len(sharers) > 3):
            heading = "other categories" if colour in GREYS else "in any column"
        groups[heading].append((value, colour))
    return list(groups.items())
