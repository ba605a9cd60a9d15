"""Fill the gaps in Gaussian rows from their other cells."""

import math
from itertools import pairwise

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_inline, vector_kernel
from baytree._core.slicing import slices

# Wider tables are taken in blocks of columns, and longer ones learn from a sample of rows.
BLOCK = 128
_SAMPLE = 2500


class Gaussian:
    """One Gaussian for standardised rows, fitted by EM. NaN marks a gap."""

    def __init__(self, table: Floats, n_rounds: int = 7) -> None:
        sample, n_columns = table[:: 1 + len(table) // _SAMPLE], table.shape[1]
        edges = np.linspace(0, n_columns, 1 - (-n_columns // BLOCK)).astype(int)
        self.mean = np.zeros(n_columns)
        self._blocks = [slice(start, stop) for start, stop in pairwise(edges)]
        # The covariance is shrunk as if by this many more rows, with no correlation.
        width = min(n_columns, BLOCK)
        self._n_imagined = 1 + min(width**2 / (2 * len(sample) + 1), width / 2)
        # A round's cost is cubic in a row's gaps, and wide tables gain little from later ones.
        self._n_rounds = n_rounds if width <= 64 and np.isnan(sample).any() else 3
        self.covariances = [self._fit(sample[:, block], self.mean[block]) for block in self._blocks]
        self.precisions = [np.linalg.inv(covariance) for covariance in self.covariances]

    def _fit(self, cells: Floats, mean: Floats) -> Floats:
        """Write the mean of some columns, and return their covariance."""
        missing, imagined = np.isnan(cells), np.full(len(mean), self._n_imagined)
        filled, scatter = np.where(missing, 0.0, cells), np.diag(missing.sum(axis=0) * 1.0)
        for rounds_left in reversed(range(self._n_rounds)):
            mean[:] = filled.sum(axis=0) / max(len(cells), 1)
            centred = filled - mean
            scatter += np.diag(imagined) + centred.T @ centred
            covariance: Floats = scatter / (len(cells) + self._n_imagined)
            if rounds_left:
                precision = np.linalg.inv(covariance)
                # Imagined rows of variance 1 would blur a column that the others all but fix.
                imagined = self._n_imagined / np.sqrt(np.maximum(precision.diagonal(), 1))
                filled, _, _, scatter = condition(precision, cells - mean)
                filled += mean
        return covariance

    def fill(self, rows: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of every cell, given the observed ones of its row."""
        means, variances = np.empty((2, *rows.shape))
        for block, precision in zip(self._blocks, self.precisions, strict=True):
            centred = rows[:, block] - self.mean[block]
            means[:, block], variances[:, block], _, _ = condition(precision, centred)
        return means + self.mean, variances

    def leverages(self, filled: Floats, n_rows: int) -> Floats:
        """How far each of these rows, as one of `n_rows`, draws a regression towards itself."""
        centred = filled - self.mean
        distances = ((centred @ self.precisions[0]) * centred).sum(axis=1)
        return np.asarray(np.minimum((1 + distances) / (n_rows + self._n_imagined), 0.95))

    def log_densities(self, rows: Floats) -> Floats:
        """Of each row's observed cells."""
        logs = -(~np.isnan(rows)).sum(axis=1) * np.log(2 * np.pi)
        for block, precision in zip(self._blocks, self.precisions, strict=True):
            # A row's density is that with its gaps at their conditional mean, over the gaps' own.
            filled, _, log_determinants, _ = condition(precision, rows[:, block] - self.mean[block])
            logs += np.linalg.slogdet(precision)[1] - log_determinants
            logs -= ((filled @ precision) * filled).sum(axis=1)
        return np.asarray(logs / 2)


def slopes(precision: Floats, own: Ints) -> Floats:
    """(coordinates, own): what takes a centred point to the errors of its own ones' regression."""
    return np.asarray(precision[:, own] @ np.linalg.inv(precision[own][:, own]))


def condition(precision: Floats, rows: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Condition the gaps of rows of mean zero on their other cells.

    Returns each cell's mean and variance, the log determinant of the precision of each row's gaps,
    and the sum of their covariances.
    """
    means, variances = np.array(rows, order="C"), np.zeros(rows.shape)
    logs, scatter = np.empty(len(rows)), np.zeros(precision.shape)
    for part in slices(len(rows), len(precision) ** 3 // 8):
        _condition(precision, means[part], variances[part], logs[part], scatter)
    return means, variances, logs, scatter


@vector_kernel
def _condition(
    precision: Floats, rows: Floats, variances: Floats, logs: Floats, scatter: Floats
) -> None:
    n_columns = len(precision)
    gaps, pulls = np.empty(n_columns, np.int64), np.empty(n_columns)
    square = np.empty((n_columns, n_columns))
    for row in range(len(rows)):
        count = 0
        for column in range(n_columns):
            if math.isnan(rows[row, column]):
                gaps[count], rows[row, column] = column, 0.0
                count += 1
        for at in range(count):
            gap, pull = gaps[at], 0.0
            for column in range(n_columns):
                pull += precision[gap, column] * rows[row, column]
            pulls[at] = pull
            for other in range(count):
                square[at, other] = precision[gap, gaps[other]]
        logs[row] = invert(square, count)
        for at in range(count):
            gap, mean = gaps[at], 0.0
            for other in range(count):
                mean -= square[at, other] * pulls[other]
                scatter[gap, gaps[other]] += square[at, other]
            rows[row, gap], variances[row, gap] = mean, square[at, at]


@bare_inline
def invert(square: Floats, size: int) -> float:
    """Invert the positive definite corner of this size in place. Returns its log determinant."""
    log_determinant = 0.0
    for pivot in range(size):
        log_determinant += math.log(square[pivot, pivot])
        inverse, square[pivot, pivot] = 1.0 / square[pivot, pivot], 1.0
        for column in range(size):
            square[pivot, column] *= inverse
        for row in range(size):
            if row != pivot:
                factor, square[row, pivot] = square[row, pivot], 0.0
                for column in range(size):
                    square[row, column] -= factor * square[pivot, column]
    return log_determinant
