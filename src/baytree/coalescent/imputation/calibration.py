"""How to weigh the guesses, and how far to trust them: whatever does best on hidden cells."""

from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.progress import Report
from baytree.coalescent.imputation.donors import Donors
from baytree.coalescent.imputation.folds import FoldRows, Folds
from baytree.coalescent.imputation.targets import Targets
from baytree.data.table import MISSING

_HELD_OUT_CELLS = 4000
_USUAL_GAPS = 0.1  # The share assumed of new rows, for a table that has fewer
_BLENDS = np.array([(a, b, 8 - a - b) for a in range(9) for b in range(9 - a)]) / 8
_SITE_POWERS = 0.0, 0.25, 0.5  # For a column whose blend gives the sites' mean no weight
# Each column's blend, and its width, is drawn to that of all, as if by this many more cells.
_CELLS_FOR_BLEND, _CELLS_FOR_WIDTH = 300, 20
# A straight copy is the safer guide to large values, so it may have this many times the squared
# error of its column. The second limit is on its error on the bent scale, where small values count.
_MOST_STRAIGHT_ERROR, _MOST_BENT_ERROR = 1.2, 2.0


class Calibration(NamedTuple):
    """The settings of one tree's imputation."""

    numeric_temper: float  # The power on a site's likelihood, in guessing numbers
    categorical_temper: float
    blends: Floats  # (targets, 3): weights on the three guesses
    site_powers: Floats  # For each number, of `variance_shape`
    widths: Floats  # A factor on the variances of each number
    chosen: Ints  # For each diffusing column, its own target or else its copy's
    errors: Floats | None  # Sorted sizes, in deviations
    donors: Donors


def variance_shape(of_sites: Floats, of_regression: Floats, powers: Floats) -> Floats:
    """How uncertainty varies from cell to cell. Its size is calibrated afterwards."""
    return np.asarray(np.maximum(of_sites, 1e-12) ** powers * of_regression ** (1 - powers))


class _Trials(NamedTuple):
    """One entry for each hidden target. The numbers come first."""

    targets: Ints
    rows: Ints
    truths: Floats
    misses: Floats  # (tempers, entries, 3)
    site_variances: Floats  # (tempers, numbers among the entries)
    regression_variances: Floats


def calibrate(folds: Folds, report: Report) -> Calibration:
    """Hide some observed cells, guess them, and take the settings with the least squared error."""
    targets, starts = folds.targets, folds.modelled.starts
    # The more columns, the more a likelihood overstates what they say.
    n_tempers = max(5, int(folds.modelled.weights.sum()).bit_length())
    tempers = [2.0**-halvings for halvings in range(n_tempers)]
    trials = _try(folds, tempers, report)
    n_numbers, count = targets.n_numbers, trials.site_variances.shape[1]
    owners = np.repeat(np.arange(len(starts) - 1), np.diff(starts))

    numeric, by_number = _best_blends(trials.misses[:, :count], trials.targets[:count], n_numbers)
    columns = owners[trials.targets[count:] - n_numbers]
    categorical, by_column = _best_blends(trials.misses[:, count:], columns, len(starts) - 1)

    numbers, blends = trials.targets[:count], by_number[trials.targets[:count]]
    misses = (trials.misses[numeric, :count] * blends).sum(axis=1)
    variances = trials.site_variances[numeric], trials.regression_variances
    powers = min(
        (least + (1 - least) * by_number[:, 0] for least in _SITE_POWERS),
        key=lambda each: _loss(
            misses, variance_shape(*variances, each[numbers]), numbers, n_numbers
        ),
    )
    shapes = variance_shape(*variances, powers[numbers])
    errors = np.abs(misses) / np.sqrt(shapes)
    scales = _scales(errors, numbers, n_numbers)
    deviations = np.sqrt(shapes) * scales[numbers]
    is_straight = _prefer_straight(targets, numbers, trials.truths[:count], misses, deviations)
    chosen = np.arange(targets.n_diffusing) + targets.n_diffusing * is_straight
    errors = np.sort((errors / scales[numbers])[np.isin(numbers, chosen)])
    return Calibration(
        tempers[numeric],
        tempers[categorical],
        np.vstack([by_number, by_column[owners]]),
        powers,
        scales**2,
        chosen,
        errors if len(errors) >= _CELLS_FOR_WIDTH and errors.any() else None,
        Donors.of(
            numbers, trials.rows[:count], trials.truths[:count] + misses, -misses / deviations
        ),
    )


