"""Checks on options, and on what users' functions return."""

from numbers import Real
from typing import Any

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.errors import InputError, whole_number
from baytree._core.limits import check_limit

MOST_PARTICLES = 10**8
MOST_RUNS = 10**6
MOST_STORED_BYTES = 8 * 2**30


class ZeroWeightsError(InputError):
    """Every particle has weight zero, so this run's estimate of the evidence is zero."""


class MixingWarning(UserWarning):
    """Chains had not mixed or particles were too few, so a result is less sure than it seems."""


def particle_count(n_particles: int, least: int = 1) -> int:
    return whole_number("n_particles", n_particles, least=least, most=MOST_PARTICLES)


def run_count(count: int, name: str = "n_runs") -> int:
    return whole_number(name, count, least=1, most=MOST_RUNS)


def fraction(name: str, value: float) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {value!r}")
    return float(value)


def functions(**named: object) -> None:
    for name, function in named.items():
        if not callable(function):
            raise InputError(f"{name} must be a function, not {type(function).__name__}")


def optional_functions(**named: object) -> None:
    functions(**{name: function for name, function in named.items() if function is not None})


def room_for(n_values: int, what: str, remedy: str) -> None:
    """Refuse to store more float64 values than `MOST_STORED_BYTES` allows."""
    check_limit(8 * n_values, MOST_STORED_BYTES, f"bytes for {what}", remedy)


def returned(values: Any, shape: tuple[int, ...], source: str, step: int) -> Floats:
    """What the function `source` returned at `step`, as contiguous floats of the given shape."""
    try:
        array = np.asarray(values, float, "C")
    except (TypeError, ValueError):
        raise InputError(
            f"{source} returned a {type(values).__name__} at step {step}, "
            f"where an array of numbers of shape {shape} is needed"
        ) from None
    if array.shape != shape or values is None:
        found = "None" if values is None else f"shape {array.shape}"
        raise InputError(f"{source} returned {found} at step {step}, where shape {shape} is needed")
    return array


def refuse_nan(values: Floats, source: str, step: int) -> Floats:
    """Pass on log densities, which may be -inf but neither NaN nor +inf."""
    if not values.max(initial=-np.inf) < np.inf:
        particle = int(np.argwhere(~(values < np.inf))[0, 0])
        found = "NaN" if np.isnan(values[particle]).any() else "an infinite value"
        raise InputError(f"{source} returned {found} at step {step}, for particle {particle}")
    return values


def log_densities(values: Any, n: int, source: str, step: int) -> Floats:
    return refuse_nan(returned(values, (n,), source, step), source, step)


def pair(outcome: Any, source: str, step: int) -> tuple[Any, Any]:
    if not isinstance(outcome, tuple) or len(outcome) != 2:
        raise InputError(
            f"{source} returned a {type(outcome).__name__} at step {step}, "
            "where a pair (particles, log weights) is needed"
        )
    return outcome
