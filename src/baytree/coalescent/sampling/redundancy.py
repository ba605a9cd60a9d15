"""How much each column is worth, where a table says less than the model would have it say.

A contrast is a difference across a merge, in units of its standard deviation. Trees are judged by
sums of squared contrasts, which the model takes to be independent Gaussians. If a column's have
correlations r with those of the others, and kurtosis k, such a sum varies more than it should by

    (1 + sum r^2) (k - 1) / 2.

The column's likelihood is raised to the inverse of that. So m copies of a column count once.
"""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.progress import Report
from baytree.coalescent.model.messages import Process, blank_messages, pass_up
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.coalescent.sampling.chain import TreeSampler
from baytree.coalescent.sampling.ties import tie_variances
from baytree.data.table import MISSING

_PILOT_TREES, _PILOT_STRIDE = 6, 10  # The first two trees are a warm-up.
_WILDEST = 3.0  # Root mean squares. A rare jump would otherwise be all that a column shows.
_MOST_KURTOSIS = 9.0  # Past this it measures a few odd cells, and not the column.


def column_worth(modelled: ModelledTable, report: Report) -> Floats:
    """For each column, at most 1. Those of a given model, and an alignment's, are taken on trust.

    The contrasts are on trees from a short chain, since a best tree would have fitted their noise.
    """
    is_doubted = np.repeat(
        [not modelled.brownian_given, not (modelled.mutation_given or modelled.is_alignment)],
        [len(modelled.diffusing), len(modelled.rates)],
    )
    is_doubted &= modelled.weights > 0
    is_doubted[len(modelled.diffusing) :] &= np.diff(modelled.starts) > 1
    worth = np.ones(modelled.n_columns)
    if is_doubted.sum() < 2 or modelled.n_rows < 4:
        return worth
    sampler = TreeSampler(modelled)
    chain = sampler.start(np.random.default_rng(0), report)
    _, draws = sampler.advance(chain, n_kept=_PILOT_TREES, stride=_PILOT_STRIDE, report=report)
    sizes = np.append(np.ones(len(modelled.diffusing), np.int64), np.diff(modelled.starts))
    overlaps, tails, is_numeric = [], [], np.arange(len(worth)) < len(modelled.diffusing)
    for draw in draws[2:]:
        contrasts = _all_contrasts(*sampler.target.unpack(draw.point), draw.children.astype(int))
        overlaps.append(_overlaps(contrasts[:, is_doubted.repeat(sizes)], sizes[is_doubted]))
        tails.append(_heavy_tails(contrasts[:, np.flatnonzero(is_doubted & is_numeric)]))
        report(0.0)
    excess = _beyond_chance(*np.mean(overlaps, axis=0))
    worth[is_doubted] /= 1 + excess
    worth[is_doubted & is_numeric] /= 1 + max(float(np.mean(tails)), 0.0)
    return worth.round(6)


def _all_contrasts(modelled: ModelledTable, heights: Floats, children: Ints) -> Floats:
    """(merges, features), for the numeric columns and then an indicator of each category."""
    numeric = modelled.standardise(modelled.table.numeric)
    ties, has_copy = tie_variances(numeric)
    found = _contrasts(
        numeric, ties + modelled.numeric_noise * ~has_copy[:, None], children, heights
    )
    if not len(modelled.rates):
        return found
    codes = modelled.table.codes
    indicators = modelled.indicators(codes)
    indicators[np.repeat(codes == MISSING, np.diff(modelled.starts), axis=1)] = np.nan
    # Indicators covary as diffusing numbers would, on a clock that slows as mutations pile up.
    exposures = 2 * np.median(modelled.rates) * (heights + modelled.categorical_noise)
    return np.hstack([found, _contrasts(indicators, 0.0, children, -np.expm1(-exposures))])


def _contrasts(cells: Floats, noises: Floats | float, children: Ints, heights: Floats) -> Floats:
    (n_rows, n_features), none = cells.shape, np.empty(0)
    messages = blank_messages(2 * n_rows - 1, n_features, n_features, 0)
    messages.means[:n_rows] = np.nan_to_num(cells)
    messages.variances[:n_rows] = np.where(np.isnan(cells), np.inf, noises)
    process = Process(np.zeros(n_features), none, none, np.zeros(1, np.int64), none)
    pass_up(process, messages, children, heights, n_rows)
    left, right = children.T
    lengths = 2 * heights - messages.heights[left] - messages.heights[right]
    spreads = messages.variances[left] + messages.variances[right] + lengths[:, None]
    return np.asarray((messages.means[left] - messages.means[right]) / np.sqrt(spreads))


def _overlaps(contrasts: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """Each column's sum of r^2 with the others, and its variance were they independent.

    A column owns `sizes` features. A square's terms from one merge are left out, so that
    independent columns give 0 on average.
    """
    limits = _WILDEST * np.sqrt(np.square(contrasts).mean(axis=0))
    contrasts = contrasts.clip(-limits, limits)
    firsts, freedoms = sizes.cumsum() - sizes, np.maximum(sizes - 1, 1)
    norms = np.add.reduceat(np.square(contrasts).sum(axis=0), firsts)
    contrasts *= np.sqrt(freedoms / np.maximum(norms, 1e-20)).repeat(sizes)
    squares = np.add.reduceat(np.square(contrasts), firsts, axis=1)
    with_all = np.add.reduceat(_squared_products(contrasts), firsts) - squares.sum(axis=1) @ squares
    with_own = [np.square(own.T @ own).sum() for own in np.split(contrasts, firsts[1:], axis=1)]
    with_own -= np.square(squares).sum(axis=0)
    units, squares = np.maximum(with_own, freedoms / 2), squares / np.sqrt(freedoms)
    variances = 2 * (_squared_products(squares) - np.square(squares).sum(axis=0) ** 2)
    return (with_all - with_own) / units, np.maximum(variances, 1e-12) / units**2


def _squared_products(columns: Floats) -> Floats:
    """For each column, the sum of the squares of its inner products with all columns."""
    return np.asarray((columns * np.linalg.multi_dot([columns, columns.T, columns])).sum(axis=0))


def _heavy_tails(contrasts: Floats) -> float:
    """Half the columns' mean excess kurtosis, less two of its errors."""
    squares, counts = np.square(contrasts), np.count_nonzero(contrasts, axis=0)
    if not counts.any():
        return 0.0
    spreads = np.maximum(squares.sum(axis=0) ** 2, 1e-300)
    kurtoses = np.minimum((counts + 2) * np.square(squares).sum(axis=0) / spreads, _MOST_KURTOSIS)
    return float((np.average(kurtoses, weights=counts) - 3) / 2 - np.sqrt(24 / counts.sum()))


def _beyond_chance(overlaps: Floats, variances: Floats) -> Floats:
    """Shrink each towards their mean by its share of noise, and take off two errors of the mean."""
    mean, signal = overlaps.mean(), max(overlaps.var() - variances.mean(), 0.0)
    error = np.sqrt(2 * variances.mean() / len(overlaps))  # Each pair of columns is in two sums.
    shrunk = mean + (overlaps - mean) * signal / (signal + variances)
    return np.asarray(np.maximum(shrunk - 2 * error, 0.0))
