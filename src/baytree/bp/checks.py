"""Checks on potentials."""

from typing import Any

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.errors import InputError
from baytree._core.floats import as_floats

MOST_CELLS = 2**30
"""The most numbers in one requested array of draws or joint probabilities."""


def log_potentials(values: Floats, name: str, *, log: bool) -> Floats:
    """A fresh array of the logs of non-negative potentials; with `log` they are logs already."""
    lowest = -np.inf if log else 0.0
    if values.size and not (values.min() >= lowest and values.max() < np.inf):
        place = np.argwhere(~((values >= lowest) & (values < np.inf)))[0].tolist()
        rule = "must not be NaN or +inf" if log else "must be finite and not negative"
        raise InputError(f"{name}{place} is {values[tuple(place)]}, but its values {rule}")
    with np.errstate(divide="ignore"):
        return np.array(values, order="C") if log else np.log(values, order="C")


def whole_numbers(values: Any, name: str) -> Any:
    """A vector of integers, which may have been read from a file as floats."""
    array = as_floats(values, name)
    if array.ndim != 1 or not (np.abs(array) < 2**53).all() or (array != np.rint(array)).any():
        raise InputError(f"{name} must be a vector of whole numbers")
    return array.astype(np.intp)
