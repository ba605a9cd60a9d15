"""Particles as users hold them: an array or a list of them, or a tuple or dict of those."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.errors import InputError


def take(particles: Any, ancestors: Ints) -> Any:
    """The particles at the indices `ancestors`. No two of them share any state."""

    def rows(part: Any) -> Any:
        if isinstance(part, list):
            chosen: Any = [part[index] for index in ancestors.tolist()]
        else:
            chosen = part.take(ancestors, axis=0)
            if not part.dtype.hasobject:
                return chosen
        firsts = np.unique(ancestors, return_index=True)[1]
        for repeat in np.delete(np.arange(len(ancestors)), firsts):
            chosen[repeat] = copy.deepcopy(chosen[repeat])
        return chosen

    return _apply(rows, particles)


def join(sets: Sequence[Any]) -> Any:
    """Several sets of particles as one."""

    def rows(*parts: Any) -> Any:
        if isinstance(parts[0], list):
            return [particle for part in parts for particle in part]
        return np.concatenate(parts)

    return _apply(rows, *sets)


def check_particles(particles: Any, n: int, source: str, step: int) -> None:
    """Refuse what `take` would misread. NaN is allowed: it may pad a path yet to be filled."""
    for part in _parts(particles):
        if not isinstance(part, list | np.ndarray):
            raise InputError(
                f"{source} returned particles of type {type(part).__name__} at step {step}. Use "
                "arrays, lists, or a tuple or dict of them, or pass select="
            )
        shape = (len(part),) if isinstance(part, list) else part.shape
        if shape[:1] != (n,):
            raise InputError(
                f"{source} returned particles of shape {shape} at step {step}, "
                f"where the first axis must have length {n}"
            )


def _parts(particles: Any) -> Iterator[Any]:
    if isinstance(particles, dict | tuple):
        for part in particles.values() if isinstance(particles, dict) else particles:
            yield from _parts(part)
    else:
        yield particles


def _apply(function: Callable[..., Any], *sets: Any) -> Any:
    first = sets[0]
    if isinstance(first, dict):
        return {key: _apply(function, *(each[key] for each in sets)) for key in first}
    if isinstance(first, tuple):
        parts = [_apply(function, *same) for same in zip(*sets, strict=True)]
        return getattr(first, "_make", tuple)(parts)
    return function(*sets)
