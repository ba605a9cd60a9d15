"""A table with a row for each node and a column for each symbol, in which zero means absent.

Small alphabets get a dense table. Large ones keep each row's entries sorted by symbol, in a block
whose size is a power of two; a row that outgrows its block moves to the end. A context tree has
O(n) such entries, for children and for counts alike, whatever the alphabet.
"""

from typing import Any, NamedTuple

import numpy as np

from baytree._core.arrays import Array, Ints
from baytree._core.casts import int64, uint64
from baytree._core.jit import bare_inline, bare_kernel

_START, _SIZE, _TOTAL = range(3)
LARGEST_DENSE_ALPHABET = 8


class Rows(NamedTuple):
    width: int  # Slots in a dense row. 0 if the rows are sparse; the last three fields serve those.
    values: Ints
    symbols: Ints
    header: Ints
    used: Ints


def empty_rows(n_rows: int, width: int, n_symbols: int, n_slots: int, dtype: Any) -> Rows:
    """Rows of zeros. Memory that is never written costs nothing, so the sizes may be generous."""
    if n_symbols <= LARGEST_DENSE_ALPHABET:
        values, symbols, n_rows = np.zeros(n_rows * width, dtype), np.zeros(0, np.int32), 0
    else:
        values, symbols, width = np.zeros(n_slots, dtype), np.zeros(n_slots, np.int32), 0
    return Rows(width, values, symbols, np.zeros((n_rows, 3), dtype), np.zeros(1, np.int64))


def trim(rows: Rows, n_rows: int) -> None:
    """Give back the spare room of rows that nothing else refers to."""
    rows.values.resize(n_rows * rows.width or int(rows.used[0]), refcheck=False)
    if not rows.width:
        rows.symbols.resize(len(rows.values), refcheck=False)
        rows.header.resize((n_rows, 3), refcheck=False)


