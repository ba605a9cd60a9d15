"""From the three guesses at each gap to one estimate, by the calibrated settings."""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.progress import Report
from baytree.coalescent.imputation.as_given import Estimates
from baytree.coalescent.imputation.calibration import Calibration, variance_shape
from baytree.coalescent.imputation.folds import FoldRows, Folds, Sample

_LEAST_SHARE = 0.05  # Of the sites' probability. A regression may not rule a category out.


def estimate(
    folds: Folds,
    calibration: Calibration,
    asked: FoldRows,
    sample: Sample,
    report: Report = lambda share: None,
    rng: np.random.Generator | None = None,
) -> Estimates:
    """A column that is better predicted straight has the estimates of its copy.

    With `rng`, a number that has donors is drawn, and is left with next to no variance.
    """
    modelled, targets, chosen = folds.modelled, folds.targets, calibration.chosen
    found, n_numbers = Estimates.blank(modelled, len(asked.folds)), targets.n_numbers
    # The first is for numbers and the last for categories. They may be one and the same.
    tempers = [calibration.numeric_temper] if n_numbers else []
    if not tempers or (found.shares.size and calibration.categorical_temper != tempers[0]):
        tempers.append(calibration.categorical_temper)
    donors = calibration.donors.among(np.bincount(sample.rows, minlength=modelled.n_rows))
    of_numbers, of_categories = np.vsplit(calibration.blends, [n_numbers])

    for rows, guesses, of_sites, of_regression in folds.guesses(asked, tempers, sample, report):
        means = (guesses[0, :, :n_numbers] * of_numbers).sum(axis=-1)
        variances = variance_shape(of_sites[0], of_regression, calibration.site_powers)
        variances *= calibration.widths
        if rng is not None:
            errors = donors.draw(means, rng)
            means += np.sqrt(variances) * np.nan_to_num(errors)
            variances[~np.isnan(errors)] *= 1e-24
        found.means[rows] = targets.standardised(means)[:, chosen]
        found.variances[rows] = (variances * targets.units**2)[:, chosen]
        found.shares[rows] = _shares(guesses[-1, :, n_numbers:], of_categories, modelled.starts)
    return found


def _shares(guesses: Floats, blends: Floats, starts: Ints) -> Floats:
    shares = np.maximum((guesses * blends).sum(axis=-1), _LEAST_SHARE * guesses[..., 0])
    edges = np.unique(starts)
    totals = np.add.reduceat(shares, edges[:-1], axis=1)
    return np.asarray(shares / totals.repeat(np.diff(edges), axis=1))
