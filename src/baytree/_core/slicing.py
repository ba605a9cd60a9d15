"""The one way to cut long work into slices.

Compiled code hears no Ctrl-C and reports no progress, so it returns to Python after each slice.
Slices depend on sizes alone, never on a clock, so that a run can be repeated exactly.
"""

from collections.abc import Iterator

from baytree._core.progress import Report

WORK_PER_SLICE = 2**24
"""Simple operations: some tens of milliseconds."""

CELLS_PER_BLOCK = 2**20
"""The `budget` of slices that bound a temporary array, where work is counted in its cells."""


def slices(
    stop: int,
    work_each: int = 1,
    *,
    start: int = 0,
    budget: int = WORK_PER_SLICE,
    report: Report | None = None,
) -> Iterator[slice]:
    """Cut `range(start, stop)` into runs of items that cost at most `budget`, or single items.

    `report` is told the share done after each.

    >>> [(part.start, part.stop) for part in slices(5, 10, budget=20)]
    [(0, 2), (2, 4), (4, 5)]
    """
    length = max(1, budget // max(1, work_each))
    for first in range(start, stop, length):
        last = min(first + length, stop)
        yield slice(first, last)
        if report is not None:
            report((last - start) / (stop - start))