def padded(array: Array, length: int) -> Array:
    """A copy of `array` with zeros added up to `length`."""
    longer = np.zeros((max(length, len(array)), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def enlarged(rows: Rows, n_rows: int) -> Rows:
    """A copy with room for `n_rows` rows and, if it is sparse, for as many entries again."""
    if rows.width:
        return rows._replace(values=padded(rows.values, n_rows * rows.width))
    n_slots = max(2 * int(rows.used[0]), len(rows.values) * 5 // 4) + 64
    return with_slots(rows, n_slots)._replace(header=padded(rows.header, n_rows))


def with_slots(rows: Rows, n_slots: int) -> Rows:
    """A copy of sparse rows with this much room, which shares their header."""
    used = int(rows.used[0])
    values, symbols = padded(rows.values[:used], n_slots), padded(rows.symbols[:used], n_slots)
    return Rows(0, values, symbols, rows.header, rows.used.copy())


def extended(rows: Rows, part: Rows, low: int, high: int) -> Rows:
    """Take in the rows from `low` to `high`, from a trimmed `part` that shares the header."""
    start = int(rows.used[0])
    if (stop := start + len(part.values)) > len(rows.values):
        rows = with_slots(rows, 2 * stop)
    rows.values[start:stop], rows.symbols[start:stop] = part.values, part.symbols
    rows.used[0] = stop
    rows.header[low:high, _START] += start
    return rows


def taken(rows: Rows, wanted: Ints) -> Rows:
    """A copy of the `wanted` rows alone, in that order."""
    if rows.width:
        return rows._replace(values=rows.values.reshape(-1, rows.width)[wanted].ravel())
    n_slots = 2 * int(rows.header[wanted, _SIZE].sum())
    copy = empty_rows(len(wanted), 0, LARGEST_DENSE_ALPHABET + 1, n_slots, rows.values.dtype)
    _copy_rows(rows, wanted, copy)
    trim(copy, len(wanted))
    return copy


@bare_kernel
def _copy_rows(rows: Rows, wanted: Ints, copy: Rows) -> None:
    for row in range(len(wanted)):
        start, stop = span(rows, int64(wanted[row]))
        reserve(copy, row, stop - start)
        for slot in range(start, stop):
            append(copy, row, int64(rows.symbols[slot]), int64(rows.values[slot]))


def entries(rows: Rows, wanted: Ints) -> tuple[Ints, Ints, Ints]:
    """The entries of the `wanted` rows: where each row stands in `wanted`, symbols and values."""
    if rows.width:
        block = rows.values.reshape(-1, rows.width)[wanted]
        which, symbols = np.nonzero(block)
        return which, symbols, block[which, symbols]
    starts, sizes = rows.header[wanted, _START], rows.header[wanted, _SIZE]
    which = np.repeat(np.arange(len(wanted)), sizes)
    slots = np.arange(len(which)) + (starts - (np.cumsum(sizes) - sizes))[which]
    return which, rows.symbols[slots], rows.values[slots]


@bare_inline
def span(rows: Rows, row: int) -> tuple[int, int]:
    """The slots of `rows.values` that belong to a row."""
    if rows.width:
        return row * rows.width, (row + 1) * rows.width
    start = int64(rows.header[row, _START])
    return start, start + rows.header[row, _SIZE]


@bare_inline
def slots(rows: Rows, row: int) -> range:
    """The span as a range of unsigned numbers, which index faster."""
    start, stop = span(rows, row)
    return range(uint64(start), uint64(stop))


@bare_inline
def symbol_in(rows: Rows, row: int, slot: int) -> int:
    return slot - row * rows.width if rows.width else int64(rows.symbols[slot])


@bare_inline
def first_slot_from(rows: Rows, row: int, symbol: int) -> int:
    """The row's first slot whose symbol is at least `symbol`, or else the end of its span."""
    if rows.width:
        return row * rows.width + symbol
    low, high = span(rows, row)
    while low < high:
        middle = (low + high) >> 1
        if rows.symbols[middle] < symbol:
            low = middle + 1
        else:
            high = middle
    return low


@bare_inline
def get(rows: Rows, row: int, symbol: int) -> int:
    slot = first_slot_from(rows, row, symbol)
    if rows.width or (slot < span(rows, row)[1] and rows.symbols[slot] == symbol):
        return int64(rows.values[uint64(slot)])
    return 0


@bare_inline
def total(rows: Rows, row: int) -> int:
    """The sum of a row that was filled by `add`."""
    if not rows.width:
        return int64(rows.header[row, _TOTAL])
    summed = 0
    for slot in slots(rows, row):
        summed += rows.values[slot]
    return summed


@bare_inline
def put(rows: Rows, row: int, symbol: int, value: int) -> None:
    slot = row * rows.width + symbol if rows.width else _claim(rows, row, symbol)
    rows.values[slot] = value


@bare_inline
def add(rows: Rows, row: int, symbol: int, amount: int) -> None:
    if rows.width:
        rows.values[uint64(row * rows.width + symbol)] += amount
    else:
        rows.values[_claim(rows, row, symbol)] += amount
        rows.header[row, _TOTAL] += amount


@bare_inline
def reserve(rows: Rows, row: int, size: int) -> None:
    """Empty a row, and tell it to expect `size` entries through `append`."""
    if rows.width:
        for slot in range(row * rows.width, (row + 1) * rows.width):
            rows.values[slot] = 0
        return
    rows.header[row, _START] = rows.used[0]
    rows.header[row, _SIZE] = rows.header[row, _TOTAL] = 0
    room = min(size, 1)
    while room < size:
        room *= 2
    rows.used[0] += room


@bare_inline
def append(rows: Rows, row: int, symbol: int, value: int) -> None:
    """Fill a reserved row, in order of symbol."""
    if rows.width:
        rows.values[uint64(row * rows.width + symbol)] = value
        return
    slot = span(rows, row)[1]
    rows.symbols[slot], rows.values[slot] = symbol, value
    rows.header[row, _SIZE] += 1
    rows.header[row, _TOTAL] += value


@bare_inline
def has_room(rows: Rows, touched: Ints, n_touched: int) -> bool:
    """Whether each touched row could gain an entry, and one of them be copied as well."""
    if rows.width:
        return True
    needed = rows.used[0] + 8
    for which in range(n_touched):
        needed += 4 * rows.header[max(touched[which], 0), _SIZE] + 2
    return bool(needed <= len(rows.values))


@bare_kernel
def _claim(rows: Rows, row: int, symbol: int) -> int:
    """The slot of a symbol in a sparse row, made if it is missing."""
    start, stop = span(rows, row)
    slot, size = first_slot_from(rows, row, symbol), stop - start
    if slot < stop and rows.symbols[slot] == symbol:
        return slot
    shift = 0
    if size & (size - 1) == 0:  # The block is full.
        shift = rows.used[0] - start
        rows.header[row, _START] = rows.used[0]
        rows.used[0] += max(2 * size, 1)
        for old in range(start, slot):
            rows.symbols[old + shift] = rows.symbols[old]
            rows.values[old + shift] = rows.values[old]
    for old in range(stop - 1, slot - 1, -1):
        rows.symbols[old + shift + 1] = rows.symbols[old]
        rows.values[old + shift + 1] = rows.values[old]
    rows.symbols[slot + shift], rows.values[slot + shift] = symbol, 0
    rows.header[row, _SIZE] += 1
    return slot + shift
