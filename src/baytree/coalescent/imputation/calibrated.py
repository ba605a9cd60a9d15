"""The default imputation: average over where a row could join, and calibrate on held-out cells.

One fitted tree is too sure of where each row belongs, and its columns are independent. So a row
is taken out of the tree and placed again beside every other, with its likelihood tempered. Numeric
predictions are then blended with a regression on the row's other cells. The temper, the blend and
the width of intervals are those that do best on observed cells, hidden for the purpose.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.progress import Report
from baytree.coalescent import linkages
from baytree.coalescent.greedy.duplicates import first_twins
from baytree.coalescent.imputation.as_given import Estimates, domains_of, of_gaps
from baytree.coalescent.imputation.gaussian_fill import Gaussian
from baytree.coalescent.imputation.predictions import Predictions
from baytree.coalescent.imputation.sites import Sites, row_blocks
from baytree.coalescent.model.beliefs import propagate
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.data.table import MISSING, Table

_FOLDS = 10  # Rows leave the tree a tenth at a time.
_NEW = _FOLDS  # The fold of a row that was never in it
# A larger tree is cut into this many clades, which keeps the cost linear in its rows.
_MOST_SITES = 3000
_HELD_OUT_CELLS = 4000
# A site's own gap was filled from one relative, and counts for this much of an observed cell.
_GAP_TRUST = 0.02
_USUAL_GAPS = 0.1  # The share assumed of new rows, for a table that has fewer
# Weights on the three numeric predictions: the sites' mean, the regression, and the two in turn
_BLENDS = np.array([(a, b, 8 - a - b) for a in range(9) for b in range(9 - a)]) / 8


class _Rows(NamedTuple):
    numeric: Floats
    codes: Ints
    folds: Ints


class _Guesses(NamedTuple):
    """For a block of rows, with a first axis for each temper. Numeric cells are standardised."""

    rows: Ints
    means: Floats  # (tempers, rows, columns, 3): the three predictions
    site_variances: Floats
    regression_variances: Floats  # (rows, columns)
    shares: Floats


class _Tempers(NamedTuple):
    """Powers of the likelihood, for predicting each kind of column."""

    numeric: list[float]
    categorical: list[float]


class _Settings(NamedTuple):
    tempers: _Tempers
    blend: Floats
    widths: Floats  # A factor on each column's variances
    errors: Floats | None


class _Fold:
    """What predicts the rows of one fold: the tree and a Gaussian, both without those rows."""

    def __init__(self, imputer: "Imputer", without: Bools, gaussian: Gaussian) -> None:
        modelled, table, nodes = imputer.modelled, imputer.modelled.table, imputer.nodes
        rest = replace(
            table,
            numeric=np.where(without[:, None], np.nan, table.numeric),
            codes=np.where(without[:, None], np.int32(MISSING), table.codes),
        )
        beliefs = propagate(modelled, imputer.children, imputer.heights, rows=rest)
        # Each branch's own length would betray where the hidden rows lay, so all get the mean.
        reach = np.mean(beliefs.messages.heights[nodes] + beliefs.lengths[nodes])
        kept = ~np.isin(nodes, np.flatnonzero(without)) | without.all()
        clades = beliefs.at(nodes[kept], np.zeros(kept.sum()))
        sites = Sites.below(modelled, clades._replace(heights=np.full(kept.sum(), reach)))
        # A column may have had all its cells in the hidden rows.
        variances = np.where(np.isinf(sites.variances), imputer.units**2, sites.variances)
        self.sites, self.log_priors = replace(sites, variances=variances), imputer.log_sizes[kept]
        self.units, self.gaussian = imputer.units, gaussian

        trust = np.where(np.isinf(beliefs.messages.variances[nodes[kept]]), _GAP_TRUST, 1.0)
        centres = sites.means / self.units
        powers = np.ones_like(centres), centres, centres**2 + variances / self.units**2
        self.moments = np.hstack([trust * power for power in powers])

    def guess(self, asked: _Rows, rows: Ints, tempers: _Tempers) -> _Guesses:
        whitened = self.sites.modelled.standardise(asked.numeric[rows])
        logs = self.sites.log_likelihoods(whitened, asked.codes[rows])
        totals, sums, squares = np.dsplit(self._averages(logs, tempers.numeric, self.moments), 3)
        cells, local, overall = whitened / self.units, sums / totals, self.gaussian.mean
        residuals = np.concatenate([(cells - overall)[None], cells - local])
        shifts, variances = self.gaussian.regress(np.isnan(cells), residuals)
        means = np.stack(np.broadcast_arrays(local, overall + shifts[0], local + shifts[1:]), -1)
        shares = self._averages(logs, tempers.categorical, self.sites.probabilities)
        return _Guesses(rows, means, squares / totals - local**2, variances, shares)

    def _averages(self, logs: Floats, tempers: list[float], values: Floats) -> Floats:
        """(tempers, rows, values): the posterior mean over the sites."""
        means = np.empty((len(tempers), len(logs), values.shape[1]))
        for index, temper in enumerate(tempers if values.size else []):
            weights = temper * logs
            weights += self.log_priors
            weights -= weights.max(axis=1, keepdims=True)
            np.exp(np.maximum(weights, -100.0, out=weights), out=weights)
            means[index] = weights @ values / weights.sum(axis=1, keepdims=True)
        return means


class Imputer:
    """A tree, calibrated to fill the gaps of its own rows or of new ones."""

    def __init__(self, modelled: ModelledTable, children: Ints, heights: Floats) -> None:
        self.modelled = modelled = replace(modelled, correlation=None)
        self.children, self.heights = children, heights
        table, n_rows = modelled.table, modelled.n_rows
        self.nodes = linkages.roots(children, min(n_rows, _MOST_SITES))
        self.log_sizes = np.log(linkages.layout(children)[0][self.nodes])
        # Rows with the same cells and gaps share a fold, so that they get the same answer.
        twins = np.where(
            _has_gaps(table), first_twins(table.numeric, table.codes), np.arange(n_rows)
        )
        self.folds = np.random.default_rng(1).permutation(n_rows)[twins] % _FOLDS
        self.units = np.sqrt(np.nanmean(modelled.standardise(table.numeric) ** 2, axis=0))
        self.units[self.units == 0] = 1.0
        self._gaussians: dict[int, Gaussian] = {}
        self._settings: _Settings | None = None

    def predict(self, given: Table, report: Report) -> Predictions:
        """The posterior of each gap. A row that is in the table is first taken out of the tree."""
        modelled, table, folds = self.modelled, self.modelled.table, self.folds
        rows = table if given is modelled.given else modelled.transform.apply(given)[0]
        gappy, domains = _has_gaps(given), domains_of(modelled)
        means, variances = np.zeros((2, len(rows), len(self.units)))
        shares = np.zeros((len(rows), len(modelled.equilibrium)))
        if not gappy.any():
            return of_gaps(modelled, given, Estimates(means, variances, shares), domains)
        if rows is not table:
            both = np.vstack([table.numeric, rows.numeric]), np.vstack([table.codes, rows.codes])
            folds = np.append(folds, _NEW)[np.minimum(first_twins(*both)[len(table) :], len(table))]
        self._settings = self._settings or self._calibrate(lambda share: report(share / 2))
        tempers, blend, widths, errors = self._settings
        asked = _Rows(rows.numeric, rows.codes, np.where(gappy, folds, -1))
        for guess in self._guesses(asked, tempers, lambda share: report((1 + share) / 2)):
            means[guess.rows], shares[guess.rows] = guess.means[0] @ blend, guess.shares[0]
            variances[guess.rows] = _shape(
                guess.site_variances[0], guess.regression_variances, blend
            )
        variances *= widths * self.units**2
        estimates = Estimates(means * self.units, variances, shares)
        return of_gaps(modelled, given, estimates, domains, errors)

    def _guesses(self, asked: _Rows, tempers: _Tempers, report: Report) -> Iterator[_Guesses]:
        modelled, done, n_asked = self.modelled, 0, (asked.folds >= 0).sum()
        width = (1 + 3 * len(self.units) + len(modelled.equilibrium)) * len(tempers.numeric)
        for number in np.unique(asked.folds[asked.folds >= 0]):
            without, members = self.folds == number, np.flatnonzero(asked.folds == number)
            if number not in self._gaussians:
                cells = modelled.standardise(modelled.table.numeric[~without]) / self.units
                self._gaussians[number] = Gaussian(cells)
            fold = _Fold(self, without, self._gaussians[number])
            for block in row_blocks(len(members), len(self.nodes), width):
                report(done / n_asked)
                yield fold.guess(asked, members[block], tempers)
                done += len(members[block])

    def _held_out(self) -> tuple[Ints, _Rows]:
        """Some rows, with a few of their observed cells hidden. A short table's rows repeat."""
        table, rng = self.modelled.table, np.random.default_rng(0)
        observed = np.hstack([~np.isnan(table.numeric), table.codes != MISSING])
        # These rows should have about as many gaps as those to be filled.
        share = max(_USUAL_GAPS - (1 - observed.mean()), 0.01)
        count = int(_HELD_OUT_CELLS / (1 + share * observed.sum() / len(table)))
        rows = np.resize(rng.permutation(len(table)), max(200, min(count, 10 * len(table))))
        draws = np.where(observed[rows], rng.random((len(rows), observed.shape[1])), np.inf)
        hidden = (draws == draws.min(axis=1, keepdims=True)) | (rng.random(draws.shape) < share)
        numeric, categorical = np.hsplit(hidden, [table.numeric.shape[1]])
        return rows, _Rows(
            np.where(numeric, np.nan, table.numeric[rows]),
            np.where(categorical, MISSING, table.codes[rows]),
            self.folds[rows],
        )

    def _calibrate(self, report: Report) -> _Settings:
        modelled, table = self.modelled, self.modelled.table
        sources, asked = self._held_out()
        # The more columns, the more a likelihood overstates what they say.
        powers = [2.0**-halvings for halvings in range(max(5, modelled.n_columns.bit_length()))]
        brier, pieces = np.zeros(len(powers)), []
        for guess in self._guesses(asked, _Tempers(powers, powers), report):
            codes = table.codes[sources[guess.rows]]
            hidden = np.repeat(codes != asked.codes[guess.rows], np.diff(modelled.starts), axis=1)
            brier += np.square(guess.shares - modelled.indicators(codes))[:, hidden].sum(axis=1)
            truth = modelled.standardise(table.numeric[sources[guess.rows]]) / self.units
            hidden = np.isnan(asked.numeric[guess.rows][:, modelled.diffusing]) & ~np.isnan(truth)
            pieces.append(
                (
                    guess.means[:, hidden] - truth[hidden, None],
                    guess.site_variances[:, hidden],
                    guess.regression_variances[None, hidden],
                    np.nonzero(hidden)[1][None],
                )
            )
        misses, site_variances, (variances,), (columns,) = (
            np.concatenate(parts, axis=1) for parts in zip(*pieces, strict=True)
        )
        losses = np.einsum("bi,tij,bj->tb", _BLENDS, misses.mT @ misses, _BLENDS)
        best, blend = int(losses.min(axis=1).argmin()), _BLENDS[losses.min(axis=0).argmin()]
        errors = np.abs(misses[best] @ blend) / np.sqrt(
            _shape(site_variances[best], variances, blend)
        )
        tempers = _Tempers([powers[best]], [powers[brier.argmin()]])
        return _Settings(tempers, blend, *_widths(errors, columns, len(self.units)))


def _has_gaps(table: Table) -> Bools:
    return np.asarray(np.isnan(table.numeric).any(axis=1) | (table.codes == MISSING).any(axis=1))


def _shape(of_sites: Floats, of_regression: Floats, blend: Floats) -> Floats:
    """The shape of the uncertainty. Its size is calibrated afterwards."""
    share = 0.25 + 0.75 * blend[0]
    return np.asarray(np.maximum(of_sites, 1e-12) ** share * of_regression ** (1 - share))


def _widths(errors: Floats, columns: Ints, n_columns: int) -> tuple[Floats, Floats | None]:
    """A factor for each column's variances that makes its errors about Gaussian, and the errors."""
    if len(errors) < 20 or not errors.any():
        return np.ones(n_columns), None
    # Each column's mean error is shrunk to that of all, as if by twenty more cells.
    totals = np.bincount(columns, errors, n_columns) + 20 * errors.mean()
    scales = np.sqrt(np.pi / 2) * totals / (np.bincount(columns, minlength=n_columns) + 20)
    return scales**2, np.sort(errors / scales[columns])
