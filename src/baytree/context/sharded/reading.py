"""The one pass over the data, which turns them into records: counted in a table, or spilled."""

import threading
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.casts import int64, uint64
from baytree._core.jit import bare_kernel
from baytree._core.progress import Report
from baytree._core.slicing import slices
from baytree.context.index.windows import new_tally
from baytree.context.sharded.records import Packing, follower, scatter
from baytree.context.sharded.sampling import sampled_windows
from baytree.context.sharded.spilling import Extents, Scratch
from baytree.data.symbols import GAP, Sequences

_WORDS_PER_STRETCH = 1 << 21


class BlockSource(NamedTuple):
    """Blocks of codes that run on from one another, and can be read again."""

    blocks: Iterable[Ints]
    alphabet: tuple[Hashable, ...]
    expected_length: int


def open_file(alphabet: tuple[Hashable, ...] | None, file: Any) -> BlockSource:
    from baytree.io.sequences.streams import SequenceStream, stream_sequences

    stream = file if isinstance(file, SequenceStream) else stream_sequences(file, alphabet=alphabet)
    stream = replace(stream, block_size=min(stream.block_size, _WORDS_PER_STRETCH * 3 // 4))
    return BlockSource(stream, stream.alphabet, stream.expected_length)


@dataclass
class Blocks:
    """Of several sources in turn, over one alphabet, with a gap before each source."""

    sources: Sequence[BlockSource]
    alphabet: tuple[Hashable, ...]

    def __iter__(self) -> Iterator[Ints]:
        for source in self.sources:
            yield np.full(1, GAP, np.int8)
            for block in source.blocks:
                as_read = Sequences(block, np.array([0, len(block)]), source.alphabet)
                yield as_read.recode(self.alphabet).codes


@dataclass
class Stretches:
    """Texts that start with the past that they need, each with where its new part begins."""

    blocks: Blocks
    packing: Packing

    def __iter__(self) -> Iterator[tuple[Ints, int]]:
        past = np.zeros(0, np.int8)
        for codes in self.blocks:
            for part in slices(len(codes), self.packing.n_words, budget=_WORDS_PER_STRETCH):
                text = np.concatenate([past, codes[part]], dtype=np.int8)
                yield text, len(past)
                past = text[max(len(text) - self.packing.depth, 0) :]


class Feed:
    """Hands stretches out to local threads until it is closed, and reports the share read."""

    def __init__(self, groups: Sequence[Stretches], expected_length: int, report: Report) -> None:
        self._groups = [(iter(group), threading.Lock()) for group in groups]
        self._length, self._report, self._done = expected_length, report, 0
        self._is_open = True

    def stretches(self, thread: int) -> Iterator[tuple[Ints, int]]:
        """Each thread starts on a group of its own, and then helps with the others."""
        first = thread % len(self._groups)
        # A thread ends when all is read, or on an error that should not wait for the others.
        with closing(self):
            for group, lock in self._groups[first:] + self._groups[:first]:
                while self._is_open:
                    with lock:
                        if (stretch := next(group, None)) is None:
                            break
                    self._done += len(stretch[0])
                    self._report(self._done / max(self._length, self._done))
                    yield stretch

    def close(self) -> None:
        self._is_open = False


class Reading(NamedTuple):
    packing: Packing
    history: int
    share_sampled: float


class Yield(NamedTuple):
    """Of a task that reads. The yields of several add up."""

    short: Ints  # As `scatter` counts them.
    samples: list[Ints]
    buckets: Any  # For each, its row of the table or a list of `Extents`.


def _scattered(
    stretches: Iterable[tuple[Ints, int]], reading: Reading, found: Yield
) -> Iterator[tuple[Ints, Ints]]:
    packing, history, share = reading
    room = np.empty(max(_WORDS_PER_STRETCH, packing.n_words), np.uint64)
    for text, first in stretches:
        if share:
            found.samples.append(sampled_windows(text, first, history, packing, share))
        yield scatter(text, first, history, packing, found.short, room)


def _nothing(packing: Packing) -> Yield:
    return Yield(np.zeros((packing.n_buckets, packing.n_symbols), np.int64), [], None)


def spill_records(
    stretches: Iterable[tuple[Ints, int]], reading: Reading, scratch: Scratch, task: int
) -> Yield:
    found, spill, n_buckets = (
        _nothing(reading.packing),
        scratch.spill(task),
        reading.packing.n_buckets,
    )
    rows = [
        starts + spill.append(records) for records, starts in _scattered(stretches, reading, found)
    ]
    bounds = np.array(rows, np.int64).reshape(-1, n_buckets + 1).T
    return found._replace(
        buckets=[[Extents(spill, *bounds[at : at + 2])] for at in range(n_buckets)]
    )


def count_records(stretches: Iterable[tuple[Ints, int]], reading: Reading) -> Yield:
    """The table has a row for each bucket, and a cell for each possible record."""
    packing, found = reading.packing, _nothing(reading.packing)
    tally = new_tally(packing.n_buckets << packing.record_bits, with_positions=False)
    for records, starts in _scattered(stretches, reading, found):
        _tally(packing, packing.record_bits, records, starts, tally.low, tally.high)
    return found._replace(buckets=tally.counts().reshape(packing.n_buckets, -1))


@bare_kernel
def _tally(
    packing: Packing, width: int, records: Ints, starts: Ints, low: Ints, high: Ints
) -> None:
    for bucket in range(len(starts) - 1):
        for at in range(starts[bucket], starts[bucket + 1]):
            context = int64(records[uint64(at), 0] >> uint64(64 - width))
            cell = uint64(bucket << width | context | follower(packing, records, at))
            count = int64(low[cell]) + 1
            low[cell] = count & 255
            if count == 256:
                high[cell] += 1


def counted_records(packing: Packing, row: Ints) -> tuple[Ints, Ints]:
    """The records of one row of the table, in order, and their counts."""
    cells = np.flatnonzero(row).view(np.uint64)
    followers = cells & np.uint64((1 << packing.bits) - 1)
    records = (cells - followers) << np.uint64(64 - packing.record_bits) | followers
    return records[:, None], row[cells].astype(np.int64)


def added(one: Yield, other: Yield) -> Yield:
    if isinstance(one.buckets, list):
        buckets = [first + second for first, second in zip(one.buckets, other.buckets, strict=True)]
    else:
        wide = np.min_scalar_type(int(one.buckets.max()) + int(other.buckets.max()))
        buckets = np.add(one.buckets, other.buckets, dtype=wide, casting="unsafe")
    return Yield(one.short + other.short, one.samples + other.samples, buckets)
