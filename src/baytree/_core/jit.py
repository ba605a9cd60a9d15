"""The one place that sets Numba's options, and the only one that uses its private parts."""

import logging
import re
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.errors import NumbaError as NumbaError
from numba.cpython.unsafe import numbers

Function = TypeVar("Function", bound=Callable[..., Any])


IS_COMPILED = not numba.config.DISABLE_JIT
"""False under NUMBA_DISABLE_JIT=1, where kernels run as plain Python."""

leading_zeros: Callable[[Any], int] = (
    numbers.leading_zeros if IS_COMPILED else lambda word: 64 - int(word).bit_length()
)
"""Of an unsigned 64-bit word."""


def _place(module: str) -> Path:
    return Path(__file__).parents[2].joinpath(*module.split("."))


@cache
def _source(module: str) -> tuple[int, list[str]]:
    """A module's checksum, and the names under baytree that it imports as it loads."""
    path = _place(module).with_suffix(".py")
    if not path.is_file():  # A package, or a name inside a module.
        return 0, []
    text, imported = path.read_text("utf-8"), []
    for parent, names in re.findall(r"^from (baytree\S*) import (\([^)]*|.*)", text, re.MULTILINE):
        is_package = _place(parent).is_dir()
        imported += [f"{parent}.{n}" for n in re.findall(r"\w+", names)] if is_package else [parent]
    return zlib.crc32(text.encode()), imported


@cache
def _checksum(module: str) -> int:
    """Of a module and all that it imports, directly or not."""
    own, imported = _source(module)
    return zlib.crc32(repr([own, *map(_checksum, imported)]).encode())


def _compile(function: Function, **options: Any) -> Function:
    # Numba files a kernel's code under this name, and checks only the kernel's own file. Without
    # the checksum, an upgrade could leave old copies of the kernels that it calls in use.
    function.__qualname__ += f"_{_checksum(function.__module__):08x}"
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    # Left unset, it is inherited from whichever caller is compiled first, and then cached for all.
    options.setdefault("fastmath", False)
    try:
        return cast(Function, numba.jit(cache=True, nopython=True, **options)(function))
    except RuntimeError:  # No folder is writable, so there is nowhere to cache.
        return cast(Function, numba.jit(nopython=True, **options)(function))


def kernel(function: Function) -> Function:
    """Compile on first call, cache on disk and release the GIL. Arithmetic is exact IEEE."""
    return _compile(function)


def vector_kernel(function: Function) -> Function:
    """A `kernel` whose sums may be reordered and fused, so that its loops vectorise.

    Infinities and NaN keep their meaning.
    """
    return _compile(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def inline_kernel(function: Function) -> Function:
    """A small `kernel` that is always merged into the kernels that call it."""
    return _compile(function, forceinline=True)


def bare_kernel(function: Function) -> Function:
    """A `kernel` that allocates nothing, and so need not count references to its arrays.

    Where tuples of arrays pass to small helpers, that counting costs several times the work.
    """
    return _compile(function, _nrt=False)


def bare_inline(function: Function) -> Function:
    """An `inline_kernel` that allocates nothing, as a `bare_kernel`."""
    return _compile(function, _nrt=False, forceinline=True)


@cache
def _say_compiling() -> None:
    logging.getLogger("baytree").warning("baytree: compiling for this machine (first use only) ...")


class _CompileNotice(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        # This hears every compilation in the process, and generated functions may have no module.
        function = getattr(started.data.get("dispatcher"), "py_func", None)
        if str(getattr(function, "__module__", None)).startswith("baytree."):
            _say_compiling()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
