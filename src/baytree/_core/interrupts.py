"""Ctrl-C around compiled code."""

import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

Value = TypeVar("Value")

LONG_JOB = 1 << 23


def interruptible(job: Callable[[], Value], size: int = LONG_JOB) -> Value:
    """Run a job on `size` items that cannot be cut into slices, such as one sort.

    If they are many, it runs in a thread that Ctrl-C leaves to finish.
    """
    if size < LONG_JOB:
        return job()
    outcome: Future[Value] = Future()

    def run() -> None:
        try:
            outcome.set_result(job())
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(0.1)  # A wait with no timeout hears no signal on Windows.
    return outcome.result()


def uninterrupted(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function`, and hold back any Ctrl-C until it has returned.

    Numba runs some Python to unpack a generator, and crashes if that is interrupted.
    """
    on_main = threading.current_thread() is threading.main_thread()
    if not on_main or not callable(handler := signal.getsignal(signal.SIGINT)):
        return function(*arguments)
    held: list[Any] = []
    signal.signal(signal.SIGINT, lambda *details: held.append(details))
    try:
        return function(*arguments)
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(*held[0])
