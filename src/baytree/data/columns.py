"""One column of a source, before it is given a role."""

import datetime
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import compress, count
from numbers import Integral, Real
from typing import Any

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.errors import InputError
from baytree._core.limits import check_limit
from baytree._core.slicing import CELLS_PER_BLOCK, slices
from baytree.data import limits

ROW_NAMES = "row names"
"""The name of a first column that has none, as R and pandas write it."""


@dataclass(frozen=True)
class Source:
    """Where cells come from: how they are spelled there, and how a message points at them.

    Attributes
    ----------
    name
        The file's name, or None for data in memory.
    decimal
        The decimal mark of a column that does not show its own.
    doubtful_marks
        The marks that, in "1,234" or "1.234", may as well be decimal as group digits.
    decimal_is_declared
        Whether `decimal` holds for every column.
    missing
        Further spellings of a missing cell.
    line_of
        The line of the file that holds a row.
    row_names
        For rows that are on no one line.
    """

    name: str | None = None
    decimal: str = "."
    doubtful_marks: str = ""
    decimal_is_declared: bool = False
    missing: frozenset[str] = frozenset()
    line_of: Callable[[int], int] | None = None
    row_names: Sequence[str] = ()

    def error(self, message: str) -> InputError:
        return InputError(f"{self.name}: {message}" if self.name else message)

    def cell_error(self, row: int, column: Hashable, message: str) -> InputError:
        name = self.row_names[row] if self.row_names else row + bool(self.name)
        place = f"line {self.line_of(row)}" if self.line_of else f"row {name!r}"
        return self.error(f"{place}, column {column!r}: {message}")

    def option(self, name: str, value: object) -> str:
        """An option as the user would write it."""
        if self.name is None:
            return f"{name}={value!r}" if name == "label" else f"{name}=[{value!r}]"
        import shlex

        return f"--{name} {shlex.quote(str(value))}"

    def check_rows(self, rows: int, least: int) -> None:
        if rows < least:
            found = {0: "no rows", 1: "only one row"}.get(rows, f"only {rows} rows")
            raise self.error(f"the table has {found}, and needs at least {least}")

    def check_size(self, rows: int, columns: int) -> None:
        check_limit(rows, limits.MAX_ROWS, "rows")
        check_limit(columns, limits.MAX_COLUMNS, "columns")
        check_limit(rows * columns, limits.MAX_CELLS, "cells")


@dataclass(frozen=True, eq=False)
class Column:
    """A column's cells: `numbers`, or else `codes` into its distinct `values`.

    `kind` is "integer" or "real" for numbers (NaN where null), and otherwise "text", "category",
    "date" or "other" (code -1 where null). Work on text is thus done once for each distinct value.
    `given` holds Python objects as they came, so that labels are neither stripped nor converted.
    `bounds` has the row, low and high of each number that is known only to lie between the two.
    `is_ordered` categories keep the order of `values`; `is_index` marks a saved frame's index.
    """

    name: Hashable
    kind: str
    numbers: Floats = field(default_factory=lambda: np.empty(0))
    values: list[Any] = field(default_factory=list)
    codes: Ints = field(default_factory=lambda: np.empty(0, np.int32))
    given: list[Any] | None = None
    bounds: Floats | None = None
    is_ordered: bool = False
    is_index: bool = False

    @property
    def is_numbers(self) -> bool:
        return self.kind in ("integer", "real")

    def __len__(self) -> int:
        return len(self.numbers if self.is_numbers else self.codes)

    def counts(self) -> Ints:
        """How many cells hold each of `values`."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def observed(self) -> int:
        """How many cells of text are not null."""
        return int(np.count_nonzero(self.codes >= 0))

    def first_row(self, wanted: Bools) -> int:
        """The first row that holds one of the `wanted` values."""
        return int(np.append(wanted, False)[self.codes].argmax())

    def cells(self, null: object = None) -> list[Any]:
        """The value in each row."""
        if self.given is not None:
            return self.given
        column = self.coded()
        if len(column.values) == len(column) and np.all(np.diff(column.codes) == 1):
            return column.values
        return np.fromiter([*column.values, null], object)[column.codes].tolist()  # type: ignore[no-any-return]

    def coded(self) -> "Column":
        """This column as distinct values and codes. Whole numbers become ints."""
        if not self.is_numbers:
            return self
        if self.values:  # Large integers, which `numbers` rounds.
            return Column(self.name, "category", values=self.values, codes=self.codes)
        distinct, codes = np.unique(self.numbers, return_inverse=True)
        distinct = distinct[~np.isnan(distinct)]
        codes = np.where(codes < len(distinct), codes, -1).astype(np.int32)
        whole = np.all((distinct == np.rint(distinct)) & (np.abs(distinct) < 2**63))
        values = (distinct.astype(np.int64) if whole else distinct).tolist()
        return Column(self.name, "category", values=values, codes=codes)

    def spelled(self) -> "Column":
        """This column with its values as text."""
        if self.kind == "text":
            return self
        column = self.coded()
        return column.renamed(list(map(str, column.values)), "text")

    def without(self, unwanted: Collection[Any]) -> "Column":
        """This column with the `unwanted` values made null."""
        kept = ~np.fromiter(map(unwanted.__contains__, self.values), bool, len(self.values))
        return self.keeping(kept)

    def keeping(self, kept: Bools) -> "Column":
        if kept.all():
            return self
        return self.recoded(
            list(compress(self.values, kept)), np.where(kept, kept.cumsum() - 1, -1)
        )

    def renamed(self, values: list[Any], kind: str | None = None) -> "Column":
        """This column with a new value for each old one. Those that become equal are merged."""
        distinct, new_codes = factorize(values)
        return self.recoded(distinct, new_codes, kind)

    def normalized(self) -> "Column":
        """This column of text with the two spellings of an accented letter made one."""
        if all(map(str.isascii, self.values)):
            return self
        return self.renamed([unicodedata.normalize("NFC", value) for value in self.values])

    def notes_on_twins(self) -> list[str]:
        """A note on text such as "Male" beside "male.", which may be a slip or meant."""
        plain = [unicodedata.normalize("NFKC", value).lower().rstrip(".") for value in self.values]
        if len(uses := Counter(plain)) == len(plain):
            return []
        twins = [value for value, key in zip(self.values, plain, strict=True) if uses[key] > 1]
        return [f"in column {self.name!r} these are different categories: {listed(twins)}"]

    def sorted(self) -> "Column":
        """This column with its values in order, so that codes do not depend on the rows' order."""
        if self.is_ordered:
            return self
        keys = self.values if len(set(map(type, self.values))) == 1 else list(map(str, self.values))
        order = sorted(range(len(keys)), key=keys.__getitem__)
        if order == list(range(len(order))):
            return self
        return self.recoded(list(map(self.values.__getitem__, order)), np.argsort(order))

    def in_order_of(self, levels: Iterable[Any]) -> "Column":
        """This column as ordered categories."""
        rank = {level: at for at, level in enumerate(levels)}
        order = np.argsort([rank[value] for value in self.values])
        column = self.recoded([self.values[at] for at in order], np.argsort(order))
        return replace(column, given=self.given, is_ordered=True)

    def recoded(self, values: list[Any], new_codes: Ints, kind: str | None = None) -> "Column":
        codes = np.append(new_codes, -1).astype(np.int32).take(self.codes)
        return replace(self, kind=kind or self.kind, values=values, codes=codes, given=None)


