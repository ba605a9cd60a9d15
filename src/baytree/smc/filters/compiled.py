"""State-space models written for one particle, and compiled into loops over all of them."""

from collections.abc import Callable
from functools import lru_cache, partial
from types import FunctionType
from typing import Any

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.errors import InputError
from baytree._core.interrupts import uninterrupted
from baytree._core.jit import NumbaError
from baytree._core.threads import parallel_map
from baytree.smc import checks
from baytree.smc.filters.scalar_functions import compile_scalar, compile_uncached
from baytree.smc.filters.state_space import StateSpaceModel

Function = Callable[..., Any]

_SMALLEST_BLOCK = 2**16


class CompiledModel(StateSpaceModel):
    """A `StateSpaceModel` from functions of a single particle, compiled by Numba on first use.

    A state is a float, or a vector that is returned as a tuple of floats and received as an array.
    Numba fixes global and enclosed variables when it compiles, so pass what varies in `args`.

    Parameters
    ----------
    initial, transition, log_likelihood : callable
        `initial(rng, *args)`, `transition(t, x, rng, *args)` and `log_likelihood(t, x, y, *args)`.
    log_transition : callable, optional
        `log_transition(t, previous, x, *args)`, for the smoother.
    args : tuple
        Numbers or arrays for each of those functions.

    Examples
    --------
    >>> from baytree import smc
    >>> walk = smc.CompiledModel(
    ...     initial=lambda rng, step: rng.standard_normal(),
    ...     transition=lambda t, x, rng, step: x + step * rng.standard_normal(),
    ...     log_likelihood=lambda t, x, y, step: -0.5 * (y - x) ** 2 - 0.9189,
    ...     args=(1.0,),
    ... )
    >>> smc.particle_filter(walk.with_args(0.5), [0.5, 1.5, 1.0], rng=0).means.shape
    (3,)
    """

    _loops: dict[str, "_Loop"]

    def __init__(
        self,
        initial: Function,
        transition: Function,
        log_likelihood: Function,
        *,
        log_transition: Function | None = None,
        args: tuple[Any, ...] = (),
    ) -> None:
        given = {"initial": initial, "transition": transition, "log_likelihood": log_likelihood}
        if log_transition is not None:
            given["log_transition"] = log_transition
        if not isinstance(args, tuple | list | np.ndarray):
            raise InputError(f"args must be a tuple, such as ({args!r},)")
        self._bind({name: _Loop(name, function) for name, function in given.items()}, tuple(args))

    def with_args(self, *args: Any) -> "CompiledModel":
        """The same model with other `args`, without compiling it again."""
        twin = object.__new__(CompiledModel)
        twin._bind(self._loops, args)
        return twin

    def _bind(self, loops: dict[str, "_Loop"], args: tuple[Any, ...]) -> None:
        self._loops = loops
        super().__init__(
            **{name: partial(getattr(loop, name), args) for name, loop in loops.items()}
        )


class _Loop:
    """One scalar function, and the method of its name that applies it to every particle."""

    def __init__(self, name: str, function: Function) -> None:
        function = getattr(function, "py_func", function)
        if not isinstance(function, FunctionType):
            raise InputError(f"{name} must be a plain function, not {type(function).__name__}")
        self._name, self._function = name, function
        self._scalar = compile_scalar(function)
        loop = _loop_around(self._scalar, name)
        loop.__module__ = function.__module__  # It is the user's code that is being compiled.
        self._loop = compile_uncached(loop)

    def __reduce__(self) -> tuple[Any, ...]:
        # Numba pickles any function that it wraps, even a lambda.
        return _Loop, (self._name, compile_uncached(self._function))

    def initial(self, args: tuple[Any, ...], n: int, rng: np.random.Generator) -> Floats:
        shape = np.shape(self._call(self._scalar, 0, np.random.default_rng(0), *args))
        return self._fill((n, *shape), 0, args, [(slice(None), rng)])

    def transition(
        self, args: tuple[Any, ...], t: int, x: Floats, rng: np.random.Generator
    ) -> Floats:
        if t == 1:  # The loop would spread a lone number over a vector state without complaint.
            trial = self._call(self._scalar, t, t, x[0].copy(), np.random.default_rng(0), *args)
            checks.returned(trial, x.shape[1:], "transition", t)
        # Each block has a stream of its own, so the result is the same for any number of threads.
        blocks = _blocks(len(x))
        streams = [rng] if len(blocks) == 1 else [rng, *rng.spawn(len(blocks) - 1)]
        return self._fill(
            x.shape, t, args, [(b, x[b], s) for b, s in zip(blocks, streams, strict=True)]
        )

    def log_likelihood(self, args: tuple[Any, ...], t: int, x: Floats, y: Any) -> Floats:
        return self._fill(len(x), t, args, [(b, x[b], y) for b in _blocks(len(x))])

    def log_transition(self, args: tuple[Any, ...], t: int, previous: Floats, x: Floats) -> Floats:
        return self._fill(len(x), t, args, [(b, previous[b], x[b]) for b in _blocks(len(x))])

    def _fill(
        self,
        shape: int | tuple[int, ...],
        t: int,
        args: tuple[Any, ...],
        jobs: list[tuple[Any, ...]],
    ) -> Floats:
        """Each job is a slice of the particles, and the loop's inputs for it."""
        out = np.empty(shape)
        parallel_map(lambda job: self._call(self._loop, t, out[job[0]], t, *job[1:], args), jobs)
        return out

    def _call(self, function: Function, t: int, *arguments: Any) -> Any:
        try:
            if self._name in ("initial", "transition"):
                return uninterrupted(function, *arguments)
            return function(*arguments)
        except (NumbaError, TypeError) as error:
            raise InputError(
                f"{self._name} could not be compiled at step {t}. It must be a function of one "
                f"particle that Numba supports, and take the model's args last: {error}"
            ) from None


@lru_cache(maxsize=8)
def _blocks(n: int) -> list[slice]:
    """A power of two of equal blocks, each enough work to be worth handing to a thread."""
    count = 1 << max((n // _SMALLEST_BLOCK).bit_length() - 1, 0)
    return [slice(n * block // count, n * (block + 1) // count) for block in range(count)]


def _loop_around(scalar: Function, name: str) -> Function:
    def initial(out: Floats, t: int, rng: Any, args: Any) -> None:
        for i in range(len(out)):
            out[i] = scalar(rng, *args)

    def each(out: Floats, t: int, x: Floats, shared: Any, args: Any) -> None:
        for i in range(len(out)):
            out[i] = scalar(t, x[i], shared, *args)

    def pairs(out: Floats, t: int, previous: Floats, x: Floats, args: Any) -> None:
        for i in range(len(out)):
            out[i] = scalar(t, previous[i], x[i], *args)

    loops: dict[str, Function] = {"initial": initial, "log_transition": pairs}
    return loops.get(name, each)
