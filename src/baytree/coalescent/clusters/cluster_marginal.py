"""The marginal likelihood of a flat cluster, whose rows have no tree.

Standardised numeric columns are Gaussian, with a normal-inverse-Wishart prior. A categorical column
has a Dirichlet prior centred on its frequencies. Missing cells are summed out.

`Clusters` tabulates the terms that depend on counts, so that a kernel can score any union of two.
"""

import math
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Array, Floats, Ints
from baytree._core.jit import bare_kernel, vector_kernel
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.data.table import MISSING

# Variance ~ InverseWishart(scatter, 1 + extra rows), and mean ~ N(0, variance / rows).
_PRIOR_SCATTER, _PRIOR_EXTRA_ROWS, _PRIOR_ROWS = 1.0, 3.0, 0.2
_DIRICHLET_ROWS = 2.0  # What the prior on a categorical column is worth

_log_gamma = np.vectorize(math.lgamma, otypes=[float])


def _log_normaliser(sizes: Ints) -> Floats:
    """The part of a numeric column's marginal that depends on its number of cells alone."""
    degrees = 1 + _PRIOR_EXTRA_ROWS
    gammas = _log_gamma((degrees + sizes) / 2) - math.lgamma(degrees / 2)
    widths = degrees * math.log(_PRIOR_SCATTER) - np.log1p(sizes / _PRIOR_ROWS)
    return np.asarray(gammas + (widths - sizes * math.log(math.pi)) / 2)


class Clusters(NamedTuple):
    """Sufficient statistics, one row for each cluster. Those of a union are the sum."""

    sums: Floats
    squares: Floats
    # The observed cells of each numeric column (one count for all, if they are alike), then of
    # each category, and then of each categorical column
    counts: Ints
    n_numeric_counts: int
    weights: Floats  # Of the numeric columns
    # The term of the log likelihood for a count c of kind j is terms[offsets[j] + c].
    offsets: Ints
    terms: Floats


def single_rows(modelled: ModelledTable, numeric: Floats, n_clusters: int) -> Clusters:
    """A cluster for each row, and empty ones after them. `numeric` is standardised."""
    codes, observed = modelled.table.codes, ~np.isnan(numeric)
    weights, others = modelled.split_weights()
    powers = weights
    if observed.all() and len(set(weights)) == 1:
        observed, powers = observed[:, :1], weights.sum(keepdims=True)
    # The Dirichlet's terms for the totals divide.
    powers = np.concatenate([powers, np.repeat(others, np.diff(modelled.starts)), -others])
    counts = np.hstack([observed, modelled.indicators(codes) > 0, codes != MISSING])

    totals = counts.sum(axis=0)
    offsets = np.cumsum(np.append(0, totals + 1))
    terms = np.zeros(offsets[-1])
    bases = _DIRICHLET_ROWS * np.append(modelled.equilibrium, np.ones(codes.shape[1]))
    sizes = np.arange(totals[: observed.shape[1]].max(initial=0) + 1)
    normalisers = _log_normaliser(sizes)
    for kind, (start, total) in enumerate(zip(offsets, totals, strict=False)):
        n, state = np.arange(1, total + 1), kind - observed.shape[1]
        if state < 0:
            terms[start : start + total + 1] = powers[kind] * normalisers[: total + 1]
        elif total:
            logs = _log_gamma(bases[state] + n) - math.lgamma(bases[state])
            terms[start + n] = powers[kind] * logs

    def padded(values: Array, dtype: type) -> Array:
        return np.pad(np.ascontiguousarray(values, dtype), [(0, n_clusters - len(values)), (0, 0)])

    values = np.nan_to_num(numeric)
    statistics = (
        padded(values, np.float64),
        padded(values**2, np.float64),
        padded(counts, np.uint32),
    )
    return Clusters(*statistics, observed.shape[1], weights, offsets[:-1].astype(np.uint64), terms)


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
        shrink, product = 1.0 / (_PRIOR_ROWS + count), 1.0
        for column in range(np.uint64(start), np.uint64(min(start + run, sums.shape[1]))):
            both = sums[left, column] + sums[right, column]
            scatter = squares[left, column] + squares[right, column] - both * both * shrink
            product *= _PRIOR_SCATTER + scatter
        total -= clusters.weights[start] * (1 + _PRIOR_EXTRA_ROWS + count) / 2 * math.log(product)
    return total
