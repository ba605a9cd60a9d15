"""The factor Z of one pair of lineages, as a function of the height at which they merge.

`compare` reads the two messages once. Everything else here then costs one pass over the columns
that both lineages have seen.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.jit import bare_inline, bare_kernel, inline_kernel, vector_kernel
from baytree.coalescent.model.messages import LOG_2PI, Messages, Process, add_log, overlap

# Rows of a pair's terms. A numeric term is a Gaussian: variance, squared gap and dimension.
_VARIANCE, _SQUARED_GAP, _WEIGHT = 0, 1, 2
# A categorical term is 1 + overlap * exp(-rate * time).
_RATE, _OVERLAP = 0, 1

_GRID_RATIO = 2.0
_GRID_RANGE = 1e-9


class Pair(NamedTuple):
    """Two lineages, which may merge at any height from `floor` up. Its terms are held apart."""

    n_numeric: int
    n_terms: int
    floor: float  # The height of the taller lineage
    apart: float  # The length of the path between the two, were they to merge at `floor`
    one_rate: bool


@inline_kernel
def workspace(process: Process) -> Floats:
    """Room for the terms of one `Pair`."""
    return np.empty((3, len(process.numeric_weights) + len(process.rates)))


@bare_kernel
def compare(process: Process, messages: Messages, left: int, right: int, terms: Floats) -> Pair:
    """Reduce two messages to the terms of their log Z, which are written in `terms`."""
    means, variances = messages.means, messages.variances
    count = 0
    if variances.shape[1] == 1 and variances[left, 0] + variances[right, 0] < np.inf:
        squared = dimension = 0.0
        for column in range(means.shape[1]):
            weight = process.numeric_weights[column]
            squared += weight * (means[left, column] - means[right, column]) ** 2
            dimension += weight
        terms[_VARIANCE, 0] = variances[left, 0] + variances[right, 0]
        terms[_SQUARED_GAP, 0], terms[_WEIGHT, 0] = squared, dimension
        count = 1
    else:
        for column in range(variances.shape[1]):
            weight = process.numeric_weights[column]
            terms[_VARIANCE, count] = variances[left, column] + variances[right, column]
            terms[_SQUARED_GAP, count] = weight * (means[left, column] - means[right, column]) ** 2
            terms[_WEIGHT, count] = weight
            count += terms[_VARIANCE, count] < np.inf
    n_numeric, one_rate = count, True
    for column in range(len(process.rates)):
        terms[_RATE, count] = process.rates[column]
        terms[_OVERLAP, count] = overlap(process, messages, column, left, right)
        terms[_WEIGHT, count] = process.categorical_weights[column]
        one_rate &= process.rates[column] == process.rates[0]
        count += terms[_OVERLAP, count] != 0.0
    lower, upper = messages.heights[left], messages.heights[right]
    return Pair(n_numeric, count, max(lower, upper), abs(upper - lower), one_rate)


@bare_kernel
def log_z(pair: Pair, terms: Floats, height: float) -> float:
    """The log of the pair's local factor, if it merges at `height`."""
    time = pair.apart + 2.0 * (height - pair.floor)
    total, product = 0.0, 1.0
    for term in range(pair.n_numeric):
        spread, weight = terms[_VARIANCE, term] + time, terms[_WEIGHT, term]
        if spread == 0.0:
            return -np.inf if terms[_SQUARED_GAP, term] else np.inf
        total -= 0.5 * (terms[_SQUARED_GAP, term] / spread + weight * LOG_2PI)
        total, product = add_log(total, product, 1.0 / math.sqrt(spread), weight)
    rate = changed = 0.0
    for term in range(pair.n_numeric, pair.n_terms):
        if terms[_RATE, term] != rate:
            rate = terms[_RATE, term]
            changed = -math.expm1(-rate * time)
        factor = (1.0 + terms[_OVERLAP, term]) - terms[_OVERLAP, term] * changed
        total, product = add_log(total, product, factor, terms[_WEIGHT, term])
    return total + math.log(product)


