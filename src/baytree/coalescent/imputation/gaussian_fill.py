"""Fill the gaps in Gaussian rows from their other cells."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from baytree._core.arrays import Array, Bools, Floats, Ints
from baytree._core.slicing import CELLS_PER_BLOCK, slices

# Wider tables are taken in blocks of columns, and longer ones learn from a sample of rows.
BLOCK = 128
_SAMPLE = 2500


def regress(
    covariance: Floats, missing: Bools, values: Floats, unexplained: Floats | None = None
) -> tuple[Floats, Floats]:
    """The conditional mean and variance of each missing cell, for rows of mean zero.

    `values` is (sets, rows, columns): several tables with the same gaps. The results are zero where
    a cell is observed. Each row's conditional covariance is added to `unexplained`.
    """
    precision = np.linalg.inv(covariance)
    pulls = np.moveaxis(np.where(missing, 0.0, values) @ precision, 0, -1)
    means, variances = np.zeros(pulls.shape), np.zeros(missing.shape)
    for rows, gaps in _by_count(missing):
        square = gaps[:, :, None], gaps[:, None, :]
        conditional = np.linalg.inv(precision[square])
        means[rows[:, None], gaps] = -conditional @ pulls[rows[:, None], gaps]
        variances[rows[:, None], gaps] = np.diagonal(conditional, axis1=1, axis2=2)
        if unexplained is not None:
            cells = (square[0] * len(precision) + square[1]).ravel()
            totals = np.bincount(cells, conditional.ravel(), precision.size)
            unexplained += totals.reshape(precision.shape)
    return np.moveaxis(means, -1, 0), variances


class Gaussian:
    """One Gaussian for standardised rows with gaps, fitted by EM."""

    def __init__(self, table: Floats) -> None:
        sample, n_columns = self.enough(table), table.shape[1]
        edges = np.linspace(0, n_columns, 1 - (-n_columns // BLOCK)).astype(int)
        self.mean = np.zeros(n_columns)
        self._blocks = [slice(start, stop) for start, stop in pairwise(edges)]
        self._covariances = [_fit(sample[:, block], self.mean[block]) for block in self._blocks]

    @staticmethod
    def enough(rows: Array) -> Array:
        """As many of these rows as it learns from."""
        return rows[:: 1 + len(rows) // _SAMPLE]

    def regress(self, missing: Bools, values: Floats) -> tuple[Floats, Floats]:
        """As the function `regress`."""
        means, variances = np.zeros(values.shape), np.zeros(missing.shape)
        for block, covariance in zip(self._blocks, self._covariances, strict=True):
            found = regress(covariance, missing[:, block], values[..., block])
            means[..., block], variances[:, block] = found
        return means, variances

    def log_densities(self, rows: Floats) -> Floats:
        """Of each row's observed cells."""
        missing = np.isnan(rows)
        values = np.where(missing, 0.0, rows - self.mean)
        # A row's density is that with its gaps at their conditional mean, over the gaps' own.
        values += self.regress(missing, values[None])[0][0]
        logs = -(~missing).sum(axis=1) * np.log(2 * np.pi)
        for block, covariance in zip(self._blocks, self._covariances, strict=True):
            precision = np.linalg.inv(covariance)
            logs += np.linalg.slogdet(precision)[1]
            logs -= ((values[:, block] @ precision) * values[:, block]).sum(axis=1)
            for alike, gaps in _by_count(missing[:, block]):
                logs[alike] -= np.linalg.slogdet(precision[gaps[:, :, None], gaps[:, None, :]])[1]
        return np.asarray(logs / 2)


def _by_count(missing: Bools) -> Iterator[tuple[Ints, Ints]]:
    """Runs of rows that have as many gaps as each other, and the columns of those."""
    counts = missing.sum(axis=1)
    for count in np.unique(counts[counts > 0]).tolist():
        alike = np.flatnonzero(counts == count)
        for part in slices(len(alike), count**2, budget=CELLS_PER_BLOCK):
            yield alike[part], np.nonzero(missing[alike[part]])[1].reshape(-1, count)


def _fit(cells: Floats, mean: Floats) -> Floats:
    """Write the mean and return the covariance, which is shrunk if rows are few for the columns."""
    (n_rows, n_columns), missing = cells.shape, np.isnan(cells)
    imagined = 1 + min(n_columns**2 / (2 * n_rows + 1), n_columns / 2)
    filled, scatter = np.nan_to_num(cells), np.diag(imagined + missing.sum(axis=0))
    # A round's cost is cubic in a row's gaps, and wide tables gain little from later ones.
    for rounds_left in reversed(range(1 if not missing.any() else 7 if n_columns <= 64 else 3)):
        mean[:] = filled.sum(axis=0) / max(n_rows, 1)
        covariance: Floats = (scatter + (filled - mean).T @ (filled - mean)) / (n_rows + imagined)
        if rounds_left:
            scatter = imagined * np.eye(n_columns)
            (expected,), _ = regress(covariance, missing, (cells - mean)[None], scatter)
            filled = np.where(missing, mean + expected, cells)
    return covariance
