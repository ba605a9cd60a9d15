"""Calls of a user's function: on arrays or names, on many points or one, here or on an executor."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.errors import InputError
from baytree._core.slicing import slices
from baytree.smc import checks
from baytree.smc.parameters import Shapes, join_named, split

Function: TypeAlias = Callable[[Any], Any]

# A likelihood's temporaries are often (particles, data), which must not grow with the particles.
_ROWS_PER_CALL = 256
_MOST_TASKS = 64
_LEAST_ROWS_PER_TASK = 16


@dataclass(frozen=True)
class Caller:
    """How a sampler's functions take their points, and where they run."""

    shapes: Shapes | None = None
    vectorized: bool = True
    executor: Executor | None = None

    def __call__(
        self, function: Function, name: str, rows: Floats, step: int, *, gradient: bool = False
    ) -> Floats:
        """A number for each row, or a row for each if `function` is a gradient."""
        job = partial(_apply, function, name, self.shapes, self.vectorized, gradient, step)
        if self.executor is None:
            return job(rows)
        least = _LEAST_ROWS_PER_TASK if self.vectorized else 1
        size = least * -(-len(rows) // (least * _MOST_TASKS))
        tasks = [rows[part] for part in slices(len(rows), budget=size)]
        return np.concatenate(list(self.executor.map(job, tasks)))


def share_out(
    shapes: Shapes | None, vectorized: bool, executor: Executor | None, n_runs: int
) -> tuple[Caller, Executor | None]:
    """The executor takes a lone run's calls, or else whole runs: then it is given back."""
    if checks.run_count(n_runs) == 1:
        return Caller(shapes, vectorized, executor), None
    return Caller(shapes, vectorized), executor


def _apply(
    function: Function,
    name: str,
    shapes: Shapes | None,
    vectorized: bool,
    gradient: bool,
    step: int,
    rows: Floats,
) -> Floats:
    values = np.empty(rows.shape if gradient else len(rows))
    for part in slices(len(rows), budget=_ROWS_PER_CALL) if vectorized else range(len(rows)):
        points, shape = rows[part], values[part].shape
        outcome = function(split(points, shapes) if shapes else points)
        if not shape and isinstance(outcome, float):
            values[part] = outcome  # The checks below would cost more than a simple function.
            continue
        if gradient and shapes:
            outcome = join_named(outcome, shapes, shape[:-1], "the gradient")
        elif shape[:1] in ((), (1,)) and np.size(outcome) == values[part].size:
            outcome = outcome if outcome is None else np.reshape(outcome, shape)  # A lone point
        elif isinstance(outcome, float) and not gradient:
            raise InputError(
                f"{name} returned shape () at step {step}, for {shape[0]} points: if it takes one "
                "point at a time, pass vectorized=False"
            )
        values[part] = checks.returned(outcome, shape, name, step)
    return values
