"""Parameters by name. They are held as columns of one array, in the order of the prior's keys."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.errors import InputError
from baytree._core.floats import as_floats
from baytree._core.stored import require
from baytree._core.text import printable
from baytree.smc import checks
from baytree.smc.summaries import moments, quantiles

Shapes: TypeAlias = dict[str, tuple[int, ...]]
"""The shape of each named parameter."""


def split(values: Floats, shapes: Shapes) -> dict[str, Any]:
    """The last axis, shared out among the names. A lone scalar comes as a number."""
    named, start = {}, 0
    for name, shape in shapes.items():
        stop = start + math.prod(shape)
        named[name] = values[..., start:stop].reshape(values.shape[:-1] + shape)[()]
        start = stop
    return named


def join_named(named: Any, shapes: Shapes, leading: tuple[int, ...], what: str) -> Floats:
    """The inverse of `split`, for values with the axes `leading` before their own."""
    if not isinstance(named, Mapping) or set(named) != set(shapes):
        raise InputError(f"{what} must be a dict with the prior's names, {list(shapes)}")
    parts = []
    for name, shape in shapes.items():
        part = as_floats(named[name], what)
        if part.shape != leading + shape:
            raise InputError(f"{what} has shape {part.shape} for {name!r}, not {leading + shape}")
        parts.append(part.reshape(*leading, -1))
    return np.concatenate(parts, axis=-1)


def labels(shapes: Shapes | None, width: int) -> list[str]:
    """A name for each column, such as "mu" and "theta[0]". Unnamed columns are "x[0]" and so on."""
    return [
        f"{name}{list(index) or ''}"
        for name, shape in (shapes or {"x": (width,)}).items()
        for index in np.ndindex(shape)
    ]


def by_name(values: Floats, shapes: Shapes | None, flat: bool) -> dict[str, Any]:
    """As `split`; or a column for each label, if `flat` or if there are no names."""
    if flat or not shapes:
        shapes = dict.fromkeys(labels(shapes, values.shape[-1]), ())
    return split(values.copy(), shapes)


def require_shapes(shapes: Any, values: Any) -> None:
    """Check that a saved file's names cover the last axis of `values`."""
    if shapes is not None:
        sizes = [size for shape in shapes.values() for size in shape]
        require(all(type(size) is int and size > 0 for size in sizes), "shapes are whole numbers")
        width = sum(map(math.prod, shapes.values()))
        require(np.shape(values)[-1:] == (width,), "each column has a name")


class ParameterTable(dict[str, Any]):
    """A table with a row for each parameter. It is a dict of columns, so data frames take it."""

    def __repr__(self) -> str:
        names, *numbers = self.values()
        cells = [list(map(printable, names)), *([f"{x:.4g}" for x in each] for each in numbers)]
        columns = [[heading, *column] for heading, column in zip(self, cells, strict=True)]
        first, *rest = (max(map(len, column)) for column in columns)
        return "\n".join(
            "  ".join([name.ljust(first), *map(str.rjust, row, rest)])
            for name, *row in zip(*columns, strict=True)
        )


def summarise(
    values: Floats, weights: Floats, shapes: Shapes | None, level: float
) -> ParameterTable:
    tail = (1 - checks.fraction("level", level)) / 2
    mean, variance = moments(values, weights)
    table = ParameterTable(
        parameter=labels(shapes, values.shape[1]), mean=mean, std=np.sqrt(variance)
    )
    levels = [tail, 0.5, 1 - tail]
    for q, column in zip(levels, quantiles(values, weights, levels), strict=True):
        table[f"{100 * q:g}%"] = column
    return table
