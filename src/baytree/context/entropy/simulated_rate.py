"""The entropy rate of a drawn chain too large to list, as its mean surprise on a simulated run.

Only what the run meets is drawn. Each context decides by its own random stream whether it splits,
as in `shapes`. Each leaf emits from a Polya urn, and its law is drawn afterwards, given what it
emitted. That is the same joint law as drawing the whole chain first, and then running it.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64
from baytree._core.jit import bare_inline, bare_kernel
from baytree.context.index import symbol_rows
from baytree.context.index.counts import copy_counts, draw_from_urn
from baytree.context.index.nodes import ROOT, Index, child_of
from baytree.context.index.symbol_rows import Rows, add, span
from baytree.context.prediction.sequential import Learner
from baytree.context.trees.shapes import DRAW, child_noise, split_log_odds, splits
from baytree.data.symbols import GAP

_MOST_WORK = 1 << 24  # In contexts visited. A run through very deep or wide leaves is cut short.
_SLOTS_PER_CONTEXT = 32  # Of an urn, scanned in the time of one visit.
_N_BATCHES = 16


class _Run(NamedTuple):
    symbols: Ints  # A past from the data, and then one for each step.
    uniforms: Floats
    leaf: Ints  # Of each step. Leaves are numbered as they are met.
    urns: Rows  # For each leaf, its counts in the data and in the run.
    noise: Ints  # For each leaf, its random stream, which also tells it from the others.
    table: Ints  # Leaves hashed by their noise; 0 is an empty place.


def simulated_entropy_rate(learner: Learner, seed: int, n_steps: int) -> tuple[float, float]:
    """The estimate for the tree that `seed` draws, and its standard error by batch means."""
    m, depth, concentration = learner.index.n_symbols, learner.prior.depth, learner.concentration
    rng = np.random.default_rng(seed)
    n_slots = 4 * (len(learner.counts.symbols) + 2 * n_steps)  # Enough for rows that double.
    run = _Run(
        symbol_rows.padded(_observed_past(learner.index, rng), depth + n_steps),
        rng.random(n_steps),
        np.empty(n_steps, np.int32),
        symbol_rows.empty_rows(n_steps + 1, m, m, n_slots, np.int32),
        np.empty(n_steps + 1, np.int64),
        np.zeros(2 << n_steps.bit_length(), np.int32),
    )
    n_steps = _run(learner, seed, run)
    leaf, emitted = run.leaf[:n_steps].astype(np.int64), run.symbols[depth : depth + n_steps]
    which, symbols, counts = symbol_rows.entries(run.urns, np.arange(leaf.max() + 1))
    weights = rng.standard_gamma(counts + concentration)
    unseen = rng.standard_gamma(concentration * (m - np.bincount(which)))
    surprises = np.log((np.bincount(which, weights) + unseen)[which] / weights)
    surprises = surprises[np.searchsorted(which * m + symbols, leaf * m + emitted)]
    batches = [batch.mean() for batch in np.array_split(surprises, _N_BATCHES)]
    return float(surprises.mean()), float(np.std(batches, ddof=1)) / math.sqrt(_N_BATCHES)


def _observed_past(index: Index, rng: "np.random.Generator") -> Ints:
    """Start where the data have been: unseen contexts may hold traps that the data never enter."""
    last = rng.integers(index.length)
    past = index.text[np.maximum(np.arange(-index.max_depth, 0) + last + 1, 0)].astype(np.int32)
    past[past == GAP] = rng.integers(index.n_symbols, size=np.count_nonzero(past == GAP))
    return past


@bare_kernel
def _run(learner: Learner, seed: int, run: _Run) -> int:
    """Returns the number of steps taken."""
    index, prior, log_ratio = learner.index, learner.prior, learner.log_ratio
    budget, n_leaves = _MOST_WORK, int64(0)
    for step in range(len(run.leaf)):
        node, depth, noise, now = int64(ROOT), int64(0), seed, prior.depth + step
        while splits(DRAW, split_log_odds(index, prior, log_ratio, DRAW, node, depth), noise):
            symbol = int64(run.symbols[now - depth - 1])
            node, noise = child_of(index, node, depth, symbol), child_noise(noise, symbol)
            depth += 1
        place = _place_of(run, noise)
        if not run.table[place]:
            n_leaves += 1
            run.table[place], run.noise[n_leaves] = n_leaves, noise
            copy_counts(index, learner.counts, node, run.urns, n_leaves)
        leaf = run.leaf[step] = int64(run.table[place])
        symbol = draw_from_urn(index, run.urns, leaf, learner.concentration, run.uniforms[step])
        run.symbols[now] = symbol
        add(run.urns, leaf, symbol, 1)
        start, stop = span(run.urns, leaf)
        budget -= depth + (stop - start) // _SLOTS_PER_CONTEXT
        if budget < 0:
            return step + 1
    return len(run.leaf)


@bare_inline
def _place_of(run: _Run, noise: int) -> int:
    place = noise & (len(run.table) - 1)
    while run.table[place] and run.noise[run.table[place]] != noise:
        place = (place + 1) & (len(run.table) - 1)
    return place
