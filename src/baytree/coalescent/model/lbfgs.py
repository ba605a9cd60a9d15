"""Climb a log posterior by SciPy's L-BFGS, in coordinates that make it about round.

Curvatures here span many orders of magnitude, and change as the point moves. So each axis is scaled
by its own, each ridge gets a coordinate besides, and the search is restarted with fresh scales.
"""

from typing import TYPE_CHECKING

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.progress import Report

if TYPE_CHECKING:
    from baytree.coalescent.model.learning import LogPosterior

_CALLS_PER_START = 15
_RIDGE_UNIT = 0.3  # In widths of the posterior
_LONGEST_FIRST_STEP = 2.0


def maximise(
    target: "LogPosterior", point: Floats, *, most_calls: int, tolerance: float, report: Report
) -> Floats:
    """Climb until a step promises less than `tolerance`, or the calls are about spent."""
    climb = _Climb(target, point, most_calls, report)
    while climb.calls < most_calls and climb.run(tolerance) > tolerance:
        pass
    return climb.point


class _Climb:
    """The best point so far, and the target's value, gradient and curvature there."""

    def __init__(
        self, target: "LogPosterior", point: Floats, most_calls: int, report: Report
    ) -> None:
        self.target, self.most_calls, self.report = target, most_calls, report
        self.point, self.calls = point, 1
        self.value, self.gradient, self.curvature = target(point)

    def run(self, tolerance: float) -> float:
        """Search from the best point, and return the gain."""
        from scipy.optimize import minimize

        start, before, widths = self.point, self.value, self.curvature**-0.5
        ridges = _RIDGE_UNIT * self.target.ridges(self.curvature)

        def moved(steps: Floats) -> Floats:
            return widths * steps[: len(start)] + steps[len(start) :] @ ridges

        def slopes(gradient: Floats) -> Floats:
            return np.append(widths * gradient, ridges @ gradient)

        first = slopes(self.gradient)
        if not first @ first > tolerance:
            return 0.0
        # SciPy's first step has length one, which this makes Newton's step.
        unit = np.linalg.norm(first) * min(1.0, _LONGEST_FIRST_STEP / np.abs(moved(first)).max())

        def loss(steps: Floats) -> tuple[float, Floats]:
            if not steps.any():
                return 0.0, -unit * first
            value, gradient = self._visit(start + unit * moved(steps))
            return before - value, -unit * slopes(gradient)

        def stop_if_flat(_: Floats) -> None:
            if np.square(slopes(self.gradient)).sum() < tolerance:
                raise StopIteration

        calls = min(_CALLS_PER_START, self.most_calls - self.calls)
        options = {"maxfun": calls, "maxls": 6, "ftol": 0.0, "gtol": 0.0}
        with np.errstate(all="ignore"):  # A trial step may overflow, and is then not kept.
            minimize(
                loss, 0 * first, jac=True, method="L-BFGS-B", callback=stop_if_flat, options=options
            )
        return self.value - before

    def _visit(self, point: Floats) -> tuple[float, Floats]:
        self.report(min(self.calls / self.most_calls, 1.0))
        self.calls += 1
        value, gradient, curvature = self.target(point)
        if value > self.value:
            self.point, self.value = point, value
            self.gradient, self.curvature = gradient, curvature
        return value, gradient
