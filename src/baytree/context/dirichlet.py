"""The leaf model for symbols: each leaf's law has the prior Dirichlet(a, ..., a).

    P_e(s) = prod_j [a (a + 1) ... (a + a_s(j) - 1)] / [ma (ma + 1) ... (ma + M_s - 1)]

The papers take the concentration a = 1/2.
"""

import math

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.casts import int64, uint32
from baytree._core.jit import bare_inline, bare_kernel
from baytree._core.threads import parallel_map, spans
from baytree.context.index.nodes import Index
from baytree.context.index.symbol_rows import Rows, slots

_TABULATED = 512
_NODES_PER_THREAD = 1 << 16


def leaf_scores(index: Index, counts: Rows, concentration: float) -> tuple[Floats, Floats]:
    """Each node's log P_e, and that of a lone observation, which is log(1/m)."""
    log_pe, rising = np.empty(index.n_nodes), rising_factorials(concentration, index.n_symbols)
    parts = spans(index.n_nodes, smallest=_NODES_PER_THREAD)
    parallel_map(lambda span: _score(counts, rising, *span, log_pe), parts)
    return log_pe, np.array([-math.log(index.n_symbols)])


def rising_factorials(concentration: float, n_symbols: int) -> Floats:
    """For `log_rising`: a row for a and one for ma, which ends with that base and its log gamma."""
    table = np.empty((2, _TABULATED + 2))
    _tabulate(table[0], concentration)
    _tabulate(table[1], concentration * n_symbols)
    return table


@bare_kernel
def _tabulate(row: Floats, base: float) -> None:
    row[0], row[_TABULATED], row[_TABULATED + 1] = 0.0, base, math.lgamma(base)
    for count in range(_TABULATED - 1):
        row[count + 1] = row[count] + math.log(base + count)


@bare_kernel
def _score(counts: Rows, rising: Floats, start: int, stop: int, log_pe: Floats) -> None:
    for node in range(start, stop):
        value, seen = 0.0, int64(0)
        for slot in slots(counts, node):
            value += log_rising(rising[0], int64(counts.values[slot]))
            seen += counts.values[slot]
        log_pe[node] = value - log_rising(rising[1], seen)


@bare_inline
def log_rising(row: Floats, count: int) -> float:
    """log of base (base + 1) ... (base + count - 1). Past the table, Stirling's series is exact."""
    if count < _TABULATED:
        return float(row[uint32(count)])
    x = row[_TABULATED] + count
    tail = 0.5 * math.log(2 * math.pi) + (1 / 12 - 1 / (360 * x * x)) / x
    return float((x - 0.5) * math.log(x) - x + tail - row[_TABULATED + 1])
