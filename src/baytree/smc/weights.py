"""Importance weights, kept as logs so that none overflows."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.exp import fast_exp, fast_max
from baytree._core.jit import kernel, vector_kernel


@dataclass(slots=True)
class Weights:
    """Weights that sum to one, and the effective sample size 1 / sum(w^2).

    The log of weight i is `logs[i] - peak - log_total`, which is known even if it underflows.
    """

    values: Floats
    logs: Floats
    peak: float
    log_total: float
    ess: float

    @classmethod
    def equal(cls, n: int) -> Self:
        return cls(np.full(n, 1 / n), np.zeros(n), 0.0, math.log(n), float(n))

    def times(self, log_factors: Floats) -> tuple["Weights", float]:
        """Multiply by exp(log_factors), giving new weights and the log of the mean factor.

        That log is -inf if no weight is left, and NaN if a factor is NaN or +inf. The new weights
        then mean nothing.
        """
        n = len(self.logs)
        values, logs = np.empty(n), np.empty(n)
        peak, log_total, ess = _multiply(self.logs, self.peak, log_factors, values, logs)
        return Weights(values, logs, peak, log_total, ess), peak + (log_total - self.log_total)


@kernel
def _multiply(
    old: Floats, old_peak: float, log_factors: Floats, values: Floats, logs: Floats
) -> tuple[float, float, float]:
    for i in range(len(old)):
        logs[i] = old[i] - old_peak + log_factors[i]
    peak = fast_max(logs)
    if peak == -np.inf:
        peak = 0.0
    for i in range(len(old)):
        values[i] = fast_exp(logs[i] - peak)
    total, squares = _sums(values)
    scale = 1 / total
    for i in range(len(old)):
        values[i] *= scale
    return peak, np.log(total), total * total / squares


@vector_kernel
def _sums(values: Floats) -> tuple[float, float]:
    total = squares = 0.0
    for i in range(len(values)):
        total += values[i]
        squares += values[i] * values[i]
    return total, squares
