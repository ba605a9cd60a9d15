"""Users' functions of one particle, compiled so that a loop over particles can vectorise.

The C library's exp takes one number at a time, and is most of the cost of a typical likelihood. So
a function is compiled against stand-ins for `math` and `numpy` that have an exp of our own.
"""

import math
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import overload

from baytree._core.exp import fast_exp


def compile_uncached(function: Callable[..., Any], **options: Any) -> Any:
    """A disk cache could not tell when the values that a user's function refers to have changed."""
    return numba.njit(nogil=True, error_model="numpy", **options)(function)


def compile_scalar(function: FunctionType) -> Any:
    names = {key: _STAND_INS.get(id(value), value) for key, value in function.__globals__.items()}
    twin = FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
    # A wrong index must raise an error, not read stray memory.
    return compile_uncached(twin, boundscheck=True, forceinline=True)


def _exp(x: Any) -> Any:
    return np.exp(x)


@overload(_exp, inline="always")  # type: ignore[untyped-decorator]
def _compiled_exp(x: Any) -> Any:
    def by_halves(x: Any) -> Any:  # Squaring reaches both overflow and the subnormal numbers.
        root = fast_exp(709.0 if x > 1418 else x / 2)
        return root * root

    def plain(x: Any) -> Any:
        return np.exp(x)

    body = by_halves if x == numba.float64 else plain
    body.__module__ = "math"  # It is compiled in every process, so the first-use notice is not due.
    return body


def _with_own_exp(module: ModuleType) -> ModuleType:
    stand_in = ModuleType(module.__name__)
    vars(stand_in).update(vars(module), exp=_exp)
    return stand_in


_STAND_INS = {id(module): _with_own_exp(module) for module in (math, np)}
_STAND_INS |= {id(math.exp): _exp, id(np.exp): _exp}  # type: ignore[dict-item]
