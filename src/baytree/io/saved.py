"""Results on disk: a zip archive of one JSON document and NumPy arrays, with no pickle.

docs/formats.md describes the format.
"""

import datetime
import json
import math
import os
import re
import zipfile
import zlib
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from importlib import import_module
from typing import Any
from uuid import UUID

import numpy as np

import baytree
from baytree._core.errors import InputError
from baytree._core.limits import check_limit
from baytree._core.result import Saveable
from baytree.data import limits
from baytree.io.output import Path, whole_file

FORMAT_VERSION = 2

_MARK = "baytree-result"
_DOCUMENT = "baytree.json"
_SUBPACKAGES = ("bp", "coalescent", "context", "io", "smc")
_PLAIN = {type(None), bool, int, str}
_ZIP_START = b"PK\x03\x04"
_OTHER_FORMATS = re.compile(
    r"\.(csv|tsv|txt|json|xlsx?|parquet|html?|png|svg|pdf|jpe?g|nwk|newick|tre|nex|fa|fasta|bed"
    r"|npy|pkl|pickle|gz|bz2|xz)$",
    re.IGNORECASE,
)


def _pandas() -> Any:
    return import_module("pandas")


# For each type of single value: the value as simpler parts, and the value of those parts.
_SCALARS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (repr, float),
    "date": (datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time.isoformat, datetime.time.fromisoformat),
    "datetime": (datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "timedelta": (
        lambda span: [span.days, span.seconds, span.microseconds],
        lambda parts: datetime.timedelta(*parts),
    ),
    "Decimal": (str, Decimal),
    "Fraction": (str, Fraction),
    "UUID": (str, UUID),
    "frozenset": (list, frozenset),
    "range": (lambda run: [run.start, run.stop, run.step], lambda parts: range(*parts)),
    "Timestamp": (lambda moment: moment.isoformat(), lambda text: _pandas().Timestamp(text)),
    "Timedelta": (str, lambda text: _pandas().Timedelta(text)),
    "Period": (lambda span: [str(span), span.freqstr], lambda parts: _pandas().Period(*parts)),
    "Interval": (
        lambda span: [span.left, span.right, span.closed],
        lambda parts: _pandas().Interval(*parts),
    ),
    "NAType": (str, lambda _: _pandas().NA),
    "NaTType": (str, lambda _: _pandas().NaT),
}


def save(result: Saveable, path: Path) -> None:
    """Write a result to a file that `load` reads, in this release and every later one.

    Examples
    --------
    >>> from baytree.io import as_table
    >>> path = "table.baytree"
    >>> save(as_table([[1.5, "red"], [2.5, "red"]]), path)
    >>> load(path)
    Table(2 rows; columns: 1 numeric, 1 categorical)
    """
    if not isinstance(result, Saveable):
        raise InputError(f"only baytree's results can be saved, not {type(result).__name__}")
    check_name(path)
    with whole_file(path) as file, zipfile.ZipFile(file, "w", compresslevel=1) as archive:
        archive.writestr(zipfile.ZipInfo(_MARK), "")
        writer = _Writer(archive)
        writer.encode(result)
        document = {
            "format": "baytree",
            "version": FORMAT_VERSION,
            "written_by": baytree.__version__,
            "objects": writer.objects,
        }
        with writer.open(_DOCUMENT) as member:
            member.write(json.dumps(document, allow_nan=False, separators=(",", ":")).encode())


def check_name(path: Path) -> None:
    """Refuse a name that promises another kind of file."""
    if found := _OTHER_FORMATS.search(os.fspath(path)):
        raise InputError(
            f"a saved result is baytree's own archive, not a {found[0]} file; end its name in "
            ".baytree. Tables are written by write_csv or --csv, and figures by --plot"
        )


def is_saved(path: Path) -> bool:
    """Whether a file is a saved result, or the start of one. A pipe is never read."""
    try:
        if path == "-" or not os.path.isfile(path):
            return False
        with open(path, "rb") as file:
            start = file.read(30 + len(_MARK))
    except OSError:
        return False
    # A zip entry's name follows a header of 30 bytes.
    return start.startswith(_ZIP_START) and start[30:] == _MARK.encode()


def load(path: Path) -> Any:
    """Read a result that `save` wrote. No code in the file is run.

    A file that is cut short, damaged, foreign or from a newer format raises `InputError`.
    """
    try:
        with open(path, "rb") as file:
            is_zip = file.read(len(_ZIP_START)) == _ZIP_START
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if not is_zip:
        raise InputError(f"{path} is not a saved baytree result")
    try:
        with zipfile.ZipFile(path) as archive:
            return _Reader(archive).result()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except ImportError as error:
        raise InputError(f"{path} holds values that need {error.name} to be installed") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        ArithmeticError,
        AttributeError,
        EOFError,
        LookupError,
        OSError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"{path} is cut short or damaged ({error})") from error


