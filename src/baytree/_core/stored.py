"""Checks on what a saved file holds. Kernels trust their arrays, so nothing unchecked reaches them.

Each raises a plain `ValueError`, which `load` reports as a damaged file.
"""

from typing import Any

import numpy as np


def require(holds: Any, what: str) -> None:
    """`what` states the rule, as "heights rise"."""
    if not holds:
        raise ValueError(f"it breaks the rule that {what}")


def require_array(
    values: Any,
    name: str,
    kinds: str,
    *shape: int | None,
    low: float | None = None,
    high: float | None = None,
) -> None:
    """An array of one of NumPy's `kinds`, of this shape (None for any length), within the bounds.

    The bounds are inclusive, and NaN is outside any.
    """
    require(isinstance(values, np.ndarray) and values.dtype.kind in kinds, f"{name} has its type")
    fits = all(wanted in (None, size) for wanted, size in zip(shape, values.shape, strict=False))
    require(values.ndim == len(shape) and fits, f"the size of {name} agrees with the rest")
    if values.size:
        require(low is None or values.min() >= low, f"{name} is at least {low}")
        require(high is None or values.max() <= high, f"{name} is at most {high}")


def require_axes(state: dict[str, Any], axes: dict[str, str]) -> None:
    """Arrays of numbers whose axes, named by letters, have one size for each letter.

    In ``{"means": "t*", "weights": "tn?"}``, "*" allows more axes and "?" allows None. No named
    axis is empty, unless its letter is a capital.
    """
    sizes: dict[str, int] = {}
    for name, pattern in axes.items():
        if (values := state[name]) is None and "?" in pattern:
            continue
        letters, shape = pattern.rstrip("*?"), np.shape(values)
        for letter, size in zip(letters, shape, strict=False):
            require(sizes.setdefault(letter, size) or letter.isupper(), f"{name} is not empty")
        more = shape[len(letters) :] if "*" in pattern else ()
        require_array(values, name, "biuf", *map(sizes.get, letters), *more)
