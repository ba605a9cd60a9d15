"""How much the past still says about the next symbol below the leaves of a tree.

A tree drops the splits that do not repay the cost of learning them, but a source with long, faint
memory has very many of those. Measuring their sum takes far less data than learning each: halve
every leaf by context, again and again, and add up how far each halving lowers the entropy, less the
exact mean of that if the symbols fell into the halves at random.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import uint32
from baytree._core.jit import bare_inline, kernel
from baytree.context.trees.strata import SAME, Strata

_FEWEST = 8  # Observations that are still halved.
_NEGLIGIBLE = 1e-9
_CLEAR = 2.5  # Standard errors.


class DeeperGain(NamedTuple):
    """In nats, for all the observations together."""

    gain: float
    error: float  # Its standard error.
    doubt: float  # The scale of what may lie deeper still.


class Halvings(NamedTuple):
    """In nats. Entry i sums over the runs of 2^i to 2^(i+1) observations that were halved."""

    gain: Floats
    by_chance: Floats


def deeper_gain(strata: Strata, n_symbols: int) -> DeeperGain:
    """Short runs add mostly noise, so go just one halving past where the gain is clearest."""
    gain, by_chance = (np.cumsum(each[::-1])[::-1] for each in halve_leaves(strata, n_symbols))
    excess, error = gain - by_chance, np.sqrt(by_chance.clip(0))  # As for half a chi-square.
    clearest = int(np.argmax(excess - _CLEAR * error))
    is_clear = excess[clearest] > _CLEAR * error[clearest] + _NEGLIGIBLE
    scale = max(clearest - 1, 0) if is_clear else len(gain) - 1
    deeper = max(min(scale - 2, len(strata.symbol).bit_length() // 2), 0)
    found = max(float(excess[scale]), 0.0)
    noise, hint = max(by_chance[deeper] - by_chance[scale], 0.0), max(excess[deeper] - found, 0.0)
    return DeeperGain(found, float(error[scale]), math.hypot(math.sqrt(noise), hint / 2))


def halve_leaves(strata: Strata, n_symbols: int) -> Halvings:
    counts = np.arange(min(len(strata.symbol), 1 << 12) + 1.0)
    found = Halvings(*np.zeros((2, 32)))
    _halve(strata, n_symbols, counts * np.log(np.maximum(counts, 1)), found)
    return found


@kernel
def _halve(strata: Strata, n_symbols: int, table: Floats, found: Halvings) -> None:
    left, both = np.zeros(n_symbols, np.int64), np.zeros(n_symbols, np.int64)
    present = np.empty(n_symbols + 1, np.int64)
    runs = [(strata.bounds[i], strata.bounds[i + 1]) for i in range(len(strata.length))]
    while runs:
        start, stop = runs.pop()
        size = stop - start
        cut = _cut(strata.shared, start, stop) if size >= _FEWEST else start
        if cut == start:
            continue
        n_present = 0
        for rank in range(start, stop):
            symbol = uint32(strata.symbol[uint32(rank)])
            present[n_present] = symbol
            n_present += both[symbol] == 0
            both[symbol] += 1
            left[symbol] += rank < cut
        gain = by_chance = -_mixing(table, cut - start, stop - cut)
        for symbol in present[:n_present]:
            gain += _mixing(table, left[symbol], both[symbol] - left[symbol])
            by_chance += _mean_mixing(table, size, cut - start, both[symbol])
            left[symbol] = both[symbol] = 0
        if n_present > 1:
            scale = int(math.log2(size))
            found.gain[scale] += gain
            found.by_chance[scale] += by_chance
            runs.append((start, cut))
            runs.append((cut, stop))


@bare_inline
def _cut(shared: Ints, start: int, stop: int) -> int:
    """Where contexts part soonest in the middle half, or else nearest it; `start` if nowhere."""
    middle, cut, least = (start + stop) // 2, start, SAME
    for distance in range((stop - start + 1) // 2):
        if 4 * distance > stop - start and cut != start:
            break
        for rank in (middle + distance, max(middle - distance, start + 1)):
            if shared[uint32(rank)] < least:
                cut, least = rank, shared[uint32(rank)]
    return cut


@bare_inline
def _mean_mixing(table: Floats, size: int, n_left: int, count: int) -> float:
    """`_mixing` of a symbol's `count`, averaged over the hypergeometric law of its left part."""
    mode, spare = (n_left + 1) * (count + 1) // (size + 2), size - n_left - count
    total, mass = _mixing(table, mode, count - mode), 1.0
    k, weight = mode, 1.0
    while k < min(count, n_left) and weight > _NEGLIGIBLE:
        weight *= (count - k) * (n_left - k) / ((k + 1) * (spare + k + 1))
        k += 1
        total, mass = total + weight * _mixing(table, k, count - k), mass + weight
    k, weight = mode, 1.0
    while k > max(0, -spare) and weight > _NEGLIGIBLE:
        weight *= k * (spare + k) / ((count - k + 1) * (n_left - k + 1))
        k -= 1
        total, mass = total + weight * _mixing(table, k, count - k), mass + weight
    return total / mass


@bare_inline
def _mixing(table: Floats, a: int, b: int) -> float:
    """a log a + b log b - (a + b) log(a + b)."""
    if a + b < len(table):
        return float(table[uint32(a)] + table[uint32(b)] - table[uint32(a + b)])
    return a * math.log(max(a, 1) / (a + b)) + b * math.log(max(b, 1) / (a + b))
