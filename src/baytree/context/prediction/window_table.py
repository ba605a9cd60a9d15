"""Several shallow predictors as one table, so that a symbol costs one look-up for them all.

A window is a symbol with the context before it. Its row is the number whose digits, of `bits` bits
each, are a 1 and then its codes, oldest first. Windows are short just after a gap.
"""

import math
from collections.abc import Sequence

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64, uint64
from baytree._core.jit import bare_kernel
from baytree._core.threads import parallel_map, spans
from baytree.context.index.nodes import text_type
from baytree.context.prediction.predictor import Predictor, Trie, chance_of, descend
from baytree.context.prediction.scores import HeldOut
from baytree.data.symbols import GAP

_MOST_BITS = 18
_MOST_CELLS = 1 << 25
_BATCH = 256
_SYMBOLS_PER_THREAD = 1 << 18


def _bits(n_symbols: int) -> int:
    return max((n_symbols - 1).bit_length(), 1)


def deepest_table(n_symbols: int, n_predictors: int) -> int:
    """The longest context that a table can hold, or -1."""
    room = min(_MOST_BITS, (_MOST_CELLS // n_predictors).bit_length() - 1)
    return room // _bits(n_symbols) - 1


class WindowTable:
    """Takes predictors over one alphabet, none of them deeper than `deepest_table`."""

    def __init__(self, predictors: Sequence[Predictor]) -> None:
        m, width = len(predictors[0].alphabet), max(each.depth for each in predictors) + 1
        self._bits, window = _bits(m), np.empty(width, text_type(m))
        self._surprise = np.zeros((2 << self._bits * width, len(predictors)), np.float32)
        for column, each in enumerate(predictors):
            _tabulate(each._trie, self._bits, window, *each._new_path(), self._surprise, column)
            if each.strands == "both":
                _average_strands(self._surprise[:, column], width)

    def totals(self, laid: HeldOut) -> Floats:
        """Each sequence's surprise under each predictor. The text holds no unknown symbol."""
        sums = np.zeros((len(laid.starts) - 1, self._surprise.shape[1]))

        def job(span: tuple[int, int]) -> None:
            first, last = np.searchsorted(laid.starts, span)
            starts, rows = laid.starts[first : last + 1], np.empty(_BATCH + 3, np.uint32)
            _add_rows(self._surprise, self._bits, laid.text, starts, rows, sums[first:last])

        parallel_map(job, spans(len(laid.text), smallest=_SYMBOLS_PER_THREAD))
        return sums


def _average_strands(surprise: Floats, width: int) -> None:
    """Make one predictor's rows add up to the mean of a read's totals on its two strands.

    A base added to a read goes in front of its reverse complement. That changes only the total of
    the first window there, so the change can be tabulated too.
    """
    totals = reverse_totals = np.zeros(1)
    for length in range(1, width + 1):
        rows, shorter = surprise[4**length : 2 * 4**length], reverse_totals
        totals = totals.repeat(4) + rows
        reverse_totals = totals.reshape([4] * length).T.ravel()[::-1]
        rows[:] = (rows + reverse_totals - shorter.repeat(4)) / 2


@bare_kernel
def _tabulate(
    trie: Trie, bits: int, window: Ints, nodes: Ints, shares: Floats, table: Floats, column: int
) -> None:
    window[0] = GAP
    for length in range(len(window)):
        for context in range(1 << bits * length, 2 << bits * length):
            is_valid = True
            for back in range(length):
                symbol = context >> bits * back & (1 << bits) - 1
                window[length - back], is_valid = symbol, is_valid and symbol < trie.n_symbols
            if is_valid:
                n_nodes, floor = descend(trie, window, length + 1, nodes, shares)
                for symbol in range(trie.n_symbols):
                    chance = chance_of(trie, nodes, shares, n_nodes, floor, symbol)
                    table[context << bits | symbol, column] = -math.log(chance)


@bare_kernel
def _add_rows(table: Floats, bits: int, text: Ints, starts: Ints, rows: Ints, sums: Floats) -> None:
    """Rows are listed in batches, since a loop that only reads them has many reads in flight."""
    longest, lead, digits = len(table) >> 1, int64(1), int64(0)
    for which in range(len(sums)):
        for batch in range(starts[which], starts[which + 1], _BATCH):
            size = min(_BATCH, starts[which + 1] - batch)
            for step in range(size):
                symbol = int64(text[uint64(batch + step)])
                digits = (digits << bits | symbol) & 0xFFFFFFFF
                lead = 1 if symbol == GAP else min(lead << bits, longest)
                rows[uint64(step)] = digits & lead - 1 | lead
            # A gap's row, of zeros, fills the last four.
            rows[size] = rows[size + 1] = rows[size + 2] = 1
            for column in range(table.shape[1]):
                total = np.float64(0.0)
                for step in range(0, size, 4):
                    at = uint64(step)
                    pair = table[rows[at], column] + table[rows[at + uint64(1)], column]
                    other = (
                        table[rows[at + uint64(2)], column] + table[rows[at + uint64(3)], column]
                    )
                    total += pair + other
                sums[which, column] += total
