"""Writing files whole, and never over an input."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeAlias

from baytree._core.errors import InputError

Path: TypeAlias = str | os.PathLike[str]


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Raise `InputError` if `path` cannot be written or is one of `inputs`, under any name."""
    if path == "-":
        return
    if os.path.isdir(path) or not os.path.basename(path):
        raise InputError(f"cannot write {os.fspath(path)!r}: give the name of a file")
    for source in inputs:
        with suppress(OSError, ValueError):
            read = os.fstat(sys.stdin.fileno()) if source == "-" else os.stat(source)
            if stat.S_ISREG(read.st_mode) and os.path.samestat(read, os.stat(path)):
                break
    else:
        folder = os.path.dirname(os.path.realpath(path))
        if not os.path.isdir(folder) and not os.path.exists(path):
            raise InputError(f"cannot write {path}: there is no folder {folder}")
        if not os.access(path if os.path.exists(path) else folder, os.W_OK):
            raise InputError(f"cannot write {path}: permission denied")
        return
    raise InputError(f"{path} is an input and will not be overwritten; give another name")


@contextmanager
def whole_file(path: Path, *, inputs: Iterable[Path] = ()) -> Iterator[BinaryIO]:
    """Open a binary file that appears at `path` only if the block ends without an error.

    Parameters
    ----------
    path
        "-" is standard output. A name that ends in ".gz" is compressed.
    inputs
        Files that must not be overwritten.

    Examples
    --------
    >>> with whole_file("tree.nwk") as file:
    ...     _ = file.write(b"(a,b);")
    """
    check_output(path, inputs)
    if path == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    is_device = os.path.exists(path) and not os.path.isfile(path)
    try:
        with open(path, "wb") if is_device else _draft(os.path.realpath(path)) as file:
            if os.fspath(path).endswith(".gz"):
                import gzip

                with gzip.GzipFile("", "wb", 6, file, mtime=0) as compressed:
                    yield compressed  # type: ignore[misc]
            else:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def _draft(path: str) -> Iterator[BinaryIO]:
    """Write beside `path`, then take its place in one step."""
    draft = os.path.join(os.path.dirname(path), f".baytree-{os.urandom(6).hex()}.part")
    try:
        with open(draft, "xb") as file:
            if os.path.exists(path):  # A private file stays private.
                os.chmod(draft, stat.S_IMODE(os.stat(path).st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(draft)


def write_text(path: Path, text: str, *, inputs: Iterable[Path] = ()) -> None:
    """Write `text` as UTF-8 through `whole_file`."""
    with whole_file(path, inputs=inputs) as file:
        file.write(text.encode(errors="backslashreplace"))
