"""One pass over a piece of regular CSV: numbers are parsed, and text is given codes."""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from baytree._core.arrays import Array
from baytree._core.jit import bare_inline, bare_kernel

SKIPPED, NUMBERS, TEXT = 0, 1, 2
IRREGULAR = -1
MAX_EXPONENT = 250
PADDING = 8
"""Spare bytes after a text and after a pool of words."""

_LINE_END, _SPACE, _QUOTE, _PLUS, _MINUS, _ZERO, _E = b'\n "+-0e'
_GOLDEN = uint64(0x9E3779B97F4A7C15)
_ONES = uint64(0x0101010101010101)
_KEY_BYTES = 7  # Words of one length up to this are equal if their keys are.


class Grid(NamedTuple):
    """Where column c goes: to column ``slots[c]`` of `numbers`, or to that row of `codes`.

    ``powers[MAX_EXPONENT + e]`` is 10^e as the sum of two floats.
    """

    delimiter: int
    point: int
    kinds: Array
    slots: Array
    numbers: Array
    codes: Array
    powers: Array


class Words(NamedTuple):
    """The distinct words of each column, which a code indexes.

    Word i is ``pool[starts[i]:starts[i + 1]]``, ends in a line end, and is from ``columns[i]``.
    `table` is a hash table of 1 + i, whose size is a power of two. Equal words have equal `keys`.
    """

    pool: Array
    starts: Array
    columns: Array
    keys: Array
    table: Array


@bare_kernel
def scan(text: Array, first_row: int, grid: Grid, words: Words) -> int:
    """Read whole lines. Return the number of words, or `IRREGULAR`.

    A word in a column of numbers leaves NaN. A row that is blank or ragged, or a quoted cell that
    is malformed or spans lines, is irregular.
    """
    width = len(grid.kinds)
    at, row, n_words = 0, uint64(first_row), 0
    while at < len(text) - PADDING:
        is_blank = width > 1
        for column in range(width):
            kind, slot = grid.kinds[uint64(column)], uint64(grid.slots[uint64(column)])
            while _byte(text, at) == _SPACE:
                at += 1
            stop, number = _number(text, at, grid) if kind == NUMBERS else (at, np.nan)
            if stop > at and (
                _byte(text, stop) == grid.delimiter or _byte(text, stop) == _LINE_END
            ):
                grid.numbers[row, slot] = number
                is_blank = False
            else:
                start = words.starts[uint64(n_words)]
                stop, end, key = _copy_cell(text, at, grid.delimiter, words.pool, start)
                if stop == IRREGULAR:
                    return IRREGULAR
                is_blank = is_blank and (end == start or words.pool[start] <= _SPACE)
                if kind != SKIPPED:
                    code = _find_or_add(words, n_words, column, end, key)
                    n_words = max(n_words, code + 1)
                    if kind == TEXT:
                        grid.codes[slot, row] = code
                    else:
                        grid.numbers[row, slot] = np.nan
            if _byte(text, stop) != (grid.delimiter if column < width - 1 else _LINE_END):
                return IRREGULAR
            at = stop + 1
        if is_blank:
            return IRREGULAR
        row += uint64(1)
    return n_words


@bare_inline
def _byte(text: Array, at: int) -> int:
    """An unsigned index spares the test for a negative one."""
    return int(np.int64(text[uint64(at)]))


@bare_inline
def _number(text: Array, start: int, grid: Grid) -> tuple[int, float]:
    """The end and the value of a number of up to 19 digits. Anything else ends at `start`."""
    is_quoted = _byte(text, start) == _QUOTE
    at = start + is_quoted
    sign = -1.0 if _byte(text, at) == _MINUS else 1.0
    first = at = at + (_byte(text, at) == _MINUS)
    at, digits = _digits(text, at, uint64(0))
    count, exponent = at - first, 0
    if _byte(text, at) == grid.delimiter and 0 < count < 16 and not is_quoted:
        return at, sign * float(np.int64(digits))
    if _byte(text, at) == grid.point:
        point = at + 1
        at, digits = _digits(text, point, digits)
        count, exponent = count + at - point, point - at
    while count > 19 and (_byte(text, first) == _ZERO or _byte(text, first) == grid.point):
        count -= _byte(text, first) == _ZERO
        first += 1
    if _byte(text, at) | 32 == _E:
        mark = at + 1
        first = mark + (_byte(text, mark) == _MINUS or _byte(text, mark) == _PLUS)
        at, written = _digits(text, first, uint64(0))
        exponent += int(np.int64(written)) * (-1 if _byte(text, mark) == _MINUS else 1)
        count = count if 0 < at - first < 5 else 0
    if (
        not 0 < count <= 19
        or abs(exponent) > MAX_EXPONENT
        or (is_quoted and _byte(text, at) != _QUOTE)
    ):
        return start, np.nan
    return at + is_quoted, sign * _scaled(digits, exponent, grid.powers)


