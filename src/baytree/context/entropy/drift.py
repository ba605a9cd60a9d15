"""What the recent frequency of a symbol says about its coming next, beyond a tree's leaves.

A source that drifts slowly shows it in averages over hundreds of symbols, where no context reaches.
The gain is that of one step of a logistic regression: score^2 / (2 variance).
"""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import uint32
from baytree._core.jit import bare_kernel
from baytree.context.trees.strata import Strata
from baytree.data.symbols import GAP

_WINDOWS = (8, 32, 128, 512)
_MOST_SYMBOLS = 8  # The commonest stand for the rest.
_CHANCE = 1.0  # Nats that the best of the windows may gain for a symbol by luck.


def drift_gain(text: Ints, strata: Strata) -> float:
    """In nats, for all the observations together."""
    sizes, shares = np.diff(strata.bounds), np.bincount(strata.symbol) / len(strata.symbol)
    leaf = np.full(len(text), -1, np.int32)
    leaf[strata.position] = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    commonest = np.argsort(-shares, kind="stable")[:_MOST_SYMBOLS]
    rates = 1 / np.array(_WINDOWS)
    gains = np.zeros(len(rates))
    for symbol in commonest.tolist():
        sums = np.zeros((2, len(sizes), 3, len(rates)))
        _sum_powers(text, leaf, symbol, shares[symbol], rates, np.zeros(len(rates)), sums)
        count, total, squares = np.moveaxis(sums, 2, 0)  # By outcome, leaf and window.
        chance, mean = count[1] / count.sum(axis=0), total.sum(axis=0) / count.sum(axis=0)
        spread = squares - 2 * mean * total + count * mean**2
        score = (total[1] - count[1] * mean).sum(axis=0)
        expected = (chance * (1 - chance) * spread.sum(axis=0)).sum(axis=0)
        # A few bursts can make the score huge. The variance that was observed keeps it in check.
        observed = (chance**2 * spread[0] + (1 - chance) ** 2 * spread[1]).sum(axis=0)
        variance = np.maximum(np.maximum(expected, observed), 1e-9)
        gains += (1 - shares[symbol]) * (score**2 / (2 * variance) - _CHANCE)
    return max(float(gains.max() / shares[commonest].sum()), 0.0)


@bare_kernel
def _sum_powers(
    text: Ints, leaf: Ints, symbol: int, share: float, rates: Floats, recent: Floats, sums: Floats
) -> None:
    """Sum 1, f and f^2 by outcome and leaf, where f is a moving average of the symbol's excess."""
    for position in range(len(text)):
        came, at = uint32(text[position] == symbol), leaf[position]
        for window in range(len(rates)):
            f = recent[window]
            if at >= 0:
                sums[came, uint32(at), 0, window] += 1.0
                sums[came, uint32(at), 1, window] += f
                sums[came, uint32(at), 2, window] += f * f
            recent[window] = (f + rates[window] * (came - share - f)) * (text[position] != GAP)
