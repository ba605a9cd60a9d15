"""The entropy rate with each context weighed as often as the data visit it.

The most probable tree supplies the contexts, with any `far_lags`; the prior has no other part. For
a leaf seen n times, c of them with some symbol, and with h(k) = 1 + 1/2 + ... + 1/k, it is

    the mean over the observations of h(n - 1) - h(c - 1)      (Zhang's estimator)
    + what that misses, for symbols that a leaf has yet to show
    - what the tree overlooks: in longer contexts (`halving`), or in a slow `drift`.

The first term never runs high on average for a given tree, and is all but unbiased once a leaf's
symbols have each come a few times. The corrections extrapolate, so the interval allows for an error
in proportion to each, besides the scatter between stretches of the data.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.context.entropy.drift import drift_gain
from baytree.context.entropy.far_lags import split_by_far_lags
from baytree.context.entropy.halving import deeper_gain
from baytree.context.model import Model
from baytree.context.trees.strata import SAME, Strata, stratify
from baytree.data.symbols import GAP

_FURTHER = 1000  # How far past the fit's depth to look.
_N_BATCHES = 20
# The standard errors of the corrections, as shares of them: that they go too far, and that they
# fall short, which is the likelier. verification/entropy.py checks the coverage that they give.
_UNSEEN_OVER, _UNSEEN_SHORT = 0.4, 0.9
_OVERLOOKED_OVER, _OVERLOOKED_SHORT = 0.25, 0.7


class VisitedRate(NamedTuple):
    centre: float
    below: float  # The standard error on each side.
    above: float
    plug_in: float

    def draw(self, size: int, rng: "np.random.Generator") -> Floats:
        deviates = rng.standard_t(_N_BATCHES - 1, size)
        return self.centre + deviates * np.where(deviates < 0, self.below, self.above)


def visited_rate(model: Model) -> VisitedRate:
    m, text = model.settings.n_symbols, model.index.text[: model.index.length]
    strata = split_by_far_lags(text, stratify(model, _FURTHER), model.settings, _FURTHER)
    n, sizes = len(strata.symbol), np.diff(strata.bounds)
    keys, times = np.unique(_keys(text, strata, m), return_counts=True)
    cells, batch = np.divmod(keys, _N_BATCHES)
    cells, cell = np.unique(cells, return_inverse=True)
    counts, totals = np.bincount(cell, times).astype(np.int64), sizes[cells // m]

    harmonic = harmonic_numbers(int(sizes.max()))
    surprise = harmonic[totals - 1] - harmonic[counts - 1]
    seen = float(counts @ surprise) / n
    unseen = max(unseen_entropy(counts) - unseen_entropy(sizes), 0.0) / n
    deeper = deeper_gain(strata, m)
    overlooked = max(deeper.gain, drift_gain(text, strata)) / n
    repeats = np.bincount(cells // m, counts * (counts - 1.0)) / (sizes * (sizes - 1.0)).clip(1)
    suspected = max(_excess_repeats(strata, repeats) / 2 - overlooked, 0.0)

    residuals = np.bincount(batch, times * (surprise[cell] - seen))
    variance = float(residuals @ residuals) * _N_BATCHES / (_N_BATCHES - 1)
    variance += (len(counts) - len(sizes)) / 2  # All there is, if each leaf's law is uniform.
    error = math.hypot(math.sqrt(variance), deeper.error) / n
    one_novelty = math.log(n * m) / n  # What a symbol that never came might have cost.
    # The more the tree cost to learn, the more of what it overlooks is out of sight as well.
    learning = max(-model.tree_law.log_evidence / n - seen - unseen, 0.0)
    hidden = math.sqrt(overlooked * (overlooked + learning))
    below = _UNSEEN_OVER * unseen, _OVERLOOKED_SHORT * hidden, deeper.doubt / n, suspected
    above = _UNSEEN_SHORT * unseen, _OVERLOOKED_OVER * overlooked, one_novelty
    return VisitedRate(
        max(seen + unseen - overlooked, 0.0),
        math.hypot(error, *below),
        math.hypot(error, *above),
        max(float(counts @ np.log(totals / counts)) / n - overlooked, 0.0),
    )


def _keys(text: Ints, strata: Strata, m: int) -> Ints:
    """One number for each observation's leaf, symbol, and batch of the data in time order."""
    elapsed = np.cumsum(text != GAP, dtype=np.int32)
    batch = elapsed[strata.position] * np.int64(_N_BATCHES) // (elapsed[-1] + 1)
    leaf = np.repeat(np.arange(len(strata.length)), np.diff(strata.bounds))
    return np.asarray((leaf * m + strata.symbol) * _N_BATCHES + batch)


def _excess_repeats(strata: Strata, repeats: Floats) -> float:
    """How much oftener, in logs and at least, a longer context repeats a symbol than its leaf does.

    `repeats` is each leaf's chance that two of its symbols agree. Where the data are fewer than
    the alphabet, a handful of such repeats is the only sign of a far lower rate.
    """
    sizes = np.diff(strata.bounds)
    is_paired = (strata.shared > np.repeat(strata.length, sizes)) & (strata.shared < SAME)
    expected = float(np.add.reduceat(is_paired, strata.bounds[:-1], dtype=np.int64) @ repeats)
    found = np.count_nonzero(is_paired[1:] & (strata.symbol[1:] == strata.symbol[:-1]))
    least = max(math.sqrt(found) - 1, 0.0) ** 2  # Two standard errors under a Poisson count.
    return math.log(least / expected) if least > expected > 0 else 0.0


def harmonic_numbers(size: int) -> Floats:
    """h(0), ..., h(size - 1)."""
    return np.append(0.0, np.cumsum(1 / np.arange(1, size)))


def unseen_entropy(counts: Ints) -> float:
    """What Zhang's sum misses of the entropy of these counts, in nats for all of them together.

    As in the Chao-Wang-Jost method, things seen once and twice tell the expected count x of the
    rare ones. Each that was seen once then stands for exp(x) E1(x), taken here as the middle of
    its two logarithmic bounds. A rate is the entropy of leaf and symbol less that of the leaf.
    """
    once, twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
    x = 2 * (twice + 1) / (once + 1)
    return float(once * (math.log1p(1 / x) + math.log1p(2 / x) / 2) / 2)
