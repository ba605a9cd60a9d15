"""Users' real numbers, checked."""

from typing import Any

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.errors import InputError


def as_floats(values: Any, name: str) -> Floats:
    """The argument `name` as float64, not copied if it is that already. Masked cells are NaN."""
    try:
        if getattr(getattr(values, "dtype", None), "kind", None) == "c":
            raise TypeError("they are complex")
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from None
    masked = isinstance(values, np.ndarray) and hasattr(values, "mask")
    return np.where(values.mask, np.nan, array) if masked else array


def check_level(level: object) -> None:
    """Refuse anything but the probability of an interval."""
    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.9, not {level!r}")
