"""Every pair of one forest's lineages, compared once and then kept.

A pair's factor Z is a fixed function of height. Particles are visited in order of ancestry, so the
next forest shares most of its lineages with the last, and only the others are compared again.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.exp import fast_exp, fast_max
from baytree._core.jit import bare_inline, bare_kernel
from baytree.coalescent.model.messages import Messages, Process
from baytree.coalescent.model.pairs import Pair, compare, log_z
from baytree.coalescent.sampling.forests import EMPTY


class Comparisons(NamedTuple):
    """One thread's table. The slots a > b have the entry a (a - 1) / 2 + b."""

    rows: Ints  # The lineage that was compared in each slot
    heights: Floats  # Its height, since rows of the pool are used again
    slots: Ints  # The occupied slots, in order
    pairs: Floats  # (entries, fields of a Pair)
    terms: Floats  # (entries, 3, terms)
    factors: Floats  # Of the forest's pairs in turn, at the height last asked for


def table_size(n_leaves: int, n_terms: int) -> int:
    """The numbers that one table holds."""
    return math.comb(n_leaves, 2) * (len(Pair._fields) + 3 * n_terms + 1)


def empty_table(process: Process, messages: Messages, n_leaves: int) -> Comparisons:
    """A table in which nothing is compared yet."""
    n_entries, n_terms = math.comb(n_leaves, 2), messages.variances.shape[1] + len(process.rates)
    return Comparisons(
        np.full(n_leaves, EMPTY),
        np.zeros(n_leaves),
        np.empty(n_leaves, np.int64),
        np.empty((n_entries, len(Pair._fields))),
        np.empty((n_entries, 3, n_terms)),
        np.empty(n_entries),
    )


@bare_inline
def _entry(one: int, other: int) -> int:
    high = max(one, other)
    return high * (high - 1) // 2 + min(one, other)


@bare_kernel
def load(process: Process, messages: Messages, table: Comparisons, lineages: Ints) -> bool:
    """Bring the table up to date with a forest, and say whether anything was new."""
    count, changed = 0, False
    for slot in range(len(lineages)):
        row = lineages[slot]
        if row != table.rows[slot] or messages.heights[row] != table.heights[slot]:
            table.rows[slot], table.heights[slot], changed = EMPTY, messages.heights[row], True
        table.slots[count] = slot
        count += row != EMPTY
    for slot in table.slots[:count]:
        if table.rows[slot] != EMPTY:
            continue
        for other in table.slots[:count]:
            if table.rows[other] != EMPTY:
                entry, left, right = _entry(slot, other), max(slot, other), min(slot, other)
                pair = compare(
                    process, messages, lineages[left], lineages[right], table.terms[entry]
                )
                held = table.pairs[entry]
                held[0], held[1], held[2], held[3], held[4] = pair
        table.rows[slot] = lineages[slot]
    return changed


@bare_kernel
def log_total(table: Comparisons, n_lineages: int, height: float) -> float:
    """The log of the sum of Z over all pairs. `factors` is left holding each pair's share."""
    factors = table.factors[: n_lineages * (n_lineages - 1) // 2]
    index = 0
    for high in range(n_lineages):
        for low in range(high):
            entry = _entry(table.slots[high], table.slots[low])
            held = table.pairs[entry]
            pair = Pair(int(held[0]), int(held[1]), held[2], held[3], held[4] > 0)
            factors[index] = log_z(pair, table.terms[entry], height)
            index += 1
    peak, total = max(fast_max(factors), -1e300), 0.0
    for index in range(len(factors)):
        factors[index] = fast_exp(factors[index] - peak)
    for index in range(len(factors)):
        total += factors[index]
    for index in range(len(factors)):
        factors[index] /= total
    return peak + math.log(total)


@bare_inline
def draw_pair(table: Comparisons, n_lineages: int, uniform: float) -> tuple[int, int]:
    """Two slots, drawn by the shares that `log_total` left."""
    index, chosen = 0, (table.slots[0], table.slots[1])
    for high in range(n_lineages):
        for low in range(high):
            if table.factors[index] > 0.0:
                chosen = table.slots[low], table.slots[high]
            uniform -= table.factors[index]
            if uniform < 0.0:
                return chosen
            index += 1
    return chosen