def factorize(cells: Sequence[Any]) -> tuple[list[Any], Ints]:
    """The distinct cells in order of appearance, and each cell's index among them."""
    return factorize_batches(cells[part] for part in slices(len(cells), budget=CELLS_PER_BLOCK))


def factorize_batches(batches: Iterable[Sequence[Any]]) -> tuple[list[Any], Ints]:
    """`factorize` for cells that come a batch at a time."""
    index: dict[Any, int] = defaultdict(count().__next__)
    codes = [np.fromiter(map(index.__getitem__, batch), np.int32, len(batch)) for batch in batches]
    return list(index), np.concatenate([np.empty(0, np.int32), *codes])


def common_codes(columns: Sequence[Column]) -> tuple[list[Any], Ints]:
    """The values of all these columns, and (rows, columns) codes into them."""
    values, new_codes = factorize([value for column in columns for value in column.values])
    parts = np.split(new_codes, np.cumsum([len(column.values) for column in columns])[:-1])
    recoded = (column.recoded(values, part) for column, part in zip(columns, parts, strict=True))
    return values, np.column_stack([column.codes for column in recoded])


def text_column(name: Hashable, values: list[str], codes: Ints) -> Column:
    """A column of text, without the spaces around its cells. An empty cell is null."""
    column = Column(name, "text", values=values, codes=codes)
    if (stripped := list(map(str.strip, values))) != values:
        column = column.renamed(stripped)
    return column.without({""}) if "" in column.values else column


def object_column(name: Hashable, cells: list[Any], *, is_category: bool = False) -> Column:
    """A column of any Python objects, of the kind that their types suggest."""
    return replace(_by_types(name, cells, is_category), given=cells)


def _by_types(name: Hashable, cells: list[Any], is_category: bool) -> Column:
    try:
        values, codes = factorize(cells)
    except TypeError:  # Lists and the like.
        return Column(name, "other", codes=np.full(len(cells), -1, np.int32))
    column = Column(name, "category", values=values, codes=codes)
    if set(map(type, values)) != {str}:
        column = column.keeping(~np.fromiter(map(_is_null, values), bool, len(values)))
    if is_category:
        return column
    types = set(map(type, column.values))

    def all_are(bases: Any) -> bool:
        return all(issubclass(found, bases) for found in types)

    if not types or any(issubclass(found, str) for found in types):
        column = column if types == {str} else column.renamed(list(map(str, column.values)))
        return text_column(name, column.values, column.codes)
    if all_are(datetime.date | datetime.time | datetime.timedelta | np.datetime64):
        return Column(name, "date", values=column.values, codes=column.codes)
    if bool not in types and all_are(Real | Decimal):
        numbers = np.array([*column.values, np.nan], float)[column.codes]
        kind = "integer" if all_are(Integral) else "real"
        return Column(name, kind, numbers, column.values, column.codes)
    return column


def _is_null(value: object) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def listed(items: Collection[Any], most: int = 8) -> str:
    """A few of `items`, for a message."""
    shown = ", ".join(repr(item)[:60] for item, _ in zip(items, range(most), strict=False))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"