def _try(folds: Folds, tempers: list[float], report: Report) -> _Trials:
    table, targets, numeric, categorical = folds.modelled.table, folds.targets, [], []
    sources, asked = _held_out(folds)
    for guess in folds.guesses(asked, tempers, folds.whole_sample, report):
        rows = sources[guess.rows]
        truth = targets.of(table.numeric[rows], table.codes[rows])
        is_gap = np.isnan(targets.of(asked.numeric[guess.rows], asked.codes[guess.rows]))
        which, at = np.nonzero((is_gap & ~np.isnan(truth)).T)
        found = (
            which,
            rows[at],
            truth[at, which],
            guess.means[:, at, which] - truth[at, which, None],
        )
        count = which.searchsorted(targets.n_numbers)
        cells = at[:count], which[:count]
        variances = guess.site_variances[:, *cells], guess.regression_variances[cells]
        numeric.append((*(part[:count] for part in found[:3]), found[3][:, :count], *variances))
        categorical.append((*(part[count:] for part in found[:3]), found[3][:, count:]))
    return _Trials._make(
        np.concatenate([piece[part] for piece in numeric + categorical if part < len(piece)], axis)
        for part, axis in enumerate([0, 0, 0, 1, 1, 0])
    )


def _held_out(folds: Folds) -> tuple[Ints, FoldRows]:
    """Some rows, with a few of their observed cells hidden. A short table's rows repeat."""
    table, rng = folds.modelled.table, np.random.default_rng(0)
    observed = np.hstack([~np.isnan(table.numeric), table.codes != MISSING])
    # These rows should have about as many gaps as those to be filled.
    share = max(_USUAL_GAPS - (1 - observed.mean()), 0.01)
    count = int(_HELD_OUT_CELLS / (1 + share * observed.sum() / len(table)))
    rows = np.resize(rng.permutation(len(table)), max(200, min(count, 10 * len(table))))
    draws = np.where(observed[rows], rng.random((len(rows), observed.shape[1])), np.inf)
    hidden = (draws == draws.min(axis=1, keepdims=True)) | (rng.random(draws.shape) < share)
    # Gaps often come together, so half of the complete rows take those of another row.
    is_complete = np.asarray(observed[:, observed.any(axis=0)].all(axis=1))
    if not is_complete.all():
        takers = np.flatnonzero(is_complete[rows] & (rng.random(len(rows)) < 0.5))
        hidden[takers] = ~observed[rng.choice(np.flatnonzero(~is_complete), len(takers))]
    numeric, categorical = np.hsplit(hidden, [table.numeric.shape[1]])
    return rows, FoldRows(
        np.where(numeric, np.nan, table.numeric[rows]),
        np.where(categorical, MISSING, table.codes[rows]),
        folds.of_rows[rows],
    )


def _best_blends(misses: Floats, groups: Ints, n_groups: int) -> tuple[int, Floats]:
    """The best temper for all the (tempers, entries, 3) misses, and then each group's blend."""
    pooled = np.einsum("bi,tij,bj->tb", _BLENDS, misses.mT @ misses, _BLENDS)
    temper = int(pooled.min(axis=1).argmin())
    products = np.zeros((n_groups, 3, 3))
    np.add.at(products, groups, misses[temper, :, :, None] * misses[temper, :, None, :])
    losses = np.einsum("bi,gij,bj->gb", _BLENDS, products, _BLENDS)
    usual = pooled[temper] / max(len(groups), 1)
    return temper, _BLENDS[(losses + _CELLS_FOR_BLEND * usual).argmin(axis=1)]


def _scales(errors: Floats, numbers: Ints, n_numbers: int) -> Floats:
    """A factor for each number's deviations that makes its errors about Gaussian."""
    if len(errors) < _CELLS_FOR_WIDTH or not errors.any():
        return np.ones(n_numbers)
    totals = np.bincount(numbers, errors, n_numbers) + _CELLS_FOR_WIDTH * errors.mean()
    counts = np.bincount(numbers, minlength=n_numbers) + _CELLS_FOR_WIDTH
    return np.asarray(np.sqrt(np.pi / 2) * totals / counts)


def _loss(misses: Floats, shapes: Floats, numbers: Ints, n_numbers: int) -> float:
    """How wide intervals of this shape must be, as a sum of logarithms."""
    scales = _scales(np.abs(misses) / np.sqrt(shapes), numbers, n_numbers)
    return float(np.log(np.sqrt(shapes) * scales[numbers]).sum())


def _prefer_straight(
    targets: Targets, numbers: Ints, truths: Floats, misses: Floats, deviations: Floats
) -> Bools:
    """For each diffusing column, whether its copy predicts the cells as given better."""
    n_columns = targets.n_diffusing
    if targets.n_views == 1:
        return np.zeros(n_columns, np.bool_)
    own = numbers < n_columns
    columns, centres, reach = numbers[own], truths[own] + misses[own], deviations[own]
    low, high, truth, nudged = (
        targets.straightened(values, columns)
        for values in (centres - reach, centres + reach, truths[own], truths[own] + 1e-3)
    )
    squares, copy_squares, errors, copy_errors = (
        np.bincount(columns, each, n_columns)
        for each in (
            ((low + high) / 2 - truth) ** 2,
            misses[~own] ** 2,
            np.abs(misses[own]),
            np.abs(misses[~own]) * 1e-3 / np.maximum(nudged - truth, 1e-300),
        )
    )
    return (copy_squares < _MOST_STRAIGHT_ERROR * squares) & (
        copy_errors < _MOST_BENT_ERROR * errors
    )
