"""The leaf model for symbols: each leaf's law has the prior Dirichlet(a, ..., a).

    P_e(s) = prod_j [a (a + 1) ... (a + a_s(j) - 1)] / [ma (ma + 1) ... (ma + M_s - 1)]

The papers take the concentration a = 1/2.
"""

import math

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64, uint32
from baytree._core.jit import bare_inline, bare_kernel
from baytree.context.index.nodes import Index
from baytree.context.index.symbol_rows import Rows, slots

_TABULATED = 512
_ALL_NODES = np.zeros(0, np.int32)


def leaf_scores(index: Index, counts: Rows, concentration: float) -> tuple[Floats, Floats]:
    """Each node's log P_e, and that of a lone observation, which is log(1/m)."""
    log_pe = np.empty(index.n_nodes)
    return log_pe, score_nodes(index, counts, concentration, _ALL_NODES, log_pe)


def score_nodes(
    index: Index, counts: Rows, concentration: float, nodes: Ints, log_pe: Floats
) -> Floats:
    """Fill in `log_pe` at `nodes` (int32; none means all), and return a lone observation's."""
    _score(counts, concentration, index.n_symbols, nodes, np.empty((2, _TABULATED)), log_pe)
    return np.array([-math.log(index.n_symbols)])


@bare_kernel
def _score(counts: Rows, a: float, m: int, nodes: Ints, rising: Floats, log_pe: Floats) -> None:
    rising[0, 0] = rising[1, 0] = 0.0
    for count in range(_TABULATED - 1):
        rising[0, count + 1] = rising[0, count] + math.log(a + count)
        rising[1, count + 1] = rising[1, count] + math.log(m * a + count)
    log_gamma_a, log_gamma_ma = math.lgamma(a), math.lgamma(m * a)
    for which in range(len(nodes) if len(nodes) else len(log_pe)):
        node = int64(nodes[which]) if len(nodes) else which
        value, seen = 0.0, int64(0)
        for slot in slots(counts, node):
            value += _log_rising(rising[0], a, log_gamma_a, int64(counts.values[slot]))
            seen += counts.values[slot]
        log_pe[node] = value - _log_rising(rising[1], m * a, log_gamma_ma, seen)


@bare_inline
def _log_rising(table: Floats, base: float, log_gamma_base: float, count: int) -> float:
    """log of base (base + 1) ... (base + count - 1). Past the table, Stirling's series is exact."""
    if count < _TABULATED:
        return float(table[uint32(count)])
    x = base + count
    tail = 0.5 * math.log(2 * math.pi) + (1 / 12 - 1 / (360 * x * x)) / x
    return (x - 0.5) * math.log(x) - x + tail - log_gamma_base
