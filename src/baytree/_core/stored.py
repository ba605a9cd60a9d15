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
