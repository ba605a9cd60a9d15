"""The default imputation: average over where a row could join, and calibrate on held-out cells.

One fitted tree is too sure of where each row belongs, and its columns are independent. So a row
is taken out of the tree and placed again beside every other, with its likelihood tempered. That
guess is then blended with a regression on the row's other cells. The temper, the blend and the
width of intervals are those that do best on observed cells, hidden for the purpose.

A multiple imputation draws a row's gaps in turn, each given those before it. Each one learns from a
bootstrap sample of the rows, so that the imputations also differ by what the table leaves unknown.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.progress import Report
from baytree.coalescent.columns.choosing import FEWEST_CELLS
from baytree.coalescent.greedy.duplicates import first_twins
from baytree.coalescent.imputation.as_given import Estimates, domains_of, of_gaps
from baytree.coalescent.imputation.blending import estimate
from baytree.coalescent.imputation.calibration import Calibration, calibrate
from baytree.coalescent.imputation.folds import N_FOLDS, FoldRows, Folds, Sample
from baytree.coalescent.imputation.predictions import Predictions
from baytree.coalescent.model.modelled_table import ModelledTable
from baytree.data.table import MISSING, Table

# A row's first gaps are drawn one by one. They say most of what later ones share, so those come in
# batches that grow by this factor.
_BATCH_GROWTH = 1.4
_FARTHEST = 2.0  # A new cell this many ranges from its column's is wild too.


class Imputer:
    """A tree, calibrated to fill the gaps of its own rows or of new ones. Wild cells are unused."""

    def __init__(self, modelled: ModelledTable, children: Ints, heights: Floats) -> None:
        self.modelled, table, n_rows = modelled, modelled.table, modelled.n_rows
        self.domains, self._limits = domains_of(modelled), _limits(modelled)
        # Rows with the same cells and gaps share a fold, so that they get the same answer.
        twins = first_twins(table.numeric, table.codes)
        twins = np.where(_has_gaps(modelled.given), twins, np.arange(n_rows))
        folds = np.random.default_rng(1).permutation(n_rows)[twins] % N_FOLDS
        tame = replace(table, numeric=_within(self._limits, table.numeric))
        learned_from = replace(modelled, table=tame, correlation=None)
        self.folds = Folds(learned_from, children, heights, folds)
        self._calibration: Calibration | None = None

    def predict(self, rows: Table, report: Report) -> Predictions:
        """The posterior of each gap. A row that is in the table is first taken out of the tree."""
        if not _has_gaps(rows).any():
            return of_gaps(
                self.modelled, rows, Estimates.blank(self.modelled, len(rows)), self.domains
            )
        self._calibrate(lambda share: report(share / 2))
        sample, folds = self.folds.whole_sample, self._folds_of(rows)
        return self._predict(rows, folds, sample, lambda share: report((1 + share) / 2))

    def draw(self, rows: Table, rng: np.random.Generator) -> Any:
        """The rows, in the kind of table that was given, with one joint draw of their gaps."""
        gaps = np.hstack([np.isnan(rows.numeric), rows.codes == MISSING])
        turns = np.where(gaps, rng.random(gaps.shape), np.inf).argsort(axis=1).argsort(axis=1)
        n_rows, folds, filled = self.modelled.n_rows, self._folds_of(rows), rows
        sample, done = Sample(rng.integers(n_rows, size=n_rows), {}), 0
        while (waiting := (gaps & (turns >= done))).any():
            done = max(done + 1, int(done * _BATCH_GROWTH))
            asked = np.where(waiting.any(axis=1), folds, -1)
            numeric, codes = self._predict(filled, asked, sample, lambda _: None, rng).draw(rng)
            numbers, others = np.hsplit(waiting & (turns < done), [numeric.shape[1]])
            is_left = ~numbers.flat[filled.censored]
            filled = replace(
                filled,
                numeric=np.where(numbers, numeric, filled.numeric),
                codes=np.where(others, codes, filled.codes),
                censored=filled.censored[is_left],
                bounds=filled.bounds[is_left],
            )
        return rows.restore(filled.numeric, filled.codes)

    def _calibrate(self, report: Report) -> Calibration:
        self._calibration = self._calibration or calibrate(self.folds, report)
        return self._calibration

    def _folds_of(self, rows: Table) -> Ints:
        folds, table = self.folds.of_rows, self.modelled.table
        if rows is not self.modelled.given:
            new = self.modelled.transform.apply(rows)[0]
            both = np.vstack([table.numeric, new.numeric]), np.vstack([table.codes, new.codes])
            twins = np.minimum(first_twins(*both)[len(table) :], len(table))
            folds = np.append(folds, N_FOLDS)[twins]
        return np.where(_has_gaps(rows), folds, -1)

    def _predict(
        self,
        rows: Table,
        folds: Ints,
        sample: Sample,
        report: Report,
        rng: np.random.Generator | None = None,
    ) -> Predictions:
        modelled, calibration = self.modelled, self._calibrate(report)
        table = modelled.transform.apply(rows)[0]
        asked = FoldRows(_within(self._limits, table.numeric), table.codes, folds)
        estimates = estimate(self.folds, calibration, asked, sample, report, rng)
        if len(rows.censored):
            # A censored cell's stand-in speaks of its row's other gaps, but not of itself.
            bare = replace(rows, censored=rows.censored[:0], bounds=rows.bounds[:0])
            is_cut = np.isnan(modelled.transform.apply(bare)[0].numeric) & ~np.isnan(table.numeric)
            asked.numeric[is_cut], asked_folds = np.nan, np.where(is_cut.any(axis=1), folds, -1)
            again = estimate(self.folds, calibration, asked._replace(folds=asked_folds), sample)
            np.copyto(estimates.means, again.means, where=is_cut[:, modelled.diffusing])
            np.copyto(estimates.variances, again.variances, where=is_cut[:, modelled.diffusing])
        bends, sources = modelled.transform.bends, self.folds.targets.sources
        bends = bends.of(np.setdiff1d(bends.columns, sources[calibration.chosen >= len(sources)]))
        seen_as = replace(modelled, transform=replace(modelled.transform, bends=bends))
        return of_gaps(seen_as, rows, estimates, self.domains, calibration.errors)


def _has_gaps(table: Table) -> Bools:
    return np.asarray(np.isnan(table.numeric).any(axis=1) | (table.codes == MISSING).any(axis=1))


def _limits(modelled: ModelledTable) -> Floats:
    """(2, the model's numeric columns): past these, a cell of any row is wild."""
    numeric, fences = modelled.table.numeric, modelled.transform.fences
    fenced = modelled.transform.numeric_kept(modelled.given).searchsorted(fences.columns)
    limits = np.outer([-np.inf, np.inf], np.ones(numeric.shape[1]))
    limits[:, fenced] = fences.lows, fences.highs
    tame = _within(limits, numeric)
    low, high = np.fmin.reduce(tame), np.fmax.reduce(tame)
    is_known = (high > low) & ((~np.isnan(tame)).sum(axis=0) >= FEWEST_CELLS)
    with np.errstate(over="ignore"):
        reach = np.where(is_known, _FARTHEST * (high - low), np.inf)
        return np.array([np.fmax(limits[0], low - reach), np.fmin(limits[1], high + reach)])


def _within(limits: Floats, numeric: Floats) -> Floats:
    return np.where((numeric < limits[0]) | (numeric > limits[1]), np.nan, numeric)