@vector_kernel
def slopes(pair: Pair, terms: Floats, wait: float) -> tuple[float, float]:
    """The first two derivatives of log Z with respect to height, at `wait` above the floor."""
    time = max(pair.apart + 2.0 * wait, 1e-100)
    first = second = 0.0
    for term in range(np.uint64(pair.n_numeric)):
        inverse = 1.0 / (terms[_VARIANCE, term] + time)
        surprise = terms[_SQUARED_GAP, term] * inverse
        first += inverse * (surprise - terms[_WEIGHT, term])
        second += 2.0 * inverse * inverse * (terms[_WEIGHT, term] - 2.0 * surprise)
    start = pair.n_numeric
    while start < pair.n_terms:
        stop = pair.n_terms if pair.one_rate else start + 1
        rate = terms[_RATE, start]
        changed = -math.expm1(-rate * time)
        pull = bend = 0.0
        for term in range(np.uint64(start), np.uint64(stop)):
            agreement = terms[_OVERLAP, term]
            # The max stops the compiler from reordering a sum that must not cancel.
            inverse = 1.0 / (max(1.0 + agreement, 0.0) - agreement * changed)
            pull += terms[_WEIGHT, term] * agreement * inverse
            bend += terms[_WEIGHT, term] * agreement * inverse * inverse
        first -= 2.0 * rate * (1.0 - changed) * pull
        second += 4.0 * rate * rate * (1.0 - changed) * bend
        start = stop
    return first, second


@bare_inline
def best_spread(squared: float, dimension: float, merge_rate: float) -> float:
    """The variance u that best explains a squared distance between two Gaussian messages."""
    return 2.0 * squared / (math.sqrt(dimension**2 + 4.0 * merge_rate * squared) + dimension)


@bare_kernel
def _peak(pair: Pair, terms: Floats, low: float, high: float, merge_rate: float) -> float:
    """Where the slope falls through zero, by Newton's method kept inside a bracket."""
    wait = max(0.7 * high, (low + high) / 2)
    for _ in range(200):
        first, second = slopes(pair, terms, wait)
        first -= merge_rate
        if first > 0.0:
            low = wait
        else:
            high = wait
        # The slope is near to a / wait - b, so wait * slope is near to linear.
        guess = wait - wait * first / (first + wait * second)
        if abs(guess - wait) <= 1e-7 * wait:
            return guess
        if not low < guess < high:
            guess = wait - first / second
        if not low < guess < high:
            guess = math.sqrt(low * high) if low else 0.125 * high
        wait = guess
    return wait


@bare_inline
def _longest(pair: Pair, terms: Floats, merge_rate: float) -> float:
    """A wait above which the slope is negative."""
    squared, count = 0.0, 0.0
    for term in range(pair.n_numeric):
        squared += terms[_SQUARED_GAP, term]
    for term in range(pair.n_numeric, pair.n_terms):
        count += terms[_WEIGHT, term] * (terms[_OVERLAP, term] < 0.0)
    return 1.000001 * (count + math.sqrt(count**2 + merge_rate * squared)) / (2.0 * merge_rate)


@bare_inline
def _finest(pair: Pair, terms: Floats) -> float:
    """A wait below which the slope hardly changes."""
    scale = np.inf
    for term in range(pair.n_numeric):
        scale = min(scale, terms[_VARIANCE, term])
    for term in range(pair.n_numeric, pair.n_terms):
        scale = min(scale, min(1.0 + terms[_OVERLAP, term], 1.0) / terms[_RATE, term])
    return 0.05 * (scale + pair.apart)


@bare_kernel
def best_height(pair: Pair, terms: Floats, merge_rate: float, lowest: float) -> float:
    """The h, from `lowest` and the floor up, that maximises log Z(h) - merge_rate * h."""
    lowest = max(lowest, pair.floor)
    if pair.n_terms == pair.n_numeric == 1:
        spread = best_spread(terms[_SQUARED_GAP, 0], terms[_WEIGHT, 0], merge_rate)
        return max(lowest, pair.floor + 0.5 * (spread - terms[_VARIANCE, 0] - pair.apart))

    low = lowest - pair.floor
    rising = slopes(pair, terms, low)[0] > merge_rate
    # For columns that all mutate at one rate, the objective is concave in exp(-rate * h).
    single = pair.one_rate and not pair.n_numeric
    if single and not rising:
        return lowest
    longest = _longest(pair, terms, merge_rate)
    if single:
        return pair.floor + _peak(pair, terms, low, longest, merge_rate)

    finest = max(_finest(pair, terms), _GRID_RANGE * longest)
    best = lowest
    best_value = -np.inf if rising else log_z(pair, terms, lowest) - merge_rate * lowest
    while low < longest:
        high = min(max(_GRID_RATIO * low, finest), longest)
        was_rising, rising = rising, slopes(pair, terms, high)[0] > merge_rate
        if was_rising and not rising:
            height = pair.floor + _peak(pair, terms, low, high, merge_rate)
            value = log_z(pair, terms, height) - merge_rate * height
            if value > best_value:
                best, best_value = height, value
        low = high
    return best
