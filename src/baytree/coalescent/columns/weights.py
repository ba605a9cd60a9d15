"""The option `weights`: how much each column counts."""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from baytree._core.errors import InputError
from baytree.data.column_names import select
from baytree.data.columns import Source
from baytree.data.table import Table

Weights: TypeAlias = Mapping[Any, float] | ArrayLike | None

_HEAVIEST = 1000


def weights_by_name(weights: Weights, table: Table) -> dict[Hashable, float]:
    """The checked weights of the columns that were given one."""
    names = list(table.columns)
    used = [name for name in names if table.columns[name] in ("numeric", "categorical")]
    if weights is None:
        return {}
    if hasattr(weights, "items"):  # A mapping, or a Series
        found = {
            names[position]: weight
            for key, weight in weights.items()
            for position in select([key], names, Source(), "weights")
        }
        for name in found.keys() - set(used):
            raise InputError(f"column {name!r} has a weight, but is read as {table.columns[name]}")
    else:
        listed = np.asarray(weights, object)
        if listed.shape != (len(used),):
            raise InputError(
                f"weights must map column names to numbers, or list one for each of the "
                f"{len(used)} numeric and categorical columns"
            )
        found = dict(zip(used, listed, strict=True))
    for name, weight in found.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) <= _HEAVIEST):
            raise InputError(
                f"the weight of column {name!r} must be from 0 to {_HEAVIEST:,}, not {weight!r}"
            )
    return {name: float(weight) for name, weight in found.items()}
