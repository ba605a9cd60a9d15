"""Observations as rows of 64-bit words, which sort as their contexts do.

A context is written as bits, most recent symbol first. Its first few symbols, the *prefix*, choose
a bucket. The record holds the rest, then a 1 to show where it ends, then zeros, and in its lowest
bits the symbol that followed. So a base with the 33 before it takes one word.

A context that runs out sorts in the midst of its extensions, and so parts no family of them.
"""

from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Ints
from baytree._core.casts import int64, uint64
from baytree._core.jit import bare_inline, bare_kernel, leading_zeros
from baytree.data.symbols import GAP

_MOST_PREFIX_BITS = 10
_LONGEST_INSERTION = 48


class Packing(NamedTuple):
    n_symbols: int
    depth: int
    bits: int  # Of a symbol.
    prefix_length: int

    @classmethod
    def of(cls, n_symbols: int, depth: int, n_parts: int) -> "Packing":
        """With the shortest prefixes that make so many parts, if the buckets are not too many."""
        bits, length = max((n_symbols - 1).bit_length(), 1), 1
        while n_symbols**length < n_parts and bits * (length + 1) <= _MOST_PREFIX_BITS:
            length += 1
        return cls(n_symbols, depth, bits, min(length, depth))

    @property
    def n_buckets(self) -> int:
        return 1 << self.bits * self.prefix_length

    @property
    def record_bits(self) -> int:
        return self.bits * (self.depth - self.prefix_length + 1) + 1

    @property
    def n_words(self) -> int:
        return -(-self.record_bits // 64)

    def prefix_of(self, bucket: int) -> tuple[int, ...]:
        shifts = range(self.bits * (self.prefix_length - 1), -1, -self.bits)
        return tuple(bucket >> shift & (1 << self.bits) - 1 for shift in shifts)

    def short_context(self, row: int) -> tuple[int, ...]:
        """The context that `scatter` counts in this row."""
        return self._replace(prefix_length=(row.bit_length() - 1) // self.bits).prefix_of(row)


def as_keys(records: Ints) -> Ints:
    """Each record as one string of bytes, which NumPy can sort and search."""
    return records.astype(">u8").view(f"S{8 * records.shape[1]}").ravel()


def from_keys(keys: Ints) -> Ints:
    return keys.view(">u8").astype(np.uint64).reshape(len(keys), keys.itemsize // 8)


def scatter(
    text: Ints, first: int, history: int, packing: Packing, short: Ints, room: Ints
) -> tuple[Ints, Ints]:
    """The records of a text from position `first` on, bucket by bucket, and each bucket's start.

    A context shorter than a prefix has no bucket, and is counted in ``short[1 context, symbol]``.
    The records are a view of `room`, since fresh memory would cost more than they do.
    """
    starts = np.zeros(packing.n_buckets + 2, np.int64)
    _size_buckets(text, first, history, packing, short, starts[2:])
    np.cumsum(starts, out=starts)
    records = room[: starts[-1] * packing.n_words].reshape(-1, packing.n_words)
    rest = np.zeros(packing.n_words, np.uint64)
    _scatter(text, first, history, packing, rest, starts[1:], records)
    return records, starts[:-1]


@bare_kernel
def _size_buckets(
    text: Ints, first: int, history: int, packing: Packing, short: Ints, sizes: Ints
) -> None:
    bits, prefix, length = packing.bits, 0, 0
    prefix_bits = bits * packing.prefix_length
    for position in range(len(text)):
        symbol = int64(text[position])
        if symbol == GAP:
            prefix = length = 0
            continue
        if position >= first and length >= history:
            if length >= packing.prefix_length:
                sizes[uint64(prefix)] += 1
            else:
                short[(prefix | 1 << prefix_bits) >> prefix_bits - bits * length, symbol] += 1
        prefix, length = (prefix | symbol << prefix_bits) >> bits, length + 1


@bare_kernel
def _scatter(
    text: Ints, first: int, history: int, packing: Packing, rest: Ints, due: Ints, records: Ints
) -> None:
    """The first call compiles without the loops over words."""
    if records.shape[1] == 1:
        _roll(text, first, history, packing, rest, due, records)
    else:
        _roll(text, first, history, packing, rest, due, records)


@bare_inline
def _roll(
    text: Ints, first: int, history: int, packing: Packing, rest: Ints, due: Ints, records: Ints
) -> None:
    """The context after the prefix rolls through `head`, and on through the `rest` of the words."""
    bits, prefix, length, head = packing.bits, 0, 0, uint64(0)
    prefix_bits, least = bits * packing.prefix_length, max(history, packing.prefix_length)
    down, up, n_words = uint64(bits), uint64(64 - bits), records.shape[1]
    for position in range(len(text)):
        symbol = int64(text[position])
        if symbol == GAP:
            prefix = length = 0
            continue
        if position >= first and length >= least:
            slot = uint64(due[uint64(prefix)])
            due[uint64(prefix)] += 1
            end = bits * min(length, packing.depth) - prefix_bits
            word = _ended(head, end)
            for later in range(1, n_words):
                records[slot, later - 1], word = word, _ended(rest[later], end - 64 * later)
            records[slot, uint64(n_words - 1)] = word | uint64(symbol)
        prefix |= symbol << prefix_bits
        carry, head = head, head >> down | uint64(prefix) << up
        for later in range(1, n_words):
            carry, rest[later] = rest[later], rest[later] >> down | carry << up
        prefix, length = prefix >> bits, length + 1


@bare_inline
def _ended(word: int, end: int) -> int:
    """Keep the first `end` bits, and put a 1 after them if that falls within this word."""
    if 0 <= end < 64:
        return (word >> uint64(63 - end) | uint64(1)) << uint64(63 - end)
    return word if end > 0 else uint64(0)


def in_order(records: Ints) -> Ints:
    """Sort the records, in place if they have one word."""
    if records.shape[1] == 1:
        records.ravel().sort()
        return records
    place_bits = np.uint64(len(records).bit_length())
    keys = records[:, 0] >> place_bits << place_bits | np.arange(len(records), dtype=np.uint64)
    keys.sort()
    records = records.take(keys.view(np.int64) & (1 << int(place_bits)) - 1, axis=0)
    is_left = np.zeros(len(records), np.bool_)
    _sort_short_ties(keys >> place_bits, records, is_left)
    records[is_left] = from_keys(np.sort(as_keys(records[is_left])))
    return records


@bare_kernel
def _sort_short_ties(keys: Ints, records: Ints, is_left: Bools) -> None:
    start, n_words = 0, records.shape[1]
    while start < len(keys):
        stop = start + 1
        while stop < len(keys) and keys[stop] == keys[start]:
            stop += 1
        for at in range(start, stop):
            is_left[at] = stop - start > _LONGEST_INSERTION
            while at > start and not is_left[at]:
                word = _first_unequal(records, at - 1, at)
                if records[at - 1, word] <= records[at, word]:
                    break
                for moved in range(word, n_words):
                    pair = records[at - 1, moved], records[at, moved]
                    records[at, moved], records[at - 1, moved] = pair
                at -= 1
        start = stop


@bare_inline
def _first_unequal(records: Ints, one: int, other: int) -> int:
    """The first word in which two records differ, or else the last."""
    word = 0
    while word + 1 < records.shape[1] and records[one, word] == records[other, word]:
        word += 1
    return word


@bare_inline
def follower(packing: Packing, records: Ints, at: int) -> int:
    return int64(
        records[uint64(at), uint64(records.shape[1] - 1)] & uint64((1 << packing.bits) - 1)
    )


@bare_inline
def shared_bits(records: Ints, one: int, other: int) -> int:
    word = _first_unequal(records, uint64(one), uint64(other))
    differing = records[uint64(one), uint64(word)] ^ records[uint64(other), uint64(word)]
    return 64 * word + int64(leading_zeros(differing))


@bare_inline
def context_bits(packing: Packing, records: Ints, at: int) -> int:
    """How many bits stand before the 1 that ends the context."""
    word = records.shape[1] - 1
    value = records[uint64(at), uint64(word)] >> uint64(packing.bits) << uint64(packing.bits)
    while not value:
        word -= 1
        value = records[uint64(at), uint64(word)]
    return int64(64 * word) + int64(leading_zeros(value ^ value - uint64(1)))


@bare_inline
def symbol_after(packing: Packing, records: Ints, at: int, depth: int) -> int:
    """Which child a record enters from its context of length `depth`. The marker is the last."""
    start = packing.bits * (depth - packing.prefix_length)
    if start == context_bits(packing, records, at):
        return packing.n_symbols
    word, skipped = uint64(start >> 6), start & 63
    value = records[uint64(at), word] << uint64(skipped)
    if skipped + packing.bits > 64:
        value |= records[uint64(at), word + uint64(1)] >> uint64(64 - skipped)
    return int64(value >> uint64(64 - packing.bits))
