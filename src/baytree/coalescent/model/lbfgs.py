"""Maximise a smooth function by L-BFGS, given a guess at its curvature along each axis.

Curvatures here span many orders of magnitude, and change as the point moves. SciPy's version can
use them only by starting afresh, so it takes more passes, and stops short on wide tables.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.progress import Report

Objective = Callable[[Floats], tuple[float, Floats, Floats]]
"""From a point to the value, the gradient and a positive diagonal curvature."""

_MEMORY = 8
_LONGEST_STEP = 2.0


def maximise(
    objective: Objective, point: Floats, *, most_calls: int, tolerance: float, report: Report
) -> Floats:
    """Climb until a step promises less than `tolerance`, or the calls are spent."""
    value, gradient, curvature = objective(point)
    history: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
    step = None
    for call in range(1, most_calls):
        report(call / most_calls)
        if step is None:
            step = _direction(gradient, curvature, history)
            if not step @ gradient > tolerance:
                break
            step *= min(1.0, _LONGEST_STEP / np.abs(step).max())
        trial = objective(point + step)
        if not trial[0] >= value + 1e-4 * (step @ gradient):
            step /= 3
            continue
        if step @ (gradient - trial[1]) > 0:
            history.append((step, gradient - trial[1]))
        point, step = point + step, None
        value, gradient, curvature = trial
    return point


def _direction(
    gradient: Floats, curvature: Floats, history: deque[tuple[Floats, Floats]]
) -> Floats:
    direction, shares = gradient.copy(), []
    for step, change in reversed(history):
        shares.append(step @ direction / (step @ change))
        direction -= shares[-1] * change
    direction /= curvature
    if history:
        step, change = history[-1]
        direction *= step @ change / (change @ (change / curvature))
    for step, change in history:
        direction += step * (shares.pop() - change @ direction / (step @ change))
    return direction
