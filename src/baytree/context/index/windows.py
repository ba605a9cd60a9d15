"""A dense table of how often each window occurs: a context with the symbol that follows it.

A window of k + 1 symbols, read oldest first as a number in base m, has the cell of that number
plus m + m^2 + ... + m^k. Windows shorter than depth + 1 are those whose context ran out.
"""

from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Ints
from baytree._core.casts import int64, uint64
from baytree._core.jit import bare_kernel
from baytree.data.symbols import GAP

_BATCH = 2048


def n_windows(n_symbols: int, depth: int) -> int:
    """The size of the table. Beyond any memory, just a number that is."""
    if n_symbols == 1:
        return depth + 1
    return sum(n_symbols**length for length in range(1, min(depth, 62) + 2))


class Tally(NamedTuple):
    """A count is ``low + 256 * high``. Counting in bytes keeps a large table nearer the cache."""

    low: Ints
    high: Ints
    where: Ints  # The position at which each window last ended, unless this is empty.
    due: Ints  # Scratch: cells waiting to be counted.

    def counts(self) -> Ints:
        """In the narrowest type that holds them."""
        largest = 256 * int(self.high.max()) + 255
        counts = self.high.astype(np.min_scalar_type(largest) if largest < 2**32 else np.int64)
        counts <<= 8
        counts += self.low
        return counts


def new_tally(size: int, *, with_positions: bool) -> Tally:
    where = np.empty(size * with_positions, np.int32)
    return Tally(
        np.zeros(size, np.uint8), np.zeros(size, np.uint32), where, np.empty(_BATCH, np.uint32)
    )


@bare_kernel
def count_windows(
    text: Ints, start: int, n_symbols: int, depth: int, history: int, tally: Tally
) -> None:
    """Count the windows that end at `start` or later and hold at least `history` + 1 symbols."""
    number = offset = length = 0
    cells = 1  # Of the windows of this length.
    for batch in range(0, len(text), _BATCH):
        n_due = 0
        for position in range(batch, min(batch + _BATCH, len(text))):
            symbol = int64(text[uint64(position)])
            if symbol == GAP:
                number, offset, length, cells = 0, 0, 0, 1
                continue
            if length > depth:
                oldest = int64(text[uint64(position - length)])
                number = number * n_symbols + (symbol - oldest * cells)
            else:
                number, offset = number * n_symbols + symbol, offset + cells * (length > 0)
                length, cells = length + 1, cells * n_symbols
            if length > history and position >= start:
                tally.due[uint64(n_due)] = offset + number
                n_due += 1
                if len(tally.where):
                    tally.where[uint64(offset + number)] = position
        for which in range(n_due):  # A tight loop keeps many cache misses in flight at once.
            cell = tally.due[which]
            count = int64(tally.low[cell]) + 1
            tally.low[cell] = count & 255
            if count == 256:
                tally.high[cell] += 1
