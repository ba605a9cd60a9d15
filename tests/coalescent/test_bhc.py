import itertools
import math

import numpy as np
import pytest
from scipy import stats
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage

from baytree import InputError, coalescent
from baytree.coalescent.clusters import cluster_marginal
from tests.oracles.coalescent_tables import KINDS, example


def log_marginal(table, rows):
    """By the chain rule: a Student t, or a Polya urn, for each cell in turn."""
    total = 0.0
    for column in table.numeric.T:
        centre, unit = np.nanmean(column), np.nanstd(column)
        scatter, extra_rows, weight = 1.0, 3.0, 0.2
        mean, shape, scale = centre, (1 + extra_rows) / 2, scatter / 2 * unit**2
        for cell in column[rows][~np.isnan(column[rows])]:
            total += stats.t.logpdf(
                cell, 2 * shape, mean, np.sqrt(scale * (1 + 1 / weight) / shape)
            )
            scale += weight * (cell - mean) ** 2 / (2 * weight + 2)
            mean, weight, shape = (weight * mean + cell) / (weight + 1), weight + 1, shape + 0.5
    for column in table.codes.T:
        urn = (
            cluster_marginal._DIRICHLET_ROWS
            * np.bincount(column[column >= 0])
            / (column >= 0).sum()
        )
        for code in column[rows][column[rows] >= 0]:
            total += np.log(urn[code] / urn.sum())
            urn[code] += 1
    return total


@pytest.mark.parametrize("kind", ["numeric", "categorical with gaps", "mixed with gaps"])
def test_merges_follow_heller_and_ghahramani(kind):
    table, alpha = example(0, 7, **KINDS[kind]).table, 0.7
    result = coalescent.bhc(table, concentration=alpha)
    # Each subtree's rows, the paper's d, and p(rows | subtree)
    alive = {row: ([row], alpha, np.exp(log_marginal(table, [row]))) for row in range(7)}

    def merged(left, right):
        rows = left[0] + right[0]
        d = alpha * math.gamma(len(rows)) + left[1] * right[1]
        prior = alpha * math.gamma(len(rows)) / d
        as_one = prior * np.exp(log_marginal(table, rows))
        total = as_one + (1 - prior) * left[2] * right[2]
        return as_one / total, (rows, d, total)

    for step, pair in enumerate(result.children):
        best = max(merged(*two)[0] for two in itertools.combinations(alive.values(), 2))
        chosen, alive[7 + step] = merged(*map(alive.pop, pair))
        assert chosen == pytest.approx(best) == result.merge_probabilities[step]
    _, d, total = alive[12]
    assert result.log_evidence == pytest.approx(
        np.log(d * total * math.gamma(alpha) / math.gamma(7 + alpha))
    )


def test_blobs_are_found(rng):
    data = 10 * np.eye(3, 40).repeat(20, axis=0) @ rng.normal(size=(40, 40)) + rng.normal(
        size=(60, 40)
    )
    result = coalescent.bhc(data)
    assert is_valid_linkage(result.linkage)
    assert is_monotonic(result.linkage)
    np.testing.assert_array_equal(result.cut(), np.arange(60) // 20)


def test_concentration_is_checked():
    with pytest.raises(InputError, match="concentration must be a number above 0"):
        coalescent.bhc(np.eye(3), concentration=0)
