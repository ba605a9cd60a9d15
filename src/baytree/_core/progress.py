"""The `progress=` option of long work."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeAlias

Progress: TypeAlias = bool | Callable[[str, float], None]
"""True for a bar on standard error, or a function of the task's name and the share done."""

Report: TypeAlias = Callable[[float], None]

_QUIET_SECONDS = 0.5


@contextmanager
def track(progress: Progress, task: str) -> Iterator[Report]:
    """Yield a function that takes the share of `task` done so far, from 0 to 1."""
    if callable(progress):
        yield lambda share: progress(task, share)
    elif not progress:
        yield lambda share: None
    else:
        with ExitStack() as stack:
            yield _late_bar(task, stack)


def _late_bar(task: str, stack: ExitStack) -> Report:
    """Quick work shows no bar, and does not pay for importing one."""
    show_at = time.monotonic() + _QUIET_SECONDS
    bar: Report | None = None

    def report(share: float) -> None:
        nonlocal bar
        if bar is None and time.monotonic() >= show_at:
            bar = _bar(task, stack)
        if bar is not None:
            bar(share)

    return report


def _bar(task: str, stack: ExitStack) -> Report:
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    display = stack.enter_context(
        rich.progress.Progress(console=console, transient=True, redirect_stdout=False)
    )
    row = display.add_task(task, total=1.0)
    return lambda share: display.update(row, completed=share)
