"""Observations as a filter takes them: an item for each step, None where there is none."""

import math
from collections.abc import Iterable, Mapping, Set
from numbers import Real
from typing import Any

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.errors import InputError

_FLOATS = (float, np.floating)


def read_items(items: Any, name: str) -> list[Any]:
    """The items of a sequence, or the rows of an array or a data frame."""
    if isinstance(items, Mapping | Set) or not isinstance(items, Iterable):
        raise InputError(f"{name} must be a sequence, not {type(items).__name__}")
    if hasattr(items, "__array__"):  # A data frame iterates over columns, not rows.
        items = np.atleast_1d(np.asanyarray(items))
    if not (listed := list(items)):
        raise InputError(f"there are no {name}")
    return listed


def read_observations(observations: Any) -> list[Any]:
    return [read_observation(y) for y in read_items(observations, "observations")]


def read_observation(y: Any) -> Any:
    """A row of numbers, however it is held, becomes an array with NaN in its gaps."""
    if _is_gap(y):
        return None
    if isinstance(y, _FLOATS):
        return y
    if isinstance(y, np.ma.MaskedArray):
        y = np.where(y.mask, np.nan, y.data) if y.mask.any() else y.data
    elif isinstance(y, list) or (isinstance(y, np.ndarray) and y.dtype == object and y.ndim):
        cells = [np.nan if _is_gap(cell) else cell for cell in y]
        y = np.array(cells) if all(isinstance(cell, Real) for cell in cells) else y
    # A tuple or a Series keeps its type, since the model may read it by name.
    if isinstance(y, tuple) or hasattr(y, "isna"):
        return None if len(y) and all(map(_is_gap, y)) else y
    blank = isinstance(y, np.ndarray) and y.dtype.kind == "f" and y.size and np.isnan(y).all()
    return None if blank else y


def _is_gap(value: Any) -> bool:
    if isinstance(value, _FLOATS):
        return math.isnan(value)
    return value is None or type(value).__name__ == "NAType"  # That is pandas' missing value.


def as_series(steps: list[Any]) -> Floats | None:
    """The observations as one array for a figure, if they are numbers of one shape."""
    try:
        seen = np.array([y for y in steps if y is not None], dtype=float)
    except (TypeError, ValueError):
        return None
    series = np.full((len(steps), *seen.shape[1:]), np.nan)
    series[[y is not None for y in steps]] = seen
    return series
