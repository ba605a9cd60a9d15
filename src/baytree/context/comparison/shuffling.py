"""A permutation test on Pearson's chi-square, X, of each context's table of group by symbol.

Given a table's margins, X has a known mean and variance (Haldane's), which put contexts of any
size on one scale. The statistic adds two kinds of evidence: the weighted sum of X over each level
of contexts, for many small differences, and the best single score, for one large one.

A context above the leaves mixes pasts that have different laws, so its table differs whenever the
groups merely visit those pasts unequally. It counts only where the groups hardly share a leaf
below it, which leaves nothing else to compare.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.casts import uint64
from baytree._core.jit import bare_inline, bare_kernel, vector_kernel
from baytree._core.progress import Report
from baytree._core.slicing import slices
from baytree._core.threads import n_threads, parallel_map
from baytree.context.comparison.tables import ABOVE, FURTHER, ContextCells, ContextRuns, Visits
from baytree.context.trees.shapes import scramble

_LANES = 64  # Shuffles that are counted side by side.
_LEVEL_PENALTY = 0.5  # Of a score, so that a longer context must do better than its parent.
_BEST_WEIGHT = 3  # Gives the best score about the spread of the sums.
_LEAST_OVERLAP = 0.25
_TIE = 1e-6


class Outcome(NamedTuple):
    statistic: float
    shuffled: Floats
    ranking: Ints  # The contexts that score above 0, best first.
    p_values: Floats  # In that order, each allowing for all the others (Westfall and Young).
    first_counts: Ints  # The first group's share of each cell.

    @property
    def p_value(self) -> float:
        return float(np.mean(np.append(self.shuffled, np.inf) >= self.statistic - _TIE))


def shuffle_test(
    tables: tuple[ContextRuns, ContextCells, Visits], is_first: Bools, seeds: Ints, report: Report
) -> Outcome:
    """`is_first` tells which units the first group has. There is a shuffle for each seed."""
    [statistic], scores, counts = _evaluate(*tables, is_first.astype(np.int8)[:, None])
    ranking = np.argsort(-scores[:, 0], kind="stable")
    observed, n_scoring = scores[ranking, 0] - _TIE, np.count_nonzero(scores)

    def run(part: slice) -> tuple[Floats, Ints]:
        labels = np.empty((len(is_first), part.stop - part.start), np.int8)
        _shuffle(seeds[part], np.full(labels.shape[1], np.count_nonzero(is_first)), labels)
        statistics, scores, _ = _evaluate(*tables, labels)
        return statistics, _count_beaten(scores, ranking, observed)

    parts, shuffled, beaten = list(slices(len(seeds), budget=_LANES)), [], np.ones(len(ranking))
    for some in slices(len(parts), budget=n_threads(), report=report):
        for statistics, count in parallel_map(run, parts[some]):
            shuffled.append(statistics)
            beaten += count
    ranking, p_values = ranking[:n_scoring], np.maximum.accumulate(beaten[:n_scoring])
    p_values /= len(seeds) + 1
    return Outcome(float(statistic), np.concatenate(shuffled), ranking, p_values, counts[:, 0])


def _evaluate(
    contexts: ContextRuns, cells: ContextCells, visits: Visits, labels: Ints
) -> tuple[Floats, Floats, Ints]:
    """For each column of `labels`: the statistic, the contexts' scores and the cells' counts."""
    counts = np.zeros((len(cells.total), labels.shape[1]), np.int32)
    _count(visits, cells.parent, labels, counts)
    scores, excess, variance = _score(contexts, cells, counts)
    by_level = excess / np.sqrt(variance + 1e-300) / np.arange(1, FURTHER + 2)[:, None]
    return by_level.sum(axis=0) + _BEST_WEIGHT * scores.max(axis=0), scores, counts


@bare_kernel
def _shuffle(seeds: Ints, wanted: Ints, labels: Ints) -> None:
    """Selection sampling: take each unit with the chance that leaves the right number taken."""
    for unit in range(len(labels)):
        for lane in range(len(seeds)):
            uniform = scramble(seeds[lane] + unit) & 0xFFFFFFFF
            labels[unit, lane] = (uniform * (len(labels) - unit)) >> 32 < wanted[lane]
            wanted[lane] -= labels[unit, lane]


@bare_kernel
def _count(visits: Visits, parent: Ints, labels: Ints, counts: Ints) -> None:
    for visit in range(len(visits.cell)):
        cell, unit = uint64(visits.cell[visit]), uint64(visits.unit[visit])
        count = visits.times[visit]
        for lane in range(labels.shape[1]):
            counts[cell, lane] += count * labels[unit, lane]
    for cell in range(len(parent)):
        if parent[cell] >= 0:
            source, target = counts[cell], counts[parent[cell]]
            for lane in range(labels.shape[1]):
                target[lane] += source[lane]


@vector_kernel
def _score(
    contexts: ContextRuns, cells: ContextCells, counts: Ints
) -> tuple[Floats, Floats, Floats]:
    """Each context's score, roughly a normal deviate, and each level's weighted sum of X less its
    mean, with the variance of that."""
    n_lanes = counts.shape[1]
    scores = np.zeros((len(contexts.level), n_lanes))
    excess, variance = np.zeros((FURTHER + 1, n_lanes)), np.zeros((FURTHER + 1, n_lanes))
    first, squares = np.empty(n_lanes), np.empty(n_lanes)
    for context in range(len(contexts.level)):
        level, n = contexts.level[context], float(contexts.stop[context] - contexts.start[context])
        first[:], squares[:], inverses = 0.0, 0.0, 0.0
        for cell in range(cells.bounds[context], cells.bounds[context + 1]):
            inverse = 1.0 / cells.total[cell]
            inverses += inverse
            for lane in range(n_lanes):
                first[lane] += counts[cell, lane]
                squares[lane] += inverse * counts[cell, lane] * counts[cell, lane]
        # Until its turn, a context above the leaves holds their sum of n_a n_b / n.
        own, above = scores[context], scores[contexts.parent[context]]
        if level <= 0 and contexts.parent[context] != context:
            for lane in range(n_lanes):
                above[lane] += own[lane] if level == ABOVE else first[lane] * (1 - first[lane] / n)
        k = float(cells.bounds[context + 1] - cells.bounds[context])
        if k == 1 or k == n or n < 4:  # X is the same however they are shared out.
            own[:] = 0.0
            continue
        mean, importance = (k - 1) * n / (n - 1), n ** (1 / 3) * (level != ABOVE)
        row = max(level, 0)
        for lane in range(n_lanes):
            is_shared = (first[lane] > 0) & (first[lane] < n)
            balance = max(first[lane] * (n - first[lane]) / n, 0.5)
            x = max(squares[lane] - first[lane] ** 2 / n, 0.0) * n / balance
            spread = max(_haldane_variance(n, k, 1.0 / balance, inverses), 0.0)
            damping = 2 * mean / max(spread, 2 * mean) * is_shared  # Rare symbols give X a tail.
            excess[row, lane] += importance * damping * (x - mean)
            variance[row, lane] += (importance * damping) ** 2 * spread
            score = (math.sqrt(x) - math.sqrt(mean)) * math.sqrt(2 * damping)
            apart = max(1.0 - own[lane] / (balance * _LEAST_OVERLAP), 0.0)
            own[lane] = max(score * apart - _LEVEL_PENALTY * row, 0.0)
    return scores, excess, variance


@bare_inline
def _haldane_variance(n: float, k: float, row_inverses: float, column_inverses: float) -> float:
    """Of X in a table of 2 rows, k columns and n counts, given the sums of 1 / its margins."""
    rows, columns = (n * row_inverses - 4) / (n - 2), (n * column_inverses - k * k) / (n - 2)
    spare = ((n - 2) / (n - 1) - rows) * ((k - 1) * (n - k) / (n - 1) - columns)
    return 2 * n / (n - 3) * spare + n * n / (n - 1) * rows * columns


@vector_kernel
def _count_beaten(scores: Floats, ranking: Ints, observed: Floats) -> Ints:
    """In how many shuffles each rank's score is reached by a context of that rank or lower."""
    best, beaten = np.zeros(scores.shape[1]), np.zeros(len(ranking), np.int64)
    for rank in range(len(ranking) - 1, -1, -1):
        for lane in range(len(best)):
            best[lane] = max(best[lane], scores[ranking[rank], lane])
            beaten[rank] += best[lane] >= observed[rank]
    return beaten
