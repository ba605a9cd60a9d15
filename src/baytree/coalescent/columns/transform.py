"""From a table as it was given to the table that the model sees."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.slicing import slices
from baytree._core.stored import require, require_array
from baytree.coalescent.columns.curves import Bends, Fences
from baytree.data.table import MISSING, Table

_CELLS_IN_CACHE = 2**15


@dataclass(frozen=True, eq=False)
class Transform:
    """How each column is treated. By default, as it is given.

    The model's numeric columns are the given ones that are not `two_valued`, and then the ranks of
    the `ordered` ones. Its categorical columns are the other given ones, and then the two-valued.
    """

    bends: Bends = field(default_factory=Bends)
    fences: Fences = field(default_factory=Fences)  # On the scale of the bends
    two_valued: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    pairs: Floats = field(default_factory=lambda: np.empty((0, 2)))  # Their values
    ordered: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    uses_bounds: bool = False  # Whether "<0.5" counts as a value between its bounds

    def numeric_kept(self, given: Table) -> Ints:
        """The given numeric columns that stay so."""
        return np.delete(np.arange(given.numeric.shape[1]), self.two_valued)

    def categorical_kept(self, given: Table) -> Ints:
        """The given categorical columns that stay so."""
        return np.delete(np.arange(given.codes.shape[1]), self.ordered)

    def curved(self, given: Table, *, by_row: bool = False) -> tuple[Floats, Floats]:
        """The given numeric columns on their new scales, and the log slopes of `curved_columns`.

        Those are summed over the rows, unless `by_row`.
        """
        numeric = with_stand_ins(given) if self.uses_bounds else given.numeric
        columns = self.curved_columns
        log_slopes = np.zeros((len(numeric), len(columns)) if by_row else len(columns))
        numeric = numeric.copy() if len(columns) else numeric
        for curve in (each for each in (self.bends, self.fences) if len(each.columns)):
            among = columns.searchsorted(curve.columns)
            for rows in slices(len(numeric), len(among), budget=_CELLS_IN_CACHE):
                with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
                    cells, slopes = curve.forward(numeric[rows].take(curve.columns, axis=1))
                    logs = np.log(np.where(np.isnan(slopes), 1.0, slopes))
                numeric[rows, curve.columns] = cells
                if by_row:
                    log_slopes[rows, among] += logs
                else:
                    log_slopes[among] += logs.sum(axis=0)
        return numeric, log_slopes

    @property
    def curved_columns(self) -> Ints:
        """The given numeric columns that have a bend or a fence."""
        return np.union1d(self.bends.columns, self.fences.columns)

    def apply(self, given: Table, *, by_row: bool = False) -> tuple[Table, Floats]:
        """These rows as the model sees them, and the log slopes of `curved`."""
        numeric, log_slopes = self.curved(given, by_row=by_row)
        kept, categorical = self.numeric_kept(given), self.categorical_kept(given)
        if not len(self.two_valued) + len(self.ordered):
            is_same = numeric is given.numeric
            return given if is_same else replace(given, numeric=numeric), log_slopes

        ranks, either = given.codes[:, self.ordered], numeric[:, self.two_valued]
        # A new row's third value counts as the nearer of the two.
        codes = np.where(np.isnan(either), MISSING, either > (self.pairs / 2).sum(axis=1))
        numbers, others = given.numeric_names, given.categorical_names
        roles = (
            {numbers[column]: "numeric" for column in kept}
            | {others[column]: "numeric" for column in self.ordered}
            | {others[column]: "categorical" for column in categorical}
            | {numbers[column]: "categorical" for column in self.two_valued}
        )
        table = Table(
            np.hstack([numeric[:, kept], np.where(ranks == MISSING, np.nan, ranks)]),
            np.hstack([given.codes[:, categorical], codes.astype(np.int32)]),
            (*(given.categories[at] for at in categorical), *map(tuple, self.pairs.tolist())),
            roles,
            given.labels,
        )
        return table, log_slopes

    def treatments(self, given: Table) -> dict[Hashable, str]:
        """What becomes of each numeric and categorical column, in a word or two."""
        numbers, others, bends = given.numeric_names, given.categorical_names, self.bends
        words = {name: role for name, role in given.columns.items() if role in _ROLES}
        words |= {numbers[column]: "two-valued" for column in self.two_valued}
        words |= {others[column]: "ordered" for column in self.ordered}
        return words | {
            numbers[column]: "logit" if low and high else "log" if low else "mirrored log"
            for column, low, high in zip(bends.columns, bends.low, bends.high, strict=True)
        }

    def state(self) -> dict[str, Any]:
        """What a saved result holds."""
        return vars(self) | {"bends": self.bends._asdict(), "fences": self.fences._asdict()}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_numeric: int, n_categorical: int) -> "Transform":
        """The checked inverse of `state`, for a table with this many columns of each kind."""
        bends, fences = Bends(**state["bends"]), Fences(**state["fences"])
        found = replace(cls(**state), bends=bends, fences=fences)
        for columns, count in [
            *((each, n_numeric) for each in (bends.columns, fences.columns, found.two_valued)),
            (found.ordered, n_categorical),
        ]:
            require_array(columns, "a list of columns", "i", None, low=0, high=count - 1)
            require((np.diff(columns) > 0).all(), "lists of columns rise")
        for curve in bends, fences:
            for values in curve[1:]:
                require_array(values, "a column's curve", "f", len(curve.columns), low=-np.inf)
        sizes = np.concatenate([bends.widths, bends.low + bends.high, fences.units])
        require((sizes > 0).all() and (bends.low * bends.high >= 0).all(), "curves rise")
        require_array(found.pairs, "pairs", "f", len(found.two_valued), 2)
        require(not np.isin(found.two_valued, found.curved_columns).any(), "kinds are apart")
        return found


_ROLES = ("numeric", "categorical")


def with_stand_ins(table: Table) -> Floats:
    """The numeric cells, with the middle of its bounds, or its one bound, for each censored one."""
    if not len(table.censored):
        return table.numeric
    numeric = table.numeric.copy()
    bounds = np.where(np.isinf(table.bounds), table.bounds[:, ::-1], table.bounds)
    numeric.flat[table.censored] = (bounds / 2).sum(axis=1)
    return numeric