@bare_inline
def _digits(text: Array, at: int, value: uint64) -> tuple[int, uint64]:
    while True:
        digit = uint64(_byte(text, at)) - uint64(_ZERO)
        if digit > uint64(9):
            return at, value
        value = value * uint64(10) + digit
        at += 1


@bare_inline
def _scaled(digits: uint64, exponent: int, powers: Array) -> float:
    """digits x 10^exponent, rounded once."""
    if digits < uint64(2**53) and -22 <= exponent <= 0:  # Both factors are exact.
        exact = float(np.int64(digits))
        return exact / powers[MAX_EXPONENT - exponent, 0] if exponent else exact
    # Dekker's product carries 106 bits.
    high = float(digits & ~uint64(2047)) if digits >= uint64(2**53) else float(digits)
    low = float(digits - uint64(high))
    power, power_low = powers[MAX_EXPONENT + exponent, 0], powers[MAX_EXPONENT + exponent, 1]
    product = high * power
    (a, b), (c, d) = _halves(high), _halves(power)
    error = ((a * c - product) + a * d + b * c) + b * d
    return float(product + (error + (high + low) * power_low + low * power))


@bare_inline
def _halves(value: float) -> tuple[float, float]:
    spread = value * (2.0**27 + 1)
    upper = spread - (spread - value)
    return upper, value - upper


@bare_inline
def _copy_cell(
    text: Array, at: int, delimiter: int, pool: Array, end: int
) -> tuple[int, int, uint64]:
    """Copy a cell without its quotes. Return where it stops in `text` and in `pool`, and a key."""
    if _byte(text, at) != _QUOTE:
        return _copy_word(text, at, delimiter, pool, end)
    at, start = at + 1, end
    while _byte(text, at) != _QUOTE or _byte(text, at + 1) == _QUOTE:
        if _byte(text, at) == _LINE_END:
            return IRREGULAR, end, uint64(0)
        pool[end] = _byte(text, at)
        at, end = at + 1 + (_byte(text, at) == _QUOTE), end + 1
    pool[end] = _LINE_END
    return at + 1, end, _copy_word(pool, start, _LINE_END, pool, start)[2]


@bare_inline
def _copy_word(
    text: Array, at: int, delimiter: int, pool: Array, end: int
) -> tuple[int, int, uint64]:
    """Copy up to a delimiter or line end, eight bytes at a time: no branch on a word's length."""
    key, length = uint64(0), PADDING
    while length == PADDING:
        chunk = uint64(0)
        for offset in range(PADDING):
            chunk |= uint64(text[uint64(at) + uint64(offset)]) << uint64(8 * offset)
        for offset in range(PADDING):
            pool[uint64(end) + uint64(offset)] = chunk >> uint64(8 * offset)
        # The lowest set bit of `stops` tops the first byte that is zero in `a` or `b`.
        a, b = chunk ^ (_ONES * uint64(delimiter)), chunk ^ (_ONES * uint64(_LINE_END))
        stops = ((a - _ONES) & ~a | (b - _ONES) & ~b) & (_ONES << uint64(7))
        before = ((stops & (uint64(0) - stops)) >> uint64(7)) - uint64(1)
        length = int(np.int64(((before & _ONES) * _ONES) >> uint64(56)))
        at, end, key = at + length, end + length, key * _GOLDEN + (chunk & before)
    return at, end, key


@bare_inline
def _find_or_add(words: Words, n_words: int, column: int, end: int, key: uint64) -> int:
    """The code of the word that has just been copied to the end of the pool."""
    start, mask = words.starts[uint64(n_words)], uint64(len(words.table) - 1)
    place = ((key + (key >> uint64(29)) + (uint64(column) << uint64(20))) * _GOLDEN) >> uint64(34)
    while words.table[place & mask]:
        code = uint64(words.table[place & mask] - 1)
        if words.keys[code] == key and words.columns[code] == column:
            other = words.starts[code]
            differences = words.starts[code + uint64(1)] - other - (end + 1 - start)
            if end - start > _KEY_BYTES and not differences:
                for at in range(end - start):
                    differences |= words.pool[start + at] ^ words.pool[other + at]
            if not differences:
                return int(np.int64(code))
        place += uint64(1)
    words.table[place & mask], words.pool[end] = n_words + 1, _LINE_END
    words.columns[n_words], words.keys[n_words], words.starts[n_words + 1] = column, key, end + 1
    return n_words
