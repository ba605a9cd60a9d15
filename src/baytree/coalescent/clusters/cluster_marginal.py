"""The marginal likelihood of a flat cluster, whose columns are independent and have no tree.

A standardised numeric column is Gaussian, with a normal-inverse-gamma prior. A categorical one has
a Dirichlet prior centred on the column's frequencies. Missing cells are summed out.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Array, Floats, Ints
from baytree._core.jit import bare_kernel, vector_kernel
from baytree.coalescent.model.modelled_table import Problem
from baytree.data.table import MISSING

# A cluster's variance is InverseGamma(shape, scale), and its mean N(0, variance / rows).
_SHAPE, _SCALE, _MEAN_ROWS = 2.0, 0.5, 0.2
_DIRICHLET_ROWS = 2.0  # What the prior on a categorical column is worth


class Clusters(NamedTuple):
    """Sufficient statistics, one row for each cluster. Those of a union are the sum."""

    sums: Floats
    squares: Floats
    # The observed cells of each numeric column (one count for all, if none is missing), then of
    # each category, and then of each categorical column
    counts: Ints
    n_numeric_counts: int
    # The term of the log likelihood for a count c of kind j is terms[offsets[j] + c].
    offsets: Ints
    terms: Floats


def single_rows(problem: Problem, numeric: Floats, n_clusters: int) -> Clusters:
    """A cluster for each row, and empty ones after them. `numeric` is standardised."""
    codes, observed = problem.table.codes, ~np.isnan(numeric)
    cells_each = numeric.shape[1] if observed.all() else 1
    observed = observed[:, :1] if observed.all() else observed
    counts = np.hstack([observed, problem.indicators(codes) > 0, codes != MISSING])

    totals = counts.sum(axis=0)
    offsets = np.cumsum(np.append(0, totals + 1))
    terms = np.zeros(offsets[-1])
    seen = np.arange(len(codes) + 1)
    log_gammas = np.array(
        [math.lgamma(_SHAPE + count / 2) for count in range(observed.any() * len(seen))]
    )
    weights = _DIRICHLET_ROWS * np.append(problem.equilibrium, np.ones(codes.shape[1]))
    for kind, (start, total) in enumerate(zip(offsets, totals, strict=False)):
        n, state = seen[: total + 1], kind - observed.shape[1]
        if state < 0:
            constant = _SHAPE * math.log(_SCALE) - log_gammas[0]
            logs = log_gammas[n] - (np.log1p(n / _MEAN_ROWS) + n * math.log(2 * math.pi)) / 2
            terms[start + n] = cells_each * (logs + constant)
        else:
            sign = 1 if state < len(problem.equilibrium) else -1
            terms[start + n[1:]] = sign * np.cumsum(np.log(weights[state] + n[:-1]))

    def padded(values: Array, dtype: type) -> Array:
        return np.pad(np.ascontiguousarray(values, dtype), [(0, n_clusters - len(values)), (0, 0)])

    values = np.nan_to_num(numeric)
    statistics = (
        padded(values, np.float64),
        padded(values**2, np.float64),
        padded(counts, np.uint32),
    )
    return Clusters(*statistics, observed.shape[1], offsets[:-1].astype(np.uint64), terms)


@bare_kernel
def unite(clusters: Clusters, left: int, right: int, out: int) -> None:
    """Write the statistics of the union of two clusters."""
    sums, squares, counts = clusters.sums, clusters.squares, clusters.counts
    for column in range(sums.shape[1]):
        sums[out, column] = sums[left, column] + sums[right, column]
        squares[out, column] = squares[left, column] + squares[right, column]
    for kind in range(counts.shape[1]):
        counts[out, kind] = counts[left, kind] + counts[right, kind]


@vector_kernel
def log_marginal(clusters: Clusters, left: int, right: int) -> float:
    """The log marginal likelihood of the union of two clusters."""
    sums, squares, counts = clusters.sums, clusters.squares, clusters.counts
    total = 0.0
    for kind in range(counts.shape[1]):
        total += clusters.terms[clusters.offsets[kind] + counts[left, kind] + counts[right, kind]]
    # Columns that share a count share a logarithm, in runs too short to overflow.
    run = 32 if clusters.n_numeric_counts == 1 else 1
    for start in range(0, sums.shape[1], run):
        kind = min(start, clusters.n_numeric_counts - 1)
        count = float(counts[left, kind] + counts[right, kind])
        shrink, product = 1.0 / (_MEAN_ROWS + count), 1.0
        for column in range(np.uint64(start), np.uint64(min(start + run, sums.shape[1]))):
            both = sums[left, column] + sums[right, column]
            scatter = squares[left, column] + squares[right, column] - both * both * shrink
            product *= _SCALE + 0.5 * scatter
        total -= (_SHAPE + 0.5 * count) * math.log(product)
    return total
