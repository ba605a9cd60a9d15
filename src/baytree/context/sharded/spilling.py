"""Records on disk, between the one reading of the data and the fit of each prefix."""

import errno
import os
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from typing import IO, Any, NamedTuple

import numpy as np

from baytree._core.arrays import Array, Ints
from baytree._core.errors import InputError
from baytree.context.sharded.records import Packing, as_keys, from_keys, in_order
from baytree.context.sharded.workspace import Workspace

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Spill:
    """A file of records. On one machine it has no name, so it cannot outlive the process."""

    def __init__(self, folder: str, file: IO[bytes] | str) -> None:
        self.folder, self._file = folder, file
        self._lock = None if isinstance(file, str) else threading.Lock()

    @contextmanager
    def _opened(self, mode: str) -> Iterator[Any]:
        with _explained(self.folder), self._lock or open(str(self._file), mode) as file:
            yield self._file if self._lock else file

    def append(self, records: Ints) -> int:
        """Returns the place in the file of the first."""
        with self._opened("ab") as file:
            start = file.seek(0, os.SEEK_END)
            file.write(records.data)
            file.flush()
        return int(start // (8 * records.shape[1]))

    def read(self, ranges: Iterable[tuple[int, int]], records: Ints) -> None:
        """Fill `records` with these ranges of the file."""
        left, size = records.data.cast("B"), 8 * records.shape[1]
        with self._opened("rb") as file:
            for start, stop in ranges:
                file.seek(start * size)
                left = left[file.readinto(left[: (stop - start) * size]) :]
            if left:
                raise OSError(errno.EIO, "a file is shorter than when it was written")


class Scratch(NamedTuple):
    """Where to spill: to `unnamed` files, or else to new ones in a folder that workers share."""

    folder: str
    unnamed: Sequence[Spill] = ()

    def spill(self, task: int) -> Spill:
        if self.unnamed:
            return self.unnamed[task]
        with _explained(self.folder):  # A task that is run again must not share its first file.
            handle, path = tempfile.mkstemp(dir=self.folder)
        os.close(handle)
        return Spill(self.folder, path)


@contextmanager
def scratch_space(given: Any, n_unnamed: int) -> Iterator[Scratch]:
    """Leaves nothing behind. Tasks that are still running then fail at their next read or write."""
    folder = os.path.abspath(tempfile.gettempdir() if given is None else given)
    with ExitStack() as stack:
        if n_unnamed:
            files = [stack.enter_context(_unnamed_file(folder)) for _ in range(n_unnamed)]
            yield Scratch(folder, [Spill(folder, file) for file in files])
            return
        with _explained(folder):
            folder = tempfile.mkdtemp(prefix="baytree-", dir=folder)
        stack.callback(_remove, folder)
        yield Scratch(folder)


def _remove(folder: str) -> None:
    with suppress(OSError):  # Under another name, it can gain no more files.
        os.rename(folder, f"{folder}-ended")
        folder += "-ended"
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _unnamed_file(folder: str) -> Iterator[IO[bytes]]:
    with _explained(folder):
        file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    try:
        yield file
    finally:
        with suppress(OSError):  # Closing tries again to write what a full disk refused.
            file.close()


@contextmanager
def _explained(folder: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = (
            "with more room: a symbol takes 8 bytes for every 64 bits of its context"
            if error.errno in _FULL
            else "that can be written, and that any workers find at the same path"
        )
        raise InputError(
            f"cannot use the scratch folder {folder}: {error.strerror}; "
            f"give scratch= (--scratch) a folder {remedy}"
        ) from None


class Extents(NamedTuple):
    """Where one bucket's records lie in one file."""

    spill: Spill
    starts: Ints
    stops: Ints


def size_of(bucket: Iterable[Extents]) -> int:
    return sum(int((stops - starts).sum()) for _, starts, stops in bucket)


def sorted_runs(
    bucket: Sequence[Extents], n_words: int, most: int, room: Workspace
) -> Iterator[Ints]:
    """All of a bucket's records, `most` at a time. Each run may overwrite the last."""
    total = size_of(bucket)
    for first in range(0, total, most):
        records, passed = (
            room.empty("records", np.uint64, min(most, total - first), n_words),
            -first,
        )
        for spill, starts, stops in bucket:
            bounds = passed + np.append(0, np.cumsum(stops - starts))  # In `records`, or outside.
            within, passed = bounds.clip(0, len(records)), bounds[-1]
            starts, lengths = starts + (within - bounds)[:-1], np.diff(within)
            if lengths.any():
                ranges = np.column_stack([starts, starts + lengths])[lengths > 0]
                spill.read(ranges.tolist(), records[within[0] : within[-1]])
        yield in_order(records)


def split_further(
    runs: Iterable[Ints], prefix: tuple[int, ...], packing: Packing, most: int, folder: str
) -> Iterator[tuple[tuple[int, ...], Ints, Ints]]:
    """Longer prefixes for a crowded one, each with at most about `most` records and their weights.

    The sorted runs go back to disk once, without their repeats. A prefix of any length is then a
    range of each run, so the cost does not depend on how far the crowding goes.
    """
    m, key_type = packing.n_symbols, np.dtype(f"S{8 * packing.n_words}")
    with _unnamed_file(folder) as key_file, _unnamed_file(folder) as weight_file:
        bounds = [0]
        for run in runs:
            firsts = _firsts(run)
            with _explained(folder):
                key_file.write(as_keys(run[firsts]).data)
                weight_file.write(np.diff(firsts, append=len(run)).astype(np.int32).data)
                key_file.flush()
                weight_file.flush()
            bounds.append(bounds[-1] + len(firsts))
        waiting = [(prefix, list(pairwise(bounds)))]
        while waiting:
            prefix, ranges = waiting.pop()
            keys = np.memmap(key_file, key_type, "r").view(np.ndarray)
            is_last = len(prefix) == packing.depth or prefix[-1:] == (m,)
            if is_last or sum(high - low for low, high in ranges) <= most:
                weights = np.memmap(weight_file, np.int32, "r")
                found, counts = (
                    np.concatenate([a[slice(*r)] for r in ranges]) for a in (keys, weights)
                )
                yield prefix, *_merged(from_keys(found), counts)
                continue
            for symbol, lowest, highest in _children(prefix, packing):
                within = [_between(keys, *each, lowest, highest) for each in ranges]
                if within := [(low, high) for low, high in within if low < high]:
                    waiting.append(((*prefix, symbol), within))


def _between(keys: Array, low: int, high: int, lowest: bytes, highest: bytes) -> tuple[int, int]:
    run = keys[low:high]
    return low + int(run.searchsorted(lowest)), low + int(run.searchsorted(highest, "right"))


def _children(prefix: tuple[int, ...], packing: Packing) -> Iterator[tuple[int, bytes, bytes]]:
    """Each child, and last the marker, with the least and the greatest key that it may hold."""
    size, followers = 8 * packing.n_words, (1 << packing.bits) - 1

    def keys(*numbers: int) -> Iterator[bytes]:
        return (number.to_bytes(size, "big") for number in numbers)

    start = 0
    for symbol in prefix[packing.prefix_length :]:
        start = start << packing.bits | symbol
    spare = 8 * size - packing.bits * (len(prefix) - packing.prefix_length)
    start, step = start << spare, 1 << spare - packing.bits
    for symbol in range(packing.n_symbols):  # The first keys of each are of shorter contexts.
        lowest, highest = keys(
            start + symbol * step + followers + 1, start + (symbol + 1) * step - 1
        )
        yield symbol, lowest, highest
    lowest, highest = keys(start + (1 << spare - 1), start + (1 << spare - 1) + followers)
    yield packing.n_symbols, lowest, highest


def _firsts(records: Ints) -> Ints:
    """Where each distinct one of the sorted records first stands."""
    return np.flatnonzero(np.append(True, (records[1:] != records[:-1]).any(axis=1)))


def _merged(records: Ints, weights: Ints) -> tuple[Ints, Ints]:
    """Sorting records alone is far quicker than carrying weights, and few weights are over 1."""
    is_heavy, merged = weights > 1, np.ones(len(records), np.int64)
    heavy, records = records[is_heavy], in_order(records)
    keys = np.ravel if records.shape[1] == 1 else as_keys
    np.add.at(
        merged, keys(records).searchsorted(keys(heavy)), weights[is_heavy].astype(np.int64) - 1
    )
    return records, merged