def _public_class(name: str) -> type[Saveable] | None:
    subpackage, _, class_name = name.partition(".")
    if subpackage not in _SUBPACKAGES:
        return None
    module = import_module(f"baytree.{subpackage}")
    found = getattr(module, class_name) if class_name in module.__all__ else None
    return found if isinstance(found, type) and issubclass(found, Saveable) else None


class _Writer:
    """Turns values into JSON, and stores each array and each object once."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.objects: list[dict[str, Any]] = []
        # Holding each value keeps its id from passing to another.
        self._stored: dict[int, tuple[object, Any]] = {}

    def open(self, name: str, *, compress: bool = True) -> Any:
        self.archive.compression = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
        return self.archive.open(name, "w", force_zip64=True)

    def encode(self, value: Any) -> Any:
        if type(value) in _PLAIN or (type(value) is float and math.isfinite(value)):
            return value
        if isinstance(value, list):
            return value if set(map(type, value)) <= _PLAIN else list(map(self.encode, value))
        if isinstance(value, tuple):
            return {"tuple": self.encode(list(value))}
        if isinstance(value, dict):
            if set(map(type, value)) <= {str}:
                return {"dict": self._fields(value)}
            return {"pairs": [self.encode(list(value)), self.encode(list(value.values()))]}
        if isinstance(value, np.generic):
            item = value.astype(np.int64) if value.dtype.kind in "Mm" else value
            return {"numpy": [value.dtype.str, self.encode(item.item())]}
        if isinstance(value, Saveable | np.ndarray | bytes):
            if id(value) not in self._stored:
                self._stored[id(value)] = value, self._store(value)
            return self._stored[id(value)][1]
        if (name := type(value).__name__) in _SCALARS:
            return {name: self.encode(_SCALARS[name][0](value))}
        raise InputError(f"{value!r} cannot be saved: give text or a number in place of a {name}")

    def _fields(self, state: dict[str, Any]) -> dict[str, Any]:
        return {key: self.encode(value) for key, value in state.items()}

    def _store(self, value: Any) -> dict[str, Any]:
        if isinstance(value, Saveable):
            kind = type(value)
            part = kind.__module__.removeprefix("baytree.").partition(".")[0]
            name = f"{'io' if part == 'data' else part}.{kind.__name__}"  # As users import it.
            if _public_class(name) is not kind:
                raise InputError(f"{kind.__name__} is not one of baytree's public results")
            state = self._fields(value._state())
            self.objects.append({"class": name, "state": state})
            return {"object": len(self.objects) - 1}
        if isinstance(value, bytes):
            if len(value) <= 64:
                return {"hex": value.hex()}
            return {"bytes": self._store(np.frombuffer(value, np.uint8))}
        if value.dtype.hasobject:
            return {"cells": [list(value.shape), self.encode(value.ravel().tolist())]}
        name = f"arrays/{len(self.archive.filelist)}.npy"
        # Floats shrink too little to repay the time.
        with self.open(name, compress=value.dtype.kind != "f") as member:
            np.lib.format.write_array(member, value, allow_pickle=False)
        return {"array": name}


class _Reader:
    """The inverse of `_Writer`."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.objects: list[Saveable] = []
        self._arrays: dict[str, Any] = {}

    def result(self) -> Saveable:
        if _DOCUMENT not in self.archive.namelist():
            raise InputError("this archive is not a saved baytree result")
        size = sum(member.file_size for member in self.archive.filelist)
        check_limit(size, limits.MAX_SAVED_BYTES, "bytes")
        document = json.loads(self.archive.read(_DOCUMENT))
        if document["version"] > FORMAT_VERSION:
            raise InputError(
                f"it is in format {document['version']}, and this baytree reads formats up to "
                f"{FORMAT_VERSION}; upgrade baytree"
            )
        for entry in document["objects"]:
            if (kind := _public_class(entry["class"])) is None:
                raise InputError(f"this baytree has no result {entry['class']!r}; upgrade baytree")
            state = self.decode({"dict": entry["state"]})
            if document["version"] == 1:
                state = kind._from_version_1(state)
            self.objects.append(kind._from_state(state))
        return self.objects[-1]

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            is_plain = set(map(type, value)).isdisjoint((list, dict))
            return value if is_plain else list(map(self.decode, value))
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        if tag == "dict":
            return {key: self.decode(item) for key, item in content.items()}
        content = self.decode(content)
        match tag:
            case "tuple":
                return tuple(content)
            case "pairs":
                return dict(zip(*content, strict=True))
            case "numpy":
                return np.array(content[1], content[0])[()]
            case "object":
                return self.objects[content]
            case "hex":
                return bytes.fromhex(content)
            case "bytes":
                return content.tobytes()
            case "cells":
                return np.fromiter(content[1], object).reshape(content[0])
            case "array":
                return self._array(content)
        return _SCALARS[tag][1](content)

    def _array(self, name: str) -> Any:
        if name not in self._arrays:
            with self.archive.open(name) as member:
                self._arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
                if member.read(1):  # Reaching the end also verifies the checksum.
                    raise ValueError(f"{name} is longer than its header says")
        return self._arrays[name]
