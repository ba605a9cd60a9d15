"""A path or standard input as bytes or text: decompressed, limited in size, with clear errors."""

import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

from baytree._core.errors import InputError
from baytree._core.limits import check_limit
from baytree.data import limits
from baytree.io.output import Path

_COMPRESSED = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh\d(1AY&SY|\x17rE8P)", "lzma": rb"\xfd7zXZ\0"}
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_XML = (  # But not tokens such as <s> and <UNK>.
    r"<[?!][\w-]|<[A-Za-z][\w:.-]+(?:\s+[\w:.-]+=|>\s*<[A-Za-z][\w:]+[ />])"
    r"|(?:<\w+>\s*)+<(\w+)>[^<]*</\1>"
)
_BLOCK = 2**20
_HEAD = 2**18


class _Limited(io.RawIOBase):
    """A file's bytes, decompressed, which end in an error past a limit."""

    def __init__(self, name: str, stored: io.BufferedReader, stored_size: int, limit: int) -> None:
        self._name, self._stored, self._stored_size, self._limit = name, stored, stored_size, limit
        start = stored.peek(10)
        module = next((name for name, mark in _COMPRESSED.items() if re.match(mark, start)), None)
        self._file = import_module(module).open(stored) if module else stored
        self._damage = (
            EOFError,
            zlib.error,
            getattr(sys.modules.get("lzma"), "LZMAError", EOFError),
        )
        self._size = 0
        self._check(stored_size)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._file.read(min(len(buffer), _BLOCK))
        except (OSError, *self._damage) as error:
            raise InputError(f"{self._name} is cut short or damaged ({error})") from None
        self._size += len(data)
        self._check(self._size)
        if self._stored_size and self._size > limits.EXPANSION_SAMPLE_BYTES:
            # A file that expands enormously is judged by its rate, before it fills the memory.
            rate = self._size // self._stored.tell()
            self._check(rate * self._stored_size if rate > 100 else 0)
        buffer[: len(data)] = data
        return len(data)

    def _check(self, size: int) -> None:
        check_limit(size, self._limit, f"or more bytes in {self._name}")


class Input:
    """An open source. `head` is its first bytes, which reading still returns."""

    def __init__(self, name: str, stored: io.BufferedReader, encoding: str, limit: int) -> None:
        self.name, self._stored, self._encoding = name, stored, encoding
        self._size = os.fstat(stored.fileno()).st_size if name != "standard input" else 0
        self._file = io.BufferedReader(_Limited(name, stored, self._size, limit), _HEAD)
        self.head = self._file.peek()
        try:
            self.lines = io.TextIOWrapper(self._file, encoding)
        except LookupError:
            raise InputError(f"--encoding {encoding} is not a known text encoding") from None

    @property
    def suffix(self) -> str:
        return os.path.splitext(re.sub(r"\.(gz|bz2|xz)$", "", self.name.lower()))[1]

    @property
    def is_parquet(self) -> bool:
        return self.head.startswith(b"PAR1") and b"\0" in self.head

    @property
    def is_binary_sheet(self) -> bool:
        return self.is_parquet or self.head.startswith(_WORKBOOK_STARTS)

    @property
    def share_read(self) -> float:
        return self._stored.tell() / self._size if self._size else 0.0

    def head_text(self) -> str:
        """The start of the text, to tell its format by."""
        return io.TextIOWrapper(io.BytesIO(self.head), self._encoding, "ignore").read()

    def data(self) -> bytes:
        return b"".join(iter(lambda: self._file.read(_BLOCK), b""))

    def blocks(self, size: int = _BLOCK) -> Iterator[str]:
        r"""The text in pieces, with every line end as "\n"."""
        while block := self.lines.read(size):
            yield self._checked(block)

    def text(self) -> str:
        return "".join(self.blocks()).removesuffix("\x1a")  # Old programs end with Ctrl-Z.

    def refuse_markup(self, *, lists_too: bool = False) -> None:
        """Lines of XML or JSON must not be taken for data."""
        head = self.head_text()[: 2**16].lstrip()
        if re.match(r"(?is)<!doctype html|<html", head):
            kind = "HTML"
        elif re.match(_XML, head):
            kind = "XML"
        elif re.match(r'\[?\s*\{\s*["\']', head) or (lists_too and head.startswith(("[[", "[\n"))):
            kind = "JSON"
        else:
            return
        raise InputError(f"{self.name} is {kind}; save its data as CSV, xlsx or Parquet")

    def _checked(self, text: str) -> str:
        if "\0" in text:
            raise InputError(
                f"{self.name} holds NUL characters, so it is not text in this encoding; "
                "if it is UTF-16, give --encoding utf-16-le"
            )
        return text


@contextmanager
def open_input(
    source: Path, encoding: str | None = None, limit: int | None = None
) -> Iterator[Input]:
    """Open a path, or standard input for "-". Failures to read it become `InputError`."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"the source must be a path or '-', not {type(source).__name__}")
    name = "standard input" if source == "-" else os.fspath(source)
    encoding = "utf-8-sig" if (encoding or "utf8").lower() in ("utf8", "utf-8") else str(encoding)
    try:
        with ExitStack() as stack:
            stored: Any = sys.stdin.buffer
            if source != "-":
                stored = stack.enter_context(open(source, "rb"))
            elif not hasattr(stored, "peek"):
                stored = io.BufferedReader(stored)
            opened = Input(name, stored, encoding, limit or limits.MAX_BYTES)
            if not opened.head:
                raise InputError(f"{name} is empty")
            yield opened
    except UnicodeError as error:
        at = getattr(error, "start", 0)
        near = bytes(getattr(error, "object", b"")[max(0, at - 20) : at + 10])
        raise InputError(
            f"{name} is not {encoding.removesuffix('-sig')} text, near {repr(near)[1:]}; "
            "name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from None
