"""Tables of mixed columns as arrays."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.result import Saveable
from baytree.data.origin import Origin

MISSING = -1


@dataclass(frozen=True, eq=False, repr=False)
class Table(Saveable):
    """Rows of numeric and categorical cells, any of which may be missing.

    `as_table` and `read_table` build one.

    Attributes
    ----------
    numeric
        (rows, numeric columns) float64, finite or NaN for a missing cell.
    codes
        (rows, categorical columns) int32 indices into `categories`, or `MISSING`.
    categories
        The values of each categorical column.
    columns
        Every column of the source, in order, and how it was read: "numeric", "categorical",
        "label" or "ignored". The columns of `numeric` and `codes` keep this order.
    labels
        One for each row: the label column, a frame's index, or else the row numbers.
    notes
        How the source was read, in short phrases for a person.
    origin
        What `restore` needs to give back the kind of table that was given.
    unseen
        Flat indices into `codes` of the cells that `encode` made missing, since their category
        was new.
    censored, bounds
        Flat indices into `numeric` of the missing cells that were given as "<0.5" or ">100", and
        (len(censored), 2) limits between which each lies.
    ordered
        The categorical columns whose `categories` are in a declared order.
    integers
        The numeric columns that were of an integer type, or spelled without a decimal mark.
    """

    numeric: Floats
    codes: Ints
    categories: tuple[tuple[Hashable, ...], ...]
    columns: dict[Hashable, str]
    labels: tuple[Hashable, ...]
    notes: tuple[str, ...] = ()
    origin: Origin = field(default_factory=Origin)
    unseen: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    censored: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    bounds: Floats = field(default_factory=lambda: np.empty((0, 2)))
    ordered: tuple[Hashable, ...] = ()
    integers: tuple[Hashable, ...] = ()

    def __len__(self) -> int:
        return len(self.numeric)

    def __repr__(self) -> str:
        roles = ", ".join(f"{n} {role}" for role, n in Counter(self.columns.values()).items())
        return f"Table({len(self):,} rows; columns: {roles})"

    @property
    def numeric_names(self) -> tuple[Hashable, ...]:
        """The name of each column of `numeric`."""
        return tuple(name for name, role in self.columns.items() if role == "numeric")

    @property
    def categorical_names(self) -> tuple[Hashable, ...]:
        """The name of each column of `codes`."""
        return tuple(name for name, role in self.columns.items() if role == "categorical")

    def encode(self, rows: Any) -> "Table":
        """Read new rows in this table's columns and categories.

        Named columns may come in any order, and label and ignored columns may be left out. A
        category that this table lacks counts as missing.

        Examples
        --------
        >>> from baytree.io import as_table
        >>> table = as_table([[1.5, "red"], [2.5, "blue"], [0.5, "red"]])
        >>> table.encode([[3.0, "red"], [1.0, "green"]]).codes.tolist()
        [[1], [-1]]
        """
        from baytree.data.frames import encode_rows

        return encode_rows(self, rows)

    def restore(self, numeric: Floats, codes: Ints) -> Any:
        """The table as it was given, with its missing cells taken from these arrays.

        An array, a nested list or a frame comes back as one, with its other cells, order, index
        and types. A table read from a file comes back as a `Table`.

        Examples
        --------
        >>> from baytree.io import as_table
        >>> table = as_table([[1.5, "red"], [None, "blue"], [0.5, None], [0.5, "red"]])
        >>> table.restore(np.full((4, 1), 9.0), np.zeros((4, 1), int))
        [[1.5, 'red'], [9.0, 'blue'], [0.5, 'blue'], [0.5, 'red']]
        """
        from baytree.data.filling import restore

        return restore(self, numeric, codes)

    def _state(self) -> dict[str, Any]:
        from baytree.data.storing import saved_origin

        return super()._state() | {"origin": saved_origin(self)}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        from baytree.data.storing import check_table

        check_table(table := cls(**state))
        return table

    @classmethod
    def _from_version_1(cls, state: dict[str, Any]) -> dict[str, Any]:
        from baytree.data.storing import upgraded

        return upgraded(state)
