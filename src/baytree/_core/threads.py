"""Threads for kernels that release the GIL.

Numba's own `parallel=True` breaks after a fork and under users' threads, so it is never used.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import TypeVar

from baytree._core.errors import InputError

Item = TypeVar("Item")
Value = TypeVar("Value")

_this_thread = threading.local()


def n_threads() -> int:
    """Threads available here: `BAYTREE_NUM_THREADS` or every usable core; one inside a worker."""
    if getattr(_this_thread, "is_worker", False):
        return 1
    if setting := os.environ.get("BAYTREE_NUM_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"BAYTREE_NUM_THREADS must be a positive number, not {setting!r}")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process: int, size: int) -> ThreadPoolExecutor:
    # Keyed by process, since a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(
        size, "baytree", initializer=lambda: setattr(_this_thread, "is_worker", True)
    )


def parallel_map(
    function: Callable[[Item], Value], items: Iterable[Item], executor: Executor | None = None
) -> list[Value]:
    """Apply `function` to each item, on `executor` or else on local threads, keeping the order."""
    items = list(items)
    if executor is None:
        if len(items) < 2 or n_threads() == 1:
            return [function(item) for item in items]
        executor = _pool(os.getpid(), n_threads())
    return list(executor.map(function, items))


def spans(size: int, *, smallest: int) -> list[tuple[int, int]]:
    """Cut `range(size)` into one (start, stop) for each thread, none shorter than `smallest`."""
    pieces = max(1, min(n_threads(), size // smallest))
    return list(pairwise(size * piece // pieces for piece in range(pieces + 1)))
