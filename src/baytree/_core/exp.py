"""An exponential and a maximum that vectorise inside kernels, where `math.exp` and `max` do not."""

import math
from typing import Any

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.jit import inline_kernel

_LOG2_E = 1 / math.log(2)
_LN2_HIGH = 0.6931471803691238  # Its low bits are zero, so that whole multiples of it are exact.
_LN2_LOW = 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # Adding it leaves the nearest integer in a float's low bits.
_SMALLEST = -708.0
_TAYLOR = tuple(1 / math.factorial(power) for power in range(14))
_MAGNITUDE = 2**63 - 1


@inline_kernel
def fast_exp(x: float) -> float:
    """exp(x) to a few units in the last place, for x <= 709. It is 0 below -708; NaN stays NaN."""
    bounded = _SMALLEST if x < _SMALLEST else x
    rounded = np.float64(bounded * _LOG2_E + _ROUNDER)
    twos = rounded - _ROUNDER
    r = bounded - twos * _LN2_HIGH - twos * _LN2_LOW
    c, r2 = _TAYLOR, r * r
    r4 = r2 * r2
    low = c[2] + c[3] * r + (c[4] + c[5] * r) * r2
    middle = c[6] + c[7] * r + (c[8] + c[9] * r) * r2
    high = c[10] + c[11] * r + (c[12] + c[13] * r) * r2
    series = 1 + (r + r2 * (low + r4 * (middle + r4 * high)))
    scale = np.int64((rounded.view(np.int64) + 1023) << 52).view(np.float64)
    return 0.0 if x < _SMALLEST else series * scale


@inline_kernel
def _ordered(bits: Any) -> Any:
    """Map a float's bits to an integer that sorts as the float does. It is its own inverse."""
    return bits ^ ((bits >> 63) & _MAGNITUDE)


@inline_kernel
def fast_max(values: Floats) -> float:
    """The largest of contiguous float64 values; -inf if there are none. NaN may be passed over."""
    best = _ordered(np.float64(-np.inf).view(np.int64))
    for index in range(len(values)):
        best = max(best, _ordered(np.float64(values[index]).view(np.int64)))
    return np.int64(_ordered(best)).view(np.float64)
