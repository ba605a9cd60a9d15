"""Guesses from the tree's main clades, taken as Gaussians that share one covariance."""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.coalescent.imputation.gaussian_fill import slopes

_TEMPER = 0.7  # The power on a clade's likelihood, since real tails are heavy
_HANDICAP = 1.04  # On the errors of a row that was in the tree, which placed it by all its cells


class Clades:
    """Learned from complete, standardised points, and the clade of each."""

    def __init__(self, points: Floats, clades: Ints) -> None:
        _, self._of_rows, self._sizes = np.unique(clades, return_inverse=True, return_counts=True)
        members = self._of_rows == np.arange(len(self._sizes))[:, None]
        self._means = members @ points / self._sizes[:, None]
        apart = points - self._means[self._of_rows]
        n_imagined = len(points) / 20 + points.shape[1] / 2  # Rows with no correlation
        scatter, self._count = apart.T @ apart, len(points) + n_imagined
        scatter += np.diag(n_imagined * (scatter.diagonal() / len(points) + 0.01))
        self._precision = np.linalg.inv(scatter / self._count)

    def guess(self, points: Floats, own: Ints, rows: Ints | None) -> Floats:
        """(2, points, own): the mean of each point's likely clades, alone and with a regression.

        Points that are `rows` of those learned from are first taken out of their clades.
        """
        to_errors = slopes(self._precision, own)
        metric = self._precision - to_errors @ self._precision[own]  # Blind to the own coordinates
        pulls, anchors = points @ metric, ((self._means @ metric) * self._means).sum(axis=1)
        squares = (pulls * points).sum(axis=1)[:, None] - 2 * pulls @ self._means.T + anchors
        apart = points[:, None, own] - self._means[:, own]
        errors = np.array([apart, (points @ to_errors)[:, None] - self._means @ to_errors])
        sizes = np.tile(self._sizes + 1e-9, (len(points), 1))
        if rows is not None:
            homes = np.arange(len(points)), self._of_rows[rows]
            sizes[homes] -= 1
            stretch = 1 + 1 / np.maximum(sizes[homes], 1e-3)
            errors *= _HANDICAP
            errors[1] /= 1 - np.minimum(squares[homes] / self._count, 0.95)[:, None, None]
            errors[:, *homes] *= stretch[:, None]
            squares[homes] *= stretch**2
        logs = np.log(sizes) - _TEMPER * squares / 2
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        shares /= shares.sum(axis=1, keepdims=True)
        return np.asarray(points[:, own] - (shares[:, None] @ errors)[:, :, 0])
